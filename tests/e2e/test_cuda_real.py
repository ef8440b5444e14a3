"""With no double: programs built by nvcc, the real libcupti, and a GPU where there is one."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import gpu
import pytest
from compile_cache import compiled
from gpu import KIB, MIB
from harness import BUILD, ROOT, assert_balanced

NVCC = gpu.build_setting("UMREC_NVCC")
HAS_DRIVER = Path("/proc/driver/nvidia/version").exists() or Path("/dev/dxg").exists()
NO_GPU_STATUS = 77

needs_nvcc = pytest.mark.skipif(
    not NVCC or not (BUILD / "libumrec-cuda.so").exists(), reason="needs the CUDA toolkit"
)
needs_gpu = pytest.mark.skipif(not HAS_DRIVER, reason="this machine has no NVIDIA GPU")
needs_no_driver = pytest.mark.skipif(HAS_DRIVER, reason="this machine has an NVIDIA driver")


def compile_cuda(name):
    flags = ["-g", "-O1", "-Werror=all-warnings", "-Wno-deprecated-gpu-targets", "-ldl"]
    return compiled(NVCC, ROOT / f"tests/cuda/{name}.cu", *flags)


@pytest.fixture(scope="module")
def plain():
    return compile_cuda("plain")


@pytest.fixture(scope="module")
def managed():
    return compile_cuda("managed")


def record_on_gpu(u, program, *flags):
    done = u.run("record", "--cuda", *flags, program, status=None)
    if done.returncode == NO_GPU_STATUS:
        pytest.skip(f"this machine cannot run it: {done.stdout.strip()}")
    assert done.returncode == 0, done.stdout + done.stderr
    (stream,) = gpu.streams(u)
    assert not stream["cut_short"] and not stream["invalid_timestamps"], stream
    assert [p for p in stream["problems"] if p["code"]] == []
    return done


@needs_nvcc
@needs_no_driver
@pytest.mark.parametrize("name", ["plain", "managed"])
@pytest.mark.slow
def test_without_a_driver_a_program_behaves_as_it_does_alone(u, request, name):
    """Only the first uses NVTX, which loads the injection library and so the real libcupti."""
    program = request.getfixturevalue(name)
    alone = subprocess.run(program, capture_output=True, text=True, check=False)
    done = u.run("record", "--cuda", program, status=NO_GPU_STATUS)
    assert (alone.returncode, alone.stdout) == (NO_GPU_STATUS, done.stdout)
    (warning,) = gpu.warnings_of(done)
    assert warning.startswith("no GPU data: no NVIDIA driver is loaded")
    assert_balanced(u.stats())
    assert any(s["dso"] == str(program) for s in u.samples())
    found = [(s["version"] >= 18, [p["text"] for p in s["problems"]]) for s in gpu.streams(u)]
    assert found == ([(True, [warning])] if name == "plain" else [])


@needs_no_driver
def test_gpu_counters_without_a_driver(u):
    (warning,) = gpu.warnings_of(u.run("record", "--gpu-counters", "true"))
    assert warning.startswith("no GPU counters: ") and u.stats()["samples"] > 0


@pytest.mark.slow
def test_a_build_without_the_toolkit_needs_none_and_says_so(u):
    """Its umrec is compiled as this one is, so this one without the library stands for it."""

    def commands(setting):
        command = ["cmake", "-S", ROOT, "-B", u.dir / "build", f"-DUMREC_CUDA={setting}"]
        subprocess.run(command, check=True, capture_output=True)
        entries = json.loads((u.dir / "build/compile_commands.json").read_text())
        return {entry["command"]: Path(entry["file"]) for entry in entries}

    without = commands("OFF")
    assert without.keys() <= commands("ON").keys()
    for file in filter(Path.exists, without.values()):
        assert file.parent != ROOT / "client/cuda"
        assert not re.search(r"#include <(cuda|cupti|nvml|nvtx)", file.read_text())
    u.path = shutil.copy(u.path, u.dir)
    done = u.run("record", "--cuda", "echo", "done")
    (warning,) = gpu.warnings_of(done)
    assert "built without the CUDA toolkit" in warning and done.stdout == "done\n"
    assert u.stats()["samples"] > 0
    checks = {c["name"]: c for c in json.loads(u.run("doctor", "--json").stdout)["checks"]}
    assert (
        not checks["cuda_build"]["ok"] and "install the CUDA toolkit" in checks["cuda_build"]["fix"]
    )
    assert "built without the CUDA toolkit" in u.run("doctor").stdout


@needs_nvcc
@needs_gpu
@pytest.mark.slow
def test_plain_allocations_on_a_gpu(u, plain):
    pages = dict(
        line.split() for line in record_on_gpu(u, plain, "--gpu-counters").stdout.splitlines()
    )
    kernels, copies = gpu.records(u, "kernel"), gpu.records(u, "copy")
    assert [(k["name"], k["grid"], k["block"]) for k in kernels] == [
        ("add_one(float*)", "4096x1x1", "256x1x1")
    ] * 3
    assert [(c["direction"], c["bytes"]) for c in copies] == [("htod", 4 * MIB), ("dtoh", 4 * MIB)]
    (work,) = (r for r in u.script() if r["type"] == "marker" and r["name"] == "work")
    faults = {s["addr"]: s["time"] for s in u.samples()}
    assert faults[pages["before"]] <= work["time"]
    assert work["time"] + work["duration_ns"] <= faults[pages["after"]]
    # CUPTI interpolates the GPU's clock.
    slack = 100000
    for r in kernels + copies:
        assert work["time"] - slack < r["time"]
        assert r["time"] + r["duration_ns"] < work["time"] + work["duration_ns"] + slack
    assert len(gpu.records(u, "driver")) == 1, "the unified-memory counters are not on"
    assert any(r["memory_used_bytes"] for r in gpu.records(u, "counters"))


@needs_nvcc
@pytest.mark.slow
def test_managed_memory_on_a_gpu(u, managed, request):
    """It is always compiled, and runs only by name."""
    if not any(request.node.name in argument for argument in request.config.invocation_params.args):
        pytest.skip(f"this run did not ask for it with -k {request.node.name}")
    if not HAS_DRIVER:
        pytest.skip("this machine has no NVIDIA GPU")
    record_on_gpu(u, managed, "--call-graph", "dwarf")
    report = gpu.report(u)
    grid, table = (
        next(row for row in report["rows"] if (row["site"] or "").startswith(site))
        for site in ("make_grid", "make_table")
    )
    assert table["htod_user_prefetch_bytes"] == table["first_touch_bytes"] == 2 * MIB
    assert grid["htod_bytes"] >= 6 * MIB and grid["dtoh_bytes"] >= 4 * MIB and grid["gpu_faults"]
    first = [r for r in gpu.records(u, "cpu_fault") if r["site"] == table["site"]]
    assert [r["fault_bytes"] // KIB for r in first] == [64, 64, 128, 256, 512, 1024]
    assert table["timed_cpu_faults"] == 6, "the faults were not joined to perf's"
    assert (
        report["kernels"][0]["kernel"].startswith("add_table")
        and report["kernels"][0]["gpu_faults"]
    )
    assert report["stacks"][0]["code"].startswith("fill")
    assert {bounce["object"] for bounce in report["bounces"]} == {grid["object"]}
