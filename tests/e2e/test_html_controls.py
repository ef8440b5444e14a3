"""The mouse, the keyboard and the URL of the HTML page."""

import re

import pytest
from harness import COUNTED
from html_page import (
    CTRL,
    OBJECTS,
    PAGE,
    SHIFT,
    PerfData,
    Tab,
    assert_all_counted,
    click_at,
    drag_over,
    heat_labels,
    in_browser,
    middle_of_frame,
    middle_of_slice,
    number,
    point,
    record_solver,
    total_in_report,
    window_of,
)

pytestmark = in_browser


@pytest.mark.slow
def test_the_timeline_zooms_by_mouse(u, show):
    record_solver(u, "--alloc")
    page = show()
    whole, box = window_of(page), page.box("#rate canvas")
    page.drag(point(box, 0.25, 0.5), point(box, 0.5, 0.5))
    assert window_of(page) == pytest.approx([whole[1] / 4, whole[1] / 2], rel=0.02)
    page.drag(point(box, 0.75, 0.5), point(box, 0.25, 0.5), SHIFT)
    assert window_of(page) == pytest.approx([whole[1] * 3 / 8, whole[1] * 5 / 8], rel=0.02)
    page.back("#zoom-back")
    assert window_of(page) == pytest.approx([whole[1] / 4, whole[1] / 2], rel=0.02)
    page.back("#zoom-back")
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
    page.click("#zoom-reset")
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
    at = middle_of_frame(page, "load_mesh")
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
    page.back(key="Backspace")
    assert "results" in heat_labels(page) and window_of(page) == whole
    tab_to("e.id === 'flame-canvas'")
    page.press("ArrowDown")
    assert page.tip()["title"] == "solver"
    page.press("ArrowDown", "ArrowRight", "Enter")
    assert page.run("flame.focus === flame.childrenOf(flame.childrenOf(flame.root)[0])[1]")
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


def state_of(page):
    """What a reader would notice."""
    texts = [page.text(part) for part in ("#command", "#matches", "#figures", "th[aria-sort]")]
    values = page.each("select, #search", "e.value")
    return [*texts, *values, *heat_labels(page), window_of(page), page.run("flame.focus")]


@pytest.mark.slow
def test_the_url_has_the_view_and_no_control_resets_another(u, show, browser):
    record_solver(u, "--alloc")
    page = show()
    states = [state_of(page)]

    def step():
        states.append(state_of(page))
        assert states[-1] != states[-2]

    drag_over(page, 0.02, 0.9)
    step()
    click_at(page, middle_of_frame(page, "load_mesh"))
    step()
    zooms = states[-1][-2:]
    for act in [
        lambda: page.choose("#flame-weight", 1),
        lambda: page.choose("#flame-colors", 1),
        lambda: page.choose("#heat-colors", 1),
        lambda: page.click("#top-code td button", "parse_faces"),
        lambda: page.click("#top-objects td button", "mesh"),
        lambda: page.click("#top-processes td button"),
        lambda: page.click("#top-code th button", "time"),
        lambda: page.press("/", *"parse_v"),
    ]:
        act()
        step()
        assert states[-1][-2:] == zooms
    page.reload()
    assert state_of(page) == states[-1]
    sent = Tab(browser, u.dir / "page-0.html", fragment=page.run("location.hash"))
    assert state_of(sent) == states[-1] and sent.complaints() == []
    sent.close()

    page.click("#zoom-reset")
    assert page.run("flame.focus") == zooms[1] and window_of(page) == states[0][-2]
    page.back()
    page.click("#flame-reset")
    assert page.run("flame.focus === flame.root") and window_of(page) == zooms[0]
    for state in reversed(states):
        page.back()
        assert state_of(page) == state


@pytest.mark.slow
def test_a_url_of_another_page_does_no_harm(u, show, browser):
    u.record("-g", workload="faultstorm 1 500 1")
    total = number(show().text("#figure-samples .value"))
    for fragment, expected in [
        ("#from=9e99&to=x&event=7&frame=99999&exact=99999&search=(&bands=9_1.x.4-2&cpus=-", total),
        ("#sort=code_by_nothing.x&layers=..&weight=x&colors=x&heat=x&%zz", total),
        ("#pid=x&object=%3Cb%3E&marker=a&cause=b&program=c&from=99999999999999&to=3", 0),
    ]:
        page = Tab(browser, u.dir / "page-0.html", fragment=fragment)
        assert page.complaints() == [] and number(page.text("#figure-samples .value")) == expected
        assert not re.search("NaN|undefined|Infinity", page.run("document.body.innerText"))
        page.close()


@pytest.mark.slow
def test_the_cursor_stays_on_screen_and_the_focus_survives_reset(u, show):
    with PerfData(u.dir / "umrec.data") as data:
        data.process(5, "deep")
        data.process(6, "other")
        frames = data.libraries(5, [f"/f{i}" for i in range(70)])
        for i in range(10):
            data.sample(i * 1000, 5 + (i == 9), PAGE, stack=frames)
    page = show(height=500)
    page.run("byId('flame-canvas').focus()")
    at_cursor = """((box) => document.elementFromPoint(100,
        flame.canvas.getBoundingClientRect().top + (box.row + 0.5) * 19)?.id
    )(flame.boxOf(flame.cursor))"""
    for key, presses in [("ArrowDown", 35), ("ArrowDown", 25), ("ArrowUp", 8), ("ArrowUp", 52)]:
        page.press(*[key] * presses)
        assert page.run(at_cursor) == "flame-canvas"
    assert page.tip()["title"] == "all"

    page.press("/", "f", "Tab", "Enter")
    assert page.run("[document.activeElement.id, view.search]") == ["flame-reset", ""]
    page.run("document.querySelector('#top-processes td button').focus()")
    page.press("Enter")
    assert page.run("[document.activeElement.textContent, view.pid]") == ["deep", "5"]
    page.run("byId('zoom-reset').focus()")
    page.press("Enter")
    page.settle()
    assert page.run("[document.activeElement.id, view.pid]") == ["zoom-reset", ""]
