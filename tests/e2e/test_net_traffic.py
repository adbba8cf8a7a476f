"""Real traffic through the packet engine."""

import contextlib
import fcntl
import itertools
import json
import os
import select
import signal
import socket
import struct
import threading
from pathlib import Path

import pytest

from harness import Process, eventually, run
from lab import UNSTIR, A, B, is_silent, transfer, with_outside

both_versions = pytest.mark.parametrize("version", [4, 6])
both_wires = pytest.mark.parametrize("lab", ["", "--whole"], indirect=True, ids=["wire", "whole"])


def test_lab_has_its_names_and_leaves_nothing_behind():
    steps = f"""
        mount -t tmpfs none /run
        ip -o link >/run/before
        trap '{UNSTIR} net lab down' EXIT
        {UNSTIR} net lab up >/dev/null
        ls /run/netns
        ip netns exec unstir-guest-a ping -qc 1 192.0.2.12 >/dev/null
        ip netns exec unstir-guest-b cat /sys/class/net/eth0/mtu
        ip netns exec unstir-host-b cat /sys/class/net/wire/mtu
        ip -o link | cmp - /run/before
        {UNSTIR} net lab up 2>&1 | grep -o 'unstir-host-a exists'
        {UNSTIR} net lab down
        find /run/netns /run/unstir -mindepth 1"""
    out = run("unshare", "--mount", "--net", "sh", "-ec", steps).clean().out
    spaces = ["unstir-guest-a", "unstir-guest-b", "unstir-host-a", "unstir-host-b"]
    assert out.splitlines() == [*spaces, "1500", "9000", "unstir-host-a exists"]


@pytest.mark.parametrize("lab", ["--mtu 1400"], indirect=True)
def test_wire_enforces_its_mtu_to_the_byte(lab):
    sender, receiver = lab.raw("host-a", "wire"), lab.raw("host-b", "wire")
    # A socket lets a frame exceed the MTU only if it looks tagged.
    header = b"\xff" * 6 + b"marker" + b"\x81\x00"
    for size in (1401, 1400):
        with contextlib.suppress(OSError):
            sender.send(header + bytes([0, 1, 0x88, 0xB5]) + bytes([size % 256]) * (size - 4))
    frames = iter(lambda: receiver.recv(9000), None)
    assert next(frame[-1] for frame in frames if frame[6:12] == b"marker") == 1400 % 256


@both_versions
def test_ping_is_served_in_the_kernel_after_the_first(lab, version):
    lab.run("guest-a", "ping", "-c5", "-A", B[version]).clean()
    hits = [(row["direction"], row["hits"]) for row in lab.table("a", "uft")]
    assert hits == [("out", 4), ("in", 4)]
    assert lab.counters("b", "in")["kernel-hits"] == 4


@both_wires
@both_versions
@pytest.mark.parametrize("fastpath", ["on", "off"])
def test_tcp_arrives_intact(lab, version, fastpath):
    lab.change_both(f"set fastpath host {fastpath}")
    client, server = lab.connection(B[version])
    transfer(client, server, 8 << 20)
    transfer(server, client, 8 << 20)
    counters = lab.counters("a", "out")
    assert (counters["kernel-hits"] > counters["user-hits"]) == (fastpath == "on")
    assert counters["bytes"] / counters["packets"] > 1514, "large sends were cut on the way in"


@pytest.mark.parametrize("options", ["--bytes 20M", "--udp --bitrate 20M --bytes 100K"])
def test_iperf3(lab, options):
    with Process(*lab.command("guest-b", "iperf3", "-s", "-1", "--forceflush")) as server:
        while "listening" not in server.read_line():
            pass
        report = lab.run("guest-a", "iperf3", "-J", "-c", B[4], *options.split()).clean().out
    received = json.loads(report)["end"]["sum_received"]
    assert received["bytes"] > 50_000
    assert received.get("lost_packets", 0) == 0
    assert lab.counters("b", "in")["drops"] == 0


def lease(lab, tmp_path, version):
    """What ISC's client tells its script once it is bound."""
    hook = tmp_path / "hook"
    hook.write_text(f"#!/bin/sh\ncase $reason in BOUND*) env >{tmp_path}/env; echo bound; esac\n")
    hook.chmod(0o755)
    (tmp_path / "conf").write_text(
        "request subnet-mask, routers, interface-mtu, host-name, domain-name,"
        " domain-name-servers, dhcp6.name-servers, dhcp6.domain-search;"
    )
    files = ["-sf", hook, "-cf", tmp_path / "conf", "-lf", tmp_path / "leases", "--no-pid"]
    with Process(
        *lab.command("guest-a", "dhclient", f"-{version}", "-d", *files, "eth0")
    ) as client:
        assert client.read_line() == "bound"
    lines = (tmp_path / "env").read_text().splitlines()
    return dict(line[4:].split("=", 1) for line in lines if line.startswith("new_"))


