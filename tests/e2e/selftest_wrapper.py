#!/usr/bin/python3 -BS
"""Stands between the self-test and each umrec that it starts, through libsabotage.so.

WRAPPER_WORDS has pairs OLD=NEW, with commas between, which replace words of the command line.
WRAPPER_COMMAND is a pattern. If the command line has it, the Python in WRAPPER_EDIT may change each
JSON value `v` that the command prints, and `n` counts those values.
"""

import json
import os
import re
import subprocess
import sys

swaps = dict(pair.split("=", 1) for pair in os.environ.get("WRAPPER_WORDS", "").split(",") if pair)
words = [new for old in sys.argv[2:] for new in (swaps[old].split() if old in swaps else [old])]
if not re.search(os.environ.get("WRAPPER_COMMAND", "$^"), " ".join(sys.argv[2:])):
    os.execv(sys.argv[1], [sys.argv[1], *words])
done = subprocess.run([sys.argv[1], *words], stdout=subprocess.PIPE, check=False)
edit = compile(os.environ["WRAPPER_EDIT"], "edit", "exec")
for n, line in enumerate(done.stdout.splitlines()):
    names = {"v": json.loads(line), "n": n}
    exec(edit, names)
    print(json.dumps(names["v"]))
sys.exit(done.returncode)
