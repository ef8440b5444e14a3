"""Compiles each test program once, and again only when a file that it was made from changes."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def stamps(paths):
    return {path: os.stat(path).st_mtime_ns for path in paths if os.path.isfile(path)}


def inputs_of(command):
    """The compiler, the files on its command line, and the project's headers that they include."""
    rules = subprocess.run([*command, "-MM"], cwd=ROOT, capture_output=True, text=True, check=True)
    words = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", rules.stdout)]
    return [shutil.which(command[0]), *(str(ROOT / word) for word in [*command[1:], *words])]


def compiled(*command):
    """Gives the path of the one file that the compiler command makes. It must have no -o."""
    command = list(map(str, command))
    run_folder = os.environ["UMREC_TEST_FOLDER"]
    # A program that names a temporary file is of no use to a later run.
    temporary = any(run_folder in word for word in command)
    cache = (Path(run_folder) if temporary else ROOT / "build") / "test-programs"
    cache.mkdir(parents=True, exist_ok=True)
    program = cache / hashlib.sha256(json.dumps(command).encode()).hexdigest()[:24]
    with open(program.with_suffix(".inputs"), "a+") as inputs:
        fcntl.flock(inputs, fcntl.LOCK_EX)
        inputs.seek(0)
        known = json.loads(inputs.read() or "{}")
        if not known or known != stamps(known):
            inputs.truncate(0)
            subprocess.run([*command, "-o", program], cwd=ROOT, check=True)
            json.dump(stamps(inputs_of(command)), inputs)
    return program
