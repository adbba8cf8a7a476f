"""The sdt and rawtp providers."""

import ctypes
import os
import re
import struct
from pathlib import Path

import pytest

from harness import DTRACE, dtrace, output_of, run, tracing

GETPRIORITY = 140
PERF_EVENT_OPEN = 298
PERF_TYPE_TRACEPOINT = 2
STATFS_REQUEST = 8


def listed(*arguments):
    return [row.split() for row in dtrace("-l", *arguments).clean().out.splitlines()[1:]]


def rows(text):
    return [line.split() for line in text.splitlines() if line]


@pytest.mark.guest
def test_each_event_is_counted_with_its_arguments():
    program = f"""
        sdt:raw_syscalls::sys_enter /pid == $target && args[0] == {GETPRIORITY}/
        {{ @calls["sdt"] = count(); @sums["sdt"] = sum(args[1][0]); }}
        rawtp:raw_syscalls::sys_enter /pid == $target && args[1] == {GETPRIORITY}/
        {{ @calls["rawtp"] = count(); @sums["rawtp"] = sum(args[0]->di); }}
        sdt:raw_syscalls::sys_exit /pid == $target && arg0 == {GETPRIORITY} && arg1 == -EINVAL/
        {{ @calls["refused"] = count(); }}
        sdt:sched::sched_process_exec /pid == $target/
        {{ printf("%s %d\\n", basename(args[0]), args[1] == pid); }}
        sdt:sched::sched_process_exit /pid == $target/ {{ printf("%s left\\n", args[0]); }}
        END {{ printa("%s %@d %@d\\n", @calls, @sums); }}"""
    assert sorted(rows(output_of(program, "-c", "fire 100"))) == [
        ["fire", "1"],
        ["fire", "left"],
        ["rawtp", "100", "4950"],
        ["refused", "97", "0"],
        ["sdt", "100", "4950"],
    ]


@pytest.mark.parametrize(
    "description",
    ["sdt:::", "rawtp:::", pytest.param("rawtp:::s[cy][hs]*", marks=pytest.mark.guest)],
)
def test_wildcard_tells_its_probes_apart(description):
    program = f"""{description} /pid == $target && strstr(probename, "sched_process_ex") != NULL/
        {{ @[probemod, probename] = count(); }}"""
    result = dtrace("-qn", program, "-c", "fire 1").succeeded()
    assert ["sched", "sched_process_exec", "1"] in rows(result.out)
    assert ["sched", "sched_process_exit", "1"] in rows(result.out)
    assert "that the kernel refuses" not in result.err


def test_events_that_share_a_program_keep_their_own_fields():
    program = f"""sdt:raw_syscalls:: /pid == $target && arg0 == {GETPRIORITY}/
        {{ @[probename] = count(); }}"""
    assert rows(output_of(program, "-c", "fire 7")) == [["sys_enter", "7"], ["sys_exit", "7"]]


@pytest.mark.guest_only
def test_tracepoints_of_a_module():
    program = f"""sdt:9p::9p_client_req, rawtp:9p::9p_client_req
        /pid == $target && args[1] == {STATFS_REQUEST}/ {{ @[probeprov] = count(); }}"""
    output = output_of(program, "-c", "stat -f --printf= /run/job /run/job /run/job")
    assert rows(output) == [["rawtp", "3"], ["sdt", "3"]]


@pytest.mark.guest_only
def test_perf_still_sees_an_event_that_dtrace_traces():
    event = Path("/sys/kernel/tracing/events/syscalls/sys_enter_getpriority/id")
    attributes = struct.pack("IIQ48x", PERF_TYPE_TRACEPOINT, 64, int(event.read_text()))
    counter = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN, attributes, 0, -1, -1, 0)
    with open(counter, "rb", buffering=0) as counts, tracing("syscall::getpriority:entry /0/ {}"):
        for _ in range(5):
            os.getpriority(os.PRIO_PROCESS, 0)
        assert struct.unpack("Q", counts.read(8)) == (5,)


def test_argument_types_are_listed():
    def types(description):
        return re.findall(r"args\[\d+\]: (.*)", dtrace("-lvn", description).clean().out)

    assert types("sdt:::sched_process_exec") == ["string", "pid_t", "pid_t"]
    assert types("rawtp:::sched_process_exec")[0] == "struct task_struct *"
    assert len(types("sdt:tcp::tcp_probe")) > 12


def test_an_id_means_the_same_probe_everywhere():
    everything = listed()
    assert len({row[0] for row in everything}) == len(everything)
    for description in ("sdt:::sched_switch", "rawtp:::sched_switch"):
        (row,) = listed("-n", description)
        assert row in everything
        assert listed("-i", row[0]) == [row]


def test_a_bare_name_finds_the_event_once():
    assert [row[1:] for row in listed("-n", "sched_switch")] == [["sdt", "sched", "sched_switch"]]


@pytest.mark.parametrize(
    "arguments", [["-n", "BEGIN"], ["-n", "tick-*"], ["-f", "getpriority"], ["-i", "1"]]
)
def test_other_descriptions_read_none_of_the_kernel_lists(arguments):
    opened = run("strace", "-e", "trace=openat", DTRACE, "-l", *arguments).succeeded().err
    assert "openat" in opened
    assert not re.search("available_events|available_filter|kallsyms", opened)


def test_a_misspelt_event_gets_a_suggestion():
    assert "did you mean 'sched_switch'?" in dtrace("-n", "sdt:::sched_swicth").err
