"""`umrec top`, without a terminal and in tmux."""

import collections
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    NOBODY,
    command_pid,
    finish,
    needs_paranoid_2,
    needs_plain_build,
    proc_field,
    read_until,
    wait_for,
)

QUICK = ["top", "-d", "100ms"]
HOSTILE = "a\x1b[2Jb\x07"
ESCAPED = r"a\x1b[2Jb\x07"


@pytest.fixture(autouse=True)
def scratch(u, monkeypatch):
    """The folder for temporary files, which every test must leave empty."""
    folder = u.dir / "100%p"
    folder.mkdir()
    folder.chmod(0o777)
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    wait_for(lambda: not list(folder.glob("umrec*")))


@pytest.fixture
def target(u):
    return u.compile("top_target.c", "target", "-O1")


class Terminal:
    """A tmux pane that runs umrec, and notes the terminal's modes before and after."""

    def __init__(self, u):
        self.u = u

    def tmux(self, *args):
        command = ["tmux", "-u", "-S", "socket", "-f", "/dev/null", *args]
        return subprocess.check_output(command, cwd=self.u.dir, text=True)

    def start(self, *args, term="screen"):
        umrec = shlex.join(self.u.command(args))
        script = (
            f"trap : INT; stty -g >before; echo earlier; LC_ALL=C.UTF-8 TERM={term} {umrec}; "
            "status=$?; stty -g >after; echo status $status; read line"
        )
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def top_pid(self):
        return only_child(int(self.tmux("display", "-p", "#{pane_pid}")))

    def shows(self, pattern):
        seen = []

        def matches():
            seen[:] = [self.tmux("capture-pane", "-p", "-J")]
            return re.search(pattern, seen[0], re.MULTILINE)

        wait_for(matches)
        return seen[0]

    def assert_restored(self, status):
        text = self.shows(f"^status {status}$")
        assert (self.u.dir / "before").read_text() == (self.u.dir / "after").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
        assert "q quit" not in text
        return text


@pytest.fixture
def terminal(u):
    terminal = Terminal(u)
    yield terminal
    subprocess.run(["tmux", "-S", "socket", "kill-server"], cwd=u.dir, check=False)


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def has_ended(pid):
    try:
        return proc_field(pid, "State") == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def number(text):
    return int(text.replace(",", ""))


def faults_in(output):
    return [number(n) for n in re.findall(r"^([\d,]+) faults? in ", output, re.MULTILINE)]


def first_row(table):
    return table.split("[all]\n")[1].splitlines()[0]


def next_line_with(top, text):
    while text not in (line := top.stdout.readline()):
        assert line, f"top never printed {text!r}"
    return line


@pytest.mark.parametrize("capture", ["auto", "perf"])
def test_the_refreshes_have_each_fault_once(u, capture):
    storm = f"{u.workload} faultstorm 1 1000 3 >/dev/null"
    command = ["sh", "-c", f"{storm}; read go; {storm}; exit 3"]
    u.run("record", "--", *command, input="go\n", status=3)
    recorded = sum(row["samples"] for row in u.rows("--sort", "pid"))
    top = u.start("top", "-d", "300ms", "--capture", capture, "--", *command)
    out = read_until(top, "\n")
    print("go", file=top.stdin, flush=True)
    out += top.stdout.read()
    finish(top, status=3)
    assert len(faults_in(out)) > 1
    assert sum(faults_in(out)) == pytest.approx(recorded, abs=100)
    assert "\x1b" not in out


def test_a_rate_is_the_faults_over_the_interval(u, target):
    out = u.run("top", "-d", "300ms", "-n", "1", "--", target).stdout
    length, unit = re.search(r"faults? in ([\d.]+) (m?s);", out).groups()
    seconds = float(length) / (1000 if unit == "ms" else 1)
    rate = number(re.search(r"^ *([\d,]+) .*\[all\]$", out, re.MULTILINE)[1])
    assert rate == pytest.approx(faults_in(out)[0] / seconds, rel=0.02)


@pytest.mark.parametrize(
    ("view", "name"),
    [
        ("processes", "{pid} " + ESCAPED),
        ("programs", ESCAPED),
        ("code", "touch_round (target)"),
        ("Causes", "refault"),
    ],
)
def test_views_of_a_running_process(u, target, view, name):
    process = u.spawn(target, HOSTILE)
    process.stdout.readline()
    top = u.start("top", "-d", "300ms", "-n", "20", "-p", process.pid, "--view", view)
    # The process may not get to run in a given interval, so any after the first will do.
    out, row = "", f"  {name.format(pid=process.pid)}\n"
    while not (len(faults_in(out)) > 1 and out.endswith(row)):
        out += next_line_with(top, "\n")
    top.terminate()
    assert "\x1b" not in out + top.stdout.read()
    finish(top)
    assert process.poll() is None


