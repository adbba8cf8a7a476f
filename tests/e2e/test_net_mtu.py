"""Packets around the largest size that the underlay takes: see docs/mtu.md."""

import contextlib
import errno
import json
import os
import socket
import struct
import threading
import time

import pytest

from harness import ROOT, eventually, run, tracing
from lab import OVERHEAD, UNSTIR, B, Lab, is_silent, receive, transfer

IP_HEADER = {4: 20, 6: 40}
LEVEL = {4: socket.IPPROTO_IP, 6: socket.IPPROTO_IPV6}
MTU_DISCOVER, RECEIVE_ERRORS = {4: 10, 6: 23}, {4: 11, 6: 25}
MAY_FRAGMENT, IGNORE_PATH_MTU, UDP_SEGMENT = 0, 3, 103
TOO_BIG = {4: (3, 4), 6: (2, 0)}

narrow = pytest.mark.parametrize(
    "lab", ["--mtu 1500", "--mtu 1500 --whole"], indirect=True, ids=["wire", "whole"]
)
both_versions = pytest.mark.parametrize("version", [4, 6])
both_paths = pytest.mark.parametrize("fastpath", ["on", "off"])


def wire_drops(lab, side):
    """What the wire refused as too big, which a capture on it would never see."""
    qdiscs = json.loads(
        lab.run(f"host-{side}", "tc", "-s", "-j", "qdisc", "show", "dev", "wire").out
    )
    return next(qdisc["drops"] for qdisc in qdiscs if qdisc["kind"] == "clsact")


def largest_sent(wire):
    largest = 0
    wire.settimeout(0)
    with contextlib.suppress(BlockingIOError):
        while True:
            size, (_, _, kind, *_) = wire.recvfrom_into(bytearray(1), 1, socket.MSG_TRUNC)
            largest = max(largest, size if kind == socket.PACKET_OUTGOING else 0)
    return largest


def probing(lab, version, address=None):
    """UDP sockets whose sender forbids fragments, yet sends whatever it is told to."""
    sender, receiver = lab.datagrams(B[version])
    sender.setsockopt(LEVEL[version], MTU_DISCOVER[version], IGNORE_PATH_MTU)
    sender.setsockopt(LEVEL[version], RECEIVE_ERRORS[version], 1)
    if address:
        sender.connect((address, 9))
    return sender, receiver


def mtu_in_error(sender, version):
    errors = []

    def has_come():
        with (
            contextlib.suppress(BlockingIOError),
            socket.socket(fileno=os.dup(sender.fileno())) as end,
        ):
            errors.append(end.recvmsg(1, 512, socket.MSG_ERRQUEUE | socket.MSG_DONTWAIT)[1][0][2])
        return errors

    assert eventually(has_come)
    number, origin, kind, code, _, mtu = struct.unpack_from("IBBBBI", errors[0])
    from_icmp = {4: 2, 6: 3}[version]
    assert (number, origin, (kind, code)) == (errno.EMSGSIZE, from_icmp, TOO_BIG[version])
    return mtu


def sweep_tcp(lab, version, sizes):
    """One segment of each size, and then a large send of them."""
    for size in sizes:
        client, server = lab.connection(B[version], mss=size - IP_HEADER[version] - 20)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for count in (1, 4):
            data = os.urandom(count * client.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG))
            client.sendall(data)
            assert receive(server, len(data)) == data
        client.close()
        server.close()


def sweep_udp(lab, version, sizes, limit, has_offloads):
    sender, receiver = probing(lab, version)
    for size in sizes:
        data = os.urandom(size - IP_HEADER[version] - 8)
        for count in (1, 2) if has_offloads else (1,):
            sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(data) if count > 1 else 0)
            # The kernel queues an error before it flags it, so the flag can outlast our reading.
            sender.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            sender.send(data * count)
            for _ in range(count):
                if size <= limit:
                    assert receiver.recv(1 << 16) == data
                else:
                    assert mtu_in_error(sender, version) == limit
                    time.sleep(0.001)  # errors are limited to one a millisecond
    if version == 4:
        lab.ip("guest-a", "route flush cache")
        sender, receiver = lab.datagrams()
        sender.setsockopt(LEVEL[4], MTU_DISCOVER[4], MAY_FRAGMENT)
        for size in sizes:
            sender.send(data := os.urandom(size - IP_HEADER[4] - 8))
            assert receiver.recv(1 << 16) == data
    else:
        lab.run("guest-a", "ip", "-6", "route", "flush", "cache").clean()


@both_paths
@pytest.mark.parametrize("offloads", ["on", "off"])
@pytest.mark.parametrize("probe", ["on", "off"])
@pytest.mark.parametrize("underlay", [1400, 1500, 9000])
def test_every_size_near_the_limit(underlay, probe, offloads, fastpath):
    limit, guest_mtu = underlay - OVERHEAD, max(underlay, 1500)
    sizes = range(limit - 8, limit + 9)
    with Lab("--mtu", underlay) as lab:
        lab.change_both(
            f"set fastpath host {fastpath}", "set clamp-mss PORT off", f"set mtu PORT {guest_mtu}"
        )
        for side in "ab":
            lab.ip(f"guest-{side}", f"link set eth0 mtu {guest_mtu}")
        lab.run("guest-a", "ethtool", "-K", "eth0", "tx", offloads).succeeded()
        if probe == "on":
            probes = ",".join(f"unstir{lab.engine(side)}:::uft-hit" for side in "ab")
            tracer = lab.enter_context(tracing(probes + " { @ = count(); }"))
        wire = lab.raw("host-a", "wire")
        for version in (4, 6):
            sweep_tcp(lab, version, sizes)
            sweep_udp(lab, version, sizes, limit, offloads == "on")

        assert largest_sent(wire) == underlay + 14
        assert wire_drops(lab, "a") == 0
        out = lab.counters("a", "out")
        refused = 16 * (3 if offloads == "on" else 1)
        assert (out["drop-too-big"], out["icmp-sent"], out["fragmented"]) == (refused, refused, 8)
        assert out["cut"] >= 16
        assert lab.counters("b", "in")["drops"] == 0
        if fastpath == "on":
            assert out["handed-oversize"] >= 16 + 16
            assert (out["kernel-resized"] >= 16) == (offloads == "on")
        else:
            assert out["kernel-hits"] == 0
        if probe == "on":
            assert int(tracer.stop().clean().out) > 200


