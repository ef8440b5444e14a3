"""Names of binaries that no path leads to by the time that the names are stored."""

import contextlib
import os
from pathlib import Path

import pytest
from harness import COUNTED, NOBODY, finish, needs_root, wait_for

NAMED = {"rows": 60, "columns": 40}
FROM_MEMORY = """import os
fd = os.memfd_create("app")
os.write(fd, open("app", "rb").read())
os.execve(fd, ["app", "meet"], os.environ)"""


def counts(u):
    return {row["sym"]: row["samples"] for row in u.rows("--sort", "sym", *COUNTED)}


def holds(recorder, name):
    for link in Path(f"/proc/{recorder.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if name in os.readlink(link):
                return True
    return False


def run_to_the_end(recorder, program, name):
    """The program waits before its faults until the recorder has taken hold of the file."""
    wait_for(lambda: holds(recorder, name))
    program.stdin.write("\n\n")
    program.stdin.flush()
    finish(recorder)


@pytest.mark.parametrize("user", [{}, NOBODY], ids=["own", "ordinary"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_binary_that_is_deleted_while_it_runs(u, build_id, user):
    app = u.compile("grid.c", "app", "-O1", "-g", f"-Wl,--build-id={build_id}")
    recorder = u.start("record", app, "meet", **user)
    assert recorder.stdout.readline() == "here\n"
    os.remove(app)
    run_to_the_end(recorder, recorder, app)
    assert counts(u) == NAMED and u.run("report").stderr == ""


@pytest.mark.parametrize("user", [{}, NOBODY], ids=["own", "ordinary"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_binary_that_was_replaced_before_attaching(u, build_id, user):
    app = u.compile("grid.c", "app", "-O1", "-g", f"-Wl,--build-id={build_id}")
    program = u.spawn(app, "meet", **user)
    assert program.stdout.readline() == "here\n"
    u.compile("named.c", "app")
    recorder = u.start("record", "-p", program.pid, **user)
    u.wait_until_recording()
    run_to_the_end(recorder, program, app)
    assert counts(u) == NAMED


def test_a_program_that_runs_from_memory(u):
    u.compile("grid.c", "app", "-O1", "-g")
    recorder = u.start("record", "/usr/bin/python3", "-S", "-c", FROM_MEMORY)
    run_to_the_end(recorder, recorder, "memfd:app")
    assert counts(u) == NAMED


@needs_root
def test_a_debug_file_that_only_the_process_sees(u):
    u.compile("grid.c", "app", "-O1", "-g")
    script = """objcopy --only-keep-debug app whole; strip app
        objcopy --add-gnu-debuglink=whole app
        mkdir .debug; mount -t tmpfs none .debug; mv whole .debug; exec ./app meet"""
    recorder = u.start("record", "unshare", "-m", "sh", "-ec", script)
    run_to_the_end(recorder, recorder, "whole")
    assert not (u.dir / ".debug/whole").exists() and counts(u) == NAMED


@needs_root
def test_a_file_system_can_be_unmounted_after_a_program_on_it_has_run(u):
    u.compile("grid.c", "app", "-O1", "-g")
    script = "mkdir disk; mount -t tmpfs none disk; cp app disk; disk/app meet; umount disk"
    command = ["unshare", "-m", u.path, "record", "sh", "-ec", script]
    recorder = u.spawn(*command)
    assert recorder.stdout.readline() == "here\n"
    finish(recorder, input="\n\n")
