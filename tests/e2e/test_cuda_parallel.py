"""Unified memory under parallel kernels: batches of faults, and a GPU whose clock drifts."""

import gpu
import pytest
from gpu import CPU, DEMAND, DRIVER, KIB, MIB, START, USER, WRITE, assert_has, um
from uvm import Driver

pytestmark = gpu.needs_toolkit

SIZE = 4 * MIB
INPUT, OUTPUT = 0, SIZE
ARRAYS = [f"map {2 * SIZE}", f"grid @{INPUT} {SIZE}", f"table @{OUTPUT} {SIZE}", "epoch"]


def play(u, driver, *settings, arrays=ARRAYS):
    """The records may be seconds ahead, so that the test need not wait for their time."""
    done = gpu.record(u, ["set batches", *settings, *START, *arrays, *driver.lines])
    assert not gpu.warnings_of(done)
    return gpu.report(u)


def rows_of(report):
    return [next(r for r in report["rows"] if name in r["site"]) for name in ("grid", "table")]


def copied_by_each_fault(u):
    faults = [r for r in gpu.records(u) if r["kind"] in ("cpu_fault", "gpu_fault")]
    return {
        kind: [
            f["migrated_bytes"] * (f["size_source"] == "copies")
            for f in faults
            if f["kind"] == kind
        ]
        for kind in ("cpu_fault", "gpu_fault")
    }


def truth_of(driver):
    kinds = [line.split()[1] for line in driver.lines if line.startswith(("um 3", "um 4"))]
    starts = [line.split()[2] for line in driver.lines if line.startswith(("um 3", "um 4"))]
    records = dict.fromkeys(zip(kinds, starts))
    return {
        name: [size for (kind, _), size in zip(records, driver.copied) if kind == number]
        for name, number in (("cpu_fault", "3"), ("gpu_fault", "4"))
    }


def stencil(comes_back):
    driver = Driver()
    driver.sweep(INPUT, SIZE)
    driver.kernel("stencil", [INPUT, OUTPUT], SIZE)
    driver.sweep(OUTPUT, comes_back)
    return driver


def test_pages_that_come_back_were_first_touched_on_the_gpu(u):
    """No record names the output at all: every batch begins with a fault on the input."""
    driver = stencil(comes_back=SIZE)
    report = play(u, driver)
    grid, table = rows_of(report)
    (kernel,) = report["kernels"]
    assert table["gpu_faults"] == 0 and driver.first_touched[0] == SIZE
    for row in (table, kernel):
        assert_has(row, first_touch_bytes=SIZE, came_back_bytes=SIZE, first_touch_lower_bound=0)
    assert_has(grid, first_touch_bytes=SIZE, came_back_bytes=0, htod_bytes=SIZE)
    assert_has(report["totals"], first_touch_bytes=2 * SIZE, unjoined_migrations=0)
    assert copied_by_each_fault(u) == truth_of(driver)
    assert ">=" not in u.run("report", "--um").stdout


def test_pages_that_stay_make_first_touch_a_lower_bound(u):
    report = play(u, stencil(comes_back=2 * MIB))
    grid, table = rows_of(report)
    for row in (table, report["kernels"][0]):
        assert_has(row, first_touch_bytes=2 * MIB, first_touch_lower_bound=1)
    assert (grid["first_touch_lower_bound"], report["totals"]["first_touch_lower_bound"]) == (0, 1)
    assert all(f["lower_bound"] for f in gpu.records(u, "gpu_fault"))
    text = u.run("report", "--um").stdout
    assert ">= 2 MiB" in text and "First touch on the GPU is a lower bound" in text


