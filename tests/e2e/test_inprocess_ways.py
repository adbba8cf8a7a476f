"""Which way each probe goes, and what a script may do without privilege."""

import os
import re
import select
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import (
    BUILD,
    DTRACE,
    PATIENCE_S,
    WITHOUT_CAPABILITIES,
    Process,
    dtrace,
    numbers,
    output_of,
    run,
    tracing,
)

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
BY_JUMP = "in the process, by a jump"
BY_UPROBE = "in the kernel, by a uprobe: "
ALL_WAYS = pytest.mark.ways("off", "on", "powerless")


def ways(program, *arguments):
    """What -v says of each probe, by its function and name."""
    out = dtrace("-vqn", program, *arguments).succeeded().out
    return dict(re.findall(r"^\t\w+\d:[^:]*:(\S+): (in the .*)$", out, re.MULTILINE))


def test_entry_return_and_usdt_go_inside_by_themselves():
    script = "pid$target::ten:entry, pid$target::ten:return, app$target:::guarded { @ = count(); }"
    assert ways(script, "-c", "app") == dict.fromkeys(
        ["ten:entry", "ten:return", "guard:guarded"], BY_JUMP
    )


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("{ self->in = 1; } syscall::getpriority:entry /self->in/ {}", "a probe in the kernel"),
        ("{ trace(curthread->pid); }", "uses curthread"),
        ("{ stack(); }", "uses stack"),
        ("{ func((uintptr_t)&`schedule); }", "uses"),
        ('{ n++; } END { m = n; } END { system("echo %d", m); }', "must not control"),
        ("{ total++; } app*:app::guarded /pid == $target/ { total++; }", "every process"),
    ],
)
def test_clause_that_needs_the_kernel_gets_a_uprobe_unless_forbidden(script, reason):
    command = ["unshare", "--pid", "--fork", "--mount-proc", DTRACE, "-wec", "app"]
    command += ["-vn", f"pid$target::ten:entry {script}"]
    assert re.search(f"ten:entry: {BY_UPROBE}.*{reason}", run(*command).succeeded().out)
    refused = run(*command, "-x", "inprocess=on")
    assert refused.status == 1
    assert "inprocess=on forbids a uprobe" in refused.err


def test_off_forces_uprobes():
    assert ways("pid$target::ten:entry {}", "-x", "inprocess=off", "-c", "app") == {
        "ten:entry": BY_UPROBE + "inprocess is off"
    }


def test_unsafe_site_takes_only_its_group_to_the_kernel():
    script = """pid$target::at_once:entry { self->in = 1; }
        pid$target::by_memory:entry /self->in/ {} pid$target::by_register:entry { @ = count(); }"""
    chosen = ways(script, "-c", "ways_out")
    assert chosen["at_once:entry"] == BY_UPROBE + "the code is too short for a jump"
    assert chosen["by_memory:entry"].startswith(BY_UPROBE + "it shares variables")
    assert chosen["by_register:entry"] == BY_JUMP


def test_variables_that_two_processes_share_stay_in_the_kernel():
    with Process("app", "wait", "calls") as one, Process("app", "wait", "calls") as other:
        one.read_line()
        other.read_line()
        script = f"pid{one.pid}::ten:entry, pid{other.pid}::ten:entry {{ trace(++total); }}"
        assert "another process" in ways(script, "-e")["ten:entry"]
        with tracing(script) as tracer:
            one.finish(b"\n")
            other.finish(b"\n")
            assert tracer.stop().clean().out.strip() == "12"


def test_records_of_both_ways_come_in_order():
    script = r"""pid$target::countdown:entry { printf("in%d ", arg0); }
        pid$target::countdown:return /curthread/ { printf("out "); }"""
    assert output_of(script, "-o", "/dev/stdout", "-c", "app calls").count(
        "in3 in2 in1 in0 out out out out"
    )


