"""The Perfetto export, loaded into Perfetto's own trace processor."""

import collections
import os

import gpu
import pytest
from export_scenes import AWKWARD, limit_file_size, limit_memory, markers, needs_tracepoints, play
from harness import (
    BUILD,
    COUNTED,
    CPUS,
    NOBODY,
    SAMPLES,
    finish,
    needs_perf,
    needs_plain_build,
    needs_root,
    needs_samples,
    perf,
    stopped_flood,
)
from perfetto_engine import FLOWS, needs_engine, query

SAMPLE_ROWS = """select ts, cpu, pid, tid from perf_sample
    join thread using (utid) left join process using (upid) order by 1, 2, 4"""
RUNS = """select ts, dur, cpu, tid, name, end_state from sched join thread using (utid)
    where tid != 0 order by ts"""


def arg(name):
    return f"extract_arg(arg_set_id, 'debug.{name}')"


def counter(name, of_process=True):
    return f"""select ts, value from counter join counter_track t on t.id = track_id
        where name = '{name}' and (t.type = 'process_counter_track') = {int(of_process)}
        order by ts"""


def area(points):
    return sum(a[1] * (b[0] - a[0]) for a, b in zip(points, points[1:]))


def expected_samples(u, *flags):
    rows = [(s["time"], s["cpu"] or 0, s["pid"], s["tid"]) for s in u.samples(*flags)]
    return sorted(rows, key=lambda row: (row[0], row[1], row[3]))


@needs_engine
def test_a_row_for_each_fault_and_none_for_its_completion(u):
    u.record(workload="faultstorm 2 2048 3 read")
    rows, rate, total, waiting, names = query(
        u,
        SAMPLE_ROWS,
        counter("faults per second"),
        counter("faults per second", of_process=False),
        counter("threads in a fault"),
        "select distinct p.name, t.name from thread t join process p using (upid) where pid > 0",
    )
    samples = u.samples()
    assert rows == expected_samples(u) and len(rows) > 2 * 2048 * 3
    assert round(area(rate) / 1e9) == len(rows) == round(area(total) / 1e9) and rate[-1][1] == 0
    assert area(waiting) == pytest.approx(sum(s.get("latency_ns", 0) for s in samples))
    assert names == [("workload", "workload")]


@needs_engine
def test_each_event_is_a_session_that_counts_its_periods(u):
    u.record("-e", "page-faults/period=7/,minor-faults", workload="faultstorm 1 2048 1 read")
    sessions, rate = query(
        u,
        """select name, sum(total), sum(samples) from (
            select t.name, max(value) total, count(*) samples from counter
            join perf_counter_track t on t.id = track_id group by t.id) group by 1 order by 1""",
        counter("faults per second"),
    )
    counts = collections.Counter(s["event"] for s in u.samples())
    minor, every = sorted(counts.items())
    assert sessions == [(minor[0], minor[1], minor[1]), (every[0], 7 * every[1], every[1])]
    assert round(area(rate) / 1e9) == 7 * every[1]


def stacks_in_trace(u, *flags):
    samples, sites = query(
        u,
        "select callsite_id, count(*) from perf_sample group by 1",
        """select c.id, parent_id, f.name from stack_profile_callsite c
            join stack_profile_frame f on f.id = frame_id""",
        flags=flags,
    )
    sites = {row[0]: row[1:] for row in sites}
    stacks = collections.Counter()
    for site, count in samples:
        names = []
        while site is not None:
            site, name = sites[site]
            names.append(name)
        stacks[tuple(names)] += count
    return stacks


@needs_engine
@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_stacks_are_those_of_script(u, mode):
    play(u, "nested", "--call-graph", mode)
    assert stacks_in_trace(u) == collections.Counter(
        tuple(frame["sym"] or "[unknown]" for frame in s["stack"]) for s in u.samples()
    )
    stacks = stacks_in_trace(u, *COUNTED)
    assert sum(n for s, n in stacks.items() if s[:3] == ("touch_in_load", "nested", "main")) == 300


