"""Inclusive costs, call trees, and the flags that perf report's users are used to."""

import json
import re

import pytest
from harness import COUNTED, needs_perf, perf

FLAGS = ("-O1", "-g", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
OURS = ("main", "both", "recurse", "leaf", "leaf_too")


def record(u, *args, flags=("-g",)):
    u.run("record", *flags, "--", u.compile("calls.c", "calls", *FLAGS), *args)


def by_sym(rows, *members):
    return {r["sym"]: tuple(r[m] for m in members) for r in rows if r["sym"] in OURS}


def tree_of(row):
    """The nodes at and below main, or at and above the leaves, without libc's."""
    nodes = [n for n in row["tree"] if n["sym"] in OURS]
    return [(n["depth"] - nodes[0]["depth"], n["sym"], n["samples"]) for n in nodes]


@pytest.mark.threads
def test_recursion_counts_once(u):
    record(u)
    rows = u.rows("--children", *COUNTED)
    assert by_sym(rows, "children", "samples") == {
        "main": (601, 0),
        "leaf": (500, 500),
        "both": (400, 0),
        "recurse": (200, 0),
        "leaf_too": (101, 101),
    }
    assert [r["children"] for r in rows] == sorted((r["children"] for r in rows), reverse=True)
    timed = by_sym(u.rows("--children", "--by", "time", *COUNTED), "children_latency_ns")
    assert timed["main"][0] == timed["leaf"][0] + timed["leaf_too"][0]
    by_dso = u.rows("--children", "--sort", "pid,dso", *COUNTED)
    assert {(r["children"], r["comm"]) for r in by_dso} == {(601, "calls")}
    lines = u.rows("--children", "--sort", "sym,line", *COUNTED)
    assert sorted(r["children"] for r in lines if r["sym"] == "main") == [1, 200, 400]
    assert re.search(
        r"\n +200 +33.3% +0 +0.0% .* recurse ", u.run("report", "--children", *COUNTED).stdout
    )


def test_trees_in_both_orders(u):
    record(u, 300, 1)
    (row,) = u.rows("--tree", "top-down", *COUNTED)
    assert tree_of(row) == [
        (0, "main", 601),
        (1, "both", 400),
        (2, "leaf", 300),
        (2, "leaf_too", 100),
        (1, "recurse", 200),
        (2, "recurse", 200),
        (3, "leaf", 200),
        (1, "leaf_too", 1),
    ]
    assert sum(node["self"] for node in row["tree"]) == 601
    (row,) = u.rows("--tree", "bottom-up", "--percent-limit", "20%", *COUNTED)
    assert tree_of(row) == [
        (0, "leaf", 500),
        (1, "both", 300),
        (2, "main", 300),
        (1, "recurse", 200),
        (2, "recurse", 200),
        (3, "main", 200),
    ]
    assert row["tree"][-1] == {"depth": 0, "sym": None, "samples": 101, "period": 101, "hidden": 1}
    rows = {r["sym"]: r for r in u.rows("--children", "--tree", "top-down", *COUNTED)}
    assert tree_of(rows["recurse"]) == [(0, "recurse", 200), (1, "recurse", 200), (2, "leaf", 200)]
    text = u.run("report", "--tree", "top-down", *COUNTED).stdout
    assert re.search(r"66.6% +400 +both\n +49.9% +300 +leaf\n", text)
    assert "# 1 more call below 0.5%" in text


def test_a_deep_stack_is_whole(u):
    record(u, 1, 1500, flags=("--call-graph", "dwarf,65528", "-m", "4096"))
    (row,) = u.rows("--tree", "top-down", *COUNTED)
    assert sum(node["sym"] == "recurse" for node in row["tree"]) == 1501
    folded = u.run("report", "-g", "folded,0,caller,count", *COUNTED).stdout
    assert "main;" + "recurse;" * 1501 + "leaf\n" in folded
    assert re.search(r" 150\d: leaf\n", u.run("report", "--tree", "top-down", *COUNTED).stdout)
    shallow = u.rows("--children", "--max-stack", 3, *COUNTED)
    assert by_sym(shallow, "children")["main"] == (102,)


def test_one_chain_of_addresses_can_be_two_stacks(u):
    libraries = [
        u.compile("reload.c", f"{n}.so", *FLAGS, "-shared", "-fPIC", f"-DTOUCH={n}")
        for n in ("one", "two")
    ]
    u.run("record", "-g", u.compile("reload.c", "reload", *FLAGS), *libraries, libraries[0])
    assert len({sample["ip"] for sample in u.samples(*COUNTED)}) == 1
    rows = {r["sym"]: r["children"] for r in u.rows("--children", *COUNTED)}
    assert (rows["one"], rows["two"], rows["main"]) == (100, 50, 150)


def test_filters_and_limits(u):
    record(u)
    for flags in (["--sym", "leaf"], ["-S", "nothing, leaf"], ["--symbols=leaf", "-d", "calls"]):
        assert by_sym(u.rows("--sort", "sym", *flags, *COUNTED), "samples") == {"leaf": (500,)}
    assert len(u.samples("--sym", "leaf_too", *COUNTED)) == 101
    assert {r["type"] for r in u.script("--dso", u.dir / "calls")} == {"sample"}
    assert not u.rows("--dsos", "libc.so.6", *COUNTED)
    assert u.rows("--comms", "calls", "-C", "0-4095", "-n", "--stdio") == u.rows()
    (row,) = u.rows("--children", "--sym", "both", *COUNTED)
    assert (row["sym"], row["children"], row["samples"]) == ("both", 400, 0)
    limited = u.rows("--children", "--percent-limit", 50, *COUNTED)
    assert set(by_sym(limited)) == {"main", "leaf", "both"}
    text = u.run(
        "report", "--sort", "overhead,symbol", "--percent-limit", 50, "--header", *COUNTED
    ).stdout
    assert re.search(r"\n +101 +1 more\n", text) and re.search(r"^# cmdline .*calls", text, re.M)


def test_a_function_of_cxx_is_named_with_or_without_its_parameters(u):
    u.run("record", u.compile("nested.cc", "nested", "-O1", "-g"))
    row = next(
        r for r in u.rows("--sort", "sym") if r["sym"] and "(" in r["sym"] and "nested" in r["dso"]
    )
    for name in (row["sym"], row["sym"].split("(")[0], f"f(int, long),{row['sym']}"):
        assert u.rows("--sort", "sym", "--sym", name) == [row]
    assert not u.rows("--sym", row["sym"].split("(")[0][:-1])
    assert "No row passes" in u.run("report", "--children", "--sym", "nothing").stdout


def test_a_templates_instance_is_named_without_its_return_type(u):
    u.run("record", u.compile("template.cc", "template", "-O1"))
    for name, samples in (("fill<char, int>", 10), ("void fill<char, int>", 10), ("int>", 0)):
        assert len(u.samples("--sym", name, *COUNTED)) == samples


def test_forms_of_g(u):
    record(u, 300, 0)

    def report(*flags):
        return u.run("report", *flags, *COUNTED).stdout

    assert re.search(r"^49.92% .*main;both;leaf$", report("-g", "folded"), re.M)
    assert re.search(r"^49.92% leaf;both;main", report("--no-children", "-gfolded"), re.M)
    one = report("--call-graph=folded,0,1,callee,count", "-s", "comm")
    assert re.search(r"^300 leaf;both;main.*\n# 3 more stacks", one, re.M)
    assert "49.92%\n    leaf\n    both\n    main\n" in report("-g", "flat,callee")
    assert re.search(r"60.0% +300 +both\n", report("-g", "fractal,callee"))
    assert re.search(
        r"49.9% +300 +both\n", report("--call-graph", "graph,0.5,callee,function,percent")
    )
    assert report("-g", "none") == report()
    assert report("-gs", "sym") == report("-g", "umrec.data", "--sort", "sym")
    (u.dir / "flat").write_bytes((u.dir / "umrec.data").read_bytes())
    assert report("-g", "flat") == report("-g")


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--tree sideways", "top-down or bottom-up"),
        ("--percent-limit 101", "0 to 100"),
        ("--percent-limit nan", "0 to 100"),
        ("--max-stack 0", "above 0"),
        ("-g folded,wide", "caller or callee"),
        ("-g graph,address", "--sort line"),
        ("--tree top-down --csv", "--json"),
        ("--um --children", "no --children"),
    ],
)
def test_bad_flags(u, flags, remedy):
    assert remedy in u.run("report", *flags.split(), status=2).stderr


