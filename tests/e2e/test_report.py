"""Who faulted, how long and how much."""

import collections
import csv
import io
import math
import os
import re
import shutil

import pytest
from harness import (
    COUNTED,
    CPUS,
    NOBODY,
    finish,
    needs_paranoid_2,
    needs_root,
    ranges_in,
    spanning,
    stopped_flood,
)

KEYS = ["event", "pid", "tid", "comm", "cpu", "sym", "dso", "line", "kind"]


def record_several(u):
    script = f"{u.workload} faultstorm 4 3000 2 & {u.workload} names 20; {u.workload} segv; wait"
    return u.run("record", "sh", "-c", script)


@pytest.mark.threads
def test_every_key_sums_what_script_shows(u):
    record_several(u)
    samples = u.samples()
    for key in KEYS:
        counts = collections.Counter()
        rows = u.rows("--sort", key)
        for row in rows:
            counts[row[key]] += row["samples"]
        assert counts == collections.Counter(s.get(key) for s in samples), key
        assert [r["samples"] for r in rows] == sorted((r["samples"] for r in rows), reverse=True)
    assert sum(row["samples"] for row in u.rows("--sort", "node, mapping")) == len(samples)


def test_latencies_match_those_of_the_samples(u):
    record_several(u)
    latencies = collections.defaultdict(list)
    for sample in u.samples():
        if "latency_ns" in sample:
            latencies[sample["tid"]].append(sample["latency_ns"])
    rows = u.rows("--sort", "tid", "--by", "time")
    assert [r["latency_ns"] for r in rows] == sorted(map(sum, latencies.values()), reverse=True)
    for row in rows:
        values = sorted(latencies[row["tid"]])
        assert row["completed"] == len(values) and not row["lower_bound"]
        for percent in (50, 99):
            exact = values[math.ceil(len(values) * percent / 100) - 1]
            assert row[f"p{percent}_ns"] == pytest.approx(
                exact, rel=0.02 if len(values) > 512 else 0
            )
    assert sum(row["samples"] - row["completed"] for row in rows) == 1  # the handled SIGSEGV


