"""A network namespace for a test's own traffic, with addresses that nothing else uses."""

import contextlib
import ctypes
import os
import random
import socket
from dataclasses import dataclass

from harness import PATIENCE_S, run

CLONE_NEWNET = 0x40000000
LOOPBACK_MTU = 1500
LIBC = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Hosts:
    """The addresses of one IP version. `nowhere` is on a link where nothing answers."""

    version: int
    client: str
    server: str
    nowhere: str

    @property
    def family(self):
        return socket.AF_INET if self.version == 4 else socket.AF_INET6

    def bound(self, address, port=0, kind=socket.SOCK_STREAM):
        end = socket.socket(self.family, kind)
        end.settimeout(PATIENCE_S)
        end.bind((address, port))
        return end

    def listener(self, port):
        end = self.bound(self.server, port)
        end.listen(8)
        return end


@dataclass(frozen=True)
class Network:
    inode: int
    ipv4_prefix: str
    ipv6_prefix: str

    def hosts(self, version):
        prefix = self.ipv4_prefix if version == 4 else self.ipv6_prefix
        return Hosts(version, f"{prefix}1", f"{prefix}2", f"{prefix}9")


def configure(commands):
    run("ip", "-batch", "-", feed=commands.encode()).clean()


@contextlib.contextmanager
def private_network():
    """Moves this thread, and the commands that it starts, to a new namespace for a while."""
    with open("/proc/thread-self/ns/net") as home:
        assert LIBC.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            high, low = random.randrange(1, 256), random.randrange(1, 256)
            inode = os.stat("/proc/thread-self/ns/net").st_ino
            network = Network(inode, f"10.{high}.{low}.", f"fd00:{high:x}:{low:x}::")
            four, six = network.hosts(4), network.hosts(6)
            configure(f"""
                link set lo up mtu {LOOPBACK_MTU}
                address add {four.client}/32 dev lo
                address add {four.server}/32 dev lo
                address add {six.client}/128 dev lo nodad
                address add {six.server}/128 dev lo nodad
                link add silent type veth peer name deaf
                link set silent up
                link set deaf up
                route add {four.nowhere}/32 dev silent src {four.client}
                route add {six.nowhere}/128 dev silent""")
            yield network
        finally:
            assert LIBC.setns(home.fileno(), CLONE_NEWNET) == 0


def port_of(end):
    return end.getsockname()[1]
