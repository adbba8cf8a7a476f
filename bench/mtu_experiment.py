"""Reproduces the stall of docs/mtu.md, and shows what changes its odds."""

import argparse
import math
import os
import statistics
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from measure import BUILD, MeasurementError, run
from mtu_capture import describe_captured_stall
from mtu_plot import plot
from mtu_trial import (
    COUNTING,
    MSS,
    PRINTING,
    SECONDS,
    SWITCH_S,
    Conditions,
    Outcome,
    costly,
    narrow_trial,
    wide_trial,
)

AGES_S = [0.25, SWITCH_S, SECONDS]
SIGNIFICANCE = 0.05
RUNS_FOR_EACH_WIDE_RUN = 5
MAIN_FACTOR = 4  # the three sets of conditions that are compared get this many times the runs
SAME_BYTES_TEST = "tests/e2e/test_net_probes.py::test_same_packets_give_the_same_bytes"

OFF = Conditions("no probe")
ON = Conditions("search 128", costly(128))
SWITCHED_OFF = replace(ON, name=f"search 128, off at {SWITCH_S} s", is_switched_off=True)
CONDITIONS = [
    OFF,
    Conditions("count()", COUNTING),
    Conditions("printf()", PRINTING),
    Conditions("search 32", costly(32)),
    Conditions("search 64", costly(64)),
    ON,
    Conditions("search 250", costly(250)),
    SWITCHED_OFF,
    replace(ON, name="search 128, BBR", congestion="bbr"),
    replace(ON, name="search 128, 512 KiB buffer", send_buffer=512 << 10),
    replace(OFF, name=f"no probe, writes of 90 x {MSS}", write_size=90 * MSS),
]


@dataclass
class Results:
    narrow: list[Outcome] = field(default_factory=list)
    wide: list[Outcome] = field(default_factory=list)
    costs_ns: list[float] = field(default_factory=list)

    def alive_at(self, seconds: float) -> list[Outcome]:
        return [outcome for outcome in self.narrow if outcome.flowed_s() >= seconds]


def gather(runs: int) -> dict[Conditions, Results]:
    """The conditions take turns, so that all meet the same noise."""
    gathered = {conditions: Results() for conditions in CONDITIONS}
    for number in range(runs):
        print(f"run {number + 1} of {runs}", file=sys.stderr, flush=True)
        for conditions, results in gathered.items():
            for _ in range(MAIN_FACTOR if conditions in (OFF, ON, SWITCHED_OFF) else 1):
                results.narrow.append(narrow_trial(conditions))
            if number % RUNS_FOR_EACH_WIDE_RUN == 0:
                outcome, cost_ns = wide_trial(conditions)
                results.wide.append(outcome)
                results.costs_ns.append(cost_ns)
    return gathered


def print_table(*rows: list[object]) -> None:
    print()
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
        if row is rows[0]:
            print("|---" * len(row) + "|")


def odds_row(conditions: Conditions, results: Results) -> list[object]:
    causes = Counter(outcome.fatal_cause for outcome in results.narrow if outcome.fatal_cause)
    return [
        conditions.name,
        len(results.narrow),
        *(len(results.alive_at(seconds)) for seconds in AGES_S),
        ", ".join(f"{count} {cause}" for cause, count in causes.most_common()),
    ]


def sender_row(conditions: Conditions, results: Results, floor_ns: float) -> list[object]:
    def median(kind: str) -> float:
        return statistics.median(v for each in results.wide for v in each.steps[kind].values())

    def rate(totals: list[int]) -> float:
        spans = (max(outcome.steps["acked"]) for outcome in results.wide)
        return statistics.median(total / span for total, span in zip(totals, spans, strict=True))

    remainders = [outcome.causes["remainder"] for outcome in results.wide]
    others = [outcome.causes.total() - outcome.causes["remainder"] for outcome in results.wide]
    return [
        conditions.name,
        f"{(statistics.median(results.costs_ns) - floor_ns) / 1000:.2f}",
        f"{rate([sum(each.steps['acked'].values()) for each in results.wide]) * 8 / 1e9:.1f}",
        f"{median('window') / 1024:,.0f}",
        f"{median('unsent') / 1024:,.0f}",
        f"{rate(remainders):,.1f}",
        f"{rate(others):,.1f}",
    ]


def compare(claim: str, more: tuple[int, int], fewer: tuple[int, int]) -> bool:
    """Each pair is survivors and runs. Fisher's exact test, one-sided."""
    survivors, runs = more[0] + fewer[0], more[1] + fewer[1]
    ways = sum(
        math.comb(survivors, count) * math.comb(runs - survivors, more[1] - count)
        for count in range(more[0], more[1] + 1)
    )
    chance = ways / math.comb(runs, more[1])
    verdict = "shown" if chance < SIGNIFICANCE else "NOT SHOWN"
    counts = " against ".join(f"{alive} of {total}" for alive, total in (more, fewer))
    print(f"{claim}: {counts}, p = {chance:.2g}: {verdict}")
    return chance < SIGNIFICANCE


def report(gathered: dict[Conditions, Results]) -> bool:
    print_table(
        ["Underlay 1500", "Runs", *(f"Alive at {age} s" for age in AGES_S), "Stalled by"],
        *(odds_row(*pair) for pair in gathered.items()),
    )
    floor_ns = statistics.median(gathered[OFF].costs_ns)
    headings = ["Probe, µs", "Gb/s", "Window, KiB", "Unsent, KiB", "Remainders/s", "Other lone/s"]
    print_table(
        ["Underlay 9000", *headings],
        *(sender_row(*pair, floor_ns) for pair in gathered.items() if not pair[0].is_switched_off),
    )
    print()
    off, on, switched = (
        (len(gathered[each].alive_at(SECONDS)), len(gathered[each].alive_at(SWITCH_S)))
        for each in (OFF, ON, SWITCHED_OFF)
    )
    runs = len(gathered[OFF].narrow)
    helps = compare(
        "The probe keeps streams alive", (on[1] + switched[1], 2 * runs), (off[1], runs)
    )
    return compare("Those go on only while it stays on", on, switched) and helps


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run mtu-experiment", description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="for each set of conditions")
    parser.add_argument("--out", type=Path, default=BUILD / "mtu", help="for the plot and captures")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if os.geteuid() != 0 or not {0, 1} <= os.sched_getaffinity(0):
        sys.exit("mtu-experiment: the lab needs root, and CPUs 0 and 1")
    arguments.out.mkdir(parents=True, exist_ok=True)

    for conditions in (OFF, SWITCHED_OFF):
        print(describe_captured_stall(conditions, arguments.out), flush=True)
    test = f"{BUILD.parent}/{SAME_BYTES_TEST}_with_probes_on_and_off"
    run([sys.executable, "-B", "-m", "pytest", test])
    print("The same packets give the same bytes with every probe on and off, on both paths.")

    gathered = gather(arguments.runs)
    is_shown = report(gathered)
    switched = gathered[SWITCHED_OFF]
    longest = max(switched.narrow, key=Outcome.flowed_s)
    narrow = next(iter(switched.alive_at(SWITCH_S)), longest)
    plot(narrow, switched.wide[0], arguments.out / "mtu.svg")
    print(f"The plot and the captures are in {arguments.out}.")
    return 0 if is_shown else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MeasurementError as error:
        sys.exit(f"mtu-experiment: {error}")
