"""D scripts over recordings: what they see, and what only a replay offers."""

import json
import os
import re
import shutil
import signal
import time

import pytest

from harness import BUILD, DTRACE, ROOT, WITHOUT_CAPABILITIES, Process, numbers
from recording import PROGRAMS, Studio, both_ways_of_logging

pytestmark = pytest.mark.unprivileged

PROBED = PROGRAMS / "probed"
PYTHON = "/usr/bin/python3"
MS = 1_000_000


def traced(studio, program, *flags, **options):
    return studio.run(DTRACE, "--replay", studio.recording, *flags, "-qn", program, **options)


def printed(studio, program, *flags):
    return traced(studio, program, *flags).clean().out.strip()


def rows(studio, program, *flags):
    return [line.split() for line in printed(studio, program, *flags).splitlines() if line]


def recorded(*arguments):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        studio = Studio(tmp_path_factory.mktemp("script"))
        studio.record(PROBED, *arguments).clean()
        return studio

    return fixture


stores, crowd, times, talk = map(recorded, ["stores", "crowd", "times", "talk"])


@pytest.mark.guest
def test_every_call_fires_once_whatever_stops_the_thread(crowd):
    counted = "pid$target::step:entry, pid$target::step:return { @[probename] = count(); }"
    assert rows(crowd, counted) == [["entry", "500000"], ["return", "500000"]]
    by_thread = "pid$target::step:entry { @[execname, tid == pid] = count(); }"
    assert rows(crowd, by_thread) == [["probed", "1", "200000"], ["walker", "0", "300000"]]
    for key in ("probename", "strjoin(probename, execname)"):
        each = rows(crowd, f"pid$target::store_string: {{ @[{key}] = count(); }}")
        assert {count for _, count in each} == {"20"}


def test_child_has_probes_of_its_own_and_shares_the_variables(crowd):
    child = crowd.unstir("ps", crowd.recording).clean().out.splitlines()[2].split()[0]
    program = f"""pid{child}::step:entry, pid$target::step:entry {{ all++; }}
        pid{child}::step:entry /ppid == $target/ {{ self->own++; }}
        proc:::exit /pid == {child}/ {{ trace(self->own); }} END {{ printf(" %d", all); }}"""
    assert numbers(printed(crowd, program)) == [1000, 501000]


def test_the_same_script_gives_identical_bytes(crowd):
    program = """
        BEGIN, END, syscall:::, proc:::, tick-1ms, profile-997 {
            printf("%d %d %d %d %d %s", timestamp, walltimestamp, vtimestamp, tid, rand(), instant);
            ustack();
        }
        pid$target::step:entry /arg0 % 5000 == 0/ { printf("%d %p", timestamp, alloca(8)); }
        pid$target::step:return { @calls[probefunc] = count(); }
        tick-2ms { printa(@calls); }"""
    command = [DTRACE, "--replay", crowd.recording, "-n", program]
    first = crowd.run(*command).succeeded()
    assert first.out.count("\n") > 500
    assert crowd.run(*command) == first
    with Process(*command, **crowd.options) as held_up:
        heading = held_up.read_line()
        time.sleep(0.2)  # its pipe fills, so the consumer runs at other moments
        assert f"{heading}\n{held_up.finish().out}" == first.out


def test_nothing_is_dropped_however_small_the_buffers(crowd):
    program = 'pid$target::step:entry /arg0 < 20000/ { printf("%d\\n", arg0); @[arg0] = count(); }'
    lines = rows(crowd, program, "-b", "4k", "-x", "aggsize=4k")
    assert len(lines) == 40000 + 20000
    assert {line[1] for line in lines[40000:]} == {"2"}


def test_printa_and_exit_see_exactly_the_counts_so_far(studio):
    studio.record(PROBED, "steps", "100000").clean()
    program = """pid$target::step:entry { @ = count(); }
        pid$target::step:return /arg1 % 300 == 0/ { printa("%@d ", @); }
        pid$target::step:return /arg1 == 1000/ { exit(7); } END { printa("%@d", @); }"""
    result = traced(studio, program)
    assert (result.status, numbers(result.out)) == (7, [300, 600, 900, 1000])


