"""Markers from umrec.h, a shell, a descriptor and trace_marker; and the kernel's own events."""

import collections
import os
import subprocess

import pytest
from harness import (
    COUNTED,
    NOBODY,
    assert_balanced,
    finish,
    needs_paranoid_2,
    needs_root,
    ranges_in,
    within,
)

TRACEFS = "/sys/kernel/tracing"
PHASES = {"touch_loading": "loading", "touch_parsing": "parsing", "touch_in_thread": "worker"}


def markers(u):
    return [r for r in u.script() if r["type"] == "marker"]


def marker_of_each(u, prefix):
    rows = u.rows("--sort", "sym,marker", *COUNTED)
    return {r["sym"]: r["marker"] for r in rows if (r["sym"] or "").startswith(prefix)}


def storms(u, done, *flags):
    samples = within(u.samples(*flags), ranges_in(done.stdout))
    return collections.Counter(s.get("marker") for s in samples if s["sym"] == "storm_touch")


def instances(u):
    listing = f"mount -t tracefs none {TRACEFS}; ls {TRACEFS}/instances"
    return finish(u.spawn("unshare", "-m", "sh", "-c", listing))[0].split()


@pytest.mark.threads
@pytest.mark.parametrize("flags", [[], ["-k", "monotonic"], ["-k", "perf"], ["--alloc"]])
@pytest.mark.clients
def test_every_kind_of_marker(u, flags):
    plugin = u.compile("markers.c", "plugin.so", "-DPLUGIN", "-shared", "-fPIC")
    app = u.compile("markers.c", "app", "-O2")
    assert u.run("record", *flags, "--", app, plugin).stdout == "recording 1\n"
    assert marker_of_each(u, "touch_") == {**PHASES, "touch_in_plugin": "plugin"}
    found = markers(u)
    named = {m["name"]: m for m in found if m["kind"] != "end"}
    assert [m["kind"] for m in found].count("end") == 4
    assert named["loading"]["category"] == "io"
    args = named["loading"]["args"]
    assert (args["rows"], args["share"]) == (-3, 0.25) and args["file"].startswith('a"b\n')
    assert named["queue"]["value"] == 2.5 and named["ready"]["kind"] == "instant"
    assert (
        named["sent"]["flow"] == named["got"]["flow"]
        and named["sent"]["tid"] != named["got"]["tid"]
    )
    assert (named["draw"]["track"], named["draw"]["duration_ns"]) == ("GPU", 1000)
    assert 0 < named["loading"]["time"] - named["draw"]["time"] < u.stats()["elapsed_ns"]
    assert named["plugin"]["tid"] == named["loading"]["tid"] != named["child"]["pid"]


def test_a_filter_takes_inner_slices_too(u):
    u.run("record", "--", u.compile("markers.c", "app", "-O2"), **NOBODY)
    rows = u.rows("--sort", "sym", "--marker", "loading", *COUNTED)
    assert [(row["sym"], row["samples"]) for row in rows[:2]] == [
        ("touch_parsing", 200),
        ("touch_loading", 100),
    ]
    assert {s["marker"] for s in u.samples("--marker", "parsing")} == {"parsing"}


def test_a_static_program_keeps_its_plain_markers(u):
    app = u.compile("markers.c", "app", "-O2", "-static", "-Wl,--no-warnings")
    assert "is it static?" in u.run("record", "--", app).stderr
    assert marker_of_each(u, "touch_") == PHASES


def test_outside_a_recording_nothing_happens(u):
    stale = {**os.environ, "UMREC_CLIENT": "1,2,3,4,4", "UMREC_MARKER_LIBRARY": "/nonexistent"}
    app = u.compile("markers.c", "app", "-O2")
    for env in (os.environ, stale):
        assert subprocess.check_output([app], env=env, text=True) == "recording 0\n"
        for words in (["x"], ["--begin", "x"], ["--end"]):
            done = u.run("mark", *words, env=env)
            assert done.stdout == done.stderr == ""


def test_marks_from_a_shell(u):
    mark, storm = f"{u.path} mark", f"{u.workload} faultstorm 1"
    script = f"""{storm} 50 1; {mark} first step; {storm} 100 1; {mark} second; {storm} 200 1
        {mark} --begin outer; {storm} 300 1; {mark} --begin '<b>'; {storm} 400 1
        {mark} --end; {mark} --end outer; {storm} 7 1"""
    done = u.run("record", "--", "sh", "-c", script)
    assert storms(u, done) == {None: 57, "first step": 100, "second": 200, "outer": 300, "<b>": 400}
    assert storms(u, done, "--marker", "outer") == {"outer": 300, "<b>": 400}
    assert "needs a name" in u.run("mark", status=2).stderr


