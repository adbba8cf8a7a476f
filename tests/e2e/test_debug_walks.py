"""Random walks through a recording find the state that one run forwards had at each instant."""

import os
import random
import re

import pytest

from debugging import SUBJECTS, Debugger, at, both_cpus
from recording import both_ways_of_logging

pytestmark = pytest.mark.unprivileged

# WALK_SEED=7 WALK_MOVES=2000 ./run tests host -k walk
SEED = int(os.environ.get("WALK_SEED", "1"))
MOVES = int(os.environ.get("WALK_MOVES", "60"))

# Every register of every thread, and all writable memory: of a stack, the part that is near.
SHOW = """python
import re, zlib
def show():
    process, chosen, total = gdb.selected_inferior(), gdb.selected_thread(), 0
    for thread in sorted(process.threads(), key=lambda each: each.ptid):
        thread.switch()
        total = zlib.crc32(process.connection.send_packet(f"Hg{thread.ptid[1]:x}") +
                           process.connection.send_packet("g"), total)
    chosen.switch()
    process.connection.send_packet(f"Hg{chosen.ptid[1]:x}")
    maps = gdb.execute("info proc mappings", to_string=True)
    for start, end in re.findall(r"(0x\\w+) +(0x\\w+) .* rw", maps):
        start, end = max(int(start, 16), int(end, 16) - 0x6000), int(end, 16)
        total = zlib.crc32(process.read_memory(start, end - start), total)
    print("state", gdb.execute("monitor when", to_string=True).strip(), total)
end"""


def states(debugger, start, moves):
    lines = [SHOW, "handle SIGUSR1 nostop noprint", *start]
    for commands in [[], *moves]:
        lines += [*commands, "python show()"]
    return re.findall(r"^state (\S+) (\d+)$", debugger.script(lines, flags=["-q"]), re.MULTILINE)


def check_walk(debugger, start, forward, backward, length):
    truth = states(debugger, start, [[forward]] * length)
    assert len({instant for instant, _ in truth}) == length + 1
    generator = random.Random(SEED)
    here, moves, expected = 0, [], [truth[0]]
    for _ in range(MOVES):
        if generator.random() < 0.15:
            there = generator.randint(0, length)
            moves.append([f"monitor goto {truth[there][0]}"])
        else:
            there = min(max(here + generator.randint(-9, 8), 0), length)
            moves.append([forward] * (there - here) + [backward] * (here - there))
        here = there
        expected.append(truth[here])
    assert states(debugger, start, moves) == expected


@both_cpus
@both_ways_of_logging
def test_walk_by_instructions(studio, quirky, logging):
    debugger = Debugger(studio, quirky)
    debugger.record(SUBJECTS, "medley", flags=["--checksum", *logging]).recorded.succeeded()
    check_walk(debugger, [f"tbreak {at('BEGIN')}", "continue"], "stepi", "reverse-stepi", 250)


@both_ways_of_logging
def test_walk_by_breakpoints_among_threads_and_processes(studio, logging):
    flags = ["--checksum", "--chaos", "--seed", str(SEED), *logging]
    debugger = Debugger(studio).record(SUBJECTS, "medley", "crowded", flags=flags)
    stops = [f"break {name}" for name in ("add", "on_signal", "now_ns", "sched_yield")]
    check_walk(debugger, ["tbreak main", "continue", *stops, "continue"], "continue", "rc", 29)
