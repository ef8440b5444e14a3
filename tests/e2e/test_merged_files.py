"""Files that are read together share their binaries, and only where those are the same."""

import ctypes
import os
import struct

from harness import COUNTED

IN_OPEN, IN_CLOSE_NOWRITE = 0x20, 0x10


def count_opens(path, action):
    """Closes are watched too, because inotify merges equal events that follow one another."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        libc.inotify_add_watch(events.fileno(), path.encode(), IN_OPEN | IN_CLOSE_NOWRITE)
        action()
        return sum(e[1] == IN_OPEN for e in struct.iter_unpack("iIII", events.read(1 << 16)))


def test_a_binary_is_opened_once_for_all_files(u):
    program = u.compile("nested.cc", "app", "-O2", "-g")
    files = [f"run.{i}" for i in range(4)]
    for name in files:
        u.run("record", "--call-graph", "dwarf", "-o", name, program)
    one = count_opens(program, lambda: u.rows("--sort", "sym,line", "-g", files[0]))
    assert count_opens(program, lambda: u.rows("--sort", "sym,line", "-g", *files)) == one > 0
    top = u.rows("--sort", "sym", "-g", *COUNTED, *files)[0]
    assert top["samples"] == 1600 and {"outer", "main"} < set(top["callers"][0]["stack"])


def test_a_rebuilt_binary_does_not_name_the_older_file(u):
    for name, level in (("old", "-O0"), ("new", "-O2")):
        u.run("record", "--call-graph", "dwarf", "-o", name, u.compile("nested.cc", "app", level))

    def stacks(*files):
        rows = u.rows("--sort", "sym", "-g", *files)
        [row] = [r for r in rows if r["sym"] == "shop::Cart::fill(long)"]
        return {tuple(c["stack"]) for c in row["callers"]}

    assert stacks("new", "old") == stacks("new") | stacks("old")
