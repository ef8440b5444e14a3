"""Boots a Linux guest with NUMA nodes under QEMU's software emulation."""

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

# Booting one CPU and bringing the rest online from init is many times faster.
KERNEL_FLAGS = (
    "console=ttyS0 panic=-1 mitigations=off nowatchdog rcupdate.rcu_cpu_stall_suppress=1 quiet "
    "maxcpus=1 lpj=4000000 tsc=reliable no_timer_check cryptomgr.notests"
)


def install(program, root, folder="/bin"):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    libraries = [(path, Path(path).parent) for path in re.findall(r"(/\S+) \(0x", listing)]
    for file, place in [(program, Path(folder)), *libraries]:
        target = root / place.relative_to("/")
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)


def build(source, root, name):
    flags = ["-D_GNU_SOURCE", "-O1", "-pthread", "-o", root.parent / name]
    subprocess.run(["gcc", HERE.parent / "programs" / source, *flags], check=True)
    install(root.parent / name, root)


def make_root(directory, init):
    """Gives the folder that becomes the guest's files. It has umrec, and runs the script `init`."""
    if platform.machine() != "x86_64":
        pytest.skip("this machine is not x86-64")
    if not KERNEL.exists():
        pytest.skip("needs a guest kernel, which ./dev guest fetches on Debian")
    root = directory / "root"
    for name in ("dev", "etc", "proc", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    install(shutil.which("busybox"), root)
    install(BUILD / "umrec", root)
    build("hold_events.c", root, "hold_events")
    shutil.copy(HERE / init, root / "init")
    (root / "init").chmod(0o755)
    (root / "etc/passwd").write_text("root::0:0::/:/bin/sh\nuser::1000:1000::/:/bin/sh\n")
    (root / "etc/group").write_text("root::0:\nuser::1000:\n")
    return root


def qemu_command(cpus, nodes, node_mib):
    command = "qemu-system-x86_64 -M q35 -accel tcg,thread=multi -cpu max,-mtrr"
    command += f" -m {nodes * node_mib}M"
    command += f" -smp {cpus},sockets={nodes},cores={cpus // nodes},threads=1"
    for i in range(nodes):
        command += f" -object memory-backend-ram,id=m{i},size={node_mib}M"
        command += f" -numa node,nodeid={i},memdev=m{i} -numa cpu,node-id={i},socket-id={i}"
    command += " -display none -monitor none -no-reboot -nic none -serial stdio"
    command += " -drive file=swap,format=raw,if=none,id=swap -device nvme,drive=swap,serial=swap"
    command += " -serial file:results -initrd initramfs"
    return [*command.split(), "-kernel", KERNEL.resolve(), "-append", KERNEL_FLAGS]


def boot(directory, cpus, nodes, node_mib):
    """Runs the guest of make_root(), and gives the files that it sent back, by name."""
    pack = "chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs"
    subprocess.run(pack, shell=True, cwd=directory / "root", check=True)
    (directory / "swap").write_bytes(bytes(32 << 20))
    command = qemu_command(cpus, nodes, node_mib)
    subprocess.run(
        command, cwd=directory, stdin=subprocess.DEVNULL, timeout=600 + 8 * cpus, check=True
    )
    archive = io.BytesIO(base64.b64decode((directory / "results").read_bytes()))
    with tarfile.open(fileobj=archive) as tar:
        return {Path(m.name).name: tar.extractfile(m).read().decode() for m in tar if m.isfile()}
