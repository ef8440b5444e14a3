"""A second reader of recordings, written from docs/file-format.md, to keep that page true."""

import collections
import ctypes
import io
import struct

MASK = 2**64 - 1
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID = (1 << i for i in range(10))
REGS_USER, STACK_USER, IDENTIFIER = 1 << 12, 1 << 13, 1 << 16
HEAD = [IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD]
META, SAMPLES, SIDEBAND, SNAPSHOT, LEDGER, STATUS, SYMBOLS, CLIENT, CLIENT_LEDGER = range(1, 10)
MAGIC, CARRIED = b"\x89UMREC\r\n", 2

TREE_SAMPLES = 10
Chunk = collections.namedtuple("Chunk", "kind flags stream records counts columns")
ClientRecord = collections.namedtuple("ClientRecord", "type pid tid time values frames strings")

lz4 = ctypes.CDLL("liblz4.so.1")
unzstd = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
unzstd.restype, unzstd.argtypes = ctypes.c_size_t, [ctypes.c_char_p, ctypes.c_size_t] * 2
xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]


def varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 128:
        value, shift = value | (byte - 128) << shift, shift + 7
    return value | byte << shift


def unzigzag(value):
    return (value >> 1 ^ -(value & 1)) & MASK


def message(data):
    stream, fields = io.BytesIO(data), collections.defaultdict(list)
    while stream.tell() < len(data):
        key, value = varint(stream), varint(stream)
        fields[key >> 3].append(stream.read(value) if key & 7 == 2 else value)
    return fields


def columns_of(payload, codec):
    stream = io.BytesIO(payload)
    while stream.tell() < len(payload):
        decoded, stored = struct.unpack("<II", stream.read(8))
        data = stream.read(stored)
        if stored != decoded:
            out = ctypes.create_string_buffer(decoded)
            if codec == 1:
                assert lz4.LZ4_decompress_safe(data, out, stored, decoded) == decoded
            else:
                assert unzstd(out, decoded, data, stored) == decoded
            data = out.raw
        yield data


def chunks(data):
    at = 0
    while at < len(data):
        magic, version, length, kind, codec, flags, stream = struct.unpack_from(
            "<8sHHBBH8xI", data, at
        )
        records, n, size, checksum = struct.unpack_from("<II8xI4xQ", data, at + 56)
        header, payload = data[at : at + length], data[at + length : at + length + size]
        assert (magic, version) == (MAGIC, 1) and codec in (1, 2)
        assert xxh3(header, length - 8) == int.from_bytes(header[-8:], "little")
        assert xxh3(payload, size) == checksum
        counts = dict(struct.iter_unpack("<II", header[88 : 88 + 8 * n]))
        yield Chunk(kind, flags, stream, records, counts, list(columns_of(payload, codec)))
        at += length + size


def live_chunks(data):
    """Leaves out what is carried into any part but the file's first."""
    parts = set()
    for chunk in chunks(data):
        if chunk.kind == META:
            parts.add(number(message(chunk.columns[0]), 33))
        if not (chunk.flags & CARRIED and len(parts) > 1):
            yield chunk


def objects(data, kind):
    return [message(chunk.columns[0]) for chunk in live_chunks(data) if chunk.kind == kind]


def number(fields, tag):
    return fields[tag][-1] if fields[tag] else 0


class Event:
    def __init__(self, fields, sp_register):
        self.name = fields[1][0].decode()
        self.type, self.regs, self.stack = struct.unpack_from("<24xQ48xQI", fields[2][0])
        self.sp_index = bin(self.regs & ((1 << sp_register) - 1)).count("1")


