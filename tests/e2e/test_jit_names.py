"""Names of code that was made at run time, from perf maps and from jitdumps."""

import platform
import random
from pathlib import Path

import pytest
from harness import COUNTED, needs_perf, perf

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this machine is no x86-64")
CODE = 0x40000000
MARK = " [uncertain]"


def counts(u, *args):
    return {row["sym"]: row["samples"] for row in u.rows("--sort", "sym", *COUNTED, *args)}


def map_of(output):
    return Path(f"/tmp/perf-{int(output)}.map")


def record_with_map(u, text):
    (u.dir / "map").write_bytes(text.encode())
    map_of(u.run("record", u.compile("jit.c", "jit"), "map", "map").stdout).unlink()


@pytest.mark.parametrize(
    "text",
    [
        "40000000 800 one two\n40000800 800 three\n",
        "40000000\t800\tone two\n40000800\t800\tthree",
        "\ufeff0x40000000 0x800 one two\r\n\r\n  0X40000800   800   three \r\n",
        "# a note\n" + 2 * "40000000 800 one two\n" + "40000800 0 empty\n40000800 800 three\n",
    ],
)
def test_a_map_as_it_may_be_written(u, text):
    record_with_map(u, text)
    assert counts(u) == {"one two": 128, "three": 128}
    assert u.run("report").stderr == ""


def test_only_the_addresses_with_two_names_are_uncertain(u):
    record_with_map(u, "40000000 800 old\n40000700 900 new\n")
    assert counts(u) == {"old": 112, "old" + MARK: 16, "new": 128}
    assert "--perf-prof" in u.run("report").stderr


@needs_perf
@pytest.mark.slow
def test_of_overlapping_entries_the_one_that_perf_takes_is_chosen(u):
    chance = random.Random(1)
    entries = [
        (CODE + chance.randrange(4096), chance.randrange(1, 90), f"code{i}") for i in range(300)
    ]
    (u.dir / "map").write_text("".join(f"{at:x} {size:x} {name}\n" for at, size, name in entries))
    flags = ["-e", "page-faults", "-c", 1, "-d", "-N", "-o", "perf.data"]
    path = map_of(perf(u, "record", *flags, u.compile("jit.c", "jit"), "map", "map"))
    try:
        lines = [
            line.split()
            for line in perf(u, "script", "-i", "perf.data", "-F", "ip,sym").splitlines()
        ]
        ours = {int(s["ip"], 16): s["sym"] for s in u.samples("perf.data", *COUNTED)}
    finally:
        path.unlink()
    theirs = {int(line[0], 16): line[1] for line in lines}
    assert len(ours) == 256 and sum(MARK in (name or "") for name in ours.values()) > 100
    for ip, name in ours.items():
        claims = {name for at, size, name in entries if at <= ip < at + size}
        allowed = claims & {theirs[ip]} or claims  # perf's search can miss them all
        assert name in ({n + MARK * (len(claims) > 1) for n in allowed} or {None})


@pytest.mark.parametrize("way", ["stored", "not stored", "packed"])
def test_a_jitdump_names_an_address_by_the_time(u, way):
    flags = [] if way == "stored" else ["--no-symbols"]
    pid = int(u.run("record", *flags, u.compile("jit.c", "jit"), "dump").stdout)
    if way == "packed":
        u.run("pack")
    if way != "not stored":
        (u.dir / f"jit-{pid}.dump").unlink()
    assert counts(u) == {"first": 30, "second": 25}
    assert u.run("report").stderr == ""


def test_a_jitdump_that_is_gone_is_named(u):
    pid = int(u.run("record", "--no-symbols", u.compile("jit.c", "node"), "dump").stdout)
    (u.dir / f"jit-{pid}.dump").unlink()
    said = u.run("report").stderr
    assert f"jit-{pid}.dump" in said and "--perf-prof" not in said


def test_a_jitdump_that_was_cut_short_gives_what_it_has(u):
    pid = int(u.run("record", "--no-symbols", u.compile("jit.c", "jit"), "dump").stdout)
    dump = u.dir / f"jit-{pid}.dump"
    whole = dump.read_bytes()
    dump.write_bytes(whole[: whole.index(b"never run") - 70])
    assert counts(u) == {"first": 30, "second": 20, None: 5}


@pytest.mark.parametrize(
    ("runtime", "flag"), [("node", "--perf-basic-prof"), ("libjvm.so", "-XX:+DumpPerfMapAtExit")]
)
def test_a_runtime_without_names_is_told_its_flags(u, runtime, flag):
    u.run("record", u.compile("jit.c", runtime), "map")
    assert flag in u.run("report").stderr


@pytest.mark.slow
def test_python_is_told_its_flag(u):
    u.run("record", "/usr/bin/python3", "-c", "x = [(i, i) for i in range(300000)]")
    assert "-X perf" in u.run("report").stderr


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
def test_node(u, flag):
    script = """const kept = [];
        function fillObjects() { for (let i = 0; i < 400000; i++) kept.push({ i, j: i }); }
        function fillBuffers() {
            for (let i = 0; i < 30; i++) {
                const b = new Uint8Array(1 << 20);
                for (let j = 0; j < b.length; j += 4096) b[j] = 1;
                kept.push(b);
            }
        }
        fillObjects(); fillBuffers(); console.log(String(process.pid));"""
    done = u.run("record", "-g", "node", flag, "--interpreted-frames-native-stack", "-e", script)
    map_of(done.stdout).unlink(missing_ok=True)
    folded = u.run("export", "-f", "folded", "-o", "-").stdout
    assert "fillObjects" in folded and "fillBuffers" in folded
    assert flag == "--perf-basic-prof" or MARK not in folded
