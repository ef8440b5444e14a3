"""What the tests of the HTML export share. conftest.py offers the fixtures."""

import collections
import json
import re
import shlex
import sys
import tempfile

import pytest
from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "tests/html"))
from browser import CHROMIUM, CTRL, SHIFT, Browser, Tab, point
from synthetic import PAGE, PerfData

__all__ = ["CTRL", "PAGE", "SHIFT", "PerfData", "Tab", "point"]

# One worker runs them all, so that only one Chromium runs at a time.
in_browser = pytest.mark.xdist_group("browser")

MAX_BYTES = 5_000_000
OBJECTS = {"mesh": 12288, "cell index": 6144, "stiffness matrix": 16384, "results": 4096}
IN_FLAME = "stackWeights('samples').branch[flame.root]"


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
        assert complaints == [], complaints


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
    assert page.run("allRates.total(view.event)") == total
    assert page.run("cpuRates.total(view.event)") == total
    in_heat_map = page.run("sum(heatStrip.shelves, (shelf) => sum(shelf.sums[0]))")
    assert in_heat_map == (total if addresses else 0)
    if not total:
        return
    assert page.run(IN_FLAME) == total
    for name in page.each("#tables section", "e.id.slice(4)"):
        rows = page.table(name)
        if not name.startswith(("unified", "gpu", "migrations", "gaps")):
            assert sum(number(row.get("faults") or row["samples"]) for row in rows) == total, name


def heat_labels(page):
    return page.texts("#heat .labels span:first-child")


def window_of(page):
    return page.run("[view.from, view.to]")


def middle_of_slice(page, name):
    """Of the first with that name, in the last track that has one."""
    box = page.box("#marks canvas")
    x, y = page.run(f"""markStrip.shown.map((track) => {{
        const slice = track.slices.find((s) => names[s.name] === {json.dumps(name)});
        return slice && [xOf((slice.from + slice.to) / 2), track.top + slice.lane * 19 + 12];
    }}).findLast(Boolean)""")
    return box["x"] + x, box["y"] + y


def flags_of(page):
    """The arguments of the command that the page shows."""
    program, subcommand, *arguments = shlex.split(page.text("#command"))
    assert (program, subcommand) == ("umrec", "report")
    return arguments


def rows_of(page, key):
    """Every row of a table, by what `report` calls it."""
    name = "row.id" if key == "pid" else "names[row.name]"
    fields = f"[{name}, row.samples, row.latency_ns ?? 0, row.major ?? 0]"
    return summed(page.run(f"(sampleTable('{key}')?.rows ?? []).map((row) => {fields})"))


def summed(rows):
    sums = {}
    for name, *figures in rows:
        sums[name] = [a + b for a, b in zip(sums.get(name, [0] * 3), figures)]
    return sums


def assert_follows(u, page, keys=("sym", "object", "pid", "cause", "marker")):
    """The page has the figures that its own command gives. Returns their total."""
    rows = u.rows(*flags_of(page), "--sort", ",".join(keys))
    total = sum(row["samples"] for row in rows)
    assert number(page.text("#figure-samples .value")) == page.run(IN_FLAME) == total
    for key in keys:
        figures = ("samples", "latency_ns", "major")
        expected = summed([row[key], *(row.get(f) or 0 for f in figures)] for row in rows)
        shown = rows_of(page, key)
        assert shown == expected or (key, *expected) == ("marker", None), (shown, expected)
    for name in ("code", "processes", "cpus"):
        assert sum(number(row["faults"]) for row in page.table(name)) == total, name
    return total


def stacks_of(page):
    """The flame graph as folded stacks, with their counts."""
    found = page.run("""((branch) => [...branch.keys()].filter((n) => branch[n]).map((node) => {
        const path = [];
        for (let n = node; n !== flame.root; n = tree.parents[n])
            path.unshift(tree.functionOf(n).title);
        return [path.join(";"), branch[node] - sum(tree.children(node), (n) => branch[n])];
    }))(stackWeights("samples").branch)""")
    return {path: own for path, (own,) in summed(found).items() if own}


def folded_stacks(u, *flags):
    lines = u.run("export", "--format", "folded", "-o", "-", *flags).stdout.splitlines()
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}


def middle_of_frame(page, name):
    """Of the first box with that title."""
    box = page.box("#flame-canvas")
    x, row = page.run(f"""flame.boxes.filter((box) => boxTitle(box) === {json.dumps(name)})
        .map((box) => [box.x + box.width / 2, box.row])[0]""")
    return box["x"] + x, box["y"] + (row + 0.5) * 19


def click_at(page, at):
    page.drag(at, at)


def drag_over(page, start, end):
    """Selects the time between two shares of the axis."""
    box = page.box("#rate canvas")
    page.drag(point(box, start, 0.5), point(box, end, 0.5))


def drag_over_samples(page, start, end):
    """Selects the time between two shares of the samples, which a stall can put anywhere."""
    counts = collections.Counter()
    for share, samples in page.run("""((cells) => (allRates.each(view.event, (row, column, n) =>
        cells.push([(column * allRates.ns) / data.span_ns, n])), cells))([])"""):
        counts[share] += samples
    shares = sorted(counts.elements())
    drag_over(page, shares[int(start * len(shares))], shares[int(end * len(shares))])


def search(page, text):
    """Returns the least and the most that the page gives for a typed pattern."""
    page.click("#flame-reset")
    page.press("/", *text)
    return result_of_search(page)


def result_of_search(page):
    least, _, most = page.text("#matches").split(" (")[0].partition(" to ")
    return number(least), number(most or least)
