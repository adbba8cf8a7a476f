"""The command lines of record, replay, ls, ps and dump."""

import contextlib
import os
import pty
import re
import select
import signal
import time

import pytest

from harness import PATIENCE_S, ROOT, Process
from recording import OWN_FAILURE, PROGRAMS, UNSTIR

pytestmark = pytest.mark.unprivileged

MANUAL = ROOT / "man/unstir-record.1"
FAMILY = ["sh", "-c", "echo one; /bin/echo -n tw; echo o; /bin/false; exit 2"]


def test_library_and_latest(studio):
    assert len(studio.unstir("ls").clean().out.splitlines()) == 1
    assert "cannot open the latest recording" in studio.unstir("replay").err
    studio.unstir("record", "echo", "first").clean()
    studio.unstir("record", "echo", "second\033").clean()
    assert (studio.top / ".local/share/unstir/echo-2/events").exists()
    assert studio.unstir("replay").out == "second\033\n"
    assert studio.unstir("replay", "echo-1").out == "first\n"
    _, first, second = studio.unstir("ls").clean().out.splitlines()
    assert re.fullmatch(r"echo-1 +[\d-]+ [\d:]+ +[\d.]+[KM] +\d+ +exit 0 +echo first", first)
    assert second.endswith(r"echo second\x1b")


@pytest.mark.parametrize("command", ["record", "replay", "dump"])
def test_manuals_describe_every_option(studio, command):
    options = set(re.findall(r"--[a-z-]+", studio.unstir(command, "--help").clean().out))
    assert len(options) >= 4
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("recording.md", "replay.md"))
    for text in (MANUAL.read_text(), pages)[: 1 if command == "dump" else 2]:
        assert options <= set(re.findall(r"--[a-z-]+", text.replace("\\-", "-")))
    studio.run("groff", "-man", "-Tutf8", "-ww", "-z", MANUAL).clean()


def test_ps(studio):
    studio.record(*FAMILY)
    _, *lines = studio.unstir("ps", studio.recording).clean().out.splitlines()
    shell, echo, false = (line.split(maxsplit=7) for line in lines)
    assert (shell[1:4], shell[5:]) == (["-", "1", "1"], ["exit", "2", " ".join(FAMILY)])
    assert (echo[1], echo[5:]) == (shell[0], ["exit", "0", "/bin/echo -n tw"])
    assert false[5:] == ["exit", "1", "/bin/false"]
    assert int(echo[3]) < int(echo[4]) < int(false[3]) < int(false[4]) < int(shell[4])


def test_ps_counts_threads(studio):
    studio.record(PROGRAMS / "family", "racing_threads").succeeded()
    assert studio.unstir("ps", studio.recording).out.splitlines()[1].split()[2] == "4"


def test_marks_name_the_events_that_dump_shows(studio):
    studio.record(*FAMILY)
    marked = re.findall(r"^\[(\d+) (\d+)\] (.*)$", studio.replay("--mark").out, re.MULTILINE)
    assert [text for _, _, text in marked] == ["one", "two"]
    for (pid, event, _), size in zip(marked, [4, 2], strict=True):
        _, line = studio.dump("--events", event).splitlines()
        assert re.fullmatch(rf" *{event} +{pid} .* write\(1, 0x\w+, {size}\) = {size}", line)


def test_dump(studio):
    studio.record(*FAMILY)
    _, *lines, ending = studio.dump().splitlines()
    assert [int(line.split()[0]) for line in lines] == list(range(1, len(lines) + 1))
    assert ending == "ended: exit 2"
    assert any(line.endswith("= -ENOENT") for line in lines)
    shell = lines[0].split()[1]
    own = [line for line in lines if line.split()[1] == shell]
    assert studio.dump("--thread", shell).splitlines()[1:-1] == own != lines
    details = studio.dump("--events", "1-2", "--effects", "--registers")
    for part in ("exec /usr/bin/dash sh -c", "r-xp file", "rsp=0000"):
        assert part in details


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("record", "give a command"),
        ("record --bogus true", "no option --bogus"),
        ("record -o", "-o needs a value"),
        ("record --cpu v9 true", "--cpu takes .*, not 'v9'"),
        ("record --max-size 3Q true", "--max-size takes"),
        ("record --max-size 99999999999T true", "--max-size takes"),
        ("record --seed 1 true", "--seed needs --chaos"),
        ("record -o .. true", "is not an empty folder"),
        ("record -o no/such true", "cannot make no/such: No such file"),
        ("replay a b", "at most one"),
        ("replay nothing", "cannot open a recording in nothing"),
        ("ps nothing", "cannot open a recording in nothing"),
        ("ls nothing", "cannot open a recording in nothing"),
        ("dump --events 9-1", "--events takes"),
    ],
)
def test_bad_command_lines(studio, arguments, message):
    result = studio.unstir(*arguments.split())
    assert result.status == OWN_FAILURE
    assert re.search(message, result.err), result.err


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("/etc/passwd", 126)])
def test_command_that_cannot_run(studio, command, status):
    result = studio.record(command)
    assert (result.status, studio.recording.exists()) == (status, False)
    assert f"cannot run {command}" in result.err


