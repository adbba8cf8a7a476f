"""The packet engine on Debian's kernels, which have the geneve driver and older tc helpers."""

import pytest

from harness import DTRACE, ROOT, Process
from lab import A, B, Lab, transfer

pytestmark = pytest.mark.guest_only

SIZE = 300_000


@pytest.fixture(scope="module")
def lab():
    """One for all, since an emulated kernel is slow to check programs. The last test spoils it."""
    with Lab("--mtu", "1500") as built:
        yield built


def converse(lab, target="guest-b"):
    for address in B.values():
        client, server = lab.connection(address, target=target)
        transfer(client, server, SIZE)
        transfer(server, client, SIZE)


@pytest.mark.parametrize("large_sends", ["off", "on"])
def test_streams_are_served_in_the_kernel(lab, large_sends):
    for host in ("host-a", "host-b"):
        lab.run(host, "ethtool", "-K", "wire", "tso", large_sends).succeeded()
    converse(lab)
    counters = lab.counters("b", "in")
    assert counters["kernel-hits"] > 10
    assert (counters["kernel-failed"], counters["drops"]) == (0, 0)


def test_shipped_script_sees_every_engine(lab):
    sender, receiver = lab.datagrams(port=7)
    with Process(DTRACE, "-s", ROOT / "tools/net/uft-hit.d") as tracer:
        tracer.read_line()
        for _ in range(3):
            sender.send(b"x")
            receiver.recv(1)
        rows = [line.split() for line in tracer.stop().clean().out.strip().splitlines()]
    seen = [(row[0], row[1], row[-1]) for row in rows if row[5:7] == [B[4], "7"]]
    assert seen == [("guest-a", "out", "kernel"), ("guest-b", "in", "kernel")] * 2


def test_linux_geneve_driver_is_a_peer(lab):
    lab.stop_engine("b")
    lab.ip(
        "host-b",
        f"""link add tunnel address 02:00:00:00:00:12 mtu 1430 up type geneve \
            id 100 remote fd00::a udp6zerocsumrx
        address add {B[4]}/24 dev tunnel
        address add {B[6]}/64 dev tunnel nodad
        neighbour add {A[4]} lladdr 02:00:00:00:00:11 dev tunnel
        neighbour add {A[6]} lladdr 02:00:00:00:00:11 dev tunnel""",
    )
    for large_sends in ("off", "on"):
        for host in ("host-a", "host-b"):
            lab.run(host, "ethtool", "-K", "wire", "tso", large_sends).succeeded()
        converse(lab, "host-b")
    assert lab.counters("a", "in")["drops"] == 0
