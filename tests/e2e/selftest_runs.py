"""Runs `umrec selftest`, on this machine as it is or on one that misbehaves."""

import json
import os
from pathlib import Path

from harness import BUILD

FAULT_CHECKS = ["faults", "loss", "stacks", "causes"]
GPU = BUILD / "tests/cuda/gpu"


def selftest(u, *args, env=(), **options):
    """Gives the checks by name, having seen that the status fits and that nothing is left."""
    scratch = u.dir / "scratch dir"
    scratch.mkdir(exist_ok=True)
    scratch.chmod(0o777)
    env = {**os.environ, "TMPDIR": str(scratch), **dict(env)}
    done = u.run("selftest", "--json", *args, status=None, env=env, **options)
    assert done.stdout, done.stderr
    checks = json.loads(done.stdout)["checks"]
    assert all(set(c) == {"name", "result", "detail"} and c["detail"] for c in checks)
    assert done.returncode == any(c["result"] == "fail" for c in checks), done.stderr
    assert not os.listdir(scratch)
    return {c["name"]: (c["result"], c["detail"]) for c in checks}


def assert_all(checks, result, words=""):
    assert checks and all(r == result and words in detail for r, detail in checks.values()), checks


def sabotaged(how=""):
    return {"LD_PRELOAD": str(BUILD / "tests/libsabotage.so"), "SABOTAGE": how}


def wrapped(command="$^", edit="", words=""):
    """See selftest_wrapper.py."""
    wrapper = str(Path(__file__).with_name("selftest_wrapper.py"))
    settings = {"WRAPPER_COMMAND": command, "WRAPPER_EDIT": edit, "WRAPPER_WORDS": words}
    return {**sabotaged(), "SABOTAGE_WRAPPER": wrapper, **settings}


def on_double(quirks=""):
    return {"LD_LIBRARY_PATH": str(GPU), "GPU_DOUBLE": quirks}


def processes_under(folder):
    """The ids of those whose working directory is, or was, in the folder."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [int(link.parent.name)] * os.readlink(link).startswith(f"{folder}/")
        except OSError:
            continue
    return found