@needs_perf
@pytest.mark.parametrize("rate", ["-c1", "-F20000"])
@pytest.mark.parametrize("only", [[], ["--dsos", "calls"]])
def test_the_figures_are_those_of_perf(u, rate, only):
    app = u.compile("calls.c", "calls", *FLAGS)
    perf(u, "record", "-N", "-B", "-e", "page-faults", rate, "-g", "-o", "perf.data", app, 3000)
    text = perf(
        u,
        "report",
        "--stdio",
        "--children",
        "-g",
        "none",
        "--no-inline",
        "--sort",
        "sym",
        "-n",
        *only,
    )
    theirs = {
        name: (float(children), float(own), int(samples))
        for children, own, samples, name in re.findall(
            r"([\d.]+)% +([\d.]+)% +(\d+) +\[.\] (\w+)", text
        )
        if name in OURS
    }
    report = json.loads(u.run("report", "perf.data", "--children", "--json", *only).stdout)
    whole = report["totals"][0]["period"]
    ours = by_sym(report["rows"], "children_period", "period", "samples")
    assert "leaf" in theirs
    for name, (children, own, samples) in theirs.items():
        assert children == pytest.approx(100 * ours[name][0] / whole, abs=0.011), name
        assert own == pytest.approx(100 * ours[name][1] / whole, abs=0.011), name
        assert samples == ours[name][2], name
    assert theirs.keys() == ours.keys()