@needs_engine
@pytest.mark.slow
@pytest.mark.asan
def test_more_stacks_than_the_tables_hold(u):
    play(u, "stacks 40000", "-g", "-e", "page-faults", "-m", "64M")
    ((rows,),), ((leaves,),), ((sessions,),) = query(
        u,
        "select count(*) from perf_sample",
        """select count(distinct callsite_id) from perf_sample
            join stack_profile_callsite c on c.id = callsite_id
            join stack_profile_frame f on f.id = frame_id where name = 'go_left' and depth > 60""",
        "select count(distinct track_id) from counter c join perf_counter_track t"
        " on t.id = track_id where t.name != 'page-faults'",
        flags=COUNTED,
    )
    assert (rows, leaves, sessions) == (40000, 40000, 0)


@needs_engine
@pytest.mark.slow
@pytest.mark.asan
def test_more_names_than_the_tables_hold(u):
    play(u, "names 80000")
    (counts,) = query(u, "select count(*), count(distinct name) from slice where category='again'")
    assert counts == [(80000, 80000)]


@needs_engine
@needs_root
def test_populated_bytes_add_up(u):
    u.record("--populated", workload="faultstorm 1 2048 2")
    (values,) = query(u, counter("populated bytes"))
    assert values[-1][1] == sum(s["populated_bytes"] or 0 for s in u.samples()) >= 2 * 2048 * 4096
    assert [v for _, v in values] == sorted(v for _, v in values)


@needs_engine
def test_markers_nest_with_their_arguments_counters_and_flows(u):
    play(u, "nested")
    slices, arguments, values, flows = query(
        u,
        """select s.name, ts, dur, depth, thread.name from slice s
            join thread_track t on t.id = track_id join thread using (utid)
            where category is not 'fault' order by ts""",
        f"""select category, {arg("depth")}, {arg("ratio")}, {arg("file")}, {arg("result")},
            {arg("unfinished")} from slice where name in ('load', 'never ended') order by ts""",
        counter("queue"),
        FLOWS,
    )
    (load, parse, _), (parse_end, load_end) = (
        [m["time"] for m in markers(u, kind)] for kind in ("begin", "end")
    )
    assert slices[:3] == [
        ("load", load, load_end - load, 0, "scenes"),
        ("parse", parse, parse_end - parse, 1, "scenes"),
        ("parsed", markers(u, "instant")[0]["time"], 0, 2, "scenes"),
    ]
    assert [s[4] for s in slices[3:-1]] == ["scenes", "consumer", "consumer"] * 2
    assert slices[-1][0] == "never ended" and slices[-1][2] > 0
    assert arguments == [("io", -3, 0.25, "a.txt", 42, None), (None, None, None, None, None, 1)]
    assert values == list(zip((m["time"] for m in markers(u, "counter")), (1.5, -2)))
    assert flows == [("sent", "taken"), ("taken", "done")] * 2


@needs_engine
def test_overlapping_slices_keep_their_durations(u):
    lines = play(u, "overlapping 2000").stdout.splitlines()
    slices, rows = query(
        u,
        "select name || ',' || dur, depth from slice where name glob 'job *'",
        """select t.name, count(*), count(distinct t.id) from slice s join track t
            on t.id = track_id where s.name glob 'job *' group by 1 order by 1""",
    )
    assert sorted(slices) == sorted((line, 0) for line in lines)
    assert [row[:2] for row in rows] == [("queue", 1500), ("slices", 500)]
    assert 1 < rows[0][2] < 100


@needs_engine
def test_marks_of_a_script_are_phases(u):
    mark = f"{u.path} mark"
    script = f"{mark} one; {mark} two; {mark} -b a; {mark} -b b; {mark} -e a; {mark} -e b"
    u.run("record", "--", "sh", "-c", script)
    (slices,) = query(
        u,
        """select s.name, ts, ts + dur from slice s join track t on t.id = track_id
            where t.name = 'phases' order by ts""",
    )
    times = [r["time"] for r in u.script() if r["type"] == "marker"]
    assert [s[0] for s in slices] == ["one", "two", "a", "b"]
    for (_, start, end), (first, last) in zip(slices, [(0, 1), (1, 2), (2, 4), (3, 5)]):
        assert start - times[first] in (0, 1) and end == times[last]


