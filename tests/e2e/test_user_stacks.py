"""ustack(), ucaller and ustackdepth. test_stacks_against_gdb.py checks each address."""

import ctypes
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import BUILD, MARK, ROOT, Process, dtrace, output_of, run, tracing
from stacks import (
    CUT_SHORT,
    FRAMES,
    PRINT_STACK,
    SCENES,
    START,
    compile_c,
    function_starts,
    functions,
    paused,
    stacks_in,
    trace_to_end,
)

SYS_PERF_EVENT_OPEN = 298
WHOLE_SCENES = [names + START for names in SCENES.values()]

GO_PROGRAM = """package main

import (
	"os"
	"syscall"
)

var sum int

//go:noinline
func leaf(n int) int { return n * n }

//go:noinline
func spin() {
	for i := 0; ; i++ {
		sum += leaf(i)
	}
}

//go:noinline
func mark() { syscall.Getpriority(0, 0) }

func main() {
	mark()
	if len(os.Args) > 1 {
		spin()
	}
}
"""


def stacks_of(scenes, *options):
    return stacks_in(output_of(MARK + PRINT_STACK, "-c", f"frames {scenes}", *options))


@pytest.mark.guest
@pytest.mark.sanitized
def test_probe_walks_whole_stacks_by_itself():
    """A depth and a caller are never left to the tracer, so they show what the probe saw."""
    body = '{ printf("%d %A%k--\\n", ustackdepth, ucaller + 0, ustack()); }'
    scenes = [*SCENES, "other_stack", "thread", "last_call"]
    with paused(FRAMES, "regions", "pause_here", *scenes) as process:
        output = trace_to_end(process, body).clean().out
    stacks = stacks_in(output)
    assert list(map(functions, stacks)) == [
        *WHOLE_SCENES,
        ["tip", "handler", "other_stack", *START],
        ["tip", "in_thread"],
        ["tip", "leave", "last_call", *START],
    ]
    told = re.findall(r"^(\d+) (\S+)$", output, re.MULTILINE)
    assert told == [(str(len(stack)), stack[1]) for stack in stacks]
    assert stacks[0][0].startswith("libc.so.6`getpriority+0x")


@pytest.mark.guest
@pytest.mark.sanitized
def test_stacks_are_whole_though_the_tracer_comes_after_exec_and_exit():
    with paused(FRAMES, "pause_here", "execute", FRAMES, *SCENES, "thread", "child") as process:
        stacks = stacks_in(trace_to_end(process, is_late=True).clean().out)
    in_child = ["tip", "child", *START]
    assert list(map(functions, stacks)) == [
        *WHOLE_SCENES,
        ["tip", "in_thread"],
        in_child,
        in_child,
    ]


@pytest.mark.parametrize("is_late", [False, True])
def test_coroutine_ends_at_its_base(is_late):
    with paused(FRAMES, "pause_here", "execute", FRAMES, "coroutine") as process:
        [stack] = stacks_in(trace_to_end(process, is_late=is_late).clean().out)
    assert functions(stack) == ["tip"]
    assert stack[2:] == ["libc.so.6`__start_context"]


@pytest.mark.guest
def test_process_whose_first_thread_has_exited():
    with paused(FRAMES, "headless") as process:
        refusal = dtrace("-n", "pid$target::tip:entry", "-p", process.pid)
        assert (refusal.status, "its first thread has exited" in refusal.err) == (1, True)
        [stack] = stacks_in(trace_to_end(process).clean().out)
    assert functions(stack) == ["tip", "outlive"]


def test_every_system_call_of_short_programs_has_a_whole_stack():
    probe = 'syscall:::entry /progenyof($target) && execname != "dtrace"/'
    program = f'{probe} {{ @[ustack()] = count(); }} END {{ printa("%k--\\n", @); }}'
    command = f"sh -c 'frames thread child signals; ls / >/dev/null; exec {FRAMES} shapes'"
    stacks = stacks_in(output_of(program, "-c", command))
    assert len(stacks) > 50
    assert {re.sub(r".*`|\+.*", "", stack[-1]) for stack in stacks} == {"_start", "clone3"}


def test_equal_stacks_are_one_key_whoever_walked_them():
    program = """syscall::getpriority:entry /progenyof($target)/ {
        @all[ustack()] = count();
        @top[arg0 ? ustack(2) : ustack(2), ufunc(ucaller)] = count();
    }
    END { printa("%@d\\n", @all); printa("%@d\\n", @top); }"""
    command = f"frames execute {FRAMES} {'shapes regions ' * 3} child"
    assert output_of(program, "-c", command).split() == ["2", "3", "5"]


