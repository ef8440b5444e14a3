"""What `script` and `stats` print."""

import json
import os
import shutil

import pytest
from harness import ranges_in

STATS_KEYS = """schema_version complete damaged_chunks elapsed_ns cpus threads writer file_bytes
    raw_bytes samples lost_samples lost_records lost_percent throttle_records throttled_ns paused_ns
    data_loss_percent recorder_cpu_ns rusage_faults events per_cpu gaps clients"""


def test_stats_keeps_the_contract(u):
    u.record(workload="faultstorm 1 100 1")
    stats = u.stats("-i", "umrec.data")
    assert set(STATS_KEYS.split()) <= stats.keys()
    assert {"cpu", "node", "reader", "samples", "lost", "paused_ns"} <= stats["per_cpu"][0].keys()
    assert stats["file_bytes"] == (u.dir / "umrec.data").stat().st_size < stats["raw_bytes"]
    assert stats["recorder_cpu_ns"] > 0
    merged = u.stats("umrec.data", "umrec.data")
    assert set(STATS_KEYS.split()) <= merged.keys() and merged["files"] == [stats, stats]


def test_script_is_in_time_order_and_follows_fork_and_exec(u):
    u.run("record", "sh", "-c", f"{u.workload} faultstorm 4 2000 2 & {u.workload} names 5; wait")
    records = u.script()
    times = [r["time"] for r in records]
    assert times == sorted(times)
    assert {r["type"] for r in records} == {"sample", "mmap", "comm", "fork", "exit"}
    samples = [r for r in records if r["type"] == "sample"]
    assert len(samples) == u.stats()["events"][0]["samples"]
    assert len(u.run("script").stdout.splitlines()) == len(records)
    child = next(r["pid"] for r in records if r["type"] == "fork")
    names = [s["comm"] for s in samples if s["tid"] == child]
    assert names[0] == "sh" and names[-1] == "workload"
    assert all(s["dso"] for s in samples)


def test_filters(u):
    done = u.record(workload="faultstorm 2 300 1")
    pages = ranges_in(done.stdout)[0]
    everything = u.samples()
    some = everything[len(everything) // 2]
    first, last = everything[10]["time"], some["time"]
    cases = {
        ("--tid", some["tid"]): lambda s: s["tid"] == some["tid"],
        ("--pid", f"1, {some['pid']}"): lambda s: True,
        ("--cpu", some["cpu"]): lambda s: s["cpu"] == some["cpu"],
        ("--comm", "other"): lambda s: False,
        ("--event", "faults"): lambda s: True,
        ("--addr", f"{pages.start:#x}-{pages.stop:x}"): lambda s: int(s["addr"], 16) in pages,
        ("--addr", f"{pages.start:#x}+8K"): lambda s: int(s["addr"], 16) in pages[:2],
        ("--time", f"{first / 1e9:.9f},{last / 1e9:.9f}"): lambda s: first <= s["time"] <= last,
    }
    for flags, wanted in cases.items():
        assert u.samples(*flags) == [s for s in everything if wanted(s)], flags
    assert "It has: page-faults" in u.run("script", "--event", "cycles", status=2).stderr


@pytest.mark.parametrize("name", [b'a"b\\c\nd', b"\x1b[2J\x07\xc2\x9b", b"\xff\xfe\xe2\x80"])
def test_names_from_the_program_stay_text(u, name):
    program = os.fsencode(u.dir) + b"/" + name
    shutil.copy(u.workload, program)
    u.run("record", os.fsdecode(program), "rename", os.fsdecode(name))
    for command in (["script"], ["stats"], ["script", "--json"], ["stats", "--json"]):
        text = u.run(*command, text=False).stdout.decode("utf-8")
        assert all(c.isprintable() or c in "\n\t" for c in text)
        if "--json" in command:
            assert all(json.loads(line) for line in text.splitlines())
    assert u.samples()[-1]["comm"][:2] == name.decode(errors="replace")[:2]