@needs_engine
def test_any_bytes_stay_text(u):
    play(u, "awkward")
    slices, tracks, threads, arguments = query(
        u,
        "select name, category from slice where ifnull(category, '') not in ('fault', 'recording')",
        "select name from track",
        "select name from thread where tid > 0",
        "select display_value from args where key glob 'debug.it*' or key = 'debug.least'",
    )
    assert collections.Counter((name or "", category) for name, category in slices) == {
        (AWKWARD, AWKWARD): 1,
        (AWKWARD, None): 1,
        ("", None): 1,
        ("cut", None): 1,
        ("x" * 1899, None): 1,
    }
    assert tracks.count((AWKWARD,)) == 2
    assert threads == [("a'\"\\xff\\x0a",)]
    assert sorted(arguments) == [(str(-(2**63)),), (AWKWARD,)]


@needs_engine
def test_time_cuts_slices_and_keeps_the_value_of_a_counter(u):
    play(u, "nested")
    first = markers(u, "instant")[0]["time"] // 1000 * 1000 + 2_000_000
    last = first + 5_000_000
    slices, values, rows = query(
        u,
        f"""select name, ts, ts + dur, depth, {arg("cut")} from slice
            where category is not 'recording' order by ts""",
        counter("queue"),
        SAMPLE_ROWS,
        flags=["--time", f"{first // 1000}us,{last // 1000}us"],
    )
    assert [(s[0], s[3], s[4]) for s in slices] == [("load", 0, 1), ("parse", 1, 1)]
    assert all(0 <= first - s[1] <= 256 and 0 <= s[2] - last <= 256 for s in slices)
    assert values == [(first, 1.5)] and rows == []


@needs_engine
@pytest.mark.slow
def test_filters(u):
    play(u, "nested")
    sample = next(s for s in u.samples() if s["sym"] == "touch_in_parse")
    consumer = next(m for m in markers(u, "instant") if m["name"] == "taken")
    for flags, names in [
        (["--marker", "parse"], ["parse", "parsed"]),
        (["--tid", consumer["tid"]], ["taken", "done"]),
        (["--comm", "consumer"], ["taken", "done"] * 2),
        (["--addr", sample["addr"] + "+40k"], []),
        (["--cpu", sample["cpu"]], []),
        (["--event", "page-faults"], []),
        (["--pid", 1], []),
        (["--time", "1000,"], []),
    ]:
        rows, slices = query(
            u,
            SAMPLE_ROWS,
            "select name from slice where category is null or category = 'io' order by ts",
            flags=flags,
        )
        assert rows == expected_samples(u, *flags), flags
        assert [name for (name,) in slices] == names, flags


@needs_engine
@needs_root
def test_a_pid_that_is_used_again_is_another_process(u):
    lives = u.compile("lives.c", "lives", "-pthread")
    u.run("record", "--", lives, "reuse", "/bin/true", "/bin/echo", "/bin/false")
    (processes,) = query(
        u,
        """select pid, p.name, count(distinct utid), count(*) from perf_sample
            join thread using (utid) join process p using (upid) group by upid order by min(ts)""",
    )
    pid = processes[1][0]
    forks = [r["time"] for r in u.script() if r["type"] == "fork"]
    times = [s["time"] for s in u.samples("--pid", pid)]
    counts = [sum(a <= t < b for t in times) for a, b in zip(forks, [*forks[1:], 2**63])]
    assert processes[0][1] == "lives"
    assert processes[1:] == [(pid, n, 1, c) for n, c in zip(("true", "echo", "false"), counts)]


def assert_samples_are_within_runs(u, runs, *flags):
    by_thread = collections.defaultdict(list)
    for start, duration, cpu, tid, *_ in runs:
        by_thread[tid, cpu].append(range(start, start + duration + 1))
    for s in u.samples("--event", "page-faults", *flags):
        assert any(s["time"] in run for run in by_thread[s["tid"], s["cpu"]]), s


@needs_engine
def test_an_ordinary_user_gets_the_runs_of_the_task(u):
    play(u, "ping-pong 50", "--sched", **NOBODY)
    (runs,) = query(u, RUNS)
    outs = [r for r in u.script() if r["type"] == "switch" and r["direction"] == "out"]
    ends = [(r["time"], r["cpu"], r["tid"], "R+" if r["preempted"] else "S") for r in outs]
    ends += [(r["time"], r["cpu"], r["tid"], "X") for r in u.script() if r["type"] == "exit"]
    assert sorted((r[0] + r[1], r[2], r[3], r[5]) for r in runs) == sorted(ends)
    assert sum(r[4] == "pong" and r[5] == "S" for r in runs) >= 50
    assert all(r[1] > 0 for r in runs)
    assert_samples_are_within_runs(u, runs)


