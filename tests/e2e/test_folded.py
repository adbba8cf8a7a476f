"""-x oformat=folded, and how keys become paths."""

import re

import pytest

from harness import MARK, output_of
from profiles import HOSTILE, HOSTILE_ROWS, begin
from test_stacks import EXEC

pytestmark = pytest.mark.sanitized


def folded(statements):
    return begin("folded", statements).clean().out.splitlines()


def test_keys_run_from_the_root():
    rows = '@["b", 2] = sum(5); @["a c", -1] = sum(-7); @["zero", 0] = sum(0)'
    assert folded(rows) == ["a c;-1 -7", "b;2 5"]


def test_several_aggregations_are_told_apart():
    rows = '@calls["a"] = count(); @size = quantize(9); @size = quantize(99); @top[1] = max(4)'
    assert folded(rows) == ["@calls;a 1", "@size;[no key] 2", "@top;1 4"]


def test_names_cannot_forge_frames_or_lines():
    assert folded('@["a;b 1\\nc"] = count()') == ["a:b 1\\nc 1"]
    assert set(folded(HOSTILE_ROWS)) == {f"{x} 1".replace(";", ":") for x in HOSTILE.values()}


def test_rows_are_merged_before_they_are_normalized():
    assert folded('@["a;"] = sum(6); @["a:"] = sum(6); normalize(@, 10)') == ["a: 1"]


@pytest.mark.guest
def test_kernel_stack_is_that_of_the_text_format_reversed():
    program = EXEC + "{ @[execname, stack()] = sum(7); }"
    name, *frames, count = output_of(program, "-c", "fire 0").split()
    functions = [frame.partition("+")[0] for frame in reversed(frames)]
    assert (name, count, bool(frames)) == ("fire", "7", True)
    line = output_of(program, "-xoformat=folded", "-c", "fire 0")
    assert line == ";".join(["fire", *functions]) + " 7\n"


@pytest.mark.parametrize("stacks", ["stack(), ustack()", "ustack(), stack()"])
def test_kernel_stands_on_the_process(stacks):
    program = MARK + f"{{ @[{stacks}, probefunc] = count(); }}"
    line = output_of(program, "-xoformat=folded", "-c", "fire 7")
    assert re.fullmatch(r"fire`_start;.*;libc[^;]*`syscall;(vmlinux`[^;]+;)+getpriority 7\n", line)


def test_stack_that_was_cut_short_is_marked():
    program = MARK + "{ @[ustack()] = count(); }"
    line = output_of(program, "-xoformat=folded", "-xustackframes=1", "-c", "fire 7")
    assert re.fullmatch(r"\[cut short\];libc[^;]*`syscall 7\n", line)


def test_other_output_goes_to_standard_error():
    statements = '@["a"] = count(); printf("1\\n"); system("echo 2"); printa("x%s%@d", @)'
    result = begin("folded", statements)
    assert (result.out, result.err) == ("a 1\n", "1\n2\n")
