"""The lab of `unstir net`, for measurements, with our engine or with the kernel's own overlay."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from measure import BUILD, Command, MeasurementError, run

UNSTIR = str(BUILD / "bin/unstir")
OVERHEAD = 70
RECEIVER = "192.0.2.12"
PATIENCE_S = 30

# What the lab's ports do: stop spoofing, track connections, and let in the subnet's new ones.
PEER_RULES = """table inet lab {{
    chain forward {{
        type filter hook forward priority 0; policy drop;
        iifname "guest-{side}" ether saddr != 02:00:00:00:00:{number} drop
        iifname "guest-{side}" ip saddr != 192.0.2.{number} drop
        ct state established,related accept
        iifname "guest-{side}" accept
        ip saddr 192.0.2.0/24 accept
    }}
}}"""

PEER_DEVICES = """link add overlay address 02:00:00:00:01:0{side} mtu {mtu} up type vxlan id 100 \
 local fd00::{side} remote fd00::{other} dstport 4789 nolearning udp6zerocsumtx udp6zerocsumrx
address add 192.0.2.1/32 dev guest-{side}
route add 192.0.2.{number}/32 dev guest-{side}
route add 192.0.2.{other_number}/32 dev overlay
neighbour add 192.0.2.{other_number} lladdr 02:00:00:00:01:0{other} dev overlay
"""


def feed(command: Command, text: str) -> None:
    subprocess.run(command, input=text, text=True, check=True)


@contextlib.contextmanager
def background(command: Command, ready: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command from when it prints `ready` to the end of the block, unless stopped sooner."""
    with subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            assert process.stdout
            said = b""
            while ready.encode() not in said:
                has_more = select.select([process.stdout], [], [], PATIENCE_S)[0]
                if not has_more or not (line := process.stdout.readline()):
                    raise MeasurementError(f"{' '.join(command)} did not start: {said.decode()}")
                said += line
            yield process
        finally:
            process.kill()


def stop(process: subprocess.Popen[bytes]) -> str:
    """Interrupts it, and gives the rest of what it printed."""
    process.send_signal(signal.SIGINT)
    return process.communicate(timeout=PATIENCE_S)[0].decode()


@dataclass(frozen=True)
class Lab:
    name: str

    def space(self, role: str) -> str:
        return f"{self.name}-{role}"

    def inside(self, role: str, *command: str) -> Command:
        return ["ip", "netns", "exec", self.space(role), *command]

    def net(self, side: str, *words: str) -> Command:
        return [UNSTIR, "net", "-n", self.space(f"host-{side}"), *words]

    def engine(self, side: str) -> int:
        return int(run(["ip", "netns", "pids", self.space(f"host-{side}")]).stdout.split()[0])

    def write(self, role: str, file: str, value: object) -> None:
        """For the settings in /proc and /sys that belong to one network namespace."""
        run(self.inside(role, "sh", "-c", f"echo {value} >{file}"))

    def set_ports(self, key: str, value: str) -> None:
        for side in "ab":
            run(self.net(side, "set", key, f"guest-{side}", value))

    def set_guest_mtu(self, mtu: int) -> None:
        self.set_ports("mtu", str(mtu))
        for side in "ab":
            for role, device in ((f"guest-{side}", "eth0"), (f"host-{side}", f"guest-{side}")):
                run(["ip", "-n", self.space(role), "link", "set", device, "mtu", str(mtu)])

    def counter(self, side: str, direction: str, name: str) -> int:
        rows = json.loads(run(self.net(side, "--json", "counters", f"guest-{side}")).stdout)
        return sum(
            row["value"] for row in rows if (row["direction"], row["counter"]) == (direction, name)
        )

    def use_kernel_overlay(self, mtu: int) -> None:
        """Puts routing, VXLAN and nftables in the place of the engines, on the same devices."""
        for side, number, other, other_number in (("a", 11, "b", 12), ("b", 12, "a", 11)):
            host = f"host-{side}"
            os.kill(self.engine(side), signal.SIGTERM)
            while run(["ip", "netns", "pids", self.space(host)]).stdout:
                time.sleep(0.01)
            run(self.inside(host, "tc", "qdisc", "delete", "dev", f"guest-{side}", "clsact"))
            self.write(host, "/proc/sys/net/ipv4/ip_forward", 1)
            names = {"side": side, "number": number, "other": other, "other_number": other_number}
            feed(self.inside(host, "ip", "-batch", "-"), PEER_DEVICES.format(mtu=mtu, **names))
            feed(self.inside(host, "nft", "-f", "-"), PEER_RULES.format(**names))
            route = f"route add 192.0.2.{other_number} via 192.0.2.1"
            feed(self.inside(f"guest-{side}", "ip", "-batch", "-"), route)

    def server(self) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
        command = self.inside("guest-b", "iperf3", "--server", "--one-off", "--forceflush")
        return background(command, "listening")

    def client(self, seconds: int, *options: str) -> Command:
        """CUBIC unless the options say otherwise, with each end on a core of its own."""
        fixed = ["--client", RECEIVER, "--json", "--congestion", "cubic", "--affinity", "0,1"]
        return self.inside("guest-a", "iperf3", *fixed, "--time", str(seconds), *options)

    def gigabits_a_second(self, seconds: int) -> float:
        with self.server():
            report: dict[str, Any] = json.loads(run(self.client(seconds)).stdout)
        if "error" in report:
            raise MeasurementError(f"iperf3: {report['error']}")
        return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


@contextlib.contextmanager
def built_lab(mtu: int, is_whole: bool = False) -> Iterator[Lab]:
    lab = Lab(f"bench{os.getpid()}")
    command = [UNSTIR, "net", "lab", "--name", lab.name]
    run([*command, "up", "--mtu", str(mtu), *["--whole"] * is_whole])
    try:
        yield lab
    finally:
        run([*command, "down"])
