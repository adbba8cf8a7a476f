"""The names of a process's addresses, whatever has become of the process and its files."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import DTRACE, MARK, dtrace, output_of, run, tracing
from stacks import (
    CUT_SHORT,
    FRAMES,
    PRINT_STACK,
    SCENES,
    START,
    asleep,
    compile_c,
    function_starts,
    functions,
    paused,
    stacks_in,
    trace_to_end,
)

SHAPES = SCENES["shapes"] + START

PLUGIN = """
__attribute__((noipa)) static void NAME(void (*back)(void)) {
    volatile char room[SIZE];
    back();
    room[0] = 0;
}
void enter(void (*back)(void)) { NAME(back); __asm__ volatile(""); }
"""


def plugin(directory, name, size=8):
    flags = ["-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}"]
    return compile_c(directory / f"{name}.so", *flags, source=PLUGIN)


def stack_of(program, scene="shapes"):
    result = dtrace("-qn", MARK + PRINT_STACK, "-c", f"{program} {scene}").succeeded()
    return stacks_in(result.out)[0], result.complaints


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copy(FRAMES, tmp_path))


@pytest.mark.guest
def test_each_style_of_symbol():
    program = """{
        printf("%A %A %A %A %A ", usym(ucaller), ufunc(ucaller), umod(ucaller), uaddr(ucaller),
            ucaller);
        printf("%A %A", ufunc(uregs[R_PC]), uaddr(16));
    }"""
    *names, address, converted, top, nowhere = output_of(
        MARK + program, "-c", "frames shapes"
    ).split()
    assert names == ["frames`tip", "frames`tip", "frames"]
    assert re.fullmatch(r"frames`tip\+0x\w+", address)
    assert (converted, top, nowhere) == (address, "libc.so.6`getpriority", "0x10")


def test_variable_and_addresses_that_were_saved_as_numbers():
    program = """{ saved = uregs[R_RDX]; @[saved] = count(); printf("%A ", saved + 1); }
        END { printf("%A ", saved); printa("%A", @); }"""
    name = "frames`frames_variable"
    assert output_of(MARK + program, "-c", "frames variable").split() == [f"{name}+0x1", name, name]


def test_noresolve_gives_addresses():
    output = output_of(MARK + PRINT_STACK, "-x", "noresolve", "-c", "frames shapes")
    assert re.fullmatch(r"(\s+0x[0-9a-f]{1,12}){9}\s+--\s+", output)


def test_names_are_those_of_the_program_that_ran_at_the_time(tmp_path):
    """Without ASLR the two programs lie at the same addresses."""
    other = tmp_path / "other"
    run("objcopy", "--redefine-sym", "tip=other_tip", FRAMES, other).succeeded()
    argv = ["setarch", "-R", FRAMES, "pause_here", "shapes", "execute", other, "shapes"]
    with paused(*argv) as process:
        body = '{ @[ufunc(ucaller)] = count(); } END { printa("%A %@d\\n", @); }'
        output = trace_to_end(process, body, is_late=True).clean().out
    assert output.split() == ["frames`tip", "1", "other`other_tip", "1"]


@pytest.mark.guest
def test_library_that_takes_the_place_of_another(tmp_path):
    old, new = plugin(tmp_path, "old"), plugin(tmp_path, "new", size=200)
    probe = f"syscall::getpriority:entry /pid == $target/ {PRINT_STACK}"
    argv = [FRAMES, "pause_here", "plugin", old, "again", "plugin", new, "plugin", old]
    with paused(*argv) as process, tracing(probe, "-p", process.pid) as tracer:
        process.popen.stdin.write(b"x")
        first = "".join(f"{line}\n" for line in iter(tracer.read_line, "--"))
        # The probes now have the first library's tables, and nobody takes them away.
        with asleep(tracer):
            places = re.findall(r"enter at (\w+)...\n", process.finish(b"x").succeeded().err)
        stacks = stacks_in(first + "--\n" + tracer.finish().clean().out)
    assert len(set(places)) == 1
    for stack, name in zip(stacks, ["old", "old", "new", "old"], strict=True):
        assert functions(stack, f"{name}.so") == [name, "enter"]
        assert functions(stack) == ["tip", "plugin", *START]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_program_that_was_deleted_or_replaced(copy, is_replaced):
    with paused(copy, "pause_here", "shapes") as process:
        copy.unlink()
        if is_replaced:
            shutil.copy("/bin/ls", copy)
        (stack,) = stacks_in(trace_to_end(process, is_late=True).clean().out)
    assert functions(stack) == SHAPES


def test_file_that_is_gone_before_it_can_be_read_costs_a_warning(copy):
    program = f"syscall::getpriority:entry /pid == $target/ {PRINT_STACK}"
    with (
        paused(FRAMES, "pause_here", "execute", copy, "shapes") as process,
        tracing(program, "-p", process.pid) as tracer,
    ):
        with asleep(tracer):
            process.finish().succeeded()
            copy.unlink()
        result = tracer.finish().succeeded()
    assert re.fullmatch(rf"dtrace: .*cannot open {copy} .*", "\n".join(result.complaints))
    assert stacks_in(result.out)[0][-1] == CUT_SHORT


def test_process_in_other_mount_and_pid_namespaces():
    """Its program and its perf map lie in a /tmp that vanishes with it."""
    inside = (
        f"exec 3<{FRAMES} && mount -t tmpfs tmpfs /tmp && cat <&3 >/tmp/hidden && cd /tmp"
        " && chmod +x hidden && exec ./hidden pause_here jit pause_here"
    )
    with paused("unshare", "--mount", "--pid", "--fork", "sh", "-c", inside) as process:
        program = f"""syscall::getpriority:entry /progenyof({process.pid})/ {{
            @[ustack()] = count(); ufunc(ucaller); printf("\\n");
        }}
        END {{ printa("%k--\\n", @); }}"""
        with tracing(program) as tracer:
            process.popen.stdin.write(b"x")
            assert tracer.read_line().strip() == "hidden`tip"
            process.finish().succeeded()
            (stack,) = stacks_in(tracer.stop().clean().out)
    assert functions(stack, "hidden")[:1] + functions(stack, "hidden")[-1:] == ["tip", "_start"]
    assert functions(stack, "[jit]") == ["made at run time"]


def test_tracer_in_a_pid_namespace():
    command = f"frames shapes execute {FRAMES} shapes"
    tracer = [DTRACE, "-qn", MARK + PRINT_STACK, "-c", command]
    output = run("unshare", "--pid", "--fork", "--mount-proc", *tracer).clean().out
    assert list(map(functions, stacks_in(output))) == [SHAPES, SHAPES]


@pytest.mark.sanitized
def test_jit_frames_are_named_by_the_perf_map():
    with paused(FRAMES, "pause_here", "jit") as process:
        body = '{ @[jstack()] = count(); } END { printa("%k--\\n", @); }'
        result = trace_to_end(process, body)
        os.unlink(f"/tmp/perf-{process.pid}.map")
    (stack,) = stacks_in(result.clean().out)
    assert stack[2] == "[jit]`made at run time+0x6"
    assert functions(stack) == ["tip", "jit", *START]


@pytest.mark.parametrize("place", [".", ".debug"])
def test_separate_debug_file(copy, place):
    debug = copy.parent / place / "frames.debug"
    debug.parent.mkdir(exist_ok=True)
    run("objcopy", "--only-keep-debug", copy, debug).succeeded()
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", copy).succeeded()
    assert functions(stack_of(copy)[0]) == SHAPES

    # That of another build is not believed, and each function is then named for its start.
    shutil.copy(FRAMES.with_name("fire"), debug)
    starts = [hex(function_starts()[name]) for name in SCENES["shapes"]]
    assert functions(stack_of(copy)[0]) == starts + START


def test_debug_file_of_a_debian_package_is_found_by_build_id():
    assert "__libc_start_call_main" in functions(stack_of(FRAMES)[0], "libc.so.6")


def test_mangled_names(tmp_path):
    other = tmp_path / "frames"
    cxx = "tip=_ZNSt6vectorIiSaIiEE9push_backERKi"
    rust = "large=_ZN4core3fmt5write17h0123456789abcdefE"
    run("objcopy", "--redefine-sym", cxx, "--redefine-sym", rust, FRAMES, other).succeeded()
    names = functions(stack_of(other)[0])
    assert (names[0], names[2]) == (
        "std::vector<int, std::allocator<int> >::push_back",
        "core::fmt::write",
    )


def section_header(image, name):
    """Its offset in the file."""
    (table,), (count, names) = (
        struct.unpack_from("Q", image, 0x28),
        struct.unpack_from("HH", image, 0x3C),
    )
    (strings,) = struct.unpack_from("Q", image, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        if image.startswith(
            f"{name}\0".encode(), strings + struct.unpack_from("I", image, header)[0]
        ):
            return header
    raise KeyError(name)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("section", "warning"),
    [(".eh_frame", "section .eh_frame is damaged"), (".symtab", "the symbol table is damaged")],
)
def test_section_that_lies_outside_the_file_costs_a_warning(copy, section, warning):
    image = bytearray(copy.read_bytes())
    struct.pack_into("Q", image, section_header(image, section) + 24, 1 << 40)
    copy.write_bytes(image)
    stack, complaints = stack_of(copy)
    assert [warning in line for line in complaints] == [True]
    assert functions(stack)[-2:] == START


@pytest.mark.sanitized
def test_garbage_in_eh_frame_costs_a_warning_and_marks_the_stack(copy):
    image = bytearray(copy.read_bytes())
    start, size = struct.unpack_from("QQ", image, section_header(image, ".eh_frame") + 24)
    image[start : start + size] = b"\xa5" * size
    copy.write_bytes(image)
    stack, complaints = stack_of(copy, "callback")
    assert [".eh_frame is damaged" in line for line in complaints] == [True]
    assert functions(stack)[0] == "tip"
