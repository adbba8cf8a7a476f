"""Clauses that run inside a process leave it as it was, and it cannot hurt dtrace in turn."""

import mmap
import os
import re
import signal
from pathlib import Path

import pytest

from harness import (
    ENVIRONMENT,
    IN_GUEST,
    PATIENCE_S,
    ROOT,
    Process,
    dtrace,
    eventually,
    output_of,
    process_state,
    run,
    tracing,
)

ATTACHMENTS = int(os.environ.get("ATTACHMENTS", 3 if IN_GUEST else 30))
# Sixteen spinning threads would leave an emulated dtrace an eighth of a CPU to start on.
BUSY_PROGRAM = (*(("nice", "-n", 10) if IN_GUEST else ()), "fragile", "busy")

# Takes most of the paths that a clause has: system calls, tables, stacks, the clock and an error.
BUSY_CLAUSE = """{
    self->depth++; self->since = timestamp;
    @texts[copyinstr(arg1), execname, ustack()] = quantize(timestamp - self->since);
    last[self->depth] = arg0; last[self->depth] = 0; self->depth--;
}"""
COUNT_WORK = f"""pid$target::work:entry {BUSY_CLAUSE}
    pid$target::work:return {{ @returns = count(); }}
    app$target:::step-taken {{ @sites = count(); }}
    END {{ printa("returns %@d\\n", @returns); printa("sites %@d\\n", @sites); trunc(@texts); }}"""

pytestmark = pytest.mark.ways("on", "powerless")


def agreed_count(output):
    """The program's own count of its calls, which the probes' counts must equal."""
    counts = dict(re.findall(r"^(calls|returns|sites) (\d+)$", output, re.MULTILINE))
    assert counts["calls"] == counts["returns"] == counts["sites"]
    return int(counts["calls"])


def code_and_layout(pid):
    """Every byte of code in the process, by its mapping, and its shared memory."""
    found = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(n, 16) for n in line.split()[0].split("-"))
            if " r-xp " in line:
                memory.seek(start)
                found[start] = memory.read(end - start)
            elif "memfd" in line:
                found[start] = line
    return found


@pytest.mark.guest
@pytest.mark.parametrize(
    "scene", ["signals", "small_stack", "brief_threads", "children", "forks_anywhere"]
)
def test_every_call_is_counted_and_none_is_harmed(scene):
    assert agreed_count(output_of(COUNT_WORK, "-c", f"fragile {scene}")) > 0


@pytest.mark.guest
def test_registers_flags_vectors_red_zone_and_errno_are_kept():
    script = f"""pid$target::midway:entry {{ @seen[execname, ustack(), ppid] = sum(timestamp); }}
        pid$target::midway:entry {{ this->text = strjoin(probefunc, copyinstr(8)); }}
        ERROR /arg5 == 8/ {{ @errors = count(); }}
        {COUNT_WORK} END {{ trunc(@seen); printa("errors %@d\\n", @errors); }}"""
    result = dtrace("-qn", script, "-c", "fragile registers").succeeded()
    assert agreed_count(result.out) == 500
    assert "errors 500\n" in result.out


@pytest.mark.parametrize(
    "access",
    [
        "*(int *)0",
        "*(long *)-8",
        "copyinstr(1 << 46)",
        "*(char *)copyin(0xffff800000000000, 8)",
        "stringof(arg0)",
    ],
)
def test_bad_pointer_fires_error(access):
    script = f'pid$target::ten:entry {{ trace({access}); }} ERROR {{ printf("error\\n"); }}'
    result = dtrace("-qn", script, "-c", "app calls").succeeded()
    assert sorted(result.out.split()) == [run("app", "calls").out.strip(), "error"]


