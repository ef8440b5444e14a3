"""The flags and event syntax that `record` has from perf."""

import collections
import os
import re
import subprocess

import pytest
from harness import (
    NOBODY,
    ORDINARY_UID,
    ROOT,
    assert_balanced,
    finish,
    needs_perf,
    needs_root,
    perf,
    stopped_flood,
    wait_for,
)

WRITES = "syscalls:sys_enter_write"
KERNEL = "[kernel.kallsyms]"
needs_breakpoints = pytest.mark.skipif(
    not os.path.exists("/sys/bus/event_source/devices/breakpoint"),
    reason="this kernel has no hardware breakpoints",
)
inherits_reads = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12)
GROUP_TARGET = [] if inherits_reads else ["-i"]


@pytest.fixture
def watched(u):
    return u.compile("watched.c", "watched", "-O1", "-no-pie", "-fno-omit-frame-pointer")


def address_of(program, name):
    symbols = subprocess.check_output(["nm", program], text=True)
    return re.search(rf"^(\w+) . {name}$", symbols, re.M)[1]


def documented_classes():
    """Gives each flag's class, by the headings in the section on the flags of `perf record`."""
    text = (ROOT / "docs/coming-from.md").read_text()
    classes = {}
    for name in ("Supported", "Accepted", "Refused"):
        section = text.split(f"#### {name}\n")[1].split("\n#")[0]
        cells = [line.split("|")[1] for line in section.splitlines() if line.startswith("|")]
        for flag in re.findall(r"`(-[\w-]+)`", " ".join(cells)):
            assert classes.setdefault(flag, name) == name
    return classes


@needs_perf
def test_every_flag_of_perf_is_in_a_documented_class(u):
    usage = subprocess.run(["perf", "record", "-h"], capture_output=True, text=True, check=False)
    rows = re.findall(r"^    (?:(-\w),? )? *(--[\w-]+)?( <)?", usage.stderr + usage.stdout, re.M)
    rows = [row for row in rows if row[0] or row[1]]
    values = {"--event": "cycles", "--branch-filter": "any", "--call-graph": "fp"}
    values |= {"--clockid": "monotonic", "--control": "fd:0", "--max-size": "1M"}
    context = {"--filter": WRITES, "--exclude-perf": WRITES}
    classes, ours = documented_classes(), u.run("record", "--help").stdout
    assert len(rows) >= 81
    for letter, name, takes_value in rows:
        if name in context and os.geteuid() != 0:
            continue
        start = ["record", "--dry-run", "--switch-output", "-e", context.get(name, "cycles")]
        for flag in filter(None, (letter, name)):
            done = u.run(*start, flag, *[values.get(name, "1")] * bool(takes_value), status=None)
            if classes[flag] == "Refused":
                assert done.returncode == 2 and re.search(rf"{name}.*\. Use \S", done.stderr)
            else:
                assert done.returncode == 0, done.stderr
        if classes[name or letter] == "Supported":
            assert (name or letter) in ours
    assert not list(u.dir.iterdir())


def test_accepted_flags_change_nothing(u):
    flags = "--buildid-all --no-buffering --proc-map-timeout 500 --sample-identifier --synth=no"
    runs = [u.run("record", "-v", *extra, "true").stderr for extra in ([], flags.split())]
    plain, accepted = (re.findall(r".*sample_type=.*", text) for text in runs)
    assert plain == accepted and len(plain) == 4


@pytest.mark.parametrize(
    "flags,remedy",
    [
        ("--filter x -e cs", "Put it after one"),
        ("-e cs --exclude-perf", "'cs' is no tracepoint"),
        ("-b", "Add one, such as -e cycles"),
        ("--call-graph lbr", "Add one, such as -e cycles"),
        ("-e cs/branch_type=any/", "Try -e cycles"),
        ("-e cycles -j often", "any_call"),
        ("-e cycles -b -j any", "Give one -j"),
        ("-e cycles -b --call-graph lbr", "Leave out -b and -j"),
        ("--user-callchains --kernel-callchains", "give -g"),
        ("-e cs/max-stack=0/", "Give a number of frames"),
        ("-e {cs,faults}:S --stacks", "Use --call-graph dwarf or -g"),
        ("-e mem:here", "as in mem:0x404028/8:w"),
        ("-e mem:0x1000:wx", "Make x a breakpoint of its own"),
        ("-e mem:0x1000:q", "bad modifier 'q'"),
        ("-D 30-40,10-20", "rising ranges"),
        ("-u no-such-user", "a name or a number"),
        ("-u 0 -a", "one kind or the other"),
        ("--timestamp-filename -o /dev/null", "Name a file"),
    ],
)
def test_mistakes_name_their_remedy(u, flags, remedy):
    assert remedy in u.run("record", *flags.split(), "true", status=2).stderr
    assert not list(u.dir.iterdir())


