#!/bin/busybox sh
# shellcheck shell=dash
# The only process of a small guest. It records each program before and after a remedy that changes
# the whole machine, and sends the reports out of the second serial port for test_remedies.py.

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs -o mode=1777 tmpfs /tmp
mkdir -m 777 /tmp/out /dev/shm
cd /tmp || exit
hold_events || exit
for file in /sys/devices/system/cpu/cpu[0-9]*/online; do
	echo 1 >"$file"
done

# record NAME ARGUMENTS...
record() {
	name=$1
	shift
	umrec record "$@" >"out/$name.log" 2>&1 &&
		umrec report --json >"out/$name.json" 2>>"out/$name.log"
	echo "$name done after $(cut -d' ' -f1 /proc/uptime) s"
}

# A finding needs a share of the recording's time, so the kernel is to scan as often as it will.
mount -t debugfs debugfs /sys/kernel/debug
for setting in scan_delay_ms scan_period_min_ms scan_period_max_ms; do
	echo 100 >/sys/kernel/debug/sched/numa_balancing/$setting
done
record hints -- costly hints 60
echo 0 >/proc/sys/kernel/numa_balancing
record hints_fixed -- costly hints 2

# Compaction in the background must not get there first, so it shares one CPU and yields it.
echo 0 >/proc/sys/vm/compaction_proactiveness
for daemon in $(pidof kcompactd0 kcompactd1); do
	taskset -p 1 "$daemon" >/dev/null
	renice -n 19 -p "$daemon"
done
RESERVED=/proc/sys/vm/nr_hugepages
for defrag in madvise defer; do
	echo $defrag >/sys/kernel/mm/transparent_hugepage/defrag
	rm -f umrec.data fragmented
	taskset 1 costly fragmented "echo 9999 >$RESERVED" &
	until [ -e fragmented ] || ! kill -0 $!; do sleep 0.2; done
	record "compaction_$defrag" --populated -p $!
	wait
	echo 0 >$RESERVED
done

# connections NAME HUGE_PAGES: records PostgreSQL with a connection for each transaction.
connections() {
	su user -c "exec $POSTGRES/postgres -D /data -k /tmp -c huge_pages=$2" 2>"out/$1.server" &
	until grep -q 'ready to accept' "out/$1.server" || ! kill -0 $!; do sleep 0.2; done
	client="$POSTGRES/pgbench -h /tmp -U postgres -n -f /data/query.sql"
	$client -t 1 postgres >/dev/null
	record "$1" -p $! -- sh -c "$client -t 16 --connect postgres"
	kill -INT $!
	wait
}

POSTGRES=$(echo /usr/lib/postgresql/*/bin)
if [ -d /data ]; then
	chown -R user /data
	chmod 700 /data
	connections postgres off
	sed -n 's/.*vm.nr_hugepages=\([0-9]*\).*/\1/p' out/postgres.json >$RESERVED
	connections postgres_fixed on
fi

stty -F /dev/ttyS1 raw
tar -cz out | base64 >/dev/ttyS1
sleep 1
poweroff -f
