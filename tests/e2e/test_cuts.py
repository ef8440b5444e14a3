"""What a cut carries into the next part, what that costs, and how a file is finished."""

import fcntl
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios

import pytest
from harness import (
    CPUS,
    assert_balanced,
    assert_each_page,
    command_pid,
    finish,
    needs_plain_build,
    proc_field,
    wait_for,
)
from test_long_runs import Stepper, join, parts

CUT = 'open("ctl", "w").write("snapshot\\n"); open("ack", "rb", 0).read(5)'


def record_with_cuts(u, *command, flags=("--alloc", "--switch-output")):
    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    return u.run("record", *flags, "--control", "fifo:ctl,ack", "--", *command)


def sizes(u):
    return [(u.dir / name).stat().st_size for name in parts(u)]


def sites_of_faults(u, name):
    samples = [s for s in u.samples(name, "--event", "page-faults") if s["sym"] == "use_blocks"]
    return sorted((s["pid"], s["addr"], str(s.get("site")), s.get("uncertain")) for s in samples)


# Many replacements give each worker a heap of its own. Many stacks make the recorder start afresh.
@pytest.mark.parametrize(
    ("replacements", "more"),
    [
        (150, []),
        pytest.param(1500, [], marks=pytest.mark.slow),
        pytest.param(150, ["stacks"], marks=pytest.mark.slow),
    ],
)
def test_each_part_alone_has_the_sites_of_the_whole_recording(u, replacements, more):
    app = u.compile("prefork.c", "app", "-g", "-pthread")
    record_with_cuts(u, app, 4000, 2, 4, replacements, *more)
    os.unlink(app)
    alone = sorted(fault for name in parts(u) for fault in sites_of_faults(u, name))
    assert alone == sites_of_faults(u, join(u, parts(u)))
    sites = {site.split()[0] for _, _, site, _ in alone}
    assert len(alone) >= 3 * 4 * 50 and "at_start" in sites
    assert replacements < 1000 or {"in_even_round", "in_odd_round"} <= sites


def test_a_shared_heap_is_carried_once(u):
    replacements = 100
    app = u.compile("prefork.c", "app", "-g", "-pthread")
    record_with_cuts(u, app, 10000, 8, 2, replacements)
    records = u.script(parts(u)[2])
    carried = [r for r in records if r["type"] == "alloc" and r["time"] == 0]
    assert 10000 <= len(carried) <= 10100 + 9 * 2 * replacements
    assert not [r for r in records if r["type"] == "fork"]


