"""The tcp, udp and ip providers. One run traces every scene, and each test reads its own part."""

import ctypes
import errno
import os
import socket
import struct
from types import SimpleNamespace

import pytest

from harness import IN_GUEST, PATIENCE_S, eventually, tracing
from network import LOOPBACK_MTU, configure, port_of, private_network

pytestmark = [pytest.mark.any_thread, pytest.mark.guest, pytest.mark.parametrize("version", [4, 6])]

FIN, SYN, RST, PUSH, ACK = 1, 2, 4, 8, 16
CHAT, CLOSED, UNANSWERED, MAPPED, ITSELF, LOSSY, ORPHAN = range(7001, 7008)
FIN_WAIT_2, CLOSE = 5, 7
DATAGRAMS, FRAGMENTS, OPTIONS, STACKED = range(7011, 7015)
REQUESTS = [100, 200, 300]
REPLY = 50
REFUSALS = 3
SIZES = [0, 1, 999]
LARGE = 4000
TOS, HOPS = 0x28, 33
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27
EXPERIMENTAL_PROTOCOL = 253


def members(argument, prefix, numbers, strings=""):
    fields = {name: ("%u", f"args[{argument}]->{prefix}{name}") for name in numbers.split()}
    return fields | {name: ("%s", f"args[{argument}]->{prefix}{name}") for name in strings.split()}


def state(argument):
    return ("%s", f"tcp_state_string[args[{argument}]->tcps_state]")


SOCKET = members(1, "cs_", "addr cid pid zoneid")
PACKET = SOCKET | members(0, "", "pkt_addr") | members(2, "ip_", "ver plength", "saddr daddr")
CONNECTION = members(3, "tcps_", "lport rport active", "laddr raddr") | {"state": state(3)}
SEGMENT = members(4, "tcp_", "sport dport seq ack offset flags window urgent")
NUMBERS = "local iss irs suna snxt rack rnxt swnd snd_ws rwnd rcv_ws cwnd cwnd_ssthresh sack_fack"
DETAILS = members(3, "tcps_", NUMBERS + " sack_snxt rto rtt rtt_sd mss retransmit")
IPV4 = "ipv4_ver ipv4_ihl ipv4_tos ipv4_length ipv4_ident ipv4_flags ipv4_offset ipv4_ttl "
IPV4 += "ipv4_protocol ipv4_checksum ipv4_src ipv4_dst"
IPV6 = "ipv6_ver ipv6_tclass ipv6_flow ipv6_plen ipv6_nexthdr ipv6_hlim"


def clause(probes, predicate, fields):
    layout = " ".join(f"{name}={conversion}" for name, (conversion, _) in fields.items())
    values = ", ".join(value for _, value in fields.values())
    action = f'printf("probe=%s:%s {layout}\\n", probeprov, probename, {values})'
    return f"{probes} /{predicate}/ {{ {action}; }}"


def program(network):
    def ours(address):
        prefixes = network.ipv4_prefix, network.ipv6_prefix
        return " || ".join(f'index({address}, "{prefix}") == 0' for prefix in prefixes)

    segments = "tcp:::send, tcp:::receive, tcp:::connect-*, tcp:::accept-*"
    connection = ours("args[3]->tcps_laddr")
    raw_header = {
        "tcps_addr": ("%u", "args[3]->tcps_addr"),
        "raw_port": ("%u", "ntohs(args[4]->tcp_hdr->source)"),
        "checksum": ("%u", "args[4]->tcp_checksum == ntohs(args[4]->tcp_hdr->check)"),
    }
    datagram = members(4, "udp_", "sport dport length checksum")
    datagram |= members(3, "", "udps_addr") | members(3, "udps_", "lport rport", "laddr raddr")
    datagram["raw_port"] = ("%u", "ntohs(args[4]->udp_hdr->source)")
    headers = members(3, "", "if_local if_addr", "if_name")
    headers |= members(4, "", IPV4, "ipv4_protostr ipv4_saddr ipv4_daddr")
    headers |= members(5, "", IPV6, "ipv6_nextstr ipv6_saddr ipv6_daddr")
    headers["raw_hops"] = ("%u", "args[4] ? args[4]->ipv4_hdr->ttl : args[5]->ipv6_hdr->hop_limit")
    for end in "src", "dst":
        headers[f"ipv6_{end}"] = ("%s", f'args[5] ? inet_ntoa6(args[5]->ipv6_{end}) : "-"')
    ends = {
        name: ("%s", f"xlate <conninfo_t> ((struct sock *)arg1).{name}")
        for name in ("ci_local", "ci_remote", "ci_protocol")
    }
    return "\n".join(
        [
            clause(
                "tcp:::state-change", connection, SOCKET | CONNECTION | ends | {"old": state(5)}
            ),
            clause(segments, connection, PACKET | CONNECTION | SEGMENT | raw_header),
            clause("tcp:::send", connection, CONNECTION | SEGMENT | DETAILS).replace(
                "probe=", "probe=detail-"
            ),
            clause("udp:::", ours("args[2]->ip_saddr"), PACKET | datagram),
            clause("ip:::", f"args[3]->if_ipstack == {network.inode}", PACKET | headers),
        ]
    )


