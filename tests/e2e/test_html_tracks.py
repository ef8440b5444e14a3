"""The tracks of the HTML page: markers, forks, sizes, causes and the GPU."""

import json

import gpu
import pytest
from harness import (
    needs_root,
)
from html_page import (
    assert_follows,
    build,
    drag_over,
    flags_of,
    heat_labels,
    in_browser,
    middle_of_frame,
    middle_of_slice,
    number,
    record_solver,
    total_in_report,
)
from test_cuda_traces import PARALLEL, read, replay_parallel

pytestmark = in_browser


def test_a_shells_phases_stay_under_a_filter_on_its_child(u, show):
    script = f"{u.path} mark first; {u.workload} faultstorm 1 100 1; {u.path} mark second"
    u.run("record", "--", "sh", "-c", script)
    page = show("--comm", "workload")
    assert page.hover(*middle_of_slice(page, "first"))["title"] == "first"
    assert show().texts("#marks .aside div")[0] == "2 markers"


def test_slices_that_begin_together_both_stay_under_their_marker(u, show):
    lines = "import os; os.write(int(os.environ['UMREC_MARKER_FD']), b'begin a\\nbegin b\\n')"
    u.run("record", "--", "/usr/bin/python3", "-c", lines)
    assert show("--marker", "a").text("#marks .aside") == "2 markers"


@pytest.mark.slow
@pytest.mark.asan
def test_a_flood_of_markers_keeps_the_long_and_the_rare(u, show):
    u.run("record", "--", build(u, "marks"), "flood", "50000")
    sent = [r for r in u.script() if r["type"] == "marker"]
    expected = sum(r["kind"] in ("begin", "instant", "slice") for r in sent)
    page = show()
    assert expected == 150_001 and f"of {expected:,} markers" in page.text("#timeline-note")
    assert "4 counter values" in page.text("#timeline-note")
    page.click("#all-tracks")
    assert sum(map(number, page.texts("#marks .aside div"))) == expected
    assert page.texts("#marks .labels span")[-1] == "Other tracks"
    kept = page.run(
        "markStrip.tracks.flatMap((t) => [...t.slices, ...t.instants]).map((m) => names[m.name])"
    )
    assert {"whole", "rare"} <= set(kept)


def test_forks_and_programs(u, show):
    storm = f"{u.workload} faultstorm 1 300 1"
    u.run("record", "--", "sh", "-c", f"{storm}; {storm}; /bin/true; :")
    page = show()
    assert page.text("#marks .labels") == "Forks" and page.text("#marks .aside") == "3 forks"
    fork = next(r for r in u.script() if r["type"] == "fork" and r["pid"] == r["tid"])
    box = page.box("#marks canvas")
    tip = page.hover(box["x"] + page.run(f"xOf({fork['time']})"), box["y"] + 6)
    assert tip["title"] == "sh"
    assert tip["details"] == f"process {fork['ppid']} started {fork['pid']}"
    shown = {row["name"]: number(row["faults"]) for row in page.table("programs")}
    assert set(shown) >= {"sh", "workload", "true"} and shown["workload"] > 600
    assert shown == {name: total_in_report(u, "--program", name) for name in shown}
    page.click("#top-programs td button", "workload")
    assert assert_follows(u, page) == shown["workload"] and len(page.table("processes")) == 2


def chart_sums(page, title):
    chart = f"rateStrip.shown.find((chart) => chart.title === '{title}')"
    parts = page.run(f"((c) => c.parts.map((part, i) => [part.title, sum(c.sums[i])]))({chart})")
    return {name: amount for name, amount in parts if amount}


def has_color(page, canvas, name):
    """Whether the canvas has a solid pixel in that colour of the style sheet."""
    return page.run(f"""((c) => {{
        const copy = new OffscreenCanvas(c.width, c.height).getContext("2d");
        copy.drawImage(c, 0, 0);
        const pixels = copy.getImageData(0, 0, c.width, c.height).data;
        const rgb = [1, 3, 5].map((at) => parseInt(color("{name}").slice(at, at + 2), 16));
        for (let i = 0; i < pixels.length; i += 4)
            if (pixels[i + 3] > 90 && rgb.every((v, j) => Math.abs(v - pixels[i + j]) < 4))
                return true;
        return false;
    }})({canvas}.canvas)""")


@pytest.mark.slow
def test_faults_and_their_time_are_coloured_by_cause(u, show):
    record_solver(u, "--alloc")
    page = show()
    for flags in ([], ["--object", "scratch"]):
        rows = u.rows("--sort", "cause", *flags)
        assert chart_sums(page, "Faults") == {row["cause"]: row["samples"] for row in rows}
        assert chart_sums(page, "Time in faults") == {r["cause"]: r["latency_ns"] for r in rows}
        assert has_color(page, "heatStrip", "cause-refault")
        page.click("#top-objects td button", "scratch")
    page.choose("#flame-colors", 1)
    tip = page.hover(*middle_of_frame(page, "smooth"))
    assert number(tip["· refault"]) == 4 * 2048
    page.choose("#heat-colors", 1)
    assert not has_color(page, "heatStrip", "cause-refault")
    page.click("#flame-legend button", "refault")
    assert assert_follows(u, page) >= 4 * 2048 and heat_labels(page)[0] == "scratch"


