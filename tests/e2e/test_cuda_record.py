"""record --cuda and --gpu-counters, on doubles of the driver, libcupti and NVML."""

import collections
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gpu
import pytest
from gpu import CPU, DEMAND, EVICTION, KIB, MIB, PUPPET, READ, START, USER, WRITE, assert_has, um
from harness import BUILD, assert_balanced, command_pid, finish, wait_for

pytestmark = gpu.needs_toolkit

BASE = 0x7F0000000000
KERNEL = ["epoch", "kernel 0 1000 0 7 work"]
CONFIGURE = "cuptiActivityConfigureUnifiedMemoryCounter"
EIGHT = [
    um("htod", 1000, 500, BASE, 4096, DEMAND, CPU, 1),
    um("dtoh", 2000, 600, BASE + 4096, 8192, EVICTION, 1, CPU),
    um("cpu_fault", 3000, 99, BASE + MIB, 0x401000, READ),
    um("gpu_fault", 4000, 700, BASE + 2 * MIB, 5, WRITE, 1),
    um("thrashing", 5000, 99, BASE, 4096, 1, 0b10),
    um("throttling", 6000, 800, BASE, 0, 0, 1),
    um("remote_map", 7000, 99, BASE, 65536, 2, 1, CPU),
    um("dtod", 8000, 900, BASE, 16384, USER, 1, 0),
]
TWO_GPUS = {f"/proc/driver/nvidia/gpus/0000:0{i}:00.0/information": "GPU" for i in (1, 2)}


def kinds(u):
    return [r["kind"] for r in gpu.records(u) if r["kind"] != "driver"]


def the_warning(u, done):
    """The one line, after a check that the program and the CPU's side are unharmed."""
    assert done.stdout.endswith("done\n")
    assert_balanced(u.stats())
    assert u.stats()["samples"] > 0
    (warning,) = gpu.warnings_of(done)
    return warning


@pytest.mark.clients
def test_all_eight_counters(u):
    done = gpu.record(u, [*START, "epoch", *EIGHT])
    assert not gpu.warnings_of(done)
    found = {r["kind"]: r for r in gpu.records(u)}
    assert kinds(u) == list(gpu.KINDS)
    assert [found[k]["time"] - found["htod"]["time"] for k in gpu.KINDS] == [*range(0, 8000, 1000)]
    assert [found[k]["duration_ns"] for k in gpu.KINDS] == [500, 600, 0, 700, 0, 800, 0, 900]
    assert_has(found["htod"], bytes=4096, cause="demand", from_device=None, to_device=1)
    assert_has(found["dtoh"], bytes=8192, cause="eviction", from_device=1, to_device=None)
    assert_has(found["dtod"], bytes=16384, cause="user_prefetch", from_device=1, to_device=0)
    assert_has(found["cpu_fault"], addr=hex(BASE + MIB), ip="0x401000", access="read")
    assert_has(found["gpu_fault"], device=1, groups=5, access="write")
    assert_has(found["thrashing"], bytes=4096, cpu_involved=True, device_mask=0b10)
    assert_has(found["throttling"], bytes=None, cpu_involved=False, device=1)
    assert_has(found["remote_map"], bytes=65536, cause="thrashing", from_device=1, to_device=None)
    assert all(kind in u.run("script").stdout for kind in gpu.KINDS)
    assert_has(gpu.streams(u)[0], records=10, cut_short=False, source_dropped=0, problems=[])


@pytest.mark.clients
def test_kernels_and_copies_on_several_gpus(u):
    lines = ["kernel 0 900 0 7 _Z5relaxPfi", "kernel 10 800 3 9 plain", "copy 20 700 1 8 2 12345"]
    gpu.record(u, [*START, "epoch", *lines, "peer 30 600 2 5 777"])
    first, second, copy, peer = gpu.records(u)[1:]
    assert_has(first, name="relax(float*, int)", device=0, stream=7, duration_ns=900)
    assert_has(second, name="plain", device=3, grid="64x1x1", block="256x1x1")
    assert_has(copy, direction="dtoh", device=1, stream=8, bytes=12345, duration_ns=700)
    assert_has(peer, direction="ptop", device=2, stream=5, bytes=777)


