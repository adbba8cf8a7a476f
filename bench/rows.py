"""What is measured, and the target for each. Both tracers look only at the workload's pid."""

from dataclasses import dataclass
from typing import Literal

from measure import (
    PROGRAMS,
    Sampler,
    added_ns,
    added_to_switch_ns,
    added_to_workload,
    bpftrace,
    dtrace,
    elapsed_ms,
    lossless_thousands_a_second,
    peak_mib,
)


@dataclass(frozen=True)
class Target:
    """A bound on ours / theirs, or on ours alone."""

    relation: Literal["<=", ">=", "within"]
    bound: float
    is_absolute: bool = False

    def is_met(self, ours: float, theirs: float) -> bool:
        limit = self.bound if self.is_absolute else self.bound * theirs
        if self.relation == "within":
            return ours <= limit and theirs <= self.bound * ours
        return ours <= limit if self.relation == "<=" else ours >= limit


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    unit: str
    ours: Sampler
    theirs: Sampler
    target: Target | None  # None for a figure that is only reported
    repetitions: int = 7


def clauses(count: int) -> Sampler:
    clause = "syscall::getppid:entry /pid == $pid && arg0 == {0}/ {{ @[execname] = sum({0}); }}"
    program = "".join(map(clause.format, range(count)))
    return elapsed_ms(dtrace(program + 'BEGIN { printf("loaded"); exit(0); }'), "loaded")


DISPATCH = ["-x", "dispatch"]
START = dtrace("BEGIN { exit(0); }")
THEIR_START = bpftrace("BEGIN { exit(); }")
COUNT = dtrace("syscall::getppid:entry /pid == $target/ { @ = count(); }")
THEIR_COUNT = bpftrace("tracepoint:syscalls:sys_enter_getppid /pid == cpid/ { @ = count(); }")
WILDCARD = dtrace("syscall:::entry /pid == $target/ { @[probefunc] = count(); }")
THEIR_WILDCARD = bpftrace("tracepoint:syscalls:sys_enter_* /pid == cpid/ { @[probe] = count(); }")
ENTRY = "syscall::pwrite64:entry /pid == $target/"
THEIR_ENTRY = "tracepoint:syscalls:sys_enter_pwrite64 /pid == cpid/"
QUANTIZE = dtrace(ENTRY + "{ @[execname] = quantize(arg2); }")
THEIR_QUANTIZE = bpftrace(THEIR_ENTRY + "{ @[comm] = hist(args->count); }")
LATENCY = dtrace(
    ENTRY
    + """{ self->ts = timestamp; }
    syscall::pwrite64:return /self->ts/ { @ = quantize(timestamp - self->ts); self->ts = 0; }"""
)
THEIR_LATENCY = bpftrace(
    THEIR_ENTRY
    + """{ @ts[tid] = nsecs; }
    tracepoint:syscalls:sys_exit_pwrite64 /@ts[tid]/ {
        @ = hist(nsecs - @ts[tid]); delete(@ts[tid]);
    }"""
)
PRINTF = dtrace(ENTRY + r'{ printf("%s %d %d\n", execname, pid, arg2); }')
THEIR_PRINTF = bpftrace(THEIR_ENTRY + r'{ printf("%s %d %d\n", comm, pid, args->count); }')
OFF_CPU = dtrace("sched:::off-cpu /pid == $target/ { @[execname] = quantize(args[0]->pr_pri); }")
THEIR_OFF_CPU = bpftrace(
    "tracepoint:sched:sched_switch /pid == cpid/ { @[comm] = hist(args->next_prio); }"
)
DISK_LOOP = [str(PROGRAMS / "disk_loop")]
IO = dtrace(
    """io:::start /pid == $target/ { started[arg0] = timestamp; }
    io:::done /started[arg0]/ { @ = quantize(timestamp - started[arg0]); started[arg0] = 0; }"""
)
THEIR_IO = bpftrace(
    """tracepoint:block:block_getrq /pid == cpid/ { @started[args->dev, args->sector] = nsecs; }
    tracepoint:block:block_rq_complete /@started[args->dev, args->sector]/ {
        @ = hist(nsecs - @started[args->dev, args->sector]);
        delete(@started[args->dev, args->sector]);
    }"""
)

