"""Each proc probe fires once for each event of a program that causes a known number."""

import errno
import signal

import pytest

from harness import dtrace
from scenarios import FAMILY, OWN, tally

pytestmark = pytest.mark.guest

CLD_EXITED, CLD_KILLED, CLD_DUMPED = 1, 2, 3
FLTILL, FLTBPT, FLTACCESS, FLTBOUNDS, FLTIZDIV = 1, 3, 5, 6, 8


def test_life_of_a_process():
    program = f"""
        proc:::create /{OWN}/ {{
            born[args[0]->pr_pid] = 1;
            @[strjoin(args[0]->pr_psargs, args[0]->pr_ppid == pid ? " created" : "")] = count();
        }}
        proc:::start, proc:::lwp-start, proc:::lwp-exit, proc::proc_exit:exit /born[pid]/ {{
            self->story = strjoin(strjoin(self->story, " "), probename);
        }}
        proc:::exit /born[pid]/ {{ @[self->story] = count(); @status = sum(curpsinfo->pr_wstat); }}
        self string story;"""
    assert tally(program, "lives fork 7") == {
        "lives fork 7 created": 7,
        "start lwp-start lwp-exit exit": 7,
        "": 7 * (3 << 8),
    }


def test_thread_is_no_process():
    program = f"""
        proc:::lwp-create /{OWN} && args[1]->pr_pid == pid/ {{ born[args[0]->pr_lwpid] = 1; }}
        proc:::create, proc:::lwp-create /{OWN}/ {{ @[probename] = count(); }}
        proc:::*start, proc:::*exit /born[tid] && (probename != "exit" || inside)/ {{
            @[probename] = count();
        }}"""
    assert tally(program, "lives thread 5") == {"lwp-create": 5, "lwp-start": 5, "lwp-exit": 5}


def test_threads_that_end_together_are_one_exit():
    program = f"""
        proc:::lwp-exit /{FAMILY}/ {{ @[probename, 0] = count(); }}
        proc:::exit, proc:::signal-handle /{FAMILY} && pid != $target/ {{
            @[probename, args[0]] = count();
        }}"""
    assert tally(program, "lives crowd 12") == {
        "lwp-exit 0": 48,
        f"exit {CLD_EXITED}": 4,
        f"exit {CLD_KILLED}": 8,
        f"signal-handle {signal.SIGTERM:d}": 4,
        f"signal-handle {signal.SIGKILL:d}": 4,
    }


@pytest.mark.guest_only
def test_core_dump(tmp_path):
    (tmp_path / "abort").write_text("ulimit -c unlimited; kill -ABRT $$")
    program = "proc:::exit, proc:::signal-handle /pid == $target/ { @[args[0]] = count(); }"
    assert tally(program, "sh abort", cwd=tmp_path) == {str(CLD_DUMPED): 1, "6": 1}


def test_each_exec_is_followed_by_its_outcome():
    program = f"""
        proc:::exec /{FAMILY}/ {{ self->path = args[0]; @[execname, "tries", 0] = count(); }}
        proc:::exec-failure /{FAMILY}/ {{ @[execname, self->path, args[0]] = count(); }}
        proc:::exec-success /{FAMILY}/ {{ @[execname, self->path, 0] = count(); }}
        proc:::exit /{FAMILY}/ {{ @[curpsinfo->pr_psargs, "ends", 0] = count(); }}"""
    assert tally(program, "lives exec 3") == {
        "lives tries 0": 12,
        f"lives /no/such {errno.ENOENT}": 3,
        f"lives /etc/passwd {errno.EACCES}": 3,
        f"lives <unknown> {errno.EFAULT}": 3,
        "true /bin/true 0": 3,
        "true word ends 0": 3,
    }


SIGNALS = f"""
    proc:::signal-send, proc:::signal-discard
    /{OWN} && args[1]->pr_pid == pid && args[0]->pr_lwpid == tid/ {{
        @[probename, args[2]] = count();
    }}
    proc:::signal-handle, proc:::signal-clear /{OWN}/ {{ @[probename, args[0]] = count(); }}
    proc:::signal-handle /{OWN} && args[1]->si_pid == pid && args[2] != NULL/ {{
        @values[args[1]->si_code == SI_QUEUE] = sum(args[1]->si_int);
    }}"""


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("handle", {"signal-send 10": 6, "signal-handle 10": 6, "1": sum(range(6))}),
        ("ignore", {"signal-discard 12": 6}),
        ("wait", {"signal-send 1": 6, "signal-clear 1": 6}),
    ],
)
def test_signals(scenario, expected):
    assert tally(SIGNALS, f"signals {scenario} 6") == expected


def test_faults():
    program = f"proc:::fault /{OWN}/ {{ @[args[0], args[1]->si_addr == (void *)24] = count(); }}"
    assert tally(program, "signals fault 4") == {
        f"{FLTBOUNDS} 1": 4,
        f"{FLTACCESS} 0": 4,
        f"{FLTIZDIV} 0": 4,
        f"{FLTILL} 0": 4,
        f"{FLTBPT} 0": 4,
    }


def test_listing_shows_argument_types():
    listing = dtrace("-lvn", "proc:::signal-send").clean().out
    for argument in ("args[0]: lwpsinfo_t *", "args[1]: psinfo_t *", "args[2]: int"):
        assert argument in listing