def test_a_rate_that_applies_to_no_event_gets_a_warning(u):
    for flags in (["-F", 99], ["-c", 100, "-e", "faults"]):
        said = u.run("record", "--latency", *flags, "true").stderr
        assert said.count(f"{flags[0]} has no effect") == 1
    assert "no effect" not in u.run("record", "--latency", "-F99", "-e", "cpu-clock", "true").stderr


def test_a_frequency_without_an_event_gets_a_notice(u):
    said = u.run("record", "-F", "99", "-g", "sh", "-c", "exit 0").stderr
    assert (
        "records page faults" in said and "umrec record -e cycles -F 99 -g sh -c 'exit 0'" in said
    )
    assert [e["name"] for e in u.stats()["events"]] == ["page-faults"]
    assert "-e cycles" not in u.run("record", "--dry-run", "-F99", "-e", "faults").stderr
    too_fast = ["record", "--dry-run", "-e", "cpu-clock", "-F", "100M"]
    assert "the limit" in u.run(*too_fast).stderr
    assert "leave out --strict-freq" in u.run(*too_fast, "--strict-freq", status=1).stderr


@needs_root
@pytest.mark.usefixtures("capture")
def test_filters_apply_to_the_last_events_and_the_ledger_balances(u, watched):
    filters = ["--filter", "count > 90 || count < 3", "--filter", "count != 95"]
    events = ["-e", "syscalls:sys_exit_write", "-e", WRITES, *filters]
    u.run("record", "--latency", *events, "sh", "-c", f"{watched} write 100; true")
    counts = [s["fields"]["count"] for s in u.samples("--event", WRITES)]
    assert counts == [1, 2, 91, 92, 93, 94, 96, 97, 98, 99, 100]
    stats = u.stats()
    assert_balanced(stats)
    assert [(e["counted"], e.get("filter")) for e in stats["events"][:2]] == [
        (100, None),
        (11, "(count > 90 || count < 3) && (count != 95)"),
    ]
    assert f"{WRITES} counts only (count > 90" in u.run("stats").stdout


@needs_root
def test_a_bad_filter_lists_the_fields(u):
    done = u.run("record", "-e", "sched:sched_waking", "--filter", "size > 1", "true", status=2)
    assert re.search(r"'size > 1'.* fields are comm, pid, prio, ", done.stderr)
    assert not list(u.dir.iterdir())


@needs_root
@pytest.mark.slow
def test_exclude_perf_leaves_out_every_thread_of_the_recorder(u, watched):
    ours = 'COMM ~ "umrec*" || COMM == "watched"'
    calls = ["-a", "-e", "raw_syscalls:sys_enter", "--filter", ours]
    seen = []
    for flags in ([], ["--exclude-perf"]):
        recorder = u.start("record", *calls, *flags, watched, "write", "100")
        finish(recorder)
        rows = u.rows("--sort", "pid,tid,comm")
        seen.append({row["tid"] for row in rows if row["pid"] == recorder.pid})
        assert any(row["comm"] == "watched" and row["samples"] > 100 for row in rows)
    assert len(seen[0]) > 1 and not seen[1]


@pytest.mark.usefixtures("capture")
def test_switch_events_join_the_default_events(u):
    u.run("record", "--switch-events", "sleep", "0.01")
    records = u.script()
    assert {r["direction"] for r in records if r["type"] == "switch"} == {"in", "out"}
    assert any("latency_ns" in r for r in records)


@needs_perf
@pytest.mark.slow
def test_switches_are_printed_as_perf_prints_them(u):
    u.run("record", "--switch-events", "-e", "major-faults", "sleep", "0.01")
    u.run("export", "-o", "perf.data")
    texts = (
        u.run("script", "--show-switch-events").stdout,
        perf(u, "script", "--show-switch-events"),
    )
    ours, theirs = (re.findall(".*PERF_RECORD_SWITCH.*", text) for text in texts)
    assert ours == theirs and len(ours) >= 2


@pytest.mark.usefixtures("capture")
def test_per_thread_leaves_out_children(u):
    u.run("record", "--per-thread", "sh", "-c", "/bin/true; /bin/true; exit")
    assert [row["comm"] for row in u.rows("--sort", "comm")] == ["sh"]
    assert_balanced(u.stats())


