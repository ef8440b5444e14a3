"""The HTML page's flame graph, tables and search follow what is selected, as `report` does."""

import pytest
from harness import COUNTED
from html_page import (
    IN_FLAME,
    OBJECTS,
    PAGE,
    PerfData,
    assert_follows,
    click_at,
    drag_over,
    drag_over_samples,
    flags_of,
    folded_stacks,
    heat_labels,
    in_browser,
    middle_of_frame,
    middle_of_slice,
    number,
    record_solver,
    result_of_search,
    search,
    stacks_of,
    total_in_report,
)

pytestmark = in_browser


def test_everything_follows_the_selection(u, show):
    record_solver(u, "--alloc")
    page, everything = show(), total_in_report(u)
    drag_over_samples(page, 0.1, 0.7)
    zoomed = assert_follows(u, page)
    assert 0 < zoomed < everything and stacks_of(page) == folded_stacks(u, *flags_of(page))
    page.click("#top-objects td button")
    assert 0 < assert_follows(u, page) < zoomed and len(heat_labels(page)) == 1
    assert number(page.text("#heat .labels .quiet")) == page.run(IN_FLAME)
    page.click("#zoom-reset")

    # No sample has "solve" as its innermost slice but the few between the steps.
    click_at(page, middle_of_slice(page, "solve"))
    assert flags_of(page)[1:3] == ["--marker", "solve"]
    assert assert_follows(u, page) == total_in_report(u, "--marker", "solve") >= 5 * 2048
    assert page.table("code")[0]["name"] == "smooth" and page.table("markers")[0]["name"] == "step"
    assert stacks_of(page) == folded_stacks(u, *flags_of(page))


def test_the_filters_of_the_selection_have_known_answers(u):
    record_solver(u, "--alloc")
    assert total_in_report(u, "--object", "mesh, results") == OBJECTS["mesh"] + OBJECTS["results"]
    assert total_in_report(u, "--object", "scratch", "--cause", "refault") == 4 * 2048
    assert total_in_report(u, "--object", "scratch", "--cause", "First-Touch,swap") == 2048
    assert len(u.samples("--object", "results", "--program", "solver")) == OBJECTS["results"]
    assert total_in_report(u, "--object", "libc.so.6") and not total_in_report(u, "--program", "x")
    assert "copy-on-write" in u.run("report", "--cause", "cow", status=2).stderr


@pytest.mark.slow
@pytest.mark.asan
def test_the_command_keeps_the_filters_of_the_export(u, show):
    with PerfData(u.dir / "umrec.data") as data:
        for pid, name in [(5, "a b"), (6, "c"), (7, "d")]:
            data.process(pid, name)
        for i in range(30_000):
            data.sample(i, 5 + i % 3, PAGE * (1 + i % 4))
    flags = ["--time", "0.000001,0.000029", "--comm", "a b,c", "--pid", "5,6,7"]
    page = show(*flags, "--addr", "1000", "--addr", "2000")
    assert total_in_report(u, *flags_of(page)) == page.run(IN_FLAME) == 9333
    page.click("#top-processes td button", "c")
    assert assert_follows(u, page, ["pid"]) == 4667
    for start, end in [(0.001, 0.5), (0.3, 0.999), (0.5, 0.52)]:
        drag_over(page, start, end)
        assert assert_follows(u, page, ["pid"])
    page.click("#chips button", "\u00d7 pid")
    assert "5,6,7" in flags_of(page) and len(page.table("processes")) == 2


SOLVERS = """
#include <sys/mman.h>
static char *memory;
void solve_edges(int page) { memory[page * 4096] = 1; }
void solve(int calls, int at) { calls ? solve(calls - 1, at) : (void)(memory[at * 4096] = 1); }
void rare(void) { solve(0, 9000); }
int main(void)
{
	memory = mmap((void *)0x50000000, 40 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	madvise(memory, 40 << 20, MADV_NOHUGEPAGE);
	for (int page = 0; page < 4000; page++)
		page < 1000 ? solve(3, page) : solve_edges(page);
	rare();
}
"""


def test_a_click_finds_one_function_and_typing_a_pattern(u, show):
    (u.dir / "solvers.c").write_text(SOLVERS)
    u.run("record", "-g", "--", u.compile(u.dir / "solvers.c", "solvers", "-O0"))
    page = show(*COUNTED, height=500)
    page.run("document.querySelectorAll('#top-code td button')[1].click()")
    assert result_of_search(page) == (1001, 1001) and "exactly solve" in page.text("#matches")
    marked = "flame.boxes.filter((box) => box.hides > 0).map(boxTitle)"
    assert page.run(marked) == ["main"]
    click_at(page, middle_of_frame(page, "solve_edges"))
    assert result_of_search(page) == (1001, 1001) and page.run(marked) == ["main"]
    assert page.hover(*middle_of_frame(page, "main"))["search"] == "hides matches"
    for text, expected in [("SOLVE", 4001), ("^solve$", 1001), ("rare|_e.ges", 3001), ("(", 0)]:
        assert search(page, text) == (expected, expected)


@pytest.mark.slow
def test_a_compiler_has_the_figures_of_report(u, show):
    (u.dir / "a.cc").write_text("#include <map>\n#include <string>\nstd::map<std::string, int> m;")
    u.run("record", "--stacks", "-m", "8M", "--", "g++", "-O1", "-c", "a.cc")
    page = show()
    for select in (
        lambda: None,
        lambda: drag_over_samples(page, 0.1, 0.8),
        lambda: page.click("#top-processes td button"),
    ):
        select()
        rows = u.rows(*flags_of(page), "--children", "--sort", "sym")
        ours = page.run("""tree.inclusive(stackWeights("samples").branch).reduce((all, n, i) => {
            const { name, dso, kind } = tree.functions[i];
            return n && kind <= FRAME_KERNEL ? (all.push([names[name], names[dso], n]), all) : all;
        }, [])""")
        short = [
            row for row in rows if "<" not in (row["sym"] or "") and len(row["sym"] or "") < 200
        ]
        assert len(short) > 50
        assert {(r["sym"], r["dso"], r["children"]) for r in short} <= set(map(tuple, ours))
        page.click("#top-code td button")
        name = page.run("view.search")
        assert result_of_search(page)[0] in [r["children"] for r in rows if r["sym"] == name]
    assert assert_follows(u, page, ["object", "pid", "cause"])