@pytest.mark.parametrize(
    ("clause", "count", "complaint"),
    [("@ = count();", ["1"], ""), ("@ = sum(++self->calls);", [], "exec has ended 1 probe ")],
)
def test_exec_into_a_program_that_takes_no_clauses(clause, count, complaint):
    command = "fragile shifts_time"
    result = dtrace("-qn", f"pid$target::work:entry {{ {clause} }}", "-c", command, feed=b"\n")
    assert result.succeeded().out.split() == ["waiting", "calls", "1", *count]
    assert complaint in result.err
    assert bool(result.complaints) == bool(complaint)


@pytest.mark.ways("auto", "powerless")
def test_exec_that_bypasses_the_c_library_is_reported():
    script = "pid$target::work:entry { @ = count(); }"
    with Process(DTRACE, "-qn", script, "-c", "fragile bare_exec") as tracer:
        assert select.select([tracer.popen.stderr], [], [], PATIENCE_S)[0]
        assert b"exec" in tracer.popen.stderr.readline()
        tracer.finish(b"\n").succeeded()


def test_program_that_may_preempt_its_coroutines_gets_uprobes():
    with Process("preempts") as program:
        program.read_line()
        chosen = ways("pid$target::spin:entry {}", "-ep", program.pid)
    assert chosen["spin:entry"].startswith(BY_UPROBE + "a timer's handler may call swapcontext")


def test_most_of_libc_is_patchable():
    chosen = ways("pid$target:libc::entry, pid$target:libc::return {}", "-ec", "app")
    for name in ("entry", "return"):
        its = [way for probe, way in chosen.items() if probe.endswith(name)]
        assert its.count(BY_JUMP) >= 0.9 * len(its) > 1000


def test_second_tracer_shares_a_process_but_not_a_patch():
    with Process("app", "wait", "calls", "marks") as app:
        app.read_line()
        first = 'pid$target::ten:entry, app$target:::step-taken { printf("%d ", arg0); }'
        second = 'pid$target::relay:entry, app$target:::step-taken { printf("%d ", arg0); }'
        with tracing(first, "-p", app.pid) as one, tracing(second, "-p", app.pid) as other:
            refused = dtrace("-n", "pid$target::ten:entry", "-p", app.pid)
            assert f"the dtrace with pid {one.pid} has patched that code" in refused.err
            app.finish(b"\n").clean()
            assert numbers(one.finish().clean().out) == [1, 1, 1, 2]
            assert numbers(other.finish().clean().out) == [100, 1, 1, 2]


@ALL_WAYS
@pytest.mark.guest
def test_variables_travel_from_begin_to_end():
    script = r"""
        BEGIN { total = 100; name = "start"; squares[7] = 49; squares[8] = 64; }
        pid$target::countdown:entry {
            total += arg0 + squares[7]; squares[arg0] = arg0 * arg0; squares[8] = 0;
            name = strjoin(name, lltostr(arg0));
        }
        END { printf(">%d %s %d %d\n", total, name, squares[3], squares[8]); }"""
    assert ">302 start3210 9 0\n" in output_of(script, "-c", "app calls")


@ALL_WAYS
@pytest.mark.guest
def test_tick_shares_variables_and_aggregations_with_the_process():
    script = r"""pid$target::add:entry { calls++; @ = count(); }
        tick-5ms /calls == 2/ { printa("%@d\n", @); exit(7); }"""
    with Process(DTRACE, "-qn", script, "-c", "app calls wait") as tracer:
        assert tracer.popen.wait(PATIENCE_S) == 7
        result = tracer.finish()
    assert result.complaints == []
    assert "2" in result.out.split()


@ALL_WAYS
def test_speculations():
    script = r"""pid$target::countdown:entry { self->s = speculation(); }
        pid$target::countdown:entry { speculate(self->s); printf(">%d\n", arg0); }
        pid$target::countdown:entry /arg0 % 2/ { commit(self->s); }
        pid$target::countdown:entry /arg0 % 2 == 0/ { discard(self->s); }"""
    out = output_of(script, "-x", "nspec=4", "-c", "app calls")
    assert re.findall(r">(\d)", out) == ["3", "1"]


@ALL_WAYS
def test_exit_stops_at_once():
    script = r'pid$target::countdown:entry { printf(">%d\n", arg0); exit(0); }'
    assert re.findall(r">(\d)", output_of(script, "-c", "app calls")) == ["3"]


