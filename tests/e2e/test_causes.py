"""The cause of each fault, on a program whose answers are known."""

import collections
import json
import os
import re
import sqlite3

import pytest
from harness import COUNTED, NOBODY, ROOT, finish, needs_root, read_until, stopped_flood

PAGE, PAGES = 4096, 64
# For each function: its cause, its faults and the pages that they copied.
EXPECTED = {
    "first_touch": ("first touch", PAGES, 0),
    "after_release": ("refault", 3 * PAGES, 0),
    "after_unmap": ("refault", PAGES, 0),
    "after_zero_page": ("zero-page write", PAGES // 2, 0),
    "after_spawn": ("zero-page write", PAGES // 2, 0),
    "from_disk": ("disk read", PAGES, 0),
    "from_cache": ("page cache", 1, 0),
    "private_after_read": ("copy-on-write", PAGES, PAGES),
    "shared_after_read": ("dirty tracking", PAGES, 0),
    "forbidden": ("protection", 1, 0),
    "parent_first": ("copy-on-write", PAGES // 4, PAGES // 4),
    "child_first": ("copy-on-write", PAGES // 4, PAGES // 4),
    "child_second": ("copy-on-write", PAGES // 4, 0),
    "after_child": ("copy-on-write", PAGES // 2, 0),
}


@pytest.fixture
def causes(u):
    return u.compile("known_causes.c", "causes", "-O1", "-pthread")


def by_function(u):
    found = collections.defaultdict(list)
    for row in u.rows("--sort", "sym,cause", *COUNTED):
        found[row["sym"]].append(row)
    return found


def assert_known_answers(u):
    found = by_function(u)
    for name, (cause, faults, copied) in EXPECTED.items():
        got = [(r["cause"], r["samples"], r["copied_bytes"]) for r in found[name]]
        assert got == [(cause, faults, copied * PAGE)], name
    # Threads that race for a page allocate it once, and neither gave it back or shared it.
    # But the kernel may be moving a page just as the second thread comes to it.
    assert sum(r["samples"] for r in found["racing"] if r["cause"] == "refault") < 4
    assert "copy-on-write" not in {r["cause"] for r in found["racing"]}
    # A thread that is preempted as it is sampled may find the page mapped, for no known reason.
    unknown = sum(r["samples"] for r in found["racing"] if r["cause"] == "unknown")
    assert 4096 - unknown <= sum(r["new_bytes"] or 0 for r in found["racing"]) / PAGE <= 4096
    assert unknown < 2048
    return found


@pytest.mark.parametrize("user", [{}, NOBODY], ids=["own user", "ordinary user"])
def test_each_fault_has_its_cause(u, causes, user):
    u.run("record", "--", causes, **user)
    found = assert_known_answers(u)
    assert found["first_touch"][0]["new_bytes"] == PAGES * PAGE
    # Nothing tells whether these were reads or writes, nor how much the kernel read.
    assert [r["copied_bytes"] for r in found["private_at_once"]] == [None]
    assert found["from_disk"][0]["read_bytes"] is None


@pytest.mark.usefixtures("capture")
def test_a_process_that_was_running_already(u, causes):
    program = u.spawn(causes, "wait")
    read_until(program)
    recorder = u.start("record", "-p", program.pid)
    u.wait_until_recording()
    finish(program, input="\n")
    finish(recorder)
    assert_known_answers(u)


@needs_root
def test_populated_adds_the_access_and_the_bytes_read(u, causes):
    if "cannot measure" in u.run("record", "--populated", "--", causes).stderr:
        pytest.skip("this kernel reports resident size only roughly")
    found = assert_known_answers(u)
    (direct,) = found["private_at_once"]
    assert (direct["cause"], direct["copied_bytes"]) == ("copy-on-write", PAGES * PAGE)
    assert found["from_disk"][0]["read_bytes"] == PAGES * PAGE
    assert 0 < found["from_disk"][0]["io_ns"] <= found["from_disk"][0]["latency_ns"]
    assert found["from_cache"][0]["read_bytes"] == 0
    assert found["from_cache"][0]["mapped_bytes"] > PAGE
    assert sum(r["new_bytes"] for r in found["prepare_read"]) == 0
    assert found["after_zero_page"][0]["new_bytes"] == PAGES // 2 * PAGE
    accesses = {(s["sym"], s.get("access")) for s in u.samples(*COUNTED)}
    assert {access for sym, access in accesses if sym == "first_touch"} == {"write"}
    assert {access for sym, access in accesses if sym == "from_disk"} == {"read"}


@needs_root
def test_populated_tells_a_childs_write_to_the_zero_page_from_a_copy(u):
    script = """
import mmap, os
pages = mmap.mmap(-1, 300 << 12, mmap.MAP_PRIVATE)
pages[0] = 1
pages[::4096]
if os.fork(): os.wait()
else: pages[::4096] = bytes(300)
"""
    if "cannot measure" in u.run("record", "--populated", "/usr/bin/python3", "-Sc", script).stderr:
        pytest.skip("this kernel reports resident size only roughly")
    child = next(r["pid"] for r in u.script() if r["type"] == "fork")
    assert len(u.samples("--pid", child, "--cause", "zero-page write")) >= 299


@pytest.mark.threads
def test_every_view_agrees(u, causes):
    u.run("record", "--", causes)
    samples = u.samples()
    expected = collections.Counter(s["cause"] for s in samples)
    overview = json.loads(u.run("report", "--json", "--faults").stdout)
    assert {r["cause"]: r["samples"] for r in overview["causes"]} == expected
    assert {r["cause"]: r["samples"] for r in u.rows("--sort", "cause")} == expected
    text = u.run("report").stdout
    assert all(f"  {name}\n" in text for name in expected)
    assert "cause=refault" in u.run("script").stdout

    u.run("export", "-o", "out.sqlite")
    database = sqlite3.connect(u.dir / "out.sqlite")
    assert dict(database.execute("select cause, count(*) from samples group by 1")) == expected
    database.close()
    folded = collections.Counter()
    for line in u.run("export", "-f", "folded", "--causes", "-o", "-").stdout.splitlines():
        cause, count = line.rsplit(";[", 1)[1].split("] ")
        folded[cause] += int(count)
    assert folded == expected

    latencies = sorted((s["latency_ns"] for s in samples if "latency_ns" in s), reverse=True)
    assert [f["latency_ns"] for f in overview["slowest"]] == latencies[:10]
    assert all(f["stack"] for f in overview["slowest"])
    assert overview["totals"][0]["max_ns"] == latencies[0]
    assert sum(b["faults"] for b in overview["histogram"]) == len(latencies)
    for b in overview["histogram"]:
        assert b["faults"] == sum(b["from_ns"] <= ns < b["below_ns"] for ns in latencies)
    assert "slowest" in u.run("report", "--faults").stdout
    assert "--sort cause" in u.run("report", "--faults", "--sort", "sym", status=2).stderr

    # A filter hides the earlier faults, and must not make the later ones look like the first.
    start = min(s["time"] for s in samples if s["sym"] == "after_unmap") / 1e9
    late = u.samples("--time", f"{start - 1e-6:.9f},", *COUNTED)
    assert {s["cause"] for s in late if s["sym"] == "after_unmap"} == {"refault"}


def test_offsets_and_sections(u, causes):
    u.run("record", "--", causes)
    read = [s["offset"] for s in u.samples(*COUNTED) if s["sym"] == "from_disk"]
    assert read == list(range(0, PAGES * PAGE, PAGE))
    rows = u.rows("--sort", "offset")
    data = {r["offset"] for r in rows if (r["mapping"] or "").endswith("causes.tmp")}
    assert data == {hex(offset) for offset in read}
    assert ".text" in {r["section"] for r in rows if "libc.so" in (r["mapping"] or "")}
    sections = {r["section"] for r in u.rows("--sort", "section")}
    assert ".bss" in sections and not sections & {".comment", ".gnu_debuglink", ".symtab"}


def test_a_gap_makes_first_touches_unknown(u):
    """The process that floods lives on after the gap, and may have had any of its pages in it."""
    finish(stopped_flood(u, "a=$(seq 2000000)", afterwards="b=$(seq 200000)"))
    stats = u.stats()
    assert stats["lost_samples"]
    shell = [s for s in u.samples("--comm", "sh") if s["kind"] == "anonymous"]
    assert "first touch" in {s["cause"] for s in shell}
    assert "unknown" in {s["cause"] for s in shell}


def test_sampled_faults_have_no_history(u, causes):
    u.run("record", "-e", "page-faults", "-c", "3", "--", causes)
    assert {s["cause"] for s in u.samples(*COUNTED)} == {"unknown"}


def test_an_older_recording_gets_what_can_be_derived(u):
    rows = u.rows("--sort", "sym,comm,cause", ROOT / "tests/golden/faults.data")
    found = {(r["comm"], r["cause"]) for r in rows if r["sym"] == "touch"}
    # It lacks the size of the page at each fault's start, so a child's page may be its parent's.
    assert found == {("scenes", "first touch"), ("helper", "first touch"), ("child", "unknown")}


def test_another_file_at_the_same_address_was_not_evicted(u, causes):
    u.run("record", "--", causes, "files")
    overview = json.loads(u.run("report", "--json", *COUNTED).stdout)
    assert {r["cause"]: r["samples"] for r in overview["causes"]} == {"disk read": 10 * PAGES}
    assert "reclaim" not in [finding["id"] for finding in overview["findings"]]


@pytest.mark.slow
def test_a_full_history_is_reported(u, causes):
    u.run("record", "--", causes, "sparse")
    done = u.run("report", "--json", "--sort", "sym,cause")
    assert "history of pages reached its limit" in done.stderr
    rows = json.loads(done.stdout)["rows"]
    found = {r["cause"]: r["samples"] for r in rows if r["sym"] == "first_touch"}
    assert found["first touch"] > 30000 and found["unknown"] > 1000


@pytest.mark.slow
def test_the_overview_says_when_its_budget_ran_out(u):
    u.record(workload="faultstorm 1 16384 62")
    quick, whole = (json.loads(u.run("report", "--json", *f).stdout) for f in ([], ["--faults"]))
    assert any("report --faults" in note for note in quick["notes"])
    assert not any("report --faults" in note for note in whole["notes"])
    counted = [sum(row["samples"] for row in report["causes"]) for report in (quick, whole)]
    assert counted[0] <= 1_000_000 < counted[1] == whole["totals"][0]["samples"]
    assert whole["findings_complete"] and not quick["findings_complete"]
    assert all(row["lower_bound"] for row in quick["causes"])
    assert "first 1,000,000 samples" in u.run("report").stdout.splitlines()[1]

    # The samples that a filter rejects take none of the budget.
    reach = re.search(r"up to ([\d.]+) s", " ".join(quick["notes"]))[1]
    rest = json.loads(u.run("report", "--json", "--time", f"{reach},").stdout)
    assert rest["findings_complete"] and rest["causes"][0]["cause"] == "refault"
    assert sum(row["samples"] for row in rest["causes"]) == rest["totals"][0]["samples"]


READ_UNDER_A_TIMER = """
import mmap, os, signal
with open("cold", "w+b") as file:
    file.write(os.urandom(8 << 20))
    os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
data.madvise(mmap.MADV_RANDOM)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
data[::4096]
signal.setitimer(signal.ITIMER_REAL, 0)
"""


def test_a_read_that_a_signal_interrupts_is_not_called_forbidden(u):
    u.run("record", "--", "/usr/bin/python3", "-Sc", READ_UNDER_A_TIMER)
    records = u.script()
    (cold,) = (r for r in records if r["type"] == "mmap" and r["path"].endswith("/cold"))
    addresses = range(int(cold["start"], 16), int(cold["end"], 16))
    later = records[records.index(cold) :]
    faults = [
        r
        for r in later
        if r["type"] == "sample" and r["kind"] == "file" and int(r["addr"], 16) in addresses
    ]
    assert len(faults) >= 2048 // 16
    interrupted = {s["cause"] for s in faults if s.get("latency_ns") is None}
    if not interrupted:
        pytest.skip("this machine's disk never kept a fault waiting for a signal")
    assert interrupted == {"unknown"}


TOUCH_DURING_A_PAUSE = """
import mmap, os
control, answers = os.open("ctl", os.O_RDWR), os.open("ack", os.O_RDWR)
pages = mmap.mmap(-1, 4 << 20, flags=mmap.MAP_PRIVATE)
pages.madvise(mmap.MADV_NOHUGEPAGE)
for command in (b"disable\\n", b"enable\\n"):
    os.write(control, command)
    os.read(answers, 5)
    pages[::4096] = bytes(1024)
    pages.madvise(mmap.MADV_DONTNEED)
"""


def test_a_pause_makes_first_touches_unknown(u):
    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    u.run("record", "--control=fifo:ctl,ack", "/usr/bin/python3", "-Sc", TOUCH_DURING_A_PAUSE)
    faults = {row["cause"]: row["samples"] for row in u.rows("--sort", "cause")}
    assert faults["unknown"] >= 1024 > faults["first touch"]