@both_paths
def test_guest_that_lowered_its_own_mtu_still_gets_the_ports(lab, fastpath):
    lab.change_both(f"set fastpath host {fastpath}")
    lab.ip("guest-b", "link set eth0 mtu 1400")
    sender, receiver = lab.datagrams()
    for _ in range(2):
        sender.send(data := os.urandom(1472))
        assert receiver.recv(9000) == data


def ignore_icmp(lab):
    rules = """table inet deaf { chain input { type filter hook input priority 0;
        icmp type destination-unreachable drop; icmpv6 type packet-too-big drop; }; }"""
    for guest in ("guest-a", "guest-b"):
        lab.run(guest, "nft", "-f", "-", feed=rules.encode()).clean()


def lone_segment_then_stream(client, server):
    transfer(client, server, client.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG))
    transfer(client, server, 4 << 20)


@narrow
@both_versions
@both_paths
def test_transfer_completes_without_the_clamp_or_icmp(lab, version, fastpath):
    lab.change_both(f"set fastpath host {fastpath}", "set clamp-mss PORT off")
    ignore_icmp(lab)
    lone_segment_then_stream(*lab.connection(B[version]))
    assert lab.counters("a", "out")["cut"] > 0
    assert wire_drops(lab, "a") == 0


@pytest.mark.parametrize("lab", ["--mtu 1500"], indirect=True)
@both_versions
@both_paths
def test_same_transfer_stalls_under_oversize_drop(lab, version, fastpath):
    lab.change_both(f"set fastpath host {fastpath}", "set oversize PORT drop")
    client, server = lab.connection(B[version])
    server.settimeout(0.7)
    program = f"""unstir{lab.engine("a")}:::packet-drop /args[4] == UNSTIR_REASON_TOO_BIG/
        {{ @[args[3]->length] = count(); }}"""
    with tracing(program) as tracer:
        with pytest.raises(TimeoutError):
            lone_segment_then_stream(client, server)
        assert eventually(lambda: lab.counters("a", "out").get("drop-too-big", 0) > 1)
        lab.ip("guest-a", "link set eth0 down")
        out = lab.counters("a", "out")
        assert tracer.stop().clean().out.split() == ["1514", str(out["drop-too-big"])]
    assert out["icmp-sent"] == 0


@narrow
@both_versions
def test_clamp_keeps_a_stream_in_the_kernel(lab, version):
    client, server = lab.connection(B[version])
    lone_segment_then_stream(client, server)
    lone_segment_then_stream(server, client)
    for side in "ab":
        out = lab.counters(side, "out")
        assert (out["handed-oversize"], out["kernel-resized"], out["cut"]) == (0, 0, 0)


@both_versions
@both_paths
def test_underlay_shrinks_in_mid_stream(lab, version, fastpath):
    lab.change_both(f"set fastpath host {fastpath}")
    ignore_icmp(lab)
    ends, has_shrunk = lab.connection(B[version]), threading.Event()

    def shrink():
        for mtu in (1500, 1400):
            for side in "ab":
                lab.ip(f"host-{side}", f"link set wire mtu {mtu}")
        has_shrunk.set()

    transfer(*ends)
    threading.Thread(target=shrink).start()
    while not has_shrunk.is_set():
        transfer(*ends)
    lone_segment_then_stream(*ends)
    assert lab.table("a", "ports")[0]["fitting_mtu"] == 1330
    assert "exceeds the underlay's 1400" in lab.file("a", "log").read_text()


def test_router_of_the_underlay_is_believed(lab):
    lab.run("host-b", "sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding").clean()
    lab.ip(
        "host-b",
        """link add narrow mtu 1400 up type veth peer name beyond
        link set beyond up
        route add fd01::/64 dev narrow""",
    )
    lab.ip("host-a", "route add fd01::/64 via fd00::b")
    lab.change("a", "add map lab 192.0.2.50 host fd01::c mac 02:00:00:00:00:50")
    sender, _ = probing(lab, 4, "192.0.2.50")
    sender.send(bytes(1400))
    assert eventually(lambda: 1400 in [row["path_mtu"] for row in lab.table("a", "mappings")])
    sender.send(bytes(1400))
    assert mtu_in_error(sender, 4) == 1330
    nearby, receiver = probing(lab, 4)
    nearby.send(bytes(1400))
    assert not is_silent(receiver)


@pytest.mark.parametrize(("mtu", "warns"), [(1569, True), (1570, False)])
def test_start_and_check_warn_when_the_guest_does_not_fit(mtu, warns, script):
    with Lab("--mtu", mtu) as lab:
        check = lab.net("a", "check", lab.file("a", "conf")).succeeded().err
    text = (ROOT / "etc/net.conf").read_text().replace("eth0", "nowhere0").replace("9000", str(mtu))
    elsewhere = run(UNSTIR, "net", "check", script(text)).succeeded().err
    for said in (lab.warnings, check, elsewhere):
        assert ("Set mtu = 1499" in said) == warns
