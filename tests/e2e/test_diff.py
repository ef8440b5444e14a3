"""What changed between two recordings."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from harness import COUNTED, ROOT, needs_root

FLAGS = ("-O1", "-g", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
GOLDEN = ROOT / "tests/golden"


def record_both(u, *flags, rebuilt=FLAGS):
    """leaf() faults 500 times before, and 1,100 times after."""
    for side, pages, build in (("before", 300, FLAGS), ("after", 900, rebuilt)):
        (u.dir / f"{side}-build").mkdir()
        app = u.compile("calls.c", f"{side}-build/calls", *build)
        u.run("record", "-o", side, *flags, "--", app, pages)


def diff(u, *args, **options):
    return json.loads(u.run("diff", "--json", *args, **options).stdout)


def changes(answer, key):
    return [(r[key], r["before"], r["after"], r["change"]) for r in answer["rows"]]


def test_sites_without_lines_match_across_a_renamed_binary(u):
    for side in ("before", "after"):
        u.run("record", "-o", side, "--alloc", "--", u.compile("calls.c", f"{side}.1", "-O1"), 300)
    rows = diff(u, "before", "after", "--sort", "site", *COUNTED)["rows"]
    assert rows and all(r["site"] and r["before"] == r["after"] for r in rows)


def test_rows_match_across_a_rebuild(u):
    record_both(u, "--alloc", rebuilt=(*FLAGS, "-falign-functions=256"))
    answer = diff(u, "before", "after", *COUNTED)
    assert (answer["before"], answer["after"]) == (601, 1201)
    assert changes(answer, "sym") == [("leaf", 500, 1100, 600), ("leaf_too", 101, 101, 0)]
    assert changes(diff(u, "after", "before", *COUNTED), "sym")[0] == ("leaf", 1100, 500, -600)
    for key in ("pid", "tid", "comm", "dso", "mapping", "kind", "line", "site", "object", "event"):
        rows = diff(u, "before", "after", "--sort", key, *COUNTED)["rows"]
        assert rows[0]["change"] == 600 and all(r["before"] and r["after"] for r in rows), key
    pages = diff(u, "before", "after", "--sort", "page")["rows"]
    assert any(
        r["page"] and r["page"].startswith("libc") and r["before"] and r["after"] for r in pages
    )
    timed = diff(u, "before", "after", "--by", "time")
    assert timed["after"] == u.rows("after", "--sort", "event")[0]["latency_ns"]
    sizes = [abs(r["change"]) for r in timed["rows"]]
    assert sizes == sorted(sizes, reverse=True) and timed["unit"] == "ns"
    text = u.run("diff", "before", "after", *COUNTED).stdout
    assert re.search(r"500 +1,100 +\+600 +\+120% +leaf \(calls\)", text)
    table = csv.DictReader(
        io.StringIO(u.run("diff", "before", "after", "--csv", "--top", 1, *COUNTED).stdout)
    )
    assert [(r["sym"], r["change"]) for r in table] == [("leaf", "600")]


def test_a_function_that_the_compiler_cloned_is_the_same_function(u):
    renamed = u.dir / "renamed.h"
    renamed.write_text('static void leaf(int) __asm__("leaf.constprop.0.isra.3");\n')
    record_both(u, rebuilt=(*FLAGS, "-include", renamed))
    assert u.rows("after", "--sort", "sym", *COUNTED)[0]["sym"] != "leaf"
    assert changes(diff(u, "before", "after", *COUNTED), "sym")[0] == ("leaf", 500, 1100, 600)


def test_every_key_works_in_every_form(u):
    files = [GOLDEN / "allocations.data", GOLDEN / "faults.data"]
    keys = re.search(r"--sort KEYS +(.*)", u.run("diff", "--help").stdout)[1].split()
    for key in keys:
        answer = diff(u, *files, "--sort", key)
        assert all(key in row for row in answer["rows"]), key
        assert sum(row["change"] for row in answer["rows"]) == answer["after"] - answer["before"]
    for form in ([], ["--csv"]):
        assert set(keys) <= set(
            re.findall(r"\w+", u.run("diff", *files, "-s", ",".join(keys), *form).stdout)
        )


def test_the_gate(u):
    record_both(u)
    failed = u.run("diff", "before", "after", "--fail-over", "99.8%", "--json", *COUNTED, status=1)
    assert "601 to 1,201" in failed.stderr and json.loads(failed.stdout)["rows"]
    u.run("diff", "before", "after", "--fail-over", "99.9", *COUNTED)
    u.run("diff", "after", "before", "--fail-over", "0", *COUNTED)
    assert u.run("diff", "after", "after", "--fail-over", "0").stderr == ""
    typo = u.run("diff", "before", "after", "--fail-over", "0", "--sym", "laef")
    assert "Check the filters" in typo.stderr


def test_rates_of_sampling_may_differ_but_events_may_not(u):
    app = u.compile("calls.c", "calls", *FLAGS)
    u.run("record", "-o", "every", app, 5000)
    u.run("record", "-o", "tenth", "-e", "page-faults:u", "-c", 10, app, 5000)
    u.run("record", "-o", "minor", "-e", "minor-faults", app)
    assert abs(diff(u, "every", "tenth", *COUNTED)["change"]) < 100
    assert "same events" in u.run("diff", "every", "minor", status=1).stderr
    assert "tenth" in u.run("diff", "every", "tenth", "--by", "time", status=1).stderr


def test_loss_on_either_side_is_said(u):
    whole, lossy = GOLDEN / "faults.data", GOLDEN / "loss.data"
    for side, files in (("before", (lossy, whole)), ("after", (whole, lossy))):
        answer = diff(u, *files)
        assert [s for s, lost in answer["lost_samples"].items() if lost] == [side]
        assert re.search(r"loss.data lost [\d,]+ samples", u.run("diff", *files).stdout)
    assert "may really be larger" in u.run("diff", whole, lossy, "--fail-over", "1e9").stderr


def test_the_flame_graph(u):
    record_both(u, "-g")
    u.run("diff", "after", "before", "-o", "change.folded", *COUNTED)
    assert re.search(r";main;both;leaf 900 300$", (u.dir / "change.folded").read_text(), re.M)
    (u.dir / "after").rename(u.dir / "<a&b>")
    u.run("diff", "before", "<a&b>", "-o", "change.svg", *COUNTED)
    frames = {}
    for group in ElementTree.parse(u.dir / "change.svg").findall("{*}g"):
        box = group.find("{*}rect").attrib
        red, _, blue = map(int, re.findall(r"\d+", box["fill"]))
        frames[group.findtext("{*}title")] = (round(float(box["width"]) / 1180 * 1201), red - blue)
    width, redness = frames["leaf\nbefore 300, after 900: +600 (+200%)"]
    assert width == 900 and redness > 50
    assert frames["leaf\nbefore 200, after 200: 0 (0%)"] == (200, 0)


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("a", "BEFORE AFTER"),
        ("a b c", "BEFORE AFTER"),
        ("a b --fail-over=-5", "Give a percentage"),
        ("a b -o graph.png", ".svg"),
    ],
)
def test_bad_flags(u, flags, remedy):
    assert remedy in u.run("diff", *flags.split(), status=2).stderr


@needs_root
def test_it_says_when_only_one_side_has_kernel_mode(u):
    u.run("record", "-o", "user", "--all-user", "true")
    u.run("record", "-o", "both", "true")
    for sides in (("user", "both"), ("both", "user")):
        assert "user has user mode only and both has" in u.run("diff", *sides).stdout
    assert not diff(u, "user", "user")["notes"]
