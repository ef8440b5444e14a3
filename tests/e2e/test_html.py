"""The HTML export, as headless Chromium shows it."""

import json
import random
import re
import resource
import signal
import sys
import tempfile

import gpu
import pytest
from harness import (
    BUILD,
    COUNTED,
    ROOT,
    SAMPLES,
    finish,
    needs_plain_build,
    needs_root,
    needs_samples,
    read_until,
    stopped_flood,
)

sys.path.insert(0, str(ROOT / "tests/html"))
from browser import CHROMIUM, CTRL, SHIFT, Browser, Tab, point
from synthetic import PAGE, PerfData

# One worker runs them all, so that Chromium starts once.
pytestmark = pytest.mark.xdist_group("browser")

MAX_BYTES = 5_000_000
OBJECTS = {"mesh": 12288, "cell index": 6144, "stiffness matrix": 16384, "results": 4096}
HOSTILE = {
    b"</script><script>console.log(1)</script>": None,
    b"<!--<script>": None,
    b"<img src=x onerror=console.log(2)>": None,
    b"\"'`${1}\\&amp;": None,
    b"__proto__": None,
    b"constructor": None,
    "é😀".encode(): None,
    b"broken \xff\xc3": "broken \\xff\\xc3",
    "line\u2028\n\u202e".encode(): "line\\xe2\\x80\\xa8\\x0a\\xe2\\x80\\xae",
}


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with tempfile.TemporaryDirectory(prefix="umrec-chromium-") as profile:
        started = Browser(profile)
        yield started
        started.close()


@pytest.fixture
def show(u, browser):
    """Exports and opens a page. Whatever the test does with it, it must raise no complaint."""
    tabs = []

    def export_and_open(*args, limit=None, **options):
        path = u.dir / f"page-{len(tabs)}.html"
        u.run("export", "-o", path, *args, preexec_fn=limit)
        assert path.stat().st_size < MAX_BYTES
        tabs.append(Tab(browser, path, **options))
        assert tabs[-1].complaints() == []
        return tabs[-1]

    yield export_and_open
    for tab in tabs:
        complaints = tab.complaints()
        tab.close()
        assert complaints == []


def build(u, name):
    flags = ["-g", "-pthread", f"-L{BUILD}", "-lumrec", f"-Wl,-rpath,{BUILD}"]
    return u.compile(f"page_{name}.c", name, *flags)


def record_solver(u, *flags):
    u.run("record", "-g", "-m", "8M", *flags, "--", build(u, "solver"))


def number(text):
    return int(re.search(r"\d[\d,]*", text).group().replace(",", ""))


def total_in_report(u, *args):
    return sum(row["samples"] for row in u.rows("--sort", "event", *args))


def assert_all_counted(page, total, addresses=True):
    """Every part of the page has every sample, however much it has merged."""
    assert number(page.text("#figure-samples .value")) == total
    assert page.run("allRates.total(chosenEvent)") == total
    assert page.run("cpuRates.total(chosenEvent)") == total
    in_heat_map = page.run("sum(heatStrip.shelves, (shelf) => sum(shelf.sums[0]))")
    assert in_heat_map == (total if addresses else 0)
    if not total:
        return
    assert page.run("flame.root.samples") == total
    unbalanced = "(f) => f.samples < f.cut.samples + sum(f.children, (child) => child.samples)"
    assert page.run("sum(flame.root.children, (f) => f.samples) + flame.root.cut.samples") == total
    assert not page.run(f"flame.frames.some({unbalanced})")
    for name in page.each("#tables section", "e.id.slice(4)"):
        rows = page.table(name)
        if name not in ("unified-memory", "gpu-kernels"):
            assert sum(number(row.get("faults") or row["samples"]) for row in rows) == total, name


def heat_labels(page):
    return page.texts("#heat .labels span:first-child")


def window_of(page):
    return page.run("[timeline.view.from, timeline.view.to]")


def middle_of_slice(page, name):
    """Of the first with that name, in the last track that has one."""
    box = page.box("#marks canvas")
    x, y = page.run(f"""markStrip.shown.map((track) => {{
        const slice = track.slices.find((s) => names[s.name] === {json.dumps(name)});
        return slice && [xOf((slice.from + slice.to) / 2), track.top + slice.lane * 19 + 12];
    }}).findLast(Boolean)""")
    return box["x"] + x, box["y"] + y


