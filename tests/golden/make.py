"""Makes the golden recordings that are missing, and notes how this build reads them.

    sudo /usr/bin/python3 -B tests/golden/make.py

A recording that exists is never made again: it stands for the files that people already have. To
note its reading anew, after a deliberate change to a view, remove its .json.gz and run this.

It records in namespaces of its own, on a tmpfs over /opt, and with copies of the C library there.
So a recording names nothing of the machine that made it, and no file of one that reads it.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))

import gpu  # noqa: E402
import reference_reader as ref  # noqa: E402
from harness import BUILD, ROOT  # noqa: E402
from test_golden import reading_of  # noqa: E402

STAGE = Path("/opt/umrec")
CONTROL = "--control fifo:ctl,ack"
OWN_NAMES = {"scenes", "helper", "child", "ld.so", "umrec", "umrec-cupti"}
RECIPES = {
    "faults": "--all-user ./scenes family",
    "frame-pointers": "--all-user -g ./scenes family",
    "stack-dumps": "--all-user --call-graph dwarf,1024 ./scenes family",
    "zstd": "--all-user -z -g --data-page-size -W -P ./scenes family",
    "populated": "--populated ./scenes family",
    "loss": "--all-user -m 1 -e page-faults ./scenes loss",
    "unfinished": "--all-user ./scenes unfinished",
    "allocations": "--all-user --alloc ./scenes allocations",
    "markers": "--all-user ./scenes markers",
    "cuda": "--all-user --cuda ./ld.so ./puppet",
    "tracepoints": "--sched -e sched:sched_process_fork,sched:sched_process_exit ./scenes family",
    "pauses": f"--all-user {CONTROL} ./scenes pauses",
    "later-part": f"--all-user --alloc --switch-output {CONTROL} ./scenes parts",
    "flight": f"--all-user --alloc --flight-recorder 1h {CONTROL} ./scenes parts",
    "bpf-stacks": "--all-user --capture bpf --stacks ./scenes family",
    "perf-stacks": "--all-user --capture perf --stacks ./scenes family",
    "packed": "--all-user --call-graph dwarf,1024 ./scenes family",
}


def run(*command, **options):
    options.setdefault("check", True)
    return subprocess.run(list(map(str, command)), text=True, **options)


def copy_libraries(program):
    for line in run("ldd", program, capture_output=True).stdout.splitlines():
        if found := re.search(r"(\S+ => )?(/\S+) \(", line):
            name = found[1].split()[0] if found[1] else "ld.so"
            if not (STAGE / name).exists():
                run("strip", "--strip-debug", "-R", ".gnu_debuglink", "-o", STAGE / name, found[2])


def copy_real_cupti():
    """The double opens it by a path that was compiled in."""
    real, double = gpu.build_setting("UMREC_CUPTI_LIBRARY"), STAGE / "libcupti.so.13"
    copy = Path(shutil.copy(real, STAGE / "cupti"))
    double.write_bytes(
        double.read_bytes().replace(real.encode(), bytes(copy).ljust(len(real), b"\0"))
    )
    copy_libraries(copy)


def set_stage():
    run("mount", "-t", "tmpfs", "none", "/opt")
    run("hostname", "golden")
    STAGE.mkdir()
    os.chdir(STAGE)
    Path("boot_id").write_text("00000000-0000-0000-0000-000000000000\n")
    run("mount", "--bind", "boot_id", "/proc/sys/kernel/random/boot_id")
    libraries = (BUILD / "libumrec.so.1", *BUILD.glob("libumrec-*.so"))
    for program in (BUILD / "umrec", gpu.PUPPET, *libraries):
        run("strip", "--strip-debug", "-o", program.name, program)
    copy_libraries(gpu.PUPPET)
    copy_real_cupti()
    unwinder = run("gcc", "-print-file-name=libgcc_s.so.1", capture_output=True).stdout.strip()
    shutil.copy(unwinder, STAGE)
    cc = ["gcc", "-D_GNU_SOURCE", f"-ffile-prefix-map={ROOT}=.", f"-I{ROOT}/client/include"]
    run(*cc, "-shared", "-fPIC", HERE / "plain_uname.c", "-o", "plain_uname.so")
    linking = ["libumrec.so.1", f"-Wl,--dynamic-linker={STAGE}/ld.so,-rpath={STAGE}"]
    run(*cc, "-O1", "-g", "-fno-omit-frame-pointer", HERE / "scenes.c", *linking, "-o", "scenes")
    os.mkfifo("ctl")
    os.mkfifo("ack")


def record(name):
    for old in STAGE.glob("umrec.data*"):
        old.unlink()
    # A name that needs no demangler, which a reading machine may lack.
    script = "\n".join(gpu.ping_pong()).replace("_Z5relaxPfi", "relax") + "\n"
    command = ["env", "-i", f"LD_LIBRARY_PATH={STAGE}", "LD_PRELOAD=./plain_uname.so"]
    command += ["./umrec", "record", "-q"]
    run(
        *command,
        *RECIPES[name].split(),
        input=script,
        stdout=subprocess.DEVNULL,
        check=name != "unfinished",
    )
    if name == "packed":
        run("./umrec", "pack")
    return max(STAGE.glob("umrec.data.[0-9]*")) if name == "later-part" else STAGE / "umrec.data"


def strangers_in(path):
    """Paths outside the stage, and the names of other tasks."""
    data = path.read_bytes()
    texts = [column for chunk in ref.chunks(data) for column in chunk.columns]
    texts += [sample.get(ref.STACK_USER, b"") for sample in ref.read_samples(data)]
    tops = b"|".join(re.escape(top.name.encode()) for top in Path("/").iterdir())
    paths = {p for text in texts for p in re.findall(rb"(?<![\w./])/(?:%s)/[ -~]*" % tops, text)}
    script = run("./umrec", "script", "--json", path, capture_output=True).stdout
    names = set(re.findall(r'comm":\s*"([^"]*)"', script)) - OWN_NAMES
    return {p for p in paths if not p.startswith(bytes(STAGE))} | names


def make(name):
    # A task of the recording may happen to wake another program's.
    for _ in range(10):
        path = record(name)
        if not (strangers := strangers_in(path)):
            return shutil.copyfile(path, HERE / f"{name}.data")
    sys.exit(f"{name} would give away {strangers}")


def main():
    missing = [name for name in RECIPES if not (HERE / f"{name}.data").exists()]
    if sys.argv[1:] == ["--staged"]:
        set_stage()
        for name in missing:
            make(name)
        return
    if missing:
        run("unshare", "--uts", "--mount", sys.executable, "-B", __file__, "--staged")
    for name in RECIPES:
        if not (noted := HERE / f"{name}.json.gz").exists():
            text = json.dumps(reading_of(BUILD / "umrec", name), indent=1)
            noted.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
