"""--stacks gives whole stacks and never a wrong frame, under either capture."""

import collections
import os
import shutil
import signal
import sys

import pytest
import reference_reader as ref
from harness import (
    COUNTED,
    NOBODY,
    assert_balanced,
    assert_each_page,
    finish,
    needs_bpf,
    needs_paranoid_2,
    needs_perf,
    needs_root,
    perf,
    ranges_in,
    read_until,
    stopped_flood,
    wait_for,
)

PAGES = 40  # as in stacks.c
OWN = {"touch", "with_alloca", "with_large_frame", "in_system_call", "on_signal", "interrupted"}
OWN |= {"in_thread", "in_child", "scenes", "main", "_start", "recurse", "enter", "load_in_turn"}
OWN |= {"spin", "[cut]", "[no stack]"}
ROOT = ("main", "_start")
# Any stack may be unwound in the kernel, or by the recorder, or after the recording.
FLAGS = ["-O2", "-fomit-frame-pointer", "-pthread"]

both_captures = pytest.mark.usefixtures("capture")


def program(u):
    return u.compile("stacks.c", "stacks", *FLAGS)


def own_stacks(samples):
    names = ([frame["sym"] for frame in sample["stack"]] for sample in samples)
    return collections.Counter(tuple(name for name in stack if name in OWN) for stack in names)


def stacks_in_parts(u):
    """Those of the finished parts of a recording that still runs."""
    parts = sorted(u.dir.glob("umrec.data.2*"))
    return own_stacks(u.samples(*parts, *COUNTED) if parts else [])


def scenes(rounds, in_kernel=True):
    stacks = [
        ("touch", "with_alloca", "with_large_frame", "scenes", *ROOT),
        ("touch", "on_signal", "interrupted", "scenes", *ROOT),
        ("touch", "in_child", "scenes", *ROOT),
        ("touch", "with_alloca", "with_large_frame", "in_thread"),
    ]
    stacks += [("in_system_call", "scenes", *ROOT)] * in_kernel
    return dict.fromkeys(stacks, rounds * PAGES)


@needs_root
@both_captures
@pytest.mark.threads
def test_stacks_are_whole_in_threads_children_handlers_and_system_calls(u):
    u.run("record", "--stacks", "--", program(u))
    assert own_stacks(u.samples(*COUNTED)) == scenes(3)
    stats = u.stats()
    assert_balanced(stats)
    assert sum(stats["stacks"].values()) == stats["events"][0]["samples"]
    assert stats["stacks"]["missing"] == 0


@needs_paranoid_2
def test_an_ordinary_user_gets_them_too(u):
    # A reader without real-time priority gives up stacks while it is late, which can be for a
    # whole run. So the program runs until the recording has had every scene.
    script = f"while read go; do {program(u)}; kill -USR2 $PPID; done"
    recorder = u.start("record", "--stacks", "--switch-output", "--", "sh", "-c", script, **NOBODY)
    for runs in range(1, 30):
        print("go", file=recorder.stdin, flush=True)
        assert any("wrote umrec.data.2" in line for line in recorder.stderr)
        stacks, expected = stacks_in_parts(u), scenes(3 * runs, in_kernel=False)
        assert sum(stacks.values()) == sum(expected.values())
        if stacks.keys() >= expected.keys():
            break
    finish(recorder)
    assert set(stacks) - {("touch", "[no stack]")} == set(expected)


@needs_root
@both_captures
def test_the_file_holds_no_stack_memory_and_needs_no_binaries(u):
    u.run("record", "--stacks", "--", program(u))
    os.unlink(u.dir / "stacks")
    assert own_stacks(u.samples(*COUNTED)) == scenes(3)
    data = (u.dir / "umrec.data").read_bytes()
    read = [sample for sample in ref.read_samples(data) if sample["event"] == "page-faults"]
    assert not any(ref.STACK_USER in sample or ref.REGS_USER in sample for sample in read)
    chains = sorted([ip for ip in sample[ref.CALLCHAIN] if ip < 2**64 - 4095] for sample in read)
    shown = [[f["ip"] for f in s["stack"] if not f.get("inlined")] for s in u.samples()]
    shown = [[int(ip, 16) for ip in stack if int(ip, 16)] for stack in shown]
    assert [chain for chain in chains if len(chain) > 1] == sorted(s for s in shown if len(s) > 1)


