"""Programs without managed memory: their calls and launches, and report --gpu."""

import csv
import errno
import io
import json
import sqlite3

import gpu
import pytest
from gpu import KIB, MIB, START, assert_has
from harness import assert_balanced, finish, wait_for
from perfetto_engine import FLOWS, needs_engine, query

pytestmark = gpu.needs_toolkit

US = 1000
PAGEABLE, PINNED, DEVICE = 1, 2, 3
HTOD, DTOH = 1, 2


def step(at, launcher="call"):
    """Takes 1 ms. The kernels run after the range that launched them is over."""

    def t(us):
        return at + us * US

    return [
        f"range {t(0)} {100 * US} forward",
        f"call {t(10)} {20 * US} cudaMemcpyAsync",
        f"copy {t(20)} {100 * US} 0 7 {HTOD} {MIB} {PAGEABLE} {DEVICE}",
        f"{launcher} {t(40)} {5 * US} cudaLaunchKernel",
        f"kernel {t(120)} {200 * US} 0 7 _Z5relaxPfi",
        f"range {t(100)} {100 * US} backward",
        f"call {t(110)} {5 * US} cudaMemsetAsync",
        f"memset {t(320)} {10 * US} 0 7 {64 * KIB} 255 {DEVICE}",
        f"call {t(120)} {5 * US} cudaLaunchKernel",
        f"kernel {t(330)} {70 * US} 0 7 reduce",
        f"call {t(200)} {210 * US} cudaStreamSynchronize",
        f"sync {t(201)} {208 * US} 3 7",
        f"range {t(420)} {500 * US} load",
        f"call {t(930)} {50 * US} cudaMalloc 2",
    ]


def program(steps=3):
    lines = [line for i in range(steps) for line in step(i * 1000 * US, "train_step")]
    return [*START, "epoch", *lines, f"sleep {steps * 1000 * US}"]


def report(u, *args):
    return json.loads(u.run("report", "--gpu", "--json", *args).stdout)


def table(rows, *keys):
    return {row["name"]: tuple(row[key] for key in keys or ("count", "time_ns")) for row in rows}


@pytest.mark.clients
def test_kernels_copies_and_calls(u):
    assert not gpu.warnings_of(gpu.record(u, program()))
    found = report(u)
    assert table(found["kernels"]) == {"relax(float*, int)": (3, 600 * US), "reduce": (3, 210 * US)}
    assert table(found["copies"], "count", "bytes", "pageable_bytes", "bytes_per_s") == {
        "htod": (3, 3 * MIB, 3 * MIB, MIB * 10**4),
        "memset": (3, 192 * KIB, 0, 64 * KIB * 10**5),
    }
    assert list(table(found["calls"], "count", "time_ns", "failed").items()) == [
        ("cudaStreamSynchronize", (3, 630 * US, 0)),
        ("cudaMalloc", (3, 150 * US, 3)),
        ("cudaMemcpyAsync", (3, 60 * US, 0)),
        ("cudaLaunchKernel", (6, 30 * US, 0)),
        ("cudaMemsetAsync", (3, 15 * US, 0)),
    ]
    assert table(found["waits"]) == {"stream": (3, 624 * US)} and found["complete"]
    (device,) = found["devices"]
    assert_has(device, name="Double V100", comm="puppet", busy_ns=1140 * US, idle_ns=1240 * US)
    text = u.run("report", "--gpu").stdout
    for part in ("6 kernels   none lost", "10.5 GB/s", "0 Double V100", "(3 with an error)"):
        assert part in text
    rows = list(csv.DictReader(io.StringIO(u.run("report", "--gpu", "--csv").stdout)))
    for name in ("kernels", "copies", "calls"):
        own = [(r["name"], int(r["time_ns"])) for r in rows if r["table"] == name]
        assert own == [(r["name"], r["time_ns"]) for r in found[name]]
    overview = u.run("report").stdout
    assert "relax(float*, int)" in overview and "--gpu" in overview
    assert json.loads(u.run("report", "--json").stdout)["gpu"]["kernels"] == found["kernels"]


