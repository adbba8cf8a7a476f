"""The rows about D scripts over a recording. The peer of each is the plain replay."""

import functools
from collections.abc import Callable

from measure import BUILD, Command, MeasurementError
from record_rows import REPETITIONS, UNSTIR, WORK, fresh, place, python, timed_ms
from rows import Row, Target

DTRACE = str(BUILD / "bin/dtrace")
CALLS = 200_000_000


def hot_calls() -> Command:
    return [str(BUILD / "bench/programs/hot_calls"), str(CALLS)]


def sqlite() -> Command:
    return ["sqlite3", "test.db", f".read {WORK / 'orders.sql'}"]


@functools.cache
def recording(command: Callable[[], Command]) -> str:
    folder = str(fresh(f"script-{command.__name__}"))
    timed_ms([UNSTIR, "record", "-o", folder, "--", *command()], "recorded")
    return folder


def row(name: str, work: str, command: Callable[[], Command], script: str, least: int) -> Row:
    def traced() -> float:
        elapsed = timed_ms([DTRACE, "--replay", recording(command), "-qn", script], "traced")
        count = sum(int(line.split()[-1]) for line in place("traced").open() if line.strip())
        if count < least:
            raise MeasurementError(f"{name} counted only {count} calls")
        return elapsed

    def replayed() -> float:
        return timed_ms([UNSTIR, "replay", "-q", recording(command)], "replayed")

    work += "; the peer is the plain replay"
    return Row(name, work, "ms", traced, replayed, Target("<=", 1.5), REPETITIONS)


SCRIPT_ROWS = [
    row(
        "script-hot",
        "count 200 million calls of a two-instruction function over a recording",
        hot_calls,
        "pid$target:a.out:hot:entry { @ = count(); }",
        CALLS,
    ),
    row(
        "script-py",
        "count python3's calls of PyObject_Free over a recording",
        python,
        "pid$target:a.out:PyObject_Free:entry { @ = count(); }",
        1_000_000,
    ),
    row(
        "script-sql",
        "count sqlite3's calls of malloc by size, which runs the clause each time",
        sqlite,
        "pid$target:libc:malloc:entry { @[arg0] = count(); }",
        100_000,
    ),
]
