"""The provider `unstir`, in user space and in the tc program."""

import contextlib
import signal
import socket

import pytest

from harness import BUILD, DTRACE, ROOT, Process, dtrace, eventually, run, tracing
from lab import A, B, frames_in, transfer, with_outside

MILLION = BUILD / "tests/programs/net_million"


def watching(lab, side, program, *options):
    return tracing(program.replace("unstir:", f"unstir{lab.engine(side)}:"), *options)


def totals(text):
    """Lines of words that end with a number."""
    rows = [line.split() for line in text.splitlines() if line.strip()]
    return {" ".join(row[:-1]): int(row[-1]) for row in rows}


def bounce(sender, receiver, count):
    for number in range(count):
        sender.send(b"%d" % number)
        receiver.sendto(*receiver.recvfrom(9))
        assert sender.recv(9) == b"%d" % number


@pytest.mark.parametrize(("fastpath", "path"), [("on", "KERNEL"), ("off", "UFT")])
def test_each_packet_fires_once_on_its_own_path(lab, fastpath, path):
    lab.change("a", f"set fastpath host {fastpath}")
    program = f"""
        unstir:::port-process-entry, unstir:::uft-hit, unstir:::port-process-return
        /args[2]->dst_port == 7 || args[2]->src_port == 7/ {{ @[probename] = count(); }}
        unstir:::port-process-return /args[8] == UNSTIR_PATH_{path}/ {{ @["path"] = count(); }}"""
    with watching(lab, "a", program) as tracer:
        bounce(*lab.datagrams(port=7), 500)
        fired = totals(tracer.stop().clean().out)
    assert fired == {
        "port-process-entry": 1000,
        "port-process-return": 1000,
        "uft-hit": 998,
        "path": 998,
    }
    hits = "kernel-hits" if fastpath == "on" else "user-hits"
    assert [lab.counters("a", direction)[hits] for direction in ("in", "out")] == [499, 499]


def test_hits_of_a_stream_are_all_counted_by_several_tracers(lab):
    program = "unstir:::uft-hit /args[0] == UNSTIR_IN/ { @ = count(); }"
    with watching(lab, "b", program) as first, watching(lab, "b", program) as second:
        transfer(*lab.connection(), 32 << 20)
        lab.ip("host-a", "link set wire down")
        counts = [int(tracer.stop().clean().out) for tracer in (first, second)]
    counters = lab.counters("b", "in")
    assert counts == [counters["kernel-hits"] + counters["user-hits"]] * 2


def test_clause_runs_on_the_packets_cpu(lab):
    sender, receiver = lab.datagrams()
    bounce(sender, receiver, 1)
    with watching(
        lab, "a", "unstir:::uft-hit /args[0] == UNSTIR_OUT/ { @[execname] = count(); }"
    ) as tracer:
        lab.run("guest-a", "ping", "-c4", "-A", B[4]).clean()
        assert totals(tracer.stop().clean().out) == {"ping": 3}


def test_both_paths_give_the_same_arguments(lab):
    outside = with_outside(lab)[4]
    lab.change("a", "add ephemeral guest-a 198.51.100.2")
    sender, receiver = lab.datagrams(outside, target="outside", port=7)
    bounce(sender, receiver, 1)
    program = r"""unstir:::port-process-return
        /args[7] == UNSTIR_PASS && args[0] == UNSTIR_OUT/ {
            printf("%s %s>%s %d %d/%d %d %s %d\n", args[1], inet_ntop(AF_INET, args[2]->src),
                inet_ntop(AF_INET, args[3]->src), args[3]->dst_port, args[5]->length,
                args[5]->header_length, args[6] == NULL, args[9], args[4]); }"""
    with watching(lab, "a", program) as tracer:
        for fastpath in ("on", "off"):
            lab.change("a", f"set fastpath host {fastpath}")
            bounce(sender, receiver, 1)
        lines = tracer.stop().clean().out.strip().splitlines()
    epoch = lab.table("a", "ports")[0]["epoch"]
    assert lines == [f"guest-a {A[4]}>198.51.100.2 7 43/42 1 pass {epoch}"] * 2


