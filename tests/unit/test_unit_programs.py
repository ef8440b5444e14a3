"""Runs each cmocka program as one test, so that one command selects among all tests."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("UMREC_BUILD", HERE.parents[1] / "build")).resolve()


@pytest.mark.threads
@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("test_*.c")))
def test_program(name):
    subprocess.run([BUILD / "tests" / name], cwd=BUILD / "tests", timeout=600, check=True)
