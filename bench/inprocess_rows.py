"""The rows about clauses that run inside the traced process."""

import re
import shlex
from pathlib import Path

from measure import (
    Command,
    MeasurementError,
    Sampler,
    added_to_workload,
    bpftrace,
    dtrace,
    events_counted,
    run,
)
from rows import Row, Target
from user_rows import COUNT, LOOP

SQLITE = ["/usr/bin/sqlite3", "-init", str(Path(__file__).with_name("mallocs.sql")), ":memory:"]
FEWEST_MALLOCS = 1_000_000


def inside(program: str) -> Command:
    return [*dtrace(program), "-x", "inprocess=on"]


def sqlite_ms(tracer: Command) -> Sampler:
    """The time that sqlite3 itself reports, which leaves out the tracer's start."""

    def sample() -> float:
        output = run([*tracer, "-c", shlex.join(SQLITE)] if tracer else SQLITE).stdout
        if tracer and events_counted(output) < FEWEST_MALLOCS:
            raise MeasurementError(f"{tracer[0]} counted {events_counted(output)} calls")
        return 1000 * sum(map(float, re.findall(r"^Run Time: real ([\d.]+)", output, re.MULTILINE)))

    return sample


FUNCTION = "pid$target:a.out:starts_with_push"
LATENCY = inside(
    f"""{FUNCTION}:entry {{ self->ts = timestamp; }}
    {FUNCTION}:return /self->ts/ {{ @ = quantize(timestamp - self->ts); self->ts = 0; }}"""
)
THEIR_LATENCY = bpftrace(
    f"""uprobe:{LOOP}:starts_with_push {{ @ts[tid] = nsecs; }}
    uretprobe:{LOOP}:starts_with_push /@ts[tid]/ {{
        @ = hist(nsecs - @ts[tid]); delete(@ts[tid]);
    }}"""
)
MALLOC = inside("pid$target::malloc:entry { @ = quantize(arg0); }")

INPROCESS_ROWS = [
    Row(
        "in-usdt",
        "time added by count() to a USDT probe, inside the process",
        "ns",
        added_to_workload(inside("app$target:::guarded" + COUNT), [LOOP, "usdt"]),
        added_to_workload(bpftrace(f"usdt:{LOOP}:app:guarded" + COUNT), [LOOP, "usdt"]),
        Target("<=", 1 / 20),
    ),
    Row(
        "in-entry",
        "the same at the entry of a function that starts with push",
        "ns",
        added_to_workload(inside(f"{FUNCTION}:entry" + COUNT), [LOOP, "push"]),
        added_to_workload(bpftrace(f"uprobe:{LOOP}:starts_with_push" + COUNT), [LOOP, "push"]),
        Target("<=", 1 / 20),
    ),
    Row(
        "in-latency",
        "time added to that function by self->ts at entry and quantize() at return",
        "ns",
        added_to_workload(LATENCY, [LOOP, "push"]),
        added_to_workload(THEIR_LATENCY, [LOOP, "push"]),
        Target("<=", 1 / 15),
    ),
    Row(
        "in-threads",
        "the same for each of 2 threads at once; the other column is dtrace with 1 thread",
        "ns",
        added_to_workload(LATENCY, [LOOP, "push", "2"]),
        added_to_workload(LATENCY, [LOOP, "push", "1"]),
        Target("<=", 1.3),
    ),
    Row(
        "in-malloc",
        "sqlite3 on bench/mallocs.sql with quantize() at malloc; the other column is untraced",
        "ms",
        sqlite_ms(MALLOC),
        sqlite_ms([]),
        Target("<=", 1.1),
        repetitions=15,
    ),
]
