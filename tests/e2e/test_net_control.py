"""The commands of `unstir net`, and what is installed with it."""

import re
import signal
import socket

import pytest

from harness import BUILD, ENVIRONMENT, PATIENCE_S, ROOT, Process, eventually, run
from lab import UNSTIR, A, B, frames_in, is_silent, transfer

LISTS = ["ports", "layers", "rules", "flows", "uft", "tcp", "mappings", "counters"]


def delivers(lab):
    sender, receiver = lab.datagrams()
    sender.send(b"hello")
    return not is_silent(receiver)


def test_tables_and_json_agree(lab):
    transfer(*lab.connection(), 1000)
    for name in LISTS:
        heading, *lines = lab.net("a", name).clean().out.splitlines()
        rows = lab.table("a", name)
        assert heading.lower().split() == list(rows[0])
        assert lines[0].split()[:2] == [str(value) for value in rows[0].values()][:2]


def test_lists_show_a_connection_that_the_kernel_served(lab):
    client, server = lab.connection()
    transfer(client, server, 100_000)
    (row,) = lab.table("a", "tcp")
    assert (row["src_port"], row["dst"], row["state"]) == (
        client.getsockname()[1],
        B[4],
        "established",
    )
    assert row["bytes_out"] > 100_000 > row["bytes_in"] > 0
    assert [(row["layer"], row["opened"]) for row in lab.table("b", "flows")] == [
        ("firewall", "in")
    ]
    assert [row["hits"] for row in lab.table("b", "rules") if row["priority"] == 1000] == [1]
    assert [
        (row["layer"], row["default_in"], row["default_out"]) for row in lab.table("a", "layers")
    ] == [
        ("gateway", "deny", "deny"),
        ("firewall", "deny", "allow"),
        ("router", "allow-stateless", "deny"),
        ("nat", "allow-stateless", "allow-stateless"),
        ("overlay", "deny", "deny"),
    ]
    client.shutdown(socket.SHUT_WR)
    assert server.recv(1) == b""
    assert [lab.table(side, "tcp")[0]["state"] for side in "ab"] == ["fin-wait", "close-wait"]
    lab.change("b", "clear")
    assert lab.table("b", "uft") == []


def test_only_root_may_use_the_control_socket(lab):
    with UNSTIR.open() as program:
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        command = [*as_nobody, f"/proc/self/fd/{program.fileno()}", "net", "ports"]
        result = lab.run("host-a", *command, pass_fds=[program.fileno()])
    assert (result.status, result.out) == (1, "")
    assert "only root" in result.err


@pytest.mark.parametrize(
    ("breaks", "mends"),
    [
        ("add rule guest-a out 5 deny proto udp", "remove rule guest-a out 5"),
        ("add route guest-a 192.0.2.12/32 drop", "remove route guest-a 192.0.2.12/32"),
        ("remove map lab 192.0.2.12", "add map lab 192.0.2.12 host fd00::b mac 02:00:00:00:00:12"),
        ("remove port guest-a", "reload"),
        ("set vni lab 101", "set vni lab 100"),
    ],
)
def test_change_and_its_undoing(lab, breaks, mends):
    sender, receiver = lab.datagrams()
    for command, arrives in (("ports", True), (breaks, False), (mends, True)):
        lab.change("a", command)
        for _ in range(2):
            sender.send(command.encode())
            assert receiver.recv(99) == command.encode() if arrives else is_silent(receiver)


def test_reload_applies_whole_or_not_at_all(lab):
    file, before = lab.file("a", "conf"), lab.net("a", "config").out
    ports = "".join(
        f"[port p{n}]\nnetwork = lab\n{device}\nmac = 02:00:00:00:00:2{n}\nipv4 = 192.0.2.2{n}/24\n"
        for n, device in enumerate(["tap = made", "veth = absent"])
    )
    for mistake, cause in (("mtu = tiny\n", "tiny"), (ports, "absent")):
        file.write_text(f"{before}rule = out 1 deny\n{mistake}")
        result = lab.net("a", "reload")
        assert result.status == 1
        assert cause in result.err
        assert lab.net("a", "config").out == before
        assert "made" not in lab.ip("host-a", "link show")
        transfer(*lab.connection(), 10)
    file.write_text(f"{before}rule = out 1 deny\n")
    lab.change("a", "reload")
    assert not delivers(lab)