@pytest.mark.slow
@needs_plain_build
def test_cuts_of_a_large_idle_heap_copy_it_and_stay_readable(u):
    app = u.compile("prefork.c", "app", "-g", "-pthread")
    record_with_cuts(u, app, 2_200_000, 0, 4, 0)
    stats = [u.stats(name) for name in parts(u)]
    # The last chunks of a part are its own. The middle is the heap, which later cuts only copy.
    second = (u.dir / parts(u)[1]).read_bytes()
    middle = second[len(second) // 2 :][:200]
    assert all(middle in (u.dir / name).read_bytes() for name in parts(u)[2:])
    assert stats[-1]["recorder_rss_bytes"] < 160 << 20
    rows = u.rows(parts(u)[-1], "--sort", "sym,site")
    assert {r["site"].split()[0] for r in rows if r["sym"] == "use_blocks"} == {"at_start"}


@pytest.mark.slow
@pytest.mark.threads
def test_cuts_by_time_go_on_beside_the_finishers_other_work(u):
    recorder = u.start("record", "--alloc", "--switch-output=250ms", "--", u.workload, "steps", 9)
    wait_for(lambda: len(parts(u)) >= 12)
    finish(recorder)
    assert u.stats(*parts(u))["complete"]


def test_dead_mappings_are_not_carried_and_live_ones_are(u):
    """The first cut makes sure that the recorder has heard of the process."""
    program = f"""import mmap, os
{CUT}
for name in ("dead", "live"):
    open(name, "wb").write(bytes(4096))
dead, live = (mmap.mmap(os.open(n, os.O_RDONLY), 0, prot=mmap.PROT_READ) for n in ("dead", "live"))
dead.close()
for _ in range(2):
    {CUT}
live[0]"""
    record_with_cuts(u, sys.executable, "-S", "-c", program, flags=["--switch-output"])
    mapped = [json.dumps([r for r in u.script(n) if r["type"] == "mmap"]) for n in parts(u)]
    assert ['/dead"' in text for text in mapped] == [False, True, False, False]
    assert str(u.dir / "live") in [r["mapping"] for r in u.rows(parts(u)[3], "--sort", "mapping")]


@pytest.mark.parametrize("flag", ["--switch-output", "--flight-recorder=1h"])
def test_a_later_part_keeps_the_slice_of_an_ancestor(u, flag):
    # The program's parent ends at once, so only its grandparent is left to open the slice.
    program = f"for _ in range(2):\n {CUT}\nbytearray(1 << 20)"
    script = 'echo begin build >&$UMREC_MARKER_FD; ("$@" &) | cat; echo end >&$UMREC_MARKER_FD'
    command = ["bash", "-c", script, "bash", sys.executable, "-S", "-c", program]
    record_with_cuts(u, *command, flags=[flag])
    rows = u.rows(parts(u)[-1], "--sort", "comm,marker")
    assert {r["marker"] for r in rows if r["comm"].startswith("python")} == {"build"}


# V8 maps each large array at a fresh address.
NODE_SOAK = """let kept = [];
const fs = require("fs"), answer = Buffer.alloc(5);
for (let cut = 0; cut < 12; cut++) {
  for (let i = 0; i < 300; i++) kept[i % 20] = new Array(40000).fill(i);
  fs.writeFileSync("ctl", "snapshot\\n");
  const ack = fs.openSync("ack");
  fs.readSync(ack, answer);
  fs.closeSync(ack);
}"""


@pytest.mark.slow
@needs_plain_build
@pytest.mark.parametrize("server", ["node", "prefork"])
def test_parts_and_memory_stay_flat(u, server):
    if server == "prefork":
        app = u.compile("prefork.c", "app", "-g", "-pthread")
        record_with_cuts(u, app, 50000, 8, 12, 20)
    elif shutil.which("node"):
        record_with_cuts(u, "node", "-e", NODE_SOAK, flags=["--switch-output"])
    else:
        pytest.skip("needs node")
    assert min(sizes(u)[8:12]) < 1.3 * max(sizes(u)[2:5])
    memory = [u.stats(parts(u)[index])["recorder_rss_bytes"] for index in (4, 11)]
    assert memory[1] < memory[0] + (8 << 20)


@pytest.mark.slow
def test_many_processes_do_not_use_up_the_stored_names(u):
    app = u.compile("many_addresses.c", "app", "-O1")
    late = shutil.copy(u.workload, u.dir / "late")
    script = f"{app} forks 260; {late} faultstorm 1 500 1"
    done = u.run("record", "-m", "8M", "--", "taskset", "-c", CPUS[0], "sh", "-c", script)
    os.unlink(app)
    os.unlink(late)
    assert "not stored" not in done.stderr
    assert u.rows("--comm", "late", "--sort", "sym")[0]["sym"] == "storm_touch"
    assert u.rows("--sort", "sym")[0]["sym"] == "read_pages"


@needs_plain_build
def test_code_that_is_mapped_again_and_again_takes_no_more_memory(u):
    app = u.compile("many_addresses.c", "app", "-O1")
    u.run("record", "--", app, "maps", 5000)
    os.unlink(app)
    assert u.stats()["recorder_rss_bytes"] < 40 << 20
    assert {r["sym"]: r["samples"] for r in u.rows("--sort", "sym")}["read_pages"] >= 2048


FATAL = ["QUIT", "USR1", "ALRM", "XCPU", "PWR", "RTMIN", "SYS", "TRAP", "VTALRM", "IO"]


@pytest.mark.parametrize("name", FATAL)
def test_any_fatal_signal_finishes_a_flight_recording_and_spares_the_target(u, name):
    program = u.spawn(u.workload, "steps", 10)
    os.mkfifo(u.dir / "ctl")
    os.mkfifo(u.dir / "ack")
    flags = ["--flight-recorder=1h", "--control", "fifo:ctl,ack", "-p", program.pid]
    recorder = u.start("record", *flags)
    (u.dir / "ctl").write_text("ping\n")
    with open(u.dir / "ack", "rb", buffering=0) as answers:
        answers.read(5)
    recorder.send_signal(getattr(signal, "SIG" + name))
    assert "stopped at signal" in finish(recorder)[1]
    assert u.stats()["complete"] and program.poll() is None


def test_a_signal_that_is_not_for_the_command_leaves_it_running(u):
    stepper = Stepper(u)
    ranges = stepper.step()
    pid = command_pid(stepper.recorder)
    stepper.recorder.send_signal(signal.SIGUSR1)
    assert stepper.recorder.wait(timeout=60) == 128 + signal.SIGUSR1
    assert proc_field(pid, "State") != "Z" and stepper.step()
    assert_balanced(u.stats())
    assert_each_page(u.samples(), ranges, 1)


@pytest.mark.parametrize("flags", [[], ["--switch-output"]])
def test_a_removed_output_is_written_again(u, flags):
    stepper = Stepper(u, *flags)
    ranges = stepper.step()
    u.wait_until_recording()
    (u.dir / "umrec.data").unlink()
    stepper.tell("snapshot\n")
    assert "was removed" in finish(stepper.recorder)[1]
    assert u.stats(*parts(u))["complete"]
    assert_each_page(u.samples(*parts(u)), ranges, 1)


@pytest.mark.parametrize("flags", [[], ["--switch-output"], ["--flight-recorder=1h"]])
def test_an_output_whose_folder_is_removed_is_saved_elsewhere(u, flags):
    for name in ("out", "tmp"):
        (u.dir / name).mkdir()
    script = (
        "rm -r out"
        if "--flight-recorder=1h" in flags
        else "until [ -e out/x ]; do :; done; rm -r out"
    )
    env = {**os.environ, "TMPDIR": str(u.dir / "tmp")}
    done = u.run("record", *flags, "-o", "out/x", "--", "sh", "-c", script, env=env, status=1)
    (saved,) = (u.dir / "tmp").iterdir()
    assert str(saved) in done.stderr and "Wrote" not in done.stderr
    assert_balanced(u.stats(saved))


def test_a_moved_output_is_called_by_its_new_name(u):
    script = "until [ -e umrec.data ]; do :; done; mv umrec.data moved"
    done = u.run("record", "--", "sh", "-c", script)
    assert "was moved" in done.stderr and f"Wrote {u.dir / 'moved'}" in done.stderr
    assert_balanced(u.stats("moved"))


@pytest.mark.parametrize("flags", [[], ["--switch-output"], ["--flight-recorder=1s"]])
def test_a_second_recorder_is_refused_the_same_name(u, flags):
    first = Stepper(u)
    u.wait_until_recording()
    assert "another recorder" in u.run("record", *flags, "--", "touch", "ran", status=1).stderr
    assert "warning" not in finish(first.recorder)[1]
    assert sorted(path.name for path in u.dir.iterdir()) == ["ack", "ctl", "umrec.data"]


class Terminal:
    """Runs the recorder as the foreground job of a terminal, and collects what is written there."""

    def __init__(self, u, *args):
        self.fd, side = pty.openpty()
        self.recorder = u.start(
            "record",
            *args,
            stdout=side,
            stderr=side,
            stdin=subprocess.PIPE,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
        )
        os.close(side)
        self.seen = b""

    def has_shown(self, text):
        if select.select([self.fd], [], [], 0)[0]:
            self.seen += os.read(self.fd, 4096)
        return text in self.seen


@pytest.mark.parametrize("to", ["", ">&2", ">/dev/tty"])
@pytest.mark.alone
def test_the_live_line_stops_when_the_command_uses_the_terminal(u, to):
    script = f"read go; printf 'Delete? ' {to}; read answer"
    terminal = Terminal(u, "--", "sh", "-c", script)
    wait_for(lambda: terminal.has_shown(b"\x1b8"))
    terminal.recorder.stdin.write("go\n")
    terminal.recorder.stdin.flush()
    wait_for(lambda: terminal.has_shown(b"Delete? "))
    # The recorder writes a status once a second, at a moment when it would draw the line.
    elapsed = u.stats()["elapsed_ns"]
    wait_for(lambda: u.stats()["elapsed_ns"] > elapsed + 3e8)
    terminal.recorder.stdin.close()
    wait_for(lambda: terminal.has_shown(b"Next:"))
    os.close(terminal.fd)
    before, after = terminal.seen.split(b"Delete? ")
    assert b"samples/s" in before and b"\x1b" not in after and after.startswith(b"umrec: ")


@pytest.mark.alone
def test_the_live_line_goes_on_when_the_command_only_opens_the_terminal(u):
    terminal = Terminal(u, "--", "sh", "-c", ": <>/dev/tty; touch opened; read go")
    wait_for((u.dir / "opened").exists)
    drawn = terminal.has_shown(b"") and terminal.seen.count(b"samples/s")
    wait_for(lambda: terminal.has_shown(b"") and terminal.seen.count(b"samples/s") > drawn + 1)
    finish(terminal.recorder, input="go\n")


def test_ctrl_backslash_finishes_the_file_and_waits_for_a_command_that_goes_on(u):
    terminal = Terminal(u, "--", "sh", "-c", "trap '' QUIT; echo ready; read go; exit 5")
    wait_for(lambda: terminal.has_shown(b"ready"))
    os.write(terminal.fd, b"\x1c")
    wait_for(lambda: terminal.has_shown(b"Next:"))
    assert_balanced(u.stats())
    finish(terminal.recorder, input="go\n", status=5)
    os.close(terminal.fd)


@pytest.mark.parametrize(
    "flag",
    [
        "--duration=10min",
        "--duration=1h30m",
        "--duration= 1 Hour 30 min",
        "--flight-recorder=1h30m",
    ],
)
def test_durations_in_words(u, flag):
    u.run("record", flag, "--", "true")
    assert u.stats()["exit_status"] == 0
