"""gdb's commands over a recording, forwards and in reverse."""

import os
import re
import shutil

import pytest

from debugging import (
    DEBUGGED,
    NO_HISTORY,
    SUBJECTS,
    Debugger,
    at,
    both_cpus,
    functions,
    line_of,
    values,
)
from recording import both_ways_of_logging

pytestmark = pytest.mark.unprivileged


def debug(studio, *scene, quirky=False, flags=()):
    return Debugger(studio, quirky).record(SUBJECTS, *scene, flags=flags)


def lines_shown(answers):
    return [int(re.findall(r"^(?:0x\w+\t)?(\d+)\t", each, re.MULTILINE)[-1]) for each in answers]


def child_of(studio):
    return re.findall(r"^ *(\d+) ", studio.unstir("ps", studio.recording).out, re.MULTILINE)[1]


@pytest.mark.guest
def test_lines_forwards_and_in_reverse(studio):
    moves = {
        "next": "SECOND",
        "step": "ADD",
        "finish": "SECOND",
        "next ": "THIRD",
        "reverse-next": "SECOND",
        "reverse-step": "END",
        "reverse-step ": "ADDED",
        "reverse-finish": "SECOND",
    }
    answers = debug(studio, "calls").answers(
        f"break {at('FIRST')}", "continue", *moves, "p counter"
    )
    wanted = [line_of("ADDED") + 1 if mark == "END" else line_of(mark) for mark in moves.values()]
    assert lines_shown(answers[2:-1]) == wanted
    assert "Value returned is $1 = 21" in answers[4]
    assert values(answers[-1]) == ["1"]


def test_both_ends_stop_cleanly(studio):
    moves = ["reverse-stepi", "reverse-continue", "continue", "continue", "stepi"]
    moves += ["reverse-continue", "reverse-continue"]
    answers = debug(studio, "calls").answers(
        *(word for move in moves for word in (move, "monitor when")), "break done", "continue", "bt"
    )
    assert all(NO_HISTORY in each for each in answers[:14:2])
    start, end = answers[1], answers[5]
    assert answers[1:14:2] == [start, start, end, end, end, start, start]
    assert "counter 141\n" in answers[4]
    assert "exits here with status 0" in answers[4]
    assert functions(answers[-1])[:2] == ["done", "calls"]


@pytest.mark.parametrize("judge", ["target", "host"])
def test_conditional_breakpoints(studio, judge):
    out = debug(studio, "loop", "300").say(
        f"set breakpoint condition-evaluation {judge}",
        "break add if amount % 100 == 7 && (counter > 100 || -amount >> 1 == -4)",
        *["continue", "p amount"] * 3, "continue", *["reverse-continue", "p amount"] * 2,
    )  # fmt: skip
    assert values(out) == ["7", "107", "207", "207", "107"]


def test_a_crowded_breakpoint_in_reverse(studio):
    """Stopping at each of the hits before would outlast the patience of the test."""
    out = debug(studio, "loop", "20000000").say(
        "continue", "break add", *["reverse-continue", "p amount"] * 2, "delete",
        "watch counter", "reverse-continue", "p amount", "delete",
        "watch other", "reverse-continue", "p i",
    )  # fmt: skip
    assert values(out) == ["19999999", "19999998", "19999997", "123"]


@both_cpus
@pytest.mark.guest
def test_kinds_of_watchpoint(studio, quirky):
    debugger = debug(studio, "accesses", quirky=quirky)
    answers = debugger.answers(
        "break accesses", "continue", "awatch spare[3]",
        *["continue"] * 3, *["reverse-continue"] * 3,
        "delete", "rwatch spare[3]", "watch spare[4]", "rwatch chain", *["continue"] * 3,
        *["reverse-continue"] * 3,
    )  # fmt: skip
    assert lines_shown(answers[6:9]) == [line_of(mark) for mark in ("SAME", "READ", "FILL")]
    numbers = [re.search(r"watchpoint (\d)", each)[1] for each in answers[13:]]
    assert numbers == list("435534")
    assert lines_shown(answers[16:]) == [line_of(mark) for mark in ("CHASE", "READ", "FILL")]
    assert (debugger.quirks()["empty-dr6"] > 0) == quirky


@both_cpus
def test_a_load_that_loses_its_address(studio, quirky):
    debugger = debug(studio, "accesses", quirky=quirky)
    answers = debugger.answers(
        f"tbreak {at('SAME')}", "continue", "watch counter", "rwatch chain", "continue"
    )
    assert "read watchpoint 3: chain" in answers[-1]
    assert (debugger.quirks()["empty-dr6"] > 0) == quirky


