"""BPF capture and perf rings give the same recording, and umrec chooses between them quietly."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CPUS,
    NOBODY,
    assert_balanced,
    assert_each_page,
    command_pid,
    finish,
    needs_bpf,
    needs_paranoid_2,
    needs_plain_build,
    needs_root,
    needs_two_cpus,
    proc_field,
    ranges_in,
    read_until,
    wait_for,
    within,
)


def recorded_both_ways(u, *flags, command):
    """One run, with a recorder of each kind on it."""
    inner = [u.path, "record", "-q", "--capture", "perf", "-o", "perf-rings.data", *flags]
    done = u.run("record", "--capture", "bpf", *flags, "--", *inner, "--", *command)
    return done.stdout, u.samples(), u.samples("perf-rings.data")


def without_times(samples):
    return [{k: v for k, v in s.items() if k not in ("time", "latency_ns")} for s in samples]


@needs_bpf
@pytest.mark.parametrize("flags", ["", "-g", "-e page-faults -P --sample-cpu --data-page-size"])
def test_both_captures_give_the_same_samples(u, flags):
    command = [u.workload, "faultstorm", 1, 300, 2]
    _, ours, theirs = recorded_both_ways(u, *flags.split(), command=command)
    assert len(theirs) > 600
    for tid in {s["tid"] for s in theirs}:
        expected = without_times(s for s in theirs if s["tid"] == tid)
        assert without_times(s for s in ours if s["tid"] == tid)[-len(expected) :] == expected


@needs_bpf
@needs_two_cpus
def test_a_fault_that_sleeps_moves_or_never_completes_is_paired_rightly(u):
    program = u.compile("moved_fault.c", "moved_fault", "-O1", "-pthread")
    out, ours, theirs = recorded_both_ways(u, command=[program, *CPUS[:2]])
    slow, refused, waited_ns = (int(word, 0) for word in out.split())
    for samples in (ours, theirs):
        (fault,) = [s for s in samples if int(s["addr"], 16) == slow and "latency_ns" in s][:1]
        assert fault["cpu"] == CPUS[0] and fault["latency_ns"] >= waited_ns
        failed = [s for s in samples if int(s["addr"], 16) == refused]
        assert [s.get("latency_ns") is None for s in failed] == [True, False]
    assert_balanced(u.stats())


@needs_bpf
@pytest.mark.parametrize(
    ("flags", "capture", "reason"),
    [
        ("", "bpf", "allow it"),
        ("-e cpu-clock -g", "bpf", "allow it"),
        ("--populated", "bpf", "allow it"),
        ("--capture PERF", "perf", "--capture perf"),
        ("--call-graph dwarf", "perf", "--call-graph dwarf"),
        ("--phys-data", "perf", "fields"),
        ("-e {page-faults,minor-faults}", "perf", "group"),
    ],
)
def test_stats_and_doctor_say_which_and_why(u, flags, capture, reason):
    done = u.run("record", *flags.split(), "--", "true")
    assert "BPF" not in done.stderr and "capture" not in done.stderr
    stats = u.stats()
    assert stats["capture"] == capture and reason in stats["capture_reason"]
    assert stats["stacks"] is None and reason in u.run("stats").stdout
    doctor = json.loads(u.run("doctor", "--json", *flags.split()).stdout)
    (check,) = [check for check in doctor["checks"] if check["name"] == "capture"]
    assert doctor["plan"]["capture"] == capture and reason in check["finding"]


@needs_root
@needs_paranoid_2
def test_an_ordinary_user_falls_back_unless_bpf_was_asked_for(u):
    assert "BPF" not in u.run("record", "--", "true", **NOBODY).stderr
    assert u.stats()["capture"] == "perf" and "CAP_BPF" in u.stats()["capture_reason"]
    done = u.run("record", "--capture=bpf", "--", "touch", "ran", status=1, **NOBODY)
    assert "CAP_BPF" in done.stderr and not (u.dir / "ran").exists()
    assert "auto, bpf or perf" in u.run("record", "--capture=ebpf", "true", status=2).stderr


@needs_bpf
def test_a_kernel_that_refuses_the_program_is_no_error(u):
    """Without the kernel's types, it cannot be loaded."""
    script = 'mount -t tmpfs none /sys/kernel/btf; exec "$@"'
    done = u.record(
        workload="faultstorm 1 100 1", prefix=["unshare", "-m", "sh", "-c", script, "-"]
    )
    assert "BPF" not in done.stderr and "BTF" in u.stats()["capture_reason"]
    assert_each_page(u.samples(), ranges_in(done.stdout), 1)