@needs_root
@pytest.mark.usefixtures("capture")
def test_a_users_processes_and_their_children(u):
    user = {**NOBODY, "user": ORDINARY_UID + 100000}
    assert "has no process" in u.run("record", "-u", user["user"], status=1).stderr
    script = f"echo ready; read go; {u.workload} faultstorm 1 300 1 >/dev/null; true"
    shells = [u.spawn("sh", "-c", script, **options) for options in (user, user, {})]
    assert [shell.stdout.readline() for shell in shells] == ["ready\n"] * 3
    assert "Use sudo" in u.run("record", "-u", user["user"], status=1, **NOBODY).stderr
    recorder = u.start("record", "-u", user["user"])
    u.wait_until_recording()
    for shell in reversed(shells):
        finish(shell, input="go\n")
    finish(recorder)
    rows = u.rows("--sort", "pid", "--comm", "workload")
    assert len(rows) == 2 and all(row["samples"] >= 300 for row in rows)
    assert_balanced(u.stats())


def stacks_in_both_modes(u, *flags, event="page-faults"):
    """dd faults in the kernel as it reads into a new buffer."""
    u.run("record", "-e", event, *flags, "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=1")
    samples = [s for s in u.samples() if s["dso"] == KERNEL and s["comm"] == "dd"]
    return [[f["dso"] == KERNEL for f in s["stack"] if not f.get("inlined")] for s in samples[-8:]]


@needs_root
@pytest.mark.usefixtures("capture")
@pytest.mark.parametrize("graph", ["-g", pytest.param("--stacks", marks=pytest.mark.slow)])
def test_stacks_of_one_mode(u, graph):
    for flags, modes in (
        ([], {True, False}),
        (["--user-callchains"], {False}),
        (["--kernel-callchains"], {True}),
    ):
        stacks = stacks_in_both_modes(u, graph, *flags)
        assert len(stacks) == 8 and all(set(stack) == modes for stack in stacks)


@needs_root
@pytest.mark.usefixtures("capture")
def test_max_stack_limits_one_event(u):
    stacks = stacks_in_both_modes(u, event="page-faults/max-stack=3/")
    assert [len(stack) for stack in stacks] == [3] * 8


@pytest.mark.slow
@pytest.mark.usefixtures("capture")
@pytest.mark.parametrize("ranges,starts", [("0-50,100-150", [50, 150]), ("20-50", [0, 50])])
def test_events_are_on_within_the_ranges_of_the_delay(u, ranges, starts):
    script = f"read go; {u.workload} faultstorm 1 100 1"
    recorder = u.start("record", "-D", ranges, "sh", "-c", script)
    u.wait_until_recording()
    wait_for(lambda: len(u.stats()["disabled"]) == 2)
    finish(recorder, input="go\n")
    off = u.stats()["disabled"]
    assert all(span["start"] >= ms * 10**6 for span, ms in zip(off, starts, strict=True))
    assert not u.samples("--comm", "workload")


def test_timestamp_filename_displaces_nothing(u):
    (u.dir / "umrec.data").write_text("earlier")
    said = u.run("record", "--timestamp-filename", "true").stderr
    (path,) = u.dir.glob("umrec.data.*")
    assert re.fullmatch(r"umrec\.data\.\d{16}", path.name) and f"umrec report {path.name}" in said
    assert u.stats(path)["complete"] and (u.dir / "umrec.data").read_text() == "earlier"


@needs_breakpoints
@pytest.mark.usefixtures("capture")
def test_breakpoints_count_exactly(u, watched):
    data, code = address_of(watched, "watched"), address_of(watched, "store")
    events = [f"mem:0x{data}/8:w:u", f"mem:{data}:u", f"mem:0x{code}:x/name=calls/u"]
    u.run("record", "--latency", "-e", ",".join(events), watched, "store", "50")
    rows = u.rows("--sort", "event,sym")
    assert {(r["event"], r["sym"]): r["samples"] for r in rows if r["event"] != "page-faults"} == {
        (events[0], "store"): 50,
        (events[1], "store"): 50,
        (events[1], "load"): 100,
        ("calls", "store"): 50,
    }
    assert_balanced(u.stats())


@needs_breakpoints
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="this machine is no x86")
def test_breakpoints_that_the_cpu_refuses(u):
    assert "multiple of that" in u.run("record", "-e", "mem:0x1001/8:w", "true", status=1).stderr
    five = ",".join(f"mem:{4096 * i}:w" for i in range(1, 6))
    assert "no debug register left" in u.run("record", "-e", five, "true", status=1).stderr


