"""Findings whose cause or remedy is a setting of the whole machine, which needs a guest."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from emulator import boot, build, install, make_root

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/nonexistent"))
SETTINGS = """listen_addresses = ''
fsync = off
autovacuum = off
jit = off
shared_buffers = 32MB
max_connections = 10
timezone = 'GMT'
log_timezone = 'GMT'
"""
# One row on each page gives many pages for little work.
TABLE = "create table t with (fillfactor = 10) as select generate_series(1, 3000), repeat('x', 700)"


def add_postgresql(root):
    """Its cluster is made here, because that would take minutes in the guest."""
    user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    for program in ("postgres", "pgbench"):
        install(POSTGRES / program, root, POSTGRES)
    (root / POSTGRES.parent.relative_to("/") / "lib").mkdir()
    sets = Path("/usr/share/postgresql", POSTGRES.parent.name, "timezonesets")
    shutil.copytree(sets, root / sets.relative_to("/"))
    (root / "usr/share/zoneinfo").mkdir()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        run = {"cwd": folder, "check": True, "text": True, "capture_output": True, **user}
        flags = "--no-sync --no-locale --wal-segsize=1 -A trust -U postgres data"
        subprocess.run([POSTGRES / "initdb", *flags.split()], **run)
        Path(folder, "data/postgresql.conf").write_text(SETTINGS)
        subprocess.run([POSTGRES / "postgres", "--single", "-D", "data"], input=TABLE, **run)
        shutil.copytree(Path(folder, "data"), root / "data")
    (root / "data/query.sql").write_text(
        "select count(*) from t where ctid = any (array("
        "select format('(%s,1)', i)::tid from generate_series(0, 2999) i))"
    )


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    directory = tmp_path_factory.mktemp("remedies")
    root = make_root(directory, "remedies.sh")
    build("costly.c", root, "costly")
    if POSTGRES.exists():
        add_postgresql(root)
    files = boot(directory, cpus=2, nodes=2, node_mib=384)

    def report(name):
        assert f"{name}.json" in files, files[f"{name}.log"] + files.get(f"{name}.server", "")
        return json.loads(files[f"{name}.json"])

    return report


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def total(report, member):
    return sum(row[member] or 0 for row in report["causes"])


def test_numa_hints(reports):
    before, after = reports("hints"), reports("hints_fixed")
    hints = next(row for row in before["causes"] if row["cause"] == "numa hint")
    finding = findings(before)["numa-hints"]
    assert (finding["faults"], finding["time_ns"]) == (hints["samples"], hints["latency_ns"])
    assert "kernel.numa_balancing=0" in finding["remedy"]
    assert "numa-hints" not in findings(after)
    assert total(after, "samples") < total(before, "samples") / 3


def test_compaction(reports):
    before, after = reports("compaction_madvise"), reports("compaction_defer")
    finding = findings(before)["compaction"]
    assert finding["time_ns"] == total(before, "compaction_ns")
    assert "Write defer" in finding["remedy"]
    assert "compaction" not in findings(after) and total(after, "compaction_ns") == 0


@pytest.mark.skipif(not POSTGRES.exists(), reason="needs PostgreSQL")
def test_postgresql_starts_with_the_huge_pages_that_were_advised_and_faults_less(reports):
    def segment(report):
        return next(row for row in report["mappings"] if "(deleted)" in row["mapping"])

    before, after = reports("postgres"), reports("postgres_fixed")
    assert before["findings"][0]["id"] == "huge-pages"
    assert "huge-pages" not in findings(after)
    estimate = re.search(r"would need about ([\d,]+) faults", before["findings"][0]["summary"])[1]
    assert segment(after)["samples"] == pytest.approx(int(estimate.replace(",", "")), rel=0.25)
    assert segment(after)["samples"] < segment(before)["samples"] / 10
    assert total(after, "samples") < total(before, "samples") - segment(before)["samples"] / 2
