"""The behaviour of `umrec record` around the samples: files, signals, flags, messages."""

import fcntl
import json
import os
import platform
import pty
import resource
import signal
import stat
import subprocess
import termios
from pathlib import Path

import pytest
from harness import (
    CPUS,
    NOBODY,
    assert_balanced,
    assert_each_page,
    finish,
    needs_paranoid_2,
    needs_root,
    ranges_in,
    wait_for,
)

HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("cpu*"))

PF_IO_WORKER = 0x10


def test_a_clean_run_says_two_lines_and_quiet_says_none(u):
    lines = u.record(workload="faultstorm 1 100 1").stderr.splitlines()
    assert len(lines) == 2 and "none lost" in lines[0] and "of CPU" in lines[1]
    assert u.record("-q", workload="faultstorm 1 100 1").stderr == ""
    assert "sample_type=" in u.record("-v", workload="faultstorm 1 100 1").stderr


def test_the_earlier_file_becomes_old_and_the_new_one_is_private(u):
    u.run("record", "true")
    first = (u.dir / "umrec.data").read_bytes()
    u.run("record", "true")
    assert (u.dir / "umrec.data.old").read_bytes() == first
    assert stat.S_IMODE((u.dir / "umrec.data").stat().st_mode) == 0o600
    assert sorted(os.listdir(u.dir)) == ["umrec.data", "umrec.data.old"]


def test_a_symbolic_link_is_replaced_not_followed(u):
    (u.dir / "precious").write_text("keep")
    (u.dir / "umrec.data").symlink_to("precious")
    u.run("record", "true")
    assert (u.dir / "precious").read_text() == "keep" and u.stats()["complete"]


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_commands_status_is_passed_on(u, script, status):
    u.run("record", "--", "sh", "-c", script, status=status)
    assert u.stats()["exit_status"] == status


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_file(u, number):
    recorder = u.start("record", u.workload, "paced", 30)
    recorder.stdout.readline()
    recorder.send_signal(number)
    finish(recorder, status=128 + number)
    assert_balanced(u.stats())


def test_the_file_is_finished_even_if_the_command_ignores_signals(u):
    script = "trap '' INT TERM; echo ready; exec sleep 60 >/dev/null 2>&1"
    recorder = u.start("record", "sh", "-c", script)
    recorder.stdout.readline()
    recorder.terminate()
    assert "still running" in finish(recorder, status=143)[1]
    assert u.stats()["complete"]


@pytest.mark.alone
def test_a_terminal_shows_a_live_line_and_ctrl_c_finishes(u):
    def own_terminal():
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)

    terminal, side = pty.openpty()
    command = ["record", u.workload, "paced", 30]
    recorder = u.start(*command, stderr=side, stdout=subprocess.DEVNULL, preexec_fn=own_terminal)
    os.close(side)
    seen = b""
    while b"lost (0.0%)" not in seen:
        seen += os.read(terminal, 4096)
    assert b"samples/s" in seen and b"written" in seen
    os.write(terminal, b"\x03")
    finish(recorder, status=130)
    os.close(terminal)
    assert_balanced(u.stats())


@pytest.mark.threads
def test_a_pipe_carries_the_recording_and_nothing_else(u):
    done = u.record("-o", "-", workload="faultstorm 2 1500 2", text=False)
    records = u.run("script", "-", "--json", input=done.stdout, text=False).stdout.splitlines()
    samples = [r for r in map(json.loads, records) if r["type"] == "sample"]
    assert_each_page(samples, ranges_in(done.stderr.decode()), 2)
    assert os.listdir(u.dir) == []


def test_the_command_inherits_nothing_of_the_recorders(u):
    def low_limit():
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )

    script = (
        "grep -E '^(Sig(Blk|Ign)|Cpus_allowed_list)' /proc/self/status; cat /proc/self/limits;"
        "cut -d' ' -f19,40,41 /proc/self/stat; ls /proc/self/fd | grep -vx $UMREC_MARKER_FD''"
    )
    alone = subprocess.run(
        ["sh", "-c", script], capture_output=True, text=True, check=True, preexec_fn=low_limit
    )
    assert u.run("record", "sh", "-c", script, preexec_fn=low_limit).stdout == alone.stdout


@needs_root
@pytest.mark.parametrize(("flags", "priority"), [([], 1), (["-r", "5"], 5), (["-r0"], 0)])
def test_readers_are_pinned_and_real_time_but_their_helpers_are_not(u, flags, priority):
    recorder = u.start("record", *flags, u.workload, "paced", 30)
    tasks = Path(f"/proc/{recorder.pid}/task")
    u.wait_until_recording()
    wait_for(lambda: (u.dir / "umrec.data").stat().st_size > 10000)
    pinned = []
    for task in tasks.iterdir():
        # One of io_uring's workers has its reader's name until it first runs.
        is_worker = int((task / "stat").read_text().rsplit(")", 1)[1].split()[6]) & PF_IO_WORKER
        is_reader = (task / "comm").read_text().startswith("umrec-rd") and not is_worker
        assert os.sched_getparam(int(task.name)).sched_priority == (priority if is_reader else 0)
        if is_reader:
            pinned += os.sched_getaffinity(int(task.name))
    assert sorted(pinned) == CPUS or len(CPUS) < os.cpu_count()


