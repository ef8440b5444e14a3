"""Rules for every suite: which tests may run together, and which skips CI accepts."""

import fcntl
import os
import signal
import tempfile
from pathlib import Path

import pytest

# A reason that starts like this names something that no package can change.
ACCEPTED_SKIPS = ("this machine", "this kernel", "this build", "this guest", "this run")


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips",
        action="store_true",
        help="fail a test that skips for want of something that could be installed",
    )


def pytest_configure(config):
    """Makes the folder of this run. Parallel workers start later, and inherit its name."""
    if not hasattr(config, "workerinput"):
        # A background job and nohup ignore these, and every program of a test would inherit that.
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        folder = tempfile.TemporaryDirectory(prefix="umrec-")
        config.add_cleanup(folder.cleanup)
        os.chmod(folder.name, 0o755)
        os.environ["UMREC_TEST_FOLDER"] = folder.name
        # Names must not depend on what a server, or the user's cache of its files, happens to have.
        os.environ.pop("DEBUGINFOD_URLS", None)
        os.environ["DEBUGINFOD_CACHE_PATH"] = f"{folder.name}/debuginfod"


def pytest_collection_modifyitems(items):
    """Groups take longest, so they go first. Tests that run alone make others wait, so go last."""
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    items.sort(key=lambda item: bool(item.get_closest_marker("alone")))


@pytest.fixture(scope="session")
def run_folder():
    """A temporary folder that all workers share, and that any user can enter."""
    return Path(os.environ["UMREC_TEST_FOLDER"])


@pytest.fixture(autouse=True)
def _take_turn(request, run_folder):
    """A readers-writer lock. Whoever waits for it holds the queue, so nobody starves."""
    mode = fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH
    with open(run_folder / "machine.lock", "w") as machine:
        with open(run_folder / "queue.lock", "w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(machine, mode)
        yield


def refuse_skip(config, report):
    if not (config.getoption("--strict-skips") and report.skipped) or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[2].removeprefix("Skipped: ")
    if not reason.startswith(ACCEPTED_SKIPS):
        report.outcome = "failed"
        report.longrepr = (
            f"The test skipped: {reason}\nHave ./dev install what it needs. If nothing could,"
            f" start the reason with one of: {', '.join(ACCEPTED_SKIPS)}."
        )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    refuse_skip(item.config, (yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    refuse_skip(collector.config, (yield).get_result())
