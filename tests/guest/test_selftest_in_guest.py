"""`umrec selftest` on four NUMA nodes with balancing on, and on an older kernel."""

import json


def checks_of(guest, name):
    assert guest[f"{name}.status"] == "0\n", guest[f"{name}.out"] + guest[f"{name}.err"]
    return {c["name"]: c for c in json.loads(guest[f"{name}.out"])["checks"]}


def test_it_passes_on_every_cpu_and_node(guest, cpus):
    checks = checks_of(guest, "selftest")
    for name, check in checks.items():
        needs_hardware = name.startswith(("cuda", "mem", "cycles"))
        assert check["result"] == ("skip" if needs_hardware else "pass"), check
    for name in ("faults-perf", "faults-bpf"):
        assert f"on {cpus} of {cpus} CPUs and 4 nodes" in checks[name]["detail"]


def test_an_ordinary_user_in_a_cpuset_passes_and_is_told_what_was_left_out(guest, cpus):
    checks = checks_of(guest, "selftest_cpuset")
    assert checks["faults-perf"]["result"] == checks["causes-perf"]["result"] == "pass"
    assert (
        f"on 2 of {cpus} CPUs (those that this process may use)" in checks["faults-perf"]["detail"]
    )
    assert checks["faults-bpf"]["result"] == "skip"