STEPS = """import mmap, os, signal, sys
memory = mmap.mmap(-1, 3000 << 12, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
with open("steps") as steps:
    for step in steps:
        if step == "release\\n":
            memory.madvise(mmap.MADV_DONTNEED)
        elif step == "fork\\n" and not os.fork():
            signal.pause()
        elif step == "write\\n":
            memory[::4096] = bytes(3000)
        print("done", step, end="", file=sys.stderr, flush=True)
"""


def test_causes_are_remembered_from_one_interval_to_the_next(u):
    os.mkfifo(u.dir / "steps")
    top = u.start("top", "-d", "200ms", "--view", "causes", "--", "/usr/bin/python3", "-Sc", STEPS)

    def faults_of(step, least=3000):
        """Counts the faults of each cause, up to an empty interval after at least that many."""
        print(step, file=steps, flush=True)
        next(line for line in top.stderr if line == f"done {step}\n")
        causes, intervals = collections.Counter(), []
        for line in top.stdout:
            assert "missed earlier" not in line
            intervals += faults_in(line)
            if row := re.match(r" *[\d,]+ +([\d.]+)% .*s  ([a-z][a-z -]+)$", line):
                causes[row[2]] += intervals[-1] * float(row[1]) / 100
            if line.startswith("0 faults in") and sum(intervals) >= least:
                return causes
        raise AssertionError("top has ended")

    with open(u.dir / "steps", "w") as steps:
        assert faults_of("write").most_common(1)[0][0] == "first touch"
        print("release", file=steps)
        again = faults_of("write")
        assert again["refault"] > 0.9 * again.total()
        faults_of("fork", least=1)
        copied = faults_of("write")
        assert copied["copy-on-write"] > 0.9 * copied.total()
        top.terminate()
        finish(top)


def test_a_view_of_causes_that_comes_late_does_not_guess(terminal, target):
    terminal.start("top", "-d", "200ms", "--", target, "grow")
    terminal.shows(r"\[all\]")
    # The heading has the time of day, so it changes with a later interval.
    first = terminal.tmux("capture-pane", "-p").splitlines()[0]
    wait_for(lambda: terminal.tmux("capture-pane", "-p").splitlines()[0] != first)
    terminal.tmux("send-keys", "4")
    terminal.shows(r"missed earlier faults(.|\n)*%.*  unknown")
    assert "first touch" not in terminal.tmux("capture-pane", "-p")
    terminal.tmux("send-keys", "q")
    terminal.assert_restored(0)


def test_the_order_and_the_number_of_rows(u):
    script = f"{u.workload} faultstorm 1 2000 1; /bin/true"
    done = u.run("top", "-d", "1h", "--by", "time", "--top", "1", "--", "sh", "-c", script)
    assert "% time" in done.stdout
    # Any of the processes may have taken longest, if it was preempted in a fault.
    _, share, *_, name = first_row(done.stdout).split()
    others = int(re.search(r"\nand (\d) more rows?\n$", done.stdout)[1])
    assert name in ("workload", "sh", "true") and float(share[:-1]) >= 100 // (1 + others)


@needs_paranoid_2
def test_an_ordinary_user_watches_a_command_but_not_the_machine(u):
    done = u.run(*QUICK, "--", u.workload, "faultstorm", 1, 200, 1, **NOBODY)
    assert sum(faults_in(done.stdout)) >= 200
    assert "perf_event_paranoid" in u.run("top", status=1, **NOBODY).stderr


def test_loss_is_shown(u):
    flood = f"{u.workload} faultstorm 1 3000 1 >/dev/null"
    script = f"echo ready >&2; read go; {flood}; echo flooded >&2"
    top = u.start("top", "-d", "1h", "-m", "2", "--capture=perf", "--", "sh", "-c", script)
    next(line for line in top.stderr if line == "ready\n")
    recorder = command_pid(top)
    os.kill(recorder, signal.SIGSTOP)
    wait_for(lambda: proc_field(recorder, "State") == "T")
    print("go", file=top.stdin, flush=True)
    assert top.stderr.readline() == "flooded\n"
    os.kill(recorder, signal.SIGCONT)
    out, _ = finish(top)
    lost, in_all = re.search(r"lost ([\d,]+) samples .* and ([\d,]+) since", out).groups()
    assert number(lost) == number(in_all) > 3000
    assert re.search(r"^ *>= .*\[all\]$", out, re.MULTILINE)


def test_a_stopped_top_keeps_few_parts_and_says_what_it_missed(u, target, scratch):
    top = u.start(*QUICK, "--", target)
    next_line_with(top, "[all]")
    top.send_signal(signal.SIGSTOP)
    seen = set()

    def has_dropped_some():
        waiting = list(scratch.glob("*/part.2*"))
        assert len(waiting) <= 10
        seen.update(waiting)
        return len(seen) > 11

    wait_for(has_dropped_some)
    top.send_signal(signal.SIGCONT)
    next_line_with(top, "fell behind")
    top.terminate()
    finish(top)


