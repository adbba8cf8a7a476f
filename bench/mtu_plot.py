"""Draws two streams whose receiver's probe is switched off in mid-stream."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from matplotlib import rc_context
from matplotlib.figure import Figure

from mtu_trial import SECONDS, Outcome

BIN_MS = 100
BINS = SECONDS * 1000 // BIN_MS
EDGES = [number * BIN_MS / 1000 for number in range(BINS + 1)]
Summary = Callable[[list[int]], float]
PANELS: list[tuple[str, str, Summary, str]] = [
    ("acked", "Gb/s", lambda values: sum(values) * 8 / (BIN_MS * 1e6), "tab:blue"),
    ("lone", f"lone segments\nin {BIN_MS} ms", sum, "tab:red"),
    (
        "unsent",
        "MiB left unsent\nby each send",
        lambda values: fmean(values or [0]) / 2**20,
        "tab:gray",
    ),
]


def binned(steps: dict[float, int], summarise: Summary) -> list[float]:
    bins: list[list[int]] = [[] for _ in range(BINS)]
    for at_s, value in steps.items():
        if 0 <= (number := round(at_s * 1000) // BIN_MS) < BINS:
            bins[number].append(value)
    return list(map(summarise, bins))


def plot(narrow: Outcome, wide: Outcome, file: Path) -> None:
    figure = Figure(figsize=(9, 5), layout="constrained")
    grid = figure.subplots(len(PANELS), 2, sharex=True)
    titles = ["Underlay 1500: lone segments are dropped", "Underlay 9000: they arrive"]
    for column, outcome in enumerate((narrow, wide)):
        grid[0][column].set_title(titles[column])
        grid[-1][column].set_xlabel("seconds; the receiver's probe is on where shaded")
        for row, (kind, label, summarise, colour) in enumerate(PANELS):
            axes = grid[row][column]
            axes.axvspan(0, outcome.switched_off_s or SECONDS, color="gold", alpha=0.2, linewidth=0)
            axes.stairs(binned(outcome.steps[kind], summarise), EDGES, fill=True, color=colour)
            axes.set(ylabel=label, xlim=(0, SECONDS))
            axes.locator_params(axis="y", integer=kind == "lone", nbins=4)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Date": None})
