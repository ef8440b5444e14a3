"""Loads an export into Perfetto's own trace processor, and queries it."""

import json
import shutil
import subprocess

import pytest
from harness import ROOT

ENGINE = ROOT / "build/deps/perfetto"

# Perfetto 47 files some dropped packets under the severity "info".
PROBLEMS = """select name, value from stats where value > 0 and (severity != 'info'
    or name glob '*error*' or name glob '*skipped*' or name glob '*misplaced*')"""
FLOWS = """select a.name, b.name from flow
    join slice a on a.id = slice_out join slice b on b.id = slice_in order by b.ts"""

needs_engine = pytest.mark.skipif(
    not ((ENGINE / "trace_processor.wasm").exists() and shutil.which("node")),
    reason="needs node and Perfetto's engine, which ./dev test installs with micromamba",
)


def query(u, *queries, flags=()):
    """Exports, checks that the engine has no complaint, and returns the rows of each query."""
    u.run("export", "-o", "out.pftrace", *flags)
    command = ["node", ROOT / "tests/perfetto/query.js", ENGINE, u.dir / "out.pftrace"]
    done = subprocess.run([*command, PROBLEMS, *queries], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    problems, *tables = [list(map(tuple, json.loads(line))) for line in done.stdout.splitlines()]
    assert problems == []
    return tables
