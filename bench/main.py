"""Measures dtrace beside bpftrace, taking turns so that both meet the same noise."""

import argparse
import os
import re
import statistics
import sys
from pathlib import Path

from debug_rows import DEBUG_ROWS
from inprocess_rows import INPROCESS_ROWS
from measure import MeasurementError, run
from net_rows import NET_ROWS
from record_rows import RECORD_ROWS
from rows import KERNEL_ROWS, Row
from script_rows import SCRIPT_ROWS
from stack_rows import STACK_ROWS
from user_rows import USER_ROWS

ROWS = [
    *KERNEL_ROWS,
    *USER_ROWS,
    *INPROCESS_ROWS,
    *NET_ROWS,
    *STACK_ROWS,
    *RECORD_ROWS,
    *DEBUG_ROWS,
    *SCRIPT_ROWS,
]
LINE = "{:<10} {:>4}  {:>26}  {:>28}  {:>7}  {:>11}  {}"
TRACEFS = "/sys/kernel/tracing"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to measure; all if none")
    parser.add_argument("--list", action="store_true", help="describe the rows")
    parser.add_argument("--repetitions", type=int, help="samples of each tracer for each row")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - {row.name for row in ROWS}:
        parser.error(f"no row is named {name}; try --list")
    return arguments


def mount_tracefs_privately() -> None:
    """bpftrace needs tracefs. Starts this program again in a mount namespace that has it."""
    if not Path(TRACEFS, "events").exists():
        mount_then_run = f'mount -t tracefs tracefs {TRACEFS} && exec "$0" "$@"'
        command = ["unshare", "--mount", "sh", "-c", mount_then_run, sys.executable]
        os.execvp(command[0], command + sys.orig_argv[1:])


def describe_machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peer = run(["bpftrace", "--version"]).stdout.strip()
    return f"{len(model)} x {model[0]}, Linux {os.uname().release}, {peer}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratio_text(ratio: float) -> str:
    return f"1/{figure(1 / ratio)}" if 0 < ratio < 0.1 else f"{ratio:.2f}"


def summarise(samples: list[float]) -> str:
    return f"{figure(statistics.median(samples))} ({figure(min(samples))}-{figure(max(samples))})"


def measure(row: Row, repetitions: int) -> bool:
    """Prints the row's line, and says whether it met its target."""
    pairs = [(row.ours(), row.theirs()) for _ in range(repetitions)]
    columns = [list(column) for column in zip(*pairs, strict=True)]
    ours, theirs = (statistics.median(column) for column in columns)
    target = row.target
    if target is None:
        ratio = ratio_text(ours / theirs)
        print(LINE.format(row.name, row.unit, *map(summarise, columns), ratio, "", ""), flush=True)
        return True
    is_met = target.is_met(ours, theirs)
    bound = f"{target.bound:g} {row.unit}" if target.is_absolute else ratio_text(target.bound)
    verdict = [ratio_text(ours / theirs), f"{target.relation} {bound}"]
    verdict.append("met" if is_met else "MISSED")
    print(LINE.format(row.name, row.unit, *map(summarise, columns), *verdict), flush=True)
    return is_met


def print_legend(rows: list[Row]) -> None:
    for row in rows:
        print(f"{row.name:<10} {row.work}")


def main() -> int:
    arguments = parse_arguments()
    rows = [row for row in ROWS if row.name in arguments.rows or not arguments.rows]
    if arguments.list:
        print_legend(rows)
        return 0
    if os.geteuid() != 0:
        sys.exit("bench: tracing needs root: sudo ./run bench")
    mount_tracefs_privately()

    print(describe_machine())
    headings = ["ours: median (range)", "peer: median (range)", "ratio", "target", ""]
    print(LINE.format("row", "unit", *headings), flush=True)
    all_met = True
    for row in rows:
        try:
            all_met &= measure(row, arguments.repetitions or row.repetitions)
        except MeasurementError as error:
            print(f"{row.name:<10} FAILED: {error}", flush=True)
            all_met = False
    print()
    print_legend(rows)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