def test_work_belongs_to_the_range_that_launched_it(u):
    gpu.record(u, program())
    assert table(report(u)["ranges"]) == {"forward": (6, 900 * US), "backward": (6, 240 * US)}
    assert list(table(report(u, "--marker", "forward")["kernels"])) == ["relax(float*, int)"]
    assert report(u, "--marker", "load")["kernels"] == []
    assert [k["marker"] for k in gpu.records(u, "kernel")] == ["forward", "backward"] * 3


def test_a_fault_belongs_to_the_range_that_launched_its_kernel(u):
    lines = [f"map {MIB}", f"grid @0 {MIB}", "epoch", *step(0), *gpu.gpu_fault(150 * US, 0, 8192)]
    gpu.record(u, [*START, *lines])
    for name, faults in (("forward", 1), ("backward", 0)):
        assert gpu.report(u, "--marker", name)["totals"]["gpu_faults"] == faults


def test_work_has_the_thread_of_its_launch_though_it_is_stamped_earlier(u):
    lines = ["thread call 9000 500 cudaLaunchKernel", "kernel 0 500 0 7 early"]
    gpu.record(
        u, [*START, "epoch", *lines, "call 9900 50 cudaLaunchKernel", "kernel 9990 5 0 7 own"]
    )
    early, own = gpu.records(u, "kernel")
    assert own["tid"] == own["pid"] != early["tid"]
    assert list(table(report(u, "--tid", early["tid"])["kernels"])) == ["early"]


def test_idle_gaps_say_what_the_cpu_did(u):
    other = [f"thread call {500 * US} {99 * US} cudaFree", f"kernel {500 * US} {US} 1 7 elsewhere"]
    gpu.record(u, [*program(), *other])
    found = report(u)
    assert len(found["idle"]) == 2
    for gap in found["idle"]:
        assert_has(gap, time_ns=620 * US, after="reduce", before="copy htod", in_calls_ns=70 * US)
        assert table(
            (r for r in gap["cpu"] if r["activity"] != "faults"), "activity", "time_ns"
        ) == {
            "load": ("range", 500 * US),
            "cudaMalloc": ("call", 50 * US),
            "forward": ("range", 20 * US),
            "cudaMemcpyAsync": ("call", 10 * US),
            "cudaStreamSynchronize": ("call", 10 * US),
        }
    assert_has(found["idle_cpu"][0], name="load", count=2, time_ns=1000 * US)
    assert_has(found["devices"][0], gaps=2, idle_in_calls_ns=140 * US)
    assert len(report(u, "--top", 1)["idle"]) == 1
    assert report(u, "--marker", "backward")["idle"] == []
    text = u.run("report", "--gpu").stdout
    assert "reduce -> copy htod" in text and "500 us in the range load" in text


def test_a_gap_has_the_samples_and_faults_of_its_process(u):
    kernel = ["epoch", "kernel 0 1000 0 7 work"]
    lines = [*START, f"map {MIB}", *kernel, "spin 30000000", "touch @0 0", *kernel, "touch @4096 0"]
    gpu.record(u, lines, "-e", "cpu-clock/period=1000000/", "-e", "page-faults")
    found = report(u)
    (gap,) = found["idle"]
    rows = {(row["activity"], row["name"]): row for row in gap["cpu"]}
    assert rows["samples", "spin"]["time_ns"] > 0 and rows["faults", "touch_on_cpu"]["count"] > 0
    assert not any("cpu-clock" in note for note in found["notes"])


def test_streams_that_overlap_leave_no_gap(u):
    lines = ["kernel 0 9000 0 1 long", "kernel 100 10 0 2 a", "kernel 5000 10 0 2 b"]
    gpu.record(u, [*START, "epoch", *lines, "kernel 9500 500 0 2 last"])
    found = report(u)
    assert [(g["after"], g["before"], g["time_ns"]) for g in found["idle"]] == [
        ("long", "last", 500)
    ]
    assert found["devices"][0]["busy_ns"] == 9500


