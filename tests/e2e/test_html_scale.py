"""The HTML page of recordings that are too large to keep whole."""

import random
import re
import resource

import pytest
from harness import needs_plain_build
from html_page import (
    PAGE,
    PerfData,
    assert_all_counted,
    assert_follows,
    drag_over,
    flags_of,
    heat_labels,
    in_browser,
    number,
    point,
    result_of_search,
    search,
    total_in_report,
)

pytestmark = in_browser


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
    y = box["y"] + (150.5 - first) * page.run("cpuStrip.pitch")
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
    assert assert_follows(u, page, ["pid", "object"]) == 5000


@pytest.mark.slow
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
    """An unbounded tree of these stacks would take over 700 MB."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (350 << 20, 350 << 20))

    write_noise(u.dir / "umrec.data", 1_000_000)
    page = show(limit=limit)
    assert (u.dir / "page-0.html").stat().st_size > 1_000_000
    assert_all_counted(page, 1_000_000)
    assert "too rare" in page.text("#flame-note")
    assert search(page, "hot")[0] == 100_000
    page.click("#top-code td button")
    assert result_of_search(page) == (100_000, 100_000)
    assert page.run("Math.min(bands[0].rows.length, data.span_ns / bands[0].cells.ns)") >= 256


def write_build(path, processes, samples):
    """Returns (time, pid, stack) for each sample. A stack is the numbers of its functions."""
    rng, written = random.Random(3), []
    stacks = [[0]]
    while len(stacks) < 40_000:
        caller = rng.choice(stacks)
        stacks.append([(caller[0] * 7 + int(rng.expovariate(0.1))) % 900, *caller])
    with PerfData(path) as data:
        data.process(99, "make")
        frames = data.libraries(99, [f"/f{i}." for i in range(900)])
        data.mapping(99, 1 << 40, 1 << 30)
        for pid in range(100, 100 + processes):
            data.fork(pid, 99)
            for i in range(samples):
                stack = stacks[int(len(stacks) * rng.random() ** 3)]
                time = pid * 10**7 + i * 9000
                data.sample(time, pid, (1 << 40) + i * PAGE, stack=[frames[f] for f in stack])
                written.append((time, pid, stack))
    return written


@needs_plain_build
@pytest.mark.slow
def test_a_merged_build_has_exact_tables_and_honest_searches(u, show):
    samples = write_build(u.dir / "umrec.data", 400, 1000)
    page = show()
    children = {r["dso"]: r["children"] for r in u.rows("--children", "--sort", "dso")}
    for function in (5, 500, 899):
        assert search(page, f"f{function}[.]") == (children[f"/f{function}."],) * 2
    either = sum(5 in stack or 500 in stack for _, _, stack in samples)
    assert search(page, "f(5|500)[.]") == (either, either)

    drag_over(page, 0.3, 0.6)
    assert "too rare" in page.text("#flame-note") and not page.texts("#selection-note")
    total = assert_follows(u, page, ["pid", "object"])
    first, last = (round(float(s) * 1e9) for s in flags_of(page)[-1].split(","))
    chosen = [stack for time, _, stack in samples if first <= time <= last]
    assert len(chosen) == total
    least, most = result_of_search(page)
    assert least <= sum(5 in stack or 500 in stack for stack in chosen) <= most < total
    assert least < most and "is a range" in page.text("#flame-note")
    assert page.run("flame.boxes.some((box) => box.mayHide)")
    shown = page.run(
        "sampleTable('sym').rows.map((r) => [names[r.note], r.samples, r.lower_bound])"
    )
    expected = {row["dso"]: row["samples"] for row in u.rows(*flags_of(page), "--sort", "dso")}
    assert all(n == expected[name] or (bound and n < expected[name]) for name, n, bound in shown)
    assert sum(not bound for _, _, bound in shown) > 20
