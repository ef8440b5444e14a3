"""A fault has one latency in every view, however slow it was."""

import struct

import pytest
import reference_reader as ref
from test_limits import NO_CPU, SAMPLE, START, chunk, field, record, varint

FAULT, COMPLETION, SECOND = 0, 1, 10**9


def latencies(u, *flags):
    """The sum of the latencies: read in parallel, grouped in time order, and printed."""
    lists = (u.rows("--sort", "tid", *flags), u.rows("--sort", "object", *flags), u.samples(*flags))
    return [sum(row.get("latency_ns") or 0 for row in rows) for rows in lists]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--populated"]])
def test_a_fault_that_outlasts_the_queue_of_later_records(u, flags):
    program = u.compile("slow_fault.c", "slow", "-O1", "-pthread")
    done = u.run("record", *flags, "--call-graph", "dwarf,32768", "-m", "64M", program, 3000)
    assert u.stats()["raw_bytes"] > 90 << 20
    assert len(set(latencies(u))) == 1
    [slow] = u.samples("--addr", done.stdout.strip())
    # One of the main thread's faults before or after it may be preempted for longer still.
    meanwhile = [s for s in u.samples("--tid", slow["pid"]) if s["time"] > slow["time"]][:2500]
    assert slow["time"] + slow["latency_ns"] > meanwhile[-1]["time"]
    assert slow.get("populated_source") != "unknown"
    assert not [r for r in u.script() if r["type"] == "completion"]


def write_faults(u, *steps):
    """Each step is (seconds, event, thread), and gets a chunk of its own."""
    events = b""
    for name, config, role in ((b"page-faults", 2, 0), (b"minor-faults", 5, 1)):
        attr = struct.pack("<IIQQQ96x", 1, 128, config, 1, ref.IP | ref.TID | ref.TIME | ref.ADDR)
        events += field(12, field(1, name) + field(2, attr) + field(3, role))
    data = chunk(ref.META, field(9, START) + events + field(13, field(4, 1)), stream=NO_CPU)
    for seconds, event, tid in steps:
        time = START + seconds * SECOND
        sample = record(SAMPLE, struct.pack("<QIIQQ", 0x1000, 1, tid, time, tid << 12))
        columns = (b"\3" + varint(event), varint(2 * time), b"", b"", b"", b"", sample)
        about = {"records": 1, "raw": len(sample), "counts": {event: 1}, "times": (time, time)}
        data += chunk(ref.SAMPLES, *columns, **about)
    (u.dir / "umrec.data").write_bytes(data)


def test_a_fault_that_ends_long_after_the_range_of_time(u):
    others = [(second, second % 2, 2) for second in range(10, 100)]
    write_faults(u, (1, FAULT, 1), *others, (101, COMPLETION, 1))
    assert latencies(u, "--time", "0,2") == [100 * SECOND] * 3
    assert latencies(u) == [145 * SECOND] * 3
