"""The SQLite export, against `umrec script` and with queries written for Nsight Systems' tables."""

import collections
import contextlib
import os
import re
import sqlite3

import gpu
import pytest
from export_scenes import AWKWARD, limit_file_size, limit_memory, markers, needs_tracepoints, play
from harness import (
    BUILD,
    COUNTED,
    ROOT,
    SAMPLES,
    finish,
    needs_plain_build,
    needs_root,
    needs_samples,
    ranges_in,
    stopped_flood,
)

NUMBERS = "time cpu pid tid latency_ns major populated_bytes weight fault_id"
TEXTS = "event comm sym dso kind marker populated_source op level tlb snoop"
SAMPLE_KEYS = f"{NUMBERS} {TEXTS}".split()
MOVES = "kind bytes stream correlation direction cause from_device to_device device_mask"
FAULTS = "access cpu_involved fault_id fault_bytes demanded_bytes migrated_bytes size_source"
GPU_KEYS = f"{MOVES} {FAULTS}".split()


def export(u, *flags):
    """Returns a function that gives the rows of a query."""
    path = u.dir / "out.sqlite"
    u.run("export", "-o", path, *flags)

    def query(sql):
        with contextlib.closing(sqlite3.connect(path)) as db:
            return db.execute(sql).fetchall()

    assert query("pragma quick_check") == [("ok",)] and query("pragma foreign_key_check") == []
    return query


def assert_samples_are_those_of_script(u, *flags):
    query = export(u, *flags)
    rows = query(f"select printf('0x%x', ip), {','.join(SAMPLE_KEYS)} from named_samples")
    assert rows == [(s["ip"], *map(s.get, SAMPLE_KEYS)) for s in u.samples(*flags)], flags
    return query


def test_samples_with_their_completions(u):
    pages = ranges_in(u.record(workload="faultstorm 2 1024 2").stdout)
    query = assert_samples_are_those_of_script(u)
    assert query("select printf('0x%x', addr), page_size from samples") == [
        (s["addr"], s["page_size"]) for s in u.samples()
    ]
    stormed = " or ".join(f"addr between {r.start} and {r.stop - 1}" for r in pages)
    assert query(f"""select count(*), count(latency_ns), count(stack_id) from named_samples
        where ({stormed}) and sym = 'storm_touch' and kind = 'anonymous'
        and object is not null""") == [(4096, 4096, 0)]
    stats, facts = u.stats(), dict(query("select * from recording"))
    for key in ("elapsed_ns", "complete", "samples", "lost_samples", "paused_ns"):
        assert facts[key] == stats[key]
    assert query("select name, counted, samples, lost from events where role != 'sideband'") == [
        (e["name"], e["counted"], e["samples"], e["lost"]) for e in stats["events"]
    ]


@needs_root
def test_populated_bytes(u):
    u.record("--populated", workload="faultstorm 1 512 1")
    query = assert_samples_are_those_of_script(u)
    assert query("select sum(populated_bytes) from samples")[0][0] >= 512 * 4096


@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_stacks(u, mode):
    play(u, "nested", "--call-graph", mode)
    stacks = collections.defaultdict(list)
    for sample, *frame in export(u, *COUNTED)("""select s.id, sym, dso, file || ':' || line, inlined
            from samples s
            join stack_frames f using (stack_id) join frames on frames.id = f.frame_id
            order by s.id, depth"""):
        stacks[sample].append(tuple(frame))
    assert list(stacks.values()) == [
        [(f["sym"], f["dso"], f.get("line"), f.get("inlined", False)) for f in s["stack"]]
        for s in u.samples(*COUNTED)
    ]
    assert sum(s[0][0] == "touch_in_load" and s[1][0] == "nested" for s in stacks.values()) == 300


@pytest.mark.slow
def test_a_stack_has_one_id_however_many_there_are(u):
    program = u.compile("export_scenes.c", "scenes", "-fno-omit-frame-pointer", "-pthread")
    script = f"{program} stacks 20000; {program} stacks 20000"
    u.run("record", "-g", "-e", "page-faults", "-m", "64M", "--", "sh", "-c", script)
    assert export(u, *COUNTED)("""select n, count(*) from (select count(*) n from named_samples
        where sym = 'go_left' group by stack_id) group by n""") == [(2, 20000)]


