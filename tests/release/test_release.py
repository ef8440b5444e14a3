"""A build of the last commit from `git clone`, its package and tarball, and a cross-compilation."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CROSS = "aarch64-linux-gnu-gcc"
OLD_GLIBC, BARE_ROOT = ROOT / "build/deps/glibc-2.28", ROOT / "build/deps/bare-root"
JOBS = str(len(os.sched_getaffinity(0)))


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def home():
    """Holds an installed tree, an unpacked package and a tarball. Their sources are gone."""
    if not (ROOT / ".git").exists():
        pytest.skip("this run is not in a git checkout")
    with tempfile.TemporaryDirectory(prefix="umrec-release-") as directory:
        home = Path(directory)
        source, build = home / "source", home / "build"
        run("git", "-c", "safe.directory=*", "clone", "-q", ROOT, source)
        # These tests are about packaging, so they do without the optimiser, which is slow.
        run("cmake", "-S", source, "-B", build, "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=None")
        run("cmake", "--build", build, "--parallel", JOBS)
        run("cmake", "--install", build, "--prefix", home / "first")
        (home / "first").rename(home / "moved elsewhere")
        run("cpack", "-B", home, cwd=build)
        run("dpkg-deb", "-x", next(home.glob("umrec_*.deb")), home / "unpacked")
        run(source / "tools/portable.sh", build, *filter(Path.exists, [OLD_GLIBC]))
        next(build.glob("umrec-*.tar.gz")).rename(home / "portable.tar.gz")
        shutil.rmtree(source)
        shutil.rmtree(build)
        yield home


@pytest.fixture(params=["moved elsewhere", "unpacked/usr"])
def prefix(home, request):
    return home / request.param


def subcommands(prefix):
    return re.findall(r"^  ([a-z]+) ", run(prefix / "bin/umrec", "--help").stdout, re.M)


def test_the_program_finds_its_helpers(prefix, tmp_path):
    umrec = prefix / "bin/umrec"
    source = prefix / "share/doc/umrec/examples/pool.c"
    library = next(prefix.rglob("libumrec.so")).parent
    flags = [f"-I{prefix}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lumrec"]
    run("cc", source, *flags, "-o", "pool", cwd=tmp_path)
    assert "warning" not in run(umrec, "record", "--alloc", "./pool", cwd=tmp_path).stderr
    stats = json.loads(run(umrec, "stats", "--json", cwd=tmp_path).stdout)
    assert {client["source"] for client in stats["clients"]} == {"alloc", "markers"}
    assert "request buffer" in run(umrec, "report", cwd=tmp_path).stdout
    run(umrec, "export", "-o", "page.html", cwd=tmp_path)


def test_umrec_perf_is_installed(prefix, tmp_path):
    run(prefix / "bin/umrec-perf", "record", "--alloc", "-e", "faults", "-c1", "true", cwd=tmp_path)
    assert " faults: " in run(prefix / "bin/umrec-perf", "script", cwd=tmp_path, input="").stdout
    assert "umrec-perf" in (prefix / "share/bash-completion/completions/umrec-perf").read_text()


def test_pkg_config(home, tmp_path):
    prefix = home / "unpacked/usr"
    env = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob("umrec.pc")).parent)}
    flags = run("pkg-config", "--cflags", "--libs", "umrec", env=env).stdout.split()
    run("cc", prefix / "share/doc/umrec/examples/pool.c", *flags, "-o", tmp_path / "pool")
    env["LD_LIBRARY_PATH"] = run("pkg-config", "--variable=libdir", "umrec", env=env).stdout.strip()
    assert "hash table" in run(tmp_path / "pool", env=env).stdout


def test_the_cmake_package(prefix, tmp_path):
    (tmp_path / "marked.cc").write_text('#include <umrec.h>\nint main() { UMREC_SCOPE("x"); }\n')
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(user C CXX)
        find_package(umrec 0.1 REQUIRED)
        add_executable(pool "{prefix}/share/doc/umrec/examples/pool.c")
        target_link_libraries(pool umrec::umrec)
        add_executable(marked marked.cc)
        target_link_libraries(marked umrec::markers)"""
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "hash table" in run(tmp_path / "build/pool").stdout
    assert "libumrec" not in run("ldd", tmp_path / "build/marked").stdout


def test_the_package_names_what_it_needs(home):
    package = next(home.glob("umrec_*.deb"))
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert all(name in depends for name in ("liburing", "liblz4", "libdw", "libsqlite3"))
    version = run("dpkg-deb", "-f", package, "Version").stdout
    assert run(home / "unpacked/usr/bin/umrec", "--version").stdout == f"umrec {version}"


def test_every_subcommand_has_help_and_a_page(home):
    prefix = home / "unpacked/usr"
    env = {**os.environ, "MANPATH": str(prefix / "share/man"), "MANWIDTH": "200"}
    assert len(subcommands(prefix)) > 8
    for name in subcommands(prefix):
        text = run(prefix / "bin/umrec", name, "--help").stdout
        page = run("man", "--warnings", f"umrec-{name}", env=env)
        assert f"umrec {name}" in text.split("Examples:")[1] and page.stderr == ""
        assert all(flag in page.stdout for flag in re.findall(r"--[a-z-]+", text))
    for name in ("umrec", "umrec-perf", "libumrec"):
        assert run("man", "--warnings", name, env=env).stderr == ""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", "record report"),
        ("record --switch-", "--switch-events --switch-output --switch-max-files"),
        ("record -e page-f", "page-faults"),
        ("report --sort pid,si", "pid,site"),
        ("export --format = perfe", "perfetto"),
        ("record -- umre", "umrec umrec-perf"),
    ],
)
def test_completion(home, typed, offered):
    prefix = home / "unpacked/usr"
    script = f"""source {prefix}/share/bash-completion/completions/umrec
        COMP_WORDS=(umrec {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _umrec; echo "${{COMPREPLY[*]}}" """
    env = {**os.environ, "PATH": f"{prefix}/bin:/usr/bin:/bin"}
    assert set(run("bash", "-c", script, env=env).stdout.split()) == set(offered.split())


