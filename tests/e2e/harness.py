"""Runs the real program against the real kernel."""

import collections
import contextlib
import ctypes.util
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from compile_cache import compiled

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
# PRODUCT has the umrec under test. BUILD has what the tests record, which no sanitizer may change.
PRODUCT = Path(os.environ.get("UMREC_BUILD", ROOT / "build")).resolve()
SANITIZER = re.search(r"UMREC_SANITIZE:STRING=(\w*)", (PRODUCT / "CMakeCache.txt").read_text())[1]
SANITIZED = bool(SANITIZER)
BUILD = ROOT / "build" if SANITIZED else PRODUCT
CLIENT_SANITIZERS = {"address": ("address,undefined", "asan"), "thread": ("thread", "tsan")}
SAMPLES = Path(os.environ.get("UMREC_PERF_DATA", "/nonexistent"))
CPUS = sorted(os.sched_getaffinity(0))
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
# Locked memory is counted for each user, so each worker has an ordinary user of its own.
ORDINARY_UID = 61000 + os.getpid() % 4000
NOBODY = {"user": ORDINARY_UID, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
# The addresses that counted_pages() in tests/programs/touch.h gives out.
COUNTED_PAGES = [range(0x50000000, 0x70000000, 4096)]
COUNTED = ["--addr", "50000000-70000000"]
HAS_BPF = (PRODUCT / "capture0.bpf.o").exists()
HAS_PERF = (
    subprocess.run("perf --version", shell=True, capture_output=True, check=False).returncode == 0
)

needs_samples = pytest.mark.skipif(
    not SAMPLES.exists(), reason="this run has no folder of perf.data files in UMREC_PERF_DATA"
)
needs_perf = pytest.mark.skipif(not HAS_PERF, reason="needs perf")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="this run is not root's")
needs_bpf = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/sys/kernel/btf/vmlinux").exists() or not HAS_BPF,
    reason="this run is not root's, or the kernel or the build has no BPF capture",
)
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="this machine has one CPU")
needs_paranoid_2 = pytest.mark.skipif(
    PARANOID != 2, reason="this machine's perf_event_paranoid is not 2"
)
needs_plain_build = pytest.mark.skipif(
    SANITIZED, reason="this build has a sanitizer, which changes speed and memory"
)


class Umrec:
    def __init__(self, programs, directory, sanitized_clients=False):
        # The second goes before a program that u.compile() did not make.
        self.compiler_flags, self.with_sanitizer_runtime = [], []
        if sanitized_clients:
            names, runtime = CLIENT_SANITIZERS[SANITIZER]
            self.compiler_flags = [f"-fsanitize={names}"]
            preload = f"LD_PRELOAD={ctypes.util.find_library(runtime)}"
            self.with_sanitizer_runtime = ["env", preload, "LSAN_OPTIONS=detect_leaks=0"]
        self.path = str(programs / "umrec")
        self.workload = str(programs / "workload")
        self.dir = directory
        self.processes = []
        self.capture = []  # the flags that the fixture of that name gives to each `record`

    def command(self, args):
        return [
            self.path,
            *map(str, args[:1]),
            *self.capture * (args[:1] == ("record",)),
            *map(str, args[1:]),
        ]

    def run(self, *args, status=0, prefix=(), **options):
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("text", True)
        command = [*prefix, *self.command(args)]
        done = subprocess.run(
            command, cwd=self.dir, stderr=subprocess.PIPE, timeout=300, check=False, **options
        )
        assert status in (None, done.returncode), done.stderr
        return done

    def record(self, *flags, workload, **options):
        return self.run("record", *flags, "--", self.workload, *workload.split(), **options)

    def spawn(self, *command, **options):
        """Starts a process in a group of its own, which is killed when the test ends."""
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        options.setdefault("text", True)
        process = subprocess.Popen(
            list(map(str, command)), cwd=self.dir, start_new_session=True, **options
        )
        self.processes.append(process)
        return process

    def start(self, *args, **options):
        return self.spawn(*self.command(args), **options)

    def end_processes(self):
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def wait_until_recording(self):
        wait_for((self.dir / "umrec.data").exists)

    def stats(self, *args):
        return json.loads(self.run("stats", "--json", *args).stdout)

    def script(self, *args):
        return [
            json.loads(line) for line in self.run("script", "--json", *args).stdout.split("\n")[:-1]
        ]

    def rows(self, *args):
        return json.loads(self.run("report", "--json", *args).stdout)["rows"]

    def compile(self, source, name, *flags):
        """Puts a program into the test's folder. Equal sources and flags are compiled once."""
        compiler = "g++" if str(source).endswith(".cc") else "gcc"
        common = ["-D_GNU_SOURCE", f"-I{ROOT}/client/include", *self.compiler_flags]
        (self.dir / name).unlink(missing_ok=True)
        shutil.copy(compiled(compiler, *common, PROGRAMS / source, *flags), self.dir / name)
        return str(self.dir / name)

    def samples(self, *args):
        return [r for r in self.script(*args) if r["type"] == "sample"]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def read_until(process, last="ready\n"):
    """Gives what the process prints before that line."""
    lines = []
    while (line := process.stdout.readline()) != last:
        assert line, f"the process never printed {last!r}"
        lines.append(line)
    return "".join(lines)