def plugins(u):
    flags = ["-O2", "-fomit-frame-pointer", "-shared", "-fPIC"]
    return [
        u.compile("framed_plugin.c", f"{n}.so", f"-DFRAME_BYTES={n}", *flags) for n in (256, 512)
    ]


@both_captures
@pytest.mark.parametrize("target", [[], ["--no-inherit"]])
def test_a_rule_dies_with_its_plugin(u, target):
    small, large = plugins(u)
    done = u.run("record", "--stacks", *target, "--", program(u), "touch", *[small, large] * 2)
    assert len(set(done.stdout.split())) == 1, "the plug-ins must share their addresses"
    assert own_stacks(u.samples(*COUNTED)) == {("touch", "enter", "load_in_turn", *ROOT): 8 * PAGES}


@both_captures
def test_a_sampled_event_has_whole_stacks_across_plugins(u):
    u.run("record", "--stacks", "-e", "cpu-clock", "--", program(u), "spin", *plugins(u))
    stacks = {s: n for s, n in own_stacks(u.samples()).items() if "spin" in s}
    assert list(stacks) == [("spin", "enter", "load_in_turn", *ROOT)]


@needs_root
@both_captures
def test_a_rule_dies_at_exec_and_with_its_pid(u):
    """Two builds take turns with one pid and, without randomisation, one address."""
    u.compile("stacks.c", "first", *FLAGS)
    u.compile("stacks.c", "second", "-O1", "-fno-omit-frame-pointer", "-pthread")
    turn = "echo 99 >/proc/sys/kernel/ns_last_pid; setarch -R ./{} recurse 3"
    script = "; ".join(turn.format(name) + "; sleep 0.05" for name in ["first", "second"] * 2)
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    u.run("record", "--stacks", "--", "sh", "-c", script, prefix=namespace)
    samples = u.samples(*COUNTED)
    assert {sample["pid"] for sample in samples} == {100}
    assert {len(s["stack"]) for s in samples} == {len(samples[0]["stack"])}
    assert u.stats()["stacks"]["cut"] < 0.05 * len(u.samples())


@both_captures
def test_a_rule_dies_when_a_file_without_a_build_id_is_rewritten(u):
    flags = ["-O2", "-fomit-frame-pointer", "-shared", "-fPIC", "-Wl,--build-id=none"]
    for n in (256, 512):
        u.compile("framed_plugin.c", f"{n}.so", f"-DFRAME_BYTES={n}", *flags)
    turn = "cat {}.so >a.so; sleep 0.05; ./stacks touch ./a.so; sleep 0.3"
    program(u)
    u.run("record", "--stacks", "--", "sh", "-c", "; ".join(map(turn.format, (256, 512))))
    # The first file is gone, so its frame has no name, and a slow recorder finds no rules for it.
    stacks = collections.Counter()
    for stack, count in own_stacks(u.samples(*COUNTED)).items():
        stacks[tuple(name for name in stack if name != "enter")] += count
    assert set(stacks) <= {("touch", "load_in_turn", *ROOT), ("touch", "[cut]")}
    assert stacks[("touch", "load_in_turn", *ROOT)] >= 2 * PAGES


@both_captures
def test_a_running_process_is_unwound(u):
    target = u.spawn(u.workload, "gated", 2, 300)
    ranges = ranges_in(read_until(target))
    recorder = u.start("record", "--stacks", "-p", target.pid)
    u.wait_until_recording()
    finish(target, input="go\n")
    finish(recorder)
    samples = [s for s in u.samples() if any(int(s["addr"], 16) in r for r in ranges)]
    assert_each_page(samples, ranges, 1)
    assert all(len(s["stack"]) > 2 and s["stack"][-1]["sym"] != "[cut]" for s in samples)