@needs_engine
@needs_root
@pytest.mark.parametrize("where", ["task", "cpus", "cpus from a namespace"])
def test_scheduling_with_wake_ups(u, where):
    needs_tracepoints(u)
    prefix = ["unshare", "--pid", "--fork", "--mount-proc"] if "namespace" in where else []
    wide = ["-a", "-m", "8M"] if "cpus" in where else []
    play(u, "ping-pong 50", "--sched", *wide, prefix=prefix)
    # Other tests run a program of the same name meanwhile.
    pid = next(r["pid"] for r in u.script() if r.get("path") == str(u.dir / "scenes"))
    runs, woken, rows = query(
        u,
        RUNS,
        """select count(*) from thread_state s join thread t using (utid)
            join thread w on w.utid = waker_utid where t.name = 'pong' and w.name = 'scenes'""",
        SAMPLE_ROWS,
        flags=["--pid", pid],
    )
    assert {r[4] for r in runs} == {"scenes", "pong"}
    assert sum(r[4] == "pong" and r[5] == "S" for r in runs) >= 50
    assert woken[0][0] > 0
    assert rows == expected_samples(u, "--pid", pid, "--event", "page-faults")
    assert_samples_are_within_runs(u, runs, "--pid", pid)
    (everyone,) = query(u, RUNS)
    assert set(runs) <= set(everyone) and (len(everyone) > len(runs)) == bool(wide)


@needs_engine
def test_time_and_cpu_cut_runs(u):
    play(u, "ping-pong 50", "--sched")
    (runs,) = query(u, RUNS)
    cpu = runs[20][2]
    first, last = runs[20][0] + runs[20][1] // 2, runs[60][0] + runs[60][1] // 2
    (part,) = query(u, RUNS, flags=["--cpu", cpu, "--time", f"{first}ns,{last}ns"])
    assert [(r[0], r[0] + r[1], r[3]) for r in part] == [
        (max(r[0], first), min(r[0] + r[1], last), r[3])
        for r in runs
        if r[2] == cpu and r[0] + r[1] >= first and r[0] <= last
    ]


@needs_engine
@needs_root
def test_any_tracepoint_has_its_fields(u):
    needs_tracepoints(u)
    u.run("record", "-e", "sched:sched_process_exec,sched:sched_switch", "--", "/bin/sleep", "0.01")
    events, rows = query(
        u,
        """select ts, e.name, tid, extract_arg(e.arg_set_id, 'filename'),
            extract_arg(e.arg_set_id, 'prev_pid') from ftrace_event e join thread using (utid)""",
        SAMPLE_ROWS,
    )
    assert events == [
        (s["time"], s["event"], s["tid"], s["fields"].get("filename"), s["fields"].get("prev_pid"))
        for s in u.samples()
    ]
    assert "/bin/sleep" in [e[3] for e in events] and len(rows) == len(events) > 1


@needs_engine
def test_gaps_are_slices_that_no_run_crosses(u):
    flood = f"taskset -c {CPUS[0]} {u.workload} faultstorm 1 4096 2 read"
    finish(stopped_flood(u, flood, "--sched", afterwards=flood))
    losses = f"""select {arg("cpu")}, ts, ts + dur, {arg("lost")} from slice
        where name = 'lost samples' order by 2, 1"""
    gaps, runs = query(u, losses, RUNS)
    assert gaps == [(g["cpu"], g["start"], g["end"], g["lost"]) for g in u.stats()["gaps"]] != []
    for cpu, start, end, _ in gaps:
        assert not any(r[2] == cpu and r[0] <= start and end <= r[0] + r[1] for r in runs)
    assert query(u, losses, flags=["--pid", 1]) == [gaps]


@needs_engine
def test_a_pause_is_no_loss_and_has_no_runs(u):
    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    script = "while :; do :; done & echo enable >ctl; head -c5 ack; kill $!; wait"
    u.run("record", "--sched", "-D", "-1", "--control", "fifo:ctl,ack", "--", "sh", "-c", script)
    slices, runs = query(
        u, "select name, ts, ts + dur from slice where name = 'disabled' or category = 'loss'", RUNS
    )
    (pause,) = u.stats()["disabled"]
    assert slices == [("disabled", pause["start"], pause["end"])]
    first = min(r["time"] for r in u.script() if r["type"] == "switch")
    assert min(pause["end"], first) <= runs[0][0]


