"""gdb and dtrace look at the same process at the same instants, and must agree on addresses."""

import re
import shlex
from pathlib import Path

import pytest

from harness import dtrace
from stacks import CUT_SHORT, FRAMES, PRINT_STACK, SCENES, stacks_in

COMMANDS = Path(__file__).with_name("backtraces.gdb")


def both_views(tmp_path, probe, action, *argv):
    """The set of stacks that each saw."""
    program = f'{probe} && execname == "{Path(argv[0]).name}" && progenyof($target)/ {PRINT_STACK}'
    gdb = ["gdb", "-nx", "-batch", "-x", COMMANDS, "-ex", f"python {action}", "--args", *argv]
    output = tmp_path / "stacks"
    options = ["-x", "noresolve", "-x", "ustackframes=500", "-o", output]
    result = dtrace(*options, "-qn", program, "-c", shlex.join(map(str, gdb))).succeeded()
    theirs = re.findall(r"backtrace (0x.*)", result.out)
    return set(map(" ".join, stacks_in(output.read_text()))), set(theirs)


@pytest.mark.parametrize(
    ("call", "argv", "least"),
    [
        ("getpriority", [FRAMES, *SCENES, "thread", "deep", "300", "last_call"], 6),
        ("openat", ["/usr/bin/python3", "-S", "-c", "import json, _ctypes"], 10),
        ("openat", ["/usr/bin/perl", "-MPOSIX", "-e1"], 10),
        ("read", ["/usr/bin/xz", "--test", "/etc/passwd"], 2),
    ],
    ids=["frames", "python", "perl", "xz"],
)
def test_at_system_calls(tmp_path, call, argv, least):
    ours, theirs = both_views(
        tmp_path, f"syscall::{call}:entry /1", f"at_each_call('{call}')", *argv
    )
    assert len(ours) >= least
    assert ours == theirs


def test_at_every_instruction(tmp_path):
    """Prologues, epilogues, a PLT, the dynamic linker's resolver, the vDSO and a signal."""
    probe = "rawtp:::signal_generate /arg0 == SIGTRAP"
    ours, theirs = both_views(tmp_path, probe, "at_each_instruction('tour')", FRAMES, "steps")
    assert len(theirs) > 300
    # gcc misdescribes the end of a realigned frame, and gdb stops early there.
    unmatched = [stack for stack in theirs - ours if not any(one.startswith(stack) for one in ours)]
    # The step into a handler raises no SIGTRAP, so dtrace does not see that one.
    assert len(unmatched) == 1, unmatched
    assert not any(CUT_SHORT in stack for stack in ours)
