"""The lab of `unstir net`, under a name of its own, and traffic within it."""

import contextlib
import itertools
import json
import os
import random
import select
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, PATIENCE_S, Process, eventually, run
from network import CLONE_NEWNET, LIBC

UNSTIR = BUILD / "bin/unstir"
OVERHEAD = 70
A = {4: "192.0.2.11", 6: "2001:db8::11"}
B = {4: "192.0.2.12", 6: "2001:db8::12"}
SILENCE_S = 0.3  # after which a packet that must not arrive is taken to be gone
ETH_P_ALL = 3
SO_RCVBUFFORCE = 33

lab_numbers = itertools.count()


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def is_silent(end):
    return not select.select([end], [], [], SILENCE_S)[0]


def receive(end, size):
    data = bytearray()
    while len(data) < size and (more := end.recv(size - len(data))):
        data += more
    return data


def transfer(sender, receiver, size=1 << 20):
    data = random.randbytes(size)
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(sender.sendall, data)
        is_intact = receive(receiver, size) == data
        sending.result()
    assert is_intact


def frames_in(pcap):
    data, at, frames = pcap.read_bytes(), 24, []
    while at < len(data):
        (size,) = struct.unpack_from("I", data, at + 8)
        frames.append(data[at + 16 : at + 16 + size])
        at += 16 + size
    return frames


class Lab(contextlib.ExitStack):
    """A role is "host-a", "guest-b" and so on. Sockets and further guests end with the lab."""

    def __init__(self, *options):
        super().__init__()
        self.name = f"test{os.getpid()}-{next(lab_numbers)}"
        command = [UNSTIR, "net", "lab", "--name", self.name]
        self.warnings = run(*command, "up", *options).succeeded().err
        self.callback(lambda: run(*command, "down").clean())

    def space(self, role):
        return f"{self.name}-{role}"

    def command(self, role, *argv):
        return ["nsenter", f"--net=/run/netns/{self.space(role)}", *argv]

    def run(self, role, *argv, **options):
        return run(*self.command(role, *argv), **options)

    def ip(self, role, commands):
        return self.run(role, "ip", "-batch", "-", feed=commands.encode()).clean().out

    def net(self, side, *words):
        return run(UNSTIR, "net", "-n", self.space(f"host-{side}"), *words)

    def change(self, side, *commands):
        for command in commands:
            self.net(side, *command.split()).succeeded()

    def change_both(self, *commands):
        """PORT stands for each host's own."""
        for side in "ab":
            self.change(side, *(each.replace("PORT", f"guest-{side}") for each in commands))

    def table(self, side, *words):
        return json.loads(self.net(side, "--json", *words).clean().out)

    def counters(self, side, direction, port=None):
        rows = self.table(side, "counters", port or f"guest-{side}")
        return {row["counter"]: row["value"] for row in rows if row["direction"] == direction}

    def file(self, side, extension):
        return Path(f"/run/unstir/{self.space(f'host-{side}')}.{extension}")

    def engine(self, side):
        return int(self.file(side, "log").read_text().split("as process ")[1].split(",")[0])

    def stop_engine(self, side, number=signal.SIGTERM):
        process = os.pidfd_open(self.engine(side))
        signal.pidfd_send_signal(process, number)
        assert select.select([process], [], [], PATIENCE_S)[0]
        os.close(process)

    def start_engine(self, side, **options):
        command = self.command(f"host-{side}", UNSTIR, "net", "run", self.file(side, "conf"))
        with self.file(side, "log").open("w") as log:
            engine = self.enter_context(Process(*command, stderr=log, **options))
        self.callback(engine.stop)
        assert eventually(lambda: "ready" in self.file(side, "log").read_text())
        return engine

    @contextlib.contextmanager
    def inside(self, role):
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.space(role)}") as it:
            assert LIBC.setns(it.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert LIBC.setns(home.fileno(), CLONE_NEWNET) == 0

    def socket(self, role, *arguments):
        with self.inside(role):
            end = self.enter_context(socket.socket(*arguments))
        end.settimeout(PATIENCE_S)
        return end

    def raw(self, role, device):
        """Sends whole frames, and sees every frame."""
        end = self.socket(role, socket.AF_PACKET, socket.SOCK_RAW)
        end.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        end.bind((device, ETH_P_ALL))
        return end

    def datagrams(self, address=B[4], source="guest-a", target="guest-b", port=0):
        """A connected UDP socket, and the one that it sends to."""
        ends = [
            self.socket(role, family_of(address), socket.SOCK_DGRAM) for role in (source, target)
        ]
        ends[1].bind((address, port))
        ends[0].connect(ends[1].getsockname())
        return ends

    def connection(self, address=B[4], source="guest-a", target="guest-b", via=None, mss=0):
        """Both ends of a TCP connection. `via` is the address to ask for, if NAT changes it."""
        client, listener = (self.socket(role, family_of(address)) for role in (source, target))
        listener.bind((address, 0))
        listener.listen()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, mss)
        client.connect((via or address, listener.getsockname()[1]))
        server = self.enter_context(listener.accept()[0])
        server.settimeout(PATIENCE_S)
        listener.close()
        return client, server

    def add_namespace(self, role):
        run("ip", "netns", "add", self.space(role)).clean()
        self.callback(run, "ip", "netns", "delete", self.space(role))

    def add_guest(self, side, role, number, addresses, *settings):
        """A container, whose port is named as its role. Its MAC address ends with `number`."""
        self.add_namespace(role)
        mac = f"02:00:00:00:00:{number}"
        self.ip(
            f"host-{side}",
            f"link add {role} type veth peer name eth0 address {mac} netns {self.space(role)}",
        )
        own = [f"ipv{6 if ':' in address else 4}={address}" for address in addresses]
        self.net(
            side, "add", "port", role, f"veth={role}", f"mac={mac}", *own, *settings
        ).succeeded()
        self.set_addresses(role, addresses)

    def set_addresses(self, role, addresses):
        self.run(role, "sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad").clean()
        self.ip(role, "link set eth0 up")
        for address in addresses:
            self.ip(role, f"address add {address} dev eth0")
            version = "-6" if ":" in address else "-4"
            self.run(role, "ip", version, "route", "replace", "default", "dev", "eth0").clean()
        assert eventually(lambda: "state UP" in self.ip(role, "link show eth0"))

    @contextlib.contextmanager
    def capture(self, side, file, *words):
        command = [UNSTIR, "net", "-n", self.space(f"host-{side}"), "capture", "-w", file, *words]
        with Process(*command) as capture:
            assert b"capturing" in capture.popen.stderr.readline()
            yield
            assert ", 0 missed" in capture.stop().succeeded().err


def with_outside(lab):
    """Adds a namespace that stands for the internet, behind a port of host b as the boundary."""
    back = [
        f"map={prefix} host fd00::a mac 02:00:00:00:00:11 vni 100"
        for prefix in ("198.51.100.0/24", "2001:db8:e::/64")
    ]
    lab.net("b", "add", "network", "edge", "vni=99", *back).succeeded()
    settings = ["network=edge", "rule=in 1 allow", "route=0.0.0.0/0 subnet", "route=::/0 subnet"]
    lab.add_guest("b", "outside", 99, ["203.0.113.9/24", "2001:db8:ffff::9/64"], *settings)
    for prefix in ("0.0.0.0/0", "::/0"):
        lab.change(
            "a",
            f"add boundary lab {prefix} host fd00::b mac 02:00:00:00:00:99 vni 99",
            f"add route guest-a {prefix} internet",
        )
    return {4: "203.0.113.9", 6: "2001:db8:ffff::9"}
