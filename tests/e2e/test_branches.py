"""Branch stacks: recorded through a double of the hardware, and read from a real machine's file."""

import os
import re

import pytest
from harness import BUILD, SAMPLES, needs_perf, needs_plain_build, needs_samples, perf

REAL = SAMPLES / "amd-384cpu-brstack.data"
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="this machine is no x86")


def record_with_double(u, *flags):
    program = u.compile("watched.c", "watched", "-O1")
    env = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/liblbr_double.so")}
    return u.run("record", "-v", "-e", "cycles:u", *flags, program, "branch", "50", env=env).stderr


def in_spin(u, *args):
    samples = [s for s in u.samples(*args) if s["sym"] == "spin"]
    assert len(samples) > 10
    return samples[len(samples) // 2]


@needs_x86
@needs_plain_build
@pytest.mark.parametrize("flags,bits", [(["-b"], "8"), (["-j", " Any_Call , u", "-g"], "0x11")])
def test_branches_are_recorded_and_named_without_the_binary(u, flags, bits):
    assert f"branch_sample_type={bits} " in record_with_double(u, *flags)
    assert u.stats()["capture"] == "perf"
    (u.dir / "watched").unlink()
    u.run("pack", "-o", "packed.data")
    for path in ("umrec.data", "packed.data"):
        last, earlier = in_spin(u, path)["branches"]
        ends = [branch[end]["sym"] for branch in (earlier, last) for end in ("from", "to")]
        assert ends == ["main", "load", "load", "spin"]
        assert (last["mispredicted"], last["cycles"], last["kind"]) == (True, 7, "CALL")
        assert earlier["mispredicted"] is False
    assert re.search(r"\t branch 0x\w+ load .* -> 0x\w+ spin .* cycles=7", u.run("script").stdout)


@needs_x86
@needs_plain_build
def test_lbr_gives_the_callers(u):
    record_with_double(u, "--call-graph", "lbr")
    assert [frame["sym"] for frame in in_spin(u)["stack"]] == ["spin", "load", "main"]
    u.run("export", "-o", "out.folded")
    assert "main;load;spin " in (u.dir / "out.folded").read_text()


@needs_x86
@needs_plain_build
@needs_perf
@pytest.mark.slow
@pytest.mark.parametrize(
    "flags,fields",
    [
        (["-b"], "ip,brstack"),
        (["-b"], "ip,sym,dso,brstacksym"),
        (["--call-graph=lbr"], "ip,sym,symoff,dso"),
    ],
)
def test_perf_reads_the_export(u, flags, fields):
    record_with_double(u, *flags)
    u.run("export", "-o", "perf.data", "--sym", "spin")
    ours = u.run("script", "-F", fields, "--sym", "spin").stdout
    assert (
        ours == perf(u, "script", "-F", fields) == u.run("script", "perf.data", "-F", fields).stdout
    )
    assert ours.count("/M/-/-/7/CALL" if flags == ["-b"] else " load+0x1 ") > 10
    report = perf(u, "report", "--stdio")
    assert ("Source Symbol" in report) == (flags == ["-b"]) and "load" in report


@pytest.mark.skipif(
    any(name.startswith(("cpu", "arm")) for name in os.listdir("/sys/bus/event_source/devices")),
    reason="this machine has a PMU",
)
def test_without_the_hardware_no_clock_stands_in(u):
    said = u.run("record", "-e", "cycles", "-b", "true", status=1).stderr
    assert "cannot record those branch stacks" in said and "cpu-clock" not in said


@needs_perf
@needs_samples
@pytest.mark.slow
def test_real_branches_survive_an_import_a_pack_and_an_export(u):
    u.run("pack", REAL, "-o", "packed.data")
    u.run("export", "packed.data", "-o", "perf.data")
    for fields in ("tid,time,ip,brstack", "ip,dso,brstack", "ip,sym,dso,brstacksym"):
        theirs = perf(u, "script", "-f", "-i", REAL, "-F", fields)
        assert perf(u, "script", "-F", fields) == theirs
        assert u.run("script", "packed.data", "-F", fields).stdout == theirs
    reports = [perf(u, "report", "-f", "--stdio", "-i", path) for path in (REAL, "perf.data")]
    assert reports[0] == reports[1] and "Source Symbol" in reports[0]
    branches = [b for sample in u.samples(REAL) for b in sample["branches"]]
    text = perf(u, "script", "-f", "-i", REAL, "-F", "brstack")
    assert [
        (b["from"]["ip"], b["to"]["ip"], "PM"[b["mispredicted"]]) for b in branches
    ] == re.findall(r"(0x\w+)/(0x\w+)/(.)/", text)
    assert len(branches) == 128