def periods(u, *args):
    found = collections.defaultdict(list)
    for sample in u.samples(*args):
        found[sample["event"]].append(sample["period"])
    return found


@needs_breakpoints
@pytest.mark.usefixtures("capture")
@pytest.mark.parametrize("period", [1, 10])
def test_a_leader_samples_its_group(u, watched, period):
    """Each store comes with two loads. Two processes share each event, and count apart."""
    data, code = address_of(watched, "watched"), address_of(watched, "load")
    group = f"{{mem:0x{data}:w/name=stores,period={period}/,mem:0x{code}:x/name=loads/}}:uS"
    programs = 1 + inherits_reads
    run = f"{watched} store 200"
    script = f"{run} & {run}; wait" if inherits_reads else f"exec {run}"
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    u.run("record", *GROUP_TARGET, "-g", "-e", group, "sh", "-c", script, prefix=pinned)
    found = periods(u)
    assert found["stores"] == [period] * (200 // period * programs)
    assert sum(found["loads"]) == 2 * 199 * programs and max(found["loads"]) == 2 * period
    assert [e["counted"] for e in u.stats()["events"]] == [200 * programs, 400 * programs]
    assert {s["stack"][0]["sym"] for s in u.samples("--event", "loads")} == {"store"}


def test_a_followers_samples_are_not_taken_for_faults(u):
    u.run("record", *GROUP_TARGET, "-e", "{minor-faults/period=5/,page-faults}:S", "true")
    leaders, followers = (
        u.samples("--event", name) for name in ("minor-faults/period=5/", "page-faults")
    )
    assert all("kind" in s for s in leaders) and followers
    assert not any("kind" in s or "cause" in s for s in followers)


@pytest.mark.slow
@pytest.mark.skipif(not inherits_reads, reason="this kernel cannot inherit a group with :S")
def test_a_groups_counts_survive_loss_and_many_chunks(u):
    storm = f"{u.workload} faultstorm 2 20000 3"
    group = "{page-faults,minor-faults,task-clock}:S"
    finish(stopped_flood(u, storm, "-e", group, afterwards=f"{storm} >/dev/null"))
    faults, minor, _ = u.stats()["events"]
    assert faults["lost"] > 100000 and faults["unaccounted"] == 0
    (row,) = u.rows("--sort", "event", "--event", "minor-faults")
    assert faults["samples"] - 100 < row["samples"] <= row["period"] <= minor["counted"]


@needs_perf
@pytest.mark.slow
def test_groups_go_to_and_from_perf(u):
    group = ["-e", "{page-faults/period=7/,minor-faults,task-clock}:uS"]
    command = [u.compile("nested.cc", "app", "-O0")]
    fields = ["-F", "tid,period,event,ip"]
    perf(u, "record", "-o", "theirs.data", "-N", "--no-bpf-event", "-g", *group, *command)
    u.run("record", *GROUP_TARGET, "-g", *group, *command)
    for path in ("theirs.data", "umrec.data"):
        ours = u.run("script", "-i", path, *fields).stdout
        u.run("export", path, "-o", "perf.data")
        assert ours == perf(u, "script", "-i", "perf.data", *fields)
        assert len(re.findall(r" 7 +minor-faults", ours)) > 40
    assert u.run("script", "-i", "theirs.data", *fields).stdout == perf(
        u, "script", "-i", "theirs.data", *fields
    )


def test_an_event_is_the_same_in_any_letter_case(u):
    u.run("record", "-e", "PAGE-FAULTS:u,{Cpu-Clock/PERIOD=100000/,Cs}", "--", "true")
    names = [e["name"] for e in u.stats()["events"]]
    assert names == ["page-faults:u", "cpu-clock/PERIOD=100000/", "cs"]
    u.run("record", "-e", "Software/config=2/", "--", "true")
    assert u.samples("--event", "SOFTWARE")


@needs_root
def test_a_tracepoint_alone_says_how_to_keep_the_faults(u):
    flags = ["-e", "SCHED:Sched_Process_Exec", "--", "true"]
    assert "Add --latency" in u.run("record", *flags).stderr
    assert [e["name"] for e in u.stats()["events"]] == ["sched:sched_process_exec"]
    assert "Add --latency" not in u.run("record", "--latency", *flags).stderr
    assert any(s.get("latency_ns") for s in u.samples())