def test_objects_and_allocations(u):
    play(u, "blocks", "--alloc")
    query = export(u)
    block = next(r for r in u.script() if r["type"] == "alloc" and r["size"] == 1000 * 4096)
    assert query("""select type, call, printf('0x%x', addr), o.name, o.kind, site
        from allocations join objects o on o.id = object_id where size = 4096000""") == [
        (kind, call, block["addr"], block["object"], "heap", block["site"])
        for kind, call in [("alloc", "malloc"), ("free", "free")]
    ]
    assert query("""select sym from allocations join stack_frames using (stack_id)
        join frames f on f.id = frame_id where size = 4096000 and depth = 0""") == [("blocks",)]
    assert query("select object from named_samples") == [(s["object"],) for s in u.samples()]
    assert query("select count(*) from named_samples where site like '%blocks%'")[0][0] >= 100


def test_markers(u):
    play(u, "nested")
    query = assert_samples_are_those_of_script(u)
    (load, parse, _), (parse_end, load_end) = (
        [m["time"] for m in markers(u, kind)] for kind in ("begin", "end")
    )
    slices = query("""select name, category, start, end, depth, unfinished from markers
        where kind = 'slice' order by start""")
    assert slices[:2] == [
        ("load", "io", load, load_end, 0, 0),
        ("parse", None, parse, parse_end, 1, 0),
    ]
    assert [(s[0], s[5]) for s in slices[2:]] == [("never ended", 1)]
    assert query("""select m.name, a.name, a.value from markers m
        join marker_args a on marker_id = id order by a.rowid""") == [
        ("load", *pair)
        for pair in [("depth", -3), ("ratio", 0.25), ("file", "a.txt"), ("result", 42)]
    ]
    assert query("select name, value from markers where kind = 'counter'") == [
        ("queue", 1.5),
        ("queue", -2),
    ]
    flows = query("""select name, comm, ends_flow from markers
        join threads t on t.id = thread_id where flow = 7 order by start""")
    assert flows == [("sent", "scenes", 0), ("taken", "consumer", 0), ("done", "consumer", 1)] * 2


def test_tracks_and_phases(u):
    program = u.compile("export_scenes.c", "scenes", "-pthread")
    script = f"{u.path} mark one; {program} overlapping 100; {u.path} mark two"
    lines = u.run("record", "--", "sh", "-c", script).stdout.splitlines()
    query = export(u)
    assert sorted(
        query("select name || ',' || (end - start) from markers where kind = 'slice'")
    ) == [(line,) for line in sorted(lines)]
    assert query("select count(*) from markers where track = 'queue' and scope = 'track'") == [
        (75,)
    ]
    one, two = (m["time"] for m in markers(u, "instant"))
    assert query("select name, start, end from markers where kind = 'phase'")[0] == (
        "one",
        one,
        two,
    )


def test_any_bytes_stay_text(u):
    play(u, "awkward")
    query = export(u)
    assert sorted(query("select name from markers")) == sorted(
        (name,) for name in [AWKWARD] * 3 + ["", "cut", "x" * 1899]
    )
    assert query("select name, value from marker_args") == [
        (AWKWARD, AWKWARD),
        ("", 1),
        ("nan", None),
        ("least", -(2**63)),
    ]
    assert query(
        "select distinct marker, comm from named_samples where sym = 'touch_in_parse'"
    ) == [(AWKWARD, "a'\"\\xff\\x0a")]


def test_filters(u):
    play(u, "nested")
    sample = next(s for s in u.samples() if s["sym"] == "touch_in_parse")
    consumer = next(m for m in markers(u, "instant") if m["name"] == "taken")
    parsed = markers(u, "instant")[0]["time"]
    whole = set(export(u)("select name, start, end from markers"))
    for flags, names in [
        (["--marker", "parse"], ["parse", "parsed"]),
        (["--tid", consumer["tid"]], ["taken", "done"]),
        (["--comm", "consumer"], ["taken", "done"] * 2),
        (["--time", f"{sample['time']}ns,{parsed}ns"], ["load", "parse", "parsed"]),
        (["--addr", sample["addr"] + "+40k"], []),
        (["--cpu", sample["cpu"]], []),
        (["--event", "page-faults"], []),
        (["--pid", 1], []),
    ]:
        query = assert_samples_are_those_of_script(u, *flags)
        rows = query("select name, start, end from markers order by start")
        assert [row[0] for row in rows] == names and set(rows) <= whole, flags