@both_cpus
def test_a_watchpoint_on_what_calls_and_returns_touch(studio, quirky):
    """Their translations go on after the access, and are stepped to their end."""
    debugger = debug(studio, "calls", quirky=quirky)
    answers = debugger.answers(
        f"tbreak {at('SECOND')}", "continue", "awatch -l *(long *)($sp - 8)",
        "continue", "p $pc == add", "continue", "x/i $pc - 5",
        "reverse-continue", "x/i $pc", "reverse-continue", "x/i $pc",
    )  # fmt: skip
    assert values(answers[4]) == ["1"]
    assert re.search(r"call .*<add>", answers[6])
    assert "\tret" in answers[8]
    assert answers[10].removeprefix("=> ").strip() == answers[6].strip()
    assert (debugger.quirks()["step"] > 0) == quirky


def test_more_and_larger_watchpoints_than_hardware_has(studio):
    answers = debug(studio, "accesses").answers(
        "break accesses", "continue", *(f"watch spare[{i}]" for i in range(8)), *["continue"] * 8,
        "delete", "watch spare", *["reverse-continue", "p i"] * 2,
    )  # fmt: skip
    assert [re.search(r"New value = (\d)", each)[1] for each in answers[10:18]] == list("12345678")
    assert values("".join(answers[-4:])) == ["7", "6"]


@both_cpus
@both_ways_of_logging
def test_a_watchpoint_on_what_a_system_call_writes(studio, quirky, logging):
    debugger = debug(studio, "accesses", quirky=quirky, flags=["--checksum", *logging])
    answers = debugger.answers(
        "watch *(long *)&buffer[8]", *["continue", "bt"] * 2, "continue",
        *["reverse-continue", "bt"] * 2, "x/i $pc", "p buffer[8]",
    )  # fmt: skip
    marks = ["PIPE", "RANDOM", "RANDOM", "PIPE"]
    for answer, mark in zip(answers[2:5:2] + answers[7:10:2], marks, strict=True):
        assert at(mark) in answer
        assert functions(answer)[-1] == "main"
    assert "syscall" in answers[-2]
    assert values(answers[-1]) == ["0 '\\000'"]


def test_stepping_reports_a_watchpoint_either_way(studio):
    answers = debug(studio, "calls").answers(
        f"tbreak {at('ADD')}", "continue", "watch counter", "next", "reverse-next"
    )
    assert "Old value = 0\nNew value = 1" in answers[3]
    assert "Old value = 1\nNew value = 0" in answers[4]


@pytest.mark.parametrize("program", ["subjects", "subjects_static"])
def test_threads_and_their_own_variables(studio, program):
    answers = Debugger(studio).record(DEBUGGED / program, "threads").answers(
        f"break {at('WAITING')}", "continue", "thread apply all p local", "thread apply all bt",
        "delete", "break add", *["continue", "p local"] * 2, "continue", "info threads",
        *["reverse-continue", "p local"] * 2,
    )  # fmt: skip
    assert sorted(values(answers[2])) == ["100", "2000", "7"]
    assert functions(answers[3]).count("worker") == 2
    assert functions(answers[3])[-1] == "main"
    forwards = values("".join(answers[6:10]))
    assert sorted(forwards) == ["100", "2000"]
    assert answers[11].count("Thread") == 1
    assert values("".join(answers[12:])) == forwards[::-1]


def test_next_over_a_call_that_waits_for_another_thread(studio):
    answers = debug(studio, "threads").answers(
        f"tbreak {at('WAIT')}", "continue", "p $_thread", "next", "p $_thread", "p other",
        "reverse-next", "p $_thread", "p other",
    )  # fmt: skip
    assert lines_shown([answers[3], answers[6]]) == [line_of("WAIT") + 1, line_of("WAIT")]
    assert values("".join(answers)) == ["2", "2", "1", "2", "0"]


def test_a_step_back_names_the_thread_that_wrote_meanwhile(studio):
    debugger = debug(studio, "threads")
    out = debugger.say(
        f"tbreak {at('WAITING')}", "continue", "next", "watch other", "thread 2", "reverse-stepi"
    )
    instant = re.search(r"an access that thread \d+ makes at (\S+)\.", out)[1]
    out = debugger.say("p other", "stepi", "p other", "bt", flags=["--goto", instant])
    assert (values(out), functions(out)[-1]) == (["0", "1"], "main")