@needs_engine
@gpu.needs_toolkit
def test_overlapping_gpu_work_keeps_its_durations(u):
    kernels = [(i * 10000, 25000 + i, i % 2, 7 + i % 3 // 2) for i in range(40)]
    lines = [f"kernel {a} {b} {device} {stream} _Z5relaxPfi" for a, b, device, stream in kernels]
    lines += ["copy 5000 90000 0 7 1 4096", "copy 5000 10 0 7 2 512"]
    lines += [gpu.um("gpu_fault", i * 1000, 30000 + i, 4096 * i, 1, 1, 0) for i in range(9)]
    lines += [gpu.um("thrashing", 10, 0, 4096, 4096), gpu.um("throttling", 20, 777, 4096, 0)]
    gpu.record(u, [*gpu.START, "epoch", "sleep 2000000", *lines])
    (slices,) = query(
        u,
        """select t.name, s.name, dur, depth from slice s join process_track t on t.id = track_id
            where category not in ('fault', 'cuda')""",
    )
    expected = [(f"GPU {d} stream {s}", "relax(float*, int)", b, 0) for _, b, d, s in kernels]
    expected += [("GPU 0 stream 7", "copy htod", 90000, 0), ("GPU 0 stream 7", "copy dtoh", 10, 0)]
    expected += [("GPU 0 faults", "gpu_fault", 30000 + i, 0) for i in range(9)]
    expected += [("thrashing and remote maps", "thrashing", 0, 0)]
    expected += [("thrashing and remote maps", "throttling", 777, 0)]
    assert sorted(slices) == sorted(expected)


@needs_engine
@gpu.needs_toolkit
def test_arrows_lead_from_causes_to_migrations(u):
    gpu.record(u, gpu.ping_pong(3))
    flows, faults, steps = query(
        u,
        FLOWS,
        f"""select name, ts, {arg("fault_bytes")}, {arg("object")}, {arg("kernel")} from slice
            where name in ('cpu_fault', 'gpu_fault') order by ts""",
        "select count(*) from slice where name = 'step' and dur > 0",
    )
    assert flows.count(("gpu_fault", "htod")) == 6
    # The double gives a CPU fault and its copies one time, so their arrows may point either way.
    assert collections.Counter(map(frozenset, flows)) == {
        frozenset(("prefetch", "htod")): 1,
        frozenset(("cuLaunchKernel", "relax(float*, int)")): 3,
        frozenset(("relax(float*, int)", "gpu_fault")): 3,
        frozenset(("gpu_fault", "htod")): 6,
        frozenset(("cpu_fault", "dtoh")): 6,
        frozenset(("minor fault", "cpu_fault")): 4,
    }
    assert faults == [
        (r["kind"], r["time"], r["fault_bytes"], r["object"], r.get("kernel"))
        for r in gpu.records(u)
        if r["kind"].endswith("_fault")
    ]
    assert steps == [(3,)]


@needs_engine
def test_gpu_counters(u):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "tests/cuda")}
    u.run("record", "--gpu-counters", "--", "sleep", "0.3", env=environment)
    (values,) = query(
        u,
        """select name, unit, min(value), max(value) from counter join counter_track t
            on t.id = track_id where name glob 'GPU ? [bp]*' or unit = 'bytes' group by 1""",
    )
    assert [(name, unit, low) for name, unit, low, high in values if low == high] == [
        ("GPU 0 busy_percent", None, 90),
        ("GPU 0 memory_used_bytes", "bytes", 4 << 30),
        ("GPU 0 pcie_rx_bytes_per_s", None, gpu.records(u)[0]["pcie_rx_bytes_per_s"]),
        ("GPU 0 pcie_tx_bytes_per_s", None, gpu.records(u)[0]["pcie_tx_bytes_per_s"]),
        ("GPU 1 busy_percent", None, 91),
        ("GPU 1 memory_used_bytes", "bytes", 6 << 30),
    ]


