"""A real, older kernel with many CPUs. Emulation shows correctness at this size, never speed."""

import collections
import json
import re

import pytest

NODES = 4


def stats_of(guest, name):
    if f"{name}.status" not in guest:
        pytest.skip(f"this guest's size leaves out '{name}'")
    assert guest[f"{name}.status"] == "0\n", guest[f"{name}.err"]
    stats = json.loads(guest[f"{name}.json"])
    assert stats["complete"]
    return stats


def assert_every_cpu_balances(stats, cpus, least=100):
    assert [cpu["cpu"] for cpu in stats["per_cpu"]] == list(range(cpus))
    for cpu in stats["per_cpu"]:
        assert cpu["events"][0]["samples"] >= least, cpu
        for event in cpu["events"]:
            assert event["counted"] == event["samples"] and event["lost"] == 0, cpu


def cpus_in(text):
    ends = [[int(n) for n in part.split("-")] for part in text.split(",")]
    return [cpu for end in ends for cpu in range(end[0], end[-1] + 1)]


def reader_affinities(output):
    found = re.findall(r"Name:\tumrec-rd\d+\nCpus_allowed_list:\t(\S+)", output)
    return sorted(map(cpus_in, found))


@pytest.mark.parametrize(("name", "readers"), [("default", None), ("numa", NODES), ("counted", 6)])
def test_the_ledger_balances_and_everything_is_on_its_node(guest, cpus, name, readers):
    stats = stats_of(guest, name)
    assert stats["threads"] == (readers or cpus) and stats["writer"] == "io_uring"
    assert_every_cpu_balances(stats, cpus)
    groups = collections.defaultdict(list)
    for cpu in stats["per_cpu"]:
        reader = stats["readers"][cpu["reader"]]
        assert cpu["cpu"] // (cpus // NODES) == cpu["node"]
        assert reader["node"] == reader["buffer_node"] == cpu["node"]
        groups[cpu["reader"]].append(cpu["cpu"])
    assert reader_affinities(guest[f"{name}.out"]) == sorted(groups.values())
    print(
        f"\n{name}: {stats['threads']} readers, {stats['samples']} samples, none lost,"
        f" {stats['recorder_rss_bytes'] >> 10} KiB resident"
    )


def test_the_text_stays_short(guest):
    assert 10 < len(guest["default.txt"].splitlines()) < 25


def test_a_soft_descriptor_limit_is_raised_for_the_recorder_alone(guest, cpus):
    assert guest["default.out"].endswith("\n1024\n")
    assert_every_cpu_balances(stats_of(guest, "soft"), cpus)


def test_a_hard_limit_of_1024_descriptors_is_enough(guest, cpus):
    stats = stats_of(guest, "hard")
    assert stats["threads"] == cpus
    assert_every_cpu_balances(stats, cpus)


def test_perf_fails_under_that_limit(guest):
    if "perf.status" not in guest:
        pytest.skip("this guest has no perf, which it gets with more than 200 CPUs")
    assert guest["perf.status"] != "0\n" and "Failed to" in guest["perf.err"]
    print("\nperf: " + guest["perf.err"].strip())


def test_an_ordinary_user_records_under_the_default_lock_limit(guest, cpus):
    stats = stats_of(guest, "user")
    assert guest["user.out"] == "8192\n" and stats["events"][0]["user_only"]
    assert_every_cpu_balances(stats, cpus)
    print(f"\nuser: rings of {stats['ring_bytes'] >> 10} KiB, {stats['writer']}")


def test_samples_resume_on_a_cpu_that_comes_back(guest, cpus):
    stats = stats_of(guest, "hotplug")
    assert_every_cpu_balances(stats, cpus, least=0)
    (offline,) = stats["offline"]
    assert offline["cpu"] == 3 and offline["end"] - offline["start"] >= 1e9
    start, end = (int(word, 16) for word in guest["hotplug.out"].split()[1:3])
    samples = [r for r in map(json.loads, guest["hotplug.jsonl"].splitlines()) if "addr" in r]
    after = [s for s in samples if s["time"] > offline["end"]]
    assert len([s for s in after if start <= int(s["addr"], 16) < end]) == 700
    assert len(samples) - len(after) >= 500
    assert [3] in reader_affinities(guest["hotplug.out"])


def test_a_commands_events_survive_hotplug(guest, cpus):
    stats = stats_of(guest, "hotplug_task")
    assert_every_cpu_balances(stats, cpus, least=0)
    assert stats["per_cpu"][3]["samples"] >= 1200


def test_debians_paranoid_level_gets_the_right_advice(guest):
    assert guest["paranoid.status"] == "1\n" and "paranoid.json" not in guest
    for text in (guest["paranoid.err"], guest["paranoid.out"]):
        assert "is 3 (Debian's default)" in text and "CAP_SYS_ADMIN" in text
        assert "sudo sysctl kernel.perf_event_paranoid=2" in text


def test_the_published_line_runs_system_wide(guest):
    assert stats_of(guest, "published")["samples"] > 0
    assert "--threads=128 is reduced to" in guest["published.err"]


