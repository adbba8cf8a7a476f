"""The ready tools that rest on the syscall provider."""

import re

import pytest

from harness import ROOT, dtrace

pytestmark = pytest.mark.guest


def tool_lines(name, command):
    return dtrace("-s", ROOT / f"tools/{name}.d", "-c", command).clean().out.strip().splitlines()


def test_opensnoop_shows_paths_and_outcomes_in_a_process_tree():
    command = "sh -c 'call openat -100 /dev/null , openat -100 /no/file , openat -100 1; exit'"
    rows = [line.split(maxsplit=4)[1:] for line in tool_lines("opensnoop", command)]
    assert rows[0] == ["COMMAND", "FD", "ERROR", "PATH"]
    assert rows[-3:] == [
        ["call", "3", "-", "/dev/null"],
        ["call", "-1", "ENOENT", "/no/file"],
        ["call", "-1", "EFAULT", "<bad address>"],
    ]


def test_dtruss_decodes_arguments_and_results():
    command = (
        "call openat -100 /dev/null 0x80241 0644 , write 3 'a\tb' 3 , write 3 "
        + "x" * 40
        + " 40 , lseek 3 -5 1 , close 99 , openat 3 0"
    )
    calls = [line.split(maxsplit=1)[1] for line in tool_lines("dtruss", command)]
    assert re.fullmatch(r'execve\(".*/call", 0x\w+, 0x\w+\) = 0', calls[0])
    assert any(re.match(r"mmap\(0, \d+, PROT_READ\|PROT_WRITE, .* = 0x", call) for call in calls)
    assert calls[-7:] == [
        'openat(AT_FDCWD, "/dev/null", O_WRONLY|O_CREAT|O_TRUNC|O_CLOEXEC, 0644) = 3',
        r'write(3, "a\tb", 3) = 3',
        f'write(3, "{"x" * 32}"..., 40) = 40',
        "lseek(3, -5, 1) = 0",
        "close(99) = -1 EBADF",
        "openat(3, 0, O_RDONLY, 0) = -1 EFAULT",
        "exit_group(0) = ?",
    ]


def test_syscalltimes_counts_calls_and_tells_sleeping_from_working():
    heading, *rows = map(str.split, tool_lines("syscalltimes", "sh -c 'fire 25; sleep 0.2'"))
    table = {name: dict(zip(heading[1:], map(int, rest), strict=True)) for name, *rest in rows}
    assert table["getpriority"]["CALLS"] == 25
    sleep = table["clock_nanosleep"]
    assert sleep["ELAPSED_US"] >= sleep["LONGEST_US"] >= 200_000
    assert sleep["CPU_US"] < sleep["ELAPSED_US"] - 100_000


def test_syscallerrors_counts_by_command_call_and_error():
    lines = tool_lines("syscallerrors", "call close 99 , close 99 , close 99 , umask 0")
    assert lines[-1].split() == ["call", "close", "EBADF", "3"]
    assert not any("umask" in line for line in lines)
