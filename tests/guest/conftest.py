"""Boots the guest with four NUMA nodes, once."""

import os
import shutil

import pytest
from emulator import BUILD, boot, build, install, make_root

CPUS = int(os.environ.get("UMREC_GUEST_CPUS", "16"))
NODES = 4


@pytest.fixture(scope="session")
def cpus():
    return CPUS


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """The files that init.sh sent back, by name."""
    directory = tmp_path_factory.mktemp("guest")
    root = make_root(directory, "init.sh")
    install(BUILD / "tests/workload", root)
    build("known_causes.c", root, "causes")
    if CPUS > 200 and shutil.which("perf"):
        install(shutil.which("perf"), root)
    shutil.copy(BUILD / "libumrec-alloc.so", root / "bin")
    return boot(directory, CPUS, NODES, node_mib=1024)
