"""--alloc: which data structure took the fault."""

import collections
import ctypes.util
import json
import os
import shutil

import pytest
from harness import NOBODY, PROGRAMS, assert_balanced, finish, needs_plain_build, needs_root

JEMALLOC = ctypes.util.find_library("jemalloc")
HEAP = {
    "by_malloc": 101,
    "by_reuse": 102,
    "by_calloc": 103,
    "by_realloc": 104,
    "by_aligned": 105,
    "by_new": 106,
    "by_vector": 107,
    "pool_grab": 108,
    "in_thread": 40,
    "before_fork": 112,
    "after_exec": 113,
}
MAPPED = {"by_mmap": 109, "by_mremap": 110, "by_sbrk": 111}
SORT = """pragma temp_store = memory; with recursive c(x) as (select 1 union all select x + 1 from c
where x < 150000) select count(*) from (select hex(randomblob(40)) h from c order by h
limit -1 offset 1)"""
ROWS = "rows = [{'a': str(i) * 9, 'b': [i] * 20} for i in range(100000)]"


def build(u, *flags):
    return u.compile("objects.cc", "app", "-g", "-pthread", *flags)


def touched(u, *flags):
    """The faults of touch_pages(), by the function of their site or else by their object."""
    counts = collections.Counter()
    for row in u.rows("--sort", "site,object,sym", "--top", "100000", *flags):
        if row["sym"] == "touch_pages":
            has_site = not (row["site"] or "[").startswith("[")
            counts[row["site"].split()[0] if has_site else row["object"]] += row["samples"]
    return counts


@pytest.mark.threads
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fomit-frame-pointer", "-O2 -no-pie"])
def test_known_counts_for_every_kind_of_object(u, flags):
    app = build(u, *flags.split())
    assert "warning" not in u.run("record", "--alloc", "--", app).stderr
    os.unlink(app)
    expected, counts = (
        {**HEAP, **MAPPED, "global zeroed_global": 40, "thread stack": 32},
        touched(u),
    )
    assert {name: counts[name] for name in expected} == expected
    stats = u.stats()
    assert_balanced(stats)
    assert [(c["source"], c["dropped"]) for c in stats["clients"]] == [("alloc", 0)] * 2


def test_a_site_has_its_line_and_its_bytes(u):
    u.run("record", "--alloc", "--", build(u, "-O2"), **NOBODY)
    source = (PROGRAMS / "objects.cc").read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(source) if "calloc(200" in text)
    row = next(r for r in u.rows("--sort", "site") if r["site"].startswith("by_calloc"))
    assert row["site"] == f"by_calloc objects.cc:{line}"
    assert (row["blocks"], row["allocated_bytes"]) == (1, 200 * 4096)
    # The allocator's own header faulted during the call.
    assert row["samples"] == 104 and 103 * 4096 <= row["touched_bytes"] <= 104 * 4096
    assert touched(u, "--wrapper", "pool_*")["by_pool"] == 108
    for flags in ([], ["--sort", "site"], ["--sort", "object"]):
        assert "Coverage" in u.run("report", *flags).stdout


def test_script_has_each_call_with_its_times(u):
    u.run("record", "--alloc", "--", build(u, "-O2"))
    records = u.script()
    calls = {(r["type"], r["call"]) for r in records if r["type"] in ("alloc", "free")}
    made = {"malloc", "calloc", "realloc", "aligned", "new", "mmap", "mremap", "brk"}
    assert {("alloc", call) for call in made} | {("free", "free")} <= calls
    call = next(r for r in records if (r.get("site") or "").startswith("by_calloc"))
    fault = next(r for r in records if r["type"] == "sample" and r.get("site") == call["site"])
    assert call["size"] == 200 * 4096 and call["stack"][1]["sym"].startswith("main")
    assert call["time"] < fault["time"] < call["time"] + call["duration_ns"]


@needs_plain_build
@pytest.mark.skipif(not JEMALLOC, reason="needs jemalloc")
@pytest.mark.parametrize("how", ["preloaded", "linked"])
def test_jemalloc(u, how):
    app = build(u, "-O2", *(["-Wl,--no-as-needed", f"-l:{JEMALLOC}"] if how == "linked" else []))
    env = {**os.environ, "LD_PRELOAD": JEMALLOC if how == "preloaded" else ""}
    u.run("record", "--alloc", "--", app, env=env)
    assert any("jemalloc" in (r.get("path") or "") for r in u.script())
    counts = touched(u)
    assert {site: counts[site] for site in HEAP} == HEAP


def test_fewer_records(u):
    app = build(u, "-O2")
    u.run("record", "--alloc=mmap", "--", app)
    counts = touched(u)
    assert {site: counts[site] for site in MAPPED} == MAPPED and not set(HEAP) & set(counts)
    u.run("record", "--alloc-min", "512K", "--", app)
    sizes = [r["size"] for r in u.script() if r["type"] == "alloc"]
    assert min(sizes) >= 512 << 10 and touched(u)["by_new"] == 106


