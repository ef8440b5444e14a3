import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, PRODUCT, SANITIZER, Umrec
from html_page import browser, show  # noqa: F401


def install(directory, libraries):
    """Copies the programs, once for all workers, to where an unprivileged user can reach them."""
    with open(directory.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            directory.mkdir()
            directory.chmod(0o755)
            assert (libraries / "libumrec.so").exists(), f"{libraries} is not built"
            shared = [*PRODUCT.glob("libumrec*.so*"), *libraries.glob("libumrec*.so*")]
            for path in (PRODUCT / "umrec", BUILD / "tests/workload", *shared):
                shutil.copy(path, directory)
    return directory


@pytest.fixture(scope="session")
def programs(run_folder):
    return install(run_folder / "bin", PRODUCT)


@pytest.fixture(autouse=True)
def _sanitizer_reports(run_folder, monkeypatch):
    """Fails the test on a report from any process, whatever became of its status and its stderr."""
    with tempfile.TemporaryDirectory(prefix="reports-", dir=run_folder) as directory:
        os.chmod(directory, 0o777)
        for name in ("ASAN", "UBSAN", "TSAN") if SANITIZER else ():
            monkeypatch.setenv(f"{name}_OPTIONS", f"exitcode=86:log_path={directory}/report")
        yield
        reports = [path.read_text(errors="replace") for path in Path(directory).iterdir()]
    if any("SUMMARY: " in text or "runtime error" in text for text in reports):
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def u(programs, run_folder, request):
    sanitized_clients = SANITIZER and request.node.get_closest_marker("clients")
    if sanitized_clients:
        programs = install(run_folder / "sanitized-bin", BUILD / f"clients-{SANITIZER}")
    with tempfile.TemporaryDirectory(prefix="test-", dir=run_folder) as directory:
        os.chmod(directory, 0o777)
        umrec = Umrec(programs, Path(directory), sanitized_clients)
        yield umrec
        umrec.end_processes()


@pytest.fixture(params=["auto", pytest.param("perf", marks=[pytest.mark.slow, pytest.mark.asan])])
def capture(u, request):
    """Runs a test twice: through BPF where that is possible, and through perf rings."""
    u.capture = ["--capture=perf"] if request.param == "perf" else []