def finish(process, status=0, **options):
    out, err = process.communicate(timeout=120, **options)
    assert process.returncode == status, err
    return out, err


def ranges_in(output):
    rows = [line.split() for line in output.splitlines() if line.startswith("range ")]
    return [range(int(row[1], 16), int(row[2], 16), 4096) for row in rows]


def spanning(ranges):
    """The filter for the addresses from the first of the ranges to the last."""
    return ["--addr", f"{min(r.start for r in ranges):x}-{max(r.stop for r in ranges):x}"]


def within(samples, ranges):
    return [s for s in samples if any(r.start <= int(s["addr"], 16) < r.stop for r in ranges)]


def faults_by_page(samples, ranges):
    counts = collections.Counter(int(s["addr"], 16) & ~4095 for s in samples)
    return {page: counts[page] for pages in ranges for page in pages}


def assert_each_page(samples, ranges, times):
    assert set(faults_by_page(samples, ranges).values()) == {times}


def assert_balanced(stats):
    """Holds for a task's events. Whole CPUs are checked in the guest, where all tasks are ours."""
    assert stats["complete"]
    for event in stats["events"] + [e for cpu in stats["per_cpu"] for e in cpu["events"]]:
        assert event["counted"] == event["samples"] + event["lost"], event
        assert event["unaccounted"] == 0
    assert stats["samples"] == sum(cpu["samples"] for cpu in stats["per_cpu"])
    assert stats["lost_samples"] == sum(event["lost"] for event in stats["events"])
    assert stats["lost_samples"] == sum(gap["lost"] for gap in stats["gaps"])


def proc_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(name + ":"))


def command_pid(recorder):
    return int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())


def has_met_a_loss(u):
    """Whether the running recorder has emptied a ring that overflowed, on any kernel."""
    return any((e["counted_at_checkpoint"] or 0) > e["samples"] for e in u.stats()["events"])


def stopped_flood(u, flood, *flags, afterwards=None, **options):
    """Runs `flood` while the recorder is stopped, then `afterwards` once it has caught up."""
    script = f"echo ready; read go; {flood} >/dev/null; echo flooded"
    if afterwards:
        script += f"; read go; {afterwards}"
    recorder = u.start("record", "-m", "2", *flags, "--", "sh", "-c", script, **options)
    assert recorder.stdout.readline() == "ready\n"
    child = command_pid(recorder)
    u.wait_until_recording()
    recorder.send_signal(signal.SIGSTOP)
    wait_for(lambda: proc_field(recorder.pid, "State") == "T")
    recorder.stdin.write("go\n")
    recorder.stdin.flush()
    assert recorder.stdout.readline() == "flooded\n"
    if not afterwards:
        wait_for(lambda: proc_field(child, "State") == "Z")
    recorder.send_signal(signal.SIGCONT)
    if afterwards:
        wait_for(lambda: time.sleep(0.1) or has_met_a_loss(u))
        recorder.stdin.write("go\n")
        recorder.stdin.flush()
    return recorder


def perf(u, *args, **options):
    command = ["perf", "--buildid-dir", str(u.dir / "cache"), *map(str, args)]
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(
        command, cwd=u.dir, stderr=subprocess.PIPE, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    # A report ends with a tip, which perf picks at random.
    return done.stdout and re.sub(r"(?m)^# \(Tip: .*\n", "", done.stdout)