def test_stack_is_marked_where_nothing_describes_the_code():
    assert functions(stacks_of("broken")[0]) == ["tip", "frames_undescribed", CUT_SHORT]


@pytest.mark.sanitized
def test_assembly_without_a_table_is_passed_by_its_epilogue():
    assert functions(stacks_of("assembly")[0]) == ["tip", "frames_assembly", "assembly", *START]


def test_stack_is_marked_at_the_limit_but_not_when_few_frames_were_asked_for():
    (whole,) = stacks_of("deep 1000", "-x", "ustackframes=1024")
    assert functions(whole) == ["tip", *["recurse"] * 1000, "deep", *START]
    assert stacks_of("deep 1000") == [[*whole[:100], CUT_SHORT]]
    (shallow,) = stacks_of("deep 1")
    assert stacks_of("deep 1", "-x", f"ustackframes={len(shallow)}") == [shallow]
    few = output_of(MARK + '{ printf("%k--\\n", jstack(3, 512)); }', "-c", "frames deep 1000")
    assert stacks_in(few) == [whole[:3]]


def test_stacks_that_find_no_room_are_marked_and_none_is_lost():
    scenes = ["deep", "900"] * 600
    with paused(FRAMES, "pause_here", "execute", FRAMES, *scenes) as process:
        body = '{ @[ustack(1000)] = count(); } END { printa("%k%@d\\n--\\n", @); }'
        output = trace_to_end(process, body, is_late=True).clean().out
    assert sum(map(int, re.findall(r"^\d+$", output, re.MULTILINE))) == 600
    stacks = stacks_in(output)
    assert {functions(stack)[-1] for stack in stacks} == {"_start", CUT_SHORT}
    assert all(stack[0].startswith("libc.so.6`getpriority") for stack in stacks)


@pytest.mark.guest
def test_profile_finds_the_caller_from_the_vdso():
    program = f"""profile-997 /pid == $target && arg1 && ++n <= 300/ {PRINT_STACK}
        profile-997 /n >= 300/ {{ exit(0); }}"""
    stacks = stacks_in(output_of(program, "-c", "frames clock_forever"))
    in_vdso = [stack for stack in stacks if stack[0].startswith("[vdso]`")]
    assert in_vdso
    assert {tuple(functions(stack)) for stack in in_vdso} == {("clock_forever", *START)}


def test_profile_of_a_stripped_program_goes_from_start_to_the_leaves():
    program = f"""profile-997 /pid == $target && ++n > 50 && n <= 250/ {PRINT_STACK}
        profile-997 /n >= 250/ {{ exit(0); }}"""
    with Path("/dev/urandom").open("rb") as noise:
        command = "sh -c 'exec xz -9 >/dev/null'"
        stacks = stacks_in(dtrace("-qn", program, "-c", command, stdin=noise).clean().out)
    busy = [stack for stack in stacks if stack[0].startswith("liblzma")]
    assert len(busy) > 20
    for stack in busy:
        assert functions(stack, "xz")[-2:] == ["main", "_start"]
        assert any("`lzma_code+" in frame for frame in stack)


@pytest.mark.parametrize("flags", [["-static"], ["-no-pie", "-fcf-protection", "-Wl,-z,ibtplt"]])
def test_other_ways_of_linking(tmp_path, flags):
    source = ROOT / "tests/programs/frames.c"
    program = compile_c(tmp_path / "frames", "-D_GNU_SOURCE", source, *flags)
    output = output_of(MARK + PRINT_STACK, "-c", f"{program} {' '.join(SCENES)}")
    known = {name for names in WHOLE_SCENES for name in names} | {CUT_SHORT}
    found = [[name for name in functions(stack) if name in known] for stack in stacks_in(output)]
    assert found == WHOLE_SCENES


def test_program_without_section_headers(tmp_path):
    image = bytearray(FRAMES.read_bytes())
    image[0x28:0x30], image[0x3C:0x40] = bytes(8), bytes(4)
    program = Path(shutil.copy(FRAMES, tmp_path))
    program.write_bytes(image)
    (stack,) = stacks_in(output_of(MARK + PRINT_STACK, "-c", f"{program} shapes"))
    assert re.fullmatch(r"(0x\w+ ){4}main _start", " ".join(functions(stack)))