@pytest.mark.clients
def test_each_managed_allocation_is_recorded_once_with_its_site(u):
    lines = [f"grid {BASE} {MIB}", f"thread table {BASE + 2 * MIB} 100", f"no_room {BASE} 1"]
    gpu.record(u, [*START, *lines, f"variable {BASE + 4 * MIB} 8 total", f"free {BASE}"])
    grid, table, total, free = (r for r in u.script() if r["type"] in ("alloc", "free"))
    assert_has(grid, call="managed", addr=hex(BASE), size=MIB, object_kind="managed")
    assert grid["site"].startswith("make_grid puppet.c:")
    assert "main" in [frame["sym"] for frame in grid["stack"]]
    assert table["site"].startswith("make_table") and table["tid"] != table["pid"]
    assert_has(total, object="managed total", size=8)
    assert_has(free, type="free", object=grid["object"], size=MIB)


@pytest.mark.clients
def test_prefetch_and_advise_calls(u):
    lines = [f"advise {BASE} 4096 1 0", f"advise {BASE} 8192 {CPU} 3", f"advise {BASE} 1 2 1"]
    done = gpu.record(u, [*START, f"grid {BASE} {MIB}", *lines, f"batch {BASE} 4096"])
    calls = gpu.records(u)[1:]
    batch = [] if "no batches" in done.stdout else [(4096, None, d) for d in (1, 1, None)]
    assert [(r["bytes"], r["advice"], r["device"]) for r in calls] == [
        (4096, None, 1),
        (8192, "set_preferred_location", None),
        (1, "set_read_mostly", 2),
        *batch,
    ]
    assert all(r["site"].startswith("make_grid") and r["stack"] for r in calls)


@pytest.mark.clients
def test_nvtx_ranges_become_markers(u):
    lines = ["nvtx 2 1 outer", "nvtx 1 2 moment", "nvtx 4 1", "nvtx 2 3 moved", "thread nvtx 4 3"]
    gpu.record(u, [*START, *lines, "nvtx 2 4 never ended"])
    found = {r["name"]: (r["kind"], r["scope"]) for r in u.script() if r["type"] == "marker"}
    assert found == {
        "outer": ("slice", "thread"),
        "moment": ("instant", "thread"),
        "moved": ("slice", "track"),
        "never ended": ("slice", "thread"),
    }


@pytest.mark.parametrize("setting", [[], ["set subscribe_inits"]])
def test_nvtx_may_come_before_the_driver(u, setting):
    done = gpu.record(u, [*setting, "nvtx_init", *START, *KERNEL, EIGHT[0]])
    assert done.stdout == "nvtx 1\ndone\n"
    assert kinds(u) == ["kernel", "htod"]


@pytest.mark.parametrize(("stage", "code"), [(1, 13), (2, 13), (2, 29), (2, 30), (3, 28)])
def test_the_counters_are_tried_until_cupti_takes_them(u, stage, code):
    lines = [f"set um_from {stage}", f"set early_refusal {code}", *START, "context"]
    lines += [f"grid {BASE} {MIB}", f"table {BASE} 1"]
    done = gpu.record(u, [*lines, "epoch", *EIGHT])
    assert kinds(u) == list(gpu.KINDS) and not gpu.warnings_of(done)


def test_a_process_without_a_context_has_nothing_to_complain_of(u):
    assert not gpu.warnings_of(gpu.record(u, ["init"]))


def test_managed_memory_without_any_record_is_warned_of(u):
    done = gpu.record(u, [*START, f"grid {BASE} {MIB}", *KERNEL])
    assert "CUPTI sent no unified-memory record" in the_warning(u, done)
    assert not gpu.report(u)["complete"]


@pytest.mark.parametrize(("count", "words"), [(4, "no thrashing"), (2, "no faults")])
def test_a_gpu_with_fewer_counters_gives_those(u, count, words):
    done = gpu.record(u, [f"set um_kinds {count}", *START, "epoch", *EIGHT])
    assert words in the_warning(u, done)
    assert kinds(u) == list(gpu.KINDS)[:count]


def test_several_gpus_are_asked_for_together(u):
    lines = [*START, "epoch", *EIGHT]
    assert not gpu.warnings_of(gpu.record(u, lines, prefix=gpu.with_files(TWO_GPUS)))
    done = gpu.record(u, ["set one_device", *lines], prefix=gpu.with_files(TWO_GPUS))
    assert "first GPU only" in the_warning(u, done)
    assert kinds(u) == list(gpu.KINDS)
    chosen = [*gpu.with_files(TWO_GPUS), "env", "CUDA_VISIBLE_DEVICES=1"]
    assert not gpu.warnings_of(gpu.record(u, ["set one_device", *lines], prefix=chosen))


