"""Ways to take one sample. Each checks that the tracer did the work, and raises if it did not."""

import math
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
PROGRAMS = BUILD / "bench/programs"

PACED_SECONDS = 1.5
SLOWEST_RATE = 10_000.0
UNLIMITED_RATE = 1e9
BISECTIONS = 6

Command = list[str]
Sampler = Callable[[], float]


class MeasurementError(Exception):
    pass


@dataclass(frozen=True)
class Workload:
    calls: int
    each_ns: float


def dtrace(program: str) -> Command:
    return [str(BUILD / "bin/dtrace"), "-q", "-n", program]


def bpftrace(program: str) -> Command:
    return ["bpftrace", "-q", "-e", program]


def run(command: Command) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        name = Path(command[0]).name
        raise MeasurementError(f"{name} exited with {result.returncode}: {result.stderr.strip()}")
    return result


def read_workload(output: str) -> Workload:
    report = re.search(r"^workload: (\d+) ([\d.]+)$", output, re.MULTILINE)
    if not report:
        raise MeasurementError(f"the workload did not report: {output}")
    return Workload(int(report[1]), float(report[2]))


def events_counted(output: str) -> int:
    """The total of a count or a histogram, as either tracer prints it."""
    rows = re.findall(r"\|[@ ]* (\d+) *$|(\d+) \|[@ ]*\|$|^(?:@:)? *(\d+)$", output, re.MULTILINE)
    return sum(int("".join(row)) for row in rows)


def elapsed_ms(command: Command, must_print: str = "") -> Sampler:
    def sample() -> float:
        start = time.perf_counter()
        output = run(command).stdout
        elapsed = time.perf_counter() - start
        if must_print not in output:
            raise MeasurementError(f"{command[0]} did not print {must_print}")
        return elapsed * 1000

    return sample


def peak_mib(command: Command) -> Sampler:
    # A child of Python would inherit Python's own peak.
    return lambda: int(run(["/usr/bin/time", "-f", "%M", *command]).stderr.split()[-1]) / 1024


def added_ns(tracer: Command, call: str, is_traced: bool = True) -> Sampler:
    """What the tracer adds to one system call, against a bare run made just before."""
    return added_to_workload(tracer, [str(PROGRAMS / "syscall_loop"), call], is_traced)


def added_to_workload(
    tracer: Command, workload: Command, is_traced: bool = True, may_lose: float = 0
) -> Sampler:
    def sample() -> float:
        bare = read_workload(run(workload).stdout)
        output = run([*tracer, "-c", " ".join(workload)]).stdout
        traced = read_workload(output)
        counted = events_counted(output)
        expected = traced.calls * is_traced
        if not expected * (1 - may_lose) <= counted <= expected:
            raise MeasurementError(f"{tracer[0]} counted {counted} of {traced.calls} calls")
        return traced.each_ns - bare.each_ns

    return sample


def added_to_switch_ns(tracer: Command) -> Sampler:
    """The same for a context switch. The tracer also sees a few before and after the timed ones."""
    workload = str(PROGRAMS / "switch_loop")

    def sample() -> float:
        bare = read_workload(run([workload]).stdout)
        output = run([*tracer, "-c", workload]).stdout
        traced = read_workload(output)
        counted = events_counted(output)
        if not math.isclose(counted, traced.calls, rel_tol=0.01):
            raise MeasurementError(f"{tracer[0]} counted {counted} of {traced.calls} switches")
        return traced.each_ns - bare.each_ns

    return sample


def try_rate(tracer: Command, rate: float) -> tuple[float, bool]:
    """The rate that the workload reached, and whether every line arrived."""
    with tempfile.NamedTemporaryFile() as log:
        workload = f"{PROGRAMS / 'paced'} {rate} {PACED_SECONDS}"
        fired = read_workload(run([*tracer, "-o", log.name, "-c", workload]).stdout)
        lines = sum(line.startswith(b"paced ") for line in log)
    return 1e9 / fired.each_ns, lines == fired.calls


def lossless_thousands_a_second(tracer: Command) -> Sampler:
    def sample() -> float:
        too_fast, is_lossless = try_rate(tracer, UNLIMITED_RATE)
        if is_lossless:
            return too_fast / 1000
        slow_enough, best = SLOWEST_RATE, 0.0
        for _ in range(BISECTIONS):
            rate = math.sqrt(slow_enough * too_fast)
            reached, is_lossless = try_rate(tracer, rate)
            if is_lossless:
                slow_enough, best = rate, max(best, reached)
            else:
                too_fast = rate
        if not best:
            raise MeasurementError(f"{tracer[0]} lost lines at every rate")
        return best / 1000

    return sample