def test_the_file_stands_alone_and_is_the_same_each_time(u):
    u.record("-g", workload="faultstorm 2 500 4")
    u.run("export", "-o", "a.html")
    text = (u.dir / "a.html").read_text()
    assert "default-src 'none'" in text and "unsafe" not in text
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", text)
    assert u.run("export", "--format", "html", "-o", "-").stdout == text


def test_the_policy_refuses_requests_and_other_scripts(u, browser):
    u.record(workload="faultstorm 1 10 1")
    u.run("export", "-o", "a.html")
    (u.dir / "other.js").write_text("window.intruded = true")
    with (u.dir / "a.html").open("a") as out:
        out.write('<script>window.intruded = true</script><script src="other.js"></script>')
        out.write('<img src="other.png">')
    page = Tab(browser, u.dir / "a.html")
    refusals = [e["entry"]["text"] for e in page.events("Log.entryAdded")]
    assert sum("Content Security Policy" in text for text in refusals) == 3
    assert page.run("window.intruded") is None and number(page.text("#figure-samples")) >= 10
    page.close()


def test_figures_and_tables_are_those_of_report(u, show):
    record_solver(u, "--alloc")
    page = show()
    assert_all_counted(page, total_in_report(u))
    assert page.text("#figure-lost .value") == "None" and not page.texts(".note")
    assert re.fullmatch(r"[\d.]+ [µm]?s", page.text("#figure-cost .value"))
    for key, name in [("object", "objects"), ("sym", "code"), ("marker", "markers")]:
        shown = {row["name"]: number(row["faults"]) for row in page.table(name)}
        for row in u.rows("--sort", key)[:5]:
            assert shown[row[key] or "[no marker]"] == row["samples"]
    total, ours = u.rows("--sort", "event")[0], page.run("currentEvent().total")
    assert (ours["latency_ns"], ours["p50"]) == (total["latency_ns"], total["p50_ns"])
    labels = dict(
        page.each("#heat .labels button", "[...e.children].map((s) => s.textContent)")[:5]
    )
    assert {name: number(labels[name]) for name in OBJECTS} == OBJECTS


def test_samples_are_weighed_by_their_periods(u, show):
    u.run(
        "record",
        "-e",
        "page-faults",
        "-F",
        2000,
        u.compile("uneven.c", "uneven", "-O1", "-g"),
        "rates",
    )
    page, rows = show(), u.rows("--sort", "sym")
    faults = sum(row["period"] for row in rows)
    assert page.run("[flame.root.samples, allRates.total(chosenEvent)]") == [faults, faults]
    assert page.run("sum(heatStrip.shelves, (shelf) => sum(shelf.sums[0]))") == faults
    first = page.table("code")[0]
    assert (first["name"], number(first["faults"])) == ("burst", rows[0]["period"])
    assert number(first["samples"]) == rows[0]["samples"]


def test_the_flame_graph_has_the_folded_stacks(u, show):
    record_solver(u)
    folded = u.run("export", "--format", "folded", "-o", "-").stdout.splitlines()
    stacks = show().run("""flame.frames.slice(1).map((frame) => {
        const path = [];
        for (let f = frame; f.parent; f = f.parent) path.unshift(frameTitle(f));
        return `${path.join(";")} ${frame.samples - sum(frame.children, (c) => c.samples)}`;
    })""")
    assert sorted(s for s in stacks if not s.endswith(" 0")) == sorted(folded)


@needs_root
@pytest.mark.slow
def test_populated_bytes_are_those_of_report(u, show):
    record_solver(u, "--populated")
    page = show()
    expected = u.rows("--sort", "event")[0]["populated_bytes"]
    assert page.run("currentEvent().total.populated_bytes") == expected
    assert number(page.text("#figure-populated .value")) == round(expected / 2**20)


