import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, Umrec


@pytest.fixture(scope="session")
def programs():
    """Copies of the programs, in a place that an unprivileged user can reach."""
    with tempfile.TemporaryDirectory(prefix="umrec-bin-") as directory:
        os.chmod(directory, 0o755)
        for path in (BUILD / "umrec", BUILD / "tests/workload", *BUILD.glob("libumrec*.so*")):
            shutil.copy(path, directory)
        yield Path(directory)


@pytest.fixture
def u(programs):
    with tempfile.TemporaryDirectory(prefix="umrec-test-") as directory:
        os.chmod(directory, 0o777)
        umrec = Umrec(programs, Path(directory))
        yield umrec
        umrec.end_processes()