@ALL_WAYS
def test_full_buffer_counts_its_drops():
    script = r'pid$target::work:entry { printf("x\n"); }'
    result = dtrace("-qb4k", "-xswitchrate=1s", "-n", script, "-c", "fragile registers").succeeded()
    assert result.out.count("x\n") + result.drops() == 500


@ALL_WAYS
def test_who_is_running():
    script = r"""pid$target::ten:entry {
        printf(">%d %d %d %s %d %d\n", pid == $target, tid == pid, ppid == $pid, execname, uid,
            timestamp - began < 60000000000 && walltimestamp > 1000000000000000000); }"""
    out = output_of(f"BEGIN {{ began = timestamp; }} {script}", "-c", "app calls")
    assert ">1 1 1 app 0 1\n" in out


@pytest.mark.ways("powerless")
def test_unsafe_site_gets_a_breakpoint_without_privilege():
    assert ways("pid$target::at_once:entry {}", "-c", "ways_out") == {
        "at_once:entry": "in the process, by a breakpoint: the code is too short for a jump"
    }


@pytest.mark.ways("powerless")
@pytest.mark.parametrize(
    ("script", "culprit"),
    [
        ("syscall::read:entry {}", "syscall"),
        ("profile-97 {}", "profile-97"),
        ("sched:::on-cpu {}", "on-cpu"),
        ("fbt::vfs_read:entry {}", "fbt"),
        ("BEGIN { trace(curthread); }", "curthread"),
        ("BEGIN { stack(); }", "stack"),
        ("BEGIN { trace(&`schedule); }", "schedule"),
    ],
)
def test_what_needs_the_kernel_names_the_privilege(script, culprit):
    result = dtrace("-n", script)
    assert result.status == 1
    assert re.search(f"{culprit}.*\\broot\\b", result.err)


@pytest.fixture
def commons():
    """A folder from which anybody can run dtrace and app."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        shutil.copy(DTRACE, name)
        shutil.copy(BUILD / "tests/programs/app", name)
        yield Path(name)


@pytest.mark.guest
@pytest.mark.unprivileged
def test_ordinary_user_traces_a_command(commons):
    script = r"""app$target:::step-taken { @[copyinstr(arg1), ufunc(uregs[R_PC])] = count(); }
        END { printa("%s %A %@d\n", @); }"""
    user = NOBODY if os.geteuid() == 0 else {}
    result = run(commons / "dtrace", "-qn", script, "-c", f"{commons}/app marks", **user).clean()
    assert result.out.split() == ["right", "app`mark", "1", "left", "app`mark", "2"]


def test_process_of_another_user_is_refused(commons):
    with Process("app", "wait") as app:
        app.read_line()
        result = run(commons / "dtrace", "-n", "pid$target::ten:entry", "-p", app.pid, **NOBODY)
    assert result.status == 1
    assert "Permission denied" in result.err or "another user" in result.err


def test_tracing_needs_no_kernel_types():
    hide = 'mount -t tmpfs none /sys/kernel && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", hide, "sh", *WITHOUT_CAPABILITIES, DTRACE]
    script = "pid$target::ten:entry { @[execname, arg9] = count(); }"
    out = run(*command, "-qn", script, "-c", "app calls").clean().out
    assert out.split()[1:] == ["app", "10", "1"]


@pytest.mark.guest_only
def test_yama_is_named_when_it_forbids_attaching(commons):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    former = scope.read_text()
    scope.write_text("1")
    try:
        with Process(commons / "app", "wait", **NOBODY) as app:
            app.read_line()
            arguments = ["-qn", "pid$target::ten:entry { trace(arg1); }"]
            refused = run(commons / "dtrace", *arguments, "-p", app.pid, **NOBODY)
        allowed = run(commons / "dtrace", *arguments, "-c", f"{commons}/app calls", **NOBODY)
    finally:
        scope.write_text(former)
    assert refused.status == 1
    assert "Yama" in refused.err
    assert allowed.clean().out.split()[-1] == "2"
