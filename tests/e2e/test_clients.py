"""A client is not trusted, and does not depend on its recorder."""

import signal

import pytest
from harness import ROOT, assert_balanced, finish, proc_field, wait_for

RING = [f"-I{ROOT}", *(ROOT / f"ringbuf/{n}.c" for n in ("client_ring", "handover", "process"))]


def markers(u, name):
    return [r for r in u.script() if r["type"] == "marker" and r["name"] == name]


def start_flood(u, count):
    recorder = u.start("record", "--", u.compile("markers.c", "app", "-O2"), "flood", count)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def flood(recorder):
    recorder.stdin.write("g")
    recorder.stdin.flush()
    assert recorder.stdout.readline() == "flooded\n"


@pytest.mark.parametrize(
    "how", ["scribble", pytest.param("lie", marks=[pytest.mark.slow, pytest.mark.asan]), "shrink"]
)
def test_rubbish_harms_neither_the_recorder_nor_any_view(u, how):
    hostile, sound = u.compile("hostile.c", "hostile", *RING), u.compile("markers.c", "sound")
    done = u.run("record", "--", "sh", "-c", f"{hostile} {how} && {sound}")
    stats = u.stats()
    assert_balanced(stats)
    assert "records were lost" in done.stderr
    assert any(c["invalid"] or c["invalid_timestamps"] for c in stats["clients"])
    assert len(markers(u, "ready")) == 1
    for view in ("report", "report --sort site,marker", "report --um", "script", "stats"):
        u.run(*view.split(), status=None if "--um" in view else 0, text=False)
    for name in ("x.pftrace", "x.sqlite", "x.html", "x.folded"):
        u.run("export", "-o", name)
    u.run("pack", "-o", "packed")


def test_death_in_mid_record_costs_that_record_alone(u):
    u.run("record", "--", u.compile("hostile.c", "hostile", *RING), "die", status=137)
    (client,) = u.stats()["clients"]
    assert (client["records"], client["invalid"]) == (100, 0) and len(markers(u, "sound")) == 100


@pytest.mark.threads
@pytest.mark.clients
def test_what_a_killed_client_wrote_survives(u):
    recorder = start_flood(u, 200000)
    flood(recorder)
    finish(recorder, input="k", status=137)
    assert [(c["records"], c["dropped"]) for c in u.stats()["clients"]] == [(200000, 0)]


def test_a_flood_never_hangs_and_its_drops_are_dated(u):
    recorder = start_flood(u, 5000000)
    recorder.send_signal(signal.SIGSTOP)
    wait_for(lambda: proc_field(recorder.pid, "State") == "T")
    flood(recorder)
    recorder.send_signal(signal.SIGCONT)
    assert "dropped by a full ring" in finish(recorder)[1]
    stats = u.stats()
    assert_balanced(stats)
    (client,) = stats["clients"]
    assert client["dropped"] > 0 and client["records"] + client["dropped"] == 5000000
    (gap,) = client["gaps"]
    assert 0 < gap["start"] < gap["end"] <= stats["elapsed_ns"] and gap["lost"] == client["dropped"]


def test_a_client_runs_on_when_the_recorder_dies(u):
    recorder = start_flood(u, 5000000)
    recorder.kill()
    recorder.wait()
    flood(recorder)
