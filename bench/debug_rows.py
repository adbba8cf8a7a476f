"""The rows about debugging a recording in gdb."""

import functools
import os
import re
import statistics
import subprocess
import time

from measure import PROGRAMS, Command, MeasurementError, Sampler
from record_rows import UNSTIR, fresh
from rows import Row, Target

REWOUND = str(PROGRAMS / "rewound")
ROUND_INSTRUCTIONS = 5
INSTRUCTIONS = 10_000_000
# `record full` takes minutes over them all, and its time is in proportion. RECORD_FULL_SHARE=1
# has it run them all.
SHARE = int(os.environ.get("RECORD_FULL_SHARE", "100"))
STEPS = 20

TIMER = """python
def timed(command):
    import time
    start = time.perf_counter()
    gdb.execute(command)
    print("took", command, 1000 * (time.perf_counter() - start))
"""


def timed(command: Command, must_print: str = "") -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    elapsed = 1000 * (time.perf_counter() - start)
    if result.returncode != 0 or must_print not in result.stdout:
        raise MeasurementError(f"{command} printed {result.stdout[-300:]}{result.stderr[-300:]}")
    return elapsed, result.stdout


def batch(*commands: str) -> Command:
    return ["-batch", "-nx", *(word for command in commands for word in ("-ex", command))]


def record(*arguments: str) -> tuple[float, str]:
    folder = str(fresh("-".join(arguments)))
    return timed([UNSTIR, "record", "-o", folder, REWOUND, *arguments])[0], folder


def in_gdb(folder: str, *commands: str) -> Command:
    return [UNSTIR, "replay", "--gdb", folder, "--", *batch(*commands)]


BACK_TO_WRITE = ["break end", "continue", "watch watched", "reverse-continue"]
AT_WRITE = "Old value = 1\nNew value = 0"


def record_and_go_back() -> float:
    recording_ms, folder = record("sum", str(INSTRUCTIONS // ROUND_INSTRUCTIONS))
    return recording_ms + timed(in_gdb(folder, *BACK_TO_WRITE), AT_WRITE)[0]


def record_full() -> float:
    def run(instructions: int) -> float:
        settings = ["set record full insn-number-max unlimited", "set can-use-hw-watchpoints 0"]
        commands = batch(*settings, "break begin", "run", "record full", *BACK_TO_WRITE)
        rounds = str(instructions // ROUND_INSTRUCTIONS)
        return timed(["gdb", *commands, "--args", REWOUND, "sum", rounds], AT_WRITE)[0]

    start = run(ROUND_INSTRUCTIONS)
    return start + SHARE * (run(INSTRUCTIONS // SHARE) - start)


def watch_in_fill(*moves: str, must_print: str) -> Sampler:
    """The whole session, less one that only gets as far as the instruction."""

    def sample() -> float:
        folder, start = record("fill")[1], ["tbreak begin", "continue"]
        whole = timed(in_gdb(folder, *start, *moves, "print $rcx"), must_print)[0]
        return whole - timed(in_gdb(folder, *start))[0]

    return sample


def native_fill() -> float:
    return timed([REWOUND, "fill"])[0]


@functools.cache
def steps_at_end(seconds: int) -> dict[str, list[float]]:
    """The time of each command, the very first included. One session serves three rows."""
    stepis = ['python timed("reverse-stepi")'] * STEPS
    nexts = ['python timed("reverse-next")'] * STEPS
    folder = record("churn", str(seconds))[1]
    commands = [TIMER, "break end", "continue", "delete", *stepis, "frame function churn", *nexts]
    times: dict[str, list[float]] = {}
    for command, ms in re.findall(r"took (\S+) (\S+)", timed(in_gdb(folder, *commands))[1]):
        times.setdefault(command, []).append(float(ms))
    if [len(each) for each in times.values()] != [STEPS, STEPS]:
        raise MeasurementError("some steps back have failed")
    return times


def step_row(name: str, command: str) -> Row:
    def mean(seconds: int) -> Sampler:
        return lambda: statistics.mean(steps_at_end(seconds)[command])

    work = f"{command} at the end of a 60 s recording, mean of {STEPS}; the peer is a 6 s one"
    return Row(name, work, "ms", mean(60), mean(6), Target("<=", 2), 1)


def slowest_step(seconds: int) -> Sampler:
    return lambda: max(max(each) for each in steps_at_end(seconds).values())


DEBUG_ROWS = [
    Row(
        "rev-watch",
        "record, then reverse-continue to a watchpoint across 10 million instructions; the peer "
        f"is gdb's record full, run over 1/{SHARE} of them and scaled",
        "ms",
        record_and_go_back,
        record_full,
        Target("<=", 1 / 100),
        3,
    ),
    Row(
        "rep-fwd",
        "continue to a watchpoint in the middle of a 1 GiB rep stosb; the peer is the native run",
        "ms",
        watch_in_fill("watch -l *middle", "continue", must_print=f"= {2**29 - 1}"),
        native_fill,
        Target("<=", 3),
        5,
    ),
    Row(
        "rep-back",
        "run through that instruction, then reverse-continue to the watchpoint; the same peer",
        "ms",
        watch_in_fill(*BACK_TO_WRITE[:2], "watch -l *middle", "rc", must_print=f"= {2**29}"),
        native_fill,
        Target("<=", 3),
        5,
    ),
    step_row("rev-stepi", "reverse-stepi"),
    step_row("rev-next", "reverse-next"),
    Row(
        "rev-worst",
        "the slowest of those commands",
        "ms",
        slowest_step(60),
        slowest_step(6),
        Target("<=", 100, is_absolute=True),
        1,
    ),
]
