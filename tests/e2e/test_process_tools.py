"""The ready tools about processes and scheduling, each kept to a process tree by -c."""

import re

import pytest

from harness import DTRACE, IN_GUEST, ROOT, Process, dtrace, run, waiting

pytestmark = [pytest.mark.guest, pytest.mark.any_thread]


def output_of_tool(name, command):
    return dtrace("-s", ROOT / "tools" / name, "-c", command).clean().out


def rows(text):
    return [line.split() for line in text.strip().splitlines()[1:]]


def test_execsnoop():
    parent, *seen = rows(output_of_tool("execsnoop.d", "lives exec 3"))
    assert parent[3:] == ["lives", "exec", "3"]
    assert [(row[0], row[3:]) for row in seen] == [("0", ["true", "word"])] * 3
    assert len({row[1] for row in seen}) == 3
    assert {row[2] for row in seen} == {parent[1]}


@pytest.mark.guest_only
def test_execsnoop_sees_the_whole_system():
    with Process(DTRACE, "-s", ROOT / "tools/execsnoop.d") as tracer:
        assert "ARGS" in tracer.read_line()
        run("true", "far", "away").clean()
        assert tracer.read_line().endswith(" true far away")


def test_sigsnoop_shows_what_the_tree_sends():
    seen = rows(output_of_tool("sigsnoop.d", "signals ignore 4"))
    seen = [row for row in seen if row[4] not in ("CONT", "CHLD")]
    pid = seen[0][0]
    assert seen == [[pid, "signals", pid, "signals", "USR2", "ignored"]] * 4


def test_sigsnoop_shows_what_the_tree_is_sent():
    tool = ROOT / "tools/sigsnoop.d"
    with waiting("true") as victim, Process(DTRACE, "-s", tool, "-p", victim.pid) as tracer:
        assert "SIGNAL" in tracer.read_line()
        victim.stop(40)
        assert tracer.read_line().split()[2:] == [str(victim.pid), "sh", "40", "sent"]


def test_runqlat():
    histogram = output_of_tool("runqlat.d", "schedule nap 200")
    waits = sum(map(int, re.findall(r"\|[@ ]* (\d+) *$", histogram, re.MULTILINE)))
    # Starting, and being preempted, add some; a host may withhold other threads' events.
    assert (200 if IN_GUEST else 100) <= waits < 600
    lower_bounds_us = map(int, re.findall(r"^ *(\d+) \|@", histogram, re.MULTILINE))
    assert min(lower_bounds_us) < 1_000_000


def test_offcputime():
    report = output_of_tool("offcputime.d", "schedule nap 20")
    entries = re.findall(r"^(\S+)\n(.*?)(\d+) us in (\d+) sleeps", report, re.MULTILINE | re.DOTALL)
    naps = [entry for entry in entries if "nanosleep" in entry[1]]
    assert {entry[0] for entry in naps} == {"schedule"}
    assert sum(int(entry[3]) for entry in naps) == 20
    assert sum(int(entry[2]) for entry in naps) > 0
