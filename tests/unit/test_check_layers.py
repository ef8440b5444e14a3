"""tools/check_layers.py, on small trees that break one rule each."""

import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).resolve().parents[2] / "tools/check_layers.py"
LAYERS = "layer(base)\nlayer(read base\n      PkgConfig::libdw)\nlayer(report base read)\n"
SOUND = {
    "base/text.c": ["base/text.h"],
    "read/file/load.c": ["read/file/load.h", "read/file/scan.h", "base/text.h"],
    "read/model/model.h": ["read/file/load.h"],
    "read/timeline.c": ["read/model/model.h", "read/file/scan.h"],
    "report/query.c": ["read/timeline.h"],
    "client/core/link.c": ["base/text.h"],
    "cli/main.c": ["report/query.h"],
}


def check(root, includes):
    (root / "CMakeLists.txt").write_text(LAYERS)
    for name, headers in includes.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        lines = [f'#include "{header}"\n' for header in headers]
        (root / name).write_text("#include <stdio.h>\n" + "".join(lines))
    return subprocess.run([TOOL, root], capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    done = check(tmp_path, SOUND)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "header", "complaint"),
    [
        ("base/text.h", "read/timeline.h", "base/ may not use read/"),
        ("read/file/scan.c", "report/query.h", "read/ may not use report/"),
        ("client/core/link.h", "read/timeline.h", "client/ may not use read/"),
        ("report/query.h", "cli/flags.h", "report/ may not use cli/"),
        ("report/query.h", "tests/unit/support.h", "report/ may not use tests/"),
        ("read/file/scan.c", "read/model/model.h", "read/ has a circle"),
        ("read/file/scan.c", "read/timeline.h", "read/ has a circle"),
        ("read/file/scan.h", "read/file/load.h", "read/file/ has a circle"),
    ],
)
def test_one_wrong_include_is_named(tmp_path, source, header, complaint):
    done = check(tmp_path, {**SOUND, source: [header]})
    assert done.returncode == 1
    assert complaint in done.stderr and f"{source} includes {header}" in done.stderr


def test_a_long_circle_is_shown_step_by_step(tmp_path):
    circle = {"base/a.c": ["base/b.h"], "base/b.h": ["base/c.h"], "base/c.c": ["base/a.h"]}
    title, *steps = check(tmp_path, circle).stderr.splitlines()
    assert title == "base/ has a circle:" and len(steps) == 3
    for step, following in zip(steps, [*steps[1:], steps[0]]):
        assert Path(step.split()[2]).stem == Path(following.split()[0]).stem