def test_a_graph_launches_many_kernels(u):
    lines = ["range 0 2000 replay", "call 100 900 cudaGraphLaunch", "graph 5"]
    lines += [f"kernel {3000 + i * 100} 100 0 7 node" for i in range(4)]
    gpu.record(u, [*START, "epoch", *lines])
    found = report(u)
    assert_has(found["kernels"][0], count=4, in_graphs=4)
    assert table(found["ranges"]) == {"replay": (4, 400)}
    kernels = gpu.records(u, "kernel")
    assert {k["graph"] for k in kernels} == {5} and len({k["graph_node"] for k in kernels}) == 4


def test_device_and_pinned_memory(u):
    events = [
        (1, DEVICE, 16, MIB),
        (1, DEVICE, 32, MIB),
        (2, DEVICE, 16, MIB),
        (1, DEVICE, 16, KIB),
    ]
    lines = [
        f"memory {i} " + " ".join(map(str, e)) for i, e in enumerate([*events, (1, PINNED, 64, 9)])
    ]
    gpu.record(u, [*START, "epoch", *lines, "kernel 0 10 0 7 k"])
    assert table(report(u)["memory"], "count", "bytes", "peak_bytes") == {
        "device": (3, 2 * MIB + KIB, 2 * MIB),
        "pinned": (1, 9, 9),
    }


def test_a_driver_call_within_the_runtimes_counts_once(u):
    gpu.record(u, [*START, "epoch", "call 0 900000000 cudaMallocManaged", "grid 4096 4096"])
    assert list(table(report(u)["calls"])) == ["cudaMallocManaged"]
    assert [c["api"] for c in gpu.records(u, "call")] == ["runtime", "driver"]


def test_long_names_stay_readable_and_apart(u):
    def mangled(last):
        return "_ZN7cutlass6KernelIJ" + "N4gemm4TileILi128EEE" * 150 + f"{last}EEEvv"

    gpu.record(u, [*START, "epoch", *(f"kernel 0 9 0 7 {mangled(last)}" for last in "ffd")])
    rows = report(u)["kernels"]
    assert [(r["name"][:17], r["count"]) for r in rows] == [
        ("cutlass::Kernel<#", n) for n in (2, 1)
    ]


def test_names_stay_text(u):
    name = '=evil\x1b[2J"%s,'
    lines = [f"range 0 900 {name}", "call 1 1 cudaLaunchKernel", f"kernel 2 1 0 7 {name}"]
    gpu.record(u, [*START, "epoch", *lines, f"kernel 500 1 0 7 {name}"])
    assert report(u)["idle"][0]["after"] == name
    for flags in ([], ["--gpu"], ["--gpu", "--csv"]):
        text = u.run("report", *flags).stdout
        assert "\x1b" not in text and "evil\\x1b[2J" in text


def test_several_files_loss_and_flags_that_do_not_apply(u):
    gpu.record(u, program(), "-o", "a.data")
    gpu.record(u, [*program(2), "drop 3"], "-o", "b.data")
    found = report(u, "a.data", "b.data")
    assert found["kernels"][0]["count"] == 5 and not found["complete"]
    assert sorted(gap["file"] for gap in found["idle"]) == ["a.data", "a.data", "b.data"]
    assert {gap["in_calls_ns"] for gap in found["idle"]} == {70 * US}
    for flags in (["--sort", "pid"], ["--event", "page-faults"], ["--um"]):
        assert flags[0] in u.run("report", "--gpu", "a.data", *flags, status=2).stderr
    u.run("record", "true")
    assert "Record with --cuda" in u.run("report", "--gpu").stdout
    assert [report(u)[key] for key in ("kernels", "copies", "calls", "idle")] == [[]] * 4


