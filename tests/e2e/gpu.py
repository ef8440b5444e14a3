"""Drives tests/cuda/puppet.c, a CUDA program that runs on a double of the driver and libcupti."""

import functools
import json
import re
import shlex
import subprocess

import pytest
from harness import BUILD

PUPPET = BUILD / "tests/cuda/puppet"
CPU = 0xFFFFFFFF
KIB, MIB = 1 << 10, 1 << 20
KINDS = {
    "htod": 1,
    "dtoh": 2,
    "cpu_fault": 3,
    "gpu_fault": 4,
    "thrashing": 5,
    "throttling": 6,
    "remote_map": 7,
    "dtod": 8,
}
UNKNOWN_CAUSE, USER, DEMAND, DRIVER, EVICTION = range(5)
READ, WRITE = 1, 2
START = ["init", "context"]

needs_toolkit = pytest.mark.skipif(not PUPPET.exists(), reason="needs the CUDA toolkit, 12.8 on")


def um(kind, start, duration, address, value, flags=0, source=0, to=0):
    return f"um {KINDS[kind]} {start} {duration} {address} {value} {flags} {source} {to}"


def gpu_fault(start, offset, size, device=0, access=WRITE):
    """A fault that migrates `size` bytes from the host, as the driver lists it."""
    return [
        um("gpu_fault", start, 30000, f"@{offset}", 1, access, device),
        um("htod", start + 10000, 2000, f"@{offset}", 4096, DEMAND, CPU, device),
        um("htod", start + 12000, 6000, f"@{offset + 4096}", size - 4096, DRIVER, CPU, device),
    ]


def record(u, lines, *flags, **options):
    command = [*u.with_sanitizer_runtime, PUPPET]
    return u.run(
        "record", "--cuda", *flags, "--", *command, input="\n".join(lines) + "\n", **options
    )


def ping_pong(rounds=3):
    """The CPU and a kernel take turns on a grid. A table is prefetched once."""
    lines = [*START, f"map {4 * MIB}", f"grid @0 {2 * MIB}", f"table @{2 * MIB} {2 * MIB}"]
    lines += ["touch @0 0", f"advise @{2 * MIB} {2 * MIB} 0 0", "epoch"]
    lines += [um("htod", 0, 200000, f"@{2 * MIB}", 2 * MIB, USER, CPU, 0), "sleep 1000000"]
    for turn in range(rounds):
        lines += [f"nvtx 2 {turn + 1} step", "epoch", "kernel 0 400000 0 7 _Z5relaxPfi"]
        lines += [*gpu_fault(50000, 0, 64 * KIB), "sleep 1000000", f"touch @0 {64 * KIB}"]
        lines += [f"nvtx 4 {turn + 1}", "sleep 1000000"]
    return [*lines, "free @0"]


def records(u, kind=None):
    """Calls and the GPU's description come with everything, so they are given only if asked for."""
    found = [r for r in u.script() if r["type"] == "gpu"]
    return [
        r for r in found if (r["kind"] == kind if kind else r["kind"] not in ("call", "device"))
    ]


def report(u, *args):
    return json.loads(u.run("report", "--um", "--json", *args).stdout)


def streams(u):
    return [c for c in u.stats()["clients"] if c["source"] == "cuda"]


def warnings_of(done):
    """The recorder's warnings, but for those on the CPU's side, which depend on the machine."""
    text = done.stderr.replace("\n       ", " ")
    return [w for w in re.findall(r"umrec: warning: (.*)", text) if "kernel charged" not in w]


def build_setting(name):
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return found[1] if found and not found[1].endswith("NOTFOUND") else None


@functools.cache
def can_mount():
    command = "unshare --mount mount -t tmpfs none /sys/module"
    return subprocess.run(command, shell=True, capture_output=True, check=False).returncode == 0


def with_files(files=(), hidden=()):
    """A prefix for a command that sees `files` under /sys/module and /proc/driver, and no others
    there. The `hidden` files look empty."""
    if not can_mount():
        pytest.skip("this run cannot make a private mount namespace")
    steps = [f"mount -t tmpfs none {folder}" for folder in ("/sys/module", "/proc/driver")]
    for path, text in dict(files).items():
        steps += [f"mkdir -p {path.rsplit('/', 1)[0]}", f"echo {shlex.quote(str(text))} >{path}"]
    steps += [f"mount --bind /dev/null {shlex.quote(str(path))}" for path in hidden]
    return ["unshare", "--mount", "sh", "-ec", "; ".join([*steps, 'exec "$@"']), "sh"]


def assert_has(record, **members):
    found = {key: record[key] for key in members}
    assert found == members, found
