"""Boots a Linux guest with four NUMA nodes under QEMU's software emulation, once."""

import base64
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("UMREC_BUILD", HERE.parents[1] / "build"))
KERNEL = Path(os.environ.get("UMREC_GUEST_KERNEL", BUILD / "deps/kernel/vmlinuz"))
CPUS = int(os.environ.get("UMREC_GUEST_CPUS", "16"))
NODES = 4

# Booting one CPU and bringing the rest online from init is many times faster.
KERNEL_FLAGS = (
    "console=ttyS0 panic=-1 mitigations=off nowatchdog rcupdate.rcu_cpu_stall_suppress=1 quiet "
    "maxcpus=1 lpj=4000000 tsc=reliable no_timer_check cryptomgr.notests"
)


def install(program, root):
    shutil.copy(program, root / "bin")
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        target = root / library.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, target)


def make_initramfs(directory):
    root = directory / "root"
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    programs = [shutil.which("busybox"), BUILD / "umrec", BUILD / "tests/workload"]
    source = HERE.parent / "programs/known_causes.c"
    build = ["gcc", "-D_GNU_SOURCE", "-O1", "-pthread", source, "-o", directory / "causes"]
    subprocess.run(build, check=True)
    programs.append(directory / "causes")
    if CPUS > 200 and shutil.which("perf"):
        programs.append(shutil.which("perf"))
    for program in programs:
        install(program, root)
    shutil.copy(BUILD / "libumrec-alloc.so", root / "bin")
    shutil.copy(HERE / "init.sh", root / "init")
    (root / "init").chmod(0o755)
    (root / "etc/passwd").write_text("root::0:0::/:/bin/sh\nuser::1000:1000::/:/bin/sh\n")
    (root / "etc/group").write_text("root::0:\nuser::1000:\n")
    pack = "chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs"
    subprocess.run(pack, shell=True, cwd=root, check=True)


def qemu_command():
    command = "qemu-system-x86_64 -M q35 -accel tcg,thread=multi -cpu max,-mtrr -m 4G"
    command += f" -smp {CPUS},sockets={NODES},cores={CPUS // NODES},threads=1"
    for i in range(NODES):
        command += f" -object memory-backend-ram,id=m{i},size=1G -numa node,nodeid={i},memdev=m{i}"
        command += f" -numa cpu,node-id={i},socket-id={i}"
    command += " -display none -monitor none -no-reboot -nic none -serial stdio"
    command += " -drive file=swap,format=raw,if=none,id=swap -device nvme,drive=swap,serial=swap"
    command += " -serial file:results -initrd initramfs"
    return [*command.split(), "-kernel", KERNEL.resolve(), "-append", KERNEL_FLAGS]


@pytest.fixture(scope="session")
def cpus():
    return CPUS


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """The files that init.sh sent back, by name."""
    if platform.machine() != "x86_64":
        pytest.skip("this machine is not x86-64")
    if not KERNEL.exists():
        pytest.skip("needs a guest kernel, which ./dev guest fetches on Debian")
    directory = tmp_path_factory.mktemp("guest")
    make_initramfs(directory)
    (directory / "swap").write_bytes(bytes(32 << 20))
    subprocess.run(
        qemu_command(), cwd=directory, stdin=subprocess.DEVNULL, timeout=600 + 8 * CPUS, check=True
    )
    archive = io.BytesIO(base64.b64decode((directory / "results").read_bytes()))
    with tarfile.open(fileobj=archive) as tar:
        return {Path(m.name).name: tar.extractfile(m).read().decode() for m in tar if m.isfile()}
