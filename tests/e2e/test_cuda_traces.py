"""Traces from real GPUs, replayed from the injection library to the report."""

import csv
import os
from pathlib import Path

import gpu
import pytest
from gpu import CPU, KIB, MIB, START, um

FOLDER = os.environ.get("UMREC_UM_TRACES")
TRACES = sorted(Path(FOLDER).glob("*.tsv")) if FOLDER else []
PARALLEL = sorted(Path(FOLDER).glob("parallel/*.tsv")) if FOLDER else []
MEMORY = {"pageable": 1, "pinned": 2, "device": 3, "managed": 5}
FAULTS, COPIES = ("cpu_fault", "gpu_fault"), ("htod", "dtoh")
BLOCK = 2 * MIB

pytestmark = [
    gpu.needs_toolkit,
    pytest.mark.skipif(not TRACES, reason="this run has no folder of traces in UMREC_UM_TRACES"),
]


def each_of(paths):
    return pytest.mark.parametrize("path", paths or [None], ids=lambda path: path and path.stem)


def read(path):
    with path.open() as file:
        return [
            {key: text if key == "kind" else int(text, 0) for key, text in row.items()}
            for row in csv.DictReader(file, delimiter="\t")
        ]


def only(events, *kinds):
    return [event for event in events if event["kind"] in kinds]


def allocations(events):
    """A trace does not list them. Each run of blocks is one, up to the last page that faulted."""
    found = []
    for address in sorted(event["address"] for event in only(events, *FAULTS)):
        if not found or address // BLOCK > found[-1][1] // BLOCK + 1:
            found.append([address & -BLOCK, 0])
        found[-1][1] = address
    return [(start, last + 4096 - start) for start, last in found]


def replay(u, events):
    """The traces have no causes, so none is made up."""
    first = min(event["start_ns"] for event in events)
    span = max(event["start_ns"] + event["duration_ns"] for event in events) - first
    lines = [*START, *(f"grid {start} {size}" for start, size in allocations(events))]
    lines += ["epoch", f"sleep {span}"]
    for e in events:
        ends = {"htod": (CPU, 0), "dtoh": (0, CPU)}.get(e["kind"], (0, 0))
        start = e["start_ns"] - first
        lines.append(um(e["kind"], start, e["duration_ns"], e["address"], e["value"], 0, *ends))
    assert not gpu.warnings_of(gpu.record(u, lines))
    return [r for r in gpu.records(u) if r["kind"] in FAULTS + COPIES]


@each_of(TRACES)
def test_the_totals_match(u, path):
    events = read(path)
    replay(u, events)
    report = gpu.report(u)
    expected = {
        "cpu_faults": len(only(events, "cpu_fault")),
        "gpu_faults": len(only(events, "gpu_fault")),
        "gpu_fault_groups": sum(e["value"] for e in only(events, "gpu_fault")),
        "htod_bytes": sum(e["value"] for e in only(events, "htod")),
        "dtoh_bytes": sum(e["value"] for e in only(events, "dtoh")),
        "migration_ns": sum(e["duration_ns"] for e in only(events, *COPIES)),
    }
    assert report["complete"] and all("make_grid" in row["site"] for row in report["rows"])
    for key, total in expected.items():
        assert report["totals"][key] == sum(row[key] for row in report["rows"]) == total, key
    assert sum(row["dtoh_bytes"] for row in report["stacks"]) == expected["dtoh_bytes"]


def predicted(fault):
    return [(int(m["addr"], 16), m["bytes"]) for m in fault["modelled_migrations"]]


@each_of(TRACES)
def test_the_faults_alone_predict_every_migration(u, path):
    events = read(path)
    faults = replay(u, only(events, *FAULTS))
    assert {fault["size_source"] for fault in faults} == {"modelled"}
    for fault_kind, copy_kind in (("gpu_fault", "htod"), ("cpu_fault", "dtoh")):
        model = [copy for fault in only(faults, fault_kind) for copy in predicted(fault)]
        assert sorted(model) == sorted((e["address"], e["value"]) for e in only(events, copy_kind))