def test_major_faults_and_kinds(u):
    app = u.compile("named.c", "app")
    with open(app, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    u.run("record", app)
    rows = {row["kind"]: row for row in u.rows("--sort", "kind")}
    assert rows["anonymous"]["samples"] >= 200 and rows["anonymous"]["major"] == 0
    assert rows["file"]["major"] == u.stats()["events"][2]["counted"]


def test_pages_mappings_and_filters(u):
    done = u.record(workload="faultstorm 1 100 3")
    (pages,) = ranges_in(done.stdout)
    where = spanning([pages])
    assert [(r["page"], r["samples"]) for r in u.rows("--sort", "page", *where)] == [
        (hex(p), 3) for p in pages
    ]
    (row,) = u.rows("--sort", "mapping,sym", *where)
    start, end = (int(text, 16) for text in re.findall("0x[0-9a-f]+", row["mapping"]))
    assert start <= pages.start < pages.stop <= end  # the kernel merges neighbours
    assert (row["sym"], row["samples"]) == ("storm_touch", 300)
    assert len(u.rows("--sort", "page", "--top", 7)) == 7
    middle = u.samples(*where)[150]["time"]
    assert u.rows("--sort", "pid", "--time", f"{middle / 1e9:.9f},", *where)[0]["samples"] == 150
    assert "No sample passes" in u.run("report", "--comm", "other").stdout


def test_the_overview_fits_a_screen(u):
    record_several(u)
    lines = u.run("report").stdout.splitlines()
    assert len(lines) <= 36 and "none lost" in lines[0]
    assert [line.split()[-1] for line in lines if line.startswith("faults")] == [
        "pid",
        "sym",
        "mapping",
        "cause",
    ]
    faults = u.rows("--sort", "sym")[0]["samples"]
    assert any(f"{faults:,}" in line and "storm_touch (workload)" in line for line in lines)
    assert faults >= 24000


def test_several_files_are_summed_and_events_kept_apart(u):
    app = u.compile("named.c", "app")
    u.run("record", "-o", "a.data", app)
    events = "page-faults,minor-faults/period=10/"
    u.run("record", "-o", "b.data", "-d", "-e", events, "sh", "-c", f"{app}; {app}")
    rows = u.rows("a.data", "b.data", "--sort", "sym", *COUNTED)
    assert (rows[0]["event"], rows[0]["samples"], rows[0]["period"]) == ("page-faults", 600, 600)
    assert rows[1]["period"] == 10 * rows[1]["samples"] == pytest.approx(400, abs=20 * len(CPUS))
    only = u.rows("b.data", "a.data", "--event", "minor-faults", "--sort", "sym", *COUNTED)
    assert only[0]["samples"] == rows[1]["samples"] and rows[1]["major"] is None
    assert "sum of periods" in u.run("report", "b.data").stdout


def test_only_processes_that_existed_during_a_gap_are_lower_bounds(u):
    shutil.copy(u.workload, u.dir / "later")
    flags = ["-m", "64"]
    finish(
        stopped_flood(
            u,
            f"{u.workload} faultstorm 2 9000 2",
            *flags,
            afterwards=f"{u.workload} tour 1; sleep 0.1; ./later rename later",
        )
    )
    marked = {row["comm"]: row["lower_bound"] for row in reversed(u.rows("--sort", "pid"))}
    assert marked["workload"] and not marked["later"]
    assert ">= " in u.run("report").stdout and "lower bounds" in u.run("report").stdout
    paired = sum("latency_ns" in s for s in u.samples())
    assert sum(row["completed"] for row in u.rows("--sort", "cpu")) == paired


def test_a_large_difference_from_rusage_is_explained(u):
    program = "import mmap; mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE | 0x8000)"  # MAP_POPULATE
    u.run("record", "/usr/bin/python3", "-c", program)
    if u.stats()["rusage_faults"] < 10000:
        pytest.skip("this machine's huge pages left too few faults")
    assert "MAP_POPULATE" in u.run("report").stdout


@needs_root
def test_faults_that_a_second_event_has_are_not_called_missing(u):
    # Each buffer is too small for a huge page, and is first touched inside read().
    command = [
        "sh",
        "-c",
        "for i in $(seq 20); do dd if=/dev/zero of=/dev/null bs=1M count=1; done",
    ]
    for events, is_said in (("faults:u", True), ("faults:u,faults:k", False)):
        said = u.run("record", "-e", events, "--", *command).stderr, u.run("report").stdout
        assert ["(rusage)" in text for text in said] == [is_said] * 2


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2", 'a"b,\n\x1b[2J'])
def test_names_stay_text_in_csv_and_tables(u, name):
    u.run("record", u.workload, "rename", name)
    text = u.run("report", "--sort", "comm", "--csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == len(text.splitlines()) - 1 == 2
    assert not any(row["comm"].startswith(tuple("=+-@")) for row in rows)
    assert name in {row["comm"] for row in u.rows("--sort", "comm")}
    for args in (["report", "--sort", "tid"], ["export", "--format", "folded", "-o", "-"]):
        assert all(c.isprintable() or c == "\n" for c in u.run(*args).stdout)


def populated(u, threads, **options):
    program = u.compile("populate.c", "populate", "-pthread")
    done = u.run("record", "--populated", program, threads, **options)
    samples = {s["addr"]: s for s in u.samples()}
    rows = map(str.split, done.stdout.splitlines())
    return done, [(kind, int(size), samples[address]) for kind, address, size in rows]


def skip_unless_measured(done):
    if "cannot measure" in done.stderr:
        pytest.skip(f"this kernel is not exact: {done.stderr.splitlines()[0]}")


@needs_root
def test_populated_bytes_match_the_page_tables(u):
    done, faults = populated(u, 1)
    skip_unless_measured(done)
    for _, size, sample in faults:
        assert (sample["populated_bytes"], sample["populated_source"]) == (size, "measured")
        assert (sample["kind"] == "huge") == (sample["page_size"] == 2 << 20)
    assert {("small", 4096), ("file", 65536)} <= {fault[:2] for fault in faults}
    rows = u.rows("--sort", "kind", "--by", "bytes")
    assert sum(r["populated_bytes"] for r in rows) == sum(
        s["populated_bytes"] or 0 for s in u.samples()
    )
    assert rows[0]["populated_bytes"] >= rows[1]["populated_bytes"]


@needs_root
def test_with_threads_every_doubtful_figure_is_marked(u):
    done, faults = populated(u, 8)
    skip_unless_measured(done)
    for kind, size, sample in faults:
        if kind != "file" or sample["populated_source"] != "approximate":
            assert sample["populated_bytes"] == size, sample
    total = sum(sample["populated_bytes"] for kind, _, sample in faults if kind == "file")
    assert total == pytest.approx(sum(size for kind, size, _ in faults if kind == "file"), rel=0.25)


@needs_root
def test_forked_children_are_measured_too(u):
    done = u.run("record", "--populated", "sh", "-c", "(true); ls >/dev/null; (ls | wc)")
    skip_unless_measured(done)
    files = [s for s in u.samples() if s["kind"] == "file"]
    assert files and "unknown" not in {s["populated_source"] for s in files}
    assert all(s["populated_bytes"] <= 2 << 20 for s in files)


@needs_paranoid_2
def test_an_ordinary_user_gets_page_sizes(u):
    done, faults = populated(u, 1, **NOBODY)
    assert "needs root" in done.stderr
    for kind, size, sample in faults:
        expected = (None, "unknown") if kind == "file" else (size, "page size")
        assert (sample["populated_bytes"], sample["populated_source"]) == expected


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("report --sort pdi", 2, "unknown sort key"),
        ("report --by size", 2, "bad --by"),
        ("report --by bytes", 1, "--populated"),
        ("report --top 0", 2, "bad --top"),
        ("report --json --csv", 2, "--csv"),
        ("report --symfs missing", 1, "not a directory"),
        ("export", 2, "-o"),
        ("export -o ./umrec.data", 2, "the recording itself"),
        ("report --event cycles", 2, "no event"),
        ("export -o out.xyz", 2, "--format"),
        ("export -o out --format xml", 2, "unknown format"),
        ("export -o - --format perf", 2, "regular file"),
        ("export -o missing/x.folded", 1, "does not exist"),
        ("record --populated -c 5 true", 2, "every page fault"),
    ],
)
def test_mistakes_are_named(u, args, status, cause):
    u.run("record", "true")
    assert cause in u.run(*args.split(), status=status).stderr
    assert os.listdir(u.dir) == ["umrec.data"]


@pytest.mark.parametrize("cut", [False, True])
def test_rows_of_an_incomplete_file_are_lower_bounds(u, cut):
    u.record(workload="faultstorm 2 16384 4 read")
    data = bytearray((u.dir / "umrec.data").read_bytes())
    data[len(data) * 2 // 3] ^= 1
    (u.dir / "umrec.data").write_bytes(data[: len(data) * 2 // 3] if cut else data)
    assert all(row["lower_bound"] for row in u.rows("--sort", "pid"))
    text = u.run("report").stdout
    assert "INCOMPLETE" in text and "none lost" not in text


def test_an_address_filter_leaves_out_events_without_addresses(u):
    u.record("-e", "page-faults,cpu-clock", workload="matrix 1 300")
    assert [row["event"] for row in u.rows("--sort", "event", "--addr", "0-ffffffffffff")] == [
        "page-faults"
    ]


@needs_root
def test_moved_memory_is_pointed_out_and_not_charged_to_a_file_that_has_gone(u):
    done = u.run("record", "--populated", u.compile("lives.c", "lives", "-pthread"), "move")
    skip_unless_measured(done)
    (row,) = u.rows("--sort", "kind,mapping", "--addr", done.stdout.strip() + "+400K")
    assert (row["kind"], row["mapping"], row["samples"]) == ("anonymous", None, 100)
    assert "mremap" in u.run("report").stdout
