"""Profiling with whole stacks. The peer in these rows is perf, not bpftrace."""

import re
import statistics
import tempfile
import time
from collections.abc import Callable

from measure import PROGRAMS, MeasurementError, Sampler, dtrace, read_workload, run
from rows import Row, Target

RATE_HZ = 997
WORKLOAD = str(PROGRAMS / "stack_loop")
REPORT_SECONDS = 2
# A host's noise comes in spells, so many short turns compare better than a few long ones.
TURN_SECONDS = 0.15
TURN_TRIES = 3  # a turn that shares its CPU may miss many samples
DEPTH = 30

# Gives all that the workload and the report printed, and the samples that reached `_start`.
Profiler = Callable[[float], tuple[str, int]]


def count_whole(lines: list[tuple[str, str]]) -> int:
    return sum(int(count) for count, stack in lines if stack.count("descend") > DEPTH)


def with_dtrace(seconds: float) -> tuple[str, int]:
    program = f"profile-{RATE_HZ} /pid == $target/ {{ @[ustack()] = count(); }}"
    result = run([*dtrace(program), "-x", "oformat=folded", "-c", f"{WORKLOAD} {seconds}"])
    output = result.stdout + result.stderr
    lines = re.findall(r"^\S*`_start;(.*) (\d+)$", output, re.MULTILINE)
    return output, count_whole([(count, stack) for stack, count in lines])


def with_perf(seconds: float) -> tuple[str, int]:
    """Spared two slow things that dtrace does not do: caching binaries and finding inlines."""
    with tempfile.TemporaryDirectory() as directory:
        data = f"{directory}/perf.data"
        record = ["record", "-qN", "-e", "cpu-clock", "-F", str(RATE_HZ), "--call-graph", "dwarf"]
        output = run(["perf", *record, "--no-bpf-event", "-o", data, WORKLOAD, str(seconds)]).stdout
        report = ["report", "--stdio", "--no-children", "--no-inline", "-i", data]
        output += run(["perf", *report, "-g", "folded,0,caller,count"]).stdout
    return output, count_whole(re.findall(r"^(\d+) _start;(.*)$", output, re.MULTILINE))


def profile(profiler: Profiler, seconds: float, tries: int = 1) -> str:
    for _ in range(tries):
        output, samples = profiler(seconds)
        if samples >= 0.8 * RATE_HZ * read_workload(output).calls / 1000:
            return output
    raise MeasurementError(f"{profiler.__name__} found only {samples} whole stacks")


# Both profilers are set against the same bare runs, whose noise would otherwise pick the winner.
bare_ns: list[float] = []


def slowdown_percent(profiler: Profiler) -> Sampler:
    def sample() -> float:
        bare_ns.append(read_workload(run([WORKLOAD, str(TURN_SECONDS)]).stdout).each_ns)
        profiled = read_workload(profile(profiler, TURN_SECONDS, TURN_TRIES))
        return (profiled.each_ns - statistics.median(bare_ns)) / 1e7

    return sample


def report_ms(profiler: Profiler) -> Sampler:
    def sample() -> float:
        start = time.perf_counter()
        profile(profiler, REPORT_SECONDS)
        return (time.perf_counter() - start - REPORT_SECONDS) * 1000

    return sample


STACK_ROWS = [
    Row(
        "profile",
        f"time that {RATE_HZ} Hz of whole stacks takes from a program; the peer is perf",
        "%",
        slowdown_percent(with_dtrace),
        slowdown_percent(with_perf),
        Target("<=", 1),
        repetitions=61,
    ),
    Row(
        "report",
        "time from the start to folded stacks, less the program's own; the peer is perf",
        "ms",
        report_ms(with_dtrace),
        report_ms(with_perf),
        Target("<=", 1),
        repetitions=5,
    ),
]
