"""The HTML export as a whole, as headless Chromium shows it."""

import json
import random
import re

import pytest
from harness import (
    SAMPLES,
    needs_root,
    needs_samples,
)
from html_page import (
    IN_FLAME,
    OBJECTS,
    PAGE,
    PerfData,
    Tab,
    assert_all_counted,
    assert_follows,
    build,
    drag_over,
    drag_over_samples,
    flags_of,
    folded_stacks,
    in_browser,
    middle_of_slice,
    number,
    point,
    record_solver,
    stacks_of,
    total_in_report,
)

pytestmark = in_browser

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
    assert page.run(f"[{IN_FLAME}, allRates.total(view.event)]") == [faults, faults]
    assert page.run("sum(heatStrip.shelves, (shelf) => sum(shelf.sums[0]))") == faults
    first = page.table("code")[0]
    assert (first["name"], number(first["faults"])) == ("burst", rows[0]["period"])
    assert number(first["samples"]) == rows[0]["samples"]
    drag_over(page, 0.05, 0.95)
    assert page.run(IN_FLAME) == sum(row["period"] for row in u.rows(*flags_of(page))) > 0


def test_the_flame_graph_has_the_folded_stacks(u, show):
    record_solver(u)
    assert stacks_of(show()) == folded_stacks(u)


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
        ("--object", "mesh"),
        ("--cause", "refault"),
        ("--pid", 1),
        ("--comm", "nobody"),
        ("--cpu", 4000),
    ]:
        page, total = show(flag, value), total_in_report(u, flag, value)
        assert total < everything and flag in page.text("#subtitle")
        assert_all_counted(page, total)
        assert total_in_report(u, *flags_of(page)) == total
        assert bool(total) == (page.text("#no-heat") != "No sample passes the filters.")
        slices = page.run("markStrip.tracks.flatMap((t) => t.slices.map((s) => names[s.name]))")
        if flag == "--marker":
            assert slices == ["step"] * 5
        elif flag == "--time":
            assert page.run("data.span_ns") == pytest.approx(middle["time"] / 2, abs=2000)
            assert slices and "write" not in slices
        else:
            assert len(slices) == (10 if flag in ("--addr", "--cpu", "--object", "--cause") else 0)


@pytest.mark.slow
def test_events_are_shown_one_at_a_time(u, show):
    u.record("-e", "page-faults,cpu-clock", "-g", workload="faultstorm 1 2000 30")
    totals = [row["samples"] for row in u.rows("--sort", "event")]
    page = show()
    assert_all_counted(page, totals[0])
    page.choose("#event", 1)
    assert_all_counted(page, totals[1], addresses=False)
    drag_over_samples(page, 0.2, 0.8)
    assert 0 < page.run(IN_FLAME) == total_in_report(u, *flags_of(page)) < totals[1]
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
    for name in ("\"'`${1}\\&amp;", "__proto__"):
        page.click("#top-objects td button", name)
        page.reload()
        assert flags_of(page)[-2:] == ["--object", name] and assert_follows(u, page, ["object"])
        page.click("#zoom-reset")
        page.click("#top-objects .more")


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
        page.run("tree.functions.map((f) => f.title)")
    )
    path = page.text("#top-objects tbody tr:first-child .quiet")
    assert len(path) < 240 and re.fullmatch("[/<é]+…[/<é]+end", path)
    assert "0xfffffffffffff000" in page.texts("#heat .aside div")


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
    page.click("#top-processes td button")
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


def test_the_share_follows_the_sorted_column(u, show):
    u.record(workload="faultstorm 1 500 1")
    page, rows = show(), u.rows("--sort", "sym", "--by", "time")
    assert "% faults" in page.table("code")[0]
    page.click("#top-code th button", "time")
    share = 100 * rows[0]["latency_ns"] / sum(row["latency_ns"] for row in rows)
    first = page.table("code")[0]
    assert float(first["% time"][:-1]) == pytest.approx(share, abs=0.051)
    assert "% faults" not in first and "% faults" in page.table("objects")[0]
