"""Simulates the unified-memory driver for the puppet, and keeps the truth that records hide."""

import collections

from gpu import CPU, DEMAND, DRIVER, KIB, WRITE, um

CHUNK = 64 * KIB
CHUNKS_IN_BLOCK = 32


class Driver:
    """It works in chunks of 64 KiB. An address is an offset into the puppet's last map."""

    def __init__(self, now=0):
        self.lines, self.now = [], now
        self.holders = {}
        self.first_touched = collections.Counter()  # by processor, in bytes
        self.copied = []  # for each fault record, the bytes that it migrated

    def wanted(self, processor, chunks):
        marked = {c for c, holder in self.holders.items() if holder == processor} | set(chunks)
        found = set()
        for chunk in chunks:
            spans = [range(chunk & -n, (chunk & -n) + n) for n in (32, 16, 8, 4, 2, 1)]
            found.update(next(s for s in spans if len(marked.intersection(s)) > 0.51 * len(s)))
        return sorted(c for c in found if self.holders.get(c) != processor)

    def fault(self, processor, *addresses):
        """Serves the faults together. On a GPU, the double's "batches" makes them one record."""
        addresses = [a for a in addresses if self.holders.get(a // CHUNK) != processor]
        if not addresses:
            return
        start, copies = self.now, []
        self.now += 15000
        for chunk in self.wanted(processor, [a // CHUNK for a in addresses]):
            source, self.holders[chunk] = self.holders.get(chunk), processor
            if source is None:
                self.first_touched[processor] += CHUNK
                continue
            kind = "dtoh" if processor == CPU else "htod"
            cause = DEMAND if chunk * CHUNK in addresses else DRIVER
            copies.append(
                um(kind, self.now, 3000, f"@{chunk * CHUNK}", CHUNK, cause, source, processor)
            )
            self.now += 4000
        self.now += 5000
        kind = "cpu_fault" if processor == CPU else "gpu_fault"
        self.lines += [um(kind, start, self.now - start, f"@{a}", 1, WRITE, 0) for a in addresses]
        self.lines += copies
        self.copied.append(len(copies) * CHUNK)
        self.now += 2000

    def sweep(self, start, size, pause=0):
        """The CPU goes through a range."""
        for address in range(start, start + size, CHUNK):
            self.fault(CPU, address)
            self.now += pause

    def kernel(self, name, arrays, size, width=4):
        """Many threads go through all the arrays side by side, `width` chunks at a time."""
        self.now += 50000
        start = self.now + 15000  # as in real traces, the first fault is stamped earlier
        for at in range(0, size, width * CHUNK):
            chunks = range(at, min(at + width * CHUNK, size), CHUNK)
            self.fault(0, *(array + chunk for array in arrays for chunk in chunks))
        self.now += 20000
        self.lines.append(f"kernel {start} {self.now - start} 0 7 {name}")
        self.now += 50000