def test_a_prefetch_to_the_cpu_proves_a_first_touch_and_one_to_the_gpu_is_none(u):
    driver = Driver()
    driver.kernel("fill", [OUTPUT], SIZE)
    for at in range(0, 2 * SIZE, 2 * MIB):
        driver.lines.append(
            um("dtoh", driver.now + at // KIB, 900, f"@{at}", 2 * MIB, USER, 0, CPU)
        )
    arrays = [*ARRAYS[:-1], f"advise @{INPUT} {SIZE} 0 0", "epoch"]
    grid, table = rows_of(play(u, driver, arrays=arrays))
    assert_has(grid, first_touch_bytes=0, first_touch_lower_bound=0)
    assert_has(table, first_touch_bytes=SIZE, came_back_bytes=SIZE, first_touch_lower_bound=0)


def test_the_text_counts_faults_as_nsight_systems_does(u):
    totals = play(u, stencil(comes_back=0))["totals"]
    faults, batches = totals["gpu_fault_groups"], totals["gpu_faults"]
    assert faults == 8 * batches
    assert f"{faults} GPU faults in {batches} batches" in u.run("report", "--um").stdout


@pytest.mark.parametrize("ppm", [-30, 30, -150])
def test_copies_reach_their_own_faults_while_the_clocks_drift(u, ppm):
    """The turns begin after four seconds. Later, the skew is longer than a whole turn."""
    driver = Driver()
    driver.sweep(INPUT, SIZE)
    for second in (4, 8, 12, 16):
        driver.now = second * 10**9
        for _ in range(20):
            driver.kernel("step", [INPUT], 128 * KIB)
            driver.sweep(INPUT, 128 * KIB)
    report = play(u, driver, f"set drift_ppm {ppm}")
    assert copied_by_each_fault(u) == truth_of(driver)
    assert report["clock_drift_ppm"] == pytest.approx(ppm, abs=1)
    assert report["clock_skew_ns"] == pytest.approx(abs(ppm) * 16000, rel=0.05)
    assert_has(report["totals"], unjoined_migrations=0, came_back_bytes=0)
    assert [k["kernel"] for k in report["kernels"]] == ["step"]
    assert any(f"drifted by {ppm} ppm" in note for note in report["notes"])


def test_copies_without_a_fault_are_counted(u):
    driver = stencil(comes_back=0)
    driver.lines.append(um("dtoh", driver.now + 10**7, 900, "@0", 64 * KIB, DEMAND, 0, CPU))
    report = play(u, driver)
    assert_has(report["totals"], unjoined_migrations=1, unjoined_bytes=64 * KIB)
    assert report["clock_skew_ns"] == 0
    assert any("(64 KiB) were joined to no fault" in note for note in report["notes"])


def test_bytes_go_to_the_allocation_that_holds_them(u):
    """One copy spans two small allocations, and the batch has a copy in a third."""
    lines = [f"map {4 * MIB}", f"grid @0 {8 * KIB}", f"table @{8 * KIB} {56 * KIB}"]
    lines += [f"variable @{2 * MIB} {MIB} far", "epoch", um("gpu_fault", 0, 90000, "@0", 9, WRITE)]
    lines += [um("htod", 10000, 900, "@0", 4096, DEMAND, CPU, 0)]
    lines += [um("htod", 20000, 900, "@4096", 60 * KIB, DRIVER, CPU, 0)]
    lines += [um("htod", 30000, 900, f"@{2 * MIB}", MIB, DEMAND, CPU, 0)]
    gpu.record(u, [*START, *lines])
    rows = gpu.report(u)["rows"]
    found = {
        r["allocated_bytes"]: (r["htod_bytes"], r["demanded_bytes"], r["extra_bytes"]) for r in rows
    }
    assert found == {
        8 * KIB: (8 * KIB, 4096, 4096),
        56 * KIB: (56 * KIB, 0, 56 * KIB),
        MIB: (MIB, MIB, 0),
    }
    assert {row["size_source"] for row in rows} == {"measured"}


def test_who_owns_a_fault(u):
    lines = ["kernel 0 105000 0 7 earlier", "kernel 115000 200000 0 7 later"]
    lines += ["copy 400000 90000 0 7 1 4096 1 5", "memset 500000 90000 0 7 4096 0 5"]
    lines += ["kernel 600000 90000 0 7 beside", "copy 605000 90000 0 8 1 4096 1 3"]
    starts = [100000, 410000, 510000, 610000, 800000]
    lines += [
        um("gpu_fault", t, 50000, f"@{i * 256 * KIB}", 1, WRITE) for i, t in enumerate(starts)
    ]
    gpu.record(u, [*START, *ARRAYS, *lines])
    owners = [fault.get("kernel") for fault in gpu.records(u, "gpu_fault")]
    assert owners == ["later", "[cudaMemcpy]", "[cudaMemset]", "beside", None]
    assert not any("different kernels" in note for note in gpu.report(u)["notes"])


def test_a_migration_that_ends_before_its_start_keeps_its_bytes(u):
    gpu.record(u, [*START, *ARRAYS, um("htod", 9000, (1 << 64) - 500, "@0", MIB, USER, CPU, 0)])
    report = gpu.report(u)
    assert_has(report["totals"], htod_bytes=MIB, migration_ns=0)
    assert report["complete"] and any("no valid duration" in note for note in report["notes"])


@pytest.mark.parametrize("allocation", [[], [f"grid @0 {MIB}"]])
def test_a_fault_outside_managed_memory_has_no_size(u, allocation):
    lines = [
        f"map {8 * MIB}",
        *allocation,
        "epoch",
        um("gpu_fault", 0, 900, f"@{4 * MIB}", 1, WRITE),
    ]
    gpu.record(u, [*START, *lines])
    assert_has(gpu.records(u, "gpu_fault")[0], fault_bytes=None, size_source="unknown")
    assert_has(gpu.report(u)["totals"], unsized_faults=1, first_touch_bytes=0, size_source=None)


def test_discarded_pages_are_touched_first_again(u):
    lines = [*ARRAYS, "touch @0 0", f"discard @0 {MIB} 0", f"discard @{SIZE} 4096 1", "epoch"]
    done = gpu.record(u, [*START, *lines, um("gpu_fault", 0, 900, "@0", 1, WRITE)])
    if "no batches" in done.stdout:
        pytest.skip("this build has a CUDA before 13")
    calls = [(r["kind"], r["advice"], r["device"]) for r in gpu.records(u) if "advice" in r]
    assert calls == [("advise", "discard", None)] * 2 + [("prefetch", None, 1)]
    assert_has(gpu.records(u, "gpu_fault")[0], fault_bytes=64 * KIB, migrated_bytes=0)
