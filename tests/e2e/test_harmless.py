"""Under the hooks and markers, a program behaves as it does alone, and loses no record."""

import collections
import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from compile_cache import compiled
from harness import (
    COUNTED,
    NOBODY,
    PROGRAMS,
    ROOT,
    command_pid,
    finish,
    needs_plain_build,
    needs_root,
    wait_for,
)

pytestmark = needs_plain_build
FIRST_RING_BYTES = 256 << 10


def limited(u):
    return u.compile("limited.c", "limited", "-O1", "-g", "-pthread")


def blocks(u):
    """The test programs ask for 777 bytes at a time."""
    return [r for r in u.script() if r["type"] == "alloc" and r["size"] == 777]


def kept(u, source="alloc"):
    """Returns how many records each process of a source kept, and checks that none were lost."""
    clients = u.stats()["clients"]
    assert not any(c["dropped"] or c["invalid"] or c["invalid_timestamps"] for c in clients)
    return [c["records"] for c in clients if c["source"] == source]


def ring_bytes(pid, measure="Rss"):
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    return sum(map(int, re.findall(rf"umrec-ring.*?\n{measure}: +(\d+)", smaps, re.DOTALL))) << 10


def start_waiting(u, *steps, prefix=(), **options):
    recorder = u.start("record", "--alloc", "--", *prefix, limited(u), *steps, **options)
    assert recorder.stdout.readline() == "waiting\n"
    return recorder


def go_on(recorder):
    recorder.stdin.write("g")
    recorder.stdin.flush()
    assert recorder.stdout.readline() == "waiting\n"


def grow_ring(u):
    """Returns a recorder whose command has made its ring grow, and the command's pid."""
    recorder = start_waiting(u, "wait", *["churn=50000", "wait"] * 40)
    pid = command_pid(recorder)
    while ring_bytes(pid) <= FIRST_RING_BYTES:
        go_on(recorder)
    return recorder, pid


@pytest.mark.parametrize("flags", [["--alloc"], []], ids=["alloc", "markers"])
@pytest.mark.parametrize(
    "steps",
    [
        "fork hidden work",
        "hidden fork work",
        "hidden thread",
        "hidden flood",
        "filter fork fork flood",
        "filter exec fork work",
        "flood filter flood",
        pytest.param("no-proc filter exec work", marks=needs_root),
    ],
)
def test_a_seccomp_allow_list_sees_no_new_system_call(u, steps, flags):
    program = u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread")
    assert subprocess.run([program, *steps.split()], check=False).returncode == 0
    done = u.run("record", *flags, "--", program, *steps.split())
    count = 100000 * steps.count("flood") or 1
    assert sum(kept(u, "markers")) == count and sum(kept(u)) >= 2 * count * len(flags)
    assert ("UMREC_TRUST_SECCOMP" in done.stderr) == ("exec" in steps)


def test_a_filter_can_be_vouched_for(u):
    """This filter forbids the ring's calls, so the program's death shows that they were made."""
    program = u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread")
    env = {**os.environ, "UMREC_TRUST_SECCOMP": "1"}
    done = u.run("record", "--", program, "filter", "exec", "work", env=env, status=128 + 31)
    assert "died of SIGSYS" in done.stderr and "unset UMREC_TRUST_SECCOMP" in done.stderr


@needs_root
def test_without_proc_the_recorder_tells_that_a_ring_is_safe(u):
    program = u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread")
    assert "warning" not in u.run("record", "--", program, "no-proc", "exec", "work").stderr
    assert kept(u, "markers") == [1]


