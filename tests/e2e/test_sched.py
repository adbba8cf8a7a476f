"""The sched probes agree with what a program did, and with the kernel's own counts."""

import pytest

from harness import IN_GUEST, MARK, dtrace
from scenarios import OWN, tally

pytestmark = [pytest.mark.guest, pytest.mark.any_thread]

SWITCHES = f"""
    sched:::sleep, sched:::preempt, sched:::off-cpu, sched:::on-cpu /{OWN}/ {{
        @[probename] = sum(1);
    }}
    sched:::off-cpu /{OWN}/ {{ self->is_off = 1; @["to itself"] = sum(args[0]->pr_lwpid == tid); }}
    sched:::enqueue /{OWN} && args[0]->pr_lwpid == tid/ {{ @[probename] = sum(1); }}
    sched:::on-cpu /self->is_off/ {{
        self->is_off = 0;
        @["in its own memory"] = sum(execname == "schedule" && curpsinfo->pr_argc == 3);
    }}
    END {{
        @["sleeps"] = sum(last.sleeps - first.sleeps);
        @["preemptions"] = sum(last.preemptions - first.preemptions);
    }}"""


@pytest.mark.parametrize(("scenario", "caused"), [("nap", "sleep"), ("compete", "preempt")])
def test_switches(scenario, caused):
    seen = tally(SWITCHES, f"schedule {scenario} 20")
    assert seen[caused] >= 20
    assert seen.get("sleep", 0) == seen["sleeps"]
    assert seen.get("preempt", 0) == seen.get("enqueue", 0) == seen["preemptions"]
    switches = seen["sleeps"] + seen["preemptions"]
    assert seen["off-cpu"] == seen["on-cpu"] == seen["in its own memory"] == switches
    assert seen["to itself"] == 0


def test_wakeup_fires_in_the_waker():
    program = f"""
        syscall::write:entry, syscall::write:return /{OWN}/ {{ self->on = probename == "entry"; }}
        sched:::wakeup /self->on && args[1]->pr_ppid == pid/ {{
            @[execname, args[1]->pr_fname, args[0]->pr_state == SSLEEP] = count();
        }}"""
    assert tally(program, "schedule wake 10") == {"schedule sleeper 1": 10}


# A host may withhold the events that occur in some threads, and these occur in any.
@pytest.mark.guest_only
@pytest.mark.parametrize("scenario", ["hop", "compete"])
def test_thread_joins_and_leaves_a_queue_before_each_run(scenario):
    program = f"""
        sched:::enqueue /inside && args[1]->pr_pid == $target/ {{
            @["wrong"] = sum(queue != 0);
            queue = args[2]->cpu_id + 1;
        }}
        sched:::dequeue /inside && args[1]->pr_pid == $target/ {{
            @["wrong"] = sum(queue != args[2]->cpu_id + 1);
            left = queue;
            queue = 0;
        }}
        sched:::on-cpu /{OWN}/ {{ @["runs"] = sum(left == cpu + 1); left = 0; }}
        END {{
            @["switches"] = sum(last.sleeps + last.preemptions - first.sleeps - first.preemptions);
        }}
        int queue, left;"""
    seen = tally(program, f"schedule {scenario} 20")
    assert seen["wrong"] == 0
    assert seen["runs"] == seen["switches"] >= 20


def test_each_yield_ends_in_a_switch_or_remains():
    program = f"""
        sched:::surrender /{OWN} && args[0]->pr_lwpid == tid && args[1]->pr_pid == pid/ {{
            @[probename] = count();
            self->yields = 1;
        }}
        sched:::remain-cpu, sched:::preempt /self->yields/ {{
            @[probename] = count();
            self->yields = 0;
        }}"""
    # A real-time thread keeps its CPU on a busy host too.
    seen = tally(program, ("" if IN_GUEST else "chrt --fifo 1 ") + "schedule yield 50")
    assert seen["surrender"] == seen["remain-cpu"] + seen.get("preempt", 0) == 50


def test_ticks():
    program = f"""
        sched:::tick /{OWN} && args[1]->pr_pid == pid/ {{ self->ticks++; }}
        {MARK} {{ @["rounds with a tick"] = sum(self->ticks > 0 && arg0); self->ticks = 0; }}"""
    assert tally(program, "schedule tick 10") == {"rounds with a tick": 10}


PRIORITIES = "sched:::change-pri /inside && args[0]->pr_lwpid == $target/ { @[args[2]] = count(); }"


@pytest.mark.guest_only
@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("renice", {"121": 1, "122": 1, "123": 1}),
        ("policy", {"98": 1, "97": 1, "96": 1}),
        ("inherit", {"90": 3, "120": 3}),
    ],
)
def test_change_of_priority(scenario, expected):
    assert tally(PRIORITIES, f"schedule {scenario} 3") == expected


def test_probe_that_linux_lacks_gives_the_reason():
    result = dtrace("-n", "sched:::schedctl-yield")
    assert result.status == 1
    assert "no schedctl page" in result.err