@pytest.mark.parametrize("kind", ["break", "tbreak"])
def test_the_chosen_thread_is_the_one_that_steps_back(studio, kind):
    answers = debug(studio, "threads").answers(
        f"{kind} {at('WAITING')}", "continue", "thread 2", "thread apply all bt", "reverse-stepi",
        "p $_thread", "x/i $pc",
    )  # fmt: skip
    assert values(answers[-2]) == ["2"]
    assert "syscall" in answers[-1]


def test_a_breakpoint_on_a_system_call_that_waits(studio):
    """While gdb steps one thread over it, the others come to it, and to another."""
    debugger = debug(studio, "threads")
    event = re.search(r"(\d+) .*entry to read", studio.dump())[1]
    address = values(debugger.say("p/x $pc", flags=["--goto", event]))[0]
    out = debugger.say(
        "tbreak threads", "continue", f"break *{address}", f"break {at('WAITING')}",
        *["continue", "p $_thread"] * 3, "continue",
    )  # fmt: skip
    assert sorted(values(out)[:2]) + values(out)[2:] == ["2", "3", "1"]
    assert NO_HISTORY in out


def test_signals(studio):
    answers = debug(studio, "signals").answers(
        "continue", "p $_siginfo.si_signo", "stepi", "bt", "continue", "p other",
        "p $_siginfo._sifields._sigfault.si_addr", "continue",
        "reverse-continue", "reverse-continue", "p other", f"break {at('HANDLER')}",
        *["continue", "p number"] * 2,
    )  # fmt: skip
    assert "received signal SIGUSR1" in answers[0]
    assert functions(answers[3])[0] == "on_signal"
    assert "<signal handler called>" in answers[3]
    assert at("RAISE") in answers[3]
    assert "received signal SIGSEGV" in answers[4]
    assert lines_shown([answers[4]]) == [line_of("CRASH")]
    assert "dies here of signal 11" in answers[7]
    assert "SIGSEGV" in answers[8]
    assert "SIGUSR1" in answers[9]
    assert values("".join(answers)) == ["10", "24", "(void *) 0x8", "0", "10", "14"]
    assert "warning" not in "".join(answers[:10])


def test_a_library_that_comes_and_goes(studio):
    answers = debug(studio, "library", DEBUGGED / "plugin.so").answers(
        "set breakpoint pending on", "break plugin_work", "continue", "next", "p plugin_local",
        "continue", "info sharedlibrary", "reverse-continue", "bt", "info sharedlibrary",
    )  # fmt: skip
    assert values(answers[4]) == ["42"]
    assert "plugin.so" not in answers[6]
    assert functions(answers[8])[:2] == ["plugin_work", "library"]
    assert "plugin.so" in answers[9]


def test_files_that_have_changed_come_from_the_recording(studio):
    program, plugin, loader = (studio.work / name for name in ("a b", "plugin.so", "ld.so"))
    usual, named = b"/lib64/ld-linux-x86-64.so.2", b"/proc/self/cwd/ld.so"
    program.write_bytes(SUBJECTS.read_bytes().replace(usual, named.ljust(len(usual), b"\0")))
    program.chmod(0o755)
    shutil.copy(DEBUGGED / "plugin.so", plugin)
    shutil.copy(os.fsdecode(usual), loader)
    debugger = Debugger(studio).record(program, "library", plugin)
    shutil.copy(DEBUGGED / "ledger", program)
    plugin.unlink()
    loader.unlink()
    out = debugger.say("set breakpoint pending on", "break plugin_work", "continue", "bt")
    assert functions(out) == ["plugin_work", "library", "perform", "main"]


def test_x87_and_vector_registers_are_as_in_a_native_run(studio):
    shown = ["p $st0", "p $st1", "p $ftag", "p $fstat", "p $xmm7.v2_double", "p $ymm9.v4_double"]
    shown += ["p $mxcsr", "p $cs"]
    debugger = debug(studio, "vectors")
    stop = f"break {at('LOADED')}"
    native = values("".join(debugger.natively([SUBJECTS, "vectors"], stop, "run", *shown)))
    assert native[1:5:3] == ["1", "{1.5, 2.5}"]
    replayed = debugger.say(stop, "continue", *shown, "next", shown[4], "reverse-next", *shown)
    assert values(replayed) == [*native, "{0, 0}", *native]


