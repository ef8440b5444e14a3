"""Limits, rotation, the flight recorder, control, live reading and many machines."""

import json
import os
import resource
import shutil
import signal
import socket
import time

import pytest
from harness import (
    assert_balanced,
    assert_each_page,
    command_pid,
    finish,
    needs_root,
    proc_field,
    ranges_in,
    spanning,
    wait_for,
)


class Stepper:
    """Records `workload steps`, which faults when told to, under --control."""

    def __init__(self, u, *flags, pages=500):
        os.mkfifo(u.dir / "ctl")
        os.mkfifo(u.dir / "ack")
        flags = ["--control", "fifo:ctl,ack", *flags]
        self.recorder = u.start("record", *flags, "--", u.workload, "steps", pages)
        assert self.recorder.stdout.readline() == "ready\n"
        self.dir = u.dir

    def step(self):
        self.recorder.stdin.write("step\n")
        self.recorder.stdin.flush()
        return ranges_in(self.recorder.stdout.readline())

    def tell(self, command):
        (self.dir / "ctl").write_text(command)
        with open(self.dir / "ack", "rb", buffering=0) as answers:
            assert answers.read(5) == b"ack\n\0"


def parts(u):
    return sorted(path.name for path in u.dir.glob("umrec.data.2*"))


def join(u, names):
    (u.dir / "joined").write_bytes(b"".join((u.dir / name).read_bytes() for name in names))
    return "joined"


def test_duration_ends_the_recording_and_the_command(u):
    done = u.run("record", "--duration", "0.3", "--", "sleep", "1000")
    stats = u.stats()
    assert "stopped at --duration" in done.stderr
    assert_balanced(stats)
    assert stats["elapsed_ns"] >= 3e8 and stats["exit_status"] is None


def test_duration_leaves_an_attached_process_alone(u):
    program = u.spawn(u.workload, "steps", 10)
    u.run("record", "--duration", "200ms", "-p", program.pid)
    assert u.stats()["complete"] and "range" in finish(program, input="step\n")[0]


def test_a_command_can_be_left_to_finish(u):
    flags = ["--duration", "0.1", "--keep-running"]
    recorder = u.start("record", *flags, "--", "sh", "-c", "read go; exit 7")
    assert "Wrote umrec.data" in recorder.stderr.readline()
    assert_balanced(u.stats())
    finish(recorder, input="go\n", status=7)


@pytest.mark.parametrize("flags", [[], ["--switch-output=100K"]])
def test_max_size(u, flags):
    done = u.record("--max-size", "400K", *flags, workload="faultstorm 2 16384 100000 read")
    stats = u.stats(*parts(u))
    assert "stopped at --max-size" in done.stderr and stats["complete"]
    assert 400 << 10 <= stats["file_bytes"] < 2 << 20