@contextlib.contextmanager
def on_terminal(studio, *arguments, program=UNSTIR):
    """Gives the process, a function that waits for some text, and the keyboard."""
    master, slave = pty.openpty()
    seen = b""

    def expect(pattern):
        nonlocal seen
        while not (found := re.search(pattern, seen)):
            assert select.select([master], [], [], PATIENCE_S)[0], seen
            seen += os.read(master, 4096)
        seen = seen[found.end() :]

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    command = ["setsid", "--wait", "--ctty", program, *arguments]
    try:
        with Process(*command, **studio.options, **streams) as process:
            yield process, expect, lambda keys: os.write(master, keys)
    finally:
        os.close(master)
        os.close(slave)


def test_interactive_shell_with_job_control(studio):
    shell = ["record", "-o", studio.recording, "env", "PS1=ready>", "sh", "-i"]
    with on_terminal(studio, *shell) as (process, expect, press):
        expect(b"ready>")
        press(b"sh -c 'echo $((6 * 7)); exec sleep 100'\n")
        expect(b"42")
        press(b"\x1a")
        expect(b"Stopped")
        press(b"kill -9 %1; exit 5\nexit 5\n")
        assert process.finish().status == 5
    replayed = studio.replay()
    assert (replayed.status, replayed.out.split()[0]) == (5, "42")


SUSPENDS = """trap 'echo tidied; trap - TSTP; kill -TSTP $$; echo resumed; exit 6' TSTP
echo begun; while :; do :; done"""


def test_suspended_command_runs_its_handler_first(studio):
    (studio.work / "script").write_text(SUSPENDS)
    with on_terminal(studio, "-i", program="sh") as (process, expect, press):
        press(f"{UNSTIR} record -o {studio.recording} sh script\n".encode())
        expect(b"begun")
        press(b"\x1a")
        expect(rb"(?s)tidied.*Stopped")
        press(b"fg\nexit\n")
        assert process.finish().status == 6
    assert studio.replay().out.split() == ["begun", "tidied", "resumed"]


def test_command_that_suspends_itself(studio):
    with on_terminal(studio, "-i", program="sh") as (process, expect, press):
        press(f"{UNSTIR} record sh -c 'kill -TSTP $$; exit 6'\n".encode())
        expect(b"Stopped")
        press(b"fg\nexit\n")
        assert process.finish().status == 6


SPINS_UNTIL_SIGNAL = "trap 'exit 6' INT HUP; echo begun; while :; do :; done"


def test_keyboard_reaches_a_command_with_a_group_of_its_own(studio):
    command = ["record", "setsid", "sh", "-c", SPINS_UNTIL_SIGNAL]
    with on_terminal(studio, *command) as (process, expect, press):
        expect(b"begun")
        press(b"\x03")
        assert process.finish().status == 6


def test_hang_up_reaches_the_command(studio):
    master, slave = pty.openpty()
    line = studio.record_line("sh", "-c", SPINS_UNTIL_SIGNAL)
    with Process("setsid", "--wait", "--ctty", *line, **studio.options, stdin=slave) as process:
        os.close(slave)
        process.read_line()
        os.close(master)
        assert process.finish().status == 6


def test_signals_from_the_command_are_not_sent_back(studio):
    script = "trap 'echo got' TERM; kill $PPID; sleep 0.05; kill 0; exit 3"
    command = [UNSTIR, "record", "--until-failure", "sh", "-c", script]
    recorded = studio.run("setsid", "--wait", *command)
    assert (recorded.status, recorded.out) == (3, "got\n")
    assert "run 1 failed" in recorded.err


def test_children_may_clean_up_after_an_interruption(studio):
    script = "(echo ready; sleep 0.6; echo cleaned) & wait"
    with studio.start_recording("sh", "-c", script) as recorder:
        recorder.read_line()
        ended = recorder.stop(signal.SIGTERM)
    assert (ended.status, ended.out) == (-signal.SIGTERM, "cleaned\n")


def test_interruption_ends_a_daemon(studio):
    script = "(while [ -e /proc/$$ ]; do :; done; sleep 0.1; echo alone; exec sleep 100) &"
    with studio.start_recording("sh", "-c", script) as recorder:
        recorder.read_line()
        ended = recorder.stop(signal.SIGINT)
    assert ended.status == OWN_FAILURE
    assert "interrupted while children" in ended.err


def test_closed_streams(studio):
    noisy = ["sh", "-c", "head -c 3M /dev/urandom >/dev/null; [ ! -e /proc/self/fd/2 ]"]
    line = studio.record_line(*noisy, flags=["--max-size", "2M"])
    studio.run("sh", "-c", '"$@" 2>&-', "sh", *line).succeeded()
    assert "is cut short after event" in studio.replay().err
    studio.log.unlink()
    studio.record("echo", "lost").clean()
    replayed = studio.run("sh", "-c", '"$@" <&- >&-', "sh", UNSTIR, "replay", studio.recording)
    assert "cannot write the output: Bad file descriptor" in replayed.err


def test_progress_on_a_terminal(studio):
    spin = ["record", "-o", studio.recording, PROGRAMS / "interrupts", "spin"]
    with on_terminal(studio, *spin) as (process, expect, press):
        expect(b"pid ")
        time.sleep(3)  # progress shows after a second of replay
        press(b"\x03")
        process.finish()
    with on_terminal(studio, "replay", "--quiet", studio.recording) as (process, expect, press):
        expect(rb"replaying event \d+ of \d+")
        press(b"\x03")
        process.finish()
    assert signal.SIGINT.name in studio.dump()
    with on_terminal(studio, "record", "--until-failure", "true") as (process, expect, press):
        expect(rb"\d+ runs without a failure")
        press(b"\x03")
        process.finish()