@pytest.mark.guest
def test_thread_that_is_stopped_inside_the_patched_bytes():
    with Process("fragile", "interrupted") as program:
        program.read_line()
        with tracing("pid$target::load_late:entry { @ = count(); }", "-p", program.pid) as tracer:
            program.popen.stdin.write(b"\n")
            # Now it is stopped in the moved copy of that instruction.
            assert program.read_line() == "waiting"
            assert tracer.stop().clean().out.split() == ["1"]
        assert program.finish(b"\n").clean().out == "calls 2\n"


@pytest.mark.guest
def test_attaching_again_and_again_to_a_busy_program():
    script = f"""{COUNT_WORK} pid$target:libc:malloc:entry, pid$target:libc:free:return
        {{ @blocks = count(); }} pid$target::work:return {{ seen = 1; }}
        tick-2ms /seen/ {{ exit(0); }}"""
    with Process(*BUSY_PROGRAM) as program:
        program.read_line()
        before = code_and_layout(program.pid)
        for _ in range(ATTACHMENTS):
            assert re.search(r"returns [1-9]", output_of(script, "-p", program.pid))
        assert code_and_layout(program.pid) == before
        assert program.finish(b"\n").clean().out.startswith("calls ")


@pytest.mark.guest
def test_killed_tracer_leaves_a_sound_program_for_the_next():
    with Process(*BUSY_PROGRAM) as program:
        program.read_line()
        before = code_and_layout(program.pid)
        for _ in range(3):
            with tracing(COUNT_WORK, "-p", program.pid) as tracer:
                assert code_and_layout(program.pid) != before
                tracer.stop(signal.SIGKILL)
        script = 'pid$target::work:entry { printf("%s", copyinstr(arg1)); exit(0); }'
        assert output_of(script, "-p", program.pid).startswith("checked")
        assert code_and_layout(program.pid) == before
        assert program.finish(b"\n").clean().out.startswith("calls ")


@pytest.mark.ways("powerless")
def test_breakpoints_go_with_a_killed_tracer():
    with Process("app", "wait", "calls") as program:
        program.read_line()
        with tracing("pid$target:libc::entry, pid$target:libc::return {}", "-p", program.pid) as t:
            status = Path(f"/proc/{program.pid}/status")
            assert "TracerPid:\t0\n" not in status.read_text()
            t.stop(signal.SIGKILL)
        assert eventually(lambda: "TracerPid:\t0\n" in status.read_text())
        assert program.finish(b"\n").clean().out == run("app", "calls").out


