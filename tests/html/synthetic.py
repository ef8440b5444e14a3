"""Writes perf.data for machines and programs that the tests cannot run: any CPUs, any names."""

import struct

IP, TID, TIME, ADDR, CALLCHAIN, CPU, IDENTIFIER = 1, 2, 4, 8, 32, 128, 1 << 16
LOST, COMM, FORK, SAMPLE, MMAP2, HEADER_ATTR = 2, 3, 7, 9, 10, 64
SOFTWARE, RAW, PAGE_FAULTS = 1, 4, 2
USER, MMAP_DATA, SAMPLE_ID_ALL, CONTEXT_USER = 2, 1 << 13, 1 << 18, 2**64 - 512
START, PAGE, CODE = 10**12, 4096, 0x400000


def padded(text):
    text = text if isinstance(text, bytes) else text.encode()
    return text + bytes(8 - len(text) % 8)


class PerfData:
    """In perf's pipe format. Event 0 is page-faults. Times are ns from the first record."""

    def __init__(self, path, events=1, has_cpu=True):
        self.path, self.data = path, bytearray(b"PERFILE2" + struct.pack("<Q", 16))
        self.cpus = int(has_cpu)
        fields = IDENTIFIER | IP | TID | TIME | ADDR | CPU * has_cpu | CALLCHAIN
        for event in range(events):
            kind, config = (RAW, event) if event else (SOFTWARE, PAGE_FAULTS)
            attr = struct.pack("<IIQQQQQ64x", kind, 112, config, 1, fields, 0, SAMPLE_ID_ALL)
            self.put(HEADER_ATTR, 0, attr + struct.pack("<Q", event + 1))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.path.write_bytes(self.data)

    def put(self, kind, misc, body):
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def sideband(self, kind, misc, body, pid, time=0, cpu=0):
        words = (START + time, *[cpu] * self.cpus, 1)
        self.put(kind, misc, body + struct.pack(f"<II{len(words)}Q", pid, pid, *words))

    def fork(self, pid, parent):
        self.sideband(FORK, 0, struct.pack("<IIIIQ", pid, parent, pid, parent, START + 1), pid, 1)

    def process(self, pid, name):
        self.sideband(COMM, 0, struct.pack("<II", pid, pid) + padded(name), pid)

    def mapping(self, pid, start, size, path="//anon", code=False):
        body = struct.pack("<IIQQQ24xII", pid, pid, start, size, 0, 5 if code else 3, 2)
        self.sideband(MMAP2, USER | (0 if code else MMAP_DATA), body + padded(path), pid)

    def libraries(self, pid, paths):
        """A frame for each. They have no symbols, so a stack shows their names."""
        for i, path in enumerate(paths):
            self.mapping(pid, CODE + i * PAGE, PAGE, path, code=True)
        return [CODE + i * PAGE + 16 for i in range(len(paths))]

    def sample(self, time, pid, address, cpu=0, stack=(CODE,), event=0):
        head = (event + 1, stack[0], pid, pid, START + time, address)
        rest = (*[cpu] * self.cpus, len(stack) + 1, CONTEXT_USER, *stack)
        self.put(SAMPLE, USER, struct.pack(f"<QQIIQQ{len(rest)}Q", *head, *rest))

    def lost(self, time, cpu, count):
        self.sideband(LOST, 0, struct.pack("<QQ", 1, count), 0, time, cpu)