@needs_root
def test_an_exec_and_a_pid_that_is_used_again_are_other_threads(u):
    lives = u.compile("lives.c", "lives", "-pthread")
    u.run("record", "--", lives, "reuse", "/bin/true", "/bin/echo")
    first, second = (r for r in u.script() if r["type"] == "fork")
    query = assert_samples_are_those_of_script(u)
    assert query(f"select program, forked from threads where pid = {first['pid']}") == [
        ("lives", first["time"]),
        ("true", first["time"]),
        ("lives", second["time"]),
        ("echo", second["time"]),
    ]


def test_switches(u):
    play(u, "ping-pong 20", "--sched")
    rows = assert_samples_are_those_of_script(u)("""select time, cpu, tid, direction, preempted
        from switches s join threads t on t.id = thread_id order by s.rowid""")
    keys = ("time", "cpu", "tid", "direction", "preempted")
    assert rows == [tuple(map(r.get, keys)) for r in u.script() if r["type"] == "switch"]
    assert len(rows) >= 80


@needs_root
def test_the_fields_of_tracepoints(u):
    needs_tracepoints(u)
    u.run("record", "-e", "sched:sched_process_exec,sched:sched_switch", "--", "/bin/sleep", "0.01")
    fields = export(u)("select sample_id, name, value from sample_fields")
    assert fields == [(i, *f) for i, s in enumerate(u.samples(), 1) for f in s["fields"].items()]
    assert ("filename", "/bin/sleep") in [f[1:] for f in fields]


def test_gaps(u):
    finish(stopped_flood(u, f"{u.workload} faultstorm 1 4096 2 read"))
    gaps = [(g["cpu"], g["start"], g["end"], g["lost"]) for g in u.stats()["gaps"]]
    sql = "select cpu, start, end, lost from gaps where kind = 'samples' order by start, cpu"
    assert export(u)(sql) == export(u, "--pid", 1)(sql) == gaps != []
    assert export(u, "--time", "1000,")(sql) == []


def test_a_pause_is_listed_without_a_loss(u):
    u.run("record", "-D", "20", "--", "sleep", "0.2")
    (pause,) = u.stats()["disabled"]
    assert export(u, "--cpu", 0)("select kind, start, end, lost from gaps") == [
        ("disabled", pause["start"], pause["end"], None)
    ]


@gpu.needs_toolkit
def test_gpu_events_are_those_of_script(u):
    extra = [gpu.um("thrashing", 10, 0, 4096, 8192, 1), gpu.um("dtod", 20, 5, 4096, 8192, 4, 0, 1)]
    gpu.record(u, [*gpu.ping_pong(3), "epoch", *extra, "copy 0 90 0 7 2 512", "drop 5"])
    query = assert_samples_are_those_of_script(u)
    rows = query(f"""select start, end - start, kernel, o.name, g.{", ".join(GPU_KEYS)}
        from gpu_events g left join objects o on o.id = object_id where g.kind != 'call'
        order by g.id""")
    assert len(rows) == 27 and rows == [
        (
            r["time"],
            r["duration_ns"],
            r.get("kernel", r.get("name")),
            r.get("object"),
            *map(r.get, GPU_KEYS),
        )
        for r in gpu.records(u)
        if r["kind"] != "driver"
    ]
    assert query("""select count(*) from samples s join gpu_events g using (fault_id, thread_id)
        where g.kind = 'cpu_fault' and s.latency_ns = g.latency_ns""") == [(4,)]
    assert query("""select source, source_dropped, lost from gaps
        join clients c on c.id = client_id where kind = 'client'""") == [("cuda", 5, 5)]


def test_gpu_counters(u):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "tests/cuda")}
    u.run("record", "--gpu-counters", "--", "sleep", "0.3", env=environment)
    assert export(u)("""select distinct device, value from gpu_counters
        where name = 'busy_percent' or (device = 1 and name like 'pcie%')""") == [(0, 90), (1, 91)]