@needs_root
def test_a_child_that_a_hidden_filter_kills_is_told_of_and_the_remedy_works(u):
    command = [u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread"), "conceal", "unshare"]
    assert "warning" not in u.run("record", "--alloc", "--", *command, "fork", "work").stderr
    command += ["hidden", "fork", "work"]
    assert "ended while it was joining" in u.run("record", "--", *command).stderr
    del command[1]
    u.run("record", "--alloc", "--", "env", "-u", "UMREC_CLIENT", *command)


@pytest.mark.slow
def test_a_death_just_after_a_full_ring_is_told_of(u):
    """Whether the ring is full again in time is a race, but the warning must match its outcome."""
    program = u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread")
    command = [program, "conceal", "grow", "hidden", *["flood"] * 10]
    done = u.run("record", "--", *command)
    assert ("died of SIGSYS" in done.stderr) == (done.stdout == "31\n")


def test_markers_under_musl_go_as_text_without_a_warning(u):
    if not shutil.which("musl-gcc"):
        pytest.skip("needs musl-gcc")
    program = compiled("musl-gcc", f"-I{ROOT}/client/include", PROGRAMS / "one_marker.c")
    assert "warning" not in u.run("record", "--", program).stderr
    assert [r["name"] for r in u.script() if r["type"] == "marker"] == ["only"]


def test_markers_that_cannot_reach_the_recorder_are_told_of(u):
    program = u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread")
    assert "warning" not in u.run("record", "--", program, "close", "exec", "work").stderr
    said = u.run("record", "--", program, "close", "filter", "exec", "work").stderr
    assert "umrec.h could not reach the recorder in 1 of 2 programs" in said


@pytest.mark.parametrize("flags", [["--alloc"], []], ids=["alloc", "markers"])
def test_hooks_and_markers_stand_down_in_strict_mode(u, flags):
    program = u.compile("sandboxed.c", "sandboxed", "-O1", "-pthread")
    assert "strict mode" in u.run("record", *flags, "--", program, "work", "strict").stderr
    assert len(blocks(u)) == len(flags)
    assert sum(r["type"] == "marker" for r in u.script()) == 1


def test_stacks_of_the_programs_own_are_unwound_to_their_ends(u):
    u.run("record", "--alloc", "--", u.compile("own_stacks.c", "app", "-O2", "-g", "-pthread"))
    stacks = [[frame["sym"] for frame in r["stack"][:2]] for r in blocks(u)]
    assert stacks == [["inner", "outer"]] * 9


@pytest.mark.parametrize(
    "compiler", ["musl-gcc", "clang thread", "clang memory", "gcc thread", "gcc leak"]
)
def test_other_c_libraries_and_sanitizers(u, compiler):
    tool, *sanitizer = compiler.split()
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    flags = [f"-fsanitize={name}" for name in sanitizer]
    program = compiled(tool, "-D_GNU_SOURCE", PROGRAMS / "limited.c", "-g", "-pthread", *flags)
    steps = ["fork=1", "idle-threads=2", "churn=1500"]
    done = u.run("record", "--alloc", "--", "setarch", "-R", program, *steps)
    assert "Sanitizer" not in done.stderr and kept(u)
    # clang links a sanitizer's allocator into the executable, where no hook can precede it.
    if tool == "clang":
        assert "has its own malloc" in done.stderr
    else:
        assert [r["site"].split()[0] for r in blocks(u)] == ["churn"] * 1500


@needs_root
@pytest.mark.parametrize("clock", ["raw", "boottime", "perf"])
@pytest.mark.parametrize("shifted", ["command", "recorder"])
def test_times_are_right_in_a_time_namespace(u, clock, shifted):
    unshare = ["unshare", "-T", "--monotonic", "100000", "--boottime", "200000"]
    unshare += ["-f"] * (clock == "raw" or shifted == "recorder")
    inner, outer = (unshare, []) if shifted == "command" else ([], unshare)
    program = u.compile("unseen_free.c", "app", "-O1", "-g")
    u.run("record", "--alloc", "-k", clock, "--", *inner, program, "alias", prefix=outer)
    assert kept(u) and faults_by_site(u)["really_used"] >= 299


def faults_by_site(u):
    rows = u.rows("--sort", "site", "--top", "1000")
    return collections.Counter({(r["site"] or "?").split()[0]: r["samples"] for r in rows})


@pytest.mark.parametrize(
    "allocator, arguments",
    [
        (None, "alias"),
        (None, "handle malloc free libc.so.6"),
        (None, "deep plugin_allocate plugin_release ./plugin.so"),
        ("libjemalloc.so.2", "linked"),
        ("libjemalloc.so.2", "handle mallocx sdallocx libjemalloc.so.2"),
        ("libmimalloc.so.2", "handle mi_malloc mi_free_size libmimalloc.so.2"),
        ("libtcmalloc_minimal.so.4", "handle tc_new tc_delete_sized libtcmalloc_minimal.so.4"),
    ],
)
def test_a_block_that_is_freed_by_another_way_takes_no_faults(u, allocator, arguments):
    u.compile("unseen_free.c", "plugin.so", "-g", "-shared", "-fPIC")
    program = u.compile("unseen_free.c", "app", "-O1", "-g")
    env = {**os.environ, "LD_PRELOAD": allocator or ""}
    done = u.run("record", "--alloc", "--", program, *arguments.split(), env=env)
    assert "cannot be preloaded" not in done.stderr and "warning" not in done.stderr
    faults = faults_by_site(u)
    assert faults["plugin_allocate" if "deep" in arguments else "really_used"] >= 299
    assert faults["never_touched"] < 50  # The allocator's own pages fault during that call.


@pytest.mark.parametrize("fortify", [0, 2])
def test_a_jump_out_of_the_allocator_costs_one_counted_record(u, fortify):
    program = u.compile("interrupted.c", "app", "-O1", f"-D_FORTIFY_SOURCE={fortify}")
    u.run("record", "--alloc", "--", program, "jump")
    assert len(blocks(u)) == 100
    assert [c["source_dropped"] for c in u.stats()["clients"]] == [1]


def test_a_mapping_made_by_a_handler_that_interrupts_the_allocator_is_recorded(u):
    u.run("record", "--alloc", "--", u.compile("interrupted.c", "app", "-O1", "-g"), "return")
    sites = [r["site"].split()[0] for r in u.script() if r["type"] == "alloc"]
    assert sites.count("map_and_return") == 1 and kept(u)


def test_a_mapping_that_a_file_replaced_unseen_takes_no_faults(u):
    u.run("record", "--alloc", "--", u.compile("interrupted.c", "app", "-O1", "-g"), "replace")
    assert [s["object_kind"] for s in u.samples(*COUNTED)] == ["mmap"] + 3 * ["mapping"]


def test_a_ring_leaves_the_address_space_to_the_program(u):
    steps = "idle-threads=8 churn=100000 megabytes=90"
    u.run("record", "--alloc", "--", "prlimit", f"--as={100 << 20}", limited(u), *steps.split())
    assert max(kept(u)) > 200000


@pytest.mark.parametrize("steps", ["churn=100000 lock", "lock churn=100000 megabytes=4"])
def test_a_ring_leaves_locked_memory_to_the_program(u, steps):
    command = ["prlimit", f"--memlock={8 << 20}", limited(u), *steps.split()]
    u.run("record", "--alloc", "--", *command, **NOBODY)
    assert max(kept(u)) >= 200000


def test_a_program_that_can_make_no_ring_is_still_recorded(u):
    done = u.run("record", "--alloc", "--", "prlimit", "--fsize=0", limited(u), "churn=1000")
    assert "could not make a ring" in done.stderr and len(blocks(u)) == 1000


def test_idle_threads_hold_no_part_of_the_ring(u):
    recorder = start_waiting(u, "idle-threads=1500", "churn=1000", "wait")
    pid = command_pid(recorder)
    wait_for(lambda: ring_bytes(pid) <= 4 * os.sysconf("SC_PAGE_SIZE") + (32 << 10))
    finish(recorder, input="g")
    assert sum(kept(u)) >= 3500


@pytest.mark.threads
@pytest.mark.parametrize("how", ["fork", "clone"])
def test_children_share_a_ring_and_keep_accounts_of_their_own(u, how):
    u.run("record", "--alloc", "--", limited(u), f"{how}=20", "churn=50")
    assert kept(u).count(100) == 20
    assert set(collections.Counter((r["pid"], r["tid"]) for r in blocks(u)).values()) == {50}
    assert all(r["pid"] == r["tid"] for r in blocks(u))


@needs_root
def test_children_in_a_pid_namespace_get_their_outer_pids(u):
    u.run("record", "--alloc", "--", "unshare", "-pf", limited(u), "fork=3", "churn=10")
    pids = {r["pid"] for r in blocks(u)}
    assert len(pids) == 3 and pids <= {sample["pid"] for sample in u.samples()}


@pytest.mark.slow
def test_children_that_die_in_mid_record_do_not_use_the_ring_up(u):
    command = ["prlimit", f"--as={16 << 20}", limited(u), "die=100", "churn=1000"]
    u.run("record", "--alloc", "--", *command)
    assert len(kept(u)) > 100


def test_a_ring_is_released_at_exec(u):
    recorder = start_waiting(u, *["churn=1000", "exec"] * 5, "wait")
    links = Path(f"/proc/{recorder.pid}/fd")

    def rings():
        with contextlib.suppress(FileNotFoundError):
            return sum("umrec-ring" in os.readlink(link) for link in links.iterdir())

    wait_for(lambda: rings() == 1)
    finish(recorder, input="g")
    assert kept(u).count(2000) == 5


def test_a_ring_is_abandoned_when_the_recorder_dies(u):
    recorder, pid = grow_ring(u)
    recorder.kill()
    recorder.wait()
    go_on(recorder)
    assert ring_bytes(pid, "Pss") <= FIRST_RING_BYTES


@pytest.mark.slow
def test_a_trimmed_ring_grows_again(u):
    recorder, pid = grow_ring(u)
    wait_for(lambda: ring_bytes(pid) < FIRST_RING_BYTES / 2)
    while ring_bytes(pid) <= 2 * FIRST_RING_BYTES:
        go_on(recorder)
    finish(recorder, input="g" * 100)
    assert kept(u) == [40 * 100000]


@pytest.fixture
def small_cgroup():
    groups = Path("/proc/self/cgroup").read_text()
    old = re.search(r":memory:(.*)", groups)
    parent = Path(f"/sys/fs/cgroup/memory{old[1]}" if old else "/sys/fs/cgroup")
    group = parent / f"umrec-test-{os.getpid()}"
    try:
        group.mkdir()
        (group / ("memory.limit_in_bytes" if old else "memory.max")).write_text("96M")
        yield group
    except OSError as error:
        pytest.skip(f"this machine gives no memory cgroup: {error}")
    finally:
        if group.exists():
            wait_for(lambda: not (group / "cgroup.procs").read_text())
            group.rmdir()


@needs_root
@pytest.mark.slow
def test_busy_programs_fit_a_small_cgroup(small_cgroup, u):
    enter = ["sh", "-c", f'echo $$ >{small_cgroup}/cgroup.procs; exec "$@"', "sh"]
    steps = ["fork=8", "exec", "churn=200000"]
    u.run("record", "--alloc", "--", limited(u), *steps, prefix=enter)
    assert kept(u).count(400000) == 8


@pytest.mark.parametrize("size", ["1M", "4096", "512"])
def test_lines_survive_long_writes_and_writes_that_end_in_mid_line(u, size):
    names = [f"line {i}" for i in range(3000)]
    text = "\n".join(f"mark {name}" for name in names)
    (u.dir / "lines").write_text(" " * (-len(text) % 4096) + text)
    u.run("record", "--", "bash", "-c", f"dd if=lines bs={size} >&$UMREC_MARKER_FD")
    assert sorted(r["name"] for r in u.script() if r["type"] == "marker") == sorted(names)