@pytest.mark.parametrize("clock", [[], ["-k", "monotonic"], ["-k", "realtime"]])
@pytest.mark.parametrize("setting", [[], ["set um_in_real_time"]])
def test_gpu_records_are_on_the_recordings_clock(u, clock, setting):
    pause = "sleep 5000000"
    lines = [*setting, *START, f"map {MIB}", "touch @0 0", pause, *KERNEL, EIGHT[0], pause]
    gpu.record(u, [*lines, "touch @4096 0"], *clock)
    first, kernel, copy, last = gpu.records(u)[1:]
    samples = {s["addr"]: s["time"] for s in u.samples()}
    for record in (kernel, copy):
        assert samples[first["addr"]] < record["time"] < samples[last["addr"]]


@pytest.mark.threads
@pytest.mark.clients
def test_buffers_from_many_threads_are_all_accounted_for(u):
    gpu.record(u, [*START, "flood 25000"])
    (stream,) = gpu.streams(u)
    assert stream["records"] + stream["dropped"] == 8 * 25000 + 2
    assert gpu.report(u)["totals"]["htod_bytes"] == (stream["records"] - 2) * 4096


def test_several_processes(u):
    for count in (1, 2, 3):
        (u.dir / f"{count}.txt").write_text("\n".join([*START, *KERNEL * count]))
    u.run("record", "--cuda", "sh", "-c", f"for f in *.txt; do {PUPPET} <$f & done; wait")
    launches = collections.Counter(r["pid"] for r in gpu.records(u, "kernel"))
    assert sorted(launches.values()) == [1, 2, 3]
    assert {s["pid"]: (s["records"] - 2) / 2 for s in gpu.streams(u)} == launches