def test_exec_in_both_directions(studio):
    answers = debug(studio, "becomes", DEBUGGED / "ledger").answers(
        "set breakpoint pending on", "break execl", "break report", "continue", "continue", "bt",
        "bookmark late", "reverse-continue", "bt", "goto-bookmark late", "p account->owner",
    )  # fmt: skip
    assert "is executing new program" in answers[4]
    assert functions(answers[5]) == ["report", "main"]
    assert functions(answers[8]) == ["execl", "becomes", "perform", "main"]
    assert values(answers[-1])[0].startswith('"bob')


def test_a_step_back_says_what_it_cannot_cross(studio):
    debugger = debug(studio, "becomes", DEBUGGED / "ledger")
    answers = debugger.answers("reverse-stepi", "catch exec", "continue", "reverse-stepi")
    assert ["past its exec" in each for each in answers] == [False, False, False, True]


def test_forked_children(studio):
    debugger = debug(studio, "family")
    out = debugger.say("break add", "break done", "continue", "p other", "bt")
    assert (values(out), functions(out)[1]) == (["6"], "family")

    stops = [f"break {at('CHILD')}", "break image", "continue", "p *shared", "continue", "bt"]
    out = debugger.say("set follow-fork-mode child", *stops)
    assert (values(out), functions(out)) == (["5"], ["image", "perform", "main"])

    answers = debugger.answers(
        "break done", "continue", "p counter", f"break {at('CHILD')}", "reverse-continue",
        "p *shared", "reverse-continue", "bt", flags=["--pid", child_of(studio)],
    )  # fmt: skip
    assert values("".join(answers)) == ["1", "5"]
    assert NO_HISTORY in answers[-2]
    assert at("FORK") in answers[-1]


def test_a_child_that_gdb_has_kept_may_end(studio):
    answers = debug(studio, "family").answers(
        "set detach-on-fork off", "break done", "continue", "inferior 2", "continue", "inferior 1",
        "delete", f"break {at('FORK')}", "reverse-continue",
    )  # fmt: skip
    assert "does not exist at this instant" in answers[4]
    assert lines_shown(answers[-1:]) == [line_of("FORK")]


def test_a_write_by_another_process_is_found(studio):
    debugger = debug(studio, "family")
    out = debugger.say("break done", "continue", "watch -l *shared", "reverse-continue")
    process, instant = re.search(r"Process (\d+) makes this access.* at (\S+)\.", out).groups()
    assert process == child_of(studio)
    assert at("CHILD") in debugger.say("bt", flags=["--goto", instant])
    assert f"Process {process} runs here" in debugger.say(f"monitor goto {instant}")


@both_ways_of_logging
@pytest.mark.parametrize("scene", ["threads", "family"])
def test_a_backtrace_in_each_system_call(studio, scene, logging):
    debugger = debug(studio, scene, flags=logging)
    catch = ["continue", "catch syscall", "while 1", "continue", "thread apply all bt"]
    until_exit = ["if $rax == 231", "loop_break", "end", "end"]
    for mode in {"family": ["parent", "child"], "threads": ["parent"]}[scene]:
        out = debugger.script([f"set follow-fork-mode {mode}", "tbreak main", *catch, *until_exit])
        stacks = [
            functions(each) for each in re.split(r"^Thread \S+ \(Thread", out, flags=re.M)[1:]
        ]
        # The loader's calls come before main, and a thread's first and last are outside its own.
        roots = {"main", "worker", "clone3", "_start", "_dl_start_user", "__libc_start_main"}
        assert [stack for stack in stacks if not roots & set(stack) and stack[-1] != "??"] == []
        assert sum(stack[-1] == "main" for stack in stacks) > 6


@both_ways_of_logging
def test_going_to_an_event_shows_its_call(studio, logging):
    debugger = debug(studio, "family", flags=logging)
    events = re.findall(r"^ *(\d+) .*?(\*?) getppid", studio.dump(), re.MULTILINE)
    assert [star for _, star in events] == ["" if logging else "*"] * 2
    for (event, _), caller in zip(events, ("family", "image"), strict=True):
        out = debugger.say("bt", "x/i $pc", flags=["--goto", event])
        assert functions(out) == ["getppid", caller, "perform", "main"]
        assert "syscall" in out


