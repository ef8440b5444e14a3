"""Figures, names and hints of `umrec report` that are easy to get wrong."""

import json
import os
import re

import pytest
from harness import COUNTED, needs_plain_build, needs_root


def uneven(u):
    return u.compile("uneven.c", "uneven", "-O1", "-g")


def test_samples_are_weighed_by_their_periods(u):
    u.run("record", "-e", "page-faults", "-F", 2000, "-g", uneven(u), "rates")
    rows = u.rows("--sort", "sym", *COUNTED)
    assert [r["sym"] for r in rows] == ["burst", "trickle"]
    periods = {r["sym"]: r["period"] for r in rows}
    text = u.run("report", *COUNTED).stdout
    share = float(re.search(r"([\d.]+)% .* burst ", text)[1])
    assert "% events" in text
    assert share == pytest.approx(100 * periods["burst"] / sum(periods.values()), abs=0.1)
    folded = u.run("export", "-f", "folded", "-o", "-", *COUNTED).stdout
    assert {name: int(n) for name, n in re.findall(r";(\w+) (\d+)\n", folded)} == periods
    assert u.rows("--children", *COUNTED)[-1]["sym"] == "trickle"
    assert u.rows("--tree", "bottom-up", *COUNTED)[0]["tree"][0]["sym"] == "burst"


def test_events_with_unlike_periods_share_a_table_and_times_print_as_times(u):
    u.run("record", "-e", "page-faults,cpu-clock/period=500000/", uneven(u), "rates")
    rows = u.rows("--sort", "sym")
    assert [r["samples"] for r in rows] == sorted((r["samples"] for r in rows), reverse=True)
    text = u.run("report", "--event", "cpu-clock").stdout
    assert re.search(r"samples +% time +time +pid\n +[\d,]+ +100.0% +[\d.]+ m?s ", text)
    assert "--by" not in text and "object" not in text and "--alloc" not in text
    refusal = u.run("report", "--event", "cpu-clock", "--by", "bytes", status=1).stderr
    assert "--populated" not in refusal


@pytest.mark.parametrize("scene", ["shared", "private"])
@pytest.mark.parametrize("flags", [[], pytest.param(["--populated"], marks=needs_root)])
def test_pages_that_processes_share_are_touched_once(u, scene, flags):
    u.run("record", *flags, uneven(u), scene)
    (row,) = [r for r in u.rows("--sort", "object") if (r["object"] or "").endswith("/segment")]
    each = [r for r in u.rows("--sort", "pid,object") if r["object"] == row["object"]]
    assert len(each) == 8
    assert max(r["touched_bytes"] for r in each) <= row["touched_bytes"] <= 512 * 4096


def test_a_command_that_only_sets_the_duration_is_not_the_title(u):
    # The command lasts until the target has run a program.
    os.mkfifo(u.dir / "fifo")
    target = u.spawn("sh", "-c", "exec 3>fifo; /bin/true; exec 3>&-; read line")
    u.run("record", "-p", target.pid, "--", "sort", "fifo")
    text = u.run("report").stdout
    assert text.startswith(f"process {target.pid} ") and "--alloc" not in text
    assert "sort" not in u.run("stats").stdout.splitlines()[0]
    assert "start the program" in u.run("report", "--sort", "object").stdout


def test_the_overview_folds_the_processes_of_a_program(u):
    u.run("record", "sh", "-c", f"{uneven(u)} shared; /bin/true")
    rows = [r for r in u.rows() if r["comm"] == "uneven"]
    total = sum(r["samples"] for r in rows)
    assert len(rows) == 9
    text = u.run("report").stdout
    assert re.search(rf"\n *{total:,} .* uneven \(9 processes\)\n", text)
    assert re.search(r" \d+ sh\n", text) and "faults  % faults" in text
    assert "% time" in u.run("report", "--by", "time").stdout
    assert "processes)" not in u.run("report", "--top", 20).stdout


def test_the_overview_keeps_the_part_of_a_name_that_differs(u):
    for folder in ("one", "two"):
        (u.dir / folder).mkdir()
        u.compile("uneven.c", f"{folder}/uneven", "-O1", "-g")
    u.run("record", "sh", "-c", "one/uneven names; two/uneven names")
    names = re.findall(r"a_function\S* \(.*\)", u.run("report", *COUNTED).stdout)
    assert len(set(names)) == 4
    assert all(re.match(r"\w+\.\.\.\w*(apples|pears)\w*\.\.\. \(.*(one|two)/", n) for n in names)


@pytest.mark.slow
@needs_plain_build
def test_a_table_of_pages_takes_little_memory_for_each(u):
    pages = 500_000
    u.run("record", "--fail-on-loss", uneven(u), "read", pages)
    # A child of this process would start with this process's peak, so `time` stands between.
    with open(u.dir / "table", "w") as table:
        done = u.run("report", "--sort", "page", stdout=table, prefix=["time", "-f", "%M"])
    assert int(done.stderr.split()[-1]) * 1024 < pages * 200
    assert (u.dir / "table").read_text().count(" 0x") > pages
    rows = json.loads(u.run("report", "--json", "--sort", "page", "--top", 1).stdout)
    assert rows["totals"][0]["samples"] > pages


def test_latency_can_be_recorded_beside_other_events(u):
    u.run("record", "-e", "page-faults", uneven(u), "names")
    assert "--latency" in u.run("report").stdout
    assert "--latency" in u.run("report", "--by", "time", status=1).stderr
    for events in ("page-faults", "cpu-clock", "cpu-clock,page-faults"):
        u.run("record", "--latency", "-e", events, "-F", 1000, uneven(u), "names")
        (total,) = u.rows("--sort", "event", "--event", "page-faults", *COUNTED)
        assert total["completed"] == total["samples"] == 700
        assert "--latency" not in u.run("report").stdout