def test_explain_shows_each_rule_and_changes_nothing(lab):
    lab.change(
        "b", "add rule guest-b in 5 deny dst-port 23", "add rule guest-b in 4 allow proto udp"
    )

    def steps(*question):
        rows = lab.table("b", "explain", "guest-b", *question)
        return [
            (row["step"], row["detail"]) for row in rows if row["layer"] in ("firewall", "result")
        ]

    assert steps("in", "tcp", A[4], f"{B[4]}:23") == [
        ("no match", "4 allow proto udp"),
        ("match", "5 deny dst-port 23"),
        ("drop", "firewall"),
    ]
    assert steps("out", "udp", f"[{B[6]}]:1", f"[{A[6]}]:2")[-1] == (
        "pass",
        f"udp [{B[6]}]:1 > [{A[6]}]:2 to fd00::a",
    )
    assert steps("out", "icmp", B[4], "192.0.2.1") == [("hairpin", "answered")]
    assert steps("out", "udp", "0.0.0.0:68", "255.255.255.255:67") == [("hairpin", "answered")]
    assert "icmp6" in lab.net("b", "explain", "guest-b", "in", "icmp", A[6], B[6]).err
    assert lab.table("b", "uft") == []
    assert not any(row["hits"] for row in lab.table("b", "rules") if row["layer"] == "firewall")


def test_capture_of_each_side_with_a_filter(lab, tmp_path):
    lab.change("a", "add rule guest-a out 1 deny dst-port 9")
    (sender, receiver), (other, _), (denied, _) = (lab.datagrams(port=port) for port in (7, 8, 9))
    with (
        lab.capture("a", tmp_path / "guest", "guest", "guest-a", "udp port 7"),
        lab.capture("a", tmp_path / "network", "network", "guest-a", "udp port 6081"),
        lab.capture("a", tmp_path / "drops", "drops", "all", "ip"),
    ):
        other.send(b"oth")
        denied.send(b"den")
        for text in (b"one", b"two"):
            sender.send(text)
            receiver.sendto(text.upper(), receiver.recvfrom(9)[1])
            sender.recv(9)
    seen = {
        file.name: [(len(frame), frame[-3:]) for frame in frames_in(file)]
        for file in tmp_path.iterdir()
    }
    texts = [b"one", b"ONE", b"two", b"TWO"]
    assert seen["guest"] == [(45, text) for text in texts]
    assert seen["network"] == [(115, text) for text in [b"oth", *texts]]
    assert seen["drops"] == [(45, b"den")]


def test_capture_follows_its_port_until_that_is_removed(lab, tmp_path):
    sender, receiver = lab.datagrams()
    words = ["capture", "guest", "guest-a", "udp", "-w", tmp_path / "guest"]
    with Process(UNSTIR, "net", "-n", lab.space("host-a"), *words) as capture:
        assert b"capturing" in capture.popen.stderr.readline()
        with lab.capture("a", tmp_path / "drops", "drops", "all", "udp"):
            lab.change("a", "set max-flows guest-a 100")
            sender.send(b"one")
            receiver.recv(9)
            lab.change("a", "add rule guest-a out 1 deny")
            sender.send(b"two")
            assert eventually(lambda: lab.counters("a", "out").get("drop-firewall"))
        lab.change("a", "remove port guest-a")
        assert b"removed" in capture.popen.stderr.readline()
    assert [frame[-3:] for frame in frames_in(tmp_path / "guest")] == [b"one", b"two"]
    assert [frame[-3:] for frame in frames_in(tmp_path / "drops")] == [b"two"]


