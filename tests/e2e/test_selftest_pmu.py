"""The checks that need a PMU. Where there is none, other samples stand in for its own."""

import json
from pathlib import Path

import pytest
from gpu import can_mount
from harness import SAMPLES, needs_plain_build, needs_samples
from selftest_runs import assert_all, selftest, wrapped

DEVICES = Path("/sys/bus/event_source/devices")
HAS_PMU = any(DEVICES.glob("cpu*")) or any(DEVICES.glob("armv*"))
needs_no_pmu = pytest.mark.skipif(HAS_PMU, reason="this machine has a PMU")
# The array's faults stand in for its loads. Their addresses and their object are real.
FAULTS_FOR_LOADS = "--mem=-e page-faults,-F1000=,known_chase=known_link"


@pytest.mark.slow
@pytest.mark.skipif(not HAS_PMU, reason="this machine has no PMU")
def test_they_do_not_fail_on_a_real_pmu(u):
    assert all(result != "fail" for result, _ in selftest(u, "cycles", "mem").values())


@needs_no_pmu
def test_without_a_pmu_they_skip_with_the_recorders_own_reason(u):
    checks = selftest(u, "cycles", "mem")
    assert_all(checks, "skip", "no PMU")
    assert checks["mem"][1] in u.run("record", "--mem", "true", status=1).stderr


def with_pmu(number):
    """A prefix under which sysfs offers mem-loads, as page faults of the PMU of that number."""
    if not can_mount():
        pytest.skip("this run cannot make a private mount namespace")
    script = f"""mount -t tmpfs none {DEVICES}; cd {DEVICES}; mkdir -p cpu/events cpu/format
        echo {number} >cpu/type; echo event=2,ldlat=3 >cpu/events/mem-loads
        echo config:0-7 >cpu/format/event; echo config1:0-15 >cpu/format/ldlat
        cd "$OLDPWD"; exec "$@" """
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]


@needs_no_pmu
def test_mem_fails_if_the_kernel_rejects_what_sysfs_offers(u):
    assert_all(selftest(u, "mem", prefix=with_pmu(4)), "fail", "mem-loads")


def mem_with(u, edit):
    edit = f"v.update(event='mem-loads', op='load', level='local DRAM', weight=300); {edit}"
    return selftest(u, "mem", env=wrapped("^script", edit, FAULTS_FOR_LOADS))


@pytest.mark.slow
@needs_plain_build
@pytest.mark.parametrize(
    ("edit", "result", "words"),
    [
        ("if n % 4 == 0: v.update(level='L3', weight=40)", "pass", "of them to DRAM"),
        ("if n > 20: v['op'] = 'store'", "fail", "loads were sampled in the pointer chase"),
        ("if n % 2: v['addr'] = '0x0'", "fail", "have an address in its array"),
        ("if n == 30: v['site'] = 'main'", "fail", "loads that are charged to the array"),
        ("v['weight'] = 4", "fail", "too fast for DRAM"),
    ],
)
def test_the_verdict_on_a_chase(u, edit, result, words):
    assert_all(mem_with(u, f"\n{edit}"), result, words)


@pytest.mark.slow
@needs_samples
def test_loads_that_a_real_xeon_served_from_its_caches_fail(u):
    loads = u.samples(SAMPLES / "pebs-ldlat-skx-112cpu.data")
    fields = json.dumps([{key: s[key] for key in ("op", "level", "weight")} for s in loads])
    checks = mem_with(u, f"v.update({fields}[n % {len(loads)}])")
    assert_all(checks, "fail", "are charged to DRAM")


@pytest.mark.slow
@needs_no_pmu
@pytest.mark.parametrize(
    ("edit", "result", "words"),
    [
        ("v['events'][0]['name'] = 'cycles'", "pass", "in the function that spun"),
        ("pass", "fail", "has a PMU, but umrec recorded cpu-clock"),
        ("v['events'][0]['name'] = 'cycles'; v['samples'] *= 3", "fail", "samples are in the"),
    ],
)
def test_the_verdict_on_cycles_with_a_timer_for_the_counter(u, edit, result, words):
    edit = f"for c in v.get('checks', []): c['ok'] = True\nif 'events' in v: {edit}"
    assert_all(selftest(u, "cycles", env=wrapped("^doctor|^stats", edit)), result, words)
