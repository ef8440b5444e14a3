"""What the HTML page says of loss, of damage, and of all that `report` warns of."""

import json
import signal

import pytest
from harness import (
    finish,
    read_until,
    stopped_flood,
)
from html_page import (
    PAGE,
    PerfData,
    assert_all_counted,
    in_browser,
    number,
    point,
    total_in_report,
    window_of,
)
from test_shortfalls import field, times, write_recording

pytestmark = in_browser


def test_lost_faults_are_shown_with_their_time_and_cpu(u, show):
    finish(stopped_flood(u, f"{u.workload} faultstorm 1 5000 4"))
    stats, page = u.stats(), show()
    lost = stats["events"][0]["lost"]
    assert 0 < lost < stats["lost_samples"] and f"{lost:,} faults" in page.text("#figure-lost")
    assert f"lost {lost:,} of {stats['events'][0]['counted']:,} faults" in page.text(".note")
    assert page.table("processes")[0]["faults"].startswith("≥")
    page.each("#top-cpus .more", "e.click()")
    shown = {row["name"]: number(row["lost faults"]) for row in page.table("cpus")}
    assert shown == {f"CPU {cpu['cpu']}": cpu["events"][0]["lost"] for cpu in stats["per_cpu"]}
    assert "Lost faults" in page.text("#rate .labels")
    assert page.run("loss().all.total(LOST)") == pytest.approx(lost)

    gap, listed = max(stats["gaps"], key=lambda gap: gap["lost"]), page.table("gaps")
    assert sum(number(row["lost, all events"]) for row in listed) == stats["lost_samples"]
    assert gap["lost"] in [number(row["lost, all events"]) for row in listed]
    page.click("#top-gaps td button")
    start, end = window_of(page)
    assert any(
        start <= g["start"]
        and min(g["end"], page.run("data.span_ns")) <= end
        and end - start < 1.1 * (g["end"] - g["start"])
        for g in stats["gaps"]
    )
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


def test_none_lost_means_that_nothing_is_missing(u, show):
    for event, cpus, detail in [
        (1, [(field(2, 25), b"")], "15 samples unaccounted"),
        (0, [(times(1, 0.5), times(1, 1))], "events took turns"),
    ]:
        write_recording(u, event, *cpus)
        page, (note,) = show(), json.loads(u.run("report", "--json").stdout)["notes"]
        assert page.text("#figure-lost .value") == "Some" and detail in page.text("#figure-lost")
        assert note.removeprefix("In umrec.data, ") in page.texts(".note")


def test_the_warnings_of_the_command_line_are_on_the_page(u, show):
    with PerfData(u.dir / "umrec.data", has_cpu=False) as data:
        data.sample(0, 5, PAGE, stack=data.libraries(5, ["/gone/libsolver.so"]))
    warned = u.run("report").stderr.removeprefix("umrec: warning: ").strip()
    assert "/gone/libsolver.so" in warned
    assert u.run("export", "-o", "a.html").stderr.count("/gone/libsolver.so") == 1
    page = show()
    assert warned in page.texts(".note") and "on which CPU" in page.text(".note")


def test_a_later_part_says_so(u, show):
    script = "kill -USR2 $PPID; until [ -e umrec.data.2* ]; do sleep 0.01; done; /bin/true"
    u.run("record", "--switch-output", "--", "sh", "-c", script)
    first, second = sorted(u.dir.glob("umrec.data.2*"))
    assert "longer run" not in show(first).text(".note")
    assert "part 2 of a longer run" in show(second).text(".note")
