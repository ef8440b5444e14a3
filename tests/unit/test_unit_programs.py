"""Runs each cmocka program as one test, so that one command selects among all tests."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("UMREC_BUILD", HERE.parents[1] / "build")).resolve()


def case(source):
    has_threads = "pthread_create" in source.read_text()
    return pytest.param(source.stem, marks=[pytest.mark.threads] * has_threads)


@pytest.mark.parametrize("name", [case(source) for source in sorted(HERE.glob("test_*.c"))])
def test_program(name):
    subprocess.run([BUILD / "tests" / name], cwd=BUILD / "tests", timeout=600, check=True)
