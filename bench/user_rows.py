"""The rows about uprobes."""

from measure import (
    PROGRAMS,
    Command,
    added_to_workload,
    bpftrace,
    dtrace,
    elapsed_ms,
    read_workload,
    run,
)
from rows import Row, Target

LOOP = str(PROGRAMS / "call_loop")
COUNT = " { @ = count(); }"


def with_uprobes(program: str) -> Command:
    """These rows compare the kernel's probes, which are all that bpftrace has."""
    return [*dtrace(program), "-x", "inprocess=off"]


def added_by_count(name: str, work: str, probe: str, their_probe: str, loop: str) -> Row:
    return Row(
        name,
        f"time added by count() to {work}",
        "ns",
        added_to_workload(with_uprobes(probe + COUNT), [LOOP, loop]),
        added_to_workload(bpftrace(their_probe + COUNT), [LOOP, loop]),
        Target("<=", 1),
    )


def added_to_entry(name: str, instruction: str) -> Row:
    function = f"starts_with_{instruction}"
    return added_by_count(
        name,
        f"the entry of a function that starts with {instruction}",
        f"pid$target:a.out:{function}:entry",
        f"uprobe:{LOOP}:{function}",
        instruction,
    )


MANY = with_uprobes("pid$target:a.out:many_*:entry" + COUNT)
THEIR_MANY = bpftrace(f"uprobe:{LOOP}:many_*" + COUNT)
LIBC = with_uprobes("pid$target:libc::entry { @[probefunc] = count(); }")
LOAD = [str(PROGRAMS / "load_loop"), "libz.so.1", "zlibVersion"]
LATE = [*with_uprobes("pid$target:libz:zlibVersion:entry" + COUNT), "-Z"]


def bare_load_ns() -> float:
    return read_workload(run(LOAD).stdout).each_ns


USER_ROWS = [
    added_by_count(
        "usdt", "a USDT probe", "app$target:::guarded", f"usdt:{LOOP}:app:guarded", "usdt"
    ),
    added_to_entry("entry", "push"),
    added_to_entry("entry-lea", "lea"),
    Row(
        "attach",
        "count the entries of 300 functions, start to exit",
        "ms",
        elapsed_ms([*MANY, "-c", f"{LOOP} many"], " 300\n"),
        elapsed_ms([*THEIR_MANY, "-c", f"{LOOP} many"], " 300\n"),
        Target("<=", 1 / 20),
        repetitions=1,
    ),
    Row(
        "libc",
        "the same for every function of libc; the other column is dtrace with the 300",
        "ms",
        elapsed_ms([*LIBC, "-c", f"{LOOP} many"], "exit"),
        elapsed_ms([*MANY, "-c", f"{LOOP} many"], " 300\n"),
        Target("<=", 1000, is_absolute=True),
    ),
    Row(
        "dlopen",
        "time added to a dlopen() that waits for dtrace; the other column is a bare one",
        "ns",
        added_to_workload(LATE, LOAD),
        bare_load_ns,
        None,
    ),
]