def test_attaching_to_a_program_that_keeps_calling_exec():
    script = "pid$target::work:entry { @ = count(); } tick-5ms { exit(0); }"
    with Process("fragile", "execs") as program:
        for _ in range(ATTACHMENTS // 2):
            result = dtrace("-Zqn", script, "-p", program.pid)
            assert result.status in (0, 1)
            assert not re.search("not permitted|will not stop", result.err)
            assert program.popen.poll() is None


@pytest.mark.ways("on")
def test_thread_that_never_gets_to_its_exec_does_not_hold_dtrace():
    with tracing("pid$target::work:entry {}", "-c", "fragile stalls_at_exec") as tracer:
        assert tracer.read_line() == "waiting"
        tracer.popen.send_signal(signal.SIGINT)
        assert tracer.popen.wait(PATIENCE_S) == 0


def test_output_goes_on_after_a_handler_has_jumped_out_of_clauses():
    script = r"""pid$target::work:entry /arg0 == 0/ { this->text = copyinstr(arg1); }
        pid$target::work:entry /arg0 == 1/ { printf("seen\n"); }"""
    with Process("fragile", "jumps_out") as program:
        program.read_line()
        with tracing(script, "-p", program.pid) as tracer:
            program.popen.stdin.write(b"\n")
            assert tracer.read_line() == "seen"
        program.finish(b"\n").clean()


@pytest.mark.ways("on")
def test_library_that_comes_back_takes_no_more_room_in_the_journal():
    def journal_length(pid):
        lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
        (start,) = [line.split("-")[0] for line in lines if " r--p " in line and "memfd" in line]
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            return int.from_bytes(os.pread(memory.fileno(), 8, int(start, 16) + 16), "little")

    with Process("app", "wait", *["load", "load", "wait"] * 2) as app:
        app.read_line()
        script = "pid$target:libplugin*:plugin_work:entry { @ = count(); }"
        with tracing(script, "-Zp", app.pid) as tracer:
            lengths = []
            for _ in range(2):
                app.popen.stdin.write(b"\n")
                while app.read_line() != "waiting":
                    pass
                lengths.append(journal_length(app.pid))
            assert tracer.stop().clean().out.split() == ["8"]
    assert lengths[0] == lengths[1] > 0


def test_semaphores_go_back_down():
    with Process("app", "wait", "guard", "wait", "guard") as program:
        program.read_line()
        with tracing("app$target:::guarded {}", "-p", program.pid) as tracer:
            program.popen.stdin.write(b"\n")
            assert [program.read_line(), program.read_line()] == ["on", "waiting"]
            tracer.stop().clean()
        assert program.finish(b"\n").clean().out == "off\n"


def test_sleeping_system_call_is_not_interrupted():
    with Process("fragile", "polls") as program:
        program.read_line()
        assert eventually(lambda: process_state(program.pid) == "S")
        with tracing("pid$target::work:entry {}", "-p", program.pid) as tracer:
            tracer.stop().clean()
        assert program.finish(b"\n").clean().out == "calls 0\n"


def test_stopped_process_stays_stopped():
    with Process("app", "wait", "calls") as program:
        program.read_line()
        program.popen.send_signal(signal.SIGSTOP)
        assert eventually(lambda: process_state(program.pid) == "T")
        with tracing("pid$target::ten:entry { trace(arg0); }", "-p", program.pid) as tracer:
            assert eventually(lambda: process_state(program.pid) == "T")
            program.popen.send_signal(signal.SIGCONT)
            program.finish(b"\n").clean()
            assert tracer.finish().clean().out.split() == ["1"]


def test_filter_that_comes_later_kills_nobody():
    script = "pid$target::work:entry { trace(copyinstr(arg1)); }"
    result = dtrace("-qn", script, "-c", "fragile confined", feed=b"\n").succeeded()
    assert "calls 1" in result.out
    assert "took on a seccomp filter" in result.err


@pytest.mark.parametrize("scene", ["without_counter", "strict"])
def test_process_that_gives_up_the_time_stamp_counter(scene):
    script = r'pid$target::work:entry { self->since = timestamp; printf("fired\n"); }'
    out = dtrace("-qn", script, "-c", f"fragile {scene}").succeeded().out
    assert sorted(filter(None, out.splitlines())) == ["calls 1", "fired"]


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(6))
def test_scribbling_cannot_crash_dtrace(seed):
    script = f"""{COUNT_WORK}
        pid$target::work:entry /arg0 % 16 == 0/ {{
            printf("%d %s\\n", arg0, copyinstr(arg1)); ustack(); kept[arg0] = "text";
            @spread[arg0, ufunc(ucaller)] = lquantize(arg0, 0, 100); @mean = stddev(arg0);
        }}
        END {{ printf("%s\\n", kept[16]); }}"""
    rates = ["-x", "switchrate=1ms", "-x", "aggrate=1ms"]
    environment = {**ENVIRONMENT, "SEED": str(seed)}
    result = dtrace(*rates, "-qn", script, "-c", "fragile scribbles", env=environment)
    assert result.status >= 0
    assert "Sanitizer" not in result.err
    assert "runtime error" not in result.err
    assert "harmed" not in result.err


