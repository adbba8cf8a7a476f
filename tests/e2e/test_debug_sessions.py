"""Starting, interrupting and ending the debugger, and what it says to bad input."""

import re
import signal
import socket
import stat
from pathlib import Path
from subprocess import STDOUT

import pytest

from debugging import LEAN, NO_HISTORY, SUBJECTS, Debugger, batch, functions, values
from harness import Process
from recording import OWN_FAILURE, UNSTIR

pytestmark = pytest.mark.unprivileged


@pytest.fixture
def debugger(studio):
    return Debugger(studio).record(SUBJECTS, "calls")


def listening(studio, *flags):
    return Process(UNSTIR, "replay", studio.recording, "--listen", *flags, **studio.options)


def address_of(server):
    return server.read_line().removeprefix("Listening on ")


def test_listen_on_a_private_socket(studio, debugger):
    with listening(studio) as server:
        path = Path(address_of(server))
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
        connect = server.read_line().removeprefix("Connect with: ").split()
        first = studio.run(*connect, *batch(["break add", "continue", "continue", "disconnect"]))
        assert "amount=20" in first.out
        second = studio.run(*connect, *batch(["break add", "reverse-continue", "monitor goto 2"]))
        assert "amount=1" in second.out
        assert server.finish().status == 0
    assert not path.parent.exists()


def test_listen_on_loopback_for_a_gdb_that_knows_nothing(studio, debugger):
    with listening(studio, "0") as server:
        address = address_of(server)
        assert address.startswith("127.0.0.1:")
        busy = studio.unstir("replay", f"--listen={address.split(':')[1]}", studio.recording)
        assert (busy.status, "Address already in use" in busy.err) == (OWN_FAILURE, True)
        commands = ["break done", "continue", "watch other", "reverse-continue", "bt", "p add(1)"]
        out = studio.run("gdb", *batch([f"target remote {address}", *commands])).out
        assert (functions(out)[0], values(out)) == ("calls", ["22"])
        assert server.finish().status == 0


def test_a_signal_ends_a_listener_and_leaves_nothing(studio, debugger):
    with listening(studio) as server:
        path = Path(address_of(server))
        assert server.stop(signal.SIGTERM).status == -signal.SIGTERM
    assert not path.parent.exists()


def test_malformed_packets_get_errors(studio, debugger):
    def ask(text):
        peer.sendall(b"$%s#%02x" % (text, sum(text) % 256))
        reply = b""
        while not re.search(rb"#..$", reply, re.DOTALL):
            reply += peer.recv(1 << 20) or pytest.fail(f"no reply to {text[:40]}")
        return reply[reply.rindex(b"$") + 1 : -3]

    malformed = [b"m", b"m1,", b"mffffffffffffffff,ffff", b"m10000000000000000,1", b"pfff", b"P0=1"]
    malformed += [b"M1000,8:00", b"X1000,ffffffffffffffff:", b"Z2,0,0", b"Z2,60000000,8", b"G00"]
    malformed += [b"vCont", b"vCont;r1", b"qXfer:auxv:read::", b"qXfer:x:read::0,1", b"Tp1.1"]
    malformed += [b"qGetTLSAddr:1,2", b"Z0"]
    with listening(studio) as server, socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(30)
        peer.connect(address_of(server))
        registers = ask(b"g")
        assert [text for text in malformed if not ask(text).startswith(b"E")] == []
        assert ask(b"unknown") == ask(b"m" + b"0" * 300_000) == b""
        assert ask(b"vFile:open:%s,0,0" % bytes(studio.log).hex().encode()) == b"F-1,2"
        assert ask(b"vFile:pread:7,10,0") == b"F-1,9"
        assert ask(b"g") == registers


@pytest.mark.parametrize("move", ["continue", "reverse-continue"])
def test_ctrl_c_interrupts(studio, move):
    """With a condition that never holds, the move would outlast the patience of the test."""
    Debugger(studio).record(SUBJECTS, "loop", "20000000")
    start = ["continue"] if move == "reverse-continue" else []
    alarm = "python import os, threading; threading.Timer(0.3, os.killpg, (0, 2)).start()"
    commands = [*start, "break add if amount < 0", alarm, move, "delete", "bt", "continue"]
    out = Debugger(studio).say(*commands).rpartition("Breakpoint 1 at")[2]
    assert "received signal SIGINT" in out
    assert functions(out)[-1] == "main"
    assert NO_HISTORY in out


def test_arguments_and_status_pass_through(studio, debugger):
    assert debugger.run("-batch", *LEAN, "-ex", "quit 7").status == 7
    line = [UNSTIR, "replay", "--gdb", studio.recording, "--", *LEAN]
    typed = studio.run(*line, feed=b"break done\ncontinue\np counter\nquit\n", stderr=STDOUT)
    assert (typed.status, "$1 = 321" in typed.out, "y or n" in typed.out) == (0, True, False)
    assert "counter 141" not in debugger.say("continue", flags=["--quiet"])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--goto 99999", "the recording has only"),
        ("--goto 0", "`0` is not an event's number"),
        ("--goto 5:1", "is not an event's number"),
        ("--goto 5:1:0x1234", "the run has no instant 5:1:0x1234"),
        ("--goto nowhere", "there is no bookmark nowhere"),
        ("--pid 1", "the recording has no process 1"),
        ("--pid x", "--pid takes"),
        ("--goto 5 --pid 1", "process 1 does not exist at 5"),
        ("--listen=65536", "--listen takes a port"),
        ("--gdb --listen", "choose --gdb or --listen"),
        ("--gdb --checkpoint-memory lots", "takes a size"),
    ],
)
def test_bad_starts(studio, debugger, flags, complaint):
    result = studio.unstir("replay", studio.recording, *flags.split())
    assert (result.status, result.out) == (OWN_FAILURE, "")
    assert complaint in result.err


def test_without_gdb(studio, debugger):
    result = studio.unstir("replay", "--gdb", studio.recording, env={"PATH": str(studio.work)})
    assert (result.status, "cannot run gdb" in result.err) == (OWN_FAILURE, True)


def test_a_bad_monitor_command_moves_nothing(studio, debugger):
    bad = {
        "goto 99999": "has only",
        "goto 5:1:0x1234": "no instant",
        "goto": "usage: monitor goto WHERE",
        "bookmark 9lives": "begins with no digit",
        "delete none": "no bookmark none",
        "dance": "monitor help",
    }
    before, *answers, after = debugger.answers(
        "monitor when", *(f"monitor {each}" for each in bad), "monitor when", flags=["--goto", "20"]
    )
    assert [
        each for each, text in zip(bad.values(), answers, strict=True) if each not in text
    ] == []
    assert before == after


def test_a_file_of_bookmarks(studio, debugger):
    path = studio.recording / "bookmarks"
    path.write_bytes(b"unstir bookmarks 1\r\n\r\nfifth  5\r\n")
    assert debugger.say("monitor when", flags=["--goto", "fifth"]).startswith("5:")
    damaged = "unstir bookmarks 1\nfifth 5\nsixth\n"
    path.write_text(damaged)
    assert f"line 3 of {path} is not" in debugger.say("bookmark more")
    assert path.read_text() == damaged


def test_a_recording_that_is_cut_short(studio):
    endless = ["/bin/sh", "-c", "while :; do read -r line < /proc/self/stat; done"]
    debugger = Debugger(studio).record("timeout", "2", *endless, flags=["--max-size", "3M"])
    answers = debugger.answers("continue", "bt", "reverse-stepi", "continue")
    assert all(NO_HISTORY in each and "The recording" in each for each in answers[::3])
