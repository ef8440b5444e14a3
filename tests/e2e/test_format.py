"""The specification is enough to read what umrec writes."""

import reference_reader as ref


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