@each_of(TRACES)
def test_each_copy_is_joined_to_the_fault_that_predicts_it(u, path):
    records = replay(u, read(path))
    copies = only(records, *COPIES)
    assert all(copy["fault_id"] for copy in copies)
    for fault in only(records, *FAULTS):
        own = [
            (int(c["addr"], 16), c["bytes"]) for c in copies if c["fault_id"] == fault["fault_id"]
        ]
        assert sorted(own) == predicted(fault)
        assert fault["size_source"] == ("copies" if own else "modelled")
        assert fault["migrated_bytes"] == sum(size for _, size in own)
        if (int(fault["addr"], 16) & -4096, 4 * KIB) in own:
            assert fault["demanded_bytes"] == 4 * KIB


def replay_parallel(u, events):
    """These traces list their allocations, kernels and copies, and keep their real times."""
    lines = [
        *START,
        *(f"variable {e['address']} {e['value']} {e['address']:x}" for e in only(events, "alloc")),
    ]
    lines += ["epoch", f"sleep {events[-1]['start_ns'] + 10**6}"]
    for e in events:
        times = f"{e['start_ns']} {e['duration_ns']}"
        if e["kind"] == "kernel":
            lines.append(f"kernel {times} 0 7 kernel")
        elif e["kind"].startswith("copy_"):
            _, source, _, to = e["kind"].split("_")
            kinds = f"{MEMORY[source]} {MEMORY[to]}"
            lines.append(f"copy {times} 0 7 {2 if source == 'device' else 1} {e['value']} {kinds}")
        elif e["kind"] != "alloc":
            ends = {"htod": (CPU, 0), "dtoh": (0, CPU)}.get(e["kind"], (0, 0))
            lines.append(
                um(e["kind"], e["start_ns"], e["duration_ns"], e["address"], e["value"], 0, *ends)
            )
    assert not gpu.warnings_of(gpu.record(u, lines))
    return gpu.report(u)


def bytes_within(events, allocation):
    start, end = allocation["address"], allocation["address"] + allocation["value"]
    return sum(
        max(min(e["address"] + e["value"], end) - max(e["address"], start), 0) for e in events
    )


@pytest.mark.slow
@each_of(PARALLEL)
def test_parallel_kernels(u, path):
    events = read(path)
    report = replay_parallel(u, events)
    rows = {row["object"]: row for row in report["rows"]}
    for i, allocation in enumerate(only(events, "alloc")):
        row = rows[f"managed {allocation['address']:x}"]
        there, back = (bytes_within(only(events, kind), allocation) for kind in COPIES)
        # The first allocation of a block also gets what the driver moves past the last one's end.
        assert row["htod_bytes"] == there or (not i and row["htod_bytes"] > there)
        assert row["dtoh_bytes"] == back
        if not there and back == allocation["value"]:
            gpu.assert_has(
                row, first_touch_bytes=back, came_back_bytes=back, first_touch_lower_bound=0
            )
    assert None not in rows
    kernels = report["kernels"]
    assert None not in [kernel["kernel"] for kernel in kernels]
    assert sum(k["first_touch_bytes"] for k in kernels) == report["totals"]["came_back_bytes"]
    assert report["totals"]["unjoined_migrations"] == 0
    groups = sum(e["value"] for e in only(events, "gpu_fault"))
    assert f" {groups:,} GPU faults" in u.run("report", "--um").stdout

    records = gpu.records(u)
    faults = {r["fault_id"]: r for r in only(records, *FAULTS)}
    for copy in only(records, *COPIES):
        fault = faults[copy["fault_id"]]
        if copy["kind"] == "htod":
            assert -10000 <= copy["time"] - fault["time"] <= fault["duration_ns"] + 10000
        else:
            nearest = min(only(records, "cpu_fault"), key=lambda f: abs(f["time"] - copy["time"]))
            assert fault is nearest