def test_the_rarer_probes(lab):
    lab.add_guest("a", "third", 13, ["192.0.2.13/24"], "network=lab", "rule=in 1 allow")
    program = r"""
        unstir:::guest-loopback { printf("loop %s %s %d\n", args[2], args[3], args[1]->dst_port); }
        unstir:::uft-invalidate /args[0] == UNSTIR_OUT && args[1] == "guest-a"/
            { printf("stale %d\n", args[2]->dst_port); }
        unstir:::rule-deny /args[3]->dst_port == 7/ { printf("deny %s %s\n", args[0], args[1]); }
        unstir:::packet-drop /args[4] == UNSTIR_REASON_FIREWALL/ { printf("drop %s\n", args[5]); }
        unstir:::bad-packet { printf("bad %s %s %d\n", args[0], args[5], args[4]); }"""
    with watching(lab, "a", program) as tracer:
        sender, receiver = lab.datagrams("192.0.2.13", target="third", port=7)
        for _ in range(2):
            sender.send(b"x")
            receiver.recv(1)
        lab.change("a", "add rule guest-a out 1 deny")
        sender.send(b"x")
        lab.raw("guest-a", "eth0").send(bytes(12) + b"\x08\x00" + bytes(10))
        assert eventually(lambda: "drop-truncated" in lab.counters("a", "out"))
        lines = tracer.stop().clean().out.strip().splitlines()
    assert lines == [
        *["loop guest-a third 7"] * 2,
        "stale 7",
        "deny guest-a firewall",
        "drop firewall",
        "bad guest-a truncated 24",
    ]


def test_slow_tracer_loses_events_and_never_packets(lab):
    program = r'unstir:::uft-hit { printf("%d\n", args[3]); }'
    with watching(lab, "a", program, "-b", "16k") as tracer:
        tracer.popen.send_signal(signal.SIGSTOP)
        bounce(*lab.datagrams(), 3000)
        tracer.popen.send_signal(signal.SIGCONT)
        result = tracer.stop().succeeded()
    assert result.drops() > 0
    assert len(result.out.split()) + result.drops() == 5998


def test_killed_tracers_free_their_places(lab):
    ends = lab.datagrams()
    program = "unstir:::uft-hit { @ = count(); }"
    for _ in range(6):
        with watching(lab, "a", program):
            bounce(*ends, 2)
        bounce(*ends, 2)
    with watching(lab, "a", program) as tracer:
        bounce(*ends, 5)
        assert int(tracer.stop().clean().out) == 10
    assert lab.counters("a", "out")["kernel-hits"] == 28


def test_fault_in_a_clause_does_not_change_the_packets_fate(lab):
    with watching(lab, "a", "unstir:::uft-hit { trace(*(int *)8); }") as tracer:
        bounce(*lab.datagrams(), 3)
        assert "invalid address" in tracer.stop().succeeded().err
    assert lab.counters("a", "out")["kernel-hits"] == 2


@pytest.mark.parametrize("fastpath", ["on", "off"])
def test_same_packets_give_the_same_bytes_with_probes_on_and_off(lab, tmp_path, fastpath):
    lab.change_both(f"set fastpath host {fastpath}")
    lab.run("guest-a", "ethtool", "-K", "eth0", "tx", "off").succeeded()
    lab.run("host-b", "ethtool", "-K", "wire", "gro", "off").succeeded()
    with lab.capture(
        "a", tmp_path / "pcap", "guest", "guest-a", "tcp and ether src 02:00:00:00:00:11"
    ):
        for address in B.values():
            transfer(*lab.connection(address), 50_000)
    frames = frames_in(tmp_path / "pcap")
    assert len(frames) > 70
    lab.ip("guest-b", "address flush eth0")

    def replay():
        lab.change_both("clear")
        sender, receiver = lab.raw("guest-a", "eth0"), lab.raw("guest-b", "eth0")
        arrivals = (
            frame
            for frame in iter(lambda: receiver.recv(9000), None)
            if frame[:6] == b"\2\0\0\0\0\x12"
        )
        return [sender.send(frame) and next(arrivals) for frame in frames]

    off = replay()
    program = "unstir::: { @[probename] = count(); }"
    with watching(lab, "a", program), watching(lab, "b", program) as tracer:
        assert replay() == off
        assert totals(tracer.stop().clean().out)["uft-hit"] >= len(frames) - 4
    assert [frame[12:] for frame in off] == [frame[12:] for frame in frames]