def tcp_info(end):
    data = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)
    names = "state scales rto_us mss rtt_us deviation_us ssthresh cwnd retransmissions"
    return SimpleNamespace(
        **dict(zip(names.split(), struct.unpack("B5xBxI4xI48x4I16xI", data), strict=True))
    )


def await_state(end, number):
    assert eventually(lambda: tcp_info(end).state == number)


def chat(hosts):
    """The client closes first, and so enters TIME-WAIT."""
    with hosts.listener(CHAT) as listener, hosts.bound(hosts.client) as client:
        client.connect((hosts.server, CHAT))
        facts = SimpleNamespace(port=port_of(client))
        with listener.accept()[0] as server:
            for size in REQUESTS:
                facts.before_last = tcp_info(client)
                client.sendall(bytes(size))
                assert len(server.recv(size)) == size
                server.sendall(bytes(REPLY))
                assert len(client.recv(REPLY)) == REPLY
            client.shutdown(socket.SHUT_WR)
            await_state(client, FIN_WAIT_2)
            server.shutdown(socket.SHUT_WR)
            await_state(client, CLOSE)
            await_state(server, CLOSE)
    return facts


def refusals(hosts):
    """Its sockets have no port until they connect."""
    for _ in range(REFUSALS):
        with socket.socket(hosts.family) as client:
            assert client.connect_ex((hosts.server, CLOSED)) == errno.ECONNREFUSED


def unanswered(hosts):
    with hosts.bound(hosts.client) as client:
        client.setblocking(False)
        assert client.connect_ex((hosts.nowhere, UNANSWERED)) == errno.EINPROGRESS


def to_itself(hosts):
    with hosts.bound(hosts.client, ITSELF) as end:
        end.connect((hosts.client, ITSELF))


def orphan(hosts):
    """The server's socket is gone by the time that the client's FIN comes."""
    with hosts.listener(ORPHAN) as listener, hosts.bound(hosts.client) as client:
        client.connect((hosts.server, ORPHAN))
        with listener.accept()[0] as server:
            server.shutdown(socket.SHUT_WR)
            await_state(server, FIN_WAIT_2)


def lossy(hosts):
    """The server drops everything until the client has sent its data again."""
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    with hosts.listener(LOSSY) as listener, hosts.bound(hosts.client) as client:
        client.connect((hosts.server, LOSSY))
        with listener.accept()[0] as server:
            server.setsockopt(
                socket.SOL_SOCKET,
                SO_ATTACH_FILTER,
                struct.pack("HP", 1, ctypes.addressof(drop_all)),
            )
            client.sendall(b"again")
            assert eventually(lambda: tcp_info(client).retransmissions)
            server.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
            assert server.recv(5) == b"again"
            return tcp_info(client).retransmissions


def datagrams(hosts, port, sizes, *options):
    kind = socket.SOCK_DGRAM
    with (
        hosts.bound(hosts.server, port, kind) as server,
        hosts.bound(hosts.client, port + 100, kind) as client,
    ):
        for option in options:
            client.setsockopt(*option)
        for size in sizes:
            client.sendto(bytes(size), (hosts.server, port))
            assert len(server.recv(LARGE)) == size


