"""A small file cannot make its reader hold or do much, and large real ones still open."""

import ctypes
import os
import resource
import struct

import pytest
import reference_reader as ref
from harness import SANITIZED

KIB, MIB = 1 << 10, 1 << 20
NO_CPU, START = 0xFFFFFFFF, 10**12
VIEWS = (["stats"], ["script"], ["report"], ["export", "--format", "perf", "-o", "out"])
FIELDS, DUMPS = ref.IP | ref.TID | ref.TIME, ref.IP | ref.TID | ref.TIME | ref.STACK_USER
LOST, COMM, FORK, SAMPLE, ATTR, ROUND, ID_INDEX, FEATURE, COMPRESSED = (
    2,
    3,
    7,
    9,
    64,
    68,
    69,
    80,
    81,
)

zstd = ctypes.CDLL("libzstd.so.1").ZSTD_compress
zstd.restype, zstd.argtypes = ctypes.c_size_t, [*ref.unzstd.argtypes, ctypes.c_int]


def compress(data):
    out = ctypes.create_string_buffer(len(data) + KIB)
    return ctypes.string_at(out, zstd(out, len(out), data, len(data), 6))


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(tag, value):
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def header(kind, payload, decoded, *, stream=0, times=(START, START), **more):
    counts = more.get("counts", {})
    data = ref.MAGIC + struct.pack("<HHBBHQII", 1, 96 + 8 * len(counts), kind, 2, 1, 1, stream, 0)
    data += struct.pack("<QQQ", *times, more.get("disorder", 0))
    data += struct.pack("<IIQ", more.get("records", 0), len(counts), more.get("raw", 0))
    data += struct.pack("<IIQ", more.get("size", len(payload)), decoded, checksum(payload))
    data += b"".join(struct.pack("<II", *count) for count in counts.items())
    return data + struct.pack("<Q", checksum(data))


def checksum(data):
    return ref.xxh3(data, len(data))


def chunk(kind, *columns, **more):
    payload = b""
    for column in columns:
        stored = min(column, compress(column), key=len)
        payload += struct.pack("<II", len(column), len(stored)) + stored
    return header(kind, payload, sum(map(len, columns)), **more) + payload


def attr(fields):
    return struct.pack("<IIQQQ96x", 1, 128, 2, 1, fields)


def meta(events=1, cpus=1, fields=FIELDS, more=b""):
    text = field(9, START) + field(12, field(1, b"page-faults") + field(2, attr(fields))) * events
    text += b"".join(field(13, field(1, cpu) + field(4, 1)) for cpu in range(cpus))
    return chunk(ref.META, text + more, stream=NO_CPU)


def samples(count, time=START, step=0, dump_words=None, **more):
    """`step` ns apart. Each has an empty dump of `dump_words`, if that is given."""
    body, size = b"", 32
    if dump_words:
        body = b"\0" + varint(dump_words) + varint(8 * dump_words) + b"\0\0"
        size += 8 * dump_words + 16
    # The interval is foretold by the lesser of the last two.
    first = [time, step, step - min(time, step)]
    times = b"".join(varint(2 * t) for t in first[:count]) + bytes(max(count - 3, 0))
    sound = {"records": count, "raw": size * count, "counts": {0: count}}
    sound["times"] = (time, time + step * (count - 1))
    return chunk(ref.SAMPLES, (b"\0" + body) * count, times, **{**sound, **more})


def sideband(records, **more):
    sound = {"records": len(records), "raw": sum(map(len, records))}
    times = varint(2 * START) + bytes(len(records) - 1)
    columns = (b"\2" * len(records), times, b"", b"", b"", b"", b"".join(records))
    return chunk(ref.SIDEBAND, *columns, **{**sound, **more})


def record(kind, body=b""):
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def perf_pipe(*records, fields=FIELDS):
    return b"PERFILE2" + struct.pack("<Q", 16) + record(ATTR, attr(fields)) + b"".join(records)


def perf_compressed(data):
    packed = compress(data)
    return b"".join(record(COMPRESSED, packed[i : i + 60000]) for i in range(0, len(packed), 60000))


def perf_sample(time=START, cpu=None):
    where = b"" if cpu is None else struct.pack("<Q", cpu)
    return record(SAMPLE, struct.pack("<QIIQ", 0x1000, 1, 1, time) + where)


