"""Flow indent."""

import re

from harness import dtrace


def test_system_calls_indent_and_other_probes_do_not():
    program = "syscall::getpriority: /pid == $target/ { } END { }"
    heading, *rows = dtrace("-Fn", program, "-c", "fire 2").clean().out.rstrip("\n").splitlines()
    assert heading.rstrip() == "CPU FUNCTION"
    assert all(re.fullmatch(r"[ \d]{3} .{41} ", row) for row in rows)
    call = [" => getpriority", " <= getpriority"]
    assert [row[4:].rstrip() for row in rows] == [*call, *call, "| :END"]


def test_entries_without_returns_go_deeper():
    program = "syscall::getpriority:entry /pid == $target/ { }"
    rows = dtrace("-Fn", program, "-c", "fire 3").clean().out.rstrip("\n").splitlines()[1:]
    first = rows[0].index("=>")
    assert [row.index("=>") - first for row in rows] == [0, 2, 4]