def test_globals_need_no_hooks(u):
    u.run("record", "--", build(u, "-O2"))
    assert touched(u)["global zeroed_global"] == 40
    assert "--alloc" in u.run("report", "--sort", "object").stdout


def test_without_its_binary_a_global_is_named_by_a_packed_file_and_missed_aloud_otherwise(u):
    u.run("record", "--", program := build(u, "-O2"))
    u.run("pack")
    os.unlink(program)
    assert touched(u)["global zeroed_global"] == 40
    assert u.run("report", "--sort", "object").stderr == ""
    assert program in u.run("report", "--sort", "object", "umrec.data.old").stderr


@pytest.mark.parametrize(
    "command",
    [
        ["sqlite3", ":memory:", SORT],
        ["/usr/bin/python3", "-c", ROWS],
        ["g++", "-O1", "-c", PROGRAMS / "objects.cc", "-o", "/dev/null"],
    ],
    ids=lambda command: os.path.basename(command[0]),
)
@pytest.mark.slow
def test_real_programs_are_covered(u, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    u.run("record", "--alloc", "--", *command)
    rows = u.rows("--sort", "kind,object", "--top", "1000000")
    anonymous = [row for row in rows if row["kind"] in ("anonymous", "huge", "unknown")]
    known = [r for r in anonymous if (r["object"] or "").startswith(("heap ", "mmap ", "global"))]
    total = sum(row["samples"] for row in anonymous)
    assert total > 2000 and sum(row["samples"] for row in known) >= 0.95 * total
    coverage = json.loads(u.run("report", "--json", "--sort", "site").stdout)["coverage"]
    assert coverage["anonymous"] == total and coverage["anonymous_charged"] >= 0.95 * total


def test_hooks_that_cannot_load_are_named(u):
    done = u.run("record", "--alloc", "--", build(u, "-static"))
    assert "hooks did not load in 2 of 2 programs" in done.stderr
    program = u.spawn(u.workload, "steps", 1)
    done = u.run("record", "--alloc", "--duration", "0.1", "-p", program.pid)
    assert "already running" in done.stderr


@needs_root
@pytest.mark.parametrize(
    "wrapper",
    [
        "setpriv --reuid 65534 --regid 65534 --clear-groups",
        "unshare -n",
        "unshare -pf --mount-proc",
        "/usr/bin/python3 -c import\tsubprocess,sys;subprocess.run(sys.argv[1:])",
    ],
    ids=["user", "network", "pid", "descriptors"],
)
def test_rings_arrive_after_a_change_of(u, wrapper):
    u.run("record", "--alloc", "--", *wrapper.split(" "), build(u, "-O2"))
    counts = touched(u)
    assert {site: counts[site] for site in HEAP} == HEAP


def test_dropped_records_make_objects_uncertain(u):
    app = build(u, "-O2")
    # A ring counts as a file, so this limit makes it small. Nobody reads it while it fills.
    churn = (
        "/usr/bin/python3 -c 'any(not bytearray(999) for _ in range(99999)); bytearray(1 << 24)'"
    )
    script = f"ulimit -f 256; kill -STOP $PPID; {churn}; kill -CONT $PPID; {app}"
    _, messages = finish(u.start("record", "--alloc", "--", "sh", "-c", script))
    assert "dropped by a full ring" in messages and "--alloc-min" in messages
    (client,) = [c for c in u.stats()["clients"] if c["dropped"]]
    assert client["dropped"] == sum(gap["lost"] for gap in client["gaps"]) > 100000
    rows = u.rows("--sort", "comm,object", "--top", "100000")
    assert {row["comm"] for row in rows if row["uncertain"]} == {"python3"}
    assert "uncertain" in u.run("report", "--sort", "site").stdout


def test_hooks_and_markers_leave_the_program_as_it_is(u):
    plugins = [
        u.compile("plugin.cc", f"{n}.so", "-shared", "-fPIC", f"-D{n}") for n in ("OWN", "PLAIN")
    ]
    u.run("record", "--alloc", "--", u.compile("delicate.c", "host", "-g"), *plugins)
    assert touched(u)["after_vfork"] == 100
    u.run("record", "--alloc", "--", u.compile("plugin.cc", "app", "-DMAIN"))


def test_an_allocator_can_mark_and_name_under_its_own_lock(u):
    home = os.path.dirname(u.path)
    flags = ["-DALLOCATOR", "-g", f"-L{home}", f"-Wl,-rpath,{home}", "-lumrec"]
    u.run("record", "--", u.compile("delicate.c", "host", *flags))
    assert touched(u)["after_vfork"] == 100 and any(r.get("name") == "malloc" for r in u.script())


def test_a_sanitized_program_runs(u):
    app = u.compile("objects.cc", "app", "-fsanitize=address")
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    u.run("record", "--alloc", "--", "setarch", "-R", app, "again", env=env)
    assert touched(u)["after_exec"] > 100