@needs_bpf
@pytest.mark.parametrize("nested", [False, True])
def test_ids_are_those_of_the_recorders_namespace(u, nested):
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    command = [*namespace * nested, u.workload, "faultstorm", 2, 50, 1]
    inner = [u.path, "record", "-q", "--capture", "perf", "-o", "perf-rings.data", "--", *command]
    ranges = ranges_in(u.run("record", "--", *inner, prefix=namespace).stdout)
    # Without address randomisation, the other programs use the same addresses.
    ours, theirs = (
        within(u.samples(path, "--comm", "workload"), ranges)
        for path in ("umrec.data", "perf-rings.data")
    )
    assert u.stats()["capture"] == "bpf"
    ids = {(s["pid"], s["tid"], s["comm"]) for s in ours}
    assert ids == {(s["pid"], s["tid"], s["comm"]) for s in theirs} and len(ids) == 2


def descriptors(pid, kind):
    """The process may close others meanwhile."""
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if kind in os.readlink(path):
                yield path.name


@needs_bpf
def test_nothing_stays_attached_after_sigkill(u):
    recorder = u.start("record", "--stacks", "--", "sh", "-c", "echo ready; read go; echo alive")
    read_until(recorder)
    (fd,) = descriptors(recorder.pid, "bpf-prog")
    info = Path(f"/proc/{recorder.pid}/fdinfo/{fd}").read_text()
    show = ["bpftool", "prog", "show", "id", re.search(r"prog_id:\s*(\d+)", info)[1]]
    assert (
        "umrec_capture" in subprocess.run(show, capture_output=True, text=True, check=True).stdout
    )
    child = command_pid(recorder)
    recorder.send_signal(signal.SIGKILL)
    wait_for(lambda: subprocess.run(show, capture_output=True, check=False).returncode)
    assert proc_field(child, "State") != "Z"
    assert finish(recorder, status=-signal.SIGKILL, input="go\n")[0] == "alive\n"


@needs_bpf
def test_the_kernels_count_shows_what_the_program_never_saw(u):
    """The recorder is told that one CPU is offline, so the program has no ring there."""
    if len(CPUS) < 2:
        pytest.skip("this machine has one CPU")
    (u.dir / "online").write_text(f"{CPUS[0]}\n")
    script = 'mount --bind online /sys/devices/system/cpu/online; exec "$@"'
    command = ["taskset", "-c", CPUS[1], u.workload, "faultstorm", 1, 500, 1]
    prefix = ["unshare", "-m", "sh", "-c", script, "-"]
    done = u.run("record", "-e", "page-faults", "--", *command, prefix=prefix)
    assert u.stats()["events"][0]["unaccounted"] >= 500
    assert "unaccounted" in done.stderr


@needs_root
@needs_two_cpus
@needs_plain_build
@pytest.mark.alone
@pytest.mark.usefixtures("capture")
def test_a_real_time_program_does_not_starve_its_reader(u):
    """The ring holds a quarter of the faults, which leaves a loaded machine time to react."""
    command = ["taskset", "-c", CPUS[1], "chrt", "-f", 10, u.workload, "faultstorm", 1, 16384, 20]
    u.run("record", "-m", "8M" if u.capture else "4M", "--", *command, "read")
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] == 0


@needs_two_cpus
@needs_plain_build
@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.parametrize("spins", [{}, {"SLOW_STOP_SPINS": "1"}], ids=["sleeps", "spins"])
def test_a_reader_that_is_only_slow_stays_on_its_cpu(u, spins):
    slow = {**os.environ, **spins, "LD_PRELOAD": str(BUILD / "tests/libslow_stop.so")}
    # A real-time thread that spins would keep the watcher itself from running.
    u.run("record", "-r", "0", "true", env=slow)
    assert [reader["affinity"] for reader in u.stats()["readers"]] == list(map(str, CPUS))


@pytest.mark.slow
def test_an_idle_reader_parks_and_is_woken(u):
    storm = f"{u.workload} faultstorm 1 100 1"
    recorder = u.start(
        "record", "--", "sh", "-c", f"echo ready; read go; {storm}; echo ready; read x"
    )
    read_until(recorder)
    u.wait_until_recording()

    def is_parked(task):
        """Its ppoll() has no timeout."""
        call = (task / "syscall").read_text().split()
        return len(call) > 3 and call[3] == "0x0"

    tasks = list(Path(f"/proc/{recorder.pid}/task").iterdir())
    readers = [task for task in tasks if (task / "comm").read_text().startswith("umrec-rd")]
    wait_for(lambda: all(map(is_parked, readers)))
    recorder.stdin.write("go\n")
    recorder.stdin.flush()
    ranges = ranges_in(read_until(recorder))
    wait_for(lambda: len(within(u.samples(), ranges)) == 100)
    finish(recorder, input="end\n")
    assert_balanced(u.stats())