def test_timestamps_agree_with_the_clock_that_the_program_read(times):
    program = """pid$target::note_time:entry {
        printf("%d %d %d %d\\n", arg0, timestamp, vtimestamp, walltimestamp); }
        syscall::clock_gettime:entry { self->before = timestamp; }
        pid$target::note_time:entry { printf("%d\\n", self->before); }"""
    values = numbers(printed(times, program))
    read, stamps, cpu, wall, before = (values[i::5] for i in range(5))
    for i in range(4):
        assert before[i] - MS < read[i] < stamps[i] + MS
    assert stamps[2] - stamps[1] >= 150 * MS > 20 * (cpu[2] - cpu[1])
    assert abs(wall[0] / 1e9 - times.log.stat().st_mtime) < 30


def test_time_in_a_call_is_the_calls(times):
    program = """syscall::clock_nanosleep:entry { self->start = timestamp; }
        syscall::clock_nanosleep:return { printf("%d ", timestamp - self->start); }"""
    long, short = numbers(printed(times, program))
    assert long > 149 * MS
    assert short > 1.9 * MS


def test_ticks_and_samples_follow_the_recorded_clock(times):
    program = """BEGIN { start = timestamp; } tick-10ms { printf("%d ", timestamp - start); }
        END { trace(timestamp - start); }"""
    *ticks, length = numbers(printed(times, program))
    assert [tick // (10 * MS) for tick in ticks] == list(range(1, length // (10 * MS) + 1))
    program = """pid$target::note_time:entry { phase++; } profile-1ms { @[phase] = count(); }
        profile-1ms /phase == 1/ { @where[ufunc(arg1)] = count(); }"""
    samples = dict(rows(times, program))
    assert int(samples["1"]) >= 99
    assert int(samples.get("2", 0)) < 50
    assert int(samples["probed`step"]) + int(samples["probed`spin"]) > 10


@both_ways_of_logging
def test_calls_have_their_arguments_errno_and_stack(studio, logging):
    (studio.work / "here").write_text("contents")
    studio.record("cat", "here", "gone", flags=logging)
    (studio.work / "here").unlink()
    program = """syscall::openat:entry { self->path = copyinstr(arg1); }
        syscall::openat:return /strlen(self->path) == 4/ {
            printf("%s %s %d %d %d ", execname, self->path, arg0, errno, uregs[R_ORIG_RAX]);
            umod(ucaller); printf("\\n");
        }
        syscall::read:entry { self->to = arg1; }
        syscall::read:return /arg0 == 8/ { printf("%s\\n", copyinstr(self->to, 8)); }"""
    assert rows(studio, program) == [
        ["cat", "here", "3", "0", "257", "cat"],
        ["contents"],
        ["cat", "gone", "-1", "2", "257", "cat"],
    ]


def test_function_that_crashes_at_once_has_been_entered(studio):
    assert studio.record(PROBED, "crash", "24").status == -signal.SIGSEGV
    program = """pid$target::load:entry { printf("%d %d\\n", arg0, uregs[R_RDI]); }
        proc:::fault { printf("%d ", (long)args[1]->si_addr); ufunc(uregs[R_PC]); }"""
    result = traced(studio, program).clean()
    assert result.out.split() == ["24", "24", "24", "probed`load"]


@pytest.mark.parametrize("probe", ["pid$target::step:entry", "syscall::write:entry", "BEGIN"])
@pytest.mark.parametrize("address", [8, 0x60000000, -4096])
def test_bad_pointer_fires_error_and_the_replay_goes_on(talk, probe, address):
    program = f"""{probe} {{ trace(*(long *)copyin({address}, 8)); }} ERROR {{ seen = arg5; }}
        proc:::exit {{ trace(seen); }}"""
    result = traced(talk, program).succeeded()
    assert numbers(result.out) == [address]
    assert "invalid address" in result.err


def test_recording_stands_alone_and_needs_no_privilege(studio):
    program = shutil.copy(PROBED, studio.work)
    studio.record(program, "talk").clean()
    os.unlink(program)
    powerless = WITHOUT_CAPABILITIES if os.geteuid() == 0 else []
    script = "pid$target::step:entry { trace(args[0]); ustack(2); } syscall::write:entry { n++; }"
    result = studio.run(*powerless, DTRACE, f"--replay={studio.recording}", "-qn", script).clean()
    assert re.findall(r"\d\n|`\w+", result.out)[:3] == ["0\n", "`step", "`talk"]


def test_echo_puts_the_programs_output_in_its_place(talk):
    program = 'pid$target::step:entry { printf("at %d\\n", arg0); }'
    assert printed(talk, program) == "at 0\nat 1"
    assert printed(talk, program, "-x", "echo") == "at 0\nstep 1\nat 1\nstep 2"


def test_other_output_formats(talk):
    program = "pid$target::step:entry { @[ustack()] = count(); }"
    folded = printed(talk, program, "-x", "oformat=folded")
    assert re.fullmatch(r".*main;.*talk;.*step 2", folded)
    lines = printed(talk, "pid$target::step:return { trace(arg1); }", "-x", "oformat=json")
    assert sum("step" in json.dumps(json.loads(line)) for line in lines.splitlines()) == 2


def test_script_file_may_come_on_standard_input(talk):
    script = b"pid$target::step:entry { trace($1); }"
    result = talk.run(DTRACE, "-qs", "-", "--replay", talk.recording, "4", feed=script)
    assert result.clean().out.strip() == "44"


def test_listing_has_what_the_recording_offers(studio):
    studio.record(BUILD / "tests/programs/app", "marks").clean()
    lines = studio.run(DTRACE, "--replay", studio.recording, "-l").clean().out.splitlines()[1:]
    providers = {line.split()[1].rstrip("0123456789") for line in lines}
    assert providers == {"dtrace", "profile", "syscall", "proc", "pid", "watch", "app"}


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("fbt::vfs_read:entry", "the fbt provider needs a live run: a recording holds nothing"),
        ("sched:::on-cpu", "the sched provider needs a live run"),
        ("BEGIN { stack(); }", "using stack() needs a live run"),
        ("BEGIN { trace(fds[0].fi_name); }", "as fds[] and cwd do, needs a live run"),
        ("BEGIN { trace(`jiffies); }", "using `jiffies needs a live run"),
        ("BEGIN { raise(9); }", "raise() would change the run"),
        ("BEGIN { stop(); }", "stop() would change the run"),
        ('BEGIN { copyoutstr("", 8, 1); }', "copyoutstr() would change the run"),
        ("pid1::main:entry", "the recording has no process 1"),
        ("pid$target::stpe:entry", "did you mean 'step'?"),
        ("watch$target::nothing:write", "does not match any probes"),
        ("watch$target::0x10-0:write", "a watch covers from 1 byte"),
        ("watch$target::0x10z:write", "cannot watch '0x10z'"),
        ("watch$target::0x60000000:write", "is not among a program's addresses"),
    ],
)
def test_refusals_give_the_reason(talk, program, reason):
    result = traced(talk, program, "-w")
    assert result.status == 1
    assert reason in result.err


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["-n", "BEGIN { breakpoint(); }"], 1, "with --replay it opens gdb"),
        (["-n", "BEGIN { trace(instant); }"], 1, "needs --replay"),
        (["-n", "BEGIN", "--replay", "/no/such"], 1, "cannot open a recording in /no/such"),
        (["--replay", "-n", "BEGIN"], 2, "--replay needs a recording"),
        (["--replay", "x", "-n", "BEGIN", "-c", "true"], 2, "cannot be used with -c"),
    ],
)
def test_misuse(studio, arguments, status, reason):
    result = studio.run(DTRACE, *arguments)
    assert result.status == status
    assert reason in result.err


