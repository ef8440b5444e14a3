"""The self-test passes here, skips for true reasons, and fails when something is wrong."""

import json
import os
import shutil
import signal
import struct
import tarfile
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CPUS,
    NOBODY,
    finish,
    needs_bpf,
    needs_paranoid_2,
    needs_plain_build,
    needs_root,
    needs_two_cpus,
    wait_for,
)
from selftest_runs import FAULT_CHECKS, assert_all, processes_under, sabotaged, selftest, wrapped

PERF_CHECKS = [f"{name}-perf" for name in FAULT_CHECKS]
HANGS = wrapped("^record", "import subprocess; subprocess.run(['sleep', '600'])")


@needs_bpf
@needs_plain_build
def test_root_passes_every_check_of_faults_and_gets_an_archive(u):
    bystander = u.spawn("sh", "-c", "while sleep 0.1; do :; done", "a-bystander")
    checks = selftest(u, "perf", "bpf", "alloc", "-o", "report.tar.gz", env={"SECRET": "a-secret"})
    assert len(checks) == 9
    assert_all(checks, "pass")
    assert f"all {32 * len(CPUS):,} faults" in checks["faults-bpf"][1]
    with tarfile.open(u.dir / "report.tar.gz", "r:gz") as tar:
        files = {m.name.removeprefix("umrec-selftest/"): tar.extractfile(m).read() for m in tar}
    saved = json.loads(files["results.json"])["checks"]
    assert {c["name"]: (c["result"], c["detail"]) for c in saved} == checks
    assert b"$ umrec record -o alloc.data --alloc" in files["commands.txt"]
    assert not any(b"a-bystander" in data or b"a-secret" in data for data in files.values())
    assert {name for name in files if name.endswith(".data")} == {f"{c}.data" for c in checks}
    for name in ("stacks-perf", "stacks-bpf", "alloc"):
        (u.dir / "umrec.data").write_bytes(files[f"{name}.data"])
        records = u.script()
        pids = {r["pid"] for r in records if "pid" in r}
        assert len(pids) == 1 and bystander.pid not in pids
        assert not any(r.get("stack_bytes") for r in records)


@needs_root
@needs_paranoid_2
@needs_plain_build
def test_an_ordinary_user_passes_without_bpf(u):
    checks = selftest(u, "perf,BPF", "-o", "report.tar", **NOBODY)
    assert_all({name: checks.pop(name) for name in PERF_CHECKS}, "pass")
    assert_all(checks, "skip", "BPF needs root")
    with tarfile.open(u.dir / "report.tar", "r:") as tar:
        assert {m.uid for m in tar} == {0}


def test_the_text_has_a_line_for_each_check_and_a_sum(u):
    lines = u.run("selftest", "faults-perf", "cuda-managed").stdout.splitlines()
    assert lines[0].startswith("pass  faults-perf") and "only under --managed" in lines[1]
    assert lines[3].startswith("1 passed, 0 failed and 1 skipped")
    assert "Nothing was checked" in u.run("selftest", "managed").stdout


@needs_two_cpus
def test_it_stays_on_the_cpus_that_it_was_given(u):
    checks = selftest(u, "faults-perf", prefix=["taskset", "-c", str(CPUS[-1])])
    assert_all(checks, "pass", "all 32 faults are on their page, CPU and node, on 1 of")


@needs_bpf
@needs_plain_build
def test_a_kernel_without_bpf_is_a_reason_to_skip(u):
    assert_all(selftest(u, "bpf", env=sabotaged("no-bpf")), "skip", "Function not implemented")


def test_a_sandbox_without_perf_events_is_a_reason_to_skip(u):
    sandbox = [u.compile("without_perf.c", "without_perf"), "38"]
    checks = selftest(u, "perf", "bpf", "alloc", "cycles", prefix=sandbox)
    assert_all(checks, "skip", "no perf events")


@needs_plain_build
def test_an_older_kernel_passes_with_what_it_can_know(u):
    checks = selftest(u, "perf", env={"LD_PRELOAD": str(BUILD / "tests/libold_kernel.so")})
    assert_all(checks, "pass")
    assert "no page sizes" in checks["causes-perf"][1]


@pytest.mark.slow
@needs_bpf
@pytest.mark.parametrize(
    ("sabotage", "names", "words"),
    [
        ("skips-faults", ["perf", "bpf", "alloc"], "umrec"),
        ("keeps-pages", ["loss"], "faults are missing, but umrec counts only"),
        ("keeps-pages", ["causes"], "faults of the cause 'refault': expected 16, but umrec gave 0"),
        (
            "hides-callers",
            ["stacks-perf,stacks-bpf"],
            "'known_write known_compare [cut]' in place of",
        ),
    ],
)
def test_the_checks_fail_on_a_machine_that_misbehaves(u, sabotage, names, words):
    assert_all(selftest(u, *names, env=sabotaged(sabotage)), "fail", words)