@pytest.mark.slow
def test_a_cell_is_where_its_faults_were(u, show):
    low, high = 0x10000000, 0x7F0000000000
    with PerfData(u.dir / "umrec.data") as data:
        data.process(5, "app")
        data.mapping(5, low, 4 * PAGE)
        data.mapping(5, high, 4 * PAGE)
        for i, address in enumerate([low, low + 3 * PAGE, high, high + 3 * PAGE]):
            for repeat in range(i + 1):
                data.sample(i * 10**6 + repeat, 5, address + 8)
    page = show()
    box = page.box("#heat canvas")
    # Four slots for each mapping, and one for the 139 TB between them.
    for i, (slot, address) in enumerate(
        [(0, low), (3, low + 3 * PAGE), (5, high), (8, high + 3 * PAGE)]
    ):
        x, y = point(box, min(max(i / 3, 0.001), 0.999), 1 - (slot + 0.5) / 9)
        tips = [page.hover(x + dx, y) for dx in (0, -1, 1, -2, 2)]
        tip = next(tip for tip in tips if tip and "faults" in tip)
        assert (tip["title"], tip["process"], tip["faults"]) == ("[anon]", "app 5", str(i + 1))
        assert tip["addresses"] == f"{address:#x} \u2013 {address + PAGE:#x}"
    assert "faults" not in page.hover(*point(box, 0.5, 0.95))
    left_edge = page.run("[...heatStrip.canvas.getContext('2d').getImageData(1, 0, 1, 440).data]")
    opacity = left_edge[3::4]
    assert (opacity[420], opacity[360]) == (255, 0)


@pytest.mark.slow
def test_the_timeline_zooms_by_mouse(u, show):
    record_solver(u, "--alloc")
    page = show()
    whole, box = window_of(page), page.box("#rate canvas")
    page.drag(point(box, 0.25, 0.5), point(box, 0.5, 0.5))
    assert window_of(page) == pytest.approx([whole[1] / 4, whole[1] / 2], rel=0.02)
    page.drag(point(box, 0.75, 0.5), point(box, 0.25, 0.5), SHIFT)
    assert window_of(page) == pytest.approx([whole[1] * 3 / 8, whole[1] * 5 / 8], rel=0.02)
    page.click("#zoom-back")
    assert window_of(page) == whole
    page.mouse("Wheel", *point(box, 0.5, 0.5), deltaX=0, deltaY=-100, modifiers=CTRL)
    page.settle()
    assert 0 < window_of(page)[0] < window_of(page)[1] < whole[1]
    page.click("#zoom-reset")

    at = middle_of_slice(page, "index")
    assert page.hover(*at)["title"] == "index"
    page.drag(at, at)
    assert page.text("#heat .strong").count("cell index") and "scratch" not in heat_labels(page)
    page.click("#zoom-reset")
    assert page.hover(*middle_of_slice(page, "step"))["details"] == "solver, number=0"

    page.click("#heat .labels button", "mesh")
    assert heat_labels(page) == ["mesh"]
    box = page.box("#heat canvas")
    page.drag(point(box, 0.5, 0.001), point(box, 0.5, 0.5))
    assert number(page.text("#heat .labels .quiet")) == pytest.approx(OBJECTS["mesh"] / 2, rel=0.03)
    page.click("#top-objects td button", "results")
    assert heat_labels(page) == ["results"]
    page.click("#zoom-reset")
    assert heat_labels(page)[-1].endswith("smaller objects")
    page.click("#heat .labels button:last-child")
    assert "libc.so.6" in heat_labels(page) and "mesh" not in heat_labels(page)


@pytest.mark.slow
def test_the_flame_graph_zooms_and_searches(u, show):
    record_solver(u)
    page = show(*COUNTED)
    page.press("/", *"PARSE_")
    assert number(page.text("#matches")) == OBJECTS["mesh"]
    page.press("Escape")
    assert page.text("#matches") == ""
    box = page.box("#flame-canvas")
    x, row = page.run("""flame.boxes.filter((box) => frameTitle(box.frame) === "load_mesh")
        .map((box) => [box.x + box.width / 2, box.row])[0]""")
    at = box["x"] + x, box["y"] + (row + 0.5) * 19
    tip = page.hover(*at)
    assert tip["title"] == "load_mesh" and number(tip["faults"]) == OBJECTS["mesh"]
    page.drag(at, at)
    assert page.hover(box["x"] + 5, at[1] + 19)["title"] == "parse_vertices"
    assert page.hover(box["right"] - 30, at[1] + 19)["title"] == "parse_faces"
    page.click("#top-code td button", "smooth")
    assert number(page.text("#matches")) == 5 * 2048
    page.choose("#flame-weight", 1)
    assert re.match(r"[\d.]+ m?s \(", page.text("#matches"))


