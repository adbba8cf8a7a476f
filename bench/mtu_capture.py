"""Captures a stall on both hosts, and follows the segment that caused it."""

import contextlib
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from measure import MeasurementError, run
from mtu_trial import NARROW, Conditions, prepared_lab, stream
from net_lab import OVERHEAD, background, stop

TRIES = 10
SNAP_LENGTH = 160
PLACES = [("a", "guest"), ("a", "drops"), ("a", "network"), ("b", "network"), ("b", "guest")]


def segments(pcap: Path, tunnel_size: int) -> Iterator[tuple[int, int]]:
    """The sequence number and size of the data in each IPv4 packet to iperf3's port."""
    data, at = pcap.read_bytes(), 24
    while at < len(data):
        (kept,) = struct.unpack_from("I", data, at + 8)
        frame = data[at + 16 + tunnel_size : at + 16 + kept]
        at += 16 + kept
        if frame[12:15] == b"\x08\x00\x45" and frame[23] == 6:
            ip_size, port, sequence, header = struct.unpack_from("!16xH18xHI4xB", frame)
            if port == 5201:
                yield sequence, ip_size - 20 - header // 16 * 4


def sightings(pcap: Path, side: str, sequence: int) -> str:
    seen = list(segments(pcap, OVERHEAD if side == "network" else 0))
    sizes = [size for start, size in seen if (sequence - start) % 2**32 < size]
    lengths = " or ".join(map(str, sorted(set(sizes))))
    return f"{len(sizes)} of {len(seen):,} packets" + f", with {lengths} bytes" * bool(sizes)


def describe_captured_stall(conditions: Conditions, directory: Path) -> str:
    """These runs are apart from those that give the odds, since a capture costs time too."""
    stem = re.sub(r"\W+", "-", conditions.name)
    files = {place: directory / f"{stem}-host-{'-'.join(place)}.pcap" for place in PLACES}
    for _ in range(TRIES):
        with prepared_lab(conditions, NARROW) as lab, contextlib.ExitStack() as stack:
            captures = []
            for (host, side), file in files.items():
                words = ["capture", side, f"guest-{host}", "-s", str(SNAP_LENGTH), "-w", str(file)]
                captures.append(stack.enter_context(background(lab.net(host, *words), "capturing")))
            outcome = stream(lab, conditions)
            run(["ip", "-n", lab.space("guest-a"), "link", "set", "eth0", "down"])
            is_whole = all(", 0 missed" in said for said in list(map(stop, captures)))
        if is_whole and outcome.fatal_cause:
            lines = [
                f"  host {host}, {side}: {sightings(file, side, outcome.fatal_sequence)}"
                for (host, side), file in files.items()
            ]
            heading = f"Stalled after {outcome.flowed_s():.2f} s ({conditions.name})."
            return "\n".join([f"{heading} The byte that the receiver awaits is in:", *lines])
    raise MeasurementError(f"none of {TRIES} runs both stalled and was captured whole")