@both_captures
def test_a_cut_stack_is_marked_in_every_view(u):
    done = u.run("record", "--stacks", "--", program(u), "recurse", 3000)
    assert "[cut]" in done.stderr and u.stats()["stacks"]["cut"] >= PAGES
    assert {s["stack"][-1]["sym"] for s in u.samples(*COUNTED)} == {"[cut]"}
    assert "[cut]" in u.run("script", *COUNTED).stdout
    assert "[cut]" in u.run("script", "--format", "perf", *COUNTED).stdout
    assert "[cut]" in u.run("report", "-g", "--json", "--sort", "sym", *COUNTED).stdout
    assert "stacks;[cut];recurse;" in u.run("export", "-f", "folded", "-o", "-").stdout
    for name in ("x.sqlite", "x.pftrace", "x.html"):
        u.run("export", "-o", name, *COUNTED)
        assert b"[cut]" in (u.dir / name).read_bytes(), name
    u.run("pack")
    assert {s["stack"][-1]["sym"] for s in u.samples(*COUNTED)} == {"[cut]"}


@needs_bpf
@pytest.mark.alone
def test_the_kernel_learns_its_way_past_a_frame_larger_than_a_dump(u):
    flags = ["--capture=bpf", "--stacks", "--switch-output=200ms"]
    recorder = u.start("record", *flags, "--", program(u), "beyond")
    wait_for(lambda: stacks_in_parts(u)[("touch", *ROOT)] >= PAGES)
    recorder.terminate()
    finish(recorder, status=128 + signal.SIGTERM)


@needs_root
@pytest.mark.alone
@pytest.mark.slow
def test_the_dumps_of_switches_do_not_displace_those_of_faults(u):
    script = """
import mmap, time
pages = mmap.mmap(-1, 400 << 12)
time.sleep(0.5)
for i in range(400):
    time.sleep(0.001)
    pages[i << 12] = 1
"""
    u.run("record", "--capture=perf", "--stacks", "--sched", "/usr/bin/python3", "-Sc", script)
    faults = [s for s in u.samples("--event", "page-faults") if s["kind"] == "shared"]
    assert len(faults) == 400
    # A stalled unwinder can cost a few. Displacement takes long runs.
    assert len([s for s in faults if s["stack"][-1]["sym"] == "[no stack]"]) < 20


@needs_root
def test_a_fault_keeps_its_stack_when_an_interrupt_is_sampled_before_its_dump(u):
    events = ["-e", "page-faults", "-e", "cpu-clock/period=20000,call-graph=no/"]
    # The ring and the queue hold all the dumps, however late they are read.
    u.record("--capture=perf", "--stacks", "-m", "8M", *events, workload="faultstorm 1 300 1")
    assert u.stats()["stacks"]["missing"] == 0


@both_captures
def test_a_stack_through_a_null_pointer_is_cut(u):
    u.run("record", "--stacks", "-m", "4M", "--", u.compile("null_call.c", "app", "-O1"))
    (sample,) = u.samples(*COUNTED)
    assert (sample["stack"][0]["sym"], sample["stack"][-1]["sym"]) == ("on_crash", "[cut]")


@needs_perf
def test_perf_reads_the_export_of_cut_stacks(u):
    u.run("record", "--stacks", "--", program(u), "recurse", 3000)
    u.run("export", "-o", "perf.data", *COUNTED)
    assert perf(u, "script", "-F", "sym,ip").count(" recurse\n") >= 100 * PAGES


