#!/bin/busybox sh
# shellcheck shell=dash
# The guest's only process. It runs each scenario, and sends what it saw out of the second serial
# port; test_guest.py judges it.

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs -o mode=1777 tmpfs /tmp
mkdir -m 777 /tmp/out
cd /tmp || exit
hold_events || exit

CPUS=/sys/devices/system/cpu
for file in "$CPUS"/cpu[0-9]*/online; do
	echo 1 >"$file"
done
echo "online after $(cut -d' ' -f1 /proc/uptime) s: $(cat $CPUS/online)"

# scenario NAME USER SCRIPT: the script is to record into $NAME.data.
scenario() {
	su "$2" -c "export PATH=/bin NAME=$1; $3" >"out/$1.out" 2>"out/$1.err"
	echo $? >"out/$1.status"
	[ ! -e "$1.data" ] || umrec stats --json "$1.data" >"out/$1.json" 2>>"out/$1.err"
	echo "$1 done after $(cut -d' ' -f1 /proc/uptime) s"
}

# shellcheck disable=SC2016 # $NAME and $PPID are for the inner shell
{
	RECORD='umrec record -o $NAME.data'
	# What the kernel says of the recorder's threads, as seen by its own command.
	AFFINITIES='cat /proc/$PPID/task/*/status 2>/dev/null | grep -E "^(Name|Cpus_allowed_list)"'
	TOUR='workload tour 100'

	scenario paranoid user "umrec doctor; $RECORD -- true"
	scenario default root "ulimit -Hn 4096; ulimit -Sn 1024; $RECORD -a -- sh -c '$TOUR; $AFFINITIES; ulimit -n'"
	umrec stats default.data >out/default.txt
	scenario numa root "$RECORD -a --threads=numa -- sh -c '$TOUR; $AFFINITIES'"
	scenario counted root "$RECORD --capture perf -a --threads=6 -- sh -c '$TOUR; $AFFINITIES'"
	scenario soft root "ulimit -Sn 32; $RECORD --capture perf -a -e page-faults --threads=numa -- $TOUR"
	scenario hard root "ulimit -n 1024; $RECORD -a -e page-faults -- $TOUR"
	[ ! -e /bin/perf ] ||
		scenario perf root 'ulimit -n 1024; perf record -N -B --threads -a -e page-faults -o perf.out -- true'

	# The command stops the recorder, so that its smallest rings overflow.
	FLOOD='kill -STOP $PPID; workload faultstorm 2 600 1 >/dev/null; kill -CONT $PPID; sleep 1'
	EVENTS='echo events $(ls -l /proc/$PPID/fd | grep -c perf_event)'
	for capture in bpf perf; do
		scenario "exact_$capture" root "$RECORD --capture $capture --stacks -- sh -c '$EVENTS; workload faultstorm 3 100 2; $TOUR'"
		umrec script --json --comm workload "exact_$capture.data" | grep storm_worker >"out/exact_$capture.jsonl"
		scenario "loss_$capture" root "$RECORD --capture $capture -m 2 -- sh -c '$FLOOD'"
	done

	mount -t cgroup2 none /sys/fs/cgroup
	echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/two
	echo 1-2 >/sys/fs/cgroup/two/cpuset.cpus
	scenario cpuset root "echo \$\$ >/sys/fs/cgroup/two/cgroup.procs; $RECORD --capture perf -- sh -c '$EVENTS'"

	scenario escape root "echo \$\$ >/sys/fs/cgroup/two/cgroup.procs; $RECORD --capture perf -- sh -c '
		echo \$\$ >/sys/fs/cgroup/cgroup.procs; taskset -c 0 workload faultstorm 1 300 1'"

	echo 2 >/proc/sys/kernel/perf_event_paranoid
	# All sixteen recorders are running before any rank ends.
	cat >ranks.sh <<-'EOF'
		each=$(($(grep -c ^processor /proc/cpuinfo) / 16))
		for rank in $(seq 0 15); do
			taskset -c $((rank * each))-$((rank * each + each - 1)) umrec record --stacks -o rank.$rank -- \
				sh -c "touch up.$rank; while [ ! -e go ]; do sleep 2; done; workload faultstorm 1 20 1" &
			while [ ! -e "up.$rank" ] && kill -0 $!; do sleep 0.2; done
		done
		touch go
		wait
		for rank in $(seq 0 15); do umrec stats --json rank.$rank >out/rank.$rank; done
	EOF
	scenario ranks user "sh ranks.sh"
	scenario user user "ulimit -l; $RECORD -- $TOUR"

	cat >hotplug.sh <<-EOF
		taskset -c 3 workload faultstorm 1 500 1 >/dev/null
		echo 0 >$CPUS/cpu3/online
		sleep 1
		echo 1 >$CPUS/cpu3/online
		sleep 3
		taskset -c 3 workload faultstorm 1 700 1
	EOF
	scenario hotplug root "$RECORD -a -e page-faults -- sh -c 'sh hotplug.sh; $AFFINITIES'"
	umrec script --json --cpu 3 --comm workload hotplug.data >out/hotplug.jsonl
	scenario hotplug_task root "$RECORD -e page-faults --threads=numa -- sh hotplug.sh"

	# Each reader has several CPUs here, and must balance every one while it faults.
	scenario rotation root "$RECORD -a -e page-faults --threads=numa --switch-output -- sh -c '
		workload faultstorm 4 2000 20 & for i in 1 2 3; do sleep 2; kill -USR2 \$PPID; done
		$TOUR; wait'"
	umrec stats --json rotation.data.* >out/rotation.json
	umrec report --json --sort sym rotation.data.* >out/rotation.report

	scenario populated root "$RECORD --populated -- workload faultstorm 1 300 1"
	umrec report --json --sort kind populated.data >out/populated.report

	# The recorder stays outside the cgroup that is short of memory.
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/small
	echo 8M >/sys/fs/cgroup/small/memory.max
	mkswap /dev/nvme0n1 >/dev/null && swapon /dev/nvme0n1
	echo 0 >/proc/sys/kernel/numa_balancing
	sh -c 'until [ -e swap.data ]; do sleep 1; done; exec causes swap' &
	echo $! >/sys/fs/cgroup/small/cgroup.procs
	scenario swap root "$RECORD --threads=numa -p $!"
	swapoff /dev/nvme0n1
	umrec report --json swap.data >out/swap.overview
	echo 1 >/proc/sys/kernel/numa_balancing
	scenario hints user "$RECORD --threads=numa -- causes numa"
	for name in swap hints; do
		umrec report --json --sort sym,cause --addr 50000000-70000000 $name.data >out/$name.report
	done

	# The limit is for emulation, which is many times slower than a machine.
	SELFTEST='umrec selftest --json --time-limit 10min'
	CHECKS='faults causes-bpf stacks-bpf'
	[ "$(nproc)" -le 16 ] || CHECKS=
	scenario selftest root "$SELFTEST $CHECKS"
	scenario selftest_cpuset root "echo \$\$ >/sys/fs/cgroup/two/cgroup.procs; su user -c 'PATH=/bin; $SELFTEST faults causes'"

	# Timers on hundreds of emulated CPUs are more than the host can serve.
	if [ "$(nproc)" -le 16 ]; then
		printf '#!/bin/sh\nexec workload matrix 2 100\n' >matrix
		chmod +x matrix
		for file in "$CPUS"/cpu[4-9]/online "$CPUS"/cpu1[0-5]/online; do
			echo 0 >"$file"
		done
		# The line from the published 272-CPU benchmark, with cpu-clock for its events.
		scenario published root "$RECORD --threads=128 -a -N -B -T -R --call-graph dwarf,1024 \
			--user-regs=ip,bp,sp -e cpu-clock --clockid=monotonic_raw -- ./matrix"
		# The commands of FlameGraph's README, with less to record.
		ln -s umrec /bin/umrec-perf
		scenario flamegraph root "umrec-perf record -F 99 -a -g -- ./matrix >/dev/null && umrec-perf script"
		GROUP='{page-faults,minor-faults}:S'
		scenario group_inherited root "$RECORD -e '$GROUP' -- true"
		scenario group root "$RECORD -a -e '$GROUP' -- workload faultstorm 2 100 1"
		echo 250 >/proc/sys/kernel/perf_event_max_sample_rate
		scenario throttle root "$RECORD -e cpu-clock -c 500000 -- ./matrix"
	fi
}

stty -F /dev/ttyS1 raw
tar -cz out | base64 >/dev/ttyS1
sleep 1
poweroff -f