def test_lines_from_python(u):
    program = f"""
import os, subprocess
def say(line):
    os.write(int(os.environ["UMREC_MARKER_FD"]), line)
def storm(pages):
    subprocess.run(["{u.workload}", "faultstorm", "1", str(pages), "1"])
say(b"begin load\\n"); storm(100); say(b"counter rows 12.5\\0mark half\\n\\0end\\n")
say(b"\\xef\\xbb\\xbfBEGIN  caf\\xc3\\xa9 \\r\\n"); storm(200); say(b"end caf\\xc3\\xa9")
say(b"\\n"); say(b"x" * 20000); say(b"plain text"); storm(300)
"""
    done = u.run("record", "--", "/usr/bin/python3", "-c", program)
    assert storms(u, done) == {"load": 100, "café": 200, "plain text": 300}
    assert [m["value"] for m in markers(u) if m["name"] == "rows"] == [12.5]


@needs_root
@pytest.mark.alone
def test_trace_marker_goes_through_a_private_instance(u):
    before = instances(u)
    script = f"""exec 3>{TRACEFS}/trace_marker
        for i in $(seq 1000); do echo "line $i" >&3; done
        echo "B|$$|slice" >&3; x=$(seq 100000); echo "E|$$" >&3; echo "C|$$|depth|4" >&3"""
    u.run("record", "--trace-marker", "--", "sh", "-c", script)
    found = markers(u)
    assert [m["name"] for m in found[:1000]] == [f"line {i}" for i in range(1, 1001)]
    assert [m["kind"] for m in found[1000:]] == ["begin", "end", "counter"]
    assert {m["comm"] for m in found} == {"sh"} and u.samples("--marker", "slice")
    assert instances(u) == before


@needs_root
@pytest.mark.alone
def test_a_killed_recorders_instance_is_removed_by_the_next(u):
    recorder = u.start("record", "--trace-marker", "--", "sh", "-c", "echo ready; read go")
    recorder.stdout.readline()
    recorder.kill()
    finish(recorder, status=-9)
    assert f"umrec-{recorder.pid}" in instances(u)
    u.run("record", "--trace-marker", "--", "true")
    assert f"umrec-{recorder.pid}" not in instances(u)
    assert "sudo" in u.run("record", "--trace-marker", "--", "true", status=1, **NOBODY).stderr


@needs_paranoid_2
def test_an_ordinary_user_gets_their_own_switches(u):
    u.run("record", "--sched", "--", "sh", "-c", "sleep 0.05; sleep 0.05", **NOBODY)
    switches = [r for r in u.script("--comm", "sleep") if r["type"] == "switch"]
    naps = [
        b["time"] - a["time"] for a, b in zip(switches, switches[1:]) if a["direction"] == "out"
    ]
    assert sum(nap > 49e6 for nap in naps) >= 2
    assert {row["event"] for row in u.rows("--sort", "event")} == {"page-faults"}


@needs_root
def test_whole_cpus_give_switches_and_wake_ups(u):
    out = u.run("record", "-a", "--sched", "--", "sh", "-c", "echo $$; exec sleep 0.05").stdout
    pid, samples = int(out), u.samples("--event", "sched:sched_switch,sched:sched_waking")
    assert any(
        s["fields"].get("prev_pid") == pid and s["fields"]["prev_comm"] == "sleep" for s in samples
    )
    assert any(s["fields"].get("next_pid") == pid for s in samples)
    assert any(s["event"] == "sched:sched_waking" for s in samples)


@needs_root
def test_any_tracepoint_is_decoded_from_the_file_alone(u):
    u.run("record", "-e", "sched:sched_process_exec,signal:*", "--", "sh", "-c", "kill -URG $$")
    assert_balanced(u.stats())
    os.chmod(u.dir / "umrec.data", 0o644)
    text = u.run("script", **NOBODY).stdout  # who cannot read tracefs
    assert "filename=/" in text and "sig=23" in text
    fields = {s["event"]: s["fields"] for s in u.samples()}
    assert fields["sched:sched_process_exec"]["filename"].endswith("/sh")
    assert fields["signal:signal_generate"]["comm"] == "sh"