@both_captures
def test_under_pressure_the_stack_goes_and_the_fault_stays(u):
    flood = f"{u.workload} faultstorm 1 2000 1"
    recorder = stopped_flood(u, flood, "--stacks", "-m", "512K")
    err = finish(recorder)[1]
    stats = u.stats()
    assert_balanced(stats)
    assert stats["lost_samples"] == 0 and "kept no stack" in err
    marked = [s for s in u.samples() if s["stack"][-1]["sym"] == "[no stack]"]
    assert len(marked) == stats["stacks"]["missing"] > 0
    assert all(s["stack"][0]["ip"] == s["ip"] for s in marked)
    assert sum(stats["stacks"].values()) == stats["events"][0]["samples"]


@both_captures
@pytest.mark.threads
def test_each_part_of_a_rotation_balances(u):
    flood = f"echo ready; exec {u.workload} faultstorm 2 500 1000000"
    flags = ["--stacks", "--threads=1", "--switch-output=100ms"]
    recorder = u.start("record", *flags, "--", "sh", "-c", flood)
    read_until(recorder)
    wait_for(lambda: len(list(u.dir.glob("umrec.data.2*"))) >= 3)
    recorder.send_signal(signal.SIGTERM)
    finish(recorder, status=128 + signal.SIGTERM)
    for path in u.dir.glob("umrec.data.2*"):
        stats = u.stats(path)
        assert_balanced(stats)
        assert sum(stats["stacks"].values()) == stats["events"][0]["samples"]


def test_registers_are_refused(u):
    done = u.run("record", "--stacks", "--user-regs", "--", "true", status=2)
    assert "--call-graph dwarf" in done.stderr


def frames_by_fault(u, path):
    """Each fault's frames, by program, address and the number of earlier faults there."""
    seen, found = collections.Counter(), {}
    for s in u.samples(path):
        key = (s["pid"], s["tid"], s["addr"], s["ip"])
        seen[key] += 1
        found[(*key, seen[key])] = [f["ip"] for f in s["stack"] if not f.get("inlined")]
    return found


def real_program(u, name):
    (u.dir / "a.cc").write_text("#include <map>\nint f(std::map<int, int> m) { return m[1]; }\n")
    if name == "g++":
        return ["g++", "-O1", "-c", "a.cc"]
    if name == "python3":
        return [sys.executable, "-c", "import json; json.dumps([[str(i)] for i in range(99999)])"]
    if name == "build":
        (u.dir / "a.c").write_text("int f(void) { return 1; }\n")
        (u.dir / "Makefile").write_text("all: 1 2 3 4 5 6\n1 2 3 4 5 6:\n\tgcc -c a.c -o $@.o\n")
        return ["make", "-s", "-j3"]
    tool = shutil.which({"go": "gofmt", "rust": "rustc"}[name], path="/usr/bin")
    if not tool:
        pytest.skip(f"needs {name}")
    (u.dir / "a.go").write_text("package a\n" + "func f() { g(1, 2) }\n" * 5000)
    return [tool, "-l", "a.go"] if name == "go" else [tool, "--print", "cfg"]


@needs_root
@both_captures
@pytest.mark.slow
@pytest.mark.parametrize("name", ["g++", "python3", "build", "go", "rust"])
def test_real_programs_have_the_frames_that_dumps_give(u, name):
    """A second recorder dumps the stacks of the same run."""
    inner = [u.path, "record", "-q", "-o", "dumps.data", "-e", "page-faults", "-m", "64M"]
    inner += [
        "--call-graph",
        f"dwarf,{16384 if u.capture else 32768}",
        "--",
        *real_program(u, name),
    ]
    u.run("record", "--stacks", "-e", "page-faults", "-m", "64M", "--", *inner)
    ours, theirs = frames_by_fault(u, "umrec.data"), frames_by_fault(u, "dumps.data")
    assert u.stats("dumps.data")["lost_samples"] == u.stats()["lost_samples"] == 0
    assert len(theirs) > 300
    same = 0
    for key, frames in theirs.items():
        known = [ip for ip in ours[key] if int(ip, 16)]
        shared = min(len(known), len(frames))
        assert known[:shared] == frames[:shared], key
        same += len(known) >= len(frames)
    assert same >= 0.97 * len(theirs) - u.stats()["stacks"]["missing"] > 200
