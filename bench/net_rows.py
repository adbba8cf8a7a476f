"""The packet engine, beside kernel VXLAN with nftables connection tracking, or beside itself."""

import re
import tempfile
from collections.abc import Callable

from measure import PROGRAMS, MeasurementError, Sampler, dtrace, read_workload, run
from net_lab import OVERHEAD, RECEIVER, Lab, background, built_lab, stop
from rows import Row, Target

SECONDS = 2
HITS = 500_000
COUNTED_HITS = 20_000
REPETITIONS = 5

Work = Callable[[Lab], float]


def stream(lab: Lab) -> float:
    return lab.gigabits_a_second(SECONDS)


def thousands_a_second(protocol: str) -> Work:
    def work(lab: Lab) -> float:
        ends = [lab.space("guest-a"), lab.space("guest-b"), RECEIVER]
        output = run([str(PROGRAMS / "net_load"), protocol, *ends, str(SECONDS)]).stdout
        return 1e6 / read_workload(output).each_ns

    return work


def counted_stream(lab: Lab) -> float:
    """With a count of the hits on both hosts, which must agree with the engines' own."""
    probes = ",".join(f"unstir{lab.engine(side)}:::uft-hit" for side in "ab")
    with background(
        dtrace(f'BEGIN {{ printf("ready\\n"); }} {probes} {{ @ = count(); }}'), "ready"
    ) as tracer:
        rate = stream(lab)
        counted = int(stop(tracer).split()[-1])
    hits = sum(
        lab.counter(side, direction, name)
        for side in "ab"
        for direction in ("in", "out")
        for name in ("kernel-hits", "user-hits")
    )
    if not 0.99 * hits <= counted <= hits:
        raise MeasurementError(f"dtrace counted {counted} of {hits} hits")
    return rate


def in_lab(
    work: Work, mtu: int, is_whole: bool = False, is_peer: bool = False, is_fitted: bool = True
) -> Sampler:
    def sample() -> float:
        with built_lab(mtu, is_whole) as lab:
            if is_fitted:
                lab.set_guest_mtu(mtu - OVERHEAD)
            if is_peer:
                lab.use_kernel_overlay(mtu - OVERHEAD)
            return work(lab)

    return sample


def beside_vxlan(
    name: str, text: str, unit: str, work: Work, mtu: int, is_whole: bool, least: float | None
) -> Row:
    ours, theirs = (in_lab(work, mtu, is_whole, is_peer) for is_peer in (False, True))
    target = Target(">=", least) if least else None
    return Row(name, f"{text}; peer: VXLAN", unit, ours, theirs, target, REPETITIONS)


def hit_ns(path: str, rules: int, flows: int, active: int) -> Sampler:
    command = [str(PROGRAMS / "net_hits"), path, *map(str, (rules, flows, active, HITS))]
    return lambda: read_workload(run(command).stdout).each_ns


def hit_row(name: str, path: str, active: int, most: float | None) -> Row:
    text = f"a {path} UFT hit: 1,000 rules, 500,000 flows, {active:,} active; peer: 10 and 10"
    large, small = hit_ns(path, 1000, 500_000, active), hit_ns(path, 10, 10, 10)
    return Row(name, text, "ns", large, small, Target("<=", most) if most else None, 3)


def instructions(program: str) -> Sampler:
    """Within the engine, for one hit: the difference between two runs leaves the misses out."""

    def total(hits: int) -> int:
        with tempfile.NamedTemporaryFile() as profile:
            options = [f"--callgrind-out-file={profile.name}", "--toggle-collect=engine_from_guest"]
            workload = [str(PROGRAMS / program), "user", "10", "10", "10", str(hits)]
            said = run(["valgrind", "--tool=callgrind", *options, *workload]).stderr
        return int(re.findall(r"Collected : (\d+)", said)[0])

    return lambda: (total(2 * COUNTED_HITS) - total(COUNTED_HITS)) / COUNTED_HITS


WHOLE = "one TCP stream, large packets whole, underlay"
WIRE = "one TCP stream, segments on the wire, underlay"

NET_ROWS = [
    beside_vxlan("whole1500", f"{WHOLE} 1500", "Gb/s", stream, 1500, True, 1.25),
    beside_vxlan("whole9000", f"{WHOLE} 9000", "Gb/s", stream, 9000, True, 1.25),
    beside_vxlan("wire1500", f"{WIRE} 1500", "Gb/s", stream, 1500, False, 1),
    beside_vxlan("wire9000", f"{WIRE} 9000", "Gb/s", stream, 9000, False, 1),
    beside_vxlan(
        "udp", "18-byte datagrams received", "k/s", thousands_a_second("udp"), 1500, True, 1.25
    ),
    beside_vxlan(
        "connect", "new TCP connections", "k/s", thousands_a_second("tcp"), 1500, True, None
    ),
    hit_row("hit", "kernel", 1000, 1.5),
    hit_row("hit-user", "user", 1000, 1.5),
    hit_row("hit-all", "kernel", 500_000, None),
    Row(
        "hit-off",
        "instructions of a user-space UFT hit with probes off; peer: probes compiled out",
        "insn",
        instructions("net_hits"),
        instructions("net_hits_without_probes"),
        Target("<=", 1.03),
        1,
    ),
    Row(
        "unfitted",
        "one TCP stream, guests' MTU 1500 on an underlay of 1500; peer: guests' MTU 1430",
        "Gb/s",
        in_lab(stream, 1500, is_fitted=False),
        in_lab(stream, 1500),
        Target(">=", 0.9),
        REPETITIONS,
    ),
    Row(
        "hit-count",
        "one TCP stream while dtrace counts uft-hit on both hosts; peer: no tracer",
        "Gb/s",
        in_lab(counted_stream, 1500),
        in_lab(stream, 1500),
        Target(">=", 0.95),
        REPETITIONS,
    ),
]