def test_stripped_go_program(tmp_path):
    (tmp_path / "main.go").write_text(GO_PROGRAM)
    environment = {"PATH": "/usr/bin", "GOCACHE": str(BUILD / "go-cache"), "HOME": str(tmp_path)}
    build = ["go", "build", "-ldflags=-s -w", "-o", "gopher", "main.go"]
    run(*build, cwd=tmp_path, env=environment).succeeded()
    program = f"""{MARK} {PRINT_STACK}
        profile-997 /pid == $target && arg1 && ++n <= 300/ {PRINT_STACK}
        profile-997 /n >= 300/ {{ exit(0); }}"""
    output = output_of(program, "-c", f"{tmp_path}/gopher spin")
    stacks = [functions(stack, "gopher") for stack in stacks_in(output)]
    callers = ["main.main", "runtime.main", "runtime.goexit"]
    assert ["main.mark", *callers] in [stack[-4:] for stack in stacks]
    # The leaf has no frame, so frame pointers alone would skip its caller.
    leaves = {tuple(stack) for stack in stacks if stack[0] == "main.leaf"}
    assert leaves == {("main.leaf", "main.spin", *callers)}


@pytest.mark.guest
def test_stack_starts_in_the_probed_function_at_its_entry_and_its_return():
    program = f"pid$target:a.out:realigned:entry, pid$target:a.out:realigned:return {PRINT_STACK}"
    entering, leaving = stacks_in(output_of(program, "-c", "frames shapes"))
    assert entering[0] == "frames`realigned"
    assert functions(entering) == functions(leaving) == SCENES["shapes"][1:] + START


def count_returns(process, function):
    """A uretprobe, as a perf event that can be read for its count."""
    kind = int(Path("/sys/bus/event_source/devices/uprobe/type").read_text())
    path = ctypes.create_string_buffer(bytes(FRAMES))
    offset = function_starts()[function]
    attributes = struct.pack("IIQ40xQQ", kind, 72, 1, ctypes.addressof(path), offset)
    numbers = map(ctypes.c_long, [process.pid, -1, -1, 0])
    return open(ctypes.CDLL(None).syscall(SYS_PERF_EVENT_OPEN, attributes, *numbers), "rb", 0)


@pytest.mark.guest
@pytest.mark.parametrize("is_late", [False, True])
def test_return_addresses_that_another_tracer_has_replaced(is_late):
    """The kernel's return probes put a trampoline in their place."""
    with (
        paused(FRAMES, "pause_here", "shapes") as process,
        count_returns(process, "tip") as inner,
        count_returns(process, "large") as outer,
    ):
        result = trace_to_end(process, is_late=is_late)
        assert [struct.unpack("Q", counter.read(8)) for counter in (inner, outer)] == [(1,), (1,)]
    assert list(map(functions, stacks_in(result.clean().out))) == WHOLE_SCENES[:1]


def test_error_clause_sees_the_stack_of_the_fault():
    program = f"{MARK} {{ trace(*(int *)0); }} ERROR {PRINT_STACK}"
    (stack,) = stacks_in(dtrace("-qn", program, "-c", "frames shapes").succeeded().out)
    assert functions(stack) == SCENES["shapes"] + START


def test_process_that_was_running_unnamed_is_found_at_its_first_stack():
    with paused(FRAMES, "pause_here", "shapes", "pause_here") as process:
        with tracing(f"syscall::getpriority:entry /pid == {process.pid}/ {PRINT_STACK}") as tracer:
            process.popen.stdin.write(b"x")
            lines = [tracer.read_line() for _ in range(11)]
        assert functions([line.strip() for line in lines]) == SCENES["shapes"] + START


@pytest.mark.guest_only
def test_whole_system():
    """Kernel threads have no stack, and a process that nobody named is whole after it has gone."""
    program = f"""syscall::getpriority:entry /execname == "frames"/ {PRINT_STACK}
        sched:::off-cpu /!curthread->mm && pid == 0/ {{ @[ustack(), ustackdepth] = max(1); }}
        END {{ printa("idle%k%d\\n", @); }}"""
    with tracing(program) as tracer:
        with Process(FRAMES, "shapes") as process:
            process.finish().succeeded()
        output = tracer.stop().clean().out
    assert list(map(functions, stacks_in(output))) == WHOLE_SCENES[:1]
    assert output.split("--\n")[-1].split() == ["idle", "0"]


@pytest.mark.guest_only
def test_function_and_lock_probes_see_the_same_stack():
    probes = ["fbt::__x64_sys_getpriority:entry", "rawfbt::__x64_sys_getpriority:return"]
    program = f"""{", ".join(probes)} /pid == $target/ {PRINT_STACK}
        lockstat:::spin-acquire /pid == $target/ {{ @[ustack(1)] = count(); }}
        END {{ trunc(@); }}"""
    output = dtrace("-qn", program, "-c", "frames shapes").succeeded().out
    assert list(map(functions, stacks_in(output))) == WHOLE_SCENES[:1] * 2
