"""`script --format perf` prints what the real `perf script` prints."""

import re
import struct

import pytest
from harness import SAMPLES, needs_perf, needs_root, needs_samples, perf
from test_limits import ATTR, FIELDS, SAMPLE, START, record
from test_perf_exchange import FORMAT, RAW, TRACING_DATA, sized, tracing_data


def both(u, path, *flags, theirs=None):
    """Lines of both tools. Each picks its own among the aliases in the C library and the loader."""
    texts = (
        u.run("script", "--format", "perf", "-i", path, *flags).stdout,
        perf(u, "script", "-f", "-i", theirs or path, *flags),
    )
    return [re.sub(r"\S+ (\(/\S*/(libc|ld)[-.]\S*\))", r"\1", text).split("\n") for text in texts]


@needs_perf
@pytest.mark.slow
@pytest.mark.parametrize("graph", [[], ["-g"], ["--call-graph", "dwarf"]])
def test_on_perfs_file(u, graph):
    program = u.compile("nested.cc", "app", "-O2", "-g")
    # The ring holds every dump, because perf may not get to run before the program has ended.
    event = ["-e", "page-faults:u", "-c7", "-d", "-m", "2M"]
    perf(u, "record", "-o", "perf.data", "-N", "--no-bpf-event", *event, *graph, program)
    for flags in ([], ["-F", "+pid,-period", "--ns"], ["-G"], ["-F", "sw:tid,time,ip,sym,dso"]):
        ours, theirs = both(u, "perf.data", "--no-inline", *flags)
        assert ours == theirs and sum("shop::Cart::fill" in line for line in ours) > 50
    ours, theirs = both(u, "perf.data", "-F", "comm,tid,time,event")
    assert ours == theirs


@needs_perf
@pytest.mark.slow
def test_on_a_recording_and_its_export(u):
    u.run("record", "--all-user", "-g", u.compile("nested.cc", "app", "-O0"))
    u.run("export", "-o", "perf.data")
    ours, theirs = both(u, "umrec.data", theirs="perf.data")
    assert ours == theirs and sum("shop::Cart::fill+0x" in line for line in ours) >= 400


@needs_perf
@needs_root
@pytest.mark.slow
def test_tracepoints_are_printed_by_their_formats(u):
    u.run("record", "-e", "sched:sched_process_exec,kmem:kmalloc", "/bin/true")
    u.run("export", "-o", "perf.data")
    ours, theirs = both(u, "umrec.data", theirs="perf.data")
    assert ours == theirs and any("filename=/bin/true" in line for line in ours)


@needs_perf
@needs_samples
@pytest.mark.parametrize(
    "name,flags",
    [
        ("pebs-ldlat-skx-112cpu", []),
        ("callchain-systemwide", []),
        ("hybrid-raptorlake", []),
        ("amd-384cpu-brstack", ["-F", "ip,brstack"]),
    ],
)
def test_on_files_from_real_hardware(u, name, flags):
    ours, theirs = both(u, SAMPLES / f"{name}.data", *flags)
    assert ours == theirs and len(ours) > 7


def test_the_header_and_the_fields(u):
    u.run("record", "true")
    lines = u.run("script", "--header", "-F", " TID , event").stdout.splitlines()
    assert "# cmdline : umrec record true" in lines
    samples = [line.split() for line in lines if not line.startswith("#")]
    assert samples == [[str(s["tid"]), "page-faults:"] for s in u.samples()]
    assert "no field 'ipc'" in u.run("script", "-F", "+ipc", status=2).stderr
    assert "Choose one" in u.run("script", "--json", "--header", status=2).stderr


@pytest.mark.parametrize("expression,text", [(b"REC->count", "n=0"), (b"1/REC->count", "count=0")])
def test_a_print_format_that_crashes_gives_the_fields(u, monkeypatch, expression, text):
    ending = b'"n=%d", ' + expression
    old = FORMAT[FORMAT.index(b'"count') : -1]
    data = tracing_data(0).replace(old, ending.ljust(len(old)))
    attr = record(ATTR, struct.pack("<IIQQQ96x", 2, 128, 77, 1, FIELDS | RAW))
    sample = record(SAMPLE, struct.pack("<QIIQIHh", 0x1000, 1, 1, START, 4, 77, 0))
    start = b"PERFILE2" + struct.pack("<Q", 16) + attr + record(TRACING_DATA, sized(data))
    (u.dir / "umrec.data").write_bytes(start + sample * 2)
    # A sanitizer would take the signal for itself.
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        monkeypatch.setenv(name, "handle_sigfpe=0", prepend=":")
    assert u.run("script", "-F", "trace").stdout.split() == [text] * 2
