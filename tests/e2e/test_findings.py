"""Real programs get the right first finding, and its remedy helps."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import CPUS, command_pid, finish, needs_root, wait_for

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/nonexistent"))
MIB = 1 << 20


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def report(u):
    return json.loads(u.run("report", "--json").stdout)


def cause(overview, name):
    return next((r for r in overview["causes"] if r["cause"] == name), {"samples": 0})


def ids(overview):
    return [finding["id"] for finding in overview["findings"]]


def output(u, *command, **options):
    command = list(map(str, command))
    done = subprocess.run(
        command, cwd=u.dir, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def attached(u, pid, *flags):
    (u.dir / "umrec.data").unlink(missing_ok=True)
    recorder = u.start("record", *flags, "-p", pid)
    u.wait_until_recording()
    yield
    recorder.send_signal(signal.SIGINT)
    finish(recorder, status=recorder.wait())


@pytest.mark.parametrize(
    "command", ["ls -lR /usr/include/linux", "/usr/bin/python3 -c 'import json, decimal, email'"]
)
def test_a_healthy_program_gets_none(u, command):
    subprocess.run(command, shell=True, capture_output=True, check=True)  # fills the page cache
    u.run("record", "--", "sh", "-c", f"exec {command}")
    assert report(u)["findings"] == []


def test_a_name_in_a_finding_stays_text(u):
    shutil.copy(u.workload, u.dir / "a\x1b[2J<b>")
    u.run("record", "--", "./a\x1b[2J<b>", "faultstorm", 1, 2000, 15)
    (finding,) = report(u)["findings"]
    assert finding["id"] == "refault" and finding["summary"].startswith("a\x1b[2J<b> gave")
    assert "14 times over" in finding["summary"]
    text = u.run("report").stdout
    assert "1. refault" in text and "\x1b" not in text
    assert "findings" not in json.loads(u.run("report", "--json", "--sort", "sym").stdout)


def write_pdf(path, pages):
    kids = " ".join(f"{4 + i} 0 R" for i in range(pages))
    drawing = "0 0 1 rg 50 50 400 600 re f"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {pages} >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        *["<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 3 0 R >>"] * pages,
    ]
    text, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
    path.write_text(f"{text}xref\n0 {size}\n{table}{trailer}")


@pytest.mark.slow
@needs("pdftocairo")
def test_pdftocairo_gives_its_bitmap_back_after_each_page(u):
    write_pdf(u.dir / "in.pdf", 12)
    command = ["pdftocairo", "-jpeg", "-r", "300", "in.pdf", "page"]
    u.run("record", "--", *command)
    before = report(u)
    assert ids(before)[0] == "refault"
    setting = re.search(r"GLIBC_TUNABLES=\S+", before["findings"][0]["remedy"])[0]
    u.run("record", "--", "env", setting, *command)
    after = report(u)
    assert after["totals"][0]["samples"] < before["totals"][0]["samples"] / 5
    assert "refault" not in ids(after)


@pytest.mark.slow
def test_the_setting_helps_a_thread_whose_blocks_outgrow_its_arena(u):
    churn = "lambda: [len(bytearray(70 << 20)) for _ in range(5)]"
    script = f"import threading; threading.Thread(target={churn}).start()"
    command = ["/usr/bin/python3", "-Sc", script]
    u.run("record", "--", *command)
    before = report(u)
    setting = re.search(r"GLIBC_TUNABLES=\S+", before["findings"][0]["remedy"])[0]
    u.run("record", "--", "env", setting, *command)
    assert cause(report(u), "refault")["samples"] < cause(before, "refault")["samples"] / 20


@pytest.mark.slow
def test_the_settings_help_pythons_small_objects(u):
    script = "for _ in range(30): len([str(i) * 3 for i in range(100000)])"
    command = ["/usr/bin/python3", "-Sc", script]
    u.run("record", "--", *command)
    before = report(u)
    settings = re.findall(r"[A-Z_]+=\S+", before["findings"][0]["remedy"])
    u.run("record", "--", "env", *settings, *command)
    assert cause(report(u), "refault")["samples"] < cause(before, "refault")["samples"] / 20


class Redis:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        wait_for(lambda: not self.socket.connect_ex(str(path)))
        self.replies = self.socket.makefile("rb")

    def call(self, *commands):
        self.socket.sendall("".join(f"{command}\r\n" for command in commands).encode())
        for _ in commands:
            reply = self.replies.readline()
            assert not reply.startswith(b"-"), reply
            if reply.startswith(b"$"):
                reply = self.replies.read(int(reply[1:]) + 2)
        return reply.decode()

    def fact(self, name):
        return int(re.search(rf"{name}:(\d+)", self.call("INFO persistence"))[1])

    def write_all(self, keys):
        for first in range(0, keys, 1000):
            self.call(*(f"SETRANGE key:{i} 0 x" for i in range(first, first + 1000)))

    def save(self, server, meanwhile):
        self.call("BGSAVE")
        saver = command_pid(server)
        os.kill(saver, signal.SIGSTOP)
        meanwhile()
        assert self.fact("rdb_bgsave_in_progress")
        os.kill(saver, signal.SIGCONT)
        wait_for(lambda: not self.fact("rdb_bgsave_in_progress"))


@pytest.mark.slow
@needs("redis-server")
def test_redis_copies_what_is_written_during_a_save(u):
    keys = 20000
    flags = "--port 0 --unixsocket redis.sock --enable-debug-command yes --rdb-key-save-delay 20"
    server = u.spawn("redis-server", *flags.split(), "--save", "", "--logfile", "redis.log")
    redis = Redis(u.dir / "redis.sock")
    redis.call(f"DEBUG POPULATE {keys} key 2000")
    with attached(u, server.pid):
        redis.save(server, lambda: redis.write_all(keys))
    busy = report(u)
    copied = cause(busy, "copy-on-write")["copied_bytes"]
    assert ids(busy)[0] == "copy-on-write"
    assert f"process {server.pid} forked" in busy["findings"][0]["summary"]
    assert copied == pytest.approx(redis.fact("rdb_last_cow_size"), rel=0.05)

    with attached(u, server.pid):
        redis.save(server, lambda: None)
    quiet = report(u)
    assert cause(quiet, "copy-on-write")["copied_bytes"] < copied / 10
    assert quiet["findings"] == []


@pytest.mark.slow
@needs("redis-server")
def test_redis_shares_its_one_cpu_with_the_process_that_saves(u):
    flags = "--port 0 --unixsocket redis.sock --enable-debug-command yes --logfile redis.log"
    server = u.spawn("taskset", "-c", CPUS[0], "redis-server", *flags.split(), "--save", "")
    redis = Redis(u.dir / "redis.sock")
    redis.call("DEBUG POPULATE 200000 key 200")

    def waited_ns():
        return int(Path(f"/proc/{server.pid}/schedstat").read_text().split()[1])

    # One script keeps the server busy, so nearly all of its waits follow a preemption.
    script = "for i = 0, 199999 do redis.call('setrange', 'key:' .. i, 0, 'x') end"
    earlier = waited_ns()
    with attached(u, server.pid, "--sched"):
        start = waited_ns()
        redis.call("BGSAVE", f'EVAL "{script} return 0" 0')
        end = waited_ns()
    later = waited_ns()
    overview = report(u)
    # The longer the server waits, the less the copies matter, so they need not be a finding.
    assert ids(overview)[0] == "waiting-for-cpu"
    assert cause(overview, "copy-on-write")["samples"] > 1000
    rows = {row["tid"]: row for row in u.rows("--off-cpu")}
    main = rows[server.pid]
    assert 0.7 * (end - start) < main["waiting_ns"] < 1.1 * (later - earlier)
    assert any(row["pid"] != server.pid and row["waiting_ns"] for row in rows.values())


@pytest.mark.slow
@needs(str(POSTGRES / "postgres"))
def test_postgresql_maps_its_buffers_again_for_each_connection(u):
    user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    output(u, POSTGRES / "initdb", "--no-sync", "--no-locale", "-A", "trust", "data", **user)
    settings = ["listen_addresses=", "huge_pages=off", "fsync=off", "autovacuum=off", "jit=off"]
    flags = [word for setting in settings for word in ("-c", setting)]
    server = u.spawn(POSTGRES / "postgres", "-D", "data", "-k", u.dir, *flags, **user)
    read = server.stderr.readline
    assert any("ready to accept" in line for line in iter(read, ""))
    try:
        client = [POSTGRES / "pgbench", "-h", u.dir]
        output(u, *client, "-i", "-s", "2", "-q", "postgres", **user)
        (u.dir / "query.sql").write_text(
            "select sum(abalance) from pgbench_accounts where aid in "
            "(select (random() * 200000)::int from generate_series(1, 2000))"
        )
        client += ["-n", "-f", "query.sql", "-t", "30"]
        with attached(u, server.pid):
            output(u, *client, "--connect", "postgres", **user)
        before = report(u)
        text = u.run("report").stdout
        with attached(u, server.pid):
            output(u, *client, "postgres", **user)
        after = report(u)
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()
    assert ids(before)[0] == "huge-pages"
    assert re.search(r"\[shared memory\].* save up to \d", before["findings"][0]["summary"])
    assert "[shared memory]" in text and "zero (deleted)" not in text
    # The other remedy, huge pages, changes the whole machine, so the guest tests it.
    assert after["totals"][0]["samples"] < before["totals"][0]["samples"] / 10


@pytest.fixture
def small_cgroup():
    """Gives the file that takes a pid, for a cgroup of 16 MiB within the test's own."""
    own = Path("/proc/self/cgroup").read_text()
    first = re.search(r":memory:(.*)", own)
    parent = f"memory{first[1]}" if first else "." + re.search(r"0::(.*)", own)[1]
    path = Path("/sys/fs/cgroup", parent, f"umrec-test-{os.getpid()}")
    try:
        path.mkdir()
    except OSError:
        pytest.skip("this machine lets no test make a cgroup")
    try:
        limit = path / ("memory.limit_in_bytes" if first else "memory.max")
        if not limit.exists():
            pytest.skip("this machine does not delegate the memory controller")
        limit.write_text(str(16 * MIB))
        yield path / "cgroup.procs"
    finally:
        path.rmdir()


