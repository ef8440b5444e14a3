"""The GPU's clock drifts against the CPU's, and no answer may depend on that."""

import json

import gpu
import pytest
from gpu import CPU, DEMAND, KIB, MIB, START, USER, um
from perfetto_engine import needs_engine, query

pytestmark = gpu.needs_toolkit

US = 1000
# The puppet's records are stamped ahead, so that a short run gathers a skew of some milliseconds.
LATE = 30 * 10**9


def report(u, *args):
    return json.loads(u.run("report", "--gpu", "--json", *args).stdout)


def training_loop(ppm, steps=5):
    """The GPU idles for 1 ms of each step, nearly all of it during cudaMalloc."""
    lines = [f"set drift_ppm {ppm}", *START, "epoch"]
    for step in range(steps):
        at = LATE + step * 2000 * US
        lines += [
            f"range {at} {1900 * US} step{step}",
            f"call {at + 5 * US} {5 * US} cudaLaunchKernel",
            f"kernel {at + 10 * US} {1000 * US} 0 7 relax",
            f"call {at + 20 * US} {995 * US} cudaStreamSynchronize",
            f"sync {at + 21 * US} {993 * US} 3 7",
            f"call {at + 1020 * US} {970 * US} cudaMalloc",
        ]
    return lines


@pytest.mark.parametrize("ppm", [-720, -100, 0, 100])
def test_kernels_keep_their_ranges_and_gaps_their_calls(u, ppm):
    gpu.record(u, training_loop(ppm))
    found = report(u)
    assert {r["name"]: r["count"] for r in found["ranges"]} == {f"step{i}": 1 for i in range(5)}
    assert [r["count"] for r in report(u, "--marker", "step3")["kernels"]] == [1]
    calls = {r["name"]: r["time_ns"] for r in found["idle_cpu"] if r["activity"] == "call"}
    assert calls["cudaMalloc"] > 0.95 * found["devices"][0]["idle_ns"] > 3800 * US * 0.95
    assert any("clock was off" in note for note in found["notes"]) == bool(ppm)


@pytest.mark.parametrize("ppm", [-5000, 0, 5000])
def test_faults_keep_their_allocations_and_prefetches_their_calls(u, ppm):
    """The skew is 0.5 ms or more when the memory is allocated."""
    lines = [f"set drift_ppm {ppm}", *START, f"map {4 * MIB}", f"sleep {100_000 * US}"]
    lines += [f"grid @0 {4 * MIB}", f"advise @{2 * MIB} {2 * MIB} 0 0", "epoch"]
    lines += [um("htod", 50 * US, 20 * US, f"@{2 * MIB}", 2 * MIB, USER, CPU, 0)]
    lines += [f"kernel {80 * US} {100 * US} 0 7 fill"]
    lines += [um("gpu_fault", 90 * US, 50 * US, "@0", 200, gpu.WRITE)]
    for page in range(6):
        at, address = (300 + 60 * page) * US, f"@{page * 64 * KIB}"
        lines += [um("cpu_fault", at, 0, address, 0x1000, gpu.READ)]
        lines += [um("dtoh", at + 10 * US, 2 * US, address, 4 * KIB, DEMAND, 0, CPU)]
    gpu.record(u, [*lines, f"sleep {700 * US}", "free @0"])
    found = gpu.report(u)
    (grid,) = found["rows"]
    assert grid["object"] and grid["gpu_fault_groups"] == 200
    assert [s["htod_bytes"] for s in found["stacks"] if s["prefetch_calls"]] == [2 * MIB]


@needs_engine
def test_a_fault_that_is_stamped_before_its_kernel_is_joined_to_it_in_perfetto(u):
    lines = [*START, f"map {2 * MIB}", f"grid @0 {2 * MIB}", "epoch"]
    lines += [f"kernel 0 {105 * US} 0 7 earlier", f"kernel {115 * US} {200 * US} 0 7 later"]
    gpu.record(u, [*lines, um("gpu_fault", 100 * US, 50 * US, "@0", 9, gpu.WRITE)])
    (arrows,) = query(
        u,
        "select a.name, b.name from flow join slice a on a.id = slice_out "
        "join slice b on b.id = slice_in where 'gpu_fault' in (a.name, b.name)",
    )
    assert arrows == [("gpu_fault", "later")]
