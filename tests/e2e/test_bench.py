"""That the benchmark counts rightly. How fast anything is does not matter here."""

import json
import os

import pytest
from harness import needs_perf, needs_plain_build, needs_root


def bench(u, *args):
    result = json.loads(u.run("bench", "--json", "--dir", u.dir, *args).stdout)
    assert not [name for name in os.listdir(u.dir) if name.startswith("umrec-bench")]
    return result


@pytest.mark.slow
def test_a_command_is_swept_over_threads_and_periods(u):
    flags = ["--runs=2", "--no-perf", "-e", "page-faults", "--sweep-threads", "1, cpu", "-m", "1M"]
    script = f"echo run >>runs; {u.workload} faultstorm 2 2000 2"
    every, tenth = bench(u, *flags, "--", "sh", "-c", script)["experiments"]
    labels = ["alone", "floor", "umrec --threads=1", "umrec --threads=cpu"]
    assert [row["recorder"] for row in every["rows"]] == labels
    assert len((u.dir / "runs").read_text().split()) == 2 * 2 * len(labels)
    assert every["flags"].endswith("-c1") and tenth["flags"].endswith("-c10")
    row = every["rows"][-1]
    assert "--mmap-pages=1M" in row["flags"] and row["kept_percent"]["min"] == 100
    assert 8000 < row["sample_events"]["median"] < 5 * 8000
    assert tenth["rows"][-1]["sample_events"]["median"] == pytest.approx(
        row["sample_events"]["median"] / 10, rel=0.1
    )
    assert 0 < row["overhead"]["min"] <= row["overhead"]["median"] <= row["overhead"]["max"]
    assert row["cpu_ns_per_sample"]["min"] > 0
    assert every["rows"][0]["sample_events"]["median"] is None


@needs_root
@needs_plain_build
@needs_perf
@pytest.mark.slow
def test_perf_is_measured_on_the_same_events(u):
    flags = ["--runs=1", "-c1", "--threads=1", "--", u.workload, "faultstorm", 1, 1000, 1]
    (experiment,) = bench(u, *flags)["experiments"]
    rows = {row["recorder"]: row for row in experiment["rows"]}
    for name in ("perf", "perf --aio", "perf --threads", "perf --threads -z1", "perf tuned"):
        assert rows[name]["failure"] is None
        expected = rows["umrec --threads=1"]["sample_events"]["median"]
        assert rows[name]["sample_events"]["median"] == pytest.approx(expected, rel=0.05)


def test_the_text_has_the_usual_columns(u):
    text = u.run("bench", "--runs=1", "--no-perf", "-c1", "--dir", u.dir, "--", "true").stdout
    assert all(
        word in text for word in ("overhead", "data loss", "LOST", "SAMPLE", "kept", "Linux")
    )


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("-- false", 1, "ended with status 1"),
        ("-- no-such-program", 1, "cannot run 'no-such-program'"),
        ("--suite=strom", 2, "no part 'strom'"),
        ("--suite -g", 2, "its own commands"),
        ("--runs 0", 2, "bad --runs"),
        ("--sweep-threads 1,x", 2, "bad --threads"),
        ("-e nonsense -- true", 2, "unknown event"),
        ("--dir missing -- true", 1, "--dir"),
    ],
)
def test_mistakes_are_named(u, args, status, cause):
    assert cause in u.run("bench", *args.split(), status=status).stderr