@pytest.mark.parametrize("lab", ["--mtu 1500"], indirect=True)
@both_versions
def test_dhcp_client(lab, tmp_path, version):
    lab.change(
        "a",
        "set hostname guest-a ant",
        "set domain guest-a example.com",
        "add dns guest-a 192.0.2.53",
        "add dns guest-a 2001:db8::53",
    )
    lab.ip("guest-a", "address flush eth0 scope global")
    expected = {
        4: {
            "ip_address": A[4],
            "subnet_mask": "255.255.255.0",
            "routers": "192.0.2.1",
            "interface_mtu": "1430",
            "host_name": "ant",
            "domain_name": "example.com",
            "domain_name_servers": "192.0.2.53",
        },
        6: {
            "ip6_address": A[6],
            "dhcp6_name_servers": "2001:db8::53",
            "dhcp6_domain_search": "example.com.",
        },
    }[version]
    assert expected.items() <= lease(lab, tmp_path, version).items()


@pytest.mark.parametrize("lab", ["--mtu 1500"], indirect=True)
def test_linux_takes_its_router_and_mtu_from_the_advertisement(lab):
    lab.run("guest-a", "sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/eth0/accept_ra").clean()
    lab.ip("guest-a", "link set eth0 down\nlink set eth0 up")
    assert eventually(
        lambda: "via fe80::75:6eff:fe00:1" in lab.run("guest-a", "ip", "-6", "route").out
    )

    def guests_mtu():
        return int(lab.run("guest-a", "cat", "/proc/sys/net/ipv6/conf/eth0/mtu").out)

    assert eventually(lambda: guests_mtu() == 1430)
    lab.ip("host-a", "link set wire mtu 1400")
    assert eventually(lambda: guests_mtu() == 1330)


@both_wires
@both_versions
def test_nat_to_an_outside_namespace(lab, version):
    outside = with_outside(lab)[version]
    shared, own = {4: ("198.51.100.1", "198.51.100.2"), 6: ("2001:db8:e::1", "2001:db8:e::2")}[
        version
    ]
    lab.change("a", f"add snat guest-a {shared} ports 5000-5009")
    client, server = lab.connection(outside, target="outside")
    assert server.getpeername()[0] == shared
    assert 5000 <= server.getpeername()[1] <= 5009
    transfer(client, server)
    transfer(server, client)
    lab.run("guest-a", "ping", "-c3", "-A", outside).clean()

    sender, closed = lab.datagrams(outside, target="outside")
    closed.close()
    sender.send(b"anyone?")
    with pytest.raises(ConnectionRefusedError):
        sender.recv(1)

    lab.change("a", f"add floating guest-a {own}", "add rule guest-a in 1 allow proto tcp")
    client, server = lab.connection(A[version], "outside", "guest-a", via=own)
    transfer(client, server)
    transfer(server, client)


def test_no_packet_meets_the_old_rules_once_a_change_has_returned(lab):
    sender, receiver = lab.datagrams()
    numbers, is_done = itertools.count(), threading.Event()

    def flood():
        while not is_done.wait(0.0001):
            sender.send(b"%d" % next(numbers))

    def arrived():
        receiver.settimeout(0)
        with contextlib.suppress(BlockingIOError):
            while True:
                yield int(receiver.recv(100))

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        for side, rule in (("a", "out 1 deny"), ("b", "in 1 deny")) * 2:
            assert eventually(lambda: len(list(arrived())) > 1)
            lab.change(side, f"add rule guest-{side} {rule}")
            first_after = next(numbers)
            assert all(number < first_after for number in arrived())
            if not is_silent(receiver):
                assert all(number < first_after for number in arrived())
            lab.change(side, f"remove rule guest-{side} {rule}")
    finally:
        is_done.set()
        thread.join()


def test_firewall_change_in_mid_stream(lab):
    doomed, spared = lab.connection(), lab.connection()
    transfer(*doomed)
    rule = f"rule guest-b in 1 deny proto tcp dst-port {doomed[1].getsockname()[1]}"
    lab.change("b", f"add {rule}")
    doomed[0].send(b"late")
    transfer(*spared)
    assert is_silent(doomed[1])
    lab.change("b", f"remove {rule}")
    assert doomed[1].recv(4) == b"late"