@pytest.mark.parametrize("how", ["SIGTERM", "SIGUSR1", "SIGKILL", "no reader", "no recorder"])
def test_nothing_is_left_running(u, target, how):
    top = u.start(*QUICK, "--", "sh", "-c", f"{target}; true")
    next(line for line in top.stderr if "is ready" in line)
    recorder = command_pid(top)
    pids = [recorder, only_child(recorder), only_child(only_child(recorder))]
    if how == "no reader":
        top.stdout.close()
    elif how == "no recorder":
        os.kill(recorder, signal.SIGKILL)
    else:
        top.send_signal(getattr(signal, how))
    assert top.wait() == {"SIGKILL": -9, "no recorder": 137}.get(how, 0)
    wait_for(lambda: all(map(has_ended, pids)))


@needs_plain_build
def test_a_signal_just_as_the_recorder_starts_is_an_orderly_end(u):
    library = u.compile("ended_at_fork.c", "ended.so", "-shared", "-fPIC")
    u.run(*QUICK, "--", "sleep", 100, env={**os.environ, "LD_PRELOAD": library, "TMPDIR": "."})
    assert not list(u.dir.glob("umrec-top-*"))


@pytest.mark.slow
@needs_plain_build
def test_memory_is_flat_while_processes_come_and_go(u):
    top = u.start(*QUICK, "--view", "code", "--", "sh", "-c", "while :; do sleep 0.003; done")

    def use_after(refreshes):
        for _ in range(refreshes):
            read_until(top, "\n")
            read_until(top, "\n")
        pids = (top.pid, command_pid(top))
        return [int(proc_field(pid, "VmHWM")) for pid in pids]

    early, late = use_after(50), use_after(100)
    assert all(after < before + 3000 for before, after in zip(early, late)), (early, late)
    assert len(os.listdir(f"/proc/{top.pid}/fd")) < 20
    top.terminate()
    finish(top)


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("-d 1ms", 2, "at least 100 ms"),
        ("--view files", 2, "Give processes"),
        ("--by size", 2, "Give faults"),
        ("-n 0", 2, "above 0"),
        ("-- no-such-command", 127, "command not found"),
    ],
)
def test_bad_input(u, args, status, cause):
    done = u.run("top", *args.split(), status=status)
    assert cause in done.stderr
    assert not done.stdout


def test_a_missing_temporary_folder_is_named(u, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/nonexistent")
    assert "Set TMPDIR" in u.run("top", "--", "true", status=1).stderr


def test_keys_change_the_view_and_the_order(terminal, target):
    terminal.start("top", "-d", "300ms", "--", target, "é" + HOSTILE)
    terminal.shows(rf"\d+ é{re.escape(ESCAPED)}(.|\n)*^é{re.escape(ESCAPED)} is ready")
    command = only_child(only_child(terminal.top_pid()))
    for key, expected in [
        ("3", r"touch_round \(target\)"),
        ("Tab", r"%.*  refault"),
        ("t", r"% time .* causes"),
        ("m", r"% major .* causes"),
        ("2", r"% major .* programs"),
    ]:
        terminal.tmux("send-keys", key)
        terminal.shows(expected)
    for columns, rows in [("5", "2"), ("100", "12")]:
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
    terminal.shows(r"\Aumrec top at(.*\n){11}q quit")
    terminal.tmux("resize-window", "-x", "80", "-y", "24")
    terminal.tmux("send-keys", "q")
    assert "\x1b" not in terminal.assert_restored(0)
    assert has_ended(command)


@pytest.mark.parametrize("how", ["C-c", signal.SIGTERM])
def test_a_signal_restores_the_terminal(terminal, target, how):
    terminal.start(*QUICK, "--", target)
    terminal.shows(r"\[all\]")
    if how == "C-c":
        terminal.tmux("send-keys", how)
    else:
        os.kill(terminal.top_pid(), how)
    assert terminal.assert_restored(0).startswith("earlier")


def test_closing_the_terminal_ends_everything(terminal, target):
    terminal.start(*QUICK, "--", target)
    terminal.shows("is ready")
    top = terminal.top_pid()
    pids = [top, only_child(top), only_child(only_child(top))]
    terminal.tmux("kill-server")
    wait_for(lambda: all(map(has_ended, pids)))


def test_the_last_table_and_output_outlast_the_screen(terminal):
    terminal.start("top", "--", "sh", "-c", "echo $((6 * 7)) said; exit 5")
    text = terminal.assert_restored(5)
    assert "42 said" in text
    assert "[all]" in text


def test_an_error_outlasts_the_screen(terminal):
    terminal.start("top", "--", "no-such-command")
    assert "command not found" in terminal.assert_restored(127)


@pytest.mark.parametrize("term", ["dumb", "no-such-terminal"])
def test_a_terminal_without_a_cursor_gets_plain_refreshes(terminal, target, term):
    terminal.start(*QUICK, "-n", "2", "--top", "1", "--", target, term=term)
    assert len(faults_in(terminal.assert_restored(0))) == 2