def raw_packet(hosts):
    """Gives the packet as the device carried it."""
    with socket.socket(hosts.family, socket.SOCK_RAW, EXPERIMENTAL_PROTOCOL) as end:
        end.settimeout(PATIENCE_S)
        end.bind((hosts.server, 0))
        if hosts.version == 4:
            end.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, TOS)
            end.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, HOPS)
        else:
            end.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, TOS)
            end.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, HOPS)
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap:
            tap.settimeout(PATIENCE_S)
            tap.bind(("lo", 0x0800 if hosts.version == 4 else 0x86DD))
            end.sendto(bytes(77), (hosts.client, 0))
            while (packet := tap.recv(LARGE))[
                9 if hosts.version == 4 else 6
            ] != EXPERIMENTAL_PROTOCOL:
                pass
            return packet


def through_a_bridge(hosts):
    configure(f"""
        route replace {hosts.nowhere} dev bridge
        neighbour add {hosts.nowhere} lladdr 02:00:00:00:00:09 dev bridge""")
    with hosts.bound(hosts.client, STACKED, socket.SOCK_DGRAM) as client:
        client.sendto(bytes(STACKED % 1000), (hosts.nowhere, STACKED))


def mapped(hosts):
    with socket.socket(socket.AF_INET6) as listener, socket.socket(socket.AF_INET6) as client:
        listener.bind((f"::ffff:{hosts.server}", MAPPED))
        listener.listen(1)
        client.bind((f"::ffff:{hosts.client}", 0))
        client.connect((f"::ffff:{hosts.server}", MAPPED))
        listener.accept()[0].close()


def play(hosts):
    scene = SimpleNamespace(hosts=hosts, chat=chat(hosts), retransmissions=lossy(hosts))
    refusals(hosts)
    unanswered(hosts)
    to_itself(hosts)
    orphan(hosts)
    datagrams(hosts, DATAGRAMS, SIZES)
    datagrams(hosts, FRAGMENTS, [LARGE])
    if hosts.version == 4:
        mapped(hosts)
        datagrams(hosts, OPTIONS, [5], (socket.IPPROTO_IP, socket.IP_OPTIONS, bytes([1] * 8)))
    else:
        padding = bytes([0, 0, 1, 4, 0, 0, 0, 0])
        datagrams(hosts, OPTIONS, [5], (socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, padding))
    scene.raw_packet = raw_packet(hosts)
    through_a_bridge(hosts)
    return scene


def parse(line):
    pairs = (word.split("=") for word in line.split())
    return SimpleNamespace(**{name: int(text) if text.isdigit() else text for name, text in pairs})


@pytest.fixture(scope="module")
def scenes():
    with private_network() as network:
        configure("""
            link add bridge type bridge
            link add port type veth peer name outside
            link set port master bridge up
            link set outside up
            link set bridge up""")
        with tracing(program(network)) as tracer:
            played = {version: play(network.hosts(version)) for version in (4, 6)}
            result = tracer.stop().succeeded()
    events = [parse(line) for line in result.out.splitlines() if line]
    for scene in played.values():
        scene.complaints = result.complaints
        addresses = {scene.hosts.client, scene.hosts.server}
        scene.events = [
            e for e in events if addresses & {vars(e).get(n) for n in ("laddr", "saddr")}
        ]
    return played


@pytest.fixture
def scene(scenes, version):
    return scenes[version]


def fired(scene, probe, **wanted):
    events = (event for event in scene.events if event.probe == probe)
    return [event for event in events if wanted.items() <= vars(event).items()]


def check(event, **expected):
    assert {name: getattr(event, name) for name in expected} == expected


def changes(scene, **wanted):
    events = fired(scene, "tcp:state-change", **wanted)
    return [(e.old.removeprefix("state-"), e.state.removeprefix("state-")) for e in events]


def path(*states):
    return list(zip(states, states[1:], strict=False))


def data_lengths(events):
    return [event.plength - event.offset for event in events if event.plength > event.offset]


def test_nothing_is_lost_in_silence(scene):
    """Without function probes, tcp:::receive says which segments it misses."""
    others = [line for line in scene.complaints if "receive goes without segments" not in line]
    assert (scene.complaints if IN_GUEST else others) == []


