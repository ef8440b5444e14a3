"""The causes that need swap or NUMA balancing, which only the guest may switch on."""

import json

FIRST_ROUND = 1024


def causes_of(guest, name):
    assert guest[f"{name}.status"] == "0\n", guest[f"{name}.err"]
    rows = json.loads(guest[f"{name}.report"])["rows"]
    first = {r["cause"] for r in rows if r["sym"] == "first_touch"}
    assert first == {"first touch"}
    return {r["cause"]: r for r in rows if r["sym"] == "again"}


def test_pages_that_come_back_from_swap(guest):
    causes = causes_of(guest, "swap")
    assert causes["swap"]["samples"] == causes["swap"]["major"] > 500
    assert causes.keys() <= {"swap", "unknown"}
    finding = json.loads(guest["swap.overview"])["findings"][0]
    assert finding["id"] == "swap" and "limit is 8 MiB" in finding["summary"]


def test_numa_hints(guest):
    causes = causes_of(guest, "hints")
    assert causes["numa hint"]["samples"] > FIRST_ROUND / 2
    # A page's first hint could as well be a write to a page that had only been read.
    assert causes.keys() <= {"numa hint", "unknown"}
    assert causes["unknown"]["samples"] <= FIRST_ROUND