def test_networks_with_the_same_addresses_stay_apart(lab):
    for side, number, other, other_number in (("a", 11, "b", 12), ("b", 12, "a", 11)):
        there = f"map=192.0.2.{other_number} host fd00::{other} mac 02:00:00:00:00:{other_number}"
        lab.net(side, "add", "network", "red", "vni=200", there).succeeded()
        lab.add_guest(
            side, f"red-{side}", number, [f"192.0.2.{number}/24"], "network=red", "rule=in 1 allow"
        )
    pairs = {"lab": lab.datagrams(port=7), "red": lab.datagrams(B[4], "red-a", "red-b", port=7)}
    for _ in range(3):
        for name, (sender, receiver) in pairs.items():
            sender.send(name.encode())
            assert receiver.recv(9) == name.encode()
    lab.change("b", "remove port red-b")
    pairs["red"][0].send(b"red")
    assert all(is_silent(receiver) for _, receiver in pairs.values())


def test_guests_of_one_host_are_looped_back(lab):
    lab.add_guest("a", "third", 13, ["192.0.2.13/24"], "network=lab", "rule=in 1 allow proto tcp")
    client, server = lab.connection("192.0.2.13", target="third")
    transfer(client, server)
    transfer(server, client)
    assert lab.counters("a", "in", "third")["kernel-hits"] > 10
    assert lab.counters("b", "in")["packets"] == 0


def open_tap(lab, role, name):
    """As a hypervisor does, with a virtio header and offloads."""
    set_device, set_offloads, tap_with_header, large_sends = 0x400454CA, 0x400454D0, 0x5002, 7
    with lab.inside(role):
        tap = os.open("/dev/net/tun", os.O_RDWR)
    lab.callback(os.close, tap)
    fcntl.ioctl(tap, set_device, struct.pack("16sH22x", name.encode(), tap_with_header))
    fcntl.ioctl(tap, set_offloads, large_sends)
    return tap


@pytest.mark.parametrize("fastpath", [pytest.param("on", marks=pytest.mark.guest), "off"])
def test_checksum_offload_cannot_change_a_port_behind_the_firewall(lab, fastpath):
    lab.change("a", "add rule guest-a out 1 deny not dst-port 7", f"set fastpath host {fastpath}")
    lab.run("host-a", "ethtool", "-K", "wire", "tx", "off").succeeded()
    sender, receiver = lab.datagrams(port=7)
    guest, wire = lab.raw("guest-a", "eth0"), lab.raw("host-b", "wire")
    sender.send(b"marked")
    receiver.recv(9)
    while not (frame := guest.recv(999)).endswith(b"marked"):
        pass
    sol_packet, with_virtio_header, needs_checksum, udp_start = 263, 15, 1, 34
    guest.setsockopt(sol_packet, with_virtio_header, 1)
    for checksum_offset, text in ((2, b"forged"), (6, b"honest")):
        header = struct.pack("BBHHHH", needs_checksum, 0, 0, 0, udp_start, checksum_offset)
        guest.send(header + frame.replace(b"marked", text))
    while not (seen := wire.recv(999)).endswith(b"honest"):
        assert not seen.endswith(b"forged")
    assert eventually(lambda: lab.counters("a", "out").get("drop-firewall") == 1)
    assert lab.counters("a", "out")["kernel-hits"] == (fastpath == "on")


@both_wires
def test_virtual_machine_on_a_tap(lab):
    mac = "02:00:00:00:00:13"
    lab.change("a", f"add port vm network=lab tap=vm0 mac={mac} ipv4=192.0.2.13/24")
    lab.change("b", f"add map lab 192.0.2.13 host fd00::a mac {mac}")
    lab.add_namespace("vm")
    taps = [open_tap(lab, "host-a", "vm0"), open_tap(lab, "vm", "eth0")]
    lab.ip("vm", f"link set eth0 address {mac} up\naddress add 192.0.2.13/24 dev eth0")
    is_done, sizes = threading.Event(), [set(), set()]

    def be_the_network_card():
        while not is_done.is_set():
            for tap in select.select(taps, [], [], 0.05)[0]:
                side = taps.index(tap)
                sizes[side].add(os.write(taps[1 - side], os.read(tap, 1 << 17)))

    thread = threading.Thread(target=be_the_network_card)
    thread.start()
    try:
        client, server = lab.connection(source="vm")
        transfer(client, server)
        transfer(server, client)
    finally:
        is_done.set()
        thread.join()
    assert max(sizes[1]) > 2000
    assert lab.counters("a", "out", "vm")["kernel-hits"] > 10


