"""libumrec: a program that samples itself."""

import json
import os
import subprocess

import pytest
from harness import BUILD, NOBODY, PARANOID, ROOT

HAS_PRECISE = any(
    os.path.exists(f"/sys/bus/event_source/devices/{path}")
    for path in ("cpu/events/mem-loads", "cpu_core/events/mem-loads", "ibs_op")
)


def link(u, source):
    home = os.path.dirname(u.path)
    return u.compile(source, "app", "-O2", "-g", f"-L{home}", f"-Wl,-rpath,{home}", "-lumrec")


def run_case(u, case, **options):
    done = subprocess.run([link(u, "sampler.c"), case], capture_output=True, check=False, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    seen = json.loads(done.stdout)
    assert seen["counted"] == seen["samples"] + seen["lost"]
    assert seen["named"] == sum(samples for _, _, samples in seen["counts"])
    return seen


@pytest.mark.parametrize(
    ("case", "counts"),
    [
        ("threads", [["late", 3, 600], ["early", 3, 300]]),
        ("reuse", [["even", 50, 1000], ["odd", 50, 500], ["last", 1, 5]]),
        ("stop", [["few", 1, 10]]),
        ("forks", [["parent", 1, 400]]),
        ("mistakes", []),
    ],
)
@pytest.mark.parametrize("user", [{}, NOBODY if PARANOID <= 2 else {}], ids=["self", "ordinary"])
@pytest.mark.clients
def test_counts_for_each_object(u, case, counts, user):
    seen = run_case(u, case, **user)
    assert seen["counts"] == counts and seen["lost"] == 0


@pytest.mark.clients
def test_overflow_is_counted(u):
    assert run_case(u, "overflow")["lost"] > 4000


@pytest.mark.clients
def test_the_example_agrees_with_the_recorder(u):
    pool = link(u, str(ROOT / "examples/pool.c"))
    hottest = [("request buffer", 3200), ("hash table", 1000), ("log", 10)]
    lines = u.run("record", "--", pool).stdout.splitlines()
    assert [(line.split(None, 3)[3], int(line.split()[0])) for line in lines[1:4]] == hottest
    reported = {row["object"]: row["samples"] for row in u.rows("--sort", "object")}
    assert [(name, reported[name]) for name, _ in hottest] == hottest
    markers = {(row["object"], row["marker"]) for row in u.rows("--sort", "object,marker")}
    assert {marker for name, marker in markers if name == "request buffer"} == {"request"}


@pytest.mark.skipif(HAS_PRECISE, reason="this machine has PEBS or IBS")
def test_memory_samples_without_the_hardware(u):
    done = u.spawn(link(u, str(ROOT / "examples/pool.c")), "memory")
    assert done.wait() == 1 and "UMREC_FAULTS" in done.stderr.read()


@pytest.mark.skipif(not HAS_PRECISE, reason="this machine has neither PEBS nor IBS")
def test_memory_samples(u):
    out = subprocess.check_output([link(u, str(ROOT / "examples/pool.c")), "memory"], text=True)
    assert sum(int(line.split()[0]) for line in out.splitlines()[1:4]) > 0


def test_only_prefixed_symbols_and_no_way_to_exit_or_print():
    def symbols(which):
        lines = subprocess.check_output(["nm", "-D", which, BUILD / "libumrec.so"], text=True)
        return {line.split()[-1].split("@")[0] for line in lines.splitlines()}

    assert all(name.lower().startswith("umrec_") for name in symbols("--defined-only"))
    banned = {"exit", "_exit", "abort", "stderr", "stdout", "printf", "puts", "perror", "write"}
    assert not banned & symbols("--undefined-only")


@pytest.mark.parametrize("mode", ["gcc -xc -std=c99", "gcc -xc -std=gnu17", "g++ -xc++ -std=c++11"])
def test_the_header_is_clean_in(u, mode):
    source = '#include <umrec.h>\nint main(void) { UMREC_SCOPE("x"); return umrec_recording(); }\n'
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
    command = [*mode.split(), *flags, f"-I{ROOT}/client/include", "-", "-o", u.dir / "app"]
    subprocess.run(command, input=source, text=True, check=True)
    assert subprocess.run([u.dir / "app"], check=False).returncode == 0
    u.run("record", "--", u.dir / "app", status=1)
