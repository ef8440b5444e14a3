"""perf.data in and out, against the real perf and against files from real hardware."""

import collections
import csv
import random
import re

import pytest
from harness import (
    COUNTED,
    SAMPLES,
    finish,
    needs_perf,
    needs_root,
    needs_samples,
    perf,
    stopped_flood,
)

INDEX = SAMPLES / "INDEX.tsv"
FILES = (
    list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) if INDEX.exists() else []
)


def perf_record(u, *args, **options):
    perf(
        u,
        "record",
        "-o",
        "perf.data",
        "--no-bpf-event",
        "-e",
        "page-faults",
        "-c1",
        "-d",
        *args,
        **options,
    )


@needs_samples
@pytest.mark.parametrize("row", FILES or [None], ids=lambda row: row and row["name"])
def test_files_from_real_hardware(u, row):
    path = SAMPLES / row["name"]
    stats = u.stats(path)
    assert stats["complete"] and stats["file_bytes"] == path.stat().st_size
    assert (stats["samples"], stats["lost_records"]) == (int(row["SAMPLE"]), int(row["LOST"]))
    assert stats["throttle_records"] == int(row["THROTTLE"])
    assert stats["lost_samples"] == int(row["lost_field_sum"]) + int(row["LOST_SAMPLES"])
    assert str(stats["cpus"] or "unrecorded") == row["nr_cpus"]
    times = [s["time"] for s in u.samples(path)]
    assert len(times) == stats["samples"] and times == sorted(times)
    assert sum(r["samples"] for r in u.rows(path, "--sort", "comm,sym,mapping", "-g")) == len(times)
    for command in (["export", path, "-o", "out.data"], ["pack", path, "-o", "out.data"]):
        u.run(*command)
        assert u.stats("out.data")["samples"] == len(times)


@needs_samples
@pytest.mark.slow
@pytest.mark.asan
def test_damaged_files_give_what_is_whole_or_a_message(u):
    chance = random.Random(5)
    for row in FILES * 4:
        data = bytearray((SAMPLES / row["name"]).read_bytes())
        for _ in range(chance.choice([1, 30])):
            data[chance.randrange(min(len(data), chance.choice([400, 8000, 1 << 30])))] = (
                chance.randrange(256)
            )
        (u.dir / "bad.data").write_bytes(
            data[: chance.choice([len(data), chance.randrange(len(data))])]
        )
        for command in ("stats", "script", "report -g", "export -o out.data", "pack -o out.data"):
            done = u.run(*command.split(), "-i", "bad.data", status=None, text=False)
            assert done.returncode == 0 or (
                done.returncode == 1 and done.stderr.startswith(b"umrec: ")
            ), done.stderr
            assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr


@needs_perf
@pytest.mark.parametrize("mode", ["", "-z", "--threads", "--threads -z", "pipe", "pipe -z"])
def test_each_of_perfs_modes_reads_as_perf_reads_it(u, mode):
    command = ["-m", "1M", "--", "sh", "-c", f"{u.workload} faultstorm 2 1500 2 >/dev/null"]
    if "pipe" in mode:
        with open(u.dir / "perf.data", "wb") as out:
            perf_record(u, *mode.split()[1:], "-o", "-", *command, stdout=out)
    else:
        perf_record(u, *mode.split(), *command)
    theirs = [line.split() for line in perf(u, "script", "-F", "comm,tid,addr,ip").splitlines()]
    ours = [[s["comm"], str(s["tid"]), s["addr"][2:], s["ip"][2:]] for s in u.samples("perf.data")]
    assert sorted(ours) == sorted(theirs) and len(ours) > 6000
    assert u.stats("perf.data")["events"][0]["counted"] is None


@needs_perf
def test_perfs_own_lost_samples_are_not_counted_twice(u):
    perf_record(u, "-m1", "--sample-cpu", u.workload, "faultstorm", 8, 10000, 2)
    stats = u.stats("perf.data")
    assert stats["lost_records"] > 0 and stats["paused_ns"] > 0
    assert 160000 <= stats["samples"] + stats["lost_samples"] <= 161000


