"""What goes wrong on a server. test_loss.py has overflow, pipes and the file size limit."""

import fcntl
import os
import random
import resource
import signal
import subprocess
import time

import pytest
from harness import (
    BUILD,
    NOBODY,
    assert_balanced,
    assert_each_page,
    command_pid,
    faults_by_page,
    finish,
    needs_plain_build,
    needs_root,
    proc_field,
    ranges_in,
    read_until,
)

MAGIC = b"\x89UMREC\r\n"
STORM = "faultstorm 2 16384 8 read"


def assert_readable(u, *args):
    """Every sample that the headers promise decodes. Returns the stats."""
    stats = u.stats(*args)
    faults = stats["events"][0]["samples"]
    assert sum(row["samples"] for row in u.rows(*args, "--sort", "event")) == faults
    return stats


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_a_recorder_killed_at_any_moment_spares_file_and_program(u, seed):
    flags = random.Random(seed).choice([[], ["--alloc"], ["-g"], ["--call-graph", "dwarf,1024"]])
    script = f"echo ready; {u.workload} {STORM} >/dev/null; echo status $?"
    recorder = u.start("record", *flags, "--", "sh", "-c", script)
    read_until(recorder)
    u.wait_until_recording()
    time.sleep(random.Random(seed).uniform(0, 0.6))
    recorder.kill()
    assert recorder.stdout.read() == "status 0\n"
    stats = assert_readable(u)
    assert stats["finished"] or "unfinished" in u.run("stats").stderr


@needs_root
@pytest.mark.parametrize("writer", ["io_uring", "write"])
def test_a_full_disk(u, writer):
    (u.dir / "disk").mkdir()
    refuse = f"{u.workload} no-uring" if writer == "write" else ""
    script = f"""
        mount -t tmpfs -o size=200k none disk
        {refuse} {u.path} record -o disk/x -- sh -c '{u.workload} {STORM} && touch survived'
        status=$?; cp disk/x umrec.data; exit $status"""
    _, messages = finish(u.spawn("unshare", "-m", "sh", "-c", script), status=1)
    assert "No space left on device" in messages and (u.dir / "survived").exists()
    stats = assert_readable(u)
    assert stats["samples"] > 10000 and not stats["complete"]


def test_an_io_error(u):
    script = f"{u.workload} {STORM} && touch survived"
    prefix = [u.workload, "bad-disk", "100000"]
    done = u.run("record", "--", "sh", "-c", script, prefix=prefix, status=1)
    assert "Input/output error" in done.stderr and (u.dir / "survived").exists()
    stats = assert_readable(u)
    assert stats["samples"] > 10000 and not stats["complete"]


@needs_plain_build
@pytest.mark.parametrize("output", ["umrec.data", "-"])
def test_short_and_interrupted_writes_lose_nothing(u, output):
    env = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/libshort_writes.so")}
    options = {"prefix": [u.workload, "no-uring"], "env": env, "text": False}
    done = u.record("-o", output, workload="faultstorm 2 5000 4", **options)
    if output == "-":
        (u.dir / "umrec.data").write_bytes(done.stdout)
    stats = assert_readable(u)
    assert_balanced(stats)
    assert stats["events"][0]["counted"] > 40000


@pytest.mark.slow
@pytest.mark.asan
def test_a_byte_flipped_in_any_chunk_costs_that_chunk_alone(u):
    u.record("-e", "page-faults", workload="faultstorm 2 16384 4")
    data, whole = (u.dir / "umrec.data").read_bytes(), u.stats()
    starts = [at for at in range(len(data)) if data.startswith(MAGIC, at)]
    dice = random.Random(1)
    for start, end in zip(starts, [*starts[1:], len(data)]):
        counts = int.from_bytes(data[start + 60 : start + 64], "little")
        held = int.from_bytes(data[start + 92 : start + 96], "little") * counts
        for at in (start + dice.randrange(88), dice.randrange(start + 88, end)):
            (u.dir / "bad").write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
            stats = assert_readable(u, "bad")
            assert stats["damaged_chunks"] == 1 and not stats["complete"]
            assert stats["samples"] == whole["samples"] - held * (data[start + 12] == 2)
    assert "is damaged" in u.run("report", "bad").stderr


@pytest.mark.slow
def test_two_thousand_brief_processes(u):
    loop = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"
    assert "2,001 processes" in u.run("record", "--", "sh", "-c", loop).stderr
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] == stats["sideband"]["lost"] == 0
    rows = u.rows("--sort", "pid,comm,dso", "--comm", "true", "--top", "100000")
    assert len({row["pid"] for row in rows}) == 2000 and all(row["dso"] for row in rows)


@pytest.mark.parametrize("flags", [[], ["--alloc"]])
def test_a_child_that_outlives_the_command_runs_on(u, flags):
    script = f"exec 3<&0; {u.workload} steps 100 <&3 & read -r go <gate"
    os.mkfifo(u.dir / "gate")
    recorder = u.start("record", *flags, "--", "sh", "-c", script)
    read_until(recorder)
    (u.dir / "gate").write_text("go\n")
    assert recorder.wait(timeout=60) == 0
    assert_balanced(u.stats())
    assert finish(recorder, input="step\n" * 3)[0].count("range") == 3


