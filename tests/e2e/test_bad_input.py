"""One clear message, a status that is not 0, and no harm to an earlier recording."""

import os
import random
import resource

import pytest
from harness import NOBODY, needs_paranoid_2, needs_root


def assert_refused(u, args, status, cause, **options):
    (u.dir / "umrec.data").write_text("earlier")
    (u.dir / "umrec.data").chmod(0o666)
    done = u.run(*args, status=status, **options)
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1, done.stderr
    assert (u.dir / "umrec.data").read_text() == "earlier"
    assert os.listdir(u.dir) == ["umrec.data"]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("-e page-fault", 2, "Did you mean page-faults?"),
        ("-e cycles:x", 2, "bad modifier"),
        ("--thraeds=2", 2, "Did you mean --threads?"),
        ("-Y", 2, "unknown flag '-Y'"),
        ("--all-cpus=1", 2, "takes no value"),
        ("--threads=0", 2, "bad --threads"),
        ("-C 3-1", 2, "bad CPU list"),
        ("-C 0,4000", 2, "CPU 4000"),
        ("-m 8X", 2, "bad ring size"),
        ("-m 0", 2, "bad ring size"),
        ("-c 0", 2, "bad -c"),
        ("-c 1 -F 10", 2, "Give one of them"),
        ("-r 100", 2, "bad -r"),
        ("-k sundial", 2, "unknown clock"),
        ("-D soon", 2, "bad -D"),
        ("--call-graph dwarf,70000", 2, "stack dump size"),
        ("--call-graph sideways", 2, "bad call graph"),
        ("--user-regs=zz", 2, "unknown register 'zz'"),
        ("--buffer-budget 1k", 2, "too small"),
        ("-p 1x", 2, "bad list"),
        ("-a -p 1", 2, "one kind or the other"),
        ("-p 2147483647", 1, "no process 2147483647"),
        ("-G no-such-group", 1, "control group"),
        ("-o missing/x.data", 1, "directory does not exist"),
        ("-o .", 1, "is a directory"),
    ],
)
def test_bad_flags_never_start_the_command(u, flags, status, cause):
    assert_refused(u, ["record", *flags.split(), "--", "touch", "ran"], status, cause)


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("record", 2, "no command"),
        ("record -e", 2, "needs a value"),
        ("record -- no-such-program", 127, "command not found"),
        ("record -- /etc/passwd", 126, "Permission denied"),
        ("recrod", 2, "Did you mean record?"),
        ("stats missing.data", 1, "no such file"),
        ("stats", 1, "not a umrec recording"),
        ("stats /dev/null", 1, "is empty"),
        ("stats /dev/zero", 1, "not a umrec recording"),
        ("script .", 1, "is a directory"),
        ("script --time 2,1", 2, "bad --time"),
        ("script --pid x", 2, "bad --pid"),
        ("script --addr 20-10", 2, "bad --addr"),
        ("doctor now", 2, "only flags"),
    ],
)
def test_bad_commands(u, args, status, cause):
    assert_refused(u, args.split(), status, cause)


@needs_paranoid_2
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-a", "perf_event_paranoid=0"),
        ("-e page-faults:k", "perf_event_paranoid=1"),
        ("--phys-data", "perf_event_paranoid=1"),
        ("-p 1", "another user"),
        ("-r 1", "real-time priority"),
        ("-o /etc/x.data", "Permission denied"),
    ],
)
def test_refused_permissions(u, flags, cause):
    assert_refused(u, ["record", *flags.split(), "--", "touch", "ran"], 1, cause, **NOBODY)


def test_a_low_descriptor_limit_names_the_number_needed(u):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    assert_refused(u, ["record", "touch", "ran"], 1, "file descriptors", preexec_fn=limit)


@needs_root
def test_a_missing_tracepoint(u):
    assert_refused(u, ["record", "-e", "sched:nothing", "true"], 2, "unknown event 'sched:nothing'")


def test_a_file_that_cannot_take_the_first_chunk(u):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    assert_refused(u, ["record", "touch", "ran"], 1, "ulimit -f", preexec_fn=limit)


def test_damage_anywhere_warns_and_never_crashes(u):
    u.record("-g", workload="faultstorm 2 500 1")
    whole = (u.dir / "umrec.data").read_bytes()
    chance = random.Random(1)
    for _ in range(12):
        at, length = chance.randrange(len(whole)), chance.randrange(1, 100)
        filler = chance.choice([b"", b"\xff" * length, chance.randbytes(length + 9)])
        (u.dir / "bad.data").write_bytes(whole[:at] + filler + whole[at + length :])
        assert not u.stats("bad.data")["complete"]
        assert "warning" in u.run("script", "bad.data").stderr


@needs_root
def test_another_users_file_in_a_sticky_directory(u):
    u.dir.chmod(0o1777)
    assert_refused(u, ["record", "touch", "ran"], 1, "another user's file", **NOBODY)


def test_a_directory_in_the_way_of_the_old_file(u):
    u.run("record", "true")
    (u.dir / "umrec.data.old").mkdir()
    assert "is a directory" in u.run("record", "touch", "ran", status=1).stderr
    assert not (u.dir / "ran").exists()


def test_an_abbreviation_keeps_its_meaning_when_flags_are_added(u):
    u.run("record", "--mmap=16", "--per", "--ca", "fp", "--o", "a.data", "true")
    assert u.stats("a.data")["ring_bytes"] == 16 * 4096
    assert u.rows("--in", "a.data", "--co", "true", "--sort", "comm")[0]["comm"] == "true"
    assert not u.rows("--in", "a.data", "--co", "false", "--sort", "comm")
    assert u.run("script", "--s", "/", "a.data").stdout == u.run("script", "a.data").stdout
    for command in ("report", "script"):
        assert u.run(command, "--he").stdout == u.run(command, "--help").stdout