@needs_engine
@gpu.needs_toolkit
def test_a_client_that_lost_records_says_so(u):
    gpu.record(u, [*gpu.START, "epoch", "kernel 0 10 0 7 k", "drop 5"])
    (losses,) = query(
        u,
        f"""select name, {arg("source")}, {arg("lost")} from slice
            where category = 'loss' order by name""",
    )
    assert losses == [("incomplete client", "cuda", None), ("lost records", "cuda", 5)]


@needs_engine
@needs_perf
def test_perf_data_with_switches(u):
    workload = [u.workload, "faultstorm", "2", "512", "2", "read"]
    flags = ["-o", "perf.data", "--no-bpf-event", "--switch-events", "--sample-cpu"]
    perf(u, "record", *flags, "-e", "page-faults", "-c1", *workload)
    rows, runs = query(u, SAMPLE_ROWS, RUNS, flags=["perf.data"])
    assert rows == expected_samples(u, "perf.data") and len(rows) > 2048
    assert_samples_are_within_runs(u, runs, "perf.data")


@needs_engine
@needs_samples
@pytest.mark.parametrize("name", sorted(p.name for p in SAMPLES.glob("*.data")) or [None])
@pytest.mark.slow
def test_files_from_real_hardware(u, name):
    rows, losses = query(
        u,
        "select count(*) from perf_sample",
        f"""select total({arg("lost")}), total(name = 'throttled') from slice
            where category = 'loss'""",
        flags=[SAMPLES / name],
    )
    stats = u.stats(SAMPLES / name)
    assert rows == [(stats["samples"],)]
    assert losses[0][0] == stats["lost_samples"]
    assert bool(losses[0][1]) == bool(stats["throttle_records"])


@needs_engine
@pytest.mark.parametrize("harm", ["cut", "damaged"])
@pytest.mark.slow
def test_a_harmed_file_gives_what_is_whole_and_says_so(u, harm):
    u.record("--sched", workload="faultstorm 2 8192 20 read")
    whole = u.stats()["samples"]
    data = bytearray((u.dir / "umrec.data").read_bytes())
    middle = len(data) // 2
    data[middle : None if harm == "cut" else middle + 99] = bytes(99)
    (u.dir / "umrec.data").write_bytes(data)
    rows, notes = query(
        u,
        "select count(*) from perf_sample",
        "select count(*) from slice where name = 'incomplete recording'",
    )
    assert rows == [(sum(r["samples"] for r in u.rows("--sort", "event")),)]
    assert 0 < rows[0][0] < whole and notes == [(1,)]


def test_a_pipe_gets_the_same_bytes(u):
    play(u, "nested")
    u.run("export", "-o", "out.pftrace")
    piped = u.run("export", "--format", "perfetto", "-o", "-", text=False).stdout
    assert piped == (u.dir / "out.pftrace").read_bytes() and b"touch_in_load" in piped


def test_a_failure_gives_its_cause_and_leaves_no_file(u):
    u.record(workload="faultstorm 1 8192 2 read")
    done = u.run("export", "--format", "perfetto", "-o", "/dev/full", status=1)
    assert "No space left" in done.stderr and len(done.stderr.splitlines()) == 1
    done = u.run("export", "-o", "out.pftrace", status=1, preexec_fn=limit_file_size)
    assert "'out.pftrace'" in done.stderr and "File too large" in done.stderr
    assert os.listdir(u.dir) == ["umrec.data"]


@needs_plain_build
@pytest.mark.slow
def test_millions_of_samples_warn_and_take_little_memory(u):
    u.record("-e", "page-faults", "-m", "32M", workload="faultstorm 2 16384 170 read")
    done = u.run("export", "--format", "perfetto", "-o", "/dev/null", preexec_fn=limit_memory)
    assert "5 million" in done.stderr and "--time" in done.stderr
    part = u.run("export", "--format", "perfetto", "-o", "/dev/null", "--time", "0,0.1")
    assert part.stderr == ""


@needs_engine
def test_each_cause_has_a_counter(u):
    u.record(workload="faultstorm 1 300 3")
    (rates,) = query(u, counter("cause: refault", of_process=False))
    (row,) = [row for row in u.rows("--sort", "cause") if row["cause"] == "refault"]
    assert round(sum(rate for _, rate in rates) / 1000) == row["samples"] >= 600
