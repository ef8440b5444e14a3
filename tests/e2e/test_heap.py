"""report --heap: the peak, the leaks and the short-lived blocks."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import finish, wait_for

MIB = 1 << 20
SORT = """with recursive c(x) as (select 1 union all select x + 1 from c where x < 30000)
select count(*) from (select hex(randomblob(40)) h from c order by h limit -1 offset 1)"""
ROWS = "rows = [bytearray(600 + i % 999) for i in range(20000)]; del rows[::2]"


def build(u):
    return u.compile("heap.c", "app", "-O1", "-g", "-pthread")


def heap(u, *flags):
    whole = json.loads(u.run("report", "--heap", "--json", *flags).stdout)
    return whole, {row["site"].split()[0]: row for row in whole["rows"]}


def figures(row):
    return [row[key] for key in ("peak_bytes", "leaked_bytes", "allocations", "temporary")]


def test_known_answers(u):
    u.run("record", "--alloc", "--", build(u))
    whole, rows = heap(u)
    assert figures(rows["table"]) == [10 * MIB, 0, 2, 0]
    assert figures(rows["before_peak"]) == [0, 0, 1, 1]
    assert figures(rows["scratch"]) == [0, 0, 300, 300]
    assert figures(rows["leak"]) == [3000, 3000, 3, 0] and rows["leak"]["leaked_blocks"] == 3
    assert figures(rows["grow"]) == [4000, 0, 4, 3]
    assert figures(rows["in_child"]) == [0, 5000, 1, 0]
    assert figures(rows["before_exec"]) == [0, 0, 1, 0]
    assert figures(whole) == [sum(column) for column in zip(*map(figures, whole["rows"]))]
    assert whole["peak_bytes"] == 10 * MIB + 7000 and whole["complete"] and not whole["notes"]
    assert MIB <= rows["table"]["touched_bytes"] <= 3 * MIB
    stacks = [(s["stack"][1]["sym"], s["peak_bytes"]) for s in rows["table"]["stacks"]]
    assert stacks == [("for_reader", 8 * MIB), ("for_writer", 2 * MIB)]

    text = u.run("report", "--heap", "-g").stdout
    assert "peaked at 10" in text and re.search(r"2(\.0+)? MiB +< for_writer < main", text)
    table = list(csv.DictReader(io.StringIO(u.run("report", "--heap", "--csv").stdout)))
    assert [row["site"] for row in table] == [row["site"] for row in whole["rows"]]
    assert heap(u, "--wrapper", "table")[1]["for_writer"]["peak_bytes"] == 2 * MIB


def test_filters_choose_allocations_and_files_are_summed(u):
    u.run("record", "--alloc", "--", build(u))
    call = next(r for r in u.script() if r["type"] == "alloc" and r["size"] == 8 * MIB)
    whole, rows = heap(u, "--tid", call["tid"])
    assert "in_child" not in rows and rows["table"]["leaked_bytes"] == 0
    u.run("record", "--alloc", "-o", "second", "--", build(u))
    both, rows = heap(u, "umrec.data", "second")
    assert both["peak_bytes"] == whole["peak_bytes"] and rows["leak"]["leaked_bytes"] == 6000


def test_blocks_count_once_across_parts(u):
    recorder = u.start("record", "--alloc", "--switch-output", "--", build(u), "wait")
    assert recorder.stdout.readline() == "waiting\n"
    recorder.send_signal(signal.SIGUSR2)
    wait_for(lambda: list(u.dir.glob("umrec.data.*")))
    finish(recorder, input="g")
    parts = sorted(u.dir.glob("umrec.data.*"))
    assert len(parts) == 2
    assert figures(heap(u, *parts)[1]["table"]) == [10 * MIB, 0, 2, 0]
    assert "still running" in heap(u, parts[0])[0]["notes"][0]
    assert figures(heap(u, parts[1])[1]["leak"]) == [3000, 3000, 0, 0]


def test_it_says_what_it_needs(u):
    u.run("record", "--", build(u))
    assert "--alloc" in u.run("report", "--heap", status=1).stderr
    assert "--sort" in u.run("report", "--heap", "--sort", "sym", status=2).stderr
    assert "--cause" in u.run("report", "--heap", "--cause", "refault", status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [["sqlite3", ":memory:", SORT], ["/usr/bin/python3", "-S", "-c", ROWS]],
    ids=["sqlite3", "python3"],
)
def test_the_peak_agrees_with_heaptrack(u, command):
    if not shutil.which("heaptrack"):
        pytest.skip("needs heaptrack")
    run = {"cwd": u.dir, "check": True, "capture_output": True, "text": True}
    subprocess.run(["heaptrack", "-o", "theirs", *command], **run)
    (data,) = u.dir.glob("theirs*")
    flags = ["--flamegraph-cost-type", "peak", "-F", "stacks", "-f", data]
    subprocess.run(["heaptrack_print", *flags], **run)
    peak = sum(int(line.split()[-1]) for line in (u.dir / "stacks").read_text().splitlines())
    # heaptrack loads libstdc++ into the program, so only that gives both tools the same heap.
    u.run("record", "--alloc", "--", *command, env={**os.environ, "LD_PRELOAD": "libstdc++.so.6"})
    whole = heap(u)[0]
    assert whole["peak_bytes"] == pytest.approx(peak, rel=0.001)
    pool = sum(row["peak_bytes"] for row in whole["rows"] if "libstdc++" in row["site"])
    assert pool, "the hooks see what a library allocates as it is loaded"

    # glibc's own profiler adds nothing to the heap.
    usage = subprocess.run(command, env={**os.environ, "LD_PRELOAD": "libmemusage.so"}, **run)
    u.run("record", "--alloc", "--", *command)
    alone = heap(u)[0]["peak_bytes"]
    assert alone == pytest.approx(int(re.search(r"heap peak: (\d+)", usage.stderr)[1]), rel=0.001)
    assert alone == pytest.approx(peak - pool, rel=0.001)
