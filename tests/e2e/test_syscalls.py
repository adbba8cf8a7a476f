"""The syscall provider, against strace and the kernel's own lists."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import dtrace, output_of, run

pytestmark = pytest.mark.guest

COUNT_CALLS = "syscall:::entry /pid == $target/ { @[probefunc] = count(); }"


def counted_by_strace(command, report):
    run("strace", "-c", "-U", "name,calls", "-o", report, *command.split()).succeeded()
    rows = re.findall(r"^(\w+) +(\d+)$", report.read_text(), re.MULTILINE)
    return Counter({name: int(count) for name, count in rows if name != "total"})


@pytest.mark.parametrize(
    "command",
    ["true", "ls -lR /usr/include/linux", "sort /etc/passwd", "dd if=/dev/zero count=99 bs=1"],
)
def test_counts_equal_those_of_strace(command, tmp_path):
    expected = counted_by_strace(command, tmp_path / "strace")
    expected["exit_group"] += 1  # strace counts calls as they return

    dtrace("-n", COUNT_CALLS, "-c", command, "-o", tmp_path / "counts").succeeded()
    rows = map(str.split, (tmp_path / "counts").read_text().strip().splitlines())
    assert {name: int(count) for name, count in rows} == expected


def test_first_event_of_a_command_is_its_execve():
    program = 'syscall::: /pid == $target/ { printf("%s:%s\\n", probefunc, probename); }'
    events = output_of(program, "-c", "true").split()
    assert events[:2] == ["execve:entry", "execve:return"]
    assert events[-1] == "exit_group:entry"


def test_every_call_in_the_headers_that_the_kernel_has_is_a_probe():
    header = Path("/usr/include/x86_64-linux-gnu/asm/unistd_64.h").read_text()
    known = set(re.findall(r"__NR_(\w+)", header))
    implemented = set(re.findall(r" T __x64_sys_(\w+)", Path("/proc/kallsyms").read_text()))
    assert len(known & implemented) > 250
    rows = dtrace("-ln", "syscall:::entry").clean().out.splitlines()[1:]
    assert known & implemented <= {row.split()[-2] for row in rows}


@pytest.mark.guest_only
def test_every_tracepoint_spelling_is_accepted():
    events = Path("/sys/kernel/tracing/events/syscalls").glob("sys_enter_*")
    names = [event.name.removeprefix("sys_enter_") for event in events]
    assert "newuname" in names
    dtrace("-en", ",".join(f"syscall::{name}:entry" for name in names)).clean()


def test_named_call_and_wildcard_each_fire_once():
    program = """
        syscall::getpriority:entry /pid == $target/ { printf("named "); }
        syscall:::entry /pid == $target && probefunc == "getpriority"/ { printf("all "); }
        syscall::getpri*:entry, syscall::*ority:entry /pid == $target/ { printf("twice "); }"""
    assert output_of(program, "-c", "fire 1").split() == ["named", "all", "twice"]