KERNEL_ROWS = [
    Row(
        "start",
        "BEGIN and exit, whole process",
        "ms",
        elapsed_ms(START),
        elapsed_ms(THEIR_START),
        Target("<=", 1 / 30),
        repetitions=15,
    ),
    Row(
        "memory",
        "BEGIN and exit, peak resident memory",
        "MiB",
        peak_mib(START),
        peak_mib(THEIR_START),
        Target("<=", 8, is_absolute=True),
        repetitions=3,
    ),
    Row(
        "wildcard",
        "count every system call of /bin/true, start to exit",
        "ms",
        elapsed_ms([*WILDCARD, "-c", "/bin/true"], "exit_group"),
        elapsed_ms([*THEIR_WILDCARD, "-c", "/bin/true"], "exit_group"),
        Target("<=", 1 / 100),
        repetitions=3,
    ),
    Row(
        "list",
        "list every probe",
        "ms",
        elapsed_ms([START[0], "-l"], "sched_switch"),
        elapsed_ms(["bpftrace", "-l"], "sched_switch"),
        Target("<=", 1 / 5),
    ),
    Row(
        "count",
        "time added to a system call by count()",
        "ns",
        added_ns(COUNT, "getppid"),
        added_ns(THEIR_COUNT, "getppid"),
        Target("<=", 0.7),
    ),
    Row(
        "quantize",
        "time added by @[execname] = quantize(arg2)",
        "ns",
        added_ns(QUANTIZE, "pwrite64"),
        added_ns(THEIR_QUANTIZE, "pwrite64"),
        Target("<=", 0.7),
    ),
    Row(
        "latency",
        "time added by self->ts at entry and quantize() at return",
        "ns",
        added_ns(LATENCY, "pwrite64"),
        added_ns(THEIR_LATENCY, "pwrite64"),
        Target("<=", 0.5),
    ),
    Row(
        "io",
        "time added to a block I/O by a histogram of its latency",
        "ns",
        # On a busy machine some completions reach no BPF program, and bpftrace misses more.
        added_to_workload(IO, DISK_LOOP, may_lose=0.01),
        added_to_workload(THEIR_IO, DISK_LOOP, may_lose=0.25),
        Target("<=", 1),
        repetitions=25,
    ),
    Row(
        "bystander",
        "time added to another system call while one is traced",
        "ns",
        added_ns(COUNT, "pwrite64", is_traced=False),
        added_ns(THEIR_COUNT, "pwrite64", is_traced=False),
        Target("<=", 1),
    ),
    Row(
        "floor",
        "time added by a clause that does nothing, against bpftrace's count()",
        "ns",
        added_ns(dtrace("syscall::getppid:entry /0/ { }"), "getppid", is_traced=False),
        added_ns(THEIR_COUNT, "getppid"),
        Target("<=", 0.7),
    ),
    Row(
        "count-d",
        "the count row with -x dispatch",
        "ns",
        added_ns([*COUNT, *DISPATCH], "getppid"),
        added_ns(THEIR_COUNT, "getppid"),
        Target("<=", 0.7),
    ),
    Row(
        "latency-d",
        "the latency row with -x dispatch",
        "ns",
        added_ns([*LATENCY, *DISPATCH], "pwrite64"),
        added_ns(THEIR_LATENCY, "pwrite64"),
        Target("<=", 0.5),
    ),
    Row(
        "bystand-d",
        "the bystander row with -x dispatch",
        "ns",
        added_ns([*COUNT, *DISPATCH], "pwrite64", is_traced=False),
        added_ns(THEIR_COUNT, "pwrite64", is_traced=False),
        Target("<=", 1),
    ),
    Row(
        "sched",
        "time added to a context switch by @[execname] = quantize() in sched:::off-cpu",
        "ns",
        added_to_switch_ns(OFF_CPU),
        added_to_switch_ns(THEIR_OFF_CPU),
        Target("<=", 1),
    ),
    Row(
        "printf",
        "highest rate of lines to a file with none lost; both tracers with default settings",
        "k/s",
        lossless_thousands_a_second(PRINTF),
        lossless_thousands_a_second(THEIR_PRINTF),
        Target(">=", 5),
        repetitions=3,
    ),
    Row(
        "clauses",
        "start to exit with 1,000 clauses; the other column is dtrace with 100, so linear is 10",
        "ms",
        clauses(1000),
        clauses(100),
        Target("<=", 12),
    ),
]