ROW = "v['rows'][0]"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command", "edit", "words"),
    [
        ("faults-perf", "^report", f"{ROW}['cpu'] += 1", "the CPU of the fault on page"),
        ("faults-perf", "^report", f"{ROW}['node'] += 1", "the node of the fault"),
        ("faults-perf", "^report", f"{ROW}['samples'] = 2", "expected 1, but umrec gave 2"),
        ("faults-perf", "^report", f"{ROW}['completed'] = 0", "with a latency"),
        ("faults-perf", "^report", "v['rows'].pop()", "pages that faulted"),
        ("faults-perf", "^stats", "v['per_cpu'][0]['events'][0]['counted'] += 1", "lost on CPU"),
        ("faults-perf", "^stats", "v['lost_samples'] = 3", "3 samples were lost"),
        ("faults-perf", "^stats", "v['complete'] = False", "unfinished or damaged"),
        ("faults-perf", "^stats", "v['capture'] = 'bpf'", "used the capture 'bpf'"),
        ("faults-perf", "^report", "raise SystemExit('it broke')", "status 1. it broke"),
        ("faults-perf", "^report", "print('{'); raise SystemExit", "no valid JSON"),
        ("loss-perf", "^stats", "v['gaps'] = []", "lost samples that lie in a gap"),
        ("loss-perf", "^report", "v['lost_samples'] = 0", "lost samples in the report"),
        ("loss-perf", "^report", "v['rows'] = [{'samples': 20480}]", "cannot have kept"),
        ("loss-perf", "^report", "v['rows'] = [{'samples': 999}]", "lower bound"),
        ("stacks-perf", "^script", "v['stack'] = [{'sym': '[no stack]'}]", "gave up 32 of 32"),
        ("stacks-perf", "^script", "v.get('stack', []).reverse()", "in place of"),
        ("causes-perf", "^script", "v['cause'] = 'unknown'", "'first touch' was given 'unknown'"),
        ("alloc", "--sort site", "v['rows'].pop()", "the block that took its place"),
        ("alloc", "--heap", "for r in v['rows']: r['leaked_bytes'] = 0", "block that was kept"),
        ("alloc", "--heap", "for r in v['rows']: r['temporary'] = 0", "temporary blocks"),
    ],
)
def test_one_wrong_figure_fails_its_check(u, name, command, edit, words):
    assert_all(selftest(u, name, env=wrapped(command, edit)), "fail", words)


@needs_plain_build
def test_a_check_that_hangs_fails_at_its_limit_and_the_next_one_runs(u):
    checks = selftest(u, "--time-limit=1500ms", "faults-perf", "managed", env=HANGS)
    assert checks["faults-perf"][0] == "fail" and "time limit of 1.5" in checks["faults-perf"][1]
    assert checks["cuda-managed"][0] == "skip" and not processes_under(u.dir)


@needs_plain_build
def test_the_checks_that_are_left_after_two_minutes_skip(u):
    edit = f"import time; open('{u.dir}/late', 'w'); time.sleep(600)"
    checks = selftest(u, env={**wrapped("^record", edit), "SABOTAGE": "late"})
    assert "time limit of 20" in checks.pop("faults-perf")[1] and len(checks) == 20
    assert_all(checks, "skip", "the two minutes are over")


@pytest.mark.slow
def test_the_tour_of_1024_cpus_is_judged_within_the_usual_limit(u):
    """The program believes in that many CPUs, and the report is made to agree with it."""
    edit = "for i, r in enumerate(sorted(v['rows'], key=lambda r: r['page'])): r['cpu'] = i // 32"
    env = {**wrapped("^report", edit), "SABOTAGE": "many-cpus"}
    assert_all(selftest(u, "faults-perf", env=env), "pass", "all 32,768 faults")


@needs_bpf
@needs_plain_build
def test_a_umrec_with_file_capabilities_passes(u):
    if os.statvfs(u.dir).f_flag & os.ST_NOSUID:
        pytest.skip("this machine ignores capabilities in its temporary folder")
    shutil.copy(Path(u.path).with_name("libumrec-alloc.so"), u.dir)
    u.path = shutil.copy(u.path, u.dir)
    cap_perfmon_and_bpf = struct.pack("<5I", 0x02000001, 0, 0, 0b11 << 6, 0)
    os.setxattr(u.path, "security.capability", cap_perfmon_and_bpf)
    assert_all(selftest(u, "--dir", u.dir, "alloc", "loss-perf", **NOBODY), "pass")


@needs_plain_build
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_process_and_no_file(u, number):
    flags = ["--dir", u.dir, "-o", "report.tgz", "--time-limit=10min"]
    process = u.start("selftest", *flags, env={**os.environ, **HANGS})
    wait_for(lambda: list(u.dir.glob("*/faults-perf.data")) and len(processes_under(u.dir)) > 1)
    os.killpg(process.pid, number)
    finish(process, -number)
    assert not os.listdir(u.dir) and not processes_under(u.dir)


def test_a_closed_pipe_leaves_no_file(u):
    reader, writer = os.pipe()
    os.close(reader)
    u.run("selftest", "--dir", u.dir, "managed", stdout=writer, status=-signal.SIGPIPE)
    os.close(writer)
    assert not os.listdir(u.dir)


def test_a_full_disk_is_an_error_and_no_half_archive(u):
    done = u.run("selftest", "managed", "-o", "/dev/full", status=1)
    assert "/dev/full" in done.stderr and "wrote" not in done.stderr


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        ("selftest aloc", 2, "Did you mean alloc?"),
        ("selftest --time-limit soon", 2, "bad --time-limit"),
        ("selftest -o report.zip", 2, ".tar.gz"),
        ("selftest -o -", 2, "a file's name"),
        ("selftest -o missing/report.tgz", 1, "missing"),
        ("selftest --dir missing", 1, "Choose another place"),
        ("workload selftest flood", 2, "must be `umrec record`"),
    ],
)
def test_bad_input_is_refused_before_any_check(u, args, status, words):
    done = u.run(*args.split(), status=status)
    assert words in done.stderr and "pass" not in done.stdout and not os.listdir(u.dir)