@pytest.mark.threads
@pytest.mark.parametrize(
    "flags", [["--switch-output=100ms"], ["--switch-output=16K", "--threads=1"]]
)
@pytest.mark.slow
@pytest.mark.asan
def test_rotation_loses_nothing_and_each_part_stands_alone(u, flags):
    # One storm may be over before the recorder has made two cuts.
    storm = f"{u.workload} faultstorm 2 4000 40"
    script = f"until [ $# -ge 2 ]; do {storm} || exit; set -- umrec.data.2*; done"
    ranges = ranges_in(u.run("record", *flags, "-m", "8M", "--", "sh", "-c", script).stdout)
    names = parts(u)
    assert len(names) >= 3 and len(list(u.dir.iterdir())) == len(names)
    for number, name in enumerate(names, 1):
        stats = u.stats(name)
        assert_balanced(stats)
        assert stats["part"] == number
        for row in u.rows(name, "--sort", "comm,dso,mapping", "--addr", hex(ranges[0][7])):
            assert row["comm"] == "workload" and row["dso"] == u.workload and row["mapping"]
    merged, joined = u.stats(*names), u.stats(join(u, names))
    assert_balanced(joined)
    assert merged["complete"] and merged["events"][0]["counted"] == joined["events"][0]["counted"]
    for files in (names, ["joined"]):
        for top in u.rows(*files, "--sort", "pid,sym", *spanning(ranges))[: len(ranges) // 2]:
            assert top["sym"] == "storm_touch"
            assert 0 <= 2 * 4000 * 40 - top["samples"] <= merged["events"][0]["lost"]


def test_loss_is_counted_once_across_parts(u):
    stepper = Stepper(u, "--switch-output", "-m", "2", pages=5000)
    for _ in range(3):
        stepper.recorder.send_signal(signal.SIGSTOP)
        wait_for(lambda: proc_field(stepper.recorder.pid, "State") == "T")
        stepper.step()
        stepper.recorder.send_signal(signal.SIGCONT)
        stepper.tell("snapshot\n")
    stepper.step()
    finish(stepper.recorder)
    for name in parts(u)[:3]:
        assert_balanced(u.stats(name))
        assert u.stats(name)["events"][0]["lost"] > 4000
    assert_balanced(u.stats(parts(u)[3]))
    assert 20000 < u.stats(*parts(u))["events"][0]["counted"] < 21000


def test_a_signal_rotates_and_old_parts_can_be_dropped(u):
    stepper = Stepper(u, "--switch-output", "--switch-max-files", "2")
    steps = []
    for _ in range(3):
        steps.append(stepper.step())
        stepper.recorder.send_signal(signal.SIGUSR2)
        assert "wrote umrec.data.2" in stepper.recorder.stderr.readline()
    assert u.stats()["growing"]
    steps.append(stepper.step())
    finish(stepper.recorder)
    assert len(parts(u)) == 2
    for name, ranges in zip(parts(u), steps[2:]):
        assert_each_page(u.samples(name), ranges, 1)


def test_parts_that_do_not_follow_are_left_out(u):
    stepper = Stepper(u, "--switch-output")
    for _ in range(2):
        stepper.step()
        stepper.tell("snapshot\n")
    finish(stepper.recorder)
    first, _, third = parts(u)
    assert u.stats(join(u, [first, third]))["samples"] == u.stats(first)["samples"]
    assert "left out" in u.run("stats", "joined").stderr


@pytest.mark.threads
def test_a_later_part_knows_earlier_blocks_slices_and_names(u):
    app = u.compile("lasting.c", "app", "-g")
    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    u.run("record", "--alloc", "--switch-output", "--control", "fifo:ctl,ack", "--", app)
    os.unlink(app)
    last = parts(u)[-1]
    assert u.stats(last)["part"] == 3
    for names in ([last], [join(u, parts(u))], parts(u)[::-1]):
        rows = u.rows(*names, "--sort", "comm,marker,site,sym", "--marker", "outer")
        used = [r for r in rows if r["sym"] == "use_table" and "make_table" in (r["site"] or "")]
        assert [(r["comm"], r["marker"], r["site"].split()[0], r["samples"]) for r in used] == [
            ("app", "inner", "make_table", 300)
        ]
        assert used[0]["blocks"] == 1


@pytest.mark.slow
@pytest.mark.asan
def test_a_failed_write_while_rotating(u):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300000, 300000))

    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    storm = f"{u.workload} faultstorm 2 16384 10 read"
    script = f"echo snapshot >ctl; head -c5 ack >/dev/null; {storm} && touch survived"
    flags = ["--switch-output", "--control", "fifo:ctl,ack", "-g"]
    done = u.run("record", *flags, "--", "sh", "-c", script, preexec_fn=limit, status=1)
    assert "File too large" in done.stderr and (u.dir / "survived").exists()
    assert_balanced(u.stats(parts(u)[0]))


@pytest.mark.threads
def test_a_flight_recorder_keeps_the_last_seconds(u):
    stepper = Stepper(u, "--flight-recorder=1s")
    old = stepper.step()
    time.sleep(2)
    assert sorted(path.name for path in u.dir.iterdir()) == ["ack", "ctl"]
    recent = stepper.step()
    stepper.tell("snapshot\n")
    (dump,) = parts(u)
    stats, samples = u.stats(dump), u.samples(dump)
    assert_balanced(stats)
    assert stats["elapsed_ns"] >= 1e9
    assert_each_page(samples, old, 0)
    assert_each_page(samples, recent, 1)
    assert u.rows(dump, "--sort", "comm,sym")[0]["sym"] == "touch"
    stepper.recorder.send_signal(signal.SIGUSR2)
    wait_for(lambda: len(parts(u)) == 2)
    final = stepper.step()
    assert "Wrote the last" in finish(stepper.recorder)[1]
    assert_balanced(u.stats())
    assert_each_page(u.samples(), final, 1)
    u.run("pack", "-o", "packed")
    assert u.stats("packed")["events"] == u.stats()["events"] and u.stats("packed")["complete"]


@pytest.mark.slow
@pytest.mark.asan
def test_a_flight_recorder_keeps_the_last_bytes(u):
    u.record("--flight-recorder", "1M", workload="faultstorm 2 16384 50 read")
    stats = u.stats()
    assert_balanced(stats)
    assert 300 << 10 < stats["file_bytes"] <= 1 << 20 and stats["part"] > 1
    assert stats["exit_status"] == 0


