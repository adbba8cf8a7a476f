"""USDT probes at run time: which processes they fire in, and Debian's own programs."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, DTRACE, Process, dtrace, eventually, output_of, run, tracing

PROGRAMS = BUILD / "tests/programs"
POSTGRES = Path("/usr/lib/postgresql/15/bin")
# A wildcard looks at every process that dtrace can see, so it gets a namespace of its own.
ALONE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]

pytestmark = pytest.mark.ways("off", "on", "powerless")


@pytest.fixture
def app(tmp_path):
    """A wildcard's probes go into whoever maps the file, so no other test may share it."""
    shutil.copy(PROGRAMS / "libplugin.so.1", tmp_path)
    return shutil.copy(PROGRAMS / "app", tmp_path)


def alone(program, *arguments):
    return run(*ALONE, DTRACE, "-qn", program, *arguments).clean().out.rstrip().splitlines()


@pytest.mark.guest
@pytest.mark.parametrize("program", ["app", "app_fixed", "app_static"])
def test_names_and_arguments(program):
    script = r"""app$target:::step-taken {
        printf("%s %s %s %d %s %s\n", probemod, probefunc, probename, arg0, copyinstr(arg1),
            stringof(arg1)); }"""
    steps = [(1, "left"), (1, "right"), (2, "left")]
    expected = [f"{program} mark step-taken {n} {side} {side}" for n, side in steps]
    assert output_of(script, "-c", f"{program} marks").rstrip().splitlines() == expected


def test_sites_in_one_function_are_one_probe():
    rows = dtrace("-ln", "app$target::mark:", "-c", "app").clean().out.splitlines()[1:]
    assert [row.split()[2:] for row in rows] == [["app", "mark", "step-taken"]]


@pytest.mark.guest
@pytest.mark.parametrize("program", ["app", "app_static"])
def test_semaphore_is_set_only_for_its_probe(program):
    script = 'app$target:::guarded { printf("%d\\n", arg0); }'
    assert output_of(script, "-c", f"{program} guard").split() == ["on", "-7"]
    assert output_of("app$target:::step__taken {}", "-c", f"{program} guard").split() == ["off"]


def test_provider_whose_name_ends_in_a_digit_and_is_loaded_late():
    script = 'plugin9$target:::loaded { printf("%d\\n", arg0); }'
    assert sorted(output_of(script, "-Zc", "app load").split()) == ["40", "5"]


@pytest.mark.ways("auto")
@pytest.mark.guest
def test_wildcard_fires_in_forked_children(app):
    script = r"""app*:::guarded { printf("%d %d\n", pid == $target,
        probeprov == strjoin("app", lltostr(pid))); }"""
    lines = alone(script, "-c", f"{app} fork guard")
    assert sorted(lines) == ["0 1", "1 1", "on", "on"]


@pytest.mark.ways("auto")
@pytest.mark.guest_only  # as the next two, it makes every program wait in the loader
def test_wildcard_waits_for_programs_that_start_later(app):
    script = 'app*:::guarded, plugin*:::loaded { printf("%s\\n", probename); }'
    lines = alone(script, "-Zc", f"sh -c '{app} guard; {app} load guard; true'")
    assert sorted(lines) == ["40", "guarded", "guarded", "loaded", "on", "on"]


@pytest.mark.ways("auto")
@pytest.mark.guest_only
def test_command_of_system_is_traced_too(app):
    script = f"""BEGIN {{ system("{app} guard"); }}
        app*:::guarded {{ printf("%d\\n", arg0); exit(0); }}"""
    assert alone(script, "-Zw") == ["on", "-7"]


@pytest.mark.ways("auto")
@pytest.mark.guest_only
def test_static_program_that_starts_later_is_noticed(tmp_path):
    program = shutil.copy(PROGRAMS / "app_static", tmp_path)
    script = "app*:::guarded { trace(arg0); exit(0); }"
    lines = alone(script, "-Zc", f"sh -c 'while :; do {program} guard; done >/dev/null'")
    assert lines == ["-7"]


@pytest.mark.ways("auto")
def test_wildcard_that_matches_nothing_says_how_to_wait():
    result = run(*ALONE, DTRACE, "-n", "app*:::guarded")
    assert result.status == 1
    assert "use -Z" in result.err


@pytest.mark.ways("auto")
def test_wildcard_and_pid_share_one_firing(app):
    script = r"""app$target:::guarded { this->first = 1; }
        app*:::guarded, app$target:::guarded { printf("%d %d\n", pid == $target, this->first); }"""
    assert sorted(alone(script, "-c", f"{app} fork guard")) == ["0 0", "1 1", "on", "on"]


