"""`report --off-cpu`, on two threads that compete for one CPU."""

import json

import pytest
from harness import NOBODY, needs_root

STATES = ("running_ns", "fault_ns", "waiting_ns", "blocked_ns", "unknown_ns")
SPIN_NS = 100_000_000  # of CPU time, as in spinners.c


def record(u, *flags, **user):
    program = u.compile("spinners.c", "off_cpu", "-O1", "-pthread", "-fno-omit-frame-pointer")
    spinners = set(map(int, u.run("record", *flags, "--", program, **user).stdout.split()))
    report = json.loads(u.run("report", "--off-cpu", "--json", "--comm", "off_cpu").stdout)
    rows = [row for row in report["rows"] if row["tid"] in spinners]
    (main,) = [row for row in report["rows"] if row["tid"] == rows[0]["pid"]]
    assert len(rows) == 2
    for row in rows:
        assert sum(row[state] for state in STATES) == row["wall_ns"]
        assert row["running_ns"] + row["fault_ns"] > 0.9 * SPIN_NS
    # Whichever thread ends last has waited for all of the other's work.
    assert sum(row["waiting_ns"] for row in rows) > 0.9 * SPIN_NS
    assert main["blocked_ns"] + main["waiting_ns"] > 1.8 * SPIN_NS
    assert main["blocked_ns"] and main["fault_ns"]
    assert report["findings"][0]["id"] == "waiting-for-cpu"
    return report


def test_an_ordinary_user_sees_the_wait_for_a_cpu(u):
    report = record(u, "--sched", **NOBODY)
    assert any("wake-ups were not recorded" in note for note in report["notes"])
    text = u.run("report", "--off-cpu").stdout
    assert "waiting for a CPU" in text and "The wait may be longer" in " ".join(text.split())
    assert text.count(" <= ") == sum(bool(row["unseen_wakeups"]) for row in report["rows"]) > 0
    assert "1. waiting-for-cpu" in u.run("report").stdout


@needs_root
@pytest.mark.parametrize("stacks", ["-g", "--stacks"])
def test_the_stacks_where_threads_left_their_cpus(u, stacks):
    report = record(u, "--sched", stacks)
    assert any(row["stack"][0] == "spin" for row in report["waiting_stacks"])
    assert report["blocked_stacks"] and report["fault_stacks"]
    assert {row["event"] for row in u.rows("--sort", "event")} == {"page-faults"}


@needs_root
@pytest.mark.slow
def test_whole_cpus(u):
    record(u, "--sched", "-a")


def test_it_needs_the_records_of_sched(u):
    u.run("record", "--", "true")
    assert "Record with --sched" in u.run("report", "--off-cpu", status=1).stderr
    assert "tables of its own" in u.run("report", "--off-cpu", "--csv", status=2).stderr
    for flag in ("--sym=main", "--cause=refault", "--cpu=0"):
        assert "other filters" in u.run("report", "--off-cpu", flag, status=2).stderr
