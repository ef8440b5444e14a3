"""Names from each place that a toolchain or a distribution may have put them."""

import contextlib
import functools
import http.server
import os
import platform
import re
import subprocess
import threading

import pytest
from harness import COUNTED, PROGRAMS, needs_plain_build, ranges_in, spanning

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="this machine is no x86-64")
FAR_CODE = "-Wl,--section-start=.far=0x800000"
NAMED = {"rows": 60, "columns": 40}


def shell(u, script):
    done = subprocess.run(
        ["sh", "-ec", script], cwd=u.dir, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def line_in(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    return f"{source}:{next(i for i, text in enumerate(lines, 1) if mark in text)}"


def counts(u, key, *flags):
    return {row[key]: row["samples"] for row in u.rows("--sort", key, *COUNTED, *flags)}


def top(u, key, *flags):
    return u.rows("--sort", key, "--top", 1, *flags)[0][key]


def stacks(u):
    return {tuple(frame["sym"] for frame in s["stack"]) for s in u.samples(*COUNTED)}


def grid(u, *flags):
    return u.compile("grid.c", "app", "-O1", "-g", *flags)


def build_id(u):
    return re.search(r"Build ID: (\w+)", shell(u, "readelf -n app"))[1]


@only_x86
def test_a_symbol_without_a_size_covers_only_its_own_code(u):
    u.run("record", u.compile("labels.s", "app", PROGRAMS / "labels_main.c"))
    names = {count: name for name, count in counts(u, "sym").items()}
    assert (names[10], names[20], names[30]) == (None, "global_label", "local_label")
    assert names[40].startswith("app+0x")


@pytest.mark.parametrize(
    "flags",
    ["-gdwarf-5", "-gdwarf-4 -Wl,-z,noseparate-code", "-fuse-ld=gold", "-fuse-ld=lld -gdwarf-3"],
)
def test_a_discarded_function_lends_no_lines(u, flags):
    discard = ["-DDEAD_WEIGHT", "-ffunction-sections", "-Wl,--gc-sections", "-pie"]
    u.run("record", grid(u, *discard, *flags.split()))
    assert top(u, "line", *COUNTED).endswith(line_in("grid.c", "the line of rows"))


def test_stripped_functions_have_a_row_each_until_their_debug_file_appears(u):
    grid(u)
    offsets = {
        name: f"app+{int(at, 16):#x}"
        for at, _, name in (line.split() for line in shell(u, "nm --defined-only app").splitlines())
    }
    shell(u, "objcopy --only-keep-debug app kept; strip app")
    u.run("record", "./app")
    by_offset = {offsets[name]: count for name, count in NAMED.items()}
    assert counts(u, "sym") == by_offset
    shell(u, "mv kept app.debug")
    assert counts(u, "sym") == NAMED
    shell(u, "rm app")
    assert counts(u, "sym") == by_offset


SPLIT = "objcopy --only-keep-debug app whole; "
HIDING_PLACES = {
    "beside a partial table": SPLIT + "strip -g -x app; objcopy --add-gnu-debuglink=whole app",
    "in .gnu_debugdata": SPLIT
    + "strip -g whole; xz whole; strip app; objcopy --add-section .gnu_debugdata=whole.xz app",
    "in DWARF alone": "objcopy --strip-symbol=rows --strip-symbol=columns app",
    "in debuginfod's cache": SPLIT
    + "strip app; mkdir -p cache/{id}; mv whole cache/{id}/debuginfo",
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_names_that_are_kept_elsewhere(u, place, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(u.dir / "cache"))
    grid(u)
    shell(u, HIDING_PLACES[place].format(id=build_id(u)))
    u.run("record", "./app")
    shell(u, "rm app")
    assert counts(u, "sym") == NAMED


@contextlib.contextmanager
def debuginfod_server(folder):
    """Gives the server's URL and the paths that it was asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.mark.slow
def test_debuginfod_is_asked_only_when_reading_and_only_if_named(u, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(u.dir / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    grid(u)
    served = f"buildid/{build_id(u)}"
    shell(u, f"mkdir -p {served}; objcopy --only-keep-debug app {served}/debuginfo; strip app")
    with debuginfod_server(u.dir) as (url, asked):
        u.run(
            "record", "--call-graph", "dwarf", "./app", env={**os.environ, "DEBUGINFOD_URLS": url}
        )
        assert not counts(u, "sym").keys() & NAMED.keys() and not asked
        shell(u, f"mv app {served}/executable")
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        assert counts(u, "sym") == NAMED
        assert {f"/{served}/executable", f"/{served}/debuginfo"} <= set(asked)
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert {stack[:3] for stack in stacks(u)} == {(name, "both", "main") for name in NAMED}


DWARF_LAYOUTS = {
    "dwz, relative": ("", "cp app twin; dwz -m moved -r app twin", "moved", "dwz moved"),
    "dwz, absolute": ("", "cp app twin; dwz -m moved -M $PWD/moved app twin", "moved", "dwz moved"),
    "dwz for DWARF 5": ("", "cp app twin; dwz -5 -m moved -r app twin", "moved", "dwz moved"),
    "split": ("-gsplit-dwarf", "", "*.dwo", ".dwo files"),
    "split, DWARF 4": ("-gsplit-dwarf -gdwarf-4", "", "*.dwo", ".dwo files"),
    "split and moved": ("-gsplit-dwarf -fdebug-prefix-map=$PWD=/gone", "", "*.dwo", ".dwo files"),
}


@pytest.mark.slow
@pytest.mark.parametrize("layout", DWARF_LAYOUTS)
def test_a_site_when_the_dwarf_is_in_several_files_and_when_one_is_missing(u, layout):
    flags, afterwards, part, cause = DWARF_LAYOUTS[layout]
    shell(u, f"gcc -O1 -g {flags} {PROGRAMS}/grid.c -o app; {afterwards}")
    u.run("record", "--no-symbols", "--alloc", "./app")
    assert top(u, "site") == f"make_grid {line_in('grid.c', 'the site')}"
    shell(u, f"rm {part}")
    assert top(u, "site") == "make_grid (app)"
    assert cause in u.run("report", "--sort", "site").stderr


def test_debug_sections_that_cannot_be_read_are_reported(u):
    grid(u)
    shell(u, "objcopy --compress-debug-sections=zlib app")
    offset = re.search(r"\.debug_info +\w+ +\w+ (\w+)", shell(u, "readelf -SW app"))[1]
    with open(u.dir / "app", "r+b") as app:
        app.seek(int(offset, 16))
        app.write(b"\x63")  # a kind of compression that no libdw knows
    u.run("record", "./app")
    assert "cannot read the debug sections of" in u.run("report", "--sort", "line").stderr
    assert counts(u, "sym") == NAMED


@needs_plain_build
@pytest.mark.parametrize(
    "name", ["tc_parse", "mi_init", "palloc_rows", "cudaSolve", "av_allocate_rows", "umrec_user"]
)
def test_a_function_that_only_starts_like_an_allocator_is_a_site(u, name):
    grid(u)
    shell(u, f"objcopy --redefine-sym make_grid={name} app")
    u.run("record", "--alloc", "./app")
    assert top(u, "site") == f"{name} {line_in('grid.c', 'the site')}"


@only_x86
@pytest.mark.parametrize("flags", ["", "-s"])
def test_code_without_tables_is_unwound_by_its_frame_pointers(u, flags):
    no_tables = ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer", "-O0"]
    u.run("record", "--call-graph", "dwarf", u.compile("grid.c", "app", *no_tables, *flags.split()))
    for stack in stacks(u):
        assert len(stack) == 6 and stack[4] == "__libc_start_main"
        assert flags or stack[:3] in {(name, "both", "main") for name in NAMED}


@only_x86
def test_code_with_neither_tables_nor_frame_pointers_gets_no_false_callers(u):
    u.run(
        "record",
        "--call-graph",
        "dwarf",
        u.compile("grid.c", "app", "-O1", "-fno-asynchronous-unwind-tables"),
    )
    assert stacks(u) == {("rows", "both"), ("columns", "both")}


@only_x86
def test_the_stacks_of_a_program_s_start_are_whole(u):
    """The dynamic linker's entry has a name only in the C library's debug package."""
    u.run("record", "--all-user", "--call-graph", "dwarf,32768", grid(u))
    # A fault on the stack itself has no dump.
    roots = {s["stack"][-1]["sym"] for s in u.samples() if s["stack_bytes"]}
    assert {"_start"} <= roots <= {"_start", "_dl_start_user"}
    names = {frame["sym"] for s in u.samples() for frame in s["stack"]}
    assert "__libc_start_main" in names and not any("_alias" in (name or "") for name in names)


@only_x86
def test_a_false_chain_into_a_data_file_is_no_missing_binary(u):
    (u.dir / "table.txt").write_text("1\n" * 4096)
    u.run("record", "-g", u.compile("false_chain.c", "app", "-O1"), "table.txt")
    (u.dir / "table.txt").unlink()
    (sample,) = u.samples(*COUNTED)
    assert sample["stack"][1]["dso"].endswith("table.txt") and u.run("script").stderr == ""


@pytest.mark.parametrize("pages", [100, 1000])
@pytest.mark.parametrize("flags", ["", FAR_CODE, f"{FAR_CODE} -fuse-ld=lld", "-DIN_DATA"])
def test_a_library_s_variable_lasts_until_it_is_unloaded(u, pages, flags):
    library = u.compile("unloads.c", "plugin.so", "-DLIBRARY", "-shared", "-fPIC", *flags.split())
    done = u.run("record", u.compile("unloads.c", "app"), library, pages)
    rows = u.rows("--sort", "object", *spanning(ranges_in(done.stdout)))
    assert {row["object"]: row["samples"] for row in rows} == {
        "global plugin_table": 50,
        "[anon]": 70,
    }


@pytest.mark.slow
@only_x86
@pytest.mark.parametrize("flags", ["-s -w", "-s -w -linkmode=external"])
def test_go_without_symbols_or_dwarf(u, flags, run_folder):
    go = f"GOCACHE={run_folder}/go GOPROXY=off go"
    shell(u, f"{go} build -ldflags='{flags}' -o app {PROGRAMS}/pages.go")
    u.run("record", "--call-graph", "dwarf", "./app")
    assert top(u, "line", *COUNTED).endswith(line_in("pages.go", "the faulting line"))
    ((*callers, outermost),) = stacks(u)
    assert callers == ["main.touch", "main.(*walker).middle", "main.main", "runtime.main"]
    assert outermost.startswith("runtime.goexit")


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-O -g", "-g -Csymbol-mangling-version=v0", "-Cdebuginfo=0"])
def test_rust_names_and_sites(u, flags):
    shell(u, f"rustc {flags} {PROGRAMS}/list.rs -o app")
    u.run("record", "--alloc", "--call-graph", "dwarf", "./app")
    names = {frame["sym"] for s in u.samples() for frame in s.get("stack", [])}
    assert {"list::build_list", "list::main"} <= names
    assert "<list::Grid<u8> as list::Fill>::fill_up" in names
    sites = {row["site"] for row in u.rows("--sort", "site", "--top", 2)}
    where = [
        line_in("list.rs", f"the {kind} site") if "-g" in flags else "(app)"
        for kind in ("growing", "zeroed")
    ]
    assert sites == {f"list::build_list {where[0]}", f"list::main {where[1]}"}


@pytest.mark.slow
def test_rusts_formatting_is_charged_to_its_caller(u):
    (u.dir / "words.rs").write_text(
        """#[inline(never)]
        fn words() -> Vec<String> { (0..20000).map(|i| format!("x{i}")).collect() }
        #[inline(never)]
        fn digits() -> Vec<String> { (0..9000).map(|i| format!("{i}")).collect() }
        fn main() { println!("{}", words().len() + digits().len()) }"""
    )
    shell(u, "rustc -O words.rs")
    u.run("record", "--alloc", "./words")
    sites = {row["site"] for row in u.rows("--sort", "site") if (row["blocks"] or 0) >= 9000}
    assert sites == {"words::words (words)", "words::digits (words)"}


def test_a_caller_in_an_anonymous_namespace_keeps_its_name(u):
    u.compile("grid.c", "app", "-O0")
    shell(u, "objcopy --redefine-sym both=_ZN3app12_GLOBAL__N_14bothEv app")
    u.run("record", "-g", "./app")
    callers = u.run("report", "--sort", "sym", "-g", *COUNTED).stdout
    assert "rows < app::(anonymous namespace)::both < main" in callers
