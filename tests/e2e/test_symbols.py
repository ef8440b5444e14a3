"""The right name, or none."""

import contextlib
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    COUNTED,
    COUNTED_PAGES,
    PROGRAMS,
    finish,
    needs_root,
    ranges_in,
    spanning,
    wait_for,
    within,
)

FILL = "shop::Cart::fill(long)"


def line_of(mark):
    lines = (PROGRAMS / "nested.cc").read_text().splitlines()
    return f"{PROGRAMS}/nested.cc:{next(i for i, text in enumerate(lines, 1) if mark in text)}"


def by_symbol(u, *args):
    rows = u.rows("--sort", "sym", *COUNTED, *args)
    return {row["sym"]: row["samples"] for row in rows if row["sym"]}


def assert_nested(samples, through_signal=True):
    filling = [s for s in within(samples, COUNTED_PAGES) if s["sym"] == FILL]
    assert len(filling) == 400 and {s["line"] for s in filling} == {line_of("the faulting line")}
    store, fill, outer, main = filling[0]["stack"][:4]
    assert "store" in store["sym"] and store["inlined"] and store["ip"] == fill["ip"]
    assert (fill["sym"], fill["line"]) == (FILL, line_of("the inlined call"))
    assert (outer["sym"], outer["line"]) == ("outer", line_of("the real call"))
    assert main["sym"] == "main"
    names = [frame["sym"] for frame in filling[-1]["stack"]]
    assert names[2:4] == ["outer", "handler"]
    assert not through_signal or ("main" in names and names[-1] == "_start")


@pytest.mark.parametrize(
    "flags", ["-O2", "-O0 -no-pie", "-O2 -gdwarf-4 -Wl,--build-id=none", "-O2 -gz"]
)
def test_stack_dumps_unwind_to_functions_lines_and_inlined_frames(u, flags):
    u.run(
        "record", "--call-graph", "dwarf,32768", u.compile("nested.cc", "app", "-g", *flags.split())
    )
    assert_nested(u.samples())
    (row,) = u.rows("--sort", "line", *COUNTED)
    assert (row["line"], row["samples"]) == (line_of("the faulting line"), 400)


def test_frame_pointer_chains_and_callers(u):
    u.run("record", "-g", u.compile("nested.cc", "app", "-g", "-O0"))
    assert_nested(u.samples(), through_signal=False)
    callers = u.rows("--sort", "sym", "-g", *COUNTED)[0]["callers"]
    assert [(c["samples"], c["stack"][3]) for c in callers] == [(300, "main"), (100, "handler")]
    assert "shop::Cart::fill < outer < main" in u.run("report", "-g").stdout


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_separate_debug_file(u, build_id):
    app = u.compile("nested.cc", "app", "-g", "-O2", f"-Wl,--build-id={build_id}")
    split = "objcopy --only-keep-debug app app.debug && strip app"
    split += " && objcopy --add-gnu-debuglink=app.debug app"
    subprocess.run(split, shell=True, cwd=u.dir, check=True)
    u.run("record", "--no-symbols", "--call-graph", "dwarf,32768", app)
    assert_nested(u.samples())
    u.compile("nested.cc", "app.debug", "-g", "-O0", f"-Wl,--build-id={build_id}")
    assert FILL not in by_symbol(u)