@pytest.mark.slow
def test_attaching_to_fifty_thousand_mappings(u):
    program = u.spawn(u.workload, "mappings", 50000)
    ranges = ranges_in(read_until(program))
    recorder = u.start("record", "-p", program.pid)
    u.wait_until_recording()
    finish(program, input="go\n")
    finish(recorder)
    assert_balanced(u.stats())
    span = f"{ranges[0].start:#x}-{ranges[0].stop:#x}"
    assert_each_page(u.samples("--addr", span), ranges, 1)
    assert len(u.rows("--sort", "mapping", "--addr", span, "--top", "100000")) == 50000


def test_attaching_to_a_thousand_threads(u):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 1100 * 2 * os.cpu_count():
        pytest.skip("this machine allows fewer than two descriptors for each thread and CPU")
    program = u.spawn(u.workload, "gated", 1000, 20)
    ranges = ranges_in(read_until(program))
    recorder = u.start("record", "-e", "page-faults", "-p", program.pid)
    u.wait_until_recording()
    finish(program, input="go\n")
    finish(recorder)
    assert_balanced(u.stats())
    assert len(ranges) == 1000
    assert_each_page(u.samples("--comm", "early"), ranges, 1)


@needs_root
@needs_plain_build
@pytest.mark.slow
def test_a_system_wide_recording_does_not_feed_on_itself(u):
    recorder = u.start("record", "-a", "--", "sleep", "5")
    finish(recorder)
    own = u.samples("--pid", recorder.pid, "--time", "2.5,4.5")
    # Other processes' records make it touch fresh buffers, which is no feedback.
    others = u.stats()["raw_bytes"]
    assert len(own) < 50 + others // 2000


@pytest.mark.slow
def test_an_idle_recording_stays_small(u):
    u.run("record", "--no-symbols", "--", "sleep", "0")
    brief = u.stats()["file_bytes"]
    u.run("record", "--no-symbols", "--", "sleep", "3")
    assert u.stats()["file_bytes"] < brief + 3000


def test_a_stopped_recorder_does_not_stop_the_program(u):
    recorder = u.start("record", "--alloc", "--", u.workload, "steps", 1000)
    read_until(recorder)
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("step\n")
    recorder.stdin.flush()
    ranges = ranges_in(recorder.stdout.readline())
    assert proc_field(command_pid(recorder), "State") != "T"
    recorder.send_signal(signal.SIGCONT)
    finish(recorder)
    assert set(faults_by_page(u.samples(), ranges).values()) == {1}


@needs_root
@pytest.mark.parametrize("flags", [[], ["--switch-output"], ["--flight-recorder=1s"]])
def test_root_follows_no_planted_link(u, flags):
    victim = u.dir / "victim"
    victim.write_text("precious")
    for name in ("umrec.data", "umrec.data.old", "out.folded"):
        subprocess.run(["ln", "-s", victim, u.dir / name], check=True, **NOBODY)
    u.run("record", *flags, "--", "true")
    made = next(p for p in u.dir.glob("umrec.data*") if not p.is_symlink())
    u.run("export", made, "-o", "out.folded")
    assert victim.read_text() == "precious"


@needs_root
@pytest.mark.parametrize(
    ("plant", "cause"), [(["ln", "-s", "/dev/null"], "symbolic link"), (["mkfifo"], "pipe")]
)
def test_root_refuses_another_users_stream(u, plant, cause):
    subprocess.run([*plant, u.dir / "umrec.data"], check=True, **NOBODY)
    assert f"another user's {cause}" in u.run("record", "--", "true", status=1).stderr


@needs_root
@pytest.mark.parametrize("flags", [[], ["--switch-output=100ms"], ["--flight-recorder=1s"]])
def test_under_sudo_the_files_are_the_callers(u, flags):
    env = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65533"}
    u.run("record", *flags, "--", "sleep", "0.25", env=env)
    u.run("export", next(u.dir.glob("umrec.data*")), "-o", "out.folded", env=env)
    assert {(p.stat().st_uid, p.stat().st_gid) for p in u.dir.iterdir()} == {(65534, 65533)}


@pytest.mark.parametrize(
    "command", ["export -o out.sqlite", "export -o out.pftrace", "pack -o out"]
)
@pytest.mark.slow
def test_an_export_that_is_ended_or_too_large_leaves_no_file(u, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    u.record(workload="faultstorm 2 16384 20 read")
    failed = u.run(*command.split(), preexec_fn=limit, status=1)
    assert "File too large" in failed.stderr
    folder = os.open(u.dir, os.O_RDONLY)

    def end_at_first_write():
        """The kernel sends the signal, because this process might come too late."""
        fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGTERM)
        fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_MODIFY)

    export = u.start(*command.split(), preexec_fn=end_at_first_write, pass_fds=[folder])
    os.close(folder)
    finish(export, status=-signal.SIGTERM)
    assert [path.name for path in u.dir.iterdir()] == ["umrec.data"]
