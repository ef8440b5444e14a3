"""Recording on PMUs that this machine lacks: a made-up sysfs, and a double for perf_event_open."""

import json
import re
import struct
import subprocess

import pytest
from harness import BUILD, needs_root
from test_limits import ATTR, SAMPLE, record
from test_perf_exchange import with_misc

pytestmark = needs_root

USER, HAS_BUILD_ID = 2, 1 << 14
INTEL = {
    "cpu/type": 4,
    "cpu/format/event": "config:0-7",
    "cpu/format/umask": "config:8-15",
    "cpu/format/ldlat": "config1:0-15",
    "cpu/caps/max_precise": 3,
}
SAPPHIRE_RAPIDS = {
    **INTEL,
    "cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
    "cpu/events/mem-stores": "event=0xcd,umask=0x2",
    "cpu/events/mem-loads-aux": "event=0x03,umask=0x82",
}
XEON_PHI = {**INTEL, "cpu/caps/pmu_name": "knights-landing"}
ZEN = {"cpu/type": 4, "ibs_op/type": 11}


def machine(u, files, name=""):
    """The options of u.run() that put umrec on such a machine."""
    for path, text in files.items():
        (u.dir / "pmus" / path).parent.mkdir(parents=True, exist_ok=True)
        (u.dir / "pmus" / path).write_text(f"{text}\n")
    script = 'mount --bind pmus /sys/bus/event_source/devices && exec env "$@"'
    double = [f"PMU_DOUBLE={name}", f"LD_PRELOAD={BUILD}/tests/libpmu_double.so"]
    return {"prefix": ["unshare", "--mount", "sh", "-c", script, "sh", *double]}


def described(done, event):
    (line,) = re.findall(rf"{re.escape(event)}: (type=.*)", done.stderr)
    return dict(word.split("=") for word in line.split())


def test_loads_and_stores_do_not_need_the_same_counter(u):
    xeon = machine(u, SAPPHIRE_RAPIDS, "sapphire-rapids")
    done = u.record("-v", "--mem", "-g", workload="matrix 1 200", **xeon)
    helper = described(done, "mem-loads-aux")
    assert helper["period"] == "0" and "precise_ip" not in helper
    assert [described(done, e)["precise_ip"] for e in ("mem-loads", "mem-stores")] == ["2", "2"]
    samples = {e["name"]: e["samples"] for e in u.stats()["events"]}
    assert samples["mem-loads"] and samples["mem-stores"] and not samples.get("mem-loads-aux")
    for name in ("a.html", "a.sqlite", "a.pftrace", "perf.data"):
        u.run("export", "-o", name)
    checks = json.loads(u.run("doctor", "--json", **xeon).stdout)["checks"]
    assert [c["finding"] for c in checks if c["name"] == "memory_samples"] == [
        "mem-loads mem-stores"
    ]


def test_a_xeon_phi_keeps_samples_that_have_no_source(u):
    phi = machine(u, XEON_PHI, "precision-1")
    done = u.record("-v", "--mem", workload="matrix 1 200", **phi)
    event = described(done, "l2-miss-loads")
    assert (event["config"], event["precise_ip"]) == ("0x404", "1")
    (counted,) = [e["samples"] for e in u.stats()["events"] if e["name"] == "l2-miss-loads"]
    assert sum(s["event"] == "l2-miss-loads" for s in u.samples()) == counted > 0
    assert "--ldlat" in u.run("record", "--mem", "--ldlat=50", "true", status=2, **phi).stderr


def test_too_much_precision_is_not_taken_for_a_missing_pmu(u):
    old = machine(u, INTEL, "precision-1")
    done = u.run("record", "-v", "-e", "cycles:ppp", "true", **old)
    assert "at precision 1" in done.stderr and "cpu-clock" not in done.stderr
    assert described(done, "cycles:ppp")["precise_ip"] == "1"
    assert "fewer p" in u.run("record", "-e", "r1cd:pp", "true", status=1, **old).stderr


