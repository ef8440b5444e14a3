import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, Umrec


@pytest.fixture(scope="session")
def programs(run_folder):
    """Copies of the programs, in a place that an unprivileged user can reach."""
    directory = run_folder / "bin"
    with open(run_folder / "bin.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            directory.mkdir()
            directory.chmod(0o755)
            for path in (BUILD / "umrec", BUILD / "tests/workload", *BUILD.glob("libumrec*.so*")):
                shutil.copy(path, directory)
    return directory


@pytest.fixture
def u(programs, run_folder):
    with tempfile.TemporaryDirectory(prefix="test-", dir=run_folder) as directory:
        os.chmod(directory, 0o777)
        umrec = Umrec(programs, Path(directory))
        yield umrec
        umrec.end_processes()
