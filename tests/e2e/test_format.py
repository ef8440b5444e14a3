"""The specification is enough to read what umrec writes."""

import collections
import struct

import pytest
import reference_reader as ref
from harness import ROOT

GOLDEN = ROOT / "tests/golden"


def test_a_reader_written_from_the_specification_agrees(u):
    secret = "text-that-lives-on-the-stack"
    u.run(
        "record",
        "--call-graph",
        "dwarf,16384",
        "sh",
        "-c",
        f"{u.workload} faultstorm 2 200 1; ls",
        env={"A": secret, "PATH": "/usr/bin:/bin"},
    )
    theirs = ref.read_samples((u.dir / "umrec.data").read_bytes())
    theirs = sorted(
        (s for s in theirs if s["event"] == "page-faults"), key=lambda s: (s[ref.TIME], s[ref.TID])
    )
    ours = sorted(u.samples(), key=lambda s: (s["time"], s["tid"]))
    assert len(ours) == len(theirs) > 400
    for one, other in zip(ours, theirs):
        assert (one["time"], one["pid"] | one["tid"] << 32) == (other[ref.TIME], other[ref.TID])
        assert (int(one["ip"], 16), int(one["addr"], 16)) == (other[ref.IP], other[ref.ADDR])
        assert [int(value, 16) for value in one["regs"].values()] == other[ref.REGS_USER]
        assert one["stack_bytes"] == len(other[ref.STACK_USER])
    assert any(secret.encode() in s[ref.STACK_USER] for s in theirs)


def double(bits):
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def marker_as_script_shows_it(values, strings):
    kind, scope, number, _, _, types, *bits = values
    name, category, track, *rest = (s.decode() for s in [*strings, *[b""] * 19])
    shown = {"type": "marker", "kind": ["begin", "end", "instant", "counter", "slice"][kind - 1]}
    shown["scope"] = ["thread", "process", "recording", "track"][scope]
    args = {}
    for i in (i for i in range(8) if types >> 4 * i):
        key, arg_type = rest.pop(0), types >> 4 * i & 15
        signed = bits[i] - (bits[i] >> 63 << 64)
        args[key] = rest.pop(0) if arg_type == 3 else double(bits[i]) if arg_type == 2 else signed
    optional = {"name": name, "category": category, "track": scope == 3 and track, "args": args}
    shown |= {key: value for key, value in optional.items() if value}
    if kind == 4:
        shown["value"] = double(number)
    return shown | ({"duration_ns": number} if kind == 5 else {})


def as_script_shows_it(record):
    v = record.values
    if record.type in (2, 3):
        shown = {"type": "alloc" if record.type == 2 else "free"}
        shown |= {"duration_ns": v[1], "addr": hex(v[2])}
        return shown | ({"size": v[3]} if record.type == 2 else {})
    if record.type == 4:
        return marker_as_script_shows_it(v, record.strings)
    if record.type == 5:
        kind = ["htod", "dtoh", "cpu_fault", "gpu_fault"][v[0] - 1]
        amount = {"cpu_fault": {"ip": hex(v[3])}, "gpu_fault": {"groups": v[3]}}
        shown = {"kind": kind, "duration_ns": v[1], "addr": hex(v[2])}
        return shown | amount.get(kind, {"bytes": v[3]})
    if record.type == 6:
        shown = {"kind": "kernel", "duration_ns": v[0], "stream": v[3], "correlation": v[4]}
        return shown | {"grid": "{}x{}x{}".format(*v[5:8]), "name": record.strings[0].decode()}
    if record.type == 8:
        return {"kind": "prefetch", "duration_ns": v[0], "addr": hex(v[1]), "bytes": v[2]}
    assert record.type == 10
    return {"kind": "driver", "prefetch_threshold": v[1], "assumed": bool(v[3])}


def assert_clients_agree(u, path):
    """Returns the records."""
    data = path.read_bytes()
    theirs = sorted(ref.read_client_records(data), key=lambda r: r.time)
    ours = [r for r in u.script(path) if r["type"] in ("alloc", "free", "marker", "gpu")]
    assert len(ours) == len(theirs) > 0
    by_moment = collections.defaultdict(list)
    for shown in ours:
        by_moment[shown["time"], shown["pid"], shown["tid"]].append(shown)
    for record in theirs:
        shown = by_moment[record.time, record.pid, record.tid or record.pid]
        expected = as_script_shows_it(record)
        same = [s for s in shown if expected.items() <= s.items()]
        assert same, (expected, shown)
        shown.remove(same[0])
        if "stack" in same[0]:
            # An inlined function repeats its caller's address.
            assert {int(frame["ip"], 16) for frame in same[0]["stack"]} == set(record.frames)
    accounts = [[ref.number(a, tag) for tag in (3, 5, 6)] for a in ref.read_client_accounts(data)]
    assert sorted(accounts) == sorted(
        [c["pid"], c["records"], c["dropped"]] for c in u.stats(path)["clients"]
    )
    return theirs


def test_it_agrees_on_what_clients_record(u):
    program = u.compile("export_scenes.c", "scenes", "-g", "-pthread")
    u.run("record", "--alloc", "sh", "-c", f"{program} names 20000; {program} nested")
    records = assert_clients_agree(u, u.dir / "umrec.data")
    assert len(records) > 16384 and any(record.frames for record in records)


@pytest.mark.parametrize("name", ["allocations", "markers", "cuda", "later-part", "flight"])
def test_it_agrees_on_the_golden_clients(u, name):
    assert_clients_agree(u, GOLDEN / f"{name}.data")


@pytest.mark.parametrize("name", ["zstd", "loss", "pauses", "later-part", "flight", "packed"])
def test_it_agrees_on_the_golden_counts(u, name):
    data, events = (
        (GOLDEN / f"{name}.data").read_bytes(),
        u.stats(GOLDEN / f"{name}.data")["events"],
    )
    counted = ref.read_counted(data)
    samples = collections.Counter(sample["event"] for sample in ref.read_samples(data))
    assert samples["page-faults"] > 0
    for event in events:
        name = event["name"]
        assert (event["counted"], event["samples"]) == (counted[name], samples[name])