def cap_memory():
    """A sanitizer reserves terabytes, so there only the verdicts are tested."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def read(u, data, *args, **options):
    (u.dir / "umrec.data").write_bytes(data)
    return u.run(*args, preexec_fn=cap_memory, **options)


def count_in_order(u, data):
    """Decodes every record in time order. Returns how many samples there were."""
    done = read(u, data, "report", "--sort", "object", "--csv")
    assert "damaged" not in done.stderr
    names, *rows = (line.split(",") for line in done.stdout.splitlines())
    return sum(int(row[names.index("samples")]) for row in rows)


def many_gaps():
    return meta() + chunk(ref.LEDGER, field(2, b"") * 65536) * 200


def many_clients():
    ledgers = (b"".join(field(1, field(1, 64 * i + j)) for j in range(64)) for i in range(3000))
    return meta() + b"".join(chunk(ref.CLIENT_LEDGER, ledger) for ledger in ledgers)


def many_client_gaps():
    ledgers = (
        b"".join(field(1, field(1, 64 * i + j) + field(12, b"") * 64) for j in range(64))
        for i in range(400)
    )
    return meta() + b"".join(chunk(ref.CLIENT_LEDGER, ledger) for ledger in ledgers)


def many_accounts():
    entries = b"".join(field(1, field(1, event)) for event in range(1024))
    return meta() + b"".join(chunk(ref.LEDGER, entries, stream=cpu) for cpu in range(2000))


def many_parts():
    padding = field(5, b"x" * (3 * MIB))
    return b"".join(meta(more=field(33, part) + padding) for part in range(1, 40))


def nested_headers():
    return meta() + header(ref.SAMPLES, b"", 0, size=4 * MIB) * 40000 + bytes(4 * MIB)


def many_perf_ids():
    def index(first):
        entries = (struct.pack("<QQQQ", id_, 0, 0, 0) for id_ in range(first, first + 2000))
        return record(ID_INDEX, struct.pack("<Q", 2000) + b"".join(entries))

    return perf_pipe(perf_compressed(b"".join(map(index, range(0, 2_200_000, 2000)))))


PAST_A_LIMIT = {
    "payload": (lambda: meta() + header(2, b"", 0, size=2**32 - 1), "bytes in one chunk"),
    "decoded": (lambda: meta() + header(2, b"", 4 * MIB + 1), "bytes in one chunk"),
    "events": (lambda: meta(events=1025), "1,024 events"),
    "cpus": (lambda: meta(cpus=8193), "8,192 cpus"),
    "events on cpus": (lambda: meta(events=1024, cpus=8192), "pairs of an event and a CPU"),
    "accounts": (many_accounts, "pairs of an event and a CPU"),
    "gaps in a chunk": (lambda: meta() + chunk(5, field(2, b"") * 65537), "65,536 gaps"),
    "problems": (lambda: meta() + chunk(9, field(1, field(13, b"") * 17)), "16 problems"),
    "gaps": (many_gaps, "gaps in"),
    "clients": (many_clients, "clients in"),
    "gaps of clients": (many_client_gaps, "gaps in"),
    "parts": (many_parts, "bytes of metadata"),
    "names": (lambda: meta() + chunk(7, field(5, field(2, 1)) * 65536) * 900, "ledgers and names"),
    "claimed records": (lambda: meta() + samples(1, records=2**32 - 1), "records in"),
    "samples": (lambda: meta() + samples(2_000_000) * 100, "records in"),
    "client records": (lambda: meta() + chunk(8, bytes(32768), records=16384) * 999, "records in"),
    "side-band": (lambda: meta() + sideband([record(FORK, bytes(24))] * 99999) * 9, "side-band"),
    "columns": (lambda: meta() + chunk(2, bytes(4 * MIB)) * 99, "bytes of decompressed"),
    "dumps": (lambda: meta(fields=DUMPS) + samples(99999, dump_words=8000), "bytes of decoded"),
    "overlap": (lambda: meta() + samples(2, step=9) * 20000, "overlap in time"),
    "overlap of dumps": (lambda: meta(fields=DUMPS) + samples(1, dump_words=1) * 2000, "overlap"),
    "nested headers": (nested_headers, "checksums that fail"),
    "nested magic": (lambda: meta() + (ref.MAGIC + b"\1\0\xff\xff") * 99999, "checksums that fail"),
    "perf events": (lambda: perf_pipe(record(ATTR, attr(FIELDS)) * 1024), "1,024 events"),
    "perf cpus": (lambda: perf_pipe(record(FEATURE, struct.pack("<QII", 7, 8193, 1))), "CPUs"),
    "perf ids": (many_perf_ids, "event ids"),
    "perf records": (lambda: perf_pipe(perf_compressed(perf_sample() * MIB) * 999), "records in"),
    "perf bytes": (
        lambda: perf_pipe(perf_compressed(record(ROUND, bytes(65000)) * 500) * 999),
        "bytes of decompressed",
    ),
    "perf gaps": (lambda: perf_pipe(perf_compressed(record(LOST, bytes(16)) * MIB)), "gaps in"),
}
LARGE = {"perf ids", "perf records", "perf gaps", "accounts"}
LARGE_MARKS = (pytest.mark.slow, pytest.mark.asan)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=LARGE_MARKS if n in LARGE else ()) for n in PAST_A_LIMIT]
)
def test_a_file_past_a_limit_is_refused_with_cause_and_remedy(u, name):
    make, cause = PAST_A_LIMIT[name]
    data = make()
    assert len(data) < 10 * MIB
    for view in VIEWS:
        done = read(u, data, *view, status=1)
        assert cause in done.stderr and "UMREC_LIMITS=off" in done.stderr, done.stderr
        assert len(done.stderr.splitlines()) == 1 and not done.stdout


def test_so_is_a_pipe(u):
    done = u.run("script", "-", input=many_gaps(), text=False, status=1, preexec_fn=cap_memory)
    assert b"is past a limit" in done.stderr


def test_a_trusted_file_may_pass_the_limits(u):
    data = meta() + samples(1_500_000, step=1) * 2
    read(u, data, "stats", status=1)
    done = read(u, data, "report", "--sort", "event", env={**os.environ, "UMREC_LIMITS": "off"})
    assert "3,000,000" in done.stdout


@pytest.mark.parametrize(
    "lie",
    [
        samples(9, step=5, times=(START, START + 5)),
        samples(9, times=(START + 1, START + 1)),
        samples(9, raw=32),
        chunk(3, b"\0", varint(2 * START), records=1, raw=32),
        chunk(8, b"\4\0", varint(2 * START + 2), records=1),
        chunk(8, b"\6\0", varint(2 * START), records=1),
    ],
    ids=["later", "earlier", "larger", "sample in side-band", "later client", "unannounced kernel"],
)
def test_a_header_cannot_hide_what_its_chunk_holds(u, lie):
    ledger = chunk(ref.CLIENT_LEDGER, field(1, field(14, 1 << 4)))
    assert "is damaged" in read(u, meta() + ledger + lie, "script").stderr
    assert "is damaged" in u.run("export", "-o", "page.html").stderr


@pytest.mark.parametrize("role", range(8))
def test_a_fault_event_may_claim_any_role(u, role):
    """One that is not shown is freed at once, and ASan sees it if it waits for a completion."""
    events = [field(2, attr(FIELDS)) + field(3, each) for each in (role, 1)]
    data = chunk(ref.META, b"".join(field(12, event) for event in events)) + samples(999, step=1)
    done = read(u, data, "script", "--json")
    assert len(done.stdout.splitlines()) == (0 if role in (3, 4) else 999)


def test_disorder_takes_bounded_room(u):
    bomb = samples(4000, step=1, dump_words=8000, disorder=10**9)
    # Unknown chunks make the file large enough to have this many bytes of records.
    data = meta(fields=DUMPS) + chunk(99, os.urandom(32 * KIB)) + bomb * 6
    done = read(u, data, "report", "--sort", "object")
    assert "24,000" in done.stdout and "out of time order" in done.stderr


def test_a_long_line_of_forks_is_followed_only_so_far(u):
    def maps(pid, start, name):
        return record(1, struct.pack("<IIQQQ8s", pid, pid, start, 4096, 0, name))

    def fork(parent):
        return record(FORK, struct.pack("<IIIIQ", parent + 1, parent, parent + 1, parent, 0))

    def sample(pid, ip):
        return record(SAMPLE, struct.pack("<QIIQ", ip, pid, pid, START))

    family = [maps(1, 0x1000, b"/first"), *map(fork, range(1, 300))]
    data = perf_pipe(sample(999, 0), *family, sample(257, 0x1000), sample(258, 0x1000))
    (u.dir / "umrec.data").write_bytes(data)
    assert [s["dso"] for s in u.samples() if s["pid"] != 999] == ["/first", None]


@pytest.mark.parametrize("dump_words", [None, 1024])
def test_600_streams_open(u, dump_words):
    data = meta(cpus=600, fields=DUMPS if dump_words else FIELDS)
    rename = record(COMM, struct.pack("<II8s", 1, 1, b"name"))
    for cpu in range(600):
        data += samples(40, step=1000, dump_words=dump_words, stream=cpu)
        data += sideband([rename] * 2, stream=cpu, times=(START, START + 40000))
    assert count_in_order(u, data) == 600 * 40


def test_600_cpus_of_perf_data_open(u):
    records = (perf_sample(START + i, i % 600) for i in range(60000))
    assert count_in_order(u, perf_pipe(*records, fields=FIELDS | ref.CPU)) == 60000


@pytest.mark.slow
def test_a_day_with_a_gap_each_second_opens(u):
    def second(time):
        gap = field(2, field(2, time) + field(3, time + 9) + field(4, 1))
        return samples(30, time, step=10**7) + chunk(ref.LEDGER, gap, times=(time, time))

    data = meta() + b"".join(map(second, range(START, START + 86400 * 10**9, 10**9)))
    assert count_in_order(u, data) == 86400 * 30
    assert len(u.stats()["gaps"]) == 86400


@pytest.mark.parametrize("flags", ["-z19", "-z19 --call-graph dwarf,65528"])
@pytest.mark.slow
def test_the_most_regular_real_recording_is_well_within_the_limits(u, flags):
    u.record(*flags.split(), workload="faultstorm 1 20000 5")
    stats = u.stats()
    assert stats["samples"] > 1000
    assert stats["samples"] < 16 * stats["file_bytes"] / 4
    assert stats["raw_bytes"] < 65536 * stats["file_bytes"] / 2