@needs_root
@pytest.mark.slow
def test_resident_and_live_bytes(u, show):
    code = "a = bytearray(64 << 20); b = b'x' * (32 << 20); del a, b; import time; time.sleep(0.1)"
    code += "; c = b'x' * (16 << 20)"
    u.run("record", "--alloc", "--populated", "-m", "8M", "--", "/usr/bin/python3", "-c", code)
    page = show()
    tracks = dict(page.run("sizeStrip.gauges.map((g) => [names[g.name], g.steps])"))
    peak = {name: max(step["greatest"] for step in steps) for name, steps in tracks.items()}
    assert peak["Live heap"] == json.loads(u.run("report", "--heap", "--json").stdout)["peak_bytes"]
    assert 96 << 20 < peak["Resident"] < 120 << 20
    for name, steps in tracks.items():
        top = max(range(len(steps)), key=lambda i: steps[i]["greatest"])
        assert any(0 < step["last"] < peak[name] - (90 << 20) for step in steps[top:-1]), name
    assert "MiB" in page.text("#sizes .aside")


@gpu.needs_toolkit
def test_gpu_faults_migrations_and_kernels(u, show):
    gpu.record(u, gpu.ping_pong())
    page = show()
    for kind, series in [("htod", "HTOD"), ("dtoh", "DTOH"), ("gpu_fault", "GPU_FAULTS")]:
        expected = sum(r.get("bytes", 1) for r in gpu.records(u, kind))
        assert expected and page.run(f"sum(bands, (b) => b.cells.total({series}))") == expected
        assert page.run(f"allRates.total({series})") == expected
    table, grid = page.table("unified-memory")
    assert (table["to device"], grid["to device"], grid["GPU faults"]) == ("2 MiB", "192 KiB", "3")
    (kernel,) = page.table("gpu-kernels")
    assert (kernel["name"], kernel["launches"]) == ("relax(float*, int)", "3")
    assert page.hover(*middle_of_slice(page, kernel["name"]))["track"] == "GPU 0 stream 7"
    moves = page.each("#top-migrations tbody tr", "[e.cells[0].title, e.cells[1].textContent]")
    assert {("demand\nrelax(float*, int)", "12 KiB"), ("user prefetch\nno kernel", "2 MiB")} <= {
        tuple(row) for row in moves
    }
    tip = page.hover(*middle_of_slice(page, "htod: user_prefetch"))
    assert tip["details"].startswith("2 MiB of") or tip["details"].startswith("2.0 MiB of")
    assert any("for the kernel relax" in name for name in page.run("names.slice(1)"))
    assert {table["name"], grid["name"]} <= set(heat_labels(page))
    page.click("#legend label", "host to device")
    assert table["name"] not in heat_labels(page)
    assert not show("--pid", 1).texts("#top-unified-memory")


@gpu.needs_toolkit
def test_a_vast_migration_is_spread_over_few_rows(u, show):
    vast = gpu.um("htod", 0, 1000, 1 << 46, 1 << 45, gpu.USER, gpu.CPU, 0)
    gpu.record(u, [*gpu.START, "epoch", vast, "sleep 1000000"])
    page = show()
    assert page.run("sum(bands, (b) => b.cells.total(HTOD))") == 1 << 45
    assert page.text("#figure-migrated .value") == "32 TiB"


def assert_gpu_follows(u, page):
    total = gpu.report(u, *flags_of(page))["totals"]
    ours = page.run("gpuTotal()")
    assert number(page.text("#figure-migrated .quiet")) == total["gpu_fault_groups"]
    assert (ours["htod_bytes"], ours["kernel_ns"]) == (total["htod_bytes"], total["gpu_stall_ns"])
    return total["gpu_fault_groups"]


@gpu.needs_toolkit
def test_gpu_faults_count_as_in_report_and_follow_the_selection(u, show):
    lines = [*gpu.START, f"map {4 * gpu.MIB}", f"grid @0 {2 * gpu.MIB}"]
    for turn, groups in enumerate([7, 30]):
        at = f"@{turn * gpu.MIB}"
        lines += ["epoch", "kernel 0 400000 0 7 _Z5relaxPfi"]
        lines += [gpu.um("gpu_fault", 50000, 30000, at, groups, gpu.WRITE)]
        lines += [gpu.um("htod", 60000, 2000, at, 4096, gpu.DEMAND, gpu.CPU, 0), "sleep 30000000"]
    gpu.record(u, [*lines, "epoch", "memset 0 900000 0 7 65536 255 3", "sleep 3000000"])
    page = show()
    assert assert_gpu_follows(u, page) == page.run("allRates.total(GPU_FAULTS)") == 37
    assert page.table("unified-memory")[0]["GPU faults"] == "37"
    (memset,) = page.table("gpu-copies")
    assert (memset["name"], memset["bytes"], memset["count"]) == ("memset", "64 KiB", "1")
    assert page.hover(*middle_of_slice(page, "memset"))["details"].startswith("64")
    first, second = (r["time"] for r in gpu.records(u, "gpu_fault"))
    drag_over(page, (first + second) / 2 / page.run("data.span_ns"), 0.999)
    assert assert_gpu_follows(u, page) == 30


@gpu.needs_toolkit
@pytest.mark.skipif(not PARALLEL, reason="this run has no folder of traces in UMREC_UM_TRACES")
@pytest.mark.slow
def test_traces_of_a_real_gpu_have_the_figures_of_report(u, show):
    for path in PARALLEL:
        rows, page = replay_parallel(u, read(path))["rows"], show()
        assert assert_gpu_follows(u, page) > 100
        shown = {row["name"]: number(row["GPU faults"]) for row in page.table("unified-memory")}
        assert shown.items() <= {row["object"]: row["gpu_fault_groups"] for row in rows}.items()
        for row in rows:
            page.run(f"setView({{ object: {json.dumps(row['object'])} }})")
            ours = page.run("gpuTotal()")
            assert ours["object_ns"] == row["gpu_stall_ns"]
            assert all(ours[key] == row[key] for key in ("htod_bytes", "dtoh_bytes"))