def test_tshark_decodes_the_wire_cleanly(lab, tmp_path):
    # Without offloads, the checksums in the capture are whole.
    for guest in ("guest-a", "guest-b"):
        lab.run(guest, "ethtool", "-K", "eth0", "tx", "off").succeeded()
    lab.run("host-a", "ethtool", "-K", "wire", "gro", "off").succeeded()
    with lab.capture("a", tmp_path / "pcap", "network", "guest-a"):
        for address in B.values():
            lab.run("guest-a", "ping", "-c2", "-A", address).clean()
            transfer(*lab.connection(address), 5000)
    fields = ["frame.protocols", "geneve.vni", "tcp.checksum.status", "_ws.expert.message"]
    options = [
        "-o",
        "tcp.check_checksum:TRUE",
        "-o",
        "ip.check_checksum:TRUE",
        "-o",
        "tcp.analyze_sequence_numbers:FALSE",
        "-o",
        "udp.ignore_ipv6_zero_checksum:TRUE",
    ]
    out = (
        run(
            "tshark",
            "-r",
            tmp_path / "pcap",
            *options,
            "-Tfields",
            *(f"-e{field}" for field in fields),
        )
        .succeeded()
        .out
    )
    rows = [line.split("\t") for line in out.splitlines()]
    tunnel = "eth:ethertype:ipv6:udp:geneve:eth:ethertype:"
    inner = {":".join(row[0].removeprefix(tunnel).split(":")[:2]) for row in rows}
    assert inner == {"ip:icmp", "ip:tcp", "ipv6:icmpv6", "ipv6:tcp"}
    assert {row[1] for row in rows} == {"0x000064"}
    assert {row[2] for row in rows} == {"", "1"}
    assert [
        row[3] for row in rows if row[3] and not row[3].startswith("Connection establish")
    ] == []


def resident_kib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])


def test_flood_of_new_flows_harms_no_other_port(lab):
    lab.add_guest("a", "noisy", 13, ["192.0.2.13/24"], "network=lab", "max-flows=500")
    sender, receiver = lab.datagrams()
    sender.send(b"first")
    asker = receiver.recvfrom(9)[1]
    lab.change("a", "remove rule guest-a in 1000")
    flooder = lab.socket("noisy", socket.AF_INET, socket.SOCK_DGRAM)

    def flood(ports):
        for port in ports:
            flooder.sendto(b"", (B[4], port))
        return resident_kib(lab.engine("a"))

    flood(range(1, 1000))
    assert eventually(
        lambda: flood(range(1, 1000)) and lab.counters("a", None, "noisy")["flows"] == 500
    )
    before = flood([])
    assert flood(range(1, 60000)) - before < 500
    assert lab.counters("a", None, "noisy")["flows-evicted"] > 1000
    receiver.sendto(b"answer", asker)
    assert sender.recv(9) == b"answer"


def test_killed_engine_fails_closed_and_a_restart_brings_traffic_back(lab):
    known = lab.connection()
    transfer(*known)
    lab.stop_engine("b", signal.SIGKILL)
    transfer(*known)
    inward, outward = lab.datagrams(), lab.datagrams(A[4], "guest-b", "guest-a")
    lab.ip("host-b", "address add 192.0.2.1/24 dev guest-b")
    to_host = lab.datagrams("192.0.2.1", "guest-b", "host-b")
    for sender, receiver in (inward, outward, to_host):
        sender.send(b"new")
        assert is_silent(receiver)

    lab.start_engine("b")
    transfer(*known)
    for sender, receiver in (inward, outward):
        sender.send(b"again")
        assert receiver.recv(9) == b"again"


def test_stopped_engine_leaves_its_guests_cut_off(lab):
    sender, receiver = lab.datagrams(A[4], "guest-b", "guest-a")
    sender.send(b"first")
    assert receiver.recv(9) == b"first"
    lab.stop_engine("b")
    sender.send(b"second")
    assert is_silent(receiver)


def test_packets_for_an_underlay_that_is_down_are_counted(lab):
    sender, receiver = lab.datagrams()
    sender.send(b"before")
    assert receiver.recv(9) == b"before"
    lab.ip("host-a", "link set wire down")
    lab.change("a", "reload")  # returns once the engine has seen the devices as they are
    sender.send(b"lost")
    assert eventually(lambda: lab.counters("a", "out").get("drop-send-failed") == 1)
    lab.ip("host-a", "link set wire up\naddress add fd00::a/64 dev wire nodad")
    assert eventually(lambda: sender.send(b"after") and not is_silent(receiver))
    assert receiver.recv(9) == b"after"


def test_container_may_be_made_again(lab):
    other_end = f"name eth0 address 02:00:00:00:00:11 netns {lab.space('guest-a')}"
    lab.ip("host-a", f"link delete guest-a\nlink add guest-a type veth peer {other_end}")
    lab.set_addresses("guest-a", [f"{A[4]}/24"])
    transfer(*lab.connection())