@pytest.mark.threads
@pytest.mark.parametrize("flags", [[], ["--threads=1"]])
def test_pauses_are_exact_and_are_no_loss(u, flags):
    stepper = Stepper(u, "-D", "-1", *flags)
    off, on = [], []
    for _ in range(3):
        off += stepper.step()
        stepper.tell("enable\n")
        on += stepper.step()
        stepper.tell("disable")
    finish(stepper.recorder)
    stats, records = u.stats(), u.script()
    samples = [r for r in records if r["type"] == "sample"]
    assert_balanced(stats)
    assert_each_page(samples, on, 1)
    assert_each_page(samples, off, 0)
    assert stats["paused_ns"] == stats["lost_samples"] == 0 and stats["gaps"] == []
    pauses = [(p["start"], p["end"]) for p in stats["disabled"]]
    assert len(pauses) == 4 and pauses[0][0] == 0 and pauses[-1][1] == stats["elapsed_ns"]
    assert stats["disabled_ns"] == sum(end - start for start, end in pauses)
    assert pauses == [(r["start"], r["end"]) for r in records if r["type"] == "disabled"]
    assert not [s for s in samples for start, end in pauses if start < s["time"] < end]
    assert "on request" in u.run("stats").stdout and "on request" in u.run("report").stdout


def test_control_of_one_event_and_the_other_commands(u):
    stepper = Stepper(u, "-e", "page-faults,minor-faults", "--all-user")
    stepper.tell("Disable Minor-Faults\r")
    ranges = stepper.step()
    for command in ("ping\n", "evlist\n", "enable nonsense\n", "dance\r\n", "snapshot\0", "stop\n"):
        stepper.tell(command)
    stepper.recorder.wait(timeout=60)
    messages = finish(stepper.recorder)[1]
    for said in ("minor-faults: disabled", "'nonsense'", "'dance'", "--switch-output", "stopped"):
        assert said in messages
    assert_each_page(u.samples("--event", "page-faults"), ranges, 1)
    assert_each_page(u.samples("--event", "minor-faults"), ranges, 0)
    assert [p["event"] for p in u.stats()["disabled"]] == ["minor-faults"]


def test_a_program_steers_its_own_recording_by_descriptors(u):
    commands, answers = os.pipe(), os.pipe()
    ask = f">/dev/fd/{commands[1]}; head -c5 /dev/fd/{answers[0]} >/dev/null"
    storm = f"{u.workload} faultstorm 1 1000 1"
    script = f"{storm} >/dev/null; echo enable {ask}; {storm}; echo disable {ask}"
    flags = ["-D", "-1", "--control", f"fd:{commands[0]},{answers[1]}"]
    done = u.run("record", *flags, "--", "sh", "-c", script, pass_fds=[*commands, *answers])
    for fd in (*commands, *answers):
        os.close(fd)
    stormed = [s for s in u.samples() if s["sym"] == "storm_touch"]
    assert_each_page(stormed, ranges_in(done.stdout), 1)


def test_a_delay_is_shown_as_a_pause(u):
    u.run("record", "-D", "200", "--", "sleep", "0.6")
    (pause,) = u.stats()["disabled"]
    assert pause["start"] == 0 and pause["end"] >= 2e8


@pytest.mark.threads
def test_script_follows_a_live_pipe(u):
    recorder = u.start("record", "--alloc", "-o", "-", "--", u.workload, "steps", 300)
    copier = u.spawn("tee", "umrec.data", stdin=recorder.stdout)
    script = u.start("script", "-", "--json", stdin=copier.stdout)
    assert recorder.stderr.readline() == "ready\n"
    lines = []
    for _ in range(3):
        recorder.stdin.write("step\n")
        recorder.stdin.flush()
        last = hex(ranges_in(recorder.stderr.readline())[0][-1])
        while not lines or json.loads(lines[-1]).get("addr") != last:
            lines.append(script.stdout.readline())
        sample = json.loads(lines[-1])
        assert sample["sym"] == "touch" and sample["latency_ns"] > 0
        assert sample["site"].startswith("fresh_pages")
    recorder.stdin.close()
    lines += script.stdout.readlines()
    assert script.wait() == recorder.wait() == 0 and script.stderr.read() == ""
    assert "".join(lines) == u.run("script", "--json").stdout