@gpu.needs_toolkit
def test_queries_for_nsight_systems(u):
    gpu.record(u, [*gpu.ping_pong(3), "epoch", "copy 0 90 1 9 2 512"])
    query = export(u)
    faults = gpu.records(u, "cpu_fault")
    grid, pid = int(faults[0]["addr"], 16), faults[0]["pid"]
    assert query("""select
        (select sum(bytes) from CUPTI_ACTIVITY_KIND_MEMCPY where copyKind = 11),
        (select sum(bytes) from CUPTI_ACTIVITY_KIND_MEMCPY where copyKind = 12),
        (select count(*) from CUDA_UM_CPU_PAGE_FAULT_EVENTS),
        (select sum(numberOfPageFaults) from CUDA_UM_GPU_PAGE_FAULT_EVENTS),
        (select min(virtualAddress) from CUPTI_ACTIVITY_KIND_MEMCPY)""") == [
        (2 * gpu.MIB + 3 * 64 * gpu.KIB, 3 * 64 * gpu.KIB, 4, 3, grid)
    ]
    assert query("""select count(*), f.value, m.value like '%/puppet', s.value like '%/puppet.c',
            unresolvedFaultPc, sourceLine > 0, address from CUDA_UM_CPU_PAGE_FAULT_EVENTS
        join StringIds f on f.id = CpuInstruction join StringIds m on m.id = module
        join StringIds s on s.id = sourceFile group by CpuInstruction""") == [
        (4, "touch_on_cpu", 1, 1, 0, 1, grid)
    ]
    assert query("select start, bytes, sizeSource from CUDA_UM_CPU_PAGE_FAULT_EVENTS") == [
        (f["time"], f["fault_bytes"], f["size_source"]) for f in faults
    ]
    assert query("""select k.label, c.label, m.name, streamId, deviceId, count(*)
        from CUPTI_ACTIVITY_KIND_MEMCPY join ENUM_CUDA_MEMCPY_OPER k on k.id = copyKind
        join ENUM_CUDA_MEM_KIND m on m.id = srcKind
        left join ENUM_CUDA_UNIF_MEM_MIGRATION c on c.id = migrationCause
        group by copyKind, migrationCause""") == [
        (kind, cause, "CUDA_MEMOPR_MEMORY_KIND_UNKNOWN", *rest)
        for kind, cause, *rest in [
            ("Device-to-Host", None, 9, 1, 1),
            ("Unified Host-to-Device", "User prefetch", 0, 0, 1),
            ("Unified Host-to-Device", "Page fault", 0, 0, 3),
            ("Unified Host-to-Device", "Speculative prefetch", 0, 0, 3),
            ("Unified Device-to-Host", "Page fault", 0, 0, 3),
            ("Unified Device-to-Host", "Speculative prefetch", 0, 0, 3),
        ]
    ]
    assert query("""select p.name, k.globalPid >> 24 & 0xffffff, s.value, d.value, a.label,
            gridX * blockX, k.end - k.start, n.text, count(*)
        from CUPTI_ACTIVITY_KIND_KERNEL k join PROCESSES p using (globalPid)
        join StringIds s on s.id = shortName join StringIds d on d.id = demangledName
        join CUDA_UM_GPU_PAGE_FAULT_EVENTS f on f.start between k.start and k.end
        join ENUM_CUDA_UNIF_MEM_ACCESS_TYPE a on a.id = faultAccessType
        join NVTX_EVENTS n on eventType = 59 and k.start between n.start and n.end
        join ThreadNames using (globalTid)""") == [
        ("puppet", pid, "relax", "relax(float*, int)", "Write", 64 * 256, 400000, "step", 3)
    ]
    assert query("""select utcEpochNs / 1000000000 - strftime('%s', utcTime)
        from TARGET_INFO_SESSION_START_TIME""") == [(0,)]