def test_script_may_have_its_own_variable_named_instant(talk):
    assert printed(talk, "BEGIN { instant = 3; trace(instant + 1); }") == "4"


def test_recording_that_is_cut_short_gives_what_it_has(studio):
    studio.record("sh", "-c", "head -c 3M /dev/urandom >/dev/null", flags=["--max-size", "2500K"])
    result = traced(studio, "syscall::read:return { @ = count(); }").succeeded()
    assert "cut short after event" in result.err
    assert numbers(result.out)[0] > 0


def test_recording_of_the_first_release(studio):
    old = ROOT / "tests/recordings/format-1"
    result = studio.run(DTRACE, "--replay", old, "-qn", "syscall::exit*:entry { @ = count(); }")
    assert numbers(result.clean().out)[0] > 0


def test_interrupt_ends_the_script_in_good_order(studio):
    studio.record(PROBED, "steps", "50000000").clean()
    program = 'pid$target::step:entry { printf("%d\\n", arg0); } END { printf("end"); }'
    with Process(DTRACE, "--replay", studio.recording, "-qn", program) as tracer:
        assert tracer.read_line() == "0"
        lines = tracer.stop().clean().out.split()
    assert lines[-1] == "end"
    assert len(lines) < 50_000_000


PYTHON_PROBES = """
    python$target:::audit /copyinstr(arg0) == "mine"/ { @[probename] = count(); }
    python$target:::audit /copyinstr(arg0) == "go"/ { going = 1; }
    python$target:::gc-start /going && arg0 == 2/ { @[probename] = count(); }
    python$target:::gc-done /going && arg0 == 7/ { @[probename] = count(); }"""