def test_state_changes(scene):
    assert changes(scene, lport=CHAT, cid=fired(scene, "tcp:state-change", lport=CHAT)[0].cid) == (
        path("closed", "listen", "closed")
    )
    (accepted,) = fired(scene, "tcp:accept-established", lport=CHAT)
    assert changes(scene, lport=CHAT, cid=accepted.cid) == path(
        "listen", "syn-received", "established", "close-wait", "last-ack", "closed"
    )
    assert changes(scene, rport=CHAT) == path(
        "closed", "syn-sent", "established", "fin-wait1", "fin-wait2", "time-wait", "closed"
    )
    hosts = scene.hosts
    for event in fired(scene, "tcp:state-change", rport=CHAT):
        check(event, laddr=hosts.client, raddr=hosts.server, lport=scene.chat.port, active=1)
        check(event, ci_local=hosts.client, ci_remote=hosts.server, pid=os.getpid(), zoneid=0)
        check(event, ci_protocol=f"ipv{hosts.version}", addr=event.cid)


def test_handshake(scene, version):
    client, server, port = scene.hosts.client, scene.hosts.server, scene.chat.port
    (request,) = fired(scene, "tcp:connect-request", rport=CHAT)
    (connected,) = fired(scene, "tcp:connect-established", rport=CHAT)
    (accepted,) = fired(scene, "tcp:accept-established", lport=CHAT)
    (answer,) = fired(scene, "tcp:send", sport=CHAT, flags=SYN | ACK)
    outward = {"saddr": client, "daddr": server, "sport": port, "dport": CHAT, "raw_port": port}
    inward = {"saddr": server, "daddr": client, "sport": CHAT, "dport": port, "raw_port": CHAT}
    check(request, **outward, flags=SYN, ack=0, state="state-syn-sent", lport=port, active=1)
    check(answer, **inward, state="state-syn-received", lport=CHAT, rport=port, raddr=client)
    check(connected, **inward, flags=SYN | ACK, state="state-established", cid=request.cid)
    check(connected, seq=answer.seq, ack=answer.ack, window=answer.window)
    last = fired(scene, "tcp:send", dport=CHAT, flags=ACK)[0]
    check(accepted, **outward, flags=ACK, seq=last.seq, ack=last.ack, window=last.window)
    check(accepted, state="state-established", laddr=server, raddr=client, rport=port, active=0)
    for event in request, connected, accepted:
        check(event, ver=version, plength=event.offset, pid=os.getpid(), tcps_addr=event.cid)
        check(event, urgent=0, checksum=1)
    assert accepted.cid != connected.cid
    assert request.pkt_addr


def test_refusals(scene):
    requests = fired(scene, "tcp:connect-request", rport=CLOSED)
    sent = fired(scene, "tcp:accept-refused", lport=CLOSED)
    received = fired(scene, "tcp:connect-refused", rport=CLOSED)
    assert len(requests) == REFUSALS
    for request, *resets in zip(requests, sent, received, strict=True):
        assert request.lport == request.sport != 0
        for reset in resets:
            check(reset, flags=RST | ACK, sport=CLOSED, dport=request.sport, plength=20)
            check(reset, saddr=scene.hosts.server, daddr=request.saddr, seq=0)
            check(reset, ack=(request.seq + 1) % 2**32)
        check(resets[0], cid=0, state="state-closed", rport=request.sport)
        check(resets[1], cid=request.cid, state="state-syn-sent")
    assert len(fired(scene, "tcp:send", sport=CLOSED)) == REFUSALS
    assert len(fired(scene, "tcp:receive", dport=CLOSED, flags=SYN, cid=0)) == REFUSALS
    assert changes(scene, rport=CLOSED) == path("closed", "syn-sent", "closed") * REFUSALS
    assert len(fired(scene, "tcp:connect-refused")) == REFUSALS


def test_request_that_never_reaches_a_device(scene):
    (request,) = fired(scene, "tcp:connect-request", rport=UNANSWERED)
    check(request, flags=SYN, saddr=scene.hosts.client, daddr=scene.hosts.nowhere, dport=UNANSWERED)
    assert fired(scene, "tcp:send", dport=UNANSWERED) == []