@pytest.mark.slow
@needs_root
@needs("sqlite3")
def test_sqlite_reads_around_each_page_of_a_file_that_does_not_fit(u, small_cgroup):
    count = "with recursive n(i) as (select 1 union all select i + 1 from n limit {})"
    fill = f"create table t(b); {count.format(60000)} insert into t select zeroblob(1000) from n"
    output(u, "sqlite3", "big.db", fill)

    def look_up(mmap_size):
        with open(u.dir / "big.db") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        shell = u.spawn("sqlite3", "big.db")
        small_cgroup.write_text(str(shell.pid))

        def ask(sql):
            shell.stdin.write(f"{sql};\n")
            shell.stdin.flush()
            shell.stdout.readline()
            return int(
                re.search(r"read_bytes: (\d+)", Path(f"/proc/{shell.pid}/io").read_text())[1]
            )

        try:
            start = ask(f"pragma mmap_size = {mmap_size}")
            (u.dir / "umrec.data").unlink(missing_ok=True)
            recorder = u.start("record", "--populated", "-p", shell.pid)
            u.wait_until_recording()
            row = "select length(hex(b)) from t where rowid = 1 + (i * i * 7919) % 59999"
            end = ask(f"{count.format(1000)} select sum(({row})) from n")
        finally:
            finish(shell, input="")
        finish(recorder)
        return end - start

    by_kernel = look_up(1 << 30)
    overview = report(u)
    read = sum(row["read_bytes"] or 0 for row in overview["causes"])
    assert ids(overview)[:2] == ["read-around", "reclaim"]
    assert "limit is 16 MiB" in overview["findings"][1]["summary"]
    assert read == pytest.approx(by_kernel, rel=0.1)
    assert cause(overview, "disk read")["reclaim_ns"] > 0
    assert look_up(0) < by_kernel / 4
    assert "read-around" not in ids(report(u))


