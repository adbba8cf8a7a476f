"""tools/tcpconnect.d and tools/tcpaccept.d, run as they are installed."""

import contextlib
import errno
import os
import socket
from pathlib import Path

import pytest

from harness import DTRACE, ROOT, Process
from network import port_of, private_network

pytestmark = [pytest.mark.guest, pytest.mark.any_thread]

WATCHED, OTHER = 61731, 61732


@contextlib.contextmanager
def tool(name, rows):
    """Traces the watched port, and adds the rows that were printed."""
    with Process(DTRACE, "-s", ROOT / "tools" / f"{name}.d", WATCHED) as tracer:
        assert tracer.read_line().split()[:2] == ["PID", "COMMAND"]
        yield
        rows += (line.split() for line in tracer.stop().clean().out.splitlines() if line)


def row(local, local_port, remote, remote_port):
    command = Path("/proc/self/comm").read_text().strip()
    return [str(os.getpid()), command, local, str(local_port), remote, str(remote_port)]


def test_tcpconnect():
    rows, expected = [], []

    def attempt(hosts, address, port, error, result):
        with hosts.bound(hosts.client) as client:
            client.setblocking(error != errno.EINPROGRESS)
            assert client.connect_ex((address, port)) == error
            if port == WATCHED:
                expected.append([*row(hosts.client, port_of(client), address, port), result])

    with private_network() as network, tool("tcpconnect", rows):
        for hosts in map(network.hosts, (4, 6)):
            attempt(hosts, hosts.server, WATCHED, errno.ECONNREFUSED, "refused")
            attempt(hosts, hosts.server, OTHER, errno.ECONNREFUSED, "refused")
            attempt(hosts, hosts.nowhere, WATCHED, errno.EINPROGRESS, "failed")
            with hosts.listener(WATCHED):
                attempt(hosts, hosts.server, WATCHED, 0, "connected")
    assert all(columns.pop(6).isdigit() for columns in rows)
    assert rows == expected


def test_tcpaccept():
    rows, expected = [], []
    with private_network() as network, contextlib.ExitStack() as sockets:

        def connect(hosts, listener):
            client = sockets.enter_context(hosts.bound(hosts.client))
            client.connect((hosts.server, port_of(listener)))
            if port_of(listener) == WATCHED:
                expected.append(row(hosts.server, WATCHED, hosts.client, port_of(client)))

        servers = [
            (hosts, sockets.enter_context(hosts.listener(port)))
            for hosts in map(network.hosts, (4, 6))
            for port in (WATCHED, OTHER)
        ]
        connect(*servers[0])
        local = sockets.enter_context(socket.create_server("\0local", family=socket.AF_UNIX))
        sockets.enter_context(socket.socket(socket.AF_UNIX)).connect("\0local")
        # All stay open: a FIN's delayed ACK would change states from a timer, amid the probes.
        with tool("tcpaccept", rows):
            sockets.enter_context(local.accept()[0])
            sockets.enter_context(servers[0][1].accept()[0])
            for hosts, listener in servers:
                connect(hosts, listener)
                sockets.enter_context(listener.accept()[0])
    assert [columns.pop().isdigit() for columns in rows] == [False, True, True]
    assert rows == expected
