"""How a run ends, and what it leaves behind."""

import ctypes
import errno
import os
import re
import signal
from pathlib import Path

import pytest

from harness import DTRACE, MARK, Process, dtrace, eventually, output_of, process_state, tracing

SYS_BPF = 321
GET_FD_BY_ID = {"prog": 13, "map": 14, "link": 30}
LIBC = ctypes.CDLL(None, use_errno=True)

EVERY_PROVIDER = """
    syscall:::entry, syscall::read:return, profile-97 /pid == $pid/ {
        self->seen = vtimestamp; seen[probefunc] = 1; @ = count();
    }
    tick-1h { trace(1); }"""


def bpf_objects_of(pid):
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", text, re.MULTILINE))


def exists(kind, identifier):
    attributes = (ctypes.c_uint32 * 3)(int(identifier))
    fd = LIBC.syscall(SYS_BPF, GET_FD_BY_ID[kind], attributes, ctypes.sizeof(attributes))
    if fd >= 0:
        os.close(fd)
    return fd >= 0 or ctypes.get_errno() != errno.ENOENT


@pytest.mark.guest
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_signal_runs_end_and_prints_aggregations(number):
    with tracing('BEGIN { @["kept"] = sum(5); } END { printf("end\\n"); }') as tracer:
        assert tracer.stop(number).clean().out.split() == ["end", "kept", "5"]


def test_ctrl_c_reaches_dtrace_and_its_command_together():
    with tracing('END { printf("end\\n"); }', "-c", "sleep 100") as tracer:
        os.killpg(tracer.pid, signal.SIGINT)
        assert tracer.finish().succeeded().out.split() == ["end"]


@pytest.mark.guest
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=lambda number: number.name)
def test_nothing_stays_attached_or_mounted(number):
    mounts = Path("/proc/self/mountinfo")
    before = mounts.read_text()
    with tracing(EVERY_PROVIDER) as tracer:
        objects = bpf_objects_of(tracer.pid)
        assert {"prog", "map"} <= {kind for kind, _ in objects}
        assert all(exists(*found) for found in objects)
        assert mounts.read_text() == before
        tracer.stop(number)
    assert eventually(lambda: not any(exists(*found) for found in objects))
    assert mounts.read_text() == before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_command_does_not_outlive_dtrace(number):
    with tracing('BEGIN { printf("%d\\n", $target); }', "-c", "sleep 100") as tracer:
        command = int(tracer.read_line())
        tracer.stop(number)
    assert eventually(lambda: process_state(command) == "Z")


def test_exit_ends_the_command():
    program = MARK + "{ trace(pid); exit(0); }"
    command = int(output_of(program, "-c", "fire 100000000000"))
    assert process_state(command) == "Z"


def test_status_of_the_command_is_not_that_of_dtrace():
    assert dtrace("-qn", "END { }", "-c", "false").status == 0


def test_closed_pipe_ends_the_run():
    with Process(DTRACE, "-qn", 'tick-1ms { printf("line\\n"); }') as tracer:
        assert tracer.read_line() == "line"
        tracer.popen.stdout.close()
        assert eventually(lambda: tracer.popen.poll() is not None)


def test_full_disk_is_reported():
    result = dtrace("-qn", "BEGIN { trace(1); exit(0); }", "-o", "/dev/full")
    assert result.status == 1
    assert "No space left" in result.err


def test_two_runs_do_not_disturb_each_other():
    with tracing('BEGIN { n = 1; } END { printf("%d", n); }') as tracer:
        assert output_of("BEGIN { n = 2; trace(n); exit(0); }").strip() == "2"
        assert tracer.stop().clean().out.strip() == "1"