@gpu.needs_toolkit
def test_short_names_and_code_without_a_name(u):
    names = {
        "_ZN2ns5relaxISt4pairIiiEEEvPT_PFviE": "relax",
        "_ZN12_GLOBAL__N_14fillEv": "fill",
        "plain_c": "plain_c",
        "odd)": "odd)",
    }
    lines = [f"kernel {i} 10 0 7 {name}" for i, name in enumerate(names)]
    gpu.record(u, [*gpu.START, "epoch", *lines, gpu.um("cpu_fault", 9, 0, 4096, 0x123)])
    query = export(u)
    assert query("""select m.value, s.value from CUPTI_ACTIVITY_KIND_KERNEL
        join StringIds m on m.id = mangledName join StringIds s on s.id = shortName
        order by start""") == list(names.items())
    assert query("""select value, unresolvedFaultPc, originalFaultPc
        from CUDA_UM_CPU_PAGE_FAULT_EVENTS join StringIds on id = CpuInstruction""") == [
        ("0x123", 1, 0x123)
    ]


def test_the_manual_names_every_column_and_its_queries_run(u):
    play(u, "nested", "-g")
    query, manual = export(u), (ROOT / "docs/sqlite.md").read_text()
    for (table,) in query("select name from sqlite_master where type in ('table', 'view')"):
        row = next(line for line in manual.splitlines() if re.match(rf"\| [^|]*`{table}`", line))
        if table.islower() and table != "named_samples":
            columns = {column[1] for column in query(f"pragma table_info({table})")}
            assert columns <= set(re.findall(r"`(\w+)`", row)), table
    examples = manual.split("```sql")[1].split("```")[0].split(";")[:-1]
    assert [bool(query(example)) for example in examples] == [True, True, True, False]


@needs_samples
@pytest.mark.parametrize("name", sorted(p.name for p in SAMPLES.glob("*.data")) or [None])
def test_files_from_real_hardware(u, name):
    query, stats = assert_samples_are_those_of_script(u, SAMPLES / name), u.stats(SAMPLES / name)
    assert query("select count(*) from samples") == [(stats["samples"],)]
    assert query("select total(lost), total(kind = 'throttled') > 0 from gaps") == [
        (stats["lost_samples"], stats["throttle_records"] > 0)
    ]


@pytest.mark.parametrize("harm", ["cut", "damaged"])
@pytest.mark.slow
def test_a_harmed_file_gives_what_is_whole_and_says_so(u, harm):
    u.record(workload="faultstorm 2 8192 20 read")
    whole = u.stats()["samples"]
    data = bytearray((u.dir / "umrec.data").read_bytes())
    middle = len(data) // 2
    data[middle : None if harm == "cut" else middle + 99] = bytes(99)
    (u.dir / "umrec.data").write_bytes(data)
    query = export(u)
    ((rows,),) = query("select count(*) from samples")
    assert 0 < rows == sum(r["samples"] for r in u.rows("--sort", "event")) < whole
    assert query("select value from recording where key = 'complete'") == [(0,)]


def test_a_failure_gives_its_cause_and_leaves_no_file(u):
    u.record(workload="faultstorm 1 8192 2 read")
    done = u.run("export", "-o", "out.sqlite", status=1, preexec_fn=limit_file_size)
    assert "File too large" in done.stderr and len(done.stderr.splitlines()) == 1
    assert "regular file" in u.run("export", "-f", "sqlite", "-o", "-", status=2).stderr
    assert os.listdir(u.dir) == ["umrec.data"]


@needs_root
@pytest.mark.slow
def test_a_full_disk(u):
    u.record(workload="faultstorm 2 16384 15 read")
    (u.dir / "small").mkdir()
    script = 'mount -t tmpfs -o size=256k none small && { "$@"; echo $?; ls -A small; }'
    prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    done = u.run("export", "-o", "small/out.sqlite", prefix=prefix)
    assert done.stdout == "1\n" and "No space left" in done.stderr


def test_a_name_like_a_uri_is_a_name(u):
    u.record(workload="faultstorm 1 16 1")
    (u.dir / "file:a?b").mkdir()
    u.run("export", "-o", "file:a?b/out.db")
    assert (u.dir / "file:a?b/out.db").read_bytes().startswith(b"SQLite format 3")


@needs_plain_build
@pytest.mark.slow
def test_a_database_larger_than_the_memory_used(u):
    u.record("-e", "page-faults", "-m", "32M", workload="faultstorm 2 16384 60 read")
    u.run("export", "-o", "out.sqlite", preexec_fn=limit_memory)
    assert (u.dir / "out.sqlite").stat().st_size > 64 << 20