def test_change_gives_only_its_own_warnings(lab):
    def said(command):
        return lab.net("a", *command.split()).succeeded().err

    assert "Set mtu = 8930" in said("set mtu guest-a 9000")
    (warning,) = re.findall("warning.*", said("add rule guest-a in 1 deny proto tcp proto udp"))
    assert "no packet can match" in warning
    assert said("add rule guest-a in 2 deny") == ""


def test_device_in_a_bridge_is_refused(lab):
    lab.ip("host-a", "link add br0 type bridge\nlink add v0 master br0 type veth peer name v1")
    words = "add port p network=lab veth=v0 mac=02:00:00:00:00:13 ipv4=192.0.2.13/24"
    assert "nomaster" in lab.net("a", *words.split()).err
    assert len(lab.table("a", "ports")) == 1


@pytest.mark.unprivileged
@pytest.mark.parametrize(("given", "blamed"), [("-xy", "-x"), ("--jsn", "--jsn")])
def test_unknown_flag_is_named(given, blamed):
    result = run(UNSTIR, "net", given, "ports")
    assert (result.status, result.err) == (2, f"unstir net: there is no flag {blamed}\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rules nobody", "no port named 'nobody'"),
        ("add rule guest-a in 1 alow", "allow"),
        ("set address host fd00::c", "restart"),
        ("explain guest-a out tcp 192.0.2.11 ::1", "IPv6"),
        ("capture guest guest-a port -w /dev/null", "filter 'port' is wrong"),
        (f"run {ROOT}/etc/net.conf", "already the engine"),
    ],
)
def test_bad_command_names_its_cause(lab, words, cause):
    result = lab.net("a", *words.split())
    assert result.status == 1
    assert cause in result.err


@pytest.mark.unprivileged
def test_check_names_every_mistake(script):
    text = (ROOT / "etc/net.conf").read_text().replace("eth0", "nowhere0")
    assert run(UNSTIR, "net", "check", script(text)).clean().out == ""
    wrong = text.replace("80,443", "80,443443").replace("veth = ", "vet = ")
    result = run(UNSTIR, "net", "check", script(wrong))
    assert result.status == 1
    places = re.findall(r"script\.d:(\d+):(\d+): ", result.err)
    blamed = [wrong.splitlines()[int(line) - 1][int(column) - 1 :] for line, column in places]
    assert blamed == ["443443", "vet = worker0", "[port worker]"]


def test_engine_tells_systemd_and_reloads_on_hangup(lab, tmp_path):
    lab.stop_engine("a")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(PATIENCE_S)
        manager.bind(str(tmp_path / "notify"))
        engine = lab.start_engine("a", env={**ENVIRONMENT, "NOTIFY_SOCKET": manager.getsockname()})
        assert manager.recv(99) == b"READY=1"
    with lab.file("a", "conf").open("a") as file:
        file.write("mtu = 1400\n")
    engine.popen.send_signal(signal.SIGHUP)
    assert eventually(lambda: lab.table("a", "ports")[0]["mtu"] == 1400)


@pytest.mark.unprivileged
def test_installed_unit_and_manual(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path).clean()
    unit = tmp_path / "lib/systemd/system/unstir-net.service"
    assert f"ExecStart={tmp_path}/bin/unstir net run" in unit.read_text()
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).succeeded().err
    assert (tmp_path / "share/doc/unstir/examples/net.conf").is_file()
    assert (tmp_path / "share/man/man8/unstir-net.8.gz").is_file()
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", ROOT / "man/unstir-net.8").clean().out
    for command in re.findall(r"^  (\w+) ", run(UNSTIR, "net", "help").clean().out, re.MULTILINE):
        assert re.search(rf"^ {{7}}(\w+, )*{command}\b", page, re.MULTILINE), command
