"""Kernel stacks and symbols. Those of function probes are in test_fbt.py."""

import re

import pytest

from harness import dtrace, output_of

EXEC = "rawtp:::sched_process_exec /pid == $target/"


def frames(text):
    return re.findall(r"^ {14}(\S+)$", text, re.MULTILINE)


@pytest.mark.guest
def test_stack_starts_where_the_tracepoint_is():
    report = 'printf("%d %a %d%k--\\n", stackdepth, caller, arg1, stack(100));'
    program = f"{EXEC} {{ {report} }} {EXEC.replace('rawtp', 'sdt')} {{ {report} }}"
    first, second, _ = output_of(program, "-c", "true").split("--\n")
    stack = frames(first)
    assert stack == frames(second)
    assert re.match(r"vmlinux`(bprm_execve|exec_binprm)\+0x", stack[0])
    assert stack[-1].startswith("vmlinux`entry_SYSCALL_64")
    assert first.split()[:2] == [str(len(stack)), stack[1]]


@pytest.mark.guest
@pytest.mark.parametrize("end", ["entry", "return"])
def test_system_call_has_a_stack(end):
    program = f"syscall::getpriority:{end} /pid == $target/ {{ trace(stackdepth); stack(); }}"
    output = output_of(program, "-c", "fire 1")
    assert frames(output)[-1].startswith("vmlinux`entry_SYSCALL_64")
    assert int(output.split()[0]) == len(frames(output))


def test_frames_are_limited_by_the_operand_or_the_option():
    output = output_of(f"{EXEC} {{ stack(1); stack(); }}", "-x", "stackframes=2", "-c", "true")
    one, *two = frames(output)
    assert (len(two), two[0]) == (2, one)


def test_equal_stacks_and_symbols_are_one_key():
    program = """syscall::getpriority:entry /pid == $target/ {
            @stacks[arg0 % 2 ? stack() : stack(), 1] = count();
            @counted[stack(), 2] = count();
            @symbols[func(caller + arg0 % 2), mod(caller)] = count();
        }
        END { printa("%@d\\n", @stacks); printa("%@d\\n", @counted); printa(@symbols); }"""
    output = output_of(program, "-c", "fire 50").split()
    assert output[:2] + output[3:] == ["50", "50", "vmlinux", "50"]
    assert re.fullmatch(r"vmlinux`\w+", output[2])


def test_symbols_of_an_address():
    program = """BEGIN {
        at = (uintptr_t)&`vfs_read + 4;
        printf("%a %a %a %a %a", at, sym(at), func(at), mod(at), sym(16));
        exit(0);
    }"""
    function = "vmlinux`vfs_read"
    assert output_of(program).split() == [f"{function}+0x4", function, function, "vmlinux", "0x10"]


def test_error_clause_sees_the_stack_of_the_fault():
    program = f"{EXEC} {{ stack(); }} {EXEC} {{ trace(*(int *)0); }} ERROR {{ stack(); }}"
    stacks = frames(dtrace("-qn", program, "-c", "true").succeeded().out)
    assert stacks
    assert stacks[: len(stacks) // 2] == stacks[len(stacks) // 2 :]


def test_profile_stack_starts_at_the_interrupted_instruction():
    program = (
        """profile-997 /pid == $target && arg0/ { printf("%a%k", arg0, stack(1)); exit(0); }"""
    )
    output = output_of(program, "-c", "dd if=/dev/zero of=/dev/null bs=1M").split()
    assert output[0] == output[1]