def world_of(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    (world,) = [line.split()[0] for line in lines if " rw-s " in line]
    return Path(f"/proc/{pid}/map_files/{world}")


@pytest.mark.ways("on")
def test_speculation_that_a_tick_commits_runs_no_command():
    marker = 0x1122334455667788
    script = f"""tick-1h {{ system("echo ran %d", timestamp); }}
        pid$target::ten:entry {{ s = speculation(); }}
        pid$target::ten:entry {{ speculate(s); trace(arg0 + {marker - 1}); }}
        pid$target::mark:entry {{ is_due = 1; }} tick-5ms /is_due/ {{ commit(s); }}
        tick-5ms /is_due/ {{ exit(0); }}"""
    with Process("app", "wait", "calls", "wait", "marks", "wait") as app:
        app.read_line()
        with tracing(script, "-wb64k", "-xaggsize=64k", "-p", app.pid) as tracer:
            app.popen.stdin.write(b"\n")
            while app.read_line() != "waiting":
                pass
            with world_of(app.pid).open("r+b") as file, mmap.mmap(file.fileno(), 0) as world:
                # The word before the value says which action it is for; system() is the second.
                value_at = world.rfind(marker.to_bytes(8, "little"))
                world[value_at - 8] = 1
            app.popen.stdin.write(b"\n")
            result = tracer.finish()
    assert "ran" not in result.out
    assert "malformed" in result.err


@pytest.mark.ways("on")
def test_record_that_was_never_filled_hides_no_others():
    marker = 0x1122334455667700
    script = f'pid$target::countdown:entry {{ printf("%x ", arg0 + {marker}); }}'
    with Process("app", "wait", "calls", "wait") as app:
        app.read_line()
        with tracing(script, "-b64k", "-xaggsize=64k", "-p", app.pid) as tracer:
            tracer.popen.send_signal(signal.SIGSTOP)
            assert eventually(lambda: process_state(tracer.pid) == "T")
            app.popen.stdin.write(b"\n")
            while app.read_line() != "waiting":
                pass
            with world_of(app.pid).open("r+b") as file, mmap.mmap(file.fileno(), 0) as world:
                end = world.rfind((marker + 3).to_bytes(8, "little")) + 8
                world[end - 40 : end] = bytes(40)
            tracer.popen.send_signal(signal.SIGCONT)
            app.finish(b"\n")
            assert [word[-1] for word in tracer.finish().clean().out.split()] == ["2", "1", "0"]


@pytest.mark.ways("on")
def test_process_sees_nothing_of_another():
    def shared_memory(pid):
        return world_of(pid).read_bytes()

    with Process("app", "wait", "marks", "wait") as one, Process("app", "wait") as other:
        one.read_line()
        other.read_line()
        script = f"""app{one.pid}:::step-taken, app{other.pid}:::step-taken
            {{ @[strjoin(copyinstr(arg1), "-secret")] = count(); }}"""
        with tracing(script, "-x", "aggsize=64k", "-x", "bufsize=64k") as tracer:
            one.popen.stdin.write(b"\n")
            one.read_line()
            assert b"right-secret" in shared_memory(one.pid)
            assert b"right-secret" not in shared_memory(other.pid)
            assert "right-secret" in tracer.stop().clean().out


@pytest.mark.ways("auto", "powerless")
@pytest.mark.parametrize(
    "command",
    [
        "/usr/bin/python3 -Ic 'import json, re; print(json.dumps(sorted(map(str, range(99)))))'",
        "sqlite3 :memory: 'select sum(length(printf(\"%d\", value))) from generate_series(1, 999)'",
        f"xz -T2 --block-size=500 -c {ROOT}/LICENSE",
    ],
    ids=["python3", "sqlite3", "xz"],
)
def test_all_of_libc(tmp_path, command):
    script = "pid$target:libc::entry, pid$target:libc::return { @[probename] = count(); }"
    assert output_of(script, "-o", tmp_path / "counts", "-c", command) == (
        run("sh", "-c", command).clean().out
    )
    counts = dict(re.findall(r"(\w+) +(\d+)", (tmp_path / "counts").read_text()))
    assert min(int(counts["entry"]), int(counts["return"])) > 300