class Decoder:
    def __init__(self, events, columns, has_tree):
        streams = map(io.BytesIO, columns)
        self.tags, self.times, self.masks, self.tokens, self.indexes, self.digits, self.bytes = (
            streams
        )
        self.events, self.window = events, 2048
        while self.window < max(e.stack for e in events) // 4:
            self.window *= 2
        self.event, self.stride, self.chain = 0, 0, []
        self.tree = [[]] if has_tree else None  # the chain of each node
        self.last = {IP: 0, TID: 0, TIME: 0, ADDR: 0}
        self.dictionary, self.regions = [0] * 4096, [0] * 64
        self.shadows = collections.defaultdict(lambda: [0] * self.window)
        self.slots = [([0, 0], [0] * 10, [[0] * 64 for _ in range(3)]) for _ in range(16)]

    def word(self):
        token = self.tokens.read(1)[0]
        if token < 32:
            return token
        if token < 48:
            return self.dictionary[(token - 32) * 256 + self.indexes.read(1)[0]]
        if token < 64:
            word = int.from_bytes(self.digits.read(token - 47), "little")
        else:
            region, digits = divmod(token - 64, 3)
            step = unzigzag(int.from_bytes(self.digits.read(digits + 1), "little"))
            word = (self.regions[region] + step) & MASK
        self.dictionary[(word * 0x9E3779B97F4A7C15 & MASK) >> 52] = word
        self.regions[((word >> 24) * 0x9E3779B97F4A7C15 & MASK) >> 58] = word
        return word

    def group(self, known, start, count, address):
        changed = self.masks.read(1)[0]
        if count > 8:
            changed = sum(self.masks.read(1)[0] << 8 * i for i in range(8) if changed >> i & 1)
        for i in (i for i in range(count) if changed >> i & 1):
            word, at = self.word(), address and address + 8 * i
            local = word >> 20 == at >> 20
            known[start + i] = word & ~0xFFFFF | (word + at) & 0xFFFFF if local else word
        return known[start : start + count]

    def span(self, known):
        count = varint(self.tags)
        return [w for i in range(0, count, 64) for w in self.group(known, 0, min(count - i, 64), 0)]

    def dump(self, address):
        size = varint(self.tags)
        if not size:
            return b""
        used = 8 * size - varint(self.tags)
        shadow, words = self.shadows[varint(self.tags)], []
        while len(words) < used // 8:
            at = address + 8 * len(words)
            start = at // 8 % self.window
            words += self.group(
                shadow, start, min(64, self.window - start, used // 8 - len(words)), at
            )
        return struct.pack(f"<{len(words)}Q", *words) + self.bytes.read(used % 8)

    def head(self, tag, difference):
        intervals, words, _ = self.slots[self.event % 16]
        intervals[:] = [(difference + min(intervals)) & MASK, intervals[0]]
        self.last[TIME] = (self.last[TIME] + intervals[0]) & MASK
        for bit, field in ((4, IP), (8, TID)):
            if tag & bit:
                self.last[field] = self.word()
        if tag & 16:
            self.stride = self.word() - self.last[ADDR]
        if tag & (16 | 64):
            self.last[ADDR] = (self.last[ADDR] + self.stride) & MASK
        changed = varint(self.tags) if tag & 32 else 0
        for i in (i for i in range(10) if changed >> i & 1):
            words[i] = self.word()
        return dict(self.last)

    def sample(self):
        """The next record as a dict by field, or None if it is verbatim. Knows no raw data."""
        tag = self.tags.read(1)[0]
        self.event = varint(self.tags) if tag & 1 else self.event
        difference = unzigzag(varint(self.times))
        if tag & 2:
            self.last[TIME] = (self.last[TIME] + difference) & MASK
            self.bytes.read(int.from_bytes(self.bytes.read(8)[6:], "little") - 8)
            return None
        event, spans = self.events[self.event], self.slots[self.event % 16][2]
        sample = {**self.head(tag, difference), "event": event.name}
        if event.type & CALLCHAIN:
            fresh, kept = varint(self.tags), varint(self.tags)
            if self.tree:
                self.chain = self.tree[-1 - kept // 2] if kept % 2 else self.chain[kept // 2 :]
                for _ in range(fresh):
                    self.chain = [self.word(), *self.chain]
                    self.tree.append(self.chain)
            else:
                self.chain = [self.word() for _ in range(fresh)] + self.chain[
                    len(self.chain) - kept :
                ]
            sample[CALLCHAIN] = self.chain
        if event.type & STACK_USER:
            _, *sample[REGS_USER] = self.span(spans[1])
            sample[STACK_USER] = self.dump(
                sample[REGS_USER][event.sp_index] if sample[REGS_USER] else 0
            )
        if event.type & ~sum(HEAD):
            self.span(spans[2])
        return sample


def read_samples(data):
    meta = objects(data, META)[0]
    events = [Event(message(event), meta[14][0] - 1) for event in meta[12]]
    for chunk in live_chunks(data):
        if chunk.kind not in (SAMPLES, TREE_SAMPLES):
            continue
        decoder = Decoder(events, chunk.columns, chunk.kind == TREE_SAMPLES)
        for _ in range(chunk.records):
            if sample := decoder.sample():
                sample[TIME] -= meta[9][0]
                yield sample


class ClientDecoder:
    def __init__(self, columns):
        self.tags, self.times, self.numbers, self.frames, self.texts = map(io.BytesIO, columns)
        self.pid = self.tid = self.time = 0
        self.values = collections.defaultdict(lambda: [0] * 16)
        self.known_stacks, self.known_texts = [], []

    def new_stack(self, count):
        frames = [0]
        for _ in range(count):
            frames.append((frames[-1] + unzigzag(varint(self.frames))) & MASK)
        return frames[1:]

    def new_text(self, length):
        return self.texts.read(length).split(b"\0")[:-1]

    def reference(self, known, make):
        if position := varint(self.tags):
            return known[position - 1]
        known.append(make(varint(self.tags)))
        return known[-1]

    def record(self):
        tag = self.tags.read(1)[0]
        if tag & 32:
            self.pid, self.tid = varint(self.tags), varint(self.tags)
        self.time = (self.time + unzigzag(varint(self.times))) & MASK
        values, changed = self.values[tag & 31], varint(self.tags)
        for i in (i for i in range(16) if changed >> i & 1):
            values[i] = (values[i] + unzigzag(varint(self.numbers))) & MASK
        frames = self.reference(self.known_stacks, self.new_stack) if tag & 64 else []
        strings = self.reference(self.known_texts, self.new_text) if tag & 128 else []
        return ClientRecord(tag & 31, self.pid, self.tid, self.time, list(values), frames, strings)


def read_client_records(data):
    start = objects(data, META)[0][9][0]
    for chunk in live_chunks(data):
        if chunk.kind == CLIENT:
            decoder = ClientDecoder(chunk.columns)
            records = [decoder.record() for _ in range(chunk.records)]
            assert collections.Counter(r.type for r in records) == chunk.counts
            yield from (r._replace(time=r.time - start) for r in records)


def read_counted(data):
    """What the kernel counted, by event name, over all CPUs and parts."""
    names = [message(event)[1][0].decode() for event in objects(data, META)[0][12]]
    settled, latest = collections.Counter(), {}
    for chunk in (c for c in live_chunks(data) if c.kind == LEDGER):
        ledger = message(chunk.columns[0])
        for entry in map(message, ledger[1]):
            key = (chunk.stream, names[number(entry, 1)])
            latest[key] = number(entry, 2)
            if number(ledger, 3):
                settled[key[1]] += latest.pop(key)
    for (_, name), counted in latest.items():
        settled[name] += counted
    return settled


def read_client_accounts(data):
    accounts = [message(a) for ledger in objects(data, CLIENT_LEDGER) for a in ledger[1]]
    return list({number(account, 1): account for account in accounts}.values())
