"""umrec-perf, with the commands that other tools give to perf."""

import collections
import json
import os
import re
import signal

import pytest
from harness import PRODUCT, finish, needs_root, read_until, wait_for

CARGO_RECORD = "record -F 997 --call-graph dwarf,16384 -g -o perf.data"
# The grammar that the folding tools expect: a line for the sample, then one for each frame.
SAMPLE = re.compile(r"(\S.*?) +\d+ +(?:\[\d+\] +)?\d+\.\d+: +\d+ +(\S+): *")
FRAME = re.compile(r"\t *[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \((.+)\)")


@pytest.fixture
def app(u):
    """Makes `u` run umrec-perf, and gives a command that spins in a known function."""
    assert os.readlink(PRODUCT / "umrec-perf") == "umrec"
    (u.dir / "umrec-perf").symlink_to(u.path)
    u.path = str(u.dir / "umrec-perf")
    return [u.compile("watched.c", "watched", "-O0", "-g"), "branch"]


def folded(text):
    stacks = collections.Counter()
    for block in filter(None, re.sub(r"(?m)^#.*\n", "", text).split("\n\n")):
        head, *frames = block.split("\n")
        comm, event = SAMPLE.fullmatch(head).groups()
        assert event.startswith(("cycles", "cpu-clock", "cpu_"))
        stacks[";".join([comm, *(FRAME.fullmatch(f)[1] for f in reversed(frames))])] += 1
    return stacks


def spins(text):
    return sum(n for stack, n in folded(text).items() if re.match("watched;.*main;spin", stack))


def test_the_commands_of_cargo_flamegraph(u, app):
    u.run("--help")
    u.run(*CARGO_RECORD.split(), *app, "100")
    for flags in ([], ["--no-inline"]):
        assert spins(u.run("script", "--force", *flags, "-i", "perf.data").stdout) > 5


def test_ctrl_c_ends_it_by_the_signal_as_cargo_flamegraph_requires(u, app):
    command = ["sh", "-c", f"echo ready; exec {' '.join(app)} 1000000"]
    recorder = u.start(*CARGO_RECORD.split(), *command)
    read_until(recorder)
    os.killpg(recorder.pid, signal.SIGINT)
    finish(recorder, -signal.SIGINT)
    assert u.stats("perf.data")["complete"]


@pytest.mark.slow
def test_the_commands_of_flamegraphs_readme(u, app):
    target = u.spawn(*app, "1000000")
    wait_for(lambda: os.readlink(f"/proc/{target.pid}/exe") == app[0])
    # In place of the README's sleep, this lasts until the target has had 20 more ticks of CPU time.
    ticks = f"$(cut -d' ' -f14 /proc/{target.pid}/stat)"
    timer = f"end=$(({ticks} + 20)); until [ {ticks} -ge $end ]; do sleep 0.05; done"
    u.run(*f"record -F 99 -p {target.pid} -g --".split(), "sh", "-c", timer)
    assert spins(u.run("script", input="").stdout) > 1
    assert spins(u.run("script", "--header", input="").stdout) > 1


def test_the_defaults_are_perfs(u, app):
    u.run("record", "-e", "page-faults", "true")
    (event,) = u.stats("perf.data")["events"]
    assert event["sample_period"] is None and event["sample_freq"] >= 1000
    report = json.loads(u.run("report", "--json", input="").stdout)
    assert {"comm", "sym", "period"} <= set(report["rows"][0])
    assert json.loads(u.run("script", "--json", input="").stdout.split("\n")[0])["type"]
    assert u.run("--version").stdout.startswith("perf version 6.1 (umrec ")
    assert "run perf itself" in u.run("annotate", status=2).stderr


@needs_root
def test_without_a_target_it_records_all_cpus(u, app):
    u.run("record", "-e", "dummy", "--duration", "0.01", "--no-symbols")
    assert "all CPUs" in u.run("stats", "perf.data").stdout


def test_through_a_link_called_perf_and_a_pipe(u, app):
    (u.dir / "perf").symlink_to(u.path)
    pipeline = f"./perf record -g -o - {' '.join(app)} 50 | ./perf script"
    assert spins(finish(u.spawn("sh", "-c", pipeline))[0]) > 5
    assert not (u.dir / "perf.data").exists()