@pytest.fixture(scope="module")
def in_bare_root(home):
    """Runs a script as an ordinary user of Debian 11 with only its essential packages, who has
    unpacked the tarball."""
    if os.geteuid() != 0:
        pytest.skip("this run is not root's, so it cannot enter another root")
    if not (OLD_GLIBC.exists() and BARE_ROOT.exists()):
        pytest.skip("needs an old glibc and a bare root, which ./dev release fetches")
    folder = home / "user"
    folder.mkdir()
    shutil.copy(home / "portable.tar.gz", folder)
    shutil.chown(folder, 60999)
    enter = """mount --bind "$1" "$0/tmp"
        for name in proc sys dev; do mount --rbind /$name "$0/$name"; done
        exec chroot --userspec=60999:60999 --groups= "$0" env -i \\
            "PATH=/tmp/any where/bin:/usr/bin:/bin" sh -ec "cd /tmp; $2" """

    def run_script(script):
        return run("unshare", "--mount", "sh", "-ec", enter, BARE_ROOT.resolve(), folder, script)

    unpack = "tar xzf portable.tar.gz; mv umrec-* 'any where'; id -u; cat /etc/debian_version"
    assert run_script(unpack).stdout.startswith("60999\n11.")
    return run_script


def test_the_tarball_records_and_reads_in_a_bare_older_release(in_bare_root):
    script = (
        "umrec mark sorting; seq 200000 | sort -r >/dev/null; umrec workload faultstorm 1 500 2"
    )
    done = in_bare_root(f"umrec record --alloc --call-graph dwarf -z -- sh -c '{script}'")
    assert "did not load" not in done.stderr
    start, end = done.stdout.split()[1:3]
    stats = json.loads(in_bare_root("umrec stats --json").stdout)
    assert stats["complete"] and {c["source"] for c in stats["clients"]} >= {"alloc"}
    report = f"umrec report --json --sort marker --comm umrec --addr {start}-{end}"
    (row,) = json.loads(in_bare_root(report).stdout)["rows"]
    assert row["marker"] == "sorting" and 0 <= 1000 - row["samples"] <= stats["lost_samples"]
    assert "heap " in in_bare_root("umrec report --sort object --comm sort").stdout
    for name in ("x.pftrace", "x.sqlite", "x.html", "x.perf", "x.folded"):
        in_bare_root(f"umrec export -o {name}; test -s {name}")
    assert "__libc_start_main" in in_bare_root("cat x.folded").stdout
    assert in_bare_root("umrec-perf --version").stdout.startswith("perf version")


def test_the_selftest_passes_from_the_stripped_tarball_and_writes_its_archive(in_bare_root):
    done = in_bare_root("umrec selftest --json -o selftest.tar.gz")
    checks = json.loads(done.stdout)["checks"]
    passed = {c["name"] for c in checks if c["result"] == "pass"}
    assert passed >= {"faults-perf", "loss-perf", "stacks-perf", "causes-perf", "alloc"}
    saved = in_bare_root("tar xzf selftest.tar.gz; cat umrec-selftest/results.json").stdout
    assert json.loads(saved)["checks"] == checks
    assert "known_outer" in in_bare_root("umrec script umrec-selftest/stacks-perf.data").stdout


def test_the_benchmark_runs_from_the_tarball(in_bare_root):
    done = in_bare_root("umrec bench --json --runs=1 -c1 -- umrec workload faultstorm 1 500 1")
    (experiment,) = json.loads(done.stdout)["experiments"]
    ours = [row for row in experiment["rows"] if row["recorder"].startswith("umrec")]
    assert ours and all(row["sample_events"]["median"] >= 500 for row in ours)


def test_every_file_of_the_tarball_loads_there_and_licences_come_along(in_bare_root):
    files = "any*/bin/umrec any*/lib/libumrec.so any*/lib/umrec/*.so"
    done = in_bare_root(f"ldd -r {files}")
    assert not re.search("not found|undefined", done.stdout + done.stderr)
    versions = re.findall(
        r"GLIBC_2\.(\d+)", in_bare_root(f"grep -aoh 'GLIBC_2[.0-9]*' {files}").stdout
    )
    assert max(map(int, versions)) <= 28
    assert "libdw.a.txt" in in_bare_root("ls any*/share/doc/umrec/licences").stdout


@pytest.mark.skipif(not shutil.which(CROSS), reason=f"needs {CROSS}")
def test_the_source_compiles_for_aarch64(tmp_path):
    """Against this machine's headers for the libraries, so nothing is linked."""
    settings = ["-DBUILD_TESTING=OFF", "-DUMREC_WERROR=ON", "-DUMREC_BPF=OFF"]
    run("cmake", "-S", ROOT, "-B", tmp_path, *settings)
    units = json.loads((tmp_path / "compile_commands.json").read_text())
    host = run("cc", "-print-multiarch").stdout.strip()
    headers = f"-idirafter /usr/include -idirafter /usr/include/{host}"
    lines = [
        f"cd {unit['directory']} && {CROSS} {unit['command'].split(None, 1)[1]} {headers} -O0 -g0\n"
        for unit in units
    ]
    run("xargs", "-d", "\n", "-n1", "-P", JOBS, "sh", "-c", input="".join(lines))
    assert "aarch64" in run("readelf", "-h", next(tmp_path.rglob("unwind.c.o"))).stdout.lower()
