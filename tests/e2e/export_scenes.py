"""What the tests of the Perfetto and SQLite exports record, and the limits that they set."""

import resource
import signal

import pytest

AWKWARD = 'it\'s "q"); DROP TABLE samples;-- \\xff\\xc3( \\x1b[2J café'


def play(u, scene, *flags, **options):
    program = u.compile("export_scenes.c", "scenes", "-g", "-fno-omit-frame-pointer", "-pthread")
    return u.run("record", *flags, "--", program, *scene.split(), **options)


def markers(u, kind):
    return [r for r in u.script() if r["type"] == "marker" and r["kind"] == kind]


def needs_tracepoints(u):
    if u.run("record", "-e", "sched:sched_waking", "--", "true", status=None).returncode:
        pytest.skip("this run cannot open tracepoints")


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))
