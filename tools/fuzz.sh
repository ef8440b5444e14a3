#!/usr/bin/env bash
# Runs the fuzz targets side by side, each from the same seeds every time. ./dev fuzz builds them in
# build/asan and then calls this. A finding is left in build/fuzz/findings.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! ${1-} =~ ^[1-9][0-9]*s?$ ]]; then
	cat >&2 <<-EOF
		usage: ./dev fuzz SECONDSs|RUNS [TARGET...]
		  ./dev fuzz 1000            1000 inputs for each file reader, and 20 times that for the rest
		  ./dev fuzz 600s recording  ten minutes for each target that is named
		The targets are recording, perfdata, events, ring and lines. FUZZ_SEED sets the seed.
	EOF
	exit 2
fi
length=$1
targets=("${@:2}")
((${#targets[@]})) || targets=(recording perfdata events ring lines)
dir=build/fuzz
umrec=build/umrec

seed_recording() {
	cp tests/golden/*.data "$1"
}

# slice FILE OFFSET BYTES
slice() {
	dd if="$1" iflag=skip_bytes,count_bytes skip="$2" count="$3" status=none
}

# as_pipe FILE MARK: what perf would have sent down a pipe, for a file with one event.
as_pipe() {
	local attr_bytes attrs data data_bytes size

	read -r attr_bytes attrs _ data data_bytes < <(od -An -tu8 -w40 -j16 -N40 "$1")
	printf -v size '\\x%02x\\x%02x' $(((attr_bytes - 8) % 256)) $(((attr_bytes - 8) / 256))
	printf '%b' 'PERFILE2\x10\0\0\0\0\0\0\0' '\x40\0\0\0\0\0' "$size"
	slice "$1" "$attrs" $((attr_bytes - 16))
	printf %s "$2"
	slice "$1" "$data" "$data_bytes"
}

seed_perfdata() {
	local name

	for name in faults zstd loss tracepoints stack-dumps; do
		"$umrec" export "tests/golden/$name.data" --format perf -o "$1/$name" 2>/dev/null
	done
	as_pipe "$1/loss" '' >"$1/pipe"
	as_pipe "$1/loss" '<zstd>' >"$1/compressed"
}

# seed_texts DIRECTORY TEXT...
seed_texts() {
	local i

	for ((i = 2; i <= $#; i++)); do
		printf %b "${!i}" >"$1/$i"
	done
}

seed_events() {
	seed_texts "$1" 'page-faults:u,cycles:ppk' '{cycles,instructions}:D,r1a8' 'sched:sched_*' \
		'cpu/event=0xcd,umask=1,edge,wide=5,period=100,name=x/Puk' 'cpu_core/mem-loads,ldlat=30/' \
		'L1-dcache-load-misses' 'cs/call-graph=dwarf,stack-size=64,freq=9/' 'mem:0x1000/8:rw' \
		'dwarf,1024' 'fp,9' 'ip,sp,bp'
}

seed_ring() {
	seed_texts "$1" '\x01\x02\x04\x02\x00\x07\x00\x00\x00\x09\x01\x02\x03\x04\x05\x06\x06' \
		'\x08\x04\x06\x00\x01\x07\x00\x00\x00\x09\x01\x00\x00\x00\x00\x03\x61\x0a\x02'
}

seed_lines() {
	seed_texts "$1" 'B|12|load\nE|12\nC|12|depth|3.5\nI|1|now' '@7 begin a\n@7 end a\n@0 lost' \
		'\xef\xbb\xbfmark here\ncounter rows 1e3\nplain text'
}

fuzz() {
	local target=$1 program=build/asan/tests/fuzz_$1
	local corpus=$dir/corpus/$1 seeds=$dir/seeds/$1 log=$dir/$1.log
	local -a flags=(-max_len=4096 -runs=$((${length%s} * 20)))

	[[ $target != recording && $target != perfdata ]] || flags=(-max_len=131072 -runs="$length")
	# A counted run starts afresh, so that it can be repeated. A timed one goes on from the last.
	if [[ $length == *s ]]; then
		flags=("${flags[0]}" -max_total_time="${length%s}" -entropic_scale_per_exec_time=1)
	else
		rm -rf "$corpus"
	fi
	rm -rf "$seeds"
	mkdir -p "$corpus" "$seeds" "$dir/findings"
	"seed_$target" "$seeds"
	# Sanitizers of this age cannot lay out their memory under a newer kernel's randomisation.
	if ! setarch -R "$program" "${flags[@]}" -seed="${FUZZ_SEED:-1}" -timeout=60 \
		-rss_limit_mb=2048 -malloc_limit_mb=1024 -artifact_prefix="$dir/findings/$target-" \
		-close_fd_mask=3 "$corpus" "$seeds" >"$log" 2>&1; then
		grep -v '^#[0-9]' "$log" | tail -n 80 >&2
		echo "fuzzing $target failed. Repeat it with: setarch -R $program FILE" >&2
		exit 1
	fi
	echo "$target: $(grep '^Done ' "$log")"
}

jobs=()
for target in "${targets[@]}"; do
	fuzz "$target" &
	jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do
	wait "$job" || status=1
done
((status == 0))