def test_simultaneous_open_is_a_connect(scene):
    assert len(fired(scene, "tcp:connect-request", lport=ITSELF)) == 1
    assert len(fired(scene, "tcp:connect-established", lport=ITSELF)) == 1
    assert fired(scene, "tcp:accept-established", lport=ITSELF) == []


def test_ipv6_socket_with_mapped_addresses_is_ipv4(scene, version):
    events = fired(scene, "tcp:accept-established", lport=MAPPED)
    seen = [(event.ver, event.laddr, event.saddr) for event in events]
    assert seen == ([(4, scene.hosts.server, scene.hosts.client)] if version == 4 else [])


def test_data_segments(scene):
    for probe in "tcp:send", "tcp:receive":
        assert data_lengths(fired(scene, probe, dport=CHAT)) == REQUESTS
        assert data_lengths(fired(scene, probe, sport=CHAT)) == [REPLY] * len(REQUESTS)
        for event in fired(scene, probe, dport=CHAT, flags=PUSH | ACK):
            check(event, saddr=scene.hosts.client, daddr=scene.hosts.server, pid=os.getpid())
            check(event, sport=scene.chat.port, state="state-established")
            assert (event.lport if probe == "tcp:receive" else event.rport) == CHAT
    assert len(fired(scene, "tcp:send", dport=CHAT, flags=FIN | ACK)) == 1


@pytest.mark.guest_only
def test_every_segment_that_is_sent_is_received(scene):
    def segments(probe, **wanted):
        events = fired(scene, probe, **wanted)
        return sorted((e.flags, e.seq, e.ack, e.plength, e.saddr) for e in events)

    for end in "sport", "dport":
        for port in CHAT, CLOSED:
            assert segments("tcp:receive", **{end: port}) == segments("tcp:send", **{end: port})
    (syn,) = fired(scene, "tcp:receive", dport=CHAT, flags=SYN)
    check(syn, state="state-listen", rport=scene.chat.port, raddr=scene.hosts.client)
    (last,) = fired(scene, "tcp:receive", lport=ORPHAN, flags=FIN | ACK)
    check(last, state="state-fin-wait2", raddr=scene.hosts.client)