@pytest.mark.parametrize("name, remedy", [("ibs-linux-6.1", "add -a"), ("", "needs Linux 6.1")])
def test_ibs_on_a_kernel_that_is_too_old(u, name, remedy):
    """The samples of the double have no data source, like those of IBS before Linux 6.1."""
    zen = machine(u, ZEN, name)
    assert remedy in u.run("record", "--mem", "touch", "ran", status=1, **zen).stderr
    assert not (u.dir / "ran").exists()
    checks = json.loads(u.run("doctor", "--json", **zen).stdout)["checks"]
    assert [remedy in c["fix"] for c in checks if c["name"] == "memory_samples"] == [True]


def test_ibs_says_when_it_cannot_leave_out_the_kernel(u):
    done = u.run("record", "--mem", "--all-user", "true", status=None, **machine(u, ZEN))
    assert "in spite of --all-user" in done.stderr


@pytest.mark.parametrize("pmu", ["intel_pt", "arm_spe_0", "cs_etm"])
def test_an_event_that_needs_an_aux_ring_is_refused(u, pmu):
    tracer = machine(u, {f"{pmu}/type": 8})
    assert "AUX ring" in u.run("record", "-e", f"{pmu}//u", "true", status=1, **tracer).stderr


ARM_PROGRAM = """
__attribute__((noinline)) void leaf(volatile int *p) { *p = 1; }
__attribute__((noinline)) void caller(volatile int *p) { leaf(p); *p = 2; }
void _start(volatile int *p) { caller(p); *p = 3; }
"""


def test_the_link_register_gives_the_caller_of_a_leaf_on_aarch64(u):
    flags = "--target=aarch64-linux-gnu -O1 -fno-omit-frame-pointer -nostdlib -static -fuse-ld=lld"
    layout = f"-Wl,-N,--image-base=0x400000,--build-id=0x{'ab' * 20}"
    build = f"clang {flags} {layout} -xc - -o arm && nm -S arm"
    listing = subprocess.run(
        build, shell=True, cwd=u.dir, input=ARM_PROGRAM, text=True, capture_output=True, check=True
    ).stdout
    rows = [line.split() for line in listing.splitlines()]
    middle = {row[3]: int(row[0], 16) + int(row[1], 16) // 8 * 4 for row in rows if row[3:]}

    def sample(link, *chain):
        words = (len(chain) + 1, 2**64 - 512, *chain, 2, link)
        body = struct.pack(f"<QIIQ{len(words)}Q", chain[0], 7, 7, 1, *words)
        return with_misc(USER, record(SAMPLE, body))

    fields = 1 | 2 | 4 | 32 | 1 << 12  # IP, TID, TIME, CALLCHAIN and REGS_USER
    attr = struct.pack("<IIQQQQQ32xQ24x", 1, 112, 0, 1, fields, 0, 0, 1 << 30)
    path = str(u.dir / "arm").encode()
    mapping = struct.pack("<IIQQQI20sII", 7, 7, 0x400000, 4096, 0, 20, b"\xab" * 20, 5, 2)
    mapping += path + bytes(8 - len(path) % 8)
    signed = 0x3F << 48
    (u.dir / "umrec.data").write_bytes(
        b"PERFILE2"
        + struct.pack("<Q", 16)
        + record(ATTR, attr)
        + record(80, struct.pack("<QI12s", 6, 12, b"aarch64"))
        + with_misc(USER | HAS_BUILD_ID, record(10, mapping))
        + sample(middle["caller"] | signed, middle["leaf"], middle["_start"])
        # This function has saved the register, which now holds a leftover.
        + sample(middle["leaf"], middle["caller"], middle["_start"])
    )
    assert [[frame["sym"] for frame in s["stack"]] for s in u.samples()] == [
        ["leaf", "caller", "_start"],
        ["caller", "_start"],
    ]