def before_and_after(u, scene):
    program = u.compile("costly.c", "costly", "-O1", "-pthread")
    for remedy in ([], ["fixed"]):
        u.run("record", "--", program, scene, *remedy)
        yield report(u)


@pytest.mark.slow
def test_new_memory_that_is_read_before_it_is_written(u):
    before, after = before_and_after(u, "zero")
    (finding,) = before["findings"]
    assert finding["id"] == "zero-page" and "in write_pages" in finding["summary"]
    assert finding["faults"] == cause(before, "zero-page write")["samples"] >= 30000
    assert after["findings"] == []
    assert after["totals"][0]["samples"] < 0.6 * before["totals"][0]["samples"]


def write_cold_file(u):
    with open(u.dir / "cold", "wb", buffering=0) as file:
        file.write(os.urandom(16 * MIB))
        os.fsync(file.fileno())


@pytest.mark.slow
@needs_root
def test_minor_faults_that_read_ahead_count_as_waiting_for_the_disk(u):
    write_cold_file(u)
    program = u.compile("costly.c", "costly", "-O1", "-pthread")
    u.run("record", "--populated", "--", program, "disk", "ahead")
    faults = [s for s in u.samples() if s["sym"] == "read_pages"]
    reads = [s["cause"] for s in faults if s.get("read_bytes") or s["cause"] == "disk read"]
    if "page cache" not in reads:
        pytest.skip("this machine's disk reads nothing ahead")
    assert [(f["id"], f["faults"]) for f in report(u)["findings"]] == [("disk-read", len(reads))]


@pytest.mark.slow
def test_a_file_that_is_not_in_the_page_cache(u):
    write_cold_file(u)
    before, after = before_and_after(u, "disk")
    (finding,) = before["findings"]
    assert finding["id"] == "disk-read" and str(u.dir / "cold") in finding["summary"]
    assert finding["faults"] == 4096 and "MAP_POPULATE" in finding["remedy"]
    assert after["findings"] == [] and cause(after, "disk read")["samples"] < 100


@pytest.mark.slow
def test_threads_that_come_and_go(u):
    before, after = before_and_after(u, "threads")
    assert ids(before) == ["refault"] and "in a pool" in before["findings"][0]["remedy"]
    assert after["findings"] == []


@pytest.mark.slow
def test_shared_memory_that_is_made_again_and_again(u):
    before, after = before_and_after(u, "segments")
    (finding,) = before["findings"]
    assert "anew 15 times" in finding["summary"] and "reuse it" in finding["remedy"]
    assert 60 <= int(re.search(r"need about (\d+) faults", finding["summary"])[1]) <= 75
    assert after["findings"] == []


@pytest.mark.slow
def test_idle_processes_of_a_program_change_neither_findings_nor_remedies(u):
    u.run(
        "record", "-m", "16M", "--", u.compile("costly.c", "costly", "-O1", "-pthread"), "children"
    )
    remedies = {finding["id"]: finding["remedy"] for finding in report(u)["findings"]}
    assert remedies.keys() == {"huge-pages", "refault"}
    assert f"trim_threshold={512 * MIB}" in remedies["refault"]
    assert "pool" not in remedies["refault"]
