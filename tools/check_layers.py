#!/usr/bin/python3
"""Checks every #include of the product against its layers.

A top-level folder may use only those that its layer() line in CMakeLists.txt names. Inside any
folder, the subfolders and modules (a .c file with its header) must not use each other in a circle.
"""

from __future__ import annotations

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# The code that runs inside other programs is built apart, so it has no layer() line.
CLIENT_USES = {"base", "ringbuf", "events", "format"}


def read_layers(root: Path) -> dict[str, set[str]]:
    lines = re.findall(r"^layer\(([^)]*)\)", (root / "CMakeLists.txt").read_text(), re.MULTILINE)
    layers = {name: set(uses) for name, *uses in map(str.split, lines)}
    return {**layers, "client": CLIENT_USES, "cli": set(layers)}


def includes(root: Path, layer: str) -> Iterator[tuple[Path, Path]]:
    for source in sorted((root / layer).rglob("*.[ch]")):
        for header in re.findall(r'^#include "([^"]+)"', source.read_text(), re.MULTILINE):
            yield source.relative_to(root), Path(header)


def problems(root: Path) -> Iterator[str]:
    # For each folder: which of its entries use which others, and one include that shows it.
    uses: dict[Path, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for layer, allowed in read_layers(root).items():
        for source, header in includes(root, layer):
            if header.parts[0] not in {layer, *allowed}:
                yield f"{source} includes {header}, but {layer}/ may not use {header.parts[0]}/"
            user, used = source.with_suffix("").parts, header.with_suffix("").parts
            for depth, (a, b) in enumerate(zip(user, used)):
                if a != b:
                    uses[Path(*user[:depth])][a][b] = f"{source} includes {header}"
                    break
    for folder, graph in uses.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            steps = "".join(f"\n  {graph[a][b]}" for a, b in zip(circle, circle[1:]))
            yield f"{folder}/ has a circle:{steps}"


def main() -> int:
    found = list(problems(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