@needs_perf
def test_names_and_stacks_in_perfs_files(u):
    app = u.compile("nested.cc", "app", "-O2")
    perf_record(u, "-m", "8M", "--call-graph", "dwarf", app)
    top = u.rows("perf.data", "--sort", "sym", "-g", *COUNTED)[0]
    assert top["samples"] == 400 and top["callers"][0]["stack"][:3] == [top["sym"], "outer", "main"]
    u.compile("nested.cc", "app", "-O0")
    assert u.rows("perf.data", "--sort", "sym")[0]["sym"] is None


@needs_perf
def test_a_cut_perf_data_gives_its_start(u):
    perf_record(u, u.workload, "faultstorm", 1, 5000, 1)
    whole = (u.dir / "perf.data").read_bytes()
    (u.dir / "cut.data").write_bytes(whole[: len(whole) // 2])
    stats = u.stats("cut.data")
    assert 2000 < stats["samples"] < 3000 and not stats["complete"]
    assert "unfinished" in u.run("report", "cut.data").stderr


@needs_perf
@pytest.mark.parametrize("graph", ["fp", "dwarf"])
def test_perf_reads_an_export_with_the_same_samples_symbols_and_stacks(u, graph):
    u.run(
        "record", "--call-graph", graph, "sh", "-c", u.compile("nested.cc", "app", "-O0") + "; true"
    )
    u.run("export", "-o", "perf.data")
    samples = u.samples()
    lines = perf(u, "script", "-G", "-F", "comm,pid,tid,cpu,addr,ip").splitlines()
    assert [line.split() for line in lines] == [
        [s["comm"], f"{s['pid']}/{s['tid']}", f"[{s['cpu']:03}]", s["addr"][2:], s["ip"][2:]]
        for s in samples
    ]
    report = perf(u, "report", "--stdio", "-n", "--no-children", "-g", "none", "--sort", "sym")
    filling = sum(s["sym"] == "shop::Cart::fill(long)" for s in samples)
    assert filling >= 400 and re.search(rf" {filling} +\[\.\] shop::Cart::fill", report)
    u.run("export", "-o", "counted.data", *COUNTED)
    texts = perf(u, "script", "-i", "counted.data", "-F", "ip,sym").split("\n\n")
    stacks = [text.split()[1::2] for text in texts]
    assert [stack[:3] for stack in stacks].count(["shop::Cart::fill", "outer", "main"]) == 300
    in_kernel = collections.Counter(s["sym"] for s in samples if s["dso"] == "[kernel.kallsyms]")
    for name, count in in_kernel.items():
        assert re.search(rf" {count} +\[k\] {re.escape(name)}", report)
    assert [s["stack"] for s in u.samples("perf.data")] == [s["stack"] for s in samples]


@needs_perf
@needs_root
def test_an_export_of_tracepoints_and_running_processes(u):
    u.record("-a", "-e", "page-faults,sched:sched_switch", workload="faultstorm 2 500 1")
    u.run("export", "--format", "perf", "-o", "out", "--comm", "workload,umrec")
    events = collections.Counter(perf(u, "script", "-i", "out", "-F", "event").split())
    assert events == collections.Counter(
        s["event"] + ":" for s in u.samples("--comm", "workload,umrec")
    )
    assert "umrec" in perf(u, "script", "-i", "out", "-F", "comm").split()


def test_folded_stacks(u):
    u.run("record", "--call-graph", "dwarf", u.compile("nested.cc", "app", "-O2"))
    u.run("export", "-o", "out.folded")
    lines = [line.rsplit(" ", 1) for line in (u.dir / "out.folded").read_text().splitlines()]
    assert sum(int(count) for _, count in lines) == len(u.samples())
    first = u.run("export", "--format", "folded", "-o", "-", *COUNTED).stdout.splitlines()[0]
    assert re.fullmatch(r"app;_start;.*;main;outer;shop::Cart::fill\(long\) 300", first)


def test_an_export_has_the_losses_of_its_own_events(u):
    finish(stopped_flood(u, f"{u.workload} faultstorm 2 5000 1"))
    u.run("export", "-o", "perf.data")
    faults, exported = u.stats()["events"][0], u.stats("perf.data")
    assert exported["lost_samples"] == exported["events"][0]["lost"] == faults["lost"] > 9000


@needs_perf
def test_the_header_of_a_directory_is_not_taken_for_the_whole(u):
    perf_record(u, "--threads", "true")
    assert "Name its directory" in u.run("stats", "perf.data/data", status=1).stderr