@pytest.mark.slow
def test_live_reading_of_many_processes_matches_the_file(u):
    loop = f"for i in $(seq 60); do {u.workload} names 5; {u.path} mark m$i; sleep 0.05; done"
    recorder = u.start("record", "--populated", "-o", "-", "--", "sh", "-c", loop)
    copier = u.spawn("tee", "umrec.data", stdin=recorder.stdout)
    live = u.run("script", "-", "--json", stdin=copier.stdout).stdout
    assert live == u.run("script", "--json").stdout


@pytest.mark.slow
def test_what_a_live_reader_forgets_changes_no_answer(u):
    script = f"{u.path} mark phase; {u.compile('short_children.c', 'server', '-O1', '-g')}"
    recorder = u.start("record", "--alloc", "--populated", "-o", "-", "--", "sh", "-c", script)
    os.mkfifo(u.dir / "copy")
    copier = u.spawn("tee", "umrec.data", "copy", stdin=recorder.stdout)
    layouts = {"own": ["--json"], "perf": ["-F", "comm,pid,addr,ip,sym"]}
    env = {**os.environ, "MALLOC_PERTURB_": "165"}
    with (u.dir / "own").open("w") as own, (u.dir / "perf").open("w") as perf:
        first = u.start("script", "-", *layouts["own"], stdin=copier.stdout, stdout=own, env=env)
        u.run("script", "copy", *layouts["perf"], stdout=perf, env=env)
        finish(first)
    for name, layout in layouts.items():
        live = (u.dir / name).read_text().splitlines()
        assert live == u.run("script", *layout).stdout.splitlines()
        assert any("late_touch" in line and "table" in line for line in live)


@pytest.mark.slow
def test_a_live_reader_that_leaves_ends_the_recording_not_the_program(u):
    script = f"{u.workload} paced 4 >/dev/null && touch survived"
    recorder = u.start("record", "-o", "-", "--", "sh", "-c", script)
    reader = u.start("script", "-", stdin=recorder.stdout)
    recorder.stdout.close()
    assert reader.stdout.readline()
    reader.kill()
    assert recorder.wait(timeout=60) == 1 and (u.dir / "survived").exists()
    assert "Broken pipe" in recorder.stderr.read()


def test_stats_reads_a_growing_file(u):
    recorder = u.start("record", "--", u.workload, "faultstorm", 1, 16384, 100000, "read")
    u.wait_until_recording()
    seen = []
    while len(set(seen)) < 5:
        stats = u.stats()
        assert stats["growing"] and not stats["complete"] and stats["damaged_chunks"] == 0
        seen.append(stats["samples"])
    assert seen == sorted(seen) and "still being recorded" in u.run("stats").stderr
    os.kill(command_pid(recorder), signal.SIGTERM)
    finish(recorder, status=128 + signal.SIGTERM)
    assert not u.stats()["growing"]


def test_patterns_in_the_output_name(u):
    env = {**os.environ, "RANK": "12"}
    done = u.run("record", "-o", "%h.%p.%q{RANK}.%%.%z%", "--", "sh", "-c", "echo $$", env=env)
    assert u.stats(f"{socket.gethostname()}.{done.stdout.strip()}.12.%.%z%")["complete"]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_ranks_under_mpirun_are_merged(u):
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", ""]
    name = "run.%h.%p.%q{OMPI_COMM_WORLD_RANK}"
    # Without randomisation, all ranks have their pages at the same addresses.
    prefix = [*launch, "-np", "3", "setarch", "-R"]
    pages = ranges_in(u.record("-o", name, workload="faultstorm 1 1000 2", prefix=prefix).stdout)
    files = sorted(path.name for path in u.dir.glob("run.*"))
    assert sorted(file.rsplit(".", 1)[1] for file in files) == ["0", "1", "2"]
    stats, host = u.stats(*files), socket.gethostname()
    assert stats["complete"] and [(h["host"], h["files"]) for h in stats["hosts"]] == [(host, 3)]
    assert stats["samples"] == sum(u.stats(file)["samples"] for file in files)
    top = u.rows(*files, "--sort", "host,sym", *spanning(pages))[0]
    assert (top["host"], top["sym"], top["samples"]) == (host, "storm_touch", 6000)


