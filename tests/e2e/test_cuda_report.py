"""The sizes of faults, the joins, and report --um, on a double of the driver and libcupti."""

import csv
import io

import gpu
import pytest
from gpu import CPU, DEMAND, DRIVER, EVICTION, KIB, MIB, READ, START, USER, WRITE, assert_has, um
from harness import needs_root

pytestmark = gpu.needs_toolkit

MAPPED = [*START, f"map {8 * MIB}"]
GRID = [*MAPPED, f"grid @0 {4 * MIB}"]
SETTLE = "sleep 5000000"
DOUBLING = [0, 64, 128, 256, 512, 1024]
PARAMETERS = "/sys/module/nvidia_uvm/parameters/uvm_perf_prefetch_"


def cpu_faults(kibs):
    faults = [um("cpu_fault", i * 1000, 0, f"@{k * KIB}", 1, WRITE) for i, k in enumerate(kibs)]
    return ["epoch", *faults, SETTLE]


def sizes(u, kind="cpu_fault"):
    return [r["fault_bytes"] // KIB for r in gpu.records(u, kind)]


def test_a_sequential_first_touch_doubles(u):
    gpu.record(u, [*GRID, *(f"touch @{k * KIB} 0" for k in DOUBLING)])
    faults = gpu.records(u, "cpu_fault")
    samples = [s for s in u.samples() if "fault_id" in s]
    assert sizes(u) == [s["fault_bytes"] // KIB for s in samples] == [64, 64, 128, 256, 512, 1024]
    for fault, sample in zip(faults, samples):
        assert_has(fault, demanded_bytes=4096, migrated_bytes=0, size_source="modelled")
        assert_has(sample, fault_id=fault["fault_id"], addr=fault["addr"], sym="touch_on_cpu")
    assert "extra_bytes=1044480 migrated_bytes=0 size_source=modelled" in u.run("script").stdout
    assert_has(gpu.report(u)["totals"], first_touch_bytes=2 * MIB, size_source="modelled")
    assert "~2 MiB" in u.run("report", "--um").stdout


@pytest.mark.parametrize(
    ("enable", "threshold", "min_faults", "expected"),
    [
        (1, 51, 1, [64, 64, 128]),
        (0, 51, 1, [4, 4, 4]),
        (1, 75, 1, [64, 64, 64]),
        (1, 1, 1, [2048, 0, 0]),
        (1, 51, 2, [4, 124, 128]),
        (1, 101, 99, [64, 64, 128]),
    ],
)
def test_the_model_uses_the_modules_parameters(u, enable, threshold, min_faults, expected):
    values = {"enable": enable, "threshold": threshold, "min_faults": min_faults}
    prefix = gpu.with_files({PARAMETERS + name: value for name, value in values.items()})
    gpu.record(u, [*GRID, *cpu_faults([0, 64, 128])], prefix=prefix)
    assert_has(gpu.records(u, "driver")[0], prefetch_threshold=threshold, assumed=False)
    assert sizes(u) == expected
    assert "assume its defaults" not in u.run("report", "--um").stdout


def test_parameters_that_cannot_be_read_are_assumed(u):
    gpu.record(u, [*GRID, *cpu_faults([0])], prefix=gpu.with_files())
    assert_has(gpu.records(u, "driver")[0], prefetch_threshold=51, assumed=True)
    assert "assume its defaults" in u.run("report", "--um").stdout


def test_a_pid_that_execs_has_new_memory(u):
    lines = [*START, "epoch", um("cpu_fault", 0, 0, 1 << 40, 1, WRITE), "flush_pause"]
    gpu.record(u, [*lines, "exec", *lines[:-1]])
    assert sizes(u) == [64, 64]


@needs_root
def test_populated_measures_a_first_touch(u):
    """The model would say 64 and 64 for the anonymous pages, and 128 for the file's third."""
    lines = [*GRID, "touch @0 0", f"touch @{MIB} 0", f"map_file {MIB}", f"table @0 {MIB}"]
    gpu.record(u, [*lines, *(f"touch @{k * KIB} 0" for k in DOUBLING[:3])], "--populated")
    if not any(s.get("populated_source") == "measured" for s in u.samples()):
        pytest.skip("this kernel's kmem:rss_stat is not exact")
    assert sizes(u) == [4, 4, 64, 64, 64]
    assert {r["size_source"] for r in gpu.records(u, "cpu_fault")} == {"populated"}
    totals = gpu.report(u)["totals"]
    assert_has(totals, first_touch_bytes=200 * KIB, size_source="measured", modelled_faults=0)


def test_copies_overrule_the_model(u):
    lines = [*GRID, *cpu_faults([0]), "epoch", *gpu.gpu_fault(0, 0, 24 * KIB)]
    gpu.record(u, lines)
    (fault,) = gpu.records(u, "gpu_fault")
    assert_has(fault, demanded_bytes=4096, extra_bytes=20 * KIB, size_source="copies")
    assert fault["modelled_bytes"] == 64 * KIB
    assert {r["fault_id"] for r in gpu.records(u, "htod")} == {fault["fault_id"]}


def test_a_driver_that_brings_less_than_the_rule_says(u):
    """The model gives the third fault the fourth's pages. The last page is amid its copies."""
    lines = [line for i in range(3) for line in gpu.gpu_fault(i * 40000, i * 64 * KIB, 64 * KIB)]
    lines += [um("gpu_fault", 120000, 30000, f"@{200 * KIB}", 1, WRITE, 0)]
    for i, (at, size, cause) in enumerate([(192, 8, DRIVER), (200, 4, DEMAND), (204, 52, DRIVER)]):
        lines += [um("htod", 121000 + i, 1, f"@{at * KIB}", size * KIB, cause, CPU, 0)]
    gpu.record(u, [*GRID, *cpu_faults(DOUBLING), "epoch", *lines])
    assert sizes(u, "gpu_fault") == [64] * 4
    assert [r["modelled_bytes"] // KIB for r in gpu.records(u, "gpu_fault")] == [64, 64, 128, 0]


def test_a_thread_that_loses_the_race_gets_no_copies(u):
    lines = [um("cpu_fault", i, 0, f"@{offset}", 1, READ) for i, offset in enumerate([0, 0, 8192])]
    lines += [
        um("dtoh", 5000, 1, "@0", 4096, DEMAND),
        um("dtoh", 6000, 1, "@4096", 60 * KIB, DRIVER),
    ]
    gpu.record(u, [*GRID, f"advise @0 {MIB} 0 0", "epoch", *lines])
    assert sizes(u) == [64, 0, 0]


def test_which_fault_a_copy_belongs_to(u):
    lines = [
        # The copy is stamped before its fault.
        um("dtoh", 90000, 1000, "@0", 4096, DEMAND, 0, CPU),
        um("cpu_fault", 100000, 0, "@0", 1, READ),
        # Two GPUs at once. The first one's record stands for a batch, with another block.
        um("gpu_fault", 200000, 90000, f"@{MIB}", 2, READ, 0),
        um("gpu_fault", 210000, 90000, f"@{MIB + 64 * KIB}", 1, READ, 1),
        um("htod", 220000, 1000, f"@{MIB}", 4096, DEMAND, CPU, 0),
        um("htod", 230000, 1000, f"@{MIB + 64 * KIB}", 4096, DEMAND, CPU, 1),
        um("htod", 240000, 1000, f"@{3 * MIB}", 4096, DEMAND, CPU, 0),
        # These have no fault: the program asked, memory was short, or the fault is long over.
        um("htod", 250000, 1000, f"@{MIB + 8192}", 4096, USER, CPU, 0),
        um("dtoh", 260000, 1000, "@8192", 4096, EVICTION, 0, CPU),
        um("htod", 900000, 1000, f"@{MIB + 4096}", 4096, DEMAND, CPU, 0),
    ]
    gpu.record(u, [*GRID, "epoch", *lines])
    copies = [r for r in gpu.records(u) if r["kind"] in ("htod", "dtoh")]
    assert [r["fault_id"] for r in copies] == [1, 2, 3, 2, None, None, None]
    assert sizes(u, "gpu_fault") == [8, 4]


def test_a_cpu_fault_gets_its_thread_and_stack_from_perf(u):
    lines = [*GRID, "touch @0 0", f"thread touch @{MIB} {64 * KIB}"]
    gpu.record(u, lines, "--call-graph", "dwarf")
    own, other = gpu.records(u, "cpu_fault")
    assert own["tid"] == own["pid"] != other["tid"]
    stacks = gpu.report(u)["stacks"]
    has_main = ["main" in [frame["sym"] for frame in row["stack"]] for row in stacks]
    assert sorted(zip(has_main, (row["dtoh_bytes"] for row in stacks))) == [
        (False, 64 * KIB),
        (True, 0),
    ]
    (row,) = gpu.report(u, "--tid", other["tid"])["rows"]
    assert_has(row, cpu_faults=1, dtoh_bytes=64 * KIB, blocks=1, size_source="measured")


def test_a_cpu_fault_without_a_sample_keeps_its_instruction(u):
    gpu.record(u, [*GRID, "touch @0 0"], "-e", "cpu-clock")
    report = gpu.report(u)
    assert report["stacks"][0]["code"].startswith("touch_on_cpu puppet.c:")
    assert_has(report["totals"], cpu_faults=1, timed_cpu_faults=0, cpu_stall_ns=None)
    assert any("no perf sample" in note for note in report["notes"])


def test_the_three_tables(u):
    gpu.record(u, gpu.ping_pong(), "--call-graph", "dwarf")
    report = gpu.report(u)
    grid, table = report["rows"]
    assert grid["site"].startswith("make_grid puppet.c:") and "make_table" in table["object"]
    assert_has(grid, cpu_faults=4, gpu_faults=3, gpu_stall_ns=90000, allocated_bytes=2 * MIB)
    assert_has(grid, htod_demand_bytes=12 * KIB, htod_driver_prefetch_bytes=180 * KIB)
    assert_has(grid, dtoh_bytes=192 * KIB, demanded_bytes=28 * KIB, extra_bytes=420 * KIB)
    assert_has(grid, size_source="mixed", modelled_faults=1, modelled_extra_bytes=60 * KIB)
    assert grid["cpu_stall_ns"] == sum(s["latency_ns"] for s in u.samples() if "fault_id" in s)
    assert_has(table, cpu_faults=0, htod_user_prefetch_bytes=2 * MIB, size_source=None)
    (kernel,) = report["kernels"]
    assert_has(kernel, kernel="relax(float*, int)", launches=3, run_ns=1200000, gpu_faults=3)
    assert_has(kernel, htod_bytes=192 * KIB, dtoh_bytes=0, size_source="measured")
    touch, prefetch = report["stacks"]
    assert [frame["sym"] for frame in touch["stack"][:3]] == ["touch_on_cpu", "obey", "main"]
    assert_has(touch, cpu_faults=4, dtoh_bytes=192 * KIB, first_touch_bytes=64 * KIB)
    assert prefetch["code"].startswith("advise puppet.c:")
    assert_has(prefetch, prefetch_calls=1, htod_user_prefetch_bytes=2 * MIB)
    assert report["complete"]
    for key, total in report["totals"].items():
        assert key == "size_source" or total == grid[key] + table[key], key
    text = u.run("report", "--um").stdout
    for part in ("~420 KiB", "to a GPU: 12 KiB demand, 180 KiB driver prefetch", "< obey < main"):
        assert part in text
    assert "--um" in u.run("report").stdout


def test_kernels_get_what_happened_on_their_gpu_while_they_ran(u):
    lines = [
        "kernel 0 500000 0 1 long",
        "kernel 0 500000 1 1 other",
        "kernel 200000 50000 0 2 short",
    ]
    lines += [um("gpu_fault", 100000, 30000, f"@{k * MIB}", 4, WRITE, 0) for k in (0, 1)]
    lines += [um("dtoh", 110000, 1000, f"@{3 * MIB}", MIB, EVICTION, 0, CPU)]
    lines += [um("gpu_fault", 210000, 1000, f"@{2 * MIB}", 1, WRITE, 0)]
    lines += [um("gpu_fault", 110000, 7000, f"@{3 * MIB}", 1, WRITE, 1)]
    lines += [
        um("throttling", 120000, 500, "@0", 0, 0, 1),
        um("thrashing", 120000, 0, "@0", 1, 0, 2),
    ]
    lines += [um("gpu_fault", 600000, 1000, f"@{MIB // 2}", 1, WRITE, 0)]
    gpu.record(u, [*GRID, "epoch", *lines])
    report = gpu.report(u)
    rows = {row["kernel"]: row for row in report["kernels"]}
    assert {name: row["gpu_faults"] for name, row in rows.items()} == {
        "long": 2,
        "other": 1,
        "short": 1,
        None: 1,
    }
    assert_has(rows["long"], gpu_stall_ns=30000, gpu_fault_groups=8, dtoh_eviction_bytes=MIB)
    assert_has(rows["other"], throttled_ns=500, thrashes=1)
    assert report["totals"]["gpu_stall_ns"] == 39000
    assert any(note.startswith("1 of 5 GPU faults came while") for note in report["notes"])


def test_filters(u):
    outside = ["epoch", *gpu.gpu_fault(0, MIB, 8 * KIB), SETTLE]
    gpu.record(u, [*gpu.ping_pong()[:-1], *outside])
    faults = gpu.records(u, "gpu_fault")

    def counts(*flags):
        totals = gpu.report(u, *flags)["totals"]
        return totals["cpu_faults"], totals["gpu_faults"], totals["htod_bytes"] // KIB

    assert counts() == counts("--pid", faults[0]["pid"]) == (4, 4, 2248)
    assert counts("--pid", 1) == counts("--comm", "nobody") == (0, 0, 0)
    assert counts("--marker", "step") == (3, 3, 192)
    assert counts("--addr", faults[0]["addr"] + "+64k") == (4, 3, 192)
    assert counts("--time", f"{faults[2]['time'] / 1e9 - 1e-6:.9f},") == (1, 2, 72)
    assert counts("--cpu", "0-1023") == (4, 0, 0)
    assert gpu.report(u, "--comm", "nobody")["rows"] == []
    assert "passes the filters" in u.run("report", "--um", "--pid", 1).stdout


def test_ranking_top_and_several_files(u):
    gpu.record(u, gpu.ping_pong(), "-o", "a.data")
    gpu.record(u, gpu.ping_pong(5), "-o", "b.data")
    report = gpu.report(u, "a.data", "b.data")
    assert_has(report["rows"][0], cpu_faults=10, gpu_faults=8, blocks=2)
    assert [row["launches"] for row in report["kernels"]] == [8]
    assert [(b["file"], b["moves"]) for b in report["bounces"]] == [("b.data", 10), ("a.data", 6)]
    for by, first in (("samples", "make_grid"), ("time", "make_grid"), ("bytes", "make_table")):
        (row,) = gpu.report(u, "a.data", "--by", by, "--top", 1)["rows"]
        assert first in row["site"]
    assert "1 more" in u.run("report", "--um", "--top", 1, "a.data").stdout


def test_csv_has_the_figures_of_the_json(u):
    gpu.record(u, gpu.ping_pong())
    report = gpu.report(u)
    rows = list(csv.DictReader(io.StringIO(u.run("report", "--um", "--csv").stdout)))
    expected = [report["totals"], *report["rows"], *report["kernels"], *report["stacks"]]
    assert " ".join(r["table"] for r in rows) == "total allocation allocation kernel stack stack"
    for row, figures in zip(rows, expected):
        for key in report["totals"]:
            assert row[key] == ("" if figures[key] is None else str(figures[key]))


def turns(*steps, count=2):
    """Each step is a function of a time, and gives records. They take turns."""
    return [line for i, step in enumerate(steps * count) for line in step(i * 100000)]


def to_gpu(access=WRITE, offset=0, device=0):
    return lambda time: gpu.gpu_fault(time, offset, 64 * KIB, device, access)


def to_cpu(access=WRITE, offset=0):
    return lambda time: [
        um("cpu_fault", time, 0, f"@{offset}", 1, access),
        um("dtoh", time + 1000, 1000, f"@{offset}", 4096, DEMAND, 0, CPU),
        um("dtoh", time + 2000, 1000, f"@{offset + 4096}", 60 * KIB, DRIVER, 0, CPU),
    ]


def moved(kind, cause, source, to, offset=0, size=64 * KIB):
    return lambda time: [um(kind, time, 1000, f"@{offset}", size, cause, source, to)]


def test_a_bouncing_range_has_the_code_on_each_side(u):
    gpu.record(u, gpu.ping_pong())
    (bounce,) = gpu.report(u)["bounces"]
    start = int(gpu.records(u, "gpu_fault")[0]["addr"], 16)
    assert_has(bounce, start=hex(start), end=hex(start + 64 * KIB), migrated_bytes=384 * KIB)
    assert_has(bounce, moves=6, remedy="prefetch")
    cpu, device = bounce["sides"]
    assert cpu["device"] is None and cpu["code"].startswith("touch_on_cpu puppet.c:")
    assert device == {
        "device": 0,
        "reason": "access",
        "code": "relax(float*, int)",
        "bytes": 196608,
    }
    text = u.run("report", "--um").stdout
    assert "to GPU 0: 192 KiB for relax(float*, int)" in text and "cudaMemPrefetchAsync" in text


@pytest.mark.parametrize(
    ("lines", "remedy", "call"),
    [
        (turns(to_gpu(), to_cpu(READ)), "prefetch", "cudaMemPrefetchAsync"),
        (turns(to_gpu(READ), to_cpu(READ)), "read_mostly", "cudaMemAdviseSetReadMostly"),
        (
            ["kernel 0 900000 0 1 spin", *turns(to_gpu(), to_cpu())],
            "preferred_location",
            "cudaMemAdviseSetPreferredLocation",
        ),
        (
            [um("thrashing", 250000, 0, "@0", 4096, 1, 1), *turns(to_gpu(), to_cpu())],
            "preferred_location",
            "cudaMemAdviseSetAccessedBy",
        ),
        (
            turns(to_gpu(), moved("dtoh", EVICTION, 0, CPU)),
            "smaller_pieces",
            "cudaMemPrefetchAsync",
        ),
        (
            turns(moved("dtod", USER, 0, 1), moved("dtod", USER, 1, 0)),
            "fewer_prefetches",
            "cudaMemAdvise",
        ),
    ],
)
def test_the_advice_matches_the_pattern(u, lines, remedy, call):
    gpu.record(u, [*GRID, "epoch", *lines])
    (bounce,) = gpu.report(u)["bounces"]
    assert (bounce["moves"], bounce["remedy"]) == (4, remedy) and call in bounce["advice"]
    assert bounce["advice"] in u.run("report", "--um").stdout


@pytest.mark.parametrize(
    "lines",
    [
        turns(to_gpu(), to_cpu(), to_gpu(), count=1),
        turns(to_gpu(), to_cpu(offset=64 * KIB), count=4),
        turns(*(moved("dtod", DEMAND, i, i + 1) for i in range(5)), count=1),
        [*turns(to_gpu(), to_cpu(), count=1), SETTLE, "free @0", f"grid @0 {MIB}", "epoch"] * 3,
    ],
    ids=["three moves", "neighbours", "a pipeline", "an address used again"],
)
def test_what_does_not_bounce(u, lines):
    gpu.record(u, [*GRID, "epoch", *lines])
    report = gpu.report(u)
    assert report["totals"]["migrations"] >= 5 and report["bounces"] == []


def test_names_stay_text(u):
    name = '=evil\x1b[2J"%s,'
    lines = [f"variable @0 {MIB} {name}", "epoch", f"kernel 0 900000 0 1 {name}"]
    gpu.record(u, [*MAPPED, *lines, *turns(to_gpu(), to_cpu())])
    report = gpu.report(u)
    assert (report["kernels"][0]["kernel"], report["rows"][0]["object"]) == (
        name,
        "managed " + name,
    )
    for command in (["report", "--um"], ["report", "--um", "--csv"], ["script"]):
        text = u.run(*command).stdout
        assert "\x1b" not in text and "evil\\x1b[2J" in text
    rows = csv.DictReader(io.StringIO(u.run("report", "--um", "--csv").stdout))
    assert [r["name"] for r in rows if r["table"] == "kernel"] == ["'=evil\\x1b[2J\"%s,"]


def test_absurd_records_are_survived(u):
    top = (1 << 64) - 1
    lines = [f"grid {top - 4095} {MIB}", f"advise {top - 4095} {MIB} 77 0", "epoch"]
    for i, kind in enumerate([*gpu.KINDS] * 4):
        lines += [
            um(kind, i, 0, top - i % 2, [0, MIB, 1, 1 << 32][i // 8], 77, i // 8 % 2, CPU - i)
        ]
    gpu.record(u, [*START, *lines])
    assert_has(gpu.report(u)["totals"], cpu_faults=4, gpu_faults=4, migrations=12)
    assert "unknown cause" in u.run("report", "--um").stdout and len(gpu.records(u)) == 34


def test_a_recording_without_cuda_and_flags_that_do_not_apply(u):
    u.run("record", "true")
    assert "Record with --cuda" in u.run("report", "--um").stdout
    assert gpu.report(u)["rows"] == []
    for flags in (["--sort", "pid"], ["--event", "page-faults"], ["--csv", "--json"]):
        assert flags[0] in u.run("report", "--um", *flags, status=2).stderr
    assert "missing.data" in u.run("report", "--um", "umrec.data", "missing.data", status=1).stderr