def test_throttling_is_counted_and_explained(guest):
    stats = stats_of(guest, "throttle")
    assert stats["throttle_records"] > 0 and stats["throttled_ns"] > 0
    assert "perf_event_max_sample_rate" in guest["throttle.err"]


def test_a_kernel_that_batches_resident_size_is_found_out(guest):
    if not stats_of(guest, "populated")["kernel"].startswith(("5.", "6.0.", "6.1.")):
        pytest.skip("this guest's kernel is 6.2 or later")
    assert "only roughly" in guest["populated.err"]
    rows = {row["kind"]: row for row in json.loads(guest["populated.report"])["rows"]}
    assert rows["anonymous"]["populated_bytes"] >= 300 * 4096
    assert (rows["file"]["populated_bytes"], rows["file"]["populated_source"]) == (None, "unknown")


def test_every_part_of_a_rotation_balances(guest, cpus):
    stats = stats_of(guest, "rotation")
    assert len(stats["files"]) > 1
    for part in stats["files"]:
        assert_every_cpu_balances(part, cpus, least=0)
    rows = json.loads(guest["rotation.report"])["rows"]
    # NUMA balancing can make a page fault again.
    assert rows[0]["sym"] == "storm_touch" and rows[0]["samples"] >= 4 * 2000 * 20


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_every_fault_has_its_latency_page_size_and_stack(guest, cpus, capture):
    stats = stats_of(guest, f"exact_{capture}")
    assert stats["capture"] == capture
    assert_every_cpu_balances(stats, cpus)
    samples = [json.loads(line) for line in guest[f"exact_{capture}.jsonl"].splitlines()]
    ranges = re.findall(r"range (\S+) (\S+)", guest[f"exact_{capture}.out"])[:3]
    pages = {page for a, b in ranges for page in range(int(a, 16), int(b, 16), 4096)}
    samples = [s for s in samples if int(s["addr"], 16) in pages]
    # NUMA balancing can make a page fault again, and perf rings may give up some stacks.
    assert len(samples) >= (600 if capture == "bpf" else 100)
    for sample in samples:
        assert [frame["sym"] for frame in sample["stack"]][:2] == ["storm_touch", "storm_worker"]
        assert sample["stack"][-1]["sym"] != "[cut]" and sample["kind"] == "anonymous"
        assert sample["page_size"] == 4096 and sample["latency_ns"] > 0


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_loss_is_counted_and_dated(guest, capture):
    stats = stats_of(guest, f"loss_{capture}")
    assert stats["capture"] == capture
    assert stats["lost_samples"] == sum(gap["lost"] for gap in stats["gaps"]) > 0
    for event in stats["events"]:
        assert event["counted"] == event["samples"] + event["lost"]


def test_a_thread_inherits_few_events(guest, cpus):
    def events(name):
        return int(re.search(r"events (\d+)", guest[f"{name}.out"])[1])

    # Under BPF, each CPU also has an event that wakes its reader, which no thread inherits.
    inherited = events("exact_bpf") - cpus
    assert inherited == cpus + 3
    assert events("cpuset") == 2 * 4
    assert [cpu["cpu"] for cpu in stats_of(guest, "cpuset")["per_cpu"]] == [1, 2]
    print(f"\nevents that a thread inherits: {inherited} under BPF")


def test_sixteen_ranks_each_have_a_recorder(guest, cpus):
    assert guest["ranks.status"] == "0\n", guest["ranks.err"]
    ranks = [json.loads(guest[f"rank.{rank}"]) for rank in range(16)]
    for stats in ranks:
        assert stats["complete"] and stats["samples"] > 40 and stats["lost_samples"] == 0
        assert stats["threads"] == cpus // 16
    (ring_bytes,) = {stats["ring_bytes"] for stats in ranks}
    print(f"\nranks: rings of {ring_bytes >> 10} KiB each")


def test_a_command_that_leaves_its_cpuset_is_reported(guest, cpus):
    assert stats_of(guest, "cpuset")["unwatched_cpus"] is None
    assert stats_of(guest, "escape")["unwatched_cpus"] == f"0,3-{cpus - 1}"
    assert "left its cpuset" in guest["escape.err"]


def test_umrec_perf_takes_stacks_on_all_cpus(guest):
    if "flamegraph.status" not in guest:
        pytest.skip("this guest's size leaves out 'flamegraph'")
    assert guest["flamegraph.status"] == "0\n", guest["flamegraph.err"]
    sample = r"^workload +\d+ \[\d+\] +[\d.]+: +10101010 cpu-clock: \n(\t +\w+ \S+ \(.*\)\n){2}"
    assert re.search(sample, guest["flamegraph.out"], re.M)


def test_a_kernel_that_cannot_inherit_a_sampled_group(guest):
    faults, minor = stats_of(guest, "group")["events"]
    assert faults["counted"] == faults["samples"] and minor["samples"] >= 200
    assert guest["group_inherited.status"] == "1\n"
    assert "with -i, or record with -a" in guest["group_inherited.err"]