def test_connection_details(scene):
    (syn,) = fired(scene, "tcp:send", dport=CHAT, flags=SYN)
    (answer,) = fired(scene, "tcp:send", sport=CHAT, flags=SYN | ACK)
    *_, request = fired(scene, "detail-tcp:send", dport=CHAT, flags=PUSH | ACK, retransmit=0)
    *_, reply = fired(scene, "detail-tcp:send", sport=CHAT, flags=PUSH | ACK, retransmit=0)
    check(request, iss=syn.seq, irs=answer.seq, local=1, active=1)
    check(reply, iss=answer.seq, irs=syn.seq, local=1, active=0)
    assert (request.seq - request.iss) % 2**32 == 1 + sum(REQUESTS[:-1])
    for event in request, reply:
        check(event, suna=event.seq, snxt=event.seq, rnxt=event.ack, rack=event.ack)
        check(event, sack_fack=event.suna, sack_snxt=event.suna, rwnd=event.window << event.rcv_ws)

    info = scene.chat.before_last
    check(request, snd_ws=info.scales & 15, rcv_ws=info.scales >> 4, mss=info.mss)
    check(
        request, cwnd=info.cwnd * info.mss, cwnd_ssthresh=min(info.ssthresh * info.mss, 2**32 - 1)
    )
    check(request, rto=info.rto_us // 1000, rtt=info.rtt_us // 1000)
    check(request, rtt_sd=info.deviation_us // 1000)
    assert request.swnd in {e.rwnd for e in fired(scene, "detail-tcp:send", sport=CHAT)}


def test_retransmissions(scene):
    events = fired(scene, "detail-tcp:send", dport=LOSSY, flags=PUSH | ACK)
    assert [event.retransmit for event in events] == [0] + [1] * scene.retransmissions


@pytest.mark.parametrize(
    ("port", "sizes"), [(DATAGRAMS, SIZES), (FRAGMENTS, [LARGE]), (OPTIONS, [5])]
)
def test_datagrams(scene, version, port, sizes):
    client, server, source = scene.hosts.client, scene.hosts.server, port + 100
    sent, received = (fired(scene, probe, dport=port) for probe in ("udp:send", "udp:receive"))
    for size, out, into in zip(sizes, sent, received, strict=True):
        for event in out, into:
            check(event, ver=version, saddr=client, daddr=server, sport=source, raw_port=source)
            check(event, length=size + 8, plength=size + 8, udps_addr=event.cid)
        check(out, laddr=client, lport=source, raddr=server, rport=port, pid=os.getpid())
        check(into, laddr=server, lport=port, raddr=client, rport=source, checksum=out.checksum)
        assert out.cid not in (0, into.cid)
        assert into.cid or not IN_GUEST


@pytest.mark.parametrize("probe", ["ip:send", "ip:receive"])
def test_ip_header(scene, version, probe):
    source, destination, packet = scene.hosts.server, scene.hosts.client, scene.raw_packet
    (event,) = fired(scene, probe, raw_hops=HOPS)
    check(event, ver=version, plength=77, saddr=source, daddr=destination, if_name="lo", if_local=1)
    assert event.if_addr
    assert event.pkt_addr
    assert bool(event.cid) == (probe == "ip:send")
    if version == 4:
        ident, fragment, checksum = struct.unpack_from("!4xHH2xH", packet)
        numbers = struct.unpack_from("=II", packet, 12)
        check(event, ipv4_ver=4, ipv4_ihl=20, ipv4_tos=TOS, ipv4_length=97, ipv4_ident=ident)
        check(
            event, ipv4_flags=fragment >> 13, ipv4_offset=0, ipv4_ttl=HOPS, ipv4_checksum=checksum
        )
        check(event, ipv4_protocol=EXPERIMENTAL_PROTOCOL, ipv4_protostr=EXPERIMENTAL_PROTOCOL)
        check(event, ipv4_saddr=source, ipv4_daddr=destination, ipv6_ver=0, ipv6_saddr="<null>")
        check(event, ipv4_src=numbers[0], ipv4_dst=numbers[1])
    else:
        flow = int.from_bytes(packet[:4]) & 0xFFFFF
        check(event, ipv6_ver=6, ipv6_tclass=TOS, ipv6_flow=flow, ipv6_plen=77, ipv6_hlim=HOPS)
        check(event, ipv6_nexthdr=EXPERIMENTAL_PROTOCOL, ipv6_nextstr=EXPERIMENTAL_PROTOCOL)
        check(event, ipv6_saddr=source, ipv6_daddr=destination, ipv4_ver=0, ipv4_saddr="<null>")
        check(event, ipv6_src=source, ipv6_dst=destination)


@pytest.mark.parametrize("probe", ["ip:send", "ip:receive"])
def test_ip_packets(scene, version, probe):
    carrying = {"ipv4_protostr" if version == 4 else "ipv6_nextstr": "UDP"}
    events = fired(scene, probe, if_name="lo", **carrying)
    assert [event.plength for event in events[: len(SIZES)]] == [size + 8 for size in SIZES]
    if version == 4:
        room = LOOPBACK_MTU - 20
        pieces = [(e.ipv4_offset, e.ipv4_flags, e.plength) for e in events[len(SIZES) : -1]]
        assert pieces == [(0, 1, room), (room, 1, room), (2 * room, 0, LARGE + 8 - 2 * room)]
        check(events[-1], ipv4_ihl=28, plength=13)
    else:
        pieces = fired(scene, probe, ipv6_nexthdr=socket.IPPROTO_FRAGMENT)
        assert [sum(event.plength - 8 for event in pieces), len(pieces)] == [LARGE + 8, 3]


def test_packet_through_a_bridge_fires_once(scene):
    (packet,) = fired(scene, "ip:send", daddr=scene.hosts.nowhere, plength=STACKED % 1000 + 8)
    check(packet, if_name="bridge", if_local=0)
    assert len(fired(scene, "udp:send", dport=STACKED)) == 1
    assert fired(scene, "udp:receive", dport=STACKED) == []
