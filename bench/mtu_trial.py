"""One iperf3 stream between ports with `oversize = drop`, under one set of conditions."""

import contextlib
import math
import os
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from measure import BUILD, MeasurementError, dtrace
from net_lab import OVERHEAD, Lab, background, built_lab, stop

NARROW = 1500
WIDE = 9000  # where the same lone segments arrive, so that they can be counted for a whole run
SECONDS = 2
SWITCH_S = 1
STEP_MS = 20
MSS = 1448
READY = 'BEGIN { printf("ready\\n"); }'

COUNTING = "HIT { @ = count(); }"
PRINTING = r"""HIT { printf("%s %s %d %s %d %d\n", args[1], inet_ntop(AF_INET, args[2]->src),
    args[2]->src_port, inet_ntop(AF_INET, args[2]->dst), args[2]->dst_port, args[3]); }"""


def costly(length: int) -> str:
    """Searches a text of that length in vain, once for each wire packet in a coalesced one."""
    searches = (f"if (size > {count * MSS}) this->at = index(text, word);" for count in range(46))
    return f"""BEGIN {{ text = "{"a" * length}"; word = "{"a" * 16}b"; }}
        ENTRY {{ size = args[4]->length; }}
        HIT {{ {" ".join(searches)} }}"""


@dataclass(frozen=True)
class Conditions:
    name: str
    probe: str | None = None  # on the receiving host
    is_switched_off: bool = False
    write_size: int = 131072
    congestion: str = "cubic"
    send_buffer: int = 4 << 20


@dataclass
class Outcome:
    """Times are in seconds from the first data."""

    steps: dict[str, dict[float, int]] = field(default_factory=lambda: defaultdict(dict))
    causes: Counter[str] = field(default_factory=Counter)  # of all lone segments
    fatal_cause: str | None = None  # why the segment that stalled the stream first went alone
    fatal_sequence: int = 0
    switched_off_s: float | None = None

    def flowed_s(self) -> float:
        """A stall's last acknowledgement is seen late, with a retransmission, and so left out."""
        if not self.fatal_cause:
            return math.inf
        busy = sorted(self.steps["acked"])
        while len(busy) > 1 and busy[-1] - busy[-2] > 0.15:
            busy.pop()
        return busy[-1]


@contextlib.contextmanager
def prepared_lab(conditions: Conditions, underlay: int) -> Iterator[Lab]:
    """Each host gets a core. Otherwise the sender would do the receiver's work, and never wait."""
    with built_lab(underlay) as lab:
        lab.set_ports("oversize", "drop")
        for side, cores in (("a", 1), ("b", 2)):
            for device in ("wire", f"guest-{side}"):
                lab.write(f"host-{side}", f"/sys/class/net/{device}/queues/rx-0/rps_cpus", cores)
        lab.write("guest-a", "/proc/sys/net/ipv4/tcp_wmem", f"4096 16384 {conditions.send_buffer}")
        yield lab


def on_receiver(lab: Lab, program: str) -> str:
    probes = {"ENTRY": "port-process-entry", "HIT": "uft-hit", "RETURN": "port-process-return"}
    for word, probe in probes.items():
        description = f"unstir{lab.engine('b')}:bpf::{probe}"
        program = program.replace(word, f"{description} /args[0] == UNSTIR_IN/")
    return f"{READY} {program}"


@contextlib.contextmanager
def probing(lab: Lab, program: str | None) -> Iterator[subprocess.Popen[bytes] | None]:
    if program is None:
        yield None
        return
    script = on_receiver(lab, program)
    # Whatever it prints after it is ready is thrown away.
    script += ' BEGIN { freopen("/dev/null"); }'
    with background([*dtrace(script), "-w"], "ready") as tracer:
        yield tracer


def read_outcome(said: str, switched_off_s: float | None) -> Outcome:
    rows = [line.split() for line in said.splitlines() if line]
    steps = [int(row[1]) for row in rows if row[0] == "acked"]
    if not steps or any(len(row) != 3 for row in rows):
        raise MeasurementError(f"mtu_sender.d did not follow the stream: {said}")
    outcome, start = Outcome(), min(steps)
    for kind, key, value in rows:
        if kind == "stall":
            outcome.fatal_cause, outcome.fatal_sequence = key, int(value)
        elif kind == "cause":
            outcome.causes[key] = int(value)
        else:
            outcome.steps[kind][(int(key) - start) * STEP_MS / 1000] = int(value)
    if switched_off_s:
        outcome.switched_off_s = switched_off_s - start * STEP_MS / 1000
    return outcome


def stream(lab: Lab, conditions: Conditions) -> Outcome:
    """It runs a second longer than is judged, so that a late stall is told from its end."""
    namespace = os.stat(f"/run/netns/{lab.space('guest-a')}").st_ino
    watch = [str(BUILD / "bin/dtrace"), "-s", str(Path(__file__).with_name("mtu_sender.d"))]
    watch += map(str, (namespace, NARROW - OVERHEAD, STEP_MS))
    options = ["--congestion", conditions.congestion, "--length", str(conditions.write_size)]
    switched_off_s = None
    with (
        probing(lab, conditions.probe) as probe,
        lab.server(),
        background(watch, "ready") as watcher,
        background(lab.client(SECONDS + 1, *options), ""),
    ):
        started_s = time.monotonic()
        if not has_ended(watcher, SWITCH_S + 0.1) and probe and conditions.is_switched_off:
            switched_off_s = time.monotonic()
            stop(probe)
        has_ended(watcher, started_s + SECONDS + 0.6 - time.monotonic())
        return read_outcome(stop(watcher), switched_off_s)


def has_ended(process: subprocess.Popen[bytes], within_s: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(within_s)
    return process.returncode is not None


def narrow_trial(conditions: Conditions) -> Outcome:
    with prepared_lab(conditions, NARROW) as lab:
        outcome = stream(lab, conditions)
        if outcome.fatal_cause and not lab.counter("a", "out", "drop-too-big"):
            raise MeasurementError("the stream stalled, but the engine counted no drop")
        return outcome


TIMER = f"""
    ENTRY {{ since = timestamp; }}
    RETURN {{ @ns = sum(timestamp - since); @packets = sum(1 + args[5]->length / {MSS + 66}); }}"""


def wide_trial(conditions: Conditions) -> tuple[Outcome, float]:
    """Also the time from port-process-entry to -return on the receiver, for each wire packet."""
    with (
        prepared_lab(conditions, WIDE) as lab,
        background(dtrace(on_receiver(lab, TIMER)), "ready") as timer,
    ):
        outcome = stream(lab, conditions)
        total_ns, packets = map(int, stop(timer).split())
        return outcome, total_ns / packets