@pytest.mark.ways("auto")
def test_bare_name_and_list_find_running_processes(app):
    assert alone('guarded { printf("%d\\n", arg0); }', "-c", f"{app} guard") == ["on", "-7"]
    rows = run(*ALONE, DTRACE, "-l", "-c", app).clean().out.splitlines()
    assert [row for row in rows if row.endswith("guard guarded") and " app2 " in row]


def test_other_process_with_the_same_file_is_left_alone():
    with Process("app", "wait") as target:
        target.read_line()
        with tracing("app$target:::guarded { trace(pid); }", "-p", target.pid) as tracer:
            assert run("app", "guard").out == "off\n"
            target.finish(b"\n")
            assert tracer.finish().clean().out.strip() == ""


def test_many_clauses_on_one_probe_run_in_order():
    clause = 'app$target:::step-taken /arg0 == 2/ {{ printf("{0} %s\\n", copyinstr(arg1)); }}'
    script = "".join(clause.format(n) for n in range(150))
    assert output_of(script, "-c", "app marks").rstrip().splitlines() == [
        f"{n} left" for n in range(150)
    ]


def test_bad_pointer_fires_error():
    script = 'app$target:::guarded { trace(*(int *)8); } ERROR { printf("%d\\n", arg5); }'
    result = dtrace("-qn", script, "-c", "app guard").succeeded()
    assert result.out.split() == ["on", "8"]
    assert ":guard:guarded" in result.err


def test_python(tmp_path):
    (tmp_path / "needle.py").write_text("import gc, sys\ngc.collect(1)\nsys.audit('pin.drop')\n")
    script = r"""
        python$target:::import-find-load-start /copyinstr(arg0) == "needle"/ { self->is_in = 1; }
        python$target:::gc-start /self->is_in && arg0 == 1/ { printf("gc\n"); }
        python$target:::audit /copyinstr(arg0) == "pin.drop"/ { printf("audit\n"); }
        python$target:::import-find-load-done /copyinstr(arg0) == "needle"/
        { printf("found %d\n", arg1); self->is_in = 0; }"""
    command = "/usr/bin/python3.11 -B -c 'import gc; gc.disable(); import needle'"
    result = dtrace("-qn", script, "-c", command, cwd=tmp_path).clean()
    assert result.out.rstrip().splitlines() == ["gc", "audit", "found 1"]


@pytest.mark.ways("off", "auto", "powerless")
def test_python_calls_fire_while_line_is_enabled(tmp_path):
    (tmp_path / "calls.py").write_text("def pin(): pass\nfor _ in range(7): pin()\n")
    script = """python$target:::line {}
        python$target:::function-entry /copyinstr(arg1) == "pin"/ { @ = count(); }"""
    result = dtrace("-qn", script, "-c", "/usr/bin/python3.11 -S calls.py", cwd=tmp_path)
    assert result.clean().out.split() == ["7"]


@pytest.fixture
def cluster():
    """A private copy of the server, laid out as it expects, and an empty database."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        server = home / POSTGRES.relative_to("/") / "private"
        server.parent.mkdir(parents=True)
        shutil.copy(POSTGRES / "postgres", server)
        (server.parent / "postgres").symlink_to(server)
        (server.parent.parent / "lib").symlink_to(POSTGRES.parent / "lib")
        (home / "usr/share").symlink_to("/usr/share")
        nobody = pwd.getpwnam("nobody")
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        initdb = [POSTGRES / "initdb", "--no-sync", "-A", "trust", "-U", "tester", home / "data"]
        run(*initdb, user="nobody", cwd=home).succeeded()
        yield home, server


@pytest.mark.ways("auto")
def test_postgresql_backends_that_are_forked_later(cluster):
    home, server = cluster
    options = ["-D", home / "data", "-k", home, "-c", "listen_addresses=", "-c", "fsync=off"]
    psql = [POSTGRES / "psql", "-h", home, "-U", "tester", "-d", "postgres", "-XAtq", "-c"]
    script = r"""
        postgresql*:private::query-start /progenyof($1)/ {
            printf("%s %d\n", copyinstr(arg0), pid != $1);
        }
        postgresql*:private::checkpoint-done /progenyof($1)/ { printf("buffers %d\n", arg1); }"""
    with Process(server, *options, "-c", "shared_buffers=200", user="nobody", cwd=home) as master:
        assert eventually(lambda: run(*psql, "select 1").status == 0)
        with tracing(script, master.pid) as tracer:
            assert run(*psql, "select 6 * 7").clean().out == "42\n"
            run(*psql, "checkpoint").clean()
            lines = tracer.stop().clean().out.splitlines()
        master.stop()
    # NBuffers reaches its probe as a symbolic operand.
    assert lines[:3] == ["select 6 * 7 1", "checkpoint 1", "buffers 200"]