@pytest.mark.slow
def test_everything_works_by_keyboard(u, show):
    record_solver(u, "--alloc")
    page = show()
    whole = window_of(page)

    def tab_to(test):
        for _ in range(60):
            page.press("Tab")
            if page.run(f"((e) => {test})(document.activeElement)"):
                return
        pytest.fail(f"Tab never reaches {test}")

    tab_to("e.id === 'strips'")
    page.press("+", "ArrowRight")
    assert window_of(page) == pytest.approx([whole[1] * 0.35, whole[1] * 0.85])
    page.press("Escape")
    tab_to("e.textContent.startsWith('mesh')")
    assert number(page.tip()["faults"]) == OBJECTS["mesh"]
    page.press("Enter")
    assert heat_labels(page) == ["mesh"]
    page.press("Backspace")
    assert "results" in heat_labels(page) and window_of(page) == whole
    tab_to("e.id === 'flame-canvas'")
    page.press("ArrowDown")
    assert page.tip()["title"] == "solver"
    page.press("ArrowDown", "ArrowRight", "Enter")
    assert page.run("flame.focus === flame.childrenOf(flame.root.children[0])[1]")
    tab_to("e.textContent === 'p99'")
    page.press("Enter")
    assert page.texts("#top-objects th[aria-sort]") == ["p99"]
    tab_to("e.matches('#top-objects .more')")
    page.press("Enter")
    assert len(page.table("objects")) > 9


@pytest.mark.slow
def test_themes_and_narrow_windows(u, show):
    record_solver(u, "--alloc")
    page = show(dark=True)
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    dark_map = page.run("heatStrip.canvas.toDataURL()")
    assert page.run(brightness) < 50
    page.click("#theme")
    assert page.run(brightness) > 200 and page.run("heatStrip.canvas.toDataURL()") != dark_map
    for width in (320, 700, 2400):
        page.resize(width, 800, scale=2)
        page.settle()
        assert page.run("document.documentElement.scrollWidth") <= width
        assert page.run("heatStrip.canvas.width") == 2 * page.run("heatStrip.canvas.clientWidth")
        assert page.box("#heat canvas")["width"] > width / 2
        assert_all_counted(page, total_in_report(u))