def test_the_tables_that_nsight_systems_reads(u):
    gpu.record(u, [*program(1), f"memory 5 1 {DEVICE} 4096 {MIB}"])
    u.run("export", "--format", "sqlite", "-o", "out.db")
    db = sqlite3.connect(u.dir / "out.db")

    def select(text):
        return db.execute(text).fetchall()

    assert select("""select n.text, name.value, kernel.value, registersPerThread, globalPid >> 48
        from CUPTI_ACTIVITY_KIND_KERNEL k join CUPTI_ACTIVITY_KIND_RUNTIME r
          on r.correlationId = k.correlationId and r.globalTid & ~0xffffff = k.globalPid
        join NVTX_EVENTS n on n.globalTid = r.globalTid and r.start between n.start and n.end
        join StringIds name on name.id = r.nameId join StringIds kernel on kernel.id = k.shortName
        order by k.start""") == [
        ("forward", "cudaLaunchKernel_v7000", "relax", 32, 1),
        ("backward", "cudaLaunchKernel_v7000", "reduce", 32, 1),
    ]
    assert select("""select bytes, value, label from CUPTI_ACTIVITY_KIND_MEMSET
        join ENUM_CUDA_MEM_KIND on id = memKind""") == [(64 * KIB, 255, "Device")]
    assert select("""select end - start, streamId, label from CUPTI_ACTIVITY_KIND_SYNCHRONIZATION
        join ENUM_CUPTI_SYNC_TYPE on id = syncType""") == [(208 * US, 7, "Stream sync")]
    assert select("""select bytes, label from CUDA_GPU_MEMORY_USAGE_EVENTS
        join ENUM_CUDA_DEV_MEM_EVENT_OPER on id = memoryOperationType""") == [(MIB, "Allocation")]
    assert select("""select name, smCount, totalMemory from TARGET_INFO_GPU
        join TARGET_INFO_CUDA_DEVICE on gpuId = id""") == [("Double V100", 80, 16 << 30)]
    assert dict(select("select * from META_DATA_EXPORT"))["EXPORT_SCHEMA_VERSION_MAJOR"] == "3"


@pytest.mark.parametrize("takeover", ["profiler", "finalize"])
def test_another_profiler_that_takes_cupti_over_is_noticed(u, takeover):
    lines = [*START, "epoch", "kernel 0 10 0 7 seen", takeover, "kernel 20 10 0 7 unseen"]
    (warning,) = gpu.warnings_of(gpu.record(u, lines))
    assert "torch.profiler" in warning
    found = report(u)
    assert list(table(found["kernels"])) == ["seen"] and not found["complete"]
    assert_balanced(u.stats())


@pytest.mark.slow
def test_a_takeover_is_noticed_before_the_program_is_killed(u):
    recorder = u.start("record", "--cuda", gpu.PUPPET)
    recorder.stdin.write("\n".join([*START, "profiler", "launches 10 0", ""]))
    recorder.stdin.flush()
    u.wait_until_recording()
    wait_for(lambda: "torch.profiler" in u.run("stats", status=None).stdout)
    assert recorder.poll() is None


@pytest.mark.slow
def test_a_long_kernel_is_no_takeover(u):
    lines = ["set holds_buffers", *START, "launches 10 0"]
    assert not gpu.warnings_of(gpu.record(u, [*lines, "sleep 1700000000"]))


@pytest.mark.slow
def test_a_million_records_are_all_kept(u):
    assert not gpu.warnings_of(gpu.record(u, [*START, "launches 500000 0"], "--fail-on-loss"))
    found = report(u)
    assert sum(row["count"] for row in found["kernels"]) == found["calls"][0]["count"] == 500000
    assert found["devices"][0]["gaps"] == 499999 and len(found["idle"]) == 100