def test_gdb_sees_only_the_programs_own(studio):
    debugger = debug(studio, "calls")
    looks = ["x/32xb add", "p $pc", "x/2ga $rbp", "x/x 0x60000000", "x/x 0x7a000000"]
    native = debugger.natively([SUBJECTS, "calls"], "break add", "run", *looks)[2:]
    *replayed, maps = debugger.answers(
        "set breakpoint always-inserted on", "break add", "continue", *looks, "info proc mappings"
    )[3:]

    def without_stack(answers):
        return re.sub(r"0x7fff\w+", "STACK", "".join(answers))

    assert without_stack(replayed) == without_stack(native)
    assert "Cannot access memory" in replayed[-1]
    starts = [int(start, 16) for start in re.findall(r"^ +(0x\w+)", maps, re.MULTILINE)]
    assert len(starts) > 10
    assert min(starts) > 1 << 32


def test_calls_and_changes_stay_in_a_copy(studio):
    answers = debug(studio, "family", flags=["--checksum"]).answers(
        f"break {at('FORK')}", "continue", "p add(5) + add(6)", "p counter", "call count_up()",
        "p *shared", 'p (char *)strdup("made")', "call (void)abort()", "p *(long (*)(void))8 ()",
        "set var counter = 40", "p counter", "p add(2)", "set var *shared = 0", "next", "p *shared",
        "break add", "p add(1)", "bt", "continue", "p counter", "delete", "continue",
        flags=["--checkpoint-memory", "1M"],
    )  # fmt: skip
    found = [re.sub(r"0x\w+ ", "", each) for each in values("".join(answers))]
    assert found[:7] == ["16", "0", "10", "5", '"made"', "40", "42"]
    assert "counted 1\n" in answers[4]
    assert "cannot exit" in answers[7]
    assert "goes on without the changes" in answers[13]
    assert found[7] in ("5", "6")
    assert "<function called from gdb>" in answers[17]
    assert "counter 0\n" in answers[-1]
    assert "exits here with status 0" in answers[-1]


def test_instants_and_bookmarks_hold_across_sessions(studio):
    debugger = debug(studio, "loop")
    state = ["p amount", "p counter", "p $pc", "monitor when"]
    first = debugger.answers(
        "break add if amount == 500", "continue", "stepi 3", *state, "monitor bookmark half",
        "bookmark", "bookmark spare", "delete bookmark spare", "bookmark two words",
    )[3:7]  # fmt: skip
    instant = first[3].strip()
    assert re.fullmatch(r"\d+:\d+:0x[0-9a-f]+", instant)
    assert debugger.answers(*state, flags=["--goto", instant]) == first
    assert debugger.answers(*state, flags=["--goto", "half"]) == first
    assert debugger.answers("continue", f"monitor goto {instant}", *state)[2:] == first
    answers = debugger.answers("watch counter", "goto-bookmark b1", "continue", "info bookmarks")
    assert f"Old value = {sum(range(500))}\n" in answers[2]
    assert answers[3] == f"half {instant}\nb1 {instant}\n"


def test_run_starts_again(studio):
    out = debug(studio, "calls").say("break add", "run", "continue", "p amount", "run", "p amount")
    assert values(out) == ["20", "1"]


@pytest.mark.guest
def test_remapping_what_a_checkpoint_keeps_in_parts(studio):
    turn_round = ["continue", "reverse-stepi", "stepi"]
    out = debug(studio, "remaps", flags=["--checksum"]).say(
        f"break {at('MERGE')}", "break done", *turn_round * 4, "continue", "p counter"
    )
    assert "cannot" not in out
    assert values(out) == [str(int("123400" * 2 + "1234" + "123", 5))]


def test_remapping_after_a_long_fill(studio):
    out = debug(studio, "fills", flags=["--checksum"]).say("break done", "continue", "p counter")
    assert values(out) == ["21"]


def test_checkpoints_keep_to_their_budget(studio):
    debugger = debug(studio, "rewrites")
    walk = ["break add", "continue", "ignore 1 38", "continue", "ignore 1 0"]
    walk += [*["reverse-continue"] * 12, "p amount", "monitor checkpoints"]

    def held(budget):
        out = debugger.say(*walk, flags=["--checkpoint-memory", budget])
        assert values(out) == ["27"]
        count, kib = re.search(r"(\d+) checkpoints hold (\d+) KiB", out).groups()
        return int(count), int(kib) // 1024

    assert held("1G")[1] > 30
    count, mib = held("30M")
    assert count > 1
    assert mib <= 30