@pytest.mark.slow
def test_every_filter_gives_the_totals_of_report(u, show):
    record_solver(u, "--alloc")
    samples = u.samples()
    middle, everything = samples[len(samples) // 2], total_in_report(u)
    helper = next(s["tid"] for s in samples if s["tid"] != s["pid"])
    for flag, value in [
        ("--time", f"{middle['time'] / 2e9:.6f},{middle['time'] / 1e9:.6f}"),
        ("--tid", helper),
        ("--addr", f"{middle['addr']}+1M"),
        ("--marker", "step"),
        ("--pid", 1),
        ("--comm", "nobody"),
        ("--cpu", 4000),
    ]:
        page, total = show(flag, value), total_in_report(u, flag, value)
        assert total < everything and flag in page.text("#subtitle")
        assert_all_counted(page, total)
        assert bool(total) == (page.text("#no-heat") != "No sample passes the filters.")
        slices = page.run("markStrip.tracks.flatMap((t) => t.slices.map((s) => names[s.name]))")
        if flag == "--marker":
            assert slices == ["step"] * 5
        elif flag == "--time":
            assert page.run("data.span_ns") == pytest.approx(middle["time"] / 2, abs=2000)
            assert slices and "write" not in slices
        else:
            assert len(slices) == (10 if flag in ("--addr", "--cpu") else 0)


def test_a_shells_phases_stay_under_a_filter_on_its_child(u, show):
    script = f"{u.path} mark first; {u.workload} faultstorm 1 100 1; {u.path} mark second"
    u.run("record", "--", "sh", "-c", script)
    page = show("--comm", "workload")
    assert page.hover(*middle_of_slice(page, "first"))["title"] == "first"
    assert show().text("#marks .aside") == "2 markers"


def test_slices_that_begin_together_both_stay_under_their_marker(u, show):
    lines = "import os; os.write(int(os.environ['UMREC_MARKER_FD']), b'begin a\\nbegin b\\n')"
    u.run("record", "--", "/usr/bin/python3", "-c", lines)
    assert show("--marker", "a").text("#marks .aside") == "2 markers"


@pytest.mark.slow
def test_events_are_shown_one_at_a_time(u, show):
    u.record("-e", "page-faults,cpu-clock", "-g", workload="faultstorm 1 2000 30")
    totals = [row["samples"] for row in u.rows("--sort", "event")]
    page = show()
    assert_all_counted(page, totals[0])
    page.choose("#event", 1)
    assert_all_counted(page, totals[1], addresses=False)
    assert "no data addresses" in page.text("#no-heat")
    page = show("--event", "cpu-clock")
    assert_all_counted(page, totals[1], addresses=False)
    assert not page.texts("#event") and page.table("code")[0]["time"]


def test_events_beyond_the_busiest_are_counted(u, show):
    with PerfData(u.dir / "umrec.data", events=20) as data:
        for event in range(20):
            for i in range(100 - event):
                data.sample(1000 * i, 5, PAGE * (i + 1), event=event)
    page = show()
    assert page.run("byId('event').length") == 16
    assert f"{84 + 83 + 82 + 81} samples of the others" in page.text(".note")


def test_loss_is_shown_with_its_time_and_cpu(u, show):
    finish(stopped_flood(u, f"{u.workload} faultstorm 1 5000 4"))
    stats, page = u.stats(), show()
    assert stats["lost_samples"] and f"{stats['lost_samples']:,}" in page.text("#figure-lost")
    assert "lower bounds" in page.text(".note")
    assert page.table("processes")[0]["faults"].startswith("≥")
    shown = {row["name"]: number(row["lost, all events"]) for row in page.table("cpus")}
    assert sum(shown.values()) == stats["lost_samples"]
    worst = max(stats["per_cpu"], key=lambda cpu: cpu["lost"])
    assert shown[f"CPU {worst['cpu']}"] == worst["lost"]
    assert "Lost samples" in page.text("#rate .labels")
    gap = max(stats["gaps"], key=lambda gap: gap["lost"])
    half = show("--time", f"{(gap['start'] + gap['end']) / 2e9:.9f},", "--cpu", gap["cpu"])
    assert gap["lost"] // 2 - 1 <= half.run("cpuRates.total(LOST)") < stats["lost_samples"]


def test_time_with_sampling_off_is_no_loss(u, show):
    u.record("-D", "300", workload="paced 1")
    page = show()
    assert page.run("allRates.total(OFFLINE)") == u.stats()["disabled_ns"] > 0
    assert "off on request" in page.text(".note") and "sampling was off" in page.text("#legend")
    assert page.text("#figure-lost .value") == "None"


@pytest.mark.slow
@pytest.mark.asan
def test_unfinished_damaged_and_empty_recordings(u, show):
    recorder = u.start("record", "--", u.workload, "paced", "60")
    read_until(recorder, "touched 25000\n")
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    page = show()
    assert_all_counted(page, total_in_report(u))
    assert "unfinished" in page.text(".note") and page.text("#figure-lost .value") == "Unknown"

    u.record("-g", workload="faultstorm 2 5000 20")
    whole, everything = (u.dir / "umrec.data").read_bytes(), total_in_report(u)
    middle = len(whole) // 2
    (u.dir / "umrec.data").write_bytes(whole[:middle] + bytes(5000) + whole[middle + 5000 :])
    page = show()
    assert total_in_report(u) < everything and "damaged" in page.text(".note")
    assert_all_counted(page, total_in_report(u))

    u.run("record", "-e", "alignment-faults", "--", "true")
    page = show()
    assert_all_counted(page, 0)
    assert "no samples" in page.text("#no-heat") and not page.texts("#flame")
    page.click("#zoom-in")
    assert page.hover(*point(page.box("#cpus canvas"), 0.5, 0.01))["samples"] == "0"


def test_names_from_the_program_stay_text(u, show):
    names = [name.decode(errors="surrogateescape") for name in HOSTILE]
    u.run("record", "--alloc", "--", build(u, "marks"), "names", *names, errors="replace")
    page = show()
    expected = {shown or name.decode() for name, shown in HOSTILE.items()}
    page.click("#top-objects .more")
    page.click("#top-markers .more")
    page.click("#all-tracks")
    for table in ("objects", "markers"):
        assert expected <= {row["name"] for row in page.table(table)}
    for strip in ("heat", "marks", "gauges"):
        assert expected <= set(page.texts(f"#{strip} .labels span"))
    tip = page.hover(*middle_of_slice(page, "__proto__"))
    assert (tip["title"], tip["details"]) == ("__proto__", "__proto__, __proto__=__proto__")
    assert "</script>" in page.run("document.title")
    assert page.run("[document.scripts.length, document.images.length]") == [2, 0]
    assert_all_counted(page, total_in_report(u))


def test_names_of_threads_and_files_stay_text(u, show):
    long_name = "/<é" * 1000 + "end"
    with PerfData(u.dir / "umrec.data") as data:
        for pid, name in enumerate(HOSTILE, 100):
            data.process(pid, name[:15])
            data.mapping(pid, 1 << 40, PAGE, long_name)
            data.sample(pid, pid, 1 << 40, stack=data.libraries(pid, [b"/lib/" + name]))
        data.sample(200, 100, 2**64 - 1)
    page = show()
    assert_all_counted(page, len(HOSTILE) + 1)
    assert {"__proto__", "[__proto__]", "[<!--<script>]"} <= set(
        page.run("flame.frames.map(frameTitle)")
    )
    path = page.text("#top-objects tbody tr:first-child .quiet")
    assert len(path) < 240 and re.fullmatch("[/<é]+…[/<é]+end", path)
    assert "0xfffffffffffff000" in page.texts("#heat .aside div")


@pytest.mark.parametrize("cpus", [208, 4096])
@pytest.mark.slow
@pytest.mark.asan
def test_many_cpus(u, show, cpus):
    rounds = 300_000 // cpus
    with PerfData(u.dir / "umrec.data") as data:
        for step in range(rounds):
            for cpu in range(cpus):
                if cpu != 150 or not rounds // 3 < step <= rounds * 2 // 3:
                    data.sample(step * 10**6 + cpu, 5, (step * cpus + cpu + 1) * PAGE, cpu)
            if step == rounds * 2 // 3:
                data.lost(step * 10**6, 150, 777)
    page = show()
    assert_all_counted(page, total_in_report(u))
    box = page.box("#cpus canvas")
    assert box["height"] <= 520 and page.text("#cpus .aside .loss") == "777 lost"
    page.drag(point(box, 0.5, 140 / cpus), point(box, 0.5, 160 / cpus + 0.03))
    box, first = page.box("#cpus canvas"), number(page.text("#cpus .labels"))
    y = box["y"] + (150.5 - first) * page.run("timeline.strips.at(-1).pitch")
    tip = page.hover(point(box, 0.5, 0)[0], y)
    assert tip["title"] == "CPU 150" and tip["faults"] == "0" and "in a gap" in tip
    assert "in a gap" not in page.hover(point(box, 0.9, 0)[0], y)
    assert_all_counted(show("--cpu", "3,150"), total_in_report(u, "--cpu", "3,150"))


@pytest.mark.slow
@pytest.mark.asan
def test_forty_thousand_processes(u, show):
    with PerfData(u.dir / "umrec.data") as data:
        for pid in range(100, 40_000):
            data.process(pid, f"job-{pid % 50}")
            data.mapping(pid, 1 << 40, 1 << 30)
            for i in range(5000 if pid == 39_000 else 3):
                data.sample(pid * 10**5 + i, pid, (1 << 40) + i * PAGE)
    page = show()
    assert_all_counted(page, total_in_report(u))
    assert page.table("processes")[0]["faults"] == "5,000"
    assert page.table("processes")[-1]["name"].startswith("over ")
    assert "summed by program" in page.text("#timeline-note")
    page.click("#top-processes td button")
    assert page.text("#heat .labels .quiet") == "job-0 39000 · 5,000 faults"


def test_like_objects_of_many_processes_share_a_label(u, show):
    with PerfData(u.dir / "umrec.data") as data:
        for pid in range(100, 160):
            data.process(pid, "cc" if pid % 3 else "as")
            data.mapping(pid, 1 << 40, 1 << 30)
            for i in range(10):
                data.sample(pid * 1000 + i, pid, (1 << 40) + i * PAGE)
    page = show()
    details = [re.findall(r"\w+", text) for text in page.texts("#heat .labels .quiet")]
    assert details == [["40", "cc", "400", "faults"], ["20", "as", "200", "faults"]]
    page.click("#heat .labels button:last-child")
    assert all(re.fullmatch(r"\[anon\].*as( \d+)?", text) for text in heat_labels(page)[:-1])
    assert len(heat_labels(page)) > 10
    assert page.run("sum(heatStrip.shelves, (shelf) => sum(shelf.sums[0]))") == 200


def write_noise(path, samples):
    """Each sample has a stack and a page of its own, but for one stack that has a tenth."""
    rng = random.Random(1)
    with PerfData(path) as data:
        data.process(5, "noise")
        data.mapping(5, 1 << 40, 1 << 40)
        hot, *frames = data.libraries(5, ["/hot", *(f"/{'<' * 60}{i}" for i in range(5000))])
        for i in range(samples):
            stack = rng.choices(frames, k=6) if i % 10 else [hot, hot]
            data.sample(i * 1000, 5, (1 << 40) + rng.getrandbits(40), stack=stack)


@needs_plain_build
@pytest.mark.slow
def test_a_million_distinct_stacks_and_pages_take_bounded_memory(u, show):
    """An unbounded tree of these stacks would take over 500 MB."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (250 << 20, 250 << 20))

    write_noise(u.dir / "umrec.data", 1_000_000)
    page = show(limit=limit)
    assert (u.dir / "page-0.html").stat().st_size > 1_000_000
    assert_all_counted(page, 1_000_000)
    assert "too rare" in page.text("#flame-note")
    page.press("/", *"hot")
    assert number(page.text("#matches")) == 100_000
    assert page.run("Math.min(bands[0].rows.length, data.span_ns / bands[0].cells.ns)") >= 256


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


def test_garbled_records_give_a_page_that_adds_up(u, show):
    """perf.data has no checksums, so any time, CPU or address can get through."""
    rng = random.Random(2)
    with PerfData(u.dir / "umrec.data") as data:
        for _ in range(3000):
            time, address, ip = (rng.getrandbits(rng.randint(1, 63)) for _ in range(3))
            cpu = rng.getrandbits(rng.randint(1, 32))
            data.sample(time, rng.getrandbits(32), 2 * address, cpu, stack=[ip])
            if rng.random() < 0.01:
                data.lost(rng.getrandbits(63), cpu, rng.getrandbits(50))
    page = show()
    assert_all_counted(page, 3000)
    page.click("#zoom-in")
    page.press(*"+" * 20)
    assert not re.search("NaN|undefined|Infinity", page.run("document.body.innerText"))
    assert_all_counted(show("--time", "9000000000,9000000000"), 0)


@needs_samples
@pytest.mark.slow
def test_perf_data_from_real_hardware(u, show):
    for path in sorted(SAMPLES.glob("*.data")):
        totals = {row["event"]: row["samples"] for row in u.rows(path, "--sort", "event")}
        page = show(path)
        shown = page.run("data.events.map((e) => [names[e.name], e.total.samples])")
        assert {name: samples for name, samples in shown if samples} == totals, path
        assert number(page.text("#figure-samples .value")) == max(totals.values())
        assert not re.search("NaN|undefined|null|Infinity", page.run("document.body.innerText"))


def test_the_page_opens_with_the_findings_of_report(u, show):
    u.record(workload="faultstorm 1 2000 15")
    (finding,) = json.loads(u.run("report", "--json").stdout)["findings"]
    page = show()
    assert finding["summary"] in page.text("#findings")
    assert finding["remedy"] in page.text("#findings")
    assert "refault" in page.text("#top-causes")
