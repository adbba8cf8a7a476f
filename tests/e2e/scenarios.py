"""Traces the programs that use tests/programs/scenario.h."""

from harness import MARK, dtrace

# `inside` is set while the scenario runs. `first` and `last` are the kernel's own counts then.
FRAME = f"""
    struct counts {{ long sleeps; long preemptions; long faults; }} first, last;
    int inside;
    {MARK} {{
        last.sleeps = curthread->nvcsw;
        last.preemptions = curthread->nivcsw;
        last.faults = curthread->min_flt + curthread->maj_flt;
        if (!inside) first = last;
        inside = arg0;
    }}
"""
OWN = "inside && pid == $target"
FAMILY = "inside && progenyof($target)"


def tally(program, command, **options):
    """The rows of a program's aggregations, each with its keys joined by blanks."""
    result = dtrace("-qn", FRAME + program, "-c", command, **options).clean()
    rows = [line.split() for line in result.out.splitlines() if line.strip()]
    return {" ".join(row[:-1]): int(row[-1]) for row in rows}
