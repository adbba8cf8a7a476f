"""The pid provider: which functions a description names, and what their probes see."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (
    BUILD,
    ROOT,
    Process,
    dtrace,
    eventually,
    numbers,
    output_of,
    process_state,
    run,
    tracing,
)

PROGRAMS = BUILD / "tests/programs"
SOURCES = ROOT / "tests/programs/user"
LINKINGS = ["app", "app_fixed", "app_static"]

pytestmark = pytest.mark.ways("off", "on", "powerless")


def traced(program, command, *flags):
    """The lines that the script prints, each of which starts with ">"."""
    lines = output_of(program, *flags, "-c", command).rstrip().splitlines()
    own = [line for line in lines if not line.startswith(">")]
    assert own == run("sh", "-c", command).succeeded().out.splitlines(), "the program was harmed"
    return [line[1:] for line in lines if line.startswith(">")]


def counts(description, command, key="probename", *flags):
    program = f'{description} {{ @[{key}] = count(); }} END {{ printa(">%s %@d\\n", @); }}'
    pairs = (line.rsplit(" ", 1) for line in traced(program, command, *flags))
    return {name: int(count) for name, count in pairs}


def listed(description, command):
    rows = dtrace("-ln", description, "-c", command).clean().out.splitlines()[1:]
    return [tuple(row.split()[2:]) for row in rows]


def refusal(program, *arguments):
    result = dtrace("-n", program, *arguments)
    assert result.status == 1
    return result.err


@pytest.mark.guest
@pytest.mark.parametrize("program", LINKINGS)
def test_arguments_and_result(program):
    script = r"""
        pid$target:a.out:ten:entry {
            printf(">%d %d %d %d %d\n", arg0, arg5, arg6, arg9, pid == $target);
        }
        pid$target:a.out:ten:return { printf(">%d %s %s\n", arg1, probemod, probefunc); }"""
    assert traced(script, f"{program} calls") == ["1 6 7 10 1", f"55 {program} ten"]


def test_probe_knows_its_provider_and_id():
    script = r'pid$target::ten:entry { printf(">%s pid%d %d\n", probeprov, $target, id > 3); }'
    provider, expected, has_id = traced(script, "app calls")[0].split()
    assert (provider, has_id) == (expected, "1")


@pytest.mark.guest
def test_recursion_and_tail_call_nest():
    script = r"""pid$target:a.out:countdown:*y, pid$target:a.out:countdown:return,
        pid$target:a.out:relay:entry, pid$target:a.out:relay:return
        { printf(">%s %s\n", probefunc, probename); }"""
    nest = ["countdown entry"] * 4 + ["countdown return"] * 4
    assert traced(script, "app calls") == [*nest, "relay entry", "relay return"]


def test_return_gives_the_offset_of_its_instruction():
    script = (
        r'pid$target::relay:return, pid$target::ten:return { printf(">%s %d\n", probefunc, arg0); }'
    )
    for line in traced(script, "app calls"):
        function, offset = line.split()
        code = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", PROGRAMS / "app")
        rows = re.findall(r"^ +([0-9a-f]+):\t(\w+)", code.out, re.MULTILINE)
        by_offset = {int(address, 16) - int(rows[0][0], 16): name for address, name in rows}
        assert by_offset[int(offset)] == {"ten": "ret", "relay": "jmp"}[function]


@pytest.mark.guest
def test_every_instruction_fires_in_order():
    names = [name for _, _, name in listed("pid$target:a.out:ten:", "app")]
    offsets = [name for name in names if name not in ("entry", "return")]
    assert len(offsets) > 5
    script = r'pid$target:a.out:ten: { printf(">%s\n", probename); }'
    assert traced(script, "app calls") == ["entry", *offsets, "return"]


def test_address_names_an_instruction_of_a_stripped_program(tmp_path):
    address = re.search(r"(\w+) T ten$", run("nm", PROGRAMS / "app").out, re.MULTILINE)[1]
    run("strip", "-o", tmp_path / "bare", PROGRAMS / "app").clean()
    script = rf'pid$target:a.out:-:{address.lstrip("0")} {{ printf(">%d\n", arg1); }}'
    assert traced(script, f"{tmp_path}/bare calls") == ["2"]
    assert "stripped" in refusal("pid$target:a.out:ten:entry", "-c", f"{tmp_path}/bare")


@pytest.mark.parametrize("program", LINKINGS)
def test_stripped_functions_have_the_names_that_stacks_give_them(tmp_path, program):
    address = re.search(r"0*(\w+) T ten$", run("nm", PROGRAMS / program).out, re.MULTILINE)[1]
    run("strip", "-o", tmp_path / "bare", PROGRAMS / program).clean()
    script = rf"""pid$target:a.out:main:entry {{ printf(">%d\n", arg0); }}
        pid$target:a.out:0x{address}:return {{ printf(">%d %A\n", arg1, ufunc(uregs[R_PC])); }}"""
    assert traced(script, f"{tmp_path}/bare calls") == ["2", f"55 bare`0x{address}"]
    names = [row[1] for row in listed("pid$target:a.out:0x*:entry", tmp_path / "bare")]
    assert f"0x{address}" in names
    assert listed("pid$target:a.out::entry", tmp_path / "bare") == [("bare", "main", "entry")]


@pytest.mark.parametrize("program", ["app", "app_static"])
@pytest.mark.parametrize("function", ["_init", "_fini"])
def test_unsized_function_ends_with_its_section(program, function):
    probes = f"pid$target:a.out:{function}:entry, pid$target:a.out:{function}:return"
    assert counts(probes, f"{program} calls") == {"entry": 1, "return": 1}


@pytest.mark.ways("off", "auto", "powerless")
@pytest.mark.guest
def test_each_way_out_fires_once_for_each_call():
    key = 'strjoin(probefunc, strjoin(":", probename))'
    functions = ["if_*", "by_*", "run?_*", "l*", "vector", "own_*", "holds_data", "at_once"]
    probes = [f"pid$target:a.out:{f}:{name}" for f in functions for name in ("entry", "return")]
    seen = counts(",".join(probes), "ways_out", key)
    calls = {"by_register": 2, "by_memory": 2, "runs_on": 1, "locked": 1, "vector": 1}
    calls |= {"loops_at_once": 1, "own_caller": 1, "holds_data": 1, "at_once": 1}
    calls |= {
        f"if_{c}": 36
        for c in [
            "o",
            "no",
            "b",
            "ae",
            "e",
            "ne",
            "be",
            "a",
            "s",
            "ns",
            "p",
            "np",
            "l",
            "ge",
            "le",
            "g",
        ]
    }
    assert seen == {f"{f}:{name}": n for f, n in calls.items() for name in ("entry", "return")}


@pytest.mark.ways("off", "auto", "powerless")
def test_entry_comes_before_return_on_one_instruction():
    script = r"""pid$target::at_once:return, pid$target::at_once:0, pid$target::at_once:entry
        { printf(">%s\n", probename); }"""
    assert traced(script, "ways_out") == ["entry", "0", "return"]


@pytest.mark.ways("off")
@pytest.mark.parametrize(
    ("probe", "command", "mechanism"),
    [
        ("add:return", "app", "uretprobe"),
        ("add:return { ustack(); }", "app", "uprobe"),
        ("countdown:return", "app", "uprobe"),
        ("relay:return", "app", "uprobe"),
        ("own_caller:return", "ways_out", "uprobe"),
        ("shop::till::ring:return", "throws", "uprobe"),
    ],
)
def test_uretprobe_is_only_for_a_leaf_that_cannot_notice(probe, command, mechanism):
    out = dtrace("-evn", f"pid$target:a.out:{probe}", "-c", command).succeeded().out
    assert set(re.findall(r"\d (u\w*probe)s? in", out)) == {mechanism}


@pytest.mark.guest
def test_longjmp_leaves_without_a_return():
    probes = "pid$target::leap:entry, pid$target::leap:return"
    assert counts(probes, "app leaps") == {"entry": 10, "return": 5}


@pytest.mark.parametrize("is_stripped", [False, True])
def test_cold_part_belongs_to_its_function(tmp_path, is_stripped):
    assert " seldom.cold" in run("nm", PROGRAMS / "app").out
    keep = ["--keep-symbol=seldom"] if is_stripped else ["--strip-debug"]
    run("strip", *keep, "-o", tmp_path / "app", PROGRAMS / "app").clean()
    script = r'pid$target::seldom*:return { printf(">%d\n", arg1); }'
    results = [-1 if n % 3 == 0 else 2 * n for n in range(1, 10)]
    assert traced(script, f"{tmp_path}/app rarely") == list(map(str, results))


@pytest.mark.guest
def test_exceptions_pass_through_return_probes():
    probes = "pid$target::shop::till::ring_twice:entry, pid$target::shop::*twice:return"
    assert counts(probes, "throws") == {"entry": 8, "return": 6}


def test_cxx_names_match_mangled_or_not():
    assert counts("pid$target::shop::till::ring:entry", "throws", "probefunc") == {
        "shop::till::ring": 15
    }
    assert counts("pid$target::_ZN4shop4till4ringEPKc:entry", "throws") == {"entry": 1}
    assert "did you mean 'shop::till::ring'" in refusal("pid$target::ring:entry", "-c", "throws")


@pytest.mark.parametrize("scheme", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names(tmp_path, scheme):
    program = tmp_path / "mangled"
    subprocess.run(["rustc", "-O", *scheme, "-o", program, SOURCES / "mangled.rs"], check=True)
    script = r"""pid$target::mangled::shop::total:entry { printf(">%d %d\n", arg0, arg1); }
        pid$target:a.out:_*4shop5total*:return { printf(">%s %d\n", probefunc, arg1); }"""
    assert traced(script, str(program)) == ["7 3", "mangled::shop::total 21"]


@pytest.mark.ways("auto")
@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_stacks_move_under_return_probes(tmp_path, flags):
    program = tmp_path / "grows"
    cache = {"GOCACHE": str(BUILD / "go-cache"), "PATH": "/usr/bin", "CGO_ENABLED": "0"}
    command = ["go", "build", f"-ldflags={flags}", "-o", program, SOURCES / "grows.go"]
    subprocess.run(command, check=True, env=cache)
    script = r"""pid$target::main.descend:entry { @["depths"] = sum(arg0); @["entries"] = sum(1); }
        pid$target::main.descend:return { @["returns"] = sum(1); }
        END { printa(">%s %@d\n", @); }"""
    assert traced(script, str(program)) == ["entries 2000", "returns 2000", "depths 499000"]


@pytest.mark.guest
@pytest.mark.parametrize("program", ["app", "app_static"])
def test_ifunc_fires_in_the_function_that_was_chosen(program):
    script = r"""pid$target::strlen:entry /copyinstr(arg0) == "a needle"/ { self->is_ours = 1; }
        pid$target::strlen:return /self->is_ours/ { printf(">%d\n", arg1); self->is_ours = 0; }"""
    assert traced(script, f"{program} measure") == ["8"]


@pytest.mark.parametrize("module", ["libc", "libc.so", "libc.so.6", "lib[c]*", ""])
def test_short_names_of_a_library(module):
    assert listed(f"pid$target:{module}:setenv:entry", "app") == [("libc.so.6", "setenv", "entry")]


def test_wildcard_takes_one_name_of_each_function():
    names = {function for _, function, _ in listed("pid$target:libc:*malloc:entry", "app")}
    assert "malloc" in names
    assert "__libc_malloc" not in names
    assert listed("pid$target:libc:__libc_malloc:entry", "app")


@pytest.mark.guest
def test_all_threads_fire():
    assert counts("pid$target::add:entry", "app threads") == {"entry": 400}


@pytest.mark.guest
def test_forked_child_is_another_process():
    assert counts("pid$target::ten:entry", "app fork calls") == {"entry": 1}


@pytest.mark.ways("off", "auto", "powerless")
def test_all_of_libc_does_no_harm():
    command = f"sort {ROOT}/LICENSE"
    seen = counts("pid$target:libc::entry, pid$target:libc::return", command)
    assert seen["entry"] > 100
    # exit() and its kin never return, and mempcpy() leaves by way of memcpy().
    assert abs(seen["entry"] - seen["return"]) < 30


@pytest.mark.guest
def test_library_is_probed_before_its_constructor_runs():
    script = r'pid$target:libplugin:plugin_work:entry { printf(">%d\n", arg0); }'
    assert traced(script, "app load load", "-Z") == ["1", "20", "1", "20"]
    assert "use -Z" in refusal(script, "-c", "app load")


def test_wildcard_reaches_a_library_that_comes_later():
    seen = counts("pid$target::*_work:entry, pid$target::ten:entry", "app load", "probemod", "-Z")
    assert seen == {"libplugin.so.1": 2}


def test_late_probes_without_room_are_counted():
    script = "pid$target:libplugin:plugin_*:entry { @ = count(); }"
    result = dtrace("-Zqx", "latesize=8", "-n", script, "-c", "app load").succeeded()
    assert "skipped 2 probes" in result.err
    assert "raise latesize" in result.err


@pytest.mark.guest
def test_probes_follow_exec():
    script = r'pid$target:a.out:ten:entry { printf(">%s\n", probemod); }'
    assert traced(script, "env app_fixed calls", "-Z") == ["app_fixed"]


def test_running_process_and_its_later_library():
    script = r'pid$target::ten:entry, pid$target::plugin_work:entry { printf("%d ", arg0); }'
    with Process("app", "wait", "calls", "load") as app:
        app.read_line()
        with tracing(script, "-Zp", app.pid) as tracer:
            app.finish(b"\n").clean()
            assert numbers(tracer.finish().clean().out) == [1, 1, 20]


@pytest.mark.guest
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_program_that_is_no_longer_at_its_path(tmp_path, fate):
    program = tmp_path / "app"
    shutil.copy(PROGRAMS / "app", program)
    with Process(program, "wait", "calls", "marks") as app:
        app.read_line()
        program.unlink()
        if fate == "replaced":
            shutil.copy(PROGRAMS / "ways_out", program)
        script = 'pid$target:app:ten:entry, app$target:::step-taken { printf("%d ", arg0); }'
        with tracing(script, "-p", app.pid) as tracer:
            app.finish(b"\n").clean()
            assert numbers(tracer.finish().clean().out) == [1, 1, 1, 2]


@pytest.mark.ways("off", "on")
@pytest.mark.guest
def test_process_in_a_container(tmp_path):
    inside = f"""mount -t tmpfs none {tmp_path} && cp {PROGRAMS}/app_static {tmp_path}/inner &&
        exec chroot {tmp_path} /inner wait calls marks"""
    with Process("unshare", "--mount", "--pid", "--fork", "sh", "-c", inside) as outer:
        outer.read_line()
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        script = 'pid$target:inner:ten:entry, app$target:::step-taken { printf("%d ", pid); }'
        with tracing(script, "-p", pid) as tracer:
            outer.finish(b"\n").clean()
            assert numbers(tracer.finish().clean().out) == [pid] * 4


@pytest.mark.ways("off")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_process_outlives_its_tracer_unchanged(ending):
    def code(pid):
        maps = Path(f"/proc/{pid}/maps").read_text()
        start, end = (int(n, 16) for n in re.search(r"(\w+)-(\w+) r-xp", maps).groups())
        with open(f"/proc/{pid}/mem", "rb") as memory:
            memory.seek(start)
            return memory.read(end - start)

    with Process("app", "wait", "guard", "load") as app:
        app.read_line()
        before = code(app.pid)
        with tracing("pid$target:a.out::entry, app$target::: {}", "-p", app.pid) as tracer:
            assert code(app.pid) != before
            tracer.stop(getattr(signal, ending))
        assert eventually(lambda: code(app.pid) == before)
        assert app.finish(b"\n").clean().out == "off\n40\n"


def test_stopped_tracer_holds_a_process_only_briefly():
    with Process("app", "wait", "load") as app:
        app.read_line()
        with tracing("pid$target::plugin_work:entry {}", "-Zp", app.pid) as tracer:
            tracer.popen.send_signal(signal.SIGSTOP)
            assert eventually(lambda: process_state(tracer.pid) == "T")
            assert app.finish(b"\n").clean().out == "40\n"
            assert "could not wait" in tracer.stop(signal.SIGCONT).succeeded().err


@pytest.mark.parametrize(
    ("probe", "complaint"),
    [
        ("pid$target::tenn:entry", "did you mean 'ten'?"),
        ("pid$target::ten:1", "no instruction of the function starts there"),
        ("pid$target:libc:strlen:4", "name one of those"),
        ("pid$target:libc:gettimeofday:entry", "vDSO"),
        ("pid:::entry", "as in pid$target"),
        ("pid*::ten:entry", "needs one process"),
        ("pid4194999::ten:entry", "No such process"),
        ("pid$pid:::entry", "cannot put probes in itself"),
    ],
)
def test_mistakes_are_explained(probe, complaint):
    assert complaint in refusal(probe, "-c", "app")


@pytest.mark.parametrize("probe", ["pid$target::ten:entry", "app$target:::"])
def test_target_needs_a_process(probe):
    assert "without -c or -p" in refusal(probe)


def test_command_that_cannot_be_loaded(tmp_path):
    program = (PROGRAMS / "app").read_bytes().replace(b"libc.so.6", b"libq.so.6")
    (tmp_path / "broken").write_bytes(program)
    (tmp_path / "broken").chmod(0o755)
    complaint = refusal("pid$target:::entry", "-c", tmp_path / "broken")
    assert "libq.so.6" in complaint
    assert "could not start" in complaint