def test_stacks_say_who_launched_each_kernel(u):
    """A stack has the real time of its call, so each kernel gets a time after that."""
    lines = [*START, "epoch"]
    for launcher, name in [("train_step", "_Z5relaxPfi"), ("call", "reduce")] * 3:
        lines += [f"{launcher} 0 10 cudaLaunchKernel", "epoch", f"kernel 0 10 0 7 {name}"]
    gpu.record(u, lines)
    assert report(u)["launches"] == [] and "--stacks" in u.run("report", "--gpu").stdout
    gpu.record(u, lines, "--stacks")
    found = report(u)
    callers = {r["name"]: [frame["sym"] for frame in r["stack"][:2]] for r in found["launches"]}
    assert callers["relax(float*, int)"] == ["call", "train_step"]
    assert callers["reduce"][0] == "call" and "train_step" not in callers["reduce"]
    assert table(found["launches"]) == table(found["kernels"])
    assert len(gpu.records(u, "launch")) == 6
    assert "< train_step" in u.run("report", "--gpu").stdout


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.EPERM, errno.ENODEV])
def test_without_perf_events_the_gpu_is_still_recorded(u, code):
    sandbox = [u.compile("without_perf.c", "without_perf"), str(code)]
    done = gpu.record(u, program(), "--stacks", prefix=sandbox)
    assert "only the GPU's side" in done.stderr and not gpu.warnings_of(done)
    found = report(u)
    assert [k["count"] for k in found["kernels"]] == [3, 3] and found["complete"]
    assert table(found["ranges"])["forward"] == (6, 900 * US) and len(found["idle"]) == 2
    assert u.stats()["samples"] == 0 and "reduce" in u.run("report").stdout
    for name in ("perfetto", "sqlite", "html"):
        u.run("export", "--format", name, "-o", f"out.{name}")
    gpu.record(u, [], "-e", "page-faults", prefix=sandbox, status=1)
    u.run("record", "true", prefix=sandbox, status=1)


@needs_engine
def test_launches_are_flows_in_perfetto(u):
    gpu.record(u, program(1))
    flows, calls = query(
        u, FLOWS, "select name, dur from slice where name glob 'cuda*' order by ts"
    )
    assert sorted(flows) == [
        ("cudaLaunchKernel", "reduce"),
        ("cudaLaunchKernel", "relax(float*, int)"),
        ("cudaMemcpyAsync", "copy htod"),
        ("cudaMemsetAsync", "memset"),
    ]
    assert calls[-2:] == [("cudaStreamSynchronize", 210 * US), ("cudaMalloc", 50 * US)]


def test_a_wait_belongs_to_the_thread_that_called(u):
    lines = [f"kernel {10 * US} {900 * US} 0 7 relax"]
    lines += [f"thread call {20 * US} {900 * US} cudaStreamSynchronize", f"sync {21 * US} 1000 3 7"]
    gpu.record(u, [*START, "epoch", *lines])
    (wait,) = gpu.records(u, "sync")
    assert wait["tid"] != wait["pid"]
    assert table(report(u, "--tid", wait["tid"])["waits"]) == {"stream": (1, 1000)}


def test_a_range_within_one_of_its_name_adds_no_time_to_a_gap(u):
    lines = [f"range {i * US} {(3000 - 2 * i) * US} forward" for i in range(3)]
    for at in (10 * US, 2011 * US):
        lines += [f"call {at} {US} cudaLaunchKernel", f"kernel {at + 5 * US} {US} 0 7 relax"]
    gpu.record(u, [*START, "epoch", *lines])
    assert table(report(u)["idle_cpu"], "time_ns")["forward"] == (2000 * US,)


def test_an_exec_ends_the_memory_that_a_process_held(u):
    def hold(address):
        return [*START, "epoch", f"memory 0 1 {DEVICE} {address} {MIB}", "kernel 100 1000 0 7 a"]

    recorder = u.start("record", "--cuda", "--", gpu.PUPPET)
    print(*hold(MIB), sep="\n", file=recorder.stdin, flush=True)
    u.wait_until_recording()
    wait_for(lambda: gpu.records(u, "memory_alloc"))
    finish(recorder, input="\n".join(["exec", *hold(8 * MIB), ""]))
    assert table(report(u)["memory"], "bytes", "peak_bytes") == {"device": (2 * MIB, MIB)}
