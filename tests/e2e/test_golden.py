"""Format version 1 is frozen: every build reads the recordings in tests/golden the same."""

import gzip
import json
import subprocess

import pytest
import reference_reader as ref
from harness import ROOT

GOLDEN = ROOT / "tests/golden"
NAMES = sorted(path.stem for path in GOLDEN.glob("*.data"))
SORTS = ("pid,tid,comm,cpu", "sym,dso,line", "mapping,kind", "object,site", "marker")
PAGES = 20  # as in scenes.c


def reading_of(umrec, name):
    def output(*args):
        command = [umrec, *args, "--json", f"{name}.data"]
        return subprocess.run(command, cwd=GOLDEN, capture_output=True, check=True).stdout

    def rows(keys):
        """Rows of equal rank may come in any order."""
        found = json.loads(output("report", "--sort", keys))["rows"]
        return sorted(found, key=lambda r: [str(r.get(k)) for k in (*keys.split(","), "event")])

    return {
        "stats": json.loads(output("stats")),
        "script": [json.loads(line) for line in output("script").splitlines()],
        "report": {keys: rows(keys) for keys in SORTS},
    }


def assert_still_has(now, then, where):
    """Keys may have been added, at any depth."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key} is gone"
            assert_still_has(now[key], value, f"{where}.{key}")
    elif isinstance(then, list) and isinstance(now, list):
        assert len(now) == len(then), where
        for i, value in enumerate(then):
            assert_still_has(now[i], value, f"{where}[{i}]")
    else:
        assert now == then, where


def touched(u, name, key):
    rows = u.rows("--sort", f"sym,{key}", GOLDEN / f"{name}.data")
    return {row[key]: row["samples"] for row in rows if row["sym"] == "touch"}


@pytest.mark.parametrize("name", NAMES)
def test_it_reads_as_it_did(u, name):
    then = json.loads(gzip.decompress((GOLDEN / f"{name}.json.gz").read_bytes()))
    assert then["script"]
    assert_still_has(reading_of(u.path, name), then, name)


def test_every_kind_of_chunk_and_flag_is_there():
    chunks = [c for name in NAMES for c in ref.chunks((GOLDEN / f"{name}.data").read_bytes())]
    assert {chunk.kind for chunk in chunks} == set(range(1, 11))
    assert {chunk.flags for chunk in chunks} == {0, 1, 3}


@pytest.mark.parametrize(
    "name",
    [
        "faults",
        "frame-pointers",
        "stack-dumps",
        "zstd",
        "populated",
        "packed",
        "bpf-stacks",
        "perf-stacks",
    ],
)
def test_the_faults_are_those_that_the_program_made(u, name):
    assert touched(u, name, "comm") == {"scenes": PAGES, "helper": PAGES, "child": PAGES}


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        ("markers", "marker", {"step": 3 * PAGES}),
        ("pauses", "comm", {"scenes": 2 * PAGES}),
        ("later-part", "marker", {"outer": 2 * PAGES}),
        ("flight", "marker", {"outer": 4 * PAGES}),
    ],
)
def test_phases_pauses_and_parts_are_as_the_program_made_them(u, name, key, expected):
    assert touched(u, name, key) == expected


def test_the_bytes_of_stack_dumps_come_back(u):
    """No view prints them, but perf.data has them as the kernel wrote them."""
    path = GOLDEN / "stack-dumps.data"
    u.run("export", path, "--format", "perf", "-o", "perf.data")
    exported = (u.dir / "perf.data").read_bytes()
    dumps = [s[ref.STACK_USER] for s in ref.read_samples(path.read_bytes()) if ref.STACK_USER in s]
    assert sum(b"a golden text on the stack" in dump for dump in dumps) >= 3 * PAGES
    assert all(dump in exported for dump in dumps)