@pytest.mark.parametrize("output", ["umrec.data", "-"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_stored_names_survive_a_rebuild(u, output, build_id):
    flags = ["-g", "-O0", f"-Wl,--build-id={build_id}"]
    app = u.compile("named.c", "app", "-DNAME=first", *flags)
    done = u.run("record", "-g", "-o", output, app, text=False)
    if output == "-":
        (u.dir / "umrec.data").write_bytes(done.stdout)
    before = u.script()
    assert by_symbol(u)["first"] == 200
    u.compile("named.c", "app", "-DNAME=other", *flags)
    assert u.script() == before
    os.remove(app)
    assert u.script() == before and u.run("report").stderr == ""


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_binary_lends_no_names_and_symfs_finds_the_original(u, build_id):
    app = u.compile("named.c", "app", "-g", "-DNAME=first", f"-Wl,--build-id={build_id}")
    u.run("record", "--no-symbols", app)
    assert by_symbol(u)["first"] == 200
    kept = u.dir / "root" / app.lstrip("/")
    kept.parent.mkdir(parents=True)
    shutil.copy(app, kept)
    other = u.compile("named.c", "other", "-g", "-DNAME=other", f"-Wl,--build-id={build_id}")
    shutil.copyfile(other, app)  # in place, so the inode stays
    assert not {"first", "other"} & by_symbol(u).keys()
    assert "--symfs" in u.run("report").stderr
    assert by_symbol(u, "--symfs", "root")["first"] == 200


def test_pack_keeps_the_stacks_and_drops_the_memory(u):
    app = u.compile("nested.cc", "app", "-g", "-O2")
    u.run("record", "--call-graph", "dwarf,32768", app)
    before, stats = u.samples(), u.stats()
    u.run("pack")
    os.remove(app)
    dumped = sum(sample["stack_bytes"] for sample in before)
    for sample in before:
        del sample["regs"], sample["stack_bytes"]
    assert u.samples() == before
    packed = u.stats()
    assert packed["complete"] and packed["events"] == stats["events"]
    assert packed["raw_bytes"] < 300 * len(before) < dumped
    assert u.stats("umrec.data.old")["file_bytes"] == stats["file_bytes"]


def test_a_packed_copy_of_a_damaged_file_says_so(u):
    u.record(workload="faultstorm 2 16384 4 read")
    data = bytearray((u.dir / "umrec.data").read_bytes())
    data[len(data) // 2] ^= 1
    (u.dir / "umrec.data").write_bytes(data)
    u.run("pack", "-o", "packed.data")
    assert u.stats("packed.data")["damaged_chunks"] == 1


def two(u, *flags):
    return [u.compile("named.c", name, f"-DNAME=in_{name}", *flags) for name in ("one", "two")]


def lives(u):
    return u.compile("lives.c", "lives", "-pthread", "-no-pie", "-fno-pie")


def test_libraries_mapped_at_one_address(u):
    done = u.run("record", lives(u), "remap", *two(u, "-shared", "-fPIC"))
    assert len(set(done.stdout.split())) == 1
    assert (by_symbol(u)["in_one"], by_symbol(u)["in_two"]) == (200, 200)


@pytest.mark.parametrize("scenario", ["exec", pytest.param("reuse", marks=needs_root)])
def test_fork_exec_and_pid_reuse(u, scenario):
    u.run("record", lives(u), scenario, *two(u, "-no-pie"))
    found = {(r["comm"], r["sym"], r["samples"]) for r in u.rows("--sort", "comm,sym", *COUNTED)}
    assert found == {("lives", "before_exec", 220), ("one", "in_one", 200), ("two", "in_two", 200)}
    pids = {row["comm"]: row["pid"] for row in u.rows("--sort", "pid")}
    assert pids.keys() == {"lives", "one", "two"} and (pids["one"] == pids["two"]) == (
        scenario == "reuse"
    )


def test_a_main_thread_that_exits_first(u):
    u.run("record", lives(u), "orphan")
    assert by_symbol(u)["after_main"] == 120


@needs_root
def test_the_kernel_and_the_vdso(u):
    u.run("record", lives(u), "helpers")
    rows = {row["dso"]: row for row in reversed(u.rows("--sort", "sym"))}
    kernel = rows["[kernel.kallsyms]"]
    assert kernel["samples"] >= 100 and f" {kernel['sym']}\n" in Path("/proc/kallsyms").read_text()
    if platform.machine() == "x86_64":
        assert rows["[vdso]"]["sym"].endswith("time") and rows["[vdso]"]["samples"] >= 100


only_x86 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="this machine cannot run the JIT's x86 code"
)


@only_x86
@pytest.mark.parametrize("stored", [True, False])
def test_a_jit_map(u, stored):
    flags = [] if stored else ["--no-symbols"]
    path = Path(u.run("record", *flags, lives(u), "jit", input="").stdout.strip())
    text = path.read_text()
    try:
        assert by_symbol(u)["LazyCompile:hot loop"] == 130
        path.unlink()
        path.write_text(text.replace("hot", "later"))  # by another process with that pid
        assert ("LazyCompile:hot loop" in by_symbol(u)) == stored
        assert "LazyCompile:later loop" not in by_symbol(u)
    finally:
        path.unlink()


def has_open(process, path):
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link) == path:
                return True
    return False


@only_x86
@needs_root
def test_other_pid_and_mount_namespaces(u):
    inside, outside = two(u, "-no-pie")
    script = f"""mount --bind {inside} {outside}; {outside} linger
        exec 3<{lives(u)}; mount -t tmpfs none /tmp
        cat <&3 >/tmp/lives; chmod +x /tmp/lives; /tmp/lives jit"""
    recorder = u.start("record", "unshare", "-mpf", "sh", "-c", script)
    # Each program lingers until the recorder has taken hold of what only its namespace has.
    wait_for(lambda: has_open(recorder, outside))
    print(file=recorder.stdin, flush=True)
    wait_for(lambda: has_open(recorder, "/tmp"))
    finish(recorder)
    names = by_symbol(u)
    assert names["in_one"] == 200 and "in_two" not in names and names["LazyCompile:hot loop"] == 130


def test_a_recorder_killed_while_naming_has_left_a_whole_recording(u):
    pages = ranges_in(u.record(workload="faultstorm 1 2000 1").stdout)
    data = (u.dir / "umrec.data").read_bytes()
    first_symbols = re.search(rb"\x89UMREC\r\n....\x07", data, re.DOTALL).start()
    (u.dir / "umrec.data").write_bytes(data[:first_symbols])
    (row,) = u.rows("--sort", "sym", *spanning(pages))
    assert u.stats()["complete"] and (row["sym"], row["samples"]) == ("storm_touch", 2000)


def test_a_file_overwritten_during_the_recording_lends_no_name_backwards(u):
    two(u, "-Wl,--build-id=none")
    u.run("record", "sh", "-c", "cp one app; sleep .1; ./app; cp two app; sleep .1; ./app")
    for _ in range(10):  # whichever thread gets there first
        assert by_symbol(u).get("in_two", 0) <= 200
