"""What perf.data holds beside its samples survives an import and an export."""

import json
import re
import struct

import pytest
from harness import SAMPLES, needs_perf, needs_root, needs_samples, perf
from test_limits import ATTR, FIELDS, SAMPLE, START, perf_pipe, perf_sample, record

RAW, KERNEL_MODE, TRACING_DATA, AUXTRACE, LOST_SAMPLES = 1 << 10, 1, 66, 71, 13
FORMAT = b"""name: tick
ID: 77
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:short count;\toffset:2;\tsize:2;\tsigned:1;

print fmt: "count=%d", REC->count
"""


def with_misc(misc, data):
    return data[:4] + struct.pack("<H", misc) + data[6:]


def kernel_mapping(start, length, name):
    body = struct.pack("<iIQQQ", -1, 0, start, length, 0) + name.encode()
    return with_misc(KERNEL_MODE, record(1, body + bytes(8 - len(body) % 8)))


def test_a_kernel_module_keeps_its_samples(u):
    text, modules = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
    names = ["/lib/modules/6.1.0/a.ko", "/lib/modules/6.1.0/b.ko.xz", "[c]"]
    records = [kernel_mapping(text, 2**64 - 1 - text, "[kernel.kallsyms]_text")]
    records += [kernel_mapping(modules + 4096 * i, 4096, name) for i, name in enumerate(names)]
    for ip in [text, modules, modules + 4096, modules + 8192, modules + 12288]:
        records.append(
            with_misc(KERNEL_MODE, record(SAMPLE, struct.pack("<QIIQ", ip, 1, 1, START)))
        )
    (u.dir / "umrec.data").write_bytes(perf_pipe(*records))
    u.run("export", "-o", "again.data")
    for path in ("umrec.data", "again.data"):
        assert [s["dso"] for s in u.samples(path)] == [
            "[kernel.kallsyms]",
            *names,
            "[kernel.kallsyms]",
        ]


def tracing_data(padding):
    data = b"\x17\x08Dtracing0.5\0\0\x08" + struct.pack("<I", 4096)
    data += b"header_page\0" + struct.pack("<Q", padding) + bytes(padding)
    data += b"header_event\0" + struct.pack("<QII", 0, 0, 1)
    data += b"clock\0" + struct.pack("<IQ", 1, len(FORMAT)) + FORMAT + bytes(8)
    return data + bytes(-len(data) % 8)


def long_record(kind, body):
    """simpleperf keeps the high half of the size in misc."""
    return struct.pack("<IHH", kind, (8 + len(body)) >> 16, (8 + len(body)) & 0xFFFF) + body


def sized(data):
    return struct.pack("<I", len(data)) + data + bytes(4)


def write_tick(u, carrier):
    attr = record(ATTR, struct.pack("<IIQQQ96x", 2, 128, 77, 1, FIELDS | RAW))
    sample = record(SAMPLE, struct.pack("<QIIQIHh", 0x1000, 1, 1, START, 4, 77, -5))
    (u.dir / "umrec.data").write_bytes(
        b"PERFILE2" + struct.pack("<Q", 16) + attr + carrier + sample
    )


def in_pieces(whole):
    pieces = [long_record(32772, whole[i : i + 60000]) for i in range(0, len(whole), 60000)]
    return b"".join(pieces) + long_record(32773, b"")


@pytest.mark.parametrize(
    "carrier",
    [
        record(TRACING_DATA, struct.pack("<II", len(tracing_data(300000)), 0))
        + tracing_data(300000),
        record(TRACING_DATA, sized(tracing_data(0))),
        long_record(32777, sized(tracing_data(70000))),
        in_pieces(long_record(32777, sized(tracing_data(200000)))),
    ],
    ids=["perf", "old simpleperf", "simpleperf", "simpleperf in pieces"],
)
def test_tracing_data_names_a_tracepoint_and_decodes_it(u, carrier):
    write_tick(u, carrier)
    assert u.stats()["complete"]
    assert [(s["event"], s["fields"]) for s in u.samples()] == [("clock:tick", {"count": -5})]


def test_a_damaged_format_costs_only_the_fields(u):
    data = tracing_data(0).replace(b"short count;", b"char cc[\xc36];")
    write_tick(u, record(TRACING_DATA, sized(data)))
    assert [(s["event"], s.get("fields")) for s in u.samples()] == [("clock:tick", None)]


@needs_perf
def test_perf_keeps_the_frames_of_a_cut_stack(u):
    user, cut, callchain = 2**64 - 512, 2**64 - 4000, 1 << 5
    body = struct.pack("<QIIQQ4Q", 0x1000, 1, 1, START, 4, user, 0x1000, 0x2000, cut)
    sample = with_misc(2, record(SAMPLE, body))
    (u.dir / "umrec.data").write_bytes(perf_pipe(sample, fields=FIELDS | callchain))
    u.run("export", "-o", "perf.data")
    assert perf(u, "script", "-F", "ip").split() == ["1000", "2000"]
    assert u.run("script", "-F", "ip,sym").stdout.split()[-1] == "[cut]"