@pytest.mark.parametrize(
    ("function", "code", "lost", "remedy"),
    [
        ("cuptiSubscribe", 39, "no GPU data", "another profiler"),
        ("cuptiSubscribe", 35, "no GPU data", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("cuptiSubscribe", 41, "no GPU data", "confidential computing"),
        ("cuptiActivityRegisterTimestampCallback", 14, "no GPU data", "ERROR_NOT_COMPATIBLE"),
        ("cuptiActivityRegisterCallbacks", 33, "no GPU data", "virtual GPU"),
        ("cuptiActivityEnable", 35, "no GPU data", "Use sudo"),
        (CONFIGURE, 28, "no unified-memory data", "--populated"),
        (CONFIGURE, 29, "no unified-memory data", "this GPU does not support"),
        (CONFIGURE, 30, "no unified-memory data", "CUDA_VISIBLE_DEVICES"),
        (CONFIGURE, 35, "no unified-memory data", "Use sudo"),
        (CONFIGURE, 43, "no unified-memory data", "MIG"),
        (CONFIGURE, 7, "no unified-memory data", "ERROR_INVALID_OPERATION"),
    ],
)
def test_a_refusal_is_one_line_and_harms_nothing(u, function, code, lost, remedy):
    lines = [f"set {function} {code}", *START, f"grid {BASE} {MIB}", *KERNEL, *EIGHT]
    warning = the_warning(u, gpu.record(u, lines))
    assert warning.startswith(lost + ": ") and remedy in warning
    assert gpu.streams(u)[0]["problems"] == [{"code": code, "text": warning}]
    assert kinds(u) == (["kernel"] if function == CONFIGURE else [])
    assert warning in u.run("stats").stdout and warning in u.run("report", "--um").stdout
    assert not gpu.report(u)["complete"]
    assert json.loads(u.run("report", "--gpu", "--json").stdout)["complete"] == bool(kinds(u))


def test_an_unknown_error_without_a_driver_is_explained(u):
    done = gpu.record(u, ["set cuptiSubscribe 999", *START], prefix=gpu.with_files())
    assert "no NVIDIA driver is loaded" in the_warning(u, done)


@pytest.mark.parametrize(("version", "words", "kept"), [(17, "older", 0), (130300, "newer", 1)])
def test_a_libcupti_of_an_unknown_version(u, version, words, kept):
    done = gpu.record(u, [f"set version {version}", *START, *KERNEL])
    assert words in the_warning(u, done)
    assert (gpu.streams(u)[0]["version"], len(kinds(u))) == (version, kept)


def test_another_injection_is_left_in_place(u):
    environment = {**os.environ, "CUDA_INJECTION64_PATH": "other.so"}
    done = u.run("record", "--cuda", "printenv", "CUDA_INJECTION64_PATH", env=environment)
    assert done.stdout == "other.so\n"
    assert ["names another profiler" in w for w in gpu.warnings_of(done)] == [True]


def test_the_programs_own_libcupti_is_used(u):
    """It is loaded as Python loads one: local, and with another name than umrec's first choice."""
    program = f"""if True:
        import ctypes
        cupti = ctypes.CDLL("{BUILD}/tests/cuda/bundled/libcupti.so.12")
        ctypes.c_uint32.in_dll(cupti, "double_settings").value = 24
        cupti.double_init()
        cupti.double_make_context()
        print(open("/proc/self/maps").read())
    """
    done = u.run("record", "--cuda", sys.executable, "-c", program)
    assert "libcupti.so.12" in done.stdout and "libcupti.so.13" not in done.stdout
    assert_has(gpu.streams(u)[0], version=24, records=2, problems=[], cut_short=False)


@pytest.mark.parametrize(("driver", "chosen"), [(12080, "12"), (13000, "13")])
def test_the_newest_libcupti_that_the_driver_can_run_is_chosen(u, driver, chosen):
    folders = ":".join(str(PUPPET.parent / folder) for folder in ("", "bundled", "driver"))
    found = checks(u, env=nvml(LD_LIBRARY_PATH=folders, DRIVER_DOUBLE_VERSION=str(driver)))
    assert f"libcupti.so.{chosen}," in found["cupti"][1]


def test_libcupti_is_found_in_the_toolkits_extras(u):
    extras = u.dir / "extras/CUPTI/lib64"
    extras.parent.mkdir(parents=True)
    extras.symlink_to(PUPPET.parent / "bundled")
    driver = {"LD_LIBRARY_PATH": str(PUPPET.parent / "driver"), "DRIVER_DOUBLE_VERSION": "12080"}
    found = checks(u, env=nvml(CUDA_HOME=str(u.dir), **driver))
    assert f"{extras}/libcupti.so.12," in found["cupti"][1]


def test_the_library_needs_no_static_tls(u):
    """The driver loads it late, when other libraries may have used up that room."""
    dynamic = subprocess.check_output(["readelf", "-d", BUILD / "libumrec-cuda.so"], text=True)
    assert "NOW" in dynamic and "STATIC_TLS" not in dynamic


def test_the_programs_own_buffer_is_left_alone(u):
    assert gpu.record(u, [*START, "own_buffer"]).stdout == "done\n"


def test_a_forked_child_never_flushes(u):
    done = gpu.record(u, [*START, *KERNEL, "fork", *KERNEL])
    assert kinds(u) == ["kernel", "kernel"] and not gpu.warnings_of(done)


def test_a_forked_child_that_uses_cuda_is_told_of(u):
    done = gpu.record(u, [*START, *KERNEL, "fork_init"])
    assert "forked after its parent" in the_warning(u, done)
    assert kinds(u) == ["kernel"]


def test_the_last_flush_is_forced(u):
    gpu.record(u, ["set holds_buffers", *START, *KERNEL])
    assert kinds(u) == ["kernel"]


@pytest.mark.parametrize(("ending", "status"), [("die", 137), ("quit", 0), ("exec", 0)])
def test_an_abrupt_end_shows_as_a_stream_cut_short(u, ending, status):
    lines = ["set holds_buffers", *START, f"grid {BASE} {MIB}", *KERNEL, ending]
    (warning,) = gpu.warnings_of(gpu.record(u, lines, status=status))
    assert "cut short" in warning and "cut short" in u.run("stats").stdout
    assert gpu.streams(u)[0]["cut_short"] and not gpu.report(u)["complete"]
    assert [r["size"] for r in u.script() if r["type"] == "alloc"] == [MIB]


def test_records_are_flushed_while_the_program_runs_and_survive_its_death(u):
    recorder = u.start("record", "--cuda", PUPPET)
    recorder.stdin.write("\n".join([*START, *KERNEL, "say ready", ""]))
    recorder.stdin.flush()
    assert recorder.stdout.readline() == "ready\n"
    u.wait_until_recording()
    wait_for(lambda: '"work"' in u.run("script", "--json", status=None).stdout)
    os.kill(command_pid(recorder), signal.SIGKILL)
    finish(recorder, 137)
    assert kinds(u) == ["kernel"] and gpu.streams(u)[0]["cut_short"]


def test_the_flushes_are_less_than_a_second_apart(u):
    """The pause that the library asks for, whatever the scheduler makes of it."""
    done = gpu.record(u, [*START, "flush_pause"])
    assert 0 < int(done.stdout.split()[0]) < 1_000_000


@pytest.mark.clients
def test_cuptis_drops_are_counted(u):
    (warning,) = gpu.warnings_of(gpu.record(u, [*START, "drop 5", *KERNEL, "drop 7"]))
    (stream,) = gpu.streams(u)
    assert stream["source_dropped"] == sum(gap["lost"] for gap in stream["gaps"]) == 12
    assert "12" in warning and "INCOMPLETE" in u.run("report", "--um").stdout


def test_bad_timestamps_are_counted_and_left_out(u):
    stamps = ["0 0", "5000 0", "5000 4000", "1 2", f"{1 << 63} {1 << 63}"]
    done = gpu.record(u, [*START, *KERNEL, *(f"stamped {pair}" for pair in stamps)])
    assert gpu.streams(u)[0]["invalid_timestamps"] == 5
    assert [r["name"] for r in gpu.records(u, "kernel")] == ["work"]
    assert "5" in the_warning(u, done)


@pytest.mark.parametrize(
    ("line", "words"),
    [("fatal 14", "CUPTI stopped"), ("set cuptiActivityFlushAll 14", "last GPU records")],
)
def test_a_failure_on_the_way_is_in_the_stats(u, line, words):
    assert gpu.record(u, [*START, *KERNEL, line]).stdout == "done\n"
    (stream,) = gpu.streams(u)
    assert stream["cut_short"]
    assert [(p["code"], words in p["text"]) for p in stream["problems"]] == [(14, True)]


def nvml(**settings):
    return {**os.environ, "LD_LIBRARY_PATH": str(PUPPET.parent), **settings}


@pytest.mark.threads
def test_gpu_counters(u):
    recorder = u.start("record", "--gpu-counters", "cat", env=nvml())
    u.wait_until_recording()
    wait_for(lambda: u.run("script", "--json", status=None).stdout.count('"counters"') >= 4)
    finish(recorder)
    first, second, third = gpu.records(u, "counters")[:3]
    assert_has(
        first,
        device=0,
        memory_used_bytes=4 * KIB * MIB,
        busy_percent=90,
        memory_busy_percent=40,
        sm_mhz=1000,
    )
    assert_has(first, memory_mhz=2000, pcie_tx_bytes_per_s=7000, pcie_rx_bytes_per_s=8000)
    assert_has(second, device=1, memory_used_bytes=6 * KIB * MIB, pcie_tx_bytes_per_s=None)
    assert third["device"] == 0 and third["time"] > second["time"]


def test_gpu_counters_that_nvml_refuses(u):
    done = u.run("record", "--gpu-counters", "echo", "done", env=nvml(NVML_DOUBLE_REFUSES="1"))
    assert "no GPU counters: Driver Not Loaded" in the_warning(u, done)


def checks(u, **options):
    report = json.loads(u.run("doctor", "--json", **options).stdout)
    text = u.run("doctor", **options).stdout
    assert all(check["finding"] in text for check in report["checks"])
    return {c["name"]: (c["ok"], c["finding"]) for c in report["checks"]}


def test_doctor_on_a_machine_with_everything(u):
    files = {"/proc/driver/nvidia/version": "NVRM", "/sys/module/nvidia/version": "580.1"}
    found = checks(u, env=nvml(), prefix=gpu.with_files(files))
    assert found["cuda_build"] == (True, "built in")
    assert found["cupti"][0] and str(PUPPET.parent) in found["cupti"][1]
    assert found["nvidia_driver"] == (True, "580.1; nvidia_uvm is not loaded yet")
    assert found["nvml"] == (True, "2 GPUs")


def test_doctor_on_a_machine_with_nothing(u):
    real = Path(gpu.build_setting("UMREC_CUPTI_LIBRARY"))
    hidden = {path.resolve() for path in real.parent.glob("libcupti.so*")}
    shutil.copy(PUPPET.parent / "libnvidia-ml.so.1", u.dir)
    environment = nvml(NVML_DOUBLE_REFUSES="1", LD_LIBRARY_PATH=str(u.dir))
    found = checks(u, env=environment, prefix=gpu.with_files(hidden=hidden))
    assert found["nvidia_driver"] == (False, "not loaded")
    assert found["nvml"] == (False, "Driver Not Loaded")
    if found["cupti"][0]:
        pytest.skip(f"this machine has a second libcupti: {found['cupti'][1]}")
    assert found["cupti"] == (False, "not found")
