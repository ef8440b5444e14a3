"""Whatever goes wrong, the loss is counted and the rest stays readable."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CPUS,
    SANITIZED,
    assert_balanced,
    assert_each_page,
    faults_by_page,
    finish,
    needs_plain_build,
    proc_field,
    ranges_in,
    stopped_flood,
    wait_for,
)

pytestmark = pytest.mark.usefixtures("capture")


def lose_and_recover(u, *flags, **options):
    """A loss is reported by the next record of the same ring, so both storms use one CPU."""
    storm = f"taskset -c {CPUS[0]} {u.workload} faultstorm 2 5000 2"
    return finish(stopped_flood(u, storm, *flags, afterwards=storm, **options))


@pytest.mark.threads
def test_a_loss_in_the_middle_is_counted_and_dated(u):
    _, messages = lose_and_recover(u)
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] > 30000 and stats["lost_records"] > 0
    assert f"lost {stats['lost_samples']:,} samples" in messages and "-m" in messages
    assert stats["lost_percent"] == pytest.approx(
        100 * stats["lost_samples"] / (stats["samples"] + stats["lost_samples"])
    )
    assert stats["data_loss_percent"] == pytest.approx(
        100 * stats["paused_ns"] / stats["elapsed_ns"]
    )
    assert max(cpu["paused_ns"] for cpu in stats["per_cpu"]) <= stats["paused_ns"]
    records = u.script()
    assert sum(r["lost"] for r in records if r["type"] == "lost") == stats["lost_samples"]
    for gap in stats["gaps"]:
        assert 0 <= gap["start"] <= gap["end"] <= stats["elapsed_ns"]
    gap = max(stats["gaps"], key=lambda gap: gap["lost"])
    times = [r["time"] for r in records if r["type"] == "sample" and r["cpu"] == gap["cpu"]]
    # The LOST record is stamped just after the sample that it was written with.
    assert len([t for t in times if gap["start"] < t < gap["end"]]) <= 1


def test_a_loss_up_to_the_very_end_is_counted_and_dated(u):
    finish(stopped_flood(u, f"{u.workload} faultstorm 2 5000 2", "-e", "page-faults"))
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] > 19000
    gap = max(stats["gaps"], key=lambda gap: gap["lost"])
    records = u.script()
    assert gap["start"] == max(
        r["time"] for r in records if r["type"] == "sample" and r["cpu"] == gap["cpu"]
    )
    assert (
        max(r["time"] for r in records if r["type"] == "exit") <= gap["end"] <= stats["elapsed_ns"]
    )
    assert "counted = kept + lost" in u.run("stats").stdout


def test_threads_named_during_a_flood_keep_their_names(u):
    finish(stopped_flood(u, f"{u.workload} names 200"))
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] > 200 * 64 and stats["sideband"]["lost"] == 0
    names = {r["comm"] for r in u.script() if r["type"] == "comm"}
    assert {f"named-{i}" for i in range(200)} <= names


@pytest.mark.slow
@pytest.mark.asan
def test_lost_sideband_is_counted_apart(u):
    _, messages = finish(stopped_flood(u, f"{u.workload} names 8000"))
    stats = u.stats()
    assert_balanced(stats)
    sideband = stats["sideband"]
    assert 0 < sideband["lost"] == sum(gap["lost"] for gap in sideband["gaps"])
    assert "names and mappings are missing" in messages


def test_fail_on_loss(u):
    u.record("--fail-on-loss", workload="faultstorm 1 100 1")
    recorder = stopped_flood(u, f"{u.workload} faultstorm 1 5000 1", "--fail-on-loss")
    assert "--fail-on-loss" in finish(recorder, status=1)[1]
    assert u.stats()["complete"]


def test_without_the_kernels_loss_counter_the_figure_is_unknown(u):
    if SANITIZED:
        pytest.skip("this build has a sanitizer, whose library must come before a preloaded one")
    old_kernel = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/libold_kernel.so")}
    lose_and_recover(u, "--capture=perf", env=old_kernel)
    stats = u.stats()
    assert {(e["lost"], e["unaccounted"]) for e in stats["events"]} == {(None, None)}
    assert 0 < stats["lost_samples"] == sum(gap["lost"] for gap in stats["gaps"])


@pytest.mark.parametrize("output", ["umrec.data", "-"])
@pytest.mark.slow
def test_a_killed_recorder_leaves_all_but_two_seconds(u, output):
    with open(u.dir / "piped.data", "wb") as piped:
        command = f"exec {u.workload} paced 30 >progress"
        recorder = u.start("record", "-o", output, "--", "sh", "-c", command, stdout=piped)
        progress = u.dir / "progress"
        wait_for(lambda: progress.exists() and "touched 10000\n" in progress.read_text())
        before = progress.read_text()
        time.sleep(2)
        recorder.kill()
        recorder.wait()
    path = "piped.data" if output == "-" else output
    stats = u.stats(path)
    assert not stats["complete"] and not stats["finished"]
    assert stats["rusage_faults"] is None and stats["events"][0]["counted"] is None
    assert "unfinished" in u.run("stats", path).stderr
    counts = list(faults_by_page(u.samples(path), ranges_in(before)).values())
    assert set(counts[: int(before.split()[-1])]) == {1}
    size = progress.stat().st_size
    wait_for(lambda: progress.stat().st_size > size)  # the program runs on


@pytest.mark.threads
@pytest.mark.slow
@pytest.mark.asan
def test_a_stalled_pipe_costs_counted_samples_and_no_memory(u):
    flood = f"{u.workload} faultstorm 2 16384 40 read; {u.workload} names 50"
    script = f"touch started; read go; ({flood}) >/dev/null; touch flooded"
    flags = ["--buffer-budget", "512K", "--threads=1", "-m", "64K", "-o", "-"]
    recorder = u.start("record", *flags, "--", "sh", "-c", script, text=False)
    wait_for((u.dir / "started").exists)
    # This forgets the peak of loading the BPF program.
    Path(f"/proc/{recorder.pid}/clear_refs").write_text("5")
    before_kib = int(proc_field(recorder.pid, "VmRSS"))
    recorder.stdin.write(b"go\n")
    recorder.stdin.flush()
    wait_for((u.dir / "flooded").exists)
    growth_kib = int(proc_field(recorder.pid, "VmHWM")) - before_kib
    data, messages = finish(recorder)
    (u.dir / "umrec.data").write_bytes(data)
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] > 1_000_000 and stats["writer"] == "write"
    assert b"output was too slow" in messages
    # The rings and the encoders are touched for the first time too.
    assert SANITIZED or growth_kib < 512 + 1024 + 1024 * stats["cpus"] // 2
    assert len(data) < 1024 * 1024
    assert "named-49" in {r["comm"] for r in u.script("--comm", "named-49") if r["type"] == "comm"}


def test_a_second_signal_gives_up_on_a_stuck_pipe(u):
    script = f"{u.workload} faultstorm 2 16384 10 read >/dev/null; touch flooded"
    recorder = u.start("record", "-o", "-", "--", "sh", "-c", script, text=False)
    wait_for((u.dir / "flooded").exists)
    wait_for(lambda: recorder.send_signal(signal.SIGINT) or recorder.poll() is not None)
    assert b"gave up waiting" in finish(recorder, status=1)[1]


@pytest.mark.threads
def test_plain_writes_take_over_where_io_uring_is_refused(u):
    done = u.record(workload="faultstorm 2 2000 2", prefix=[u.workload, "no-uring"])
    assert_each_page(u.samples(), ranges_in(done.stdout), 2)
    assert u.stats()["writer"] == "write"
    assert "plain writes" in u.run("stats").stdout


def test_a_failed_write_names_its_cause_and_spares_the_program(u):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    done = u.record(workload="faultstorm 2 16384 20 read", status=1, preexec_fn=limit)
    assert "File too large" in done.stderr and "ulimit -f" in done.stderr
    assert "faults 655360" in done.stdout
    stats = u.stats()
    assert stats["samples"] > 0 and not stats["complete"]


def test_a_full_device_and_a_closed_pipe(u):
    done = u.record("-o", "/dev/full", workload="faultstorm 1 10 1", status=1)
    assert "No space left" in done.stderr
    reading, writing = os.pipe()
    os.close(reading)
    done = u.record("-o", "-", workload="faultstorm 1 10 1", status=1, stdout=writing)
    os.close(writing)
    assert "Broken pipe" in done.stderr


def test_a_cut_file_gives_its_whole_chunks(u):
    u.record("-e", "page-faults", workload="faultstorm 2 16384 8 read")
    whole = (u.dir / "umrec.data").read_bytes()
    (u.dir / "cut.data").write_bytes(whole[: len(whole) * 3 // 4])
    stats = u.stats("cut.data")
    assert 0 < stats["samples"] < u.stats()["samples"] and not stats["complete"]
    done = u.run("script", "cut.data")
    assert done.stdout.count(" page-faults ") == stats["samples"] and "unfinished" in done.stderr


@needs_plain_build
@pytest.mark.slow
def test_script_reads_in_bounded_memory(u):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    u.record("--call-graph", "dwarf", "-e", "page-faults", workload="faultstorm 4 4096 4 read")
    assert u.stats()["raw_bytes"] > 256 << 20 or u.stats()["lost_samples"]
    u.run("script", "--json", stdout=subprocess.DEVNULL, preexec_fn=limit)


def test_a_ring_that_never_filled_has_no_gap(u):
    # Some kernels skip timer samples at this rate, and count them as lost.
    done = u.record("-e", "cpu-clock", "-c", "10000", workload="faultstorm 1 4000 2")
    stats = u.stats()
    assert stats["gaps"] == [] and stats["lost_samples"] == stats["events"][0]["lost"]
    assert "filled" not in done.stderr