def test_shipped_scripts(lab, script):
    """Each is held to this lab's engine. test_net_kernels.py runs one as it is."""
    lab.change("a", "add rule guest-a out 1 deny dst-port 9")
    with contextlib.ExitStack() as stack:
        tracers = {}
        for file in (ROOT / "tools/net").iterdir():
            text = file.read_text().replace("unstir*", f"unstir{lab.engine('a')}")
            tracers[file.stem] = stack.enter_context(
                Process(DTRACE, "-s", script(text, file.name), "guest-a")
            )
            assert tracers[file.stem].read_line().startswith("PORT")
        client, server = lab.connection()
        flow = f"6 {A[4]} {client.getsockname()[1]} {B[4]} {server.getsockname()[1]}"
        client.shutdown(socket.SHUT_WR)
        server.recv(1)
        denied, _ = lab.datagrams(B[6], port=9)
        denied.send(b"x")
        assert eventually(lambda: "drop-firewall" in lab.counters("a", "out"))
        shown = {
            name: [
                " ".join(line.split()) for line in tracer.stop().clean().out.strip().splitlines()
            ]
            for name, tracer in tracers.items()
        }
    refused = f"17 {A[6]} {denied.getsockname()[1]} {B[6]} 9"
    assert any(
        line.startswith(f"guest-a out {flow} 2 ") and line.endswith("kernel")
        for line in shown["uft-hit"]
    )
    assert {f"guest-a out {flow} 74 slow pass", f"guest-a out {flow} 66 kernel pass"} <= set(
        shown["port-process"]
    )
    assert [line.split()[2] for line in shown["layer-process"] if flow in line] == [
        "gateway",
        "firewall",
        "router",
        "nat",
        "overlay",
    ]
    assert {
        f"guest-a out firewall {refused} 1 deny dst-port 9",
        f"guest-a out firewall {flow} default",
    } <= set(shown["rule-match"])
    assert shown["tcp-flow-state"] == [
        f"guest-a {flow} {change}"
        for change in ("none syn-sent", "syn-sent established", "established fin-wait")
    ]
    assert {f"guest-a out {refused} 63 firewall", "1 firewall"} <= set(shown["drops"])


def assert_every_fate_and_no_allocation(counts):
    assert counts["before"] > 0
    assert counts["during"] == 0
    fates = "hits cut hairpins forgotten too-big firewall spoofed no-mapping truncated no-port"
    assert all(counts[fate] > 1000 for fate in fates.split())


@pytest.mark.unprivileged
def test_a_million_packets_allocate_nothing():
    assert_every_fate_and_no_allocation(totals(run(MILLION).clean().out))


def test_nor_do_they_allocate_or_format_with_every_probe_on():
    program = """
        pid$target:a.out:carry_packets:entry { inside = 1; }
        pid$target:a.out:carry_packets:return { inside = 0; }
        pid$target:libc:*printf*:entry, pid$target:libc:inet_ntop:entry,
        pid$target:libc:mmap*:entry, pid$target:libc:brk:entry
            { @[inside ? "calls-during" : "calls-before"] = count(); }
        unstir$target::: { @[probename] = count(); }"""
    counts = totals(dtrace("-qn", program, "-c", MILLION).clean().out)
    assert_every_fate_and_no_allocation(counts)
    assert counts["calls-before"] > 0
    assert "calls-during" not in counts
    assert counts["port-process-entry"] > 1_000_000
    assert counts["flow-expired"] > 0
