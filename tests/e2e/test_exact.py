"""Every fault appears, once, whatever the target and the readers."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import (
    CPUS,
    NOBODY,
    assert_balanced,
    assert_each_page,
    faults_by_page,
    finish,
    needs_paranoid_2,
    needs_plain_build,
    needs_root,
    needs_two_cpus,
    ranges_in,
    read_until,
    wait_for,
    within,
)

pytestmark = pytest.mark.usefixtures("capture")

LAYOUTS = ["--threads", "--threads=1", "--threads=2", "--threads=core", "--threads=numa"]


@pytest.mark.threads
@pytest.mark.parametrize("threads", [*LAYOUTS, "--threads=package"])
def test_each_page_of_a_command(u, threads):
    done = u.record(threads, workload="faultstorm 4 1000 3")
    assert_each_page(u.samples(), ranges_in(done.stdout), 3)
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] == 0
    assert 0 <= stats["rusage_faults"] - stats["events"][0]["counted"] < 1000


@needs_root
@pytest.mark.threads
@pytest.mark.parametrize("threads", LAYOUTS)
@pytest.mark.alone
def test_each_page_system_wide(u, threads):
    done = u.record("-a", threads, "-e", "page-faults", workload="faultstorm 4 1000 3")
    assert_each_page(u.samples("--comm", "workload"), ranges_in(done.stdout), 3)
    assert u.stats()["lost_samples"] == 0


@needs_root
@needs_plain_build
@pytest.mark.slow
def test_stack_dumps_from_32_busy_threads_are_kept(u):
    flags = ["-e", "page-faults", "-c1", "-d", "--call-graph", "dwarf,8192"]
    u.record(*flags, workload="faultstorm 32 4096 4 read")
    stats = u.stats()
    assert_balanced(stats)
    assert stats["samples"] >= 0.999 * stats["events"][0]["counted"] > 32 * 4096 * 4 * 0.999


@needs_paranoid_2
def test_an_ordinary_user_gets_user_mode_faults_and_stacks(u):
    done = u.record("-g", workload="faultstorm 2 500 2", **NOBODY)
    assert "user-mode page faults" in done.stderr
    assert_each_page(u.samples(), ranges_in(done.stdout), 2)
    assert_balanced(u.stats())


def start_gated(u, threads):
    process = u.spawn(u.workload, "gated", threads)
    lines = read_until(process)
    return process, ranges_in(lines), [int(line.split()[3]) for line in lines.splitlines()]


def record_gated(u, process, *flags):
    recorder = u.start("record", *flags)
    u.wait_until_recording()
    process.communicate("go\n")
    return recorder


@pytest.mark.threads
def test_attaching_follows_old_and_new_threads_and_ends_with_them(u):
    process, ranges, _ = start_gated(u, 8)
    finish(record_gated(u, process, "-p", f" {process.pid}, {process.pid}"))
    samples = u.samples()
    assert_each_page(samples, ranges, 1)
    assert {"early", "named-0", "named-2"} <= {s["comm"] for s in samples}
    assert {s["dso"] for s in samples if int(s["addr"], 16) in ranges[0]} == {u.workload}
    assert_balanced(u.stats())


def test_one_thread_alone(u):
    process, ranges, tids = start_gated(u, 3)
    finish(record_gated(u, process, "-t", tids[1]))
    samples = u.samples()
    assert {s["tid"] for s in samples} == {tids[1]}
    assert_each_page(samples, ranges[1:2], 1)


@needs_root
def test_system_wide_knows_processes_that_were_already_there(u):
    process, ranges, _ = start_gated(u, 2)
    recorder = record_gated(u, process, "-a")
    recorder.send_signal(signal.SIGINT)
    finish(recorder)
    records = u.script("--pid", process.pid)
    samples = [r for r in records if r["type"] == "sample" and int(r["addr"], 16) in ranges[0]]
    assert {(s["comm"], s["dso"]) for s in samples} == {("early", u.workload)}
    code = [r for r in records if r.get("path") == u.workload and "x" in r["prot"]]
    assert code[0]["existing"] and len(code[0]["build_id"]) == 40


@needs_root
@needs_two_cpus
@pytest.mark.alone
def test_chosen_cpus_only_but_names_from_all(u):
    here, there = CPUS[:2]
    storm = f"{u.workload} faultstorm 1 700 1"
    command = f"taskset -c {here} {storm}; taskset -c {there} {storm} >/dev/null"
    done = u.run("record", "-C", here, "--", "sh", "-c", command)
    assert_each_page(u.samples("--comm", "workload"), ranges_in(done.stdout), 1)
    records = u.script("--comm", "workload")
    assert {r["cpu"] for r in records if r["type"] == "sample"} == {here}
    assert {r["cpu"] for r in records if r["type"] == "comm"} - {None} == {here, there}
    assert [cpu["cpu"] for cpu in u.stats()["per_cpu"]] == [here]


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if "perf_event" in m[3]] or [
        m[1] for m in mounts if m[2] == "cgroup2"
    ]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("this machine has no writable control group hierarchy")
    path = Path(roots[0]) / f"umrec-test-{os.getpid()}"
    path.mkdir()
    yield path
    path.rmdir()


@needs_root
def test_a_control_group_alone(u, cgroup):
    outside = f"{u.workload} rename outside"
    inside = f"echo $$ > {cgroup}/cgroup.procs; exec {u.workload} faultstorm 2 600 2"
    done = u.run("record", "-G", cgroup.name, "--", "sh", "-c", f"{outside}; {inside}")
    samples = u.samples()
    assert_each_page(samples, ranges_in(done.stdout), 2)
    assert len({s["pid"] for s in samples}) == 1
    assert_balanced(u.stats())


def test_children_are_followed_unless_told_not_to(u):
    command = ["sh", "-c", f"{u.workload} faultstorm 1 300 1; true"]
    done = u.run("record", "--", *command)
    assert "2 processes" in done.stderr
    assert_each_page(u.samples(), ranges_in(done.stdout), 1)
    u.run("record", "-i", "--", *command)
    assert {s["comm"] for s in u.samples()} == {"sh"}


def test_a_completion_is_folded_into_its_own_fault_only(u):
    done = u.record(workload="segv")
    failed, retried = (s for s in u.samples() if int(s["addr"], 16) in ranges_in(done.stdout)[0])
    assert "latency_ns" not in failed
    assert retried["latency_ns"] > 0 and retried["page_size"] == 4096 and not retried["major"]


def test_a_fixed_period_samples_that_share(u):
    u.record("-e", "page-faults", "-c", "100", "-P", workload="faultstorm 1 10000 1")
    event = u.stats()["events"][0]
    assert abs(event["samples"] - event["counted"] / 100) <= 2 * len(CPUS)
    assert event["unaccounted"] is None
    assert {s["period"] for s in u.samples()} == {100}


def test_a_delay_leaves_out_the_start_but_not_its_names(u):
    """Each CPU is switched on at a moment of its own, so the program keeps to one."""
    start, ranges = time.monotonic(), []
    command = ["taskset", "-c", CPUS[0], u.workload, "steps", 10]
    recorder = u.start("record", "-D", "300", "--", *command)
    read_until(recorder)

    def step():
        recorder.stdin.write("step\n")
        recorder.stdin.flush()
        ranges.extend(ranges_in(recorder.stdout.readline()))
        return ranges

    step()
    was_late = time.monotonic() - start >= 0.3
    u.wait_until_recording()
    wait_for(lambda: step() and within(u.samples(), ranges))
    step()
    finish(recorder)
    samples = u.samples()
    counts = list(faults_by_page(samples, ranges).values())
    assert (counts[0] == 0 or was_late) and counts[-1] == 1 and counts == sorted(counts)
    assert samples[0]["time"] >= 300e6 and within(samples, ranges)[0]["dso"] == u.workload


def test_threads_born_while_attaching_have_their_parents_name(u):
    process = u.spawn(u.workload, "churn", 200)
    process.stdout.readline()
    recorder = u.start("record", "-p", process.pid, "cat")
    u.wait_until_recording()

    def minor_faults():
        return int(Path(f"/proc/{process.pid}/stat").read_text().split()[9])

    enough = minor_faults() + 1000
    wait_for(lambda: minor_faults() > enough)
    finish(recorder)
    process.kill()
    records = u.script()
    born = {r["tid"] for r in records if r["type"] == "fork"}
    assert {r["comm"] for r in records if r["type"] == "sample" and r["tid"] in born} == {
        "workload"
    }