@needs_root
def test_hosts_stay_apart_though_their_pids_are_equal(u):
    for host, pages in (("node1", 1000), ("node2", 3000)):
        script = f"hostname {host}; exec {u.path} record -o run.%h -- {u.workload} tour {pages}"
        finish(u.spawn("unshare", "-upf", "--mount-proc", "sh", "-c", script))
    (u.dir / "cut").write_bytes((u.dir / "run.node1").read_bytes()[:-50])
    stats = u.stats("run.node1", "run.node2")
    assert stats["host"] is None
    assert [h["host"] for h in stats["hosts"]] == ["node1", "node2"]
    assert stats["cpus"] == len(stats["per_cpu"]) == 2 * stats["files"][0]["cpus"]
    assert stats["elapsed_ns"] == sum(file["elapsed_ns"] for file in stats["files"])
    assert stats["events"][0]["counted"] == sum(f["events"][0]["counted"] for f in stats["files"])
    rows = u.rows("run.node1", "run.node2", "--sort", "pid")
    assert len(rows) == 2 and rows[0]["pid"] == rows[1]["pid"]
    for command in ("stats", "report"):
        assert "node2" in u.run(command, "run.node1", "run.node2").stdout
    assert "DAMAGED" in u.run("stats", "cut", "run.node2").stdout


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--duration soon", 2, "bad --duration"),
        ("--max-size 0", 2, "bad --max-size"),
        ("--switch-output=10", 2, "Give a time"),
        ("--switch-output=1ms", 2, "too little"),
        ("--switch-output -o -", 2, "is a stream"),
        ("--switch-max-files 2", 2, "--switch-output"),
        ("--flight-recorder=1s --max-size 1G", 2, "leave out --max-size"),
        ("--flight-recorder=1s -o nowhere/x", 1, "does not exist"),
        ("-D -1", 2, "--control"),
        ("--control tcp:1", 2, "fifo:CTL"),
        ("--control fifo:missing", 1, "mkfifo"),
        ("--control fd:77", 1, "not open"),
        ("-o x.%q{UMREC_UNSET}", 2, "UMREC_UNSET"),
        ("-o x.%q{OPEN", 2, "without its }"),
    ],
)
def test_bad_flags_never_start_the_command(u, flags, status, cause):
    assert cause in u.run("record", *flags.split(), "--", "touch", "ran", status=status).stderr
    assert list(u.dir.iterdir()) == []


def test_a_flight_recorder_outlives_failed_and_frequent_snapshots(u):
    (u.dir / "out").mkdir()
    stepper = Stepper(u, "--flight-recorder=1h", "-o", "out/x")
    ranges = stepper.step()
    (u.dir / "out").rmdir()
    stepper.tell("snapshot\n")
    (u.dir / "out").mkdir()
    before = len(os.listdir(f"/proc/{stepper.recorder.pid}/fd"))
    for _ in range(20):
        stepper.tell("snapshot\n")
    assert len(os.listdir(f"/proc/{stepper.recorder.pid}/fd")) == before
    assert "goes on" in finish(stepper.recorder, status=1)[1]
    assert_balanced(u.stats("out/x"))
    assert_each_page(u.samples("out/x"), ranges, 1)


def test_a_flight_recorder_that_fails_writes_what_it_has(u):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300000, 300000))

    storm = "faultstorm 2 16384 20 read"
    done = u.record("--flight-recorder=1h", workload=storm, preexec_fn=limit, status=1)
    assert "File too large" in done.stderr and u.stats()["samples"] > 10000


def test_overlapping_files_count_once(u):
    stepper = Stepper(u, "--flight-recorder=1h")
    ranges = []
    for _ in range(2):
        ranges += stepper.step()
        stepper.tell("snapshot\n")
    finish(stepper.recorder)
    files = ["umrec.data", *parts(u)]
    assert u.script(*files) == u.script() and u.rows(*files) == u.rows()
    assert_each_page(u.samples(*files), ranges, 1)
    assert "twice" in u.run("stats", *files).stderr
    u.run("record", "--", "true")
    assert u.stats(join(u, ["umrec.data"] * 2))["samples"] == u.stats()["samples"]
    assert "one recording at a time" in u.run("script", *files, status=2).stderr


def test_a_later_part_stays_uncertain(u):
    program = """import os, signal
os.kill(os.getppid(), signal.SIGSTOP)
any(not bytearray(999) for _ in range(99999))
os.kill(os.getppid(), signal.SIGCONT)
for _ in range(2):
    open("ctl", "w").write("snapshot\\n")
    open("ack", "rb", 0).read(5)
bytearray(1 << 24)"""
    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    command = ["prlimit", "--fsize=200000", "/usr/bin/python3", "-c", program]
    u.run("record", "--alloc", "--switch-output", "--control", "fifo:ctl,ack", "--", *command)
    assert u.rows(parts(u)[2], "--sort", "object")[0]["uncertain"]
