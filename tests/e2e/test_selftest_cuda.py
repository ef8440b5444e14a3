"""The self-test's CUDA checks, on the double in tests/cuda/gpu/ and against the real toolkit."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from gpu import build_setting, needs_toolkit
from harness import ROOT, needs_plain_build
from selftest_runs import assert_all, on_double, processes_under, selftest, wrapped

pytestmark = [needs_toolkit, needs_plain_build]
WORK = ["kernels", "copies", "nvtx", "graph", "cuda-stacks", "device", "counters"]
COUNTERS = "cuptiActivityConfigureUnifiedMemoryCounter"
HAS_DRIVER = Path("/proc/driver/nvidia/version").exists()


def toolkit_file(name):
    path = Path(build_setting("UMREC_NVCC") or "/nonexistent/bin/nvcc").parents[1] / name
    if not path.exists():
        pytest.skip(f"this machine's CUDA toolkit has no {name}")
    return path


def test_a_right_gpu_passes_and_managed_memory_waits_to_be_asked_for(u):
    checks = selftest(u, *WORK, "managed", env=on_double("forbids_managed"))
    assert checks.pop("cuda-managed")[0] == "skip" and len(checks) == 7
    assert_all(checks, "pass")


def test_the_gpu_has_its_name_though_cupti_came_too_late_to_describe_it(u):
    assert_all(selftest(u, "device", env=on_double("attaches_late")), "pass", "Double V100")


@pytest.mark.parametrize("quirks", ["drift_ppm=-30", "late_counters"])
def test_managed_memory_passes(u, quirks):
    checks = selftest(u, "--managed", "managed", env=on_double(quirks))
    assert_all(checks, "pass", "2 MiB went to the GPU and 4 MiB came back; 4 MiB were first")


@pytest.mark.slow
def test_a_usual_drift_and_sigterm_pass(u):
    checks = selftest(u, "clock", "sigterm", env=on_double("drift_ppm=-100"))
    assert_all(checks, "pass")
    assert -300 < int(re.search(r"(-?\d+) ppm", checks["cuda-clock"][1])[1]) < 0


@pytest.mark.slow
def test_the_gpus_side_is_checked_without_perf_events(u):
    sandbox = [u.compile("without_perf.c", "without_perf"), "38"]
    checks = selftest(u, *WORK, "--managed", "managed", env=on_double(), prefix=sandbox)
    assert checks.pop("cuda-stacks")[0] == "skip"
    assert_all(checks, "pass")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "quirks", "words"),
    [
        ("kernels", "no_kernel_ends", "counted as invalid_timestamps"),
        ("copies", "short_copies", "bytes of cuMemcpyHtoD: expected 1,048,576"),
        ("nvtx", "no_nvtx", "the range 'known first' is missing"),
        ("graph", "no_graph_ids", "kernels that name their graph: expected 12"),
        ("cuda-stacks", "cuptiEnableCallback=7", "with the stack of their launch"),
        ("device", "other_name", "'Double H100' is shown as 'Double V100'"),
        ("counters", f"{COUNTERS}=29", "this GPU does not support unified-memory tracing"),
        ("clock", "drift_ppm=-1000", "outside the time from its launch"),
        ("sigterm", "holds_buffers", "before SIGTERM: expected 100, but umrec gave 0"),
        ("managed", "no_prefetch_records", "htod_bytes, within 5%"),
        ("managed", "um_kinds=2", "cpu_faults: expected some"),
        ("kernels", "no_injection", "the driver did not load umrec's library"),
        ("kernels", "cuptiSubscribe=14", "no GPU data: CUPTI answered CUPTI_ERROR_NOT_COMPATIBLE"),
        ("kernels", "load_error=218", "cuModuleLoadData answered"),
    ],
)
def test_each_check_fails_on_a_gpu_that_misbehaves(u, name, quirks, words):
    assert_all(selftest(u, "--managed", name, env=on_double(quirks)), "fail", words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command", "edit", "words"),
    [
        ("kernels", "--gpu", "for r in v['kernels']: r['time_ns'] //= 2", "said to have taken"),
        ("kernels", "^script", "v['grid'] = '1x1x1'", "is said to have 1x1x1"),
        ("kernels", "^script", "v['correlation'] = n", "call of cuLaunchKernel is missing"),
        ("copies", "^script", "v['to_memory'] = 'device'", "cuMemcpyDtoH with pinned memory"),
        ("nvtx", "--gpu", "v['ranges'][0]['name'] = 'known waiting'", "launched in the range"),
        ("managed", "--um", "v['totals']['came_back_bytes'] //= 25", "came_back_bytes"),
    ],
)
def test_one_wrong_figure_fails_its_check(u, name, command, edit, words):
    env = {**on_double(), **wrapped(command, edit)}
    assert_all(selftest(u, "--managed", name, env=env), "fail", words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "quirks", "words"),
    [
        ("cuda", "no_device", "cuInit answered CUDA_ERROR_NO_DEVICE"),
        ("kernels", "cuptiSubscribe=39", "another profiler"),
        ("counters", f"{COUNTERS}=43", "under MIG"),
        ("counters", "late_counters", "only for a program with managed memory"),
        ("counters", "no_paging", "does not page managed memory"),
        ("managed", "coherent", "in place"),
    ],
)
def test_a_machine_that_cupti_does_not_serve_is_a_reason_to_skip(u, name, quirks, words):
    assert_all(selftest(u, "--managed", name, env=on_double(quirks)), "skip", words)


def test_a_driver_that_hangs_costs_one_time_limit(u):
    checks = selftest(u, "--time-limit=300ms", *WORK, "-o", "a.tar", env=on_double("hangs"))
    assert_all(checks, "fail", "gpu-probe` had not ended")
    assert (u.dir / "a.tar").read_bytes().count(b"[killed by the self-test]") == 1
    assert not processes_under(u.dir)


@pytest.mark.skipif(HAS_DRIVER, reason="this machine has an NVIDIA driver")
def test_nvidias_own_stub_has_every_symbol(u):
    assert_all(selftest(u, "kernels"), "skip", "libcuda.so.1")
    os.symlink(toolkit_file("lib64/stubs/libcuda.so"), u.dir / "libcuda.so.1")
    assert_all(
        selftest(u, "kernels", env={"LD_LIBRARY_PATH": str(u.dir)}), "skip", "toolkit's stub"
    )


def assemble(u, gpu):
    env = {**os.environ, **on_double(), "GPU_DOUBLE_PTX": "kernels.ptx"}
    u.run("workload", "selftest", "gpu-probe", env=env)
    flags = ["-Werror", f"-arch={gpu}", "-o", "ours.cubin"]
    subprocess.run([toolkit_file("bin/ptxas"), *flags, "kernels.ptx"], cwd=u.dir, check=True)
    return machine_code(u.dir / "ours.cubin")


def machine_code(cubin):
    names = ["_Z9known_addPj", "_Z10known_nodePj", "_Z10known_waitm"]
    dumps = [subprocess.getoutput(f"readelf -x .text.{name} {cubin}") for name in names]
    return [re.findall(r"^  0x.*", dump, re.M) for dump in dumps]


@pytest.mark.parametrize("gpu", ["sm_75", "sm_90", "sm_120"])
def test_the_ptx_assembles_for_old_and_new_gpus(u, gpu):
    assert all(assemble(u, gpu))


@pytest.mark.slow
def test_the_ptx_gives_an_h100_the_code_that_nvcc_makes_of_the_same_kernels(u):
    flags = ["-arch=sm_90", "-cubin", "-o", u.dir / "theirs.cubin"]
    subprocess.run(
        [toolkit_file("bin/nvcc"), *flags, ROOT / "tests/cuda/gpu/kernels.cu"], check=True
    )
    assert assemble(u, "sm_90") == machine_code(u.dir / "theirs.cubin")


@pytest.mark.slow
@pytest.mark.skipif(not HAS_DRIVER, reason="this machine has no NVIDIA driver")
def test_nothing_fails_on_a_real_gpu(u):
    checks = selftest(u, "cuda")
    assert all(result != "fail" for result, _ in checks.values()), checks
