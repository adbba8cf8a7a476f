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


BOTH_WAYS = pytest.mark.parametrize("way", [(), ("-x", "dispatch")], ids=["events", "dispatcher"])
OPEN_MARK = "call openat -100 /no/such/file 1 7"


@BOTH_WAYS
def test_all_six_arguments_and_the_result(way):
    program = """
        syscall::sendto:entry, syscall::umask:entry /pid == $target/
            { printf("%d %d %d %d %d %d\\n", arg0, arg1, arg2, arg3, arg4, arg5); }
        syscall::sendto:return /pid == $target/ { printf("%d %d %d\\n", arg0, arg1, errno); }"""
    out = output_of(program, *way, "-c", "call sendto 99 0 3 4 0 6 , umask 1 2 3 4 5 6")
    assert out.split("\n")[:3] == ["99 0 3 4 0 6", "-1 -1 9", "1 2 3 4 5 6"]


def test_arguments_have_the_types_of_the_call():
    program = """syscall::openat:entry /pid == $target && args[2] == 1/ {
        printf("%d %s %c %d %d", args[0], stringof(args[1]), args[1][1], args[3], sizeof (args[3]));
    }"""
    assert output_of(program, "-c", OPEN_MARK).split() == ["-100", "/no/such/file", "n", "7", "2"]


def test_every_call_has_types_that_compile():
    rows = dtrace("-lvn", "syscall:::entry").clean().out.split("Argument Types")
    names = [re.findall(r"(\w+) entry", row)[-1] for row in rows[:-1]]
    counts = [row.count("args[") for row in rows[1:]]
    clauses = [
        f"syscall::{name}:entry {{ {''.join(f'trace(args[{i}]);' for i in range(count))} }}"
        for name, count in zip(names, counts, strict=True)
    ]
    assert sum(counts) > 900
    dtrace("-es", "/dev/stdin", feed="\n".join(clauses).encode()).clean()


@BOTH_WAYS
@pytest.mark.parametrize(
    ("descriptions", "expected"),
    [
        (["open"], ["open"]),
        (["open,open64"], ["open"]),
        (["open,openat"], ["openat"]),
        (["open", "openat"], ["openat"]),
        (["open*"], ["openat"]),
        (["open,open*"], ["openat"]),
        (["open*", "open", "o*t"], ["openat", "open", "openat"]),
    ],
)
def test_replaced_call_fires_each_clause_once_and_in_order(way, descriptions, expected):
    program = "".join(
        ",".join(f"syscall::{name}:entry" for name in names.split(","))
        + '/pid == $target && (probefunc == "open" ? arg2 : arg3) == 7/'
        + '{ printf("%s ", probefunc); }'
        for names in descriptions
    )
    assert output_of(program, *way, "-c", OPEN_MARK).split() == expected


@BOTH_WAYS
def test_old_names_tell_their_successors_apart(way):
    program = """
        syscall::stat:entry, syscall::lstat:entry /pid == $target && copyinstr(arg0) == "/dev"/
            { @[probefunc] = count(); }
        syscall::fstat:entry /pid == $target && arg0 == 77/ { @[probefunc] = count(); }
        syscall::fork:return, syscall::vfork:return /pid == $target && arg0 > 0/
            { @[probefunc] = count(); }"""
    words = output_of(program, *way, "-c", "old_calls").split()
    counts = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    assert counts == {"stat": 1, "lstat": 2, "fstat": 3, "fork": 4, "vfork": 5}


def test_solaris_call_with_no_twin_warns_and_matches_nothing():
    result = dtrace("-qn", "syscall::doorfs:entry { exit(3); } BEGIN { exit(0); }").succeeded()
    assert "Linux has no system call like doorfs" in result.err


@BOTH_WAYS
def test_32_bit_calls_are_not_mistaken_for_64_bit_ones(way):
    # 32-bit getpid has the number of writev.
    program = "syscall::writev:, syscall::getpriority: /pid == $target/ { @[probefunc] = count(); }"
    assert output_of(program, *way, "-c", "call_32_bit").split() == ["getpriority", "2"]


def kernel_lets_system_call_probes_sleep():
    return " trace_call_bpf_faultable\n" in Path("/proc/kallsyms").read_text()


@BOTH_WAYS
def test_path_on_an_untouched_page_is_read_or_reported(way):
    program = """syscall::openat:entry /pid == $target && arg3 == 7/
        { printf("[%s]", copyinstr(arg1)); }"""
    result = dtrace("-qn", program, *way, "-c", "untouched_path").succeeded()
    if kernel_lets_system_call_probes_sleep():
        assert (result.out.strip(), result.complaints) == ("[/over/two/pages]", [])
    else:
        assert result.out.strip() == ""
        assert "invalid address" in result.err
