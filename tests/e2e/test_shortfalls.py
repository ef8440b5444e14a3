"""Nothing says "none lost" while samples are unaccounted for, or events were multiplexed."""

import struct

import gpu
import pytest
import reference_reader as ref
from harness import assert_balanced, needs_root
from test_limits import FIELDS, NO_CPU, START, chunk, field, samples

SECOND, SIDEBAND = 10**9, 2
FINISHED = field(1, START + SECOND) + field(8, 1)
PIPELINE = ("sh", "-c", "yes | head -c 2M | cat >/dev/null")


def write_recording(u, kind, *cpus):
    """One event of that perf type, with ten samples. A CPU is (the event's entry, side-band's)."""
    events = b""
    for name, its_kind, role in ((b"event", kind, 0), (b"side-band", 1, SIDEBAND)):
        attr = struct.pack("<IIQQQ96x", its_kind, 128, 2, 1, FIELDS)
        events += field(12, field(1, name) + field(2, attr) + field(3, role))
    listed = b"".join(field(13, field(1, cpu) + field(4, 1)) for cpu in range(len(cpus)))
    data = chunk(ref.META, field(9, START) + events + listed, stream=NO_CPU) + samples(10)
    for cpu, entries in enumerate(cpus):
        ledger = b"".join(field(1, field(1, i) + entry) for i, entry in enumerate(entries))
        data += chunk(ref.LEDGER, ledger + field(3, 1), stream=cpu)
    (u.dir / "umrec.data").write_bytes(data + chunk(ref.STATUS, FINISHED, stream=NO_CPU))


def times(enabled, running):
    return field(9, int(enabled * SECOND)) + field(10, int(running * SECOND))


def texts(u):
    """What `stats` of one file and of two, `report` and the page say."""
    u.run("export", "-o", "page.html")
    (u.dir / "copy.data").write_bytes((u.dir / "umrec.data").read_bytes())
    commands = (["stats"], ["stats", "umrec.data", "copy.data"], ["report"])
    return [u.run(*c).stdout for c in commands] + [(u.dir / "page.html").read_text()]


@pytest.mark.parametrize(
    "cpus,percent",
    [
        ([(times(1, 0.5), times(1, 1)), (times(1, 0.5), times(1, 1))], 50),
        ([(times(1, 0.25), times(1, 0.25)), (times(1, 0.75), times(1, 0.75))], 100),
        ([(times(1, 0.125), times(1, 0.25)), (times(1, 0.375), times(1, 0.75))], 50),
        ([(times(1, 0.25), times(1, 0.25)), (times(0, 0), times(1, 0.75))], 100),
        ([(times(0.5, 0.5), times(1, 1)), (times(0.5, 0), times(1, 0))], 100),
    ],
    ids=["whole CPUs", "a task moves", "it moves and waits", "one kind of core", "turned off"],
)
def test_multiplexing(u, cpus, percent):
    write_recording(u, 0, *cpus)
    stats = u.stats()
    assert stats["complete"] and stats["multiplexed"] == (percent < 100)
    assert stats["events"][0]["running_percent"] == percent
    said = texts(u)
    assert {"had a counter for 50" in text for text in said} == {percent < 100}
    assert ("none lost" in said[2]) == ("Loss      none" in said[0]) == (percent == 100)


def test_samples_that_were_counted_and_never_came(u):
    write_recording(u, 1, (field(2, 25), b""))
    assert u.stats()["unaccounted_samples"] == 15
    said = texts(u)
    assert all("samples unaccounted for" in text for text in said)
    assert "Loss      none" not in said[0] and "none lost" not in said[2]


@gpu.needs_toolkit
@pytest.mark.parametrize("view", ["--um", "--gpu"])
def test_the_gpu_views_say_what_the_cpu_lacks(u, view):
    write_recording(u, 1, (field(2, 25), b""))
    (u.dir / "umrec.data").rename(u.dir / "short.data")
    gpu.record(u, gpu.ping_pong())
    assert "none lost" in u.run("report", view).stdout
    said = u.run("report", view, "umrec.data", "short.data").stdout
    assert "none lost" not in said and "15 samples unaccounted for" in said


@needs_root
def test_the_wake_ups_of_sched_balance(u):
    said = u.run("record", "--sched", "--", *PIPELINE).stderr
    assert "none lost" in said and "unaccounted" not in said
    events = u.stats()["events"]
    [waking] = [e for e in events if e["name"] == "sched:sched_waking"]
    assert waking["counted"] == waking["samples"] > 10


@needs_root
def test_the_closing_lines_agree_with_the_ledger(u):
    """Recent kernels count a task's own sched_waking for the woken task too."""
    flags = ("--fail-on-loss", "-e", "sched:sched_waking")
    done = u.run("record", *flags, "--", *PIPELINE)
    said, stats = done.stderr, u.stats()
    if stats["unaccounted_samples"]:
        assert "none lost" not in said
        assert f"has {stats['unaccounted_samples']:,} samples unaccounted" in said
    else:
        assert_balanced(stats)
