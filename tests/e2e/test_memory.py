"""Precise memory samples, and the list of events."""

import collections
import ctypes.util
import json
import os
import platform
import re
import struct
from pathlib import Path

import pytest
from harness import SAMPLES, needs_perf, needs_root, needs_samples, perf
from test_limits import FIELDS, SAMPLE, START, perf_pipe, record

PMUS = Path("/sys/bus/event_source/devices")
HAS_HARDWARE = (PMUS / "ibs_op").exists() or any(
    path.read_text() != "0\n"
    for path in PMUS.glob("cpu*/caps/max_precise")
    if (path.parents[1] / "events/mem-loads").exists()
)
SKYLAKE = SAMPLES / "pebs-ldlat-skx-112cpu.data"


@needs_samples
@needs_perf
def test_real_pebs_samples_agree_with_perf(u):
    text = perf(u, "script", "-f", "-i", SKYLAKE, "-F", "addr,data_src,weight,ip")
    pattern = r"(\w+) +\w+ \|OP (\w+)\|LVL (\w+).*\|SNP (\w+)\|TLB [^|]*(hit|miss)\|.* (\d+) +(\w+)"
    theirs = [tuple(field.lower() for field in found) for found in re.findall(pattern, text)]
    samples = u.samples(SKYLAKE)
    ours = [
        (
            s["addr"][2:],
            s["op"],
            s["level"].lower(),
            s["snoop"],
            s["tlb"],
            str(s["weight"]),
            s["ip"][2:],
        )
        for s in samples
    ]
    assert ours == theirs and len(ours) == 14
    for key in ("level", "tlb", "snoop"):
        rows = u.rows(SKYLAKE, "--sort", key)
        assert {r[key]: r["samples"] for r in rows} == collections.Counter(s[key] for s in samples)
    top = u.rows(SKYLAKE, "--sort", "level", "--by", "time")[0]
    weights = sorted(s["weight"] for s in samples if s["level"] == "LFB")
    assert (top["level"], top["weight"], top["weight_p50"]) == ("LFB", sum(weights), weights[2])
    lines = {row["cacheline"] for row in u.rows(SKYLAKE, "--sort", "cacheline")}
    assert lines == {hex(int(s["addr"], 16) & ~63) for s in samples}
    assert "LFB" in u.run("report", SKYLAKE).stdout


def test_a_hit_without_a_latency_leaves_the_percentiles_alone(u):
    """IBS times only the loads that miss the L1, and gives the instruction's latency beside."""
    load, data_src, weight_struct = 2, 1 << 15, 1 << 24
    weights = [0] * 9 + [300 | 340 << 32]
    samples = [record(SAMPLE, struct.pack("<QIIQQQ", 1, 1, 1, START, w, load)) for w in weights]
    fields = FIELDS | data_src | weight_struct
    (u.dir / "umrec.data").write_bytes(perf_pipe(*samples, fields=fields))
    (row,) = u.rows("--sort", "pid")
    assert (row["samples"], row["weight"], row["weight_p50"]) == (10, 300, 300)
    assert [s.get("instruction_latency") for s in u.samples()] == [None] * 9 + [340]


@needs_samples
def test_the_bits_that_stack_dumps_set_are_no_memory_samples(u):
    (row,) = u.rows(SAMPLES / "zstd-type83-pipe.data", "--sort", "level,cacheline")
    assert (row["level"], row["cacheline"]) == (None, None)


@pytest.mark.skipif(HAS_HARDWARE, reason="this machine has PEBS or IBS")
def test_without_the_hardware_it_says_why_and_what_to_do(u):
    message = u.run("record", "--mem", "touch", "ran", status=1).stderr
    assert "PEBS" in message and "Page faults" in message and os.listdir(u.dir) == []


@needs_root
@pytest.mark.skipif(not HAS_HARDWARE, reason="this machine has neither PEBS nor IBS")
def test_live_loads_beside_faults(u):
    u.record("--mem", workload="matrix 2 800")
    rows = u.rows("--sort", "sym,level")
    assert any(row["sym"] == "multiply_row" and row["level"] for row in rows)
    assert u.stats()["events"][0]["unaccounted"] == 0


def test_ldlat_needs_mem(u):
    assert "--mem" in u.run("record", "--ldlat", "50", "true", status=2).stderr


def listed(u, *words, **options):
    return [
        e["name"] for e in json.loads(u.run("list", "--json", *words, **options).stdout)["events"]
    ]


def test_every_listed_software_event_records(u):
    names = listed(u, "software")
    assert {"page-faults", "cpu-clock"} <= set(names)
    u.run("record", "-e", ",".join(names), "true")
    assert [event["name"] for event in u.stats()["events"]] == names


@needs_root
def test_tracepoints_are_listed(u):
    assert "sched:sched_switch" in u.run("list", "SCHED_SW").stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="this machine is not x86-64")
@pytest.mark.skipif(not ctypes.util.find_library("pfm"), reason="needs libpfm4")
@pytest.mark.parametrize(
    "name", ["MEM_LOAD_RETIRED.L3_MISS", "mem_load_retired.l3_miss:u", "MEM_LOAD_RETIRED:L3_MISS"]
)
def test_a_cpus_own_names_come_from_libpfm(u, name):
    skylake = {**os.environ, "LIBPFM_FORCE_PMU": "skl"}
    assert "MEM_LOAD_RETIRED.L3_MISS" in listed(u, "l3_miss", env=skylake)
    done = u.run("record", "-v", "-e", name, "true", env=skylake, status=None)
    assert f"{name}: type=4 config=0x20d1 " in done.stderr