PYTHON_WORK = """if True:
    import gc, os, sys
    gc.collect()
    sys.audit("go")
    for _ in range(3):
        sys.audit("mine", 1)
        for _ in range(7):
            loop = []
            loop.append(loop)
        del loop
        gc.collect()
    os._exit(0)"""


def test_pythons_guarded_probes(studio):
    flags = ["--usdt", "python:audit", "--usdt", "python:gc-*"]
    studio.record(PYTHON, "-S", "-c", PYTHON_WORK, flags=flags).clean()
    assert dict(rows(studio, PYTHON_PROBES)) == dict.fromkeys(["audit", "gc-start", "gc-done"], "3")


def test_guarded_probes_that_were_off_are_pointed_out(studio):
    studio.record(PYTHON, "-S", "-c", PYTHON_WORK).clean()
    result = traced(studio, PYTHON_PROBES + "proc:::exit { trace(args[0]); }").succeeded()
    assert "record with `unstir record --usdt python`" in result.err
    assert result.out.strip() == "1"


def test_usdt_that_matches_nothing_is_pointed_out(studio):
    assert "--usdt pyhton matched no probe" in studio.record("true", flags=["--usdt=pyhton"]).err


@pytest.mark.guest
def test_watch_reports_each_store_with_values_and_stack(stores):
    program = """watch$target::level:write {
        printf("%d %d %d %d %x ", args[1], args[2], arg3, *(int *)arg0, arg2);
        ufunc(uregs[R_PC]); ufunc(ucaller); printf("\\n"); }"""
    where = ["probed`set_level", "probed`stores"]
    assert rows(stores, program) == [
        ["0", "5", "4", "5", "5", *where],
        ["5", "5", "4", "5", "5", *where],
        ["5", "-2", "4", "-2", "fffffffe", *where],
    ]


@both_ways_of_logging
def test_watch_sees_vectors_strings_and_system_calls(studio, logging):
    studio.record(PROBED, "stores", flags=logging).clean()
    program = """watch$target:a.out:buffer:write {
        printf("%d %d %x %x %d\\n", arg0 % 16, arg3, ((char *)args[4])[arg3 - 1],
            ((char *)args[5])[arg3 - 1], (int)uregs[R_ORIG_RAX]); }"""
    assert rows(studio, program) == [
        ["0", "16", "0", f"{ord('v'):x}", "-1"],
        ["4", "40", "0", f"{ord('r'):x}", "-1"],
        ["2", "3", f"{ord('r'):x}", "0", "0"],
        ["8", "4", f"{ord('r'):x}", f"{ord('F'):x}", "0"],
    ]


def test_watch_on_many_variables_leaves_other_probes_exact(stores):
    program = """watch$target:::write { @[probefunc] = sum(arg3); }
        pid$target::set_level:, pid$target::store_string: {
            @calls[probefunc, probename] = count(); }"""
    seen = rows(stores, program)
    for expected in (["level", "12"], ["buffer", "63"], ["wide", "8192"]):
        assert expected in seen
    calls = {(row[0], row[2]) for row in seen if len(row) == 3}
    assert calls == {("set_level", "3"), ("store_string", "2")}


def test_watch_on_an_address(studio):
    studio.record(PROBED, "fixed").clean()
    program = 'watch$target::{}:write {{ printf("%x %x\\n", arg0, arg2); }}'
    assert rows(studio, program.format("0x10000002-4")) == [
        ["10000002", "2"],
        ["10000004", "30002"],
    ]
    assert len(rows(studio, program.format("0x10000008"))) == 4


def test_watch_on_a_librarys_variable_follows_exec(studio):
    studio.record("sh", "-c", f"exec {PROBED} talk").clean()
    program = """watch$target:libc:program_invocation_short_name:write /arg2/ {
        last[execname] = copyinstr(arg2); } END { printf("%s", last["probed"]); }"""
    assert printed(studio, program) == "probed"
