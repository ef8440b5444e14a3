#!/usr/bin/env python3
"""Draws docs/performance.svg from the output of `umrec bench --suite --json`.

usage: tools/plot.py < suite.json > docs/performance.svg
"""

import json
import sys
from html import escape
from typing import Any

PANELS = [
    ("added_ns", "time added to the program, ms"),
    ("cpu_ns_per_sample", "recorder CPU, ns per sample"),
    ("bytes_per_sample", "bytes per sample"),
]
COLOURS = {
    "umrec": "#1f6feb",
    "umrec -z": "#79b8ff",
    "umrec --stacks": "#2da44e",
    "perf tuned": "#8b949e",
}
LABEL_WIDTH, PANEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 110, 260, 180, 20


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bars(rows: list[dict[str, Any]], top: int) -> list[str]:
    """Each workload has its own scale. The thin line is the range of the runs."""
    shapes = [text(10, top + ROW_HEIGHT * i + 13, row["recorder"]) for i, row in enumerate(rows)]
    for panel, (metric, _) in enumerate(PANELS):
        left = LABEL_WIDTH + panel * PANEL_WIDTH
        unit = 1e6 if metric == "added_ns" else 1
        scale = BAR_WIDTH * unit / max(row[metric]["max"] for row in rows)
        for i, row in enumerate(rows):
            y = top + ROW_HEIGHT * i
            figure = {key: max(value, 0) / unit for key, value in row[metric].items()}
            low, middle, high = (scale * figure[key] for key in ("min", "median", "max"))
            label = f"{figure['median']:,.{0 if figure['median'] >= 20 else 1}f}"
            shapes += [
                f'<rect x="{left}" y="{y}" width="{middle:.1f}" height="16" '
                f'fill="{COLOURS[row["recorder"]]}"/>',
                f'<path d="M{left + low:.1f} {y + 8}H{left + high:.1f}" stroke="#24292f"/>',
                text(left + high + 6, y + 13, label),
            ]
    return shapes


def main() -> None:
    bold = 'font-weight="bold"'
    shapes = [
        text(LABEL_WIDTH + i * PANEL_WIDTH, 22, title, bold) for i, (_, title) in enumerate(PANELS)
    ]
    top = 36
    for experiment in json.load(sys.stdin)["experiments"]:
        rows = [r for r in experiment["rows"] if r["recorder"] in COLOURS and not r["failure"]]
        has_peer = any(row["recorder"] == "perf tuned" for row in rows)
        if not has_peer or "page-faults" not in experiment["flags"]:
            continue
        stacks = ", with stacks" if "dwarf" in experiment["flags"] else ", no stacks"
        stacks += ", the default events" if "minor-faults" in experiment["flags"] else ""
        shapes += [text(10, top + 14, experiment["title"] + stacks, bold), *bars(rows, top + 22)]
        top += 34 + ROW_HEIGHT * len(rows)
    width = LABEL_WIDTH + len(PANELS) * PANEL_WIDTH - 30
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}"', end=" ")
    print('font-family="sans-serif" font-size="13" fill="#24292f">')
    print('<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