@needs_root
@pytest.mark.skipif(platform.machine() != "x86_64", reason="this machine has no x86 registers")
def test_the_published_272_cpu_line_runs(u):
    # -a would dump the stacks of other people's processes here. The guest runs it with -a.
    line = "--threads=128 -N -B -T -R --call-graph dwarf,1024 --user-regs=ip,bp,sp"
    events = "cpu-clock/period=350000/Duk,cpu-clock/period=0x30d40/uk"
    done = u.record(*line.split(), "-e", events, "--clockid=monotonic_raw", workload="matrix 2 400")
    assert os.cpu_count() >= 128 or "--threads=128 is reduced to" in done.stderr
    samples = [s for s in u.samples() if "regs" in s]
    assert {s["period"] for s in samples} == {350000, 200000}
    assert {tuple(s["regs"]) for s in samples} == {("bp", "sp", "ip")}
    assert max(s["stack_bytes"] for s in samples) == 1024


@pytest.mark.skipif(HAS_PMU, reason="this machine has a PMU")
def test_cycles_falls_back_to_cpu_clock(u):
    done = u.record("-e", "cycles:P", "-F", "2k", workload="matrix 1 300")
    assert "cpu-clock instead" in done.stderr
    event = u.stats()["events"][0]
    assert event["name"].startswith("cpu-clock") and event["sample_freq"] == 2000
    assert event["samples"] > 0


@needs_root
def test_tracepoints_and_groups_balance(u):
    events = "{page-faults,minor-faults},syscalls:sys_enter_madvise"
    u.record("-e", events, "-e", "sched:sched_stat_runtime", workload="faultstorm 2 100 5")
    faults, minor, madvise, runtime = u.stats()["events"]
    assert madvise["samples"] >= 12 and minor["samples"] >= 1000
    assert {e["unaccounted"] for e in (faults, minor, madvise, runtime)} == {0}
    assert runtime["counted"] == sum(s["period"] for s in u.samples("--event", "sched"))


@needs_root
def test_optional_fields_arrive(u):
    flags = ["-e", "minor-faults", "-dW", "--data-page-size", "--phys-data", "-g", "-z"]
    done = u.record(*flags, workload="faultstorm 1 50 1")
    samples = [s for s in u.samples() if int(s["addr"], 16) in ranges_in(done.stdout)[0]]
    assert len({s["phys_addr"] for s in samples}) == 50
    assert {(s["page_size"], s["weight"]) for s in samples} == {(4096, 0)}
    assert all(s["stack"][0]["ip"] == s["ip"] and len(s["stack"]) > 1 for s in samples)


@pytest.mark.parametrize("clock", ["monotonic", "CLOCK_REALTIME", "boot", "4", "perf"])
def test_every_clock_puts_samples_inside_the_recording(u, clock):
    u.record("-k", clock, workload="faultstorm 1 100 1")
    times = [s["time"] for s in u.samples()]
    assert 0 < times[0] < times[-1] < u.stats()["elapsed_ns"] < 60e9


@pytest.mark.parametrize("size", ["1M", "1m", "1MiB", "1 MB", "256", "200", "1024k"])
def test_ring_sizes_as_people_type_them(u, size):
    u.run("record", "-m", size, "-gc1", "--threads", "1", "--", "true")
    stats = u.stats()
    assert (stats["ring_bytes"], stats["threads"]) == (1 << 20, 1)


@needs_paranoid_2
@pytest.mark.alone
def test_rings_shrink_to_the_lock_limit(u):
    def no_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    done = u.record("-m", "8M", workload="faultstorm 1 500 1", preexec_fn=no_locking, **NOBODY)
    assert "rings are reduced from 8 MiB" in done.stderr and "ulimit -l" in done.stderr
    assert_balanced(u.stats())


@needs_paranoid_2
def test_faults_hidden_from_an_ordinary_user_are_pointed_out(u):
    done = u.run("record", "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1", **NOBODY)
    stats = u.stats()
    if stats["rusage_faults"] < 10000:
        pytest.skip("this machine's huge pages made the copy fault too little")
    assert "are not in this recording" in done.stderr


def test_doctor_gives_checks_and_the_plan_that_record_uses(u):
    report = json.loads(u.run("doctor", "--json", "--threads=1", "-g").stdout)
    u.run("record", "--threads=1", "-g", "true")
    stats = u.stats()
    assert (report["plan"]["threads"], report["plan"]["ring_bytes"]) == (1, stats["ring_bytes"])
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["io_uring"]["ok"] == (stats["writer"] == "io_uring")
    assert all(check["ok"] or check["fix"] for check in checks.values())
    assert "seccomp" in u.run("doctor", prefix=[u.workload, "no-uring"]).stdout


@needs_paranoid_2
def test_doctor_gives_an_ordinary_user_the_exact_fixes(u):
    text = u.run("doctor", **NOBODY).stdout
    assert "perf_event_paranoid=1" in text and "perf_event_paranoid=0" in text