def test_aux_data_is_reported(u):
    trace = record(AUXTRACE, struct.pack("<Q32x", 5000)) + bytes(5000)
    (u.dir / "umrec.data").write_bytes(perf_pipe(trace, perf_sample()))
    done = u.run("stats", "--json")
    assert "5 kB of AUX data" in done.stderr
    assert json.loads(done.stdout)["samples"] == 1


def test_samples_that_a_filter_left_out_are_no_loss(u):
    dropped = record(LOST_SAMPLES, struct.pack("<Q", 3))
    filtered = with_misc(1 << 15, record(LOST_SAMPLES, struct.pack("<Q", 500)))
    (u.dir / "umrec.data").write_bytes(perf_pipe(perf_sample(), filtered, dropped))
    assert u.stats()["lost_samples"] == 3


@needs_perf
@needs_root
@pytest.mark.slow
@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_the_fields_of_perfs_tracepoints(u, mode):
    events = "syscalls:sys_enter_close,sched:sched_process_exec"
    with open(u.dir / "perf.data", "wb") as out:
        place = ["-o", "-"] if mode == "pipe" else ["-o", "perf.data"]
        perf(u, "record", "-N", "--no-bpf-event", *place, "-e", events, "/bin/true", stdout=out)
    fields = {s["event"]: s["fields"] for s in u.samples("perf.data")}
    assert fields["sched:sched_process_exec"]["filename"] == "/bin/true"
    assert fields["syscalls:sys_enter_close"]["fd"] >= 0


@needs_perf
@needs_root
def test_perf_decodes_the_tracepoints_and_switches_of_an_export(u):
    u.run("record", "--sched", "-e", "sched:sched_process_exec", "sh", "-c", "/bin/true; :")
    u.run("export", "-o", "perf.data")
    text = perf(u, "script", "--show-switch-events")
    assert "sched:sched_process_exec: filename=/bin/true" in text
    assert text.count("sched:sched_waking: comm=") == len(
        u.samples("--event", "sched:sched_waking")
    )
    assert text.count("PERF_RECORD_SWITCH") == sum(r["type"] == "switch" for r in u.script()) > 0
    assert [s["fields"] for s in u.samples("perf.data")] == [s["fields"] for s in u.samples()]


@needs_perf
@pytest.mark.slow
@pytest.mark.parametrize("link", [[], ["-no-pie"], ["-Wl,-z,noseparate-code"]])
def test_perf_unwinds_an_export_that_has_no_data_mappings(u, link):
    program = u.compile("spin.c", "spin", "-O2", "-fomit-frame-pointer", *link)
    u.run("record", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", program)
    u.run("export", "-o", "perf.data")
    texts = perf(u, "script", "--no-inline", "-F", "ip,sym").split("\n\n")
    stacks = [text.split()[1::2] for text in texts]
    spinning = [stack for stack in stacks if stack[:1] == ["spin"]]
    assert spinning and all(s[1] == "main" and s[-1] == "_start" for s in spinning)
    (u.dir / "spin").unlink()
    assert "perf will not unwind through it" in u.run("export", "-o", "perf.data").stderr


@needs_perf
@pytest.mark.slow
def test_an_export_keeps_samples_that_are_as_large_as_a_record_can_be(u):
    program = u.compile("nested.cc", "app", "-O2")
    u.run("record", "-e", "page-faults", "--call-graph", "dwarf,65528", "-m", "64M", program)
    assert not u.run("export", "-o", "perf.data").stderr.count("warning")
    ours = u.samples()
    assert len(perf(u, "script", "-G", "-F", "addr").split()) == len(ours) > 400
    assert [s["stack"][:4] for s in u.samples("perf.data")] == [s["stack"][:4] for s in ours]


@needs_perf
@needs_samples
def test_an_export_has_the_nodes(u):
    original = SAMPLES / "pebs-ldlat-skx-112cpu.data"
    u.run("export", original, "-o", "perf.data")
    nodes = [[cpu["node"] for cpu in u.stats(f)["per_cpu"]] for f in (original, "perf.data")]
    assert nodes[0] == nodes[1] and len(set(nodes[0])) > 1
    assert "Shared Data Cache Line Table" in perf(u, "c2c", "report", "--stdio")


@needs_perf
def test_perf_finds_the_nodes_of_this_machine_in_an_export(u):
    u.run("record", "true")
    u.run("export", "-o", "perf.data")
    assert re.search(r"node0 cpu list : \d", perf(u, "report", "--header-only", "-I"))
