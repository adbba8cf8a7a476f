"""The sysinfo and vminfo probes add up to what a program did."""

import os

import pytest

from harness import ENVIRONMENT, IN_GUEST, run
from scenarios import FAMILY, OWN, tally

pytestmark = pytest.mark.guest


def totals(probes, command, extra="", **options):
    program = f"{probes} /{OWN}/ {{ @[probename] = sum(arg0); }}"
    return tally(program + extra, command, **options)


def test_reads_and_writes():
    seen = totals("sysinfo:::*read*, sysinfo:::*write*", "counted transfer 5")
    assert seen == {"sysread": 20, "readch": 555, "syswrite": 20, "writech": 1110}


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [("exec", {"sysfork": 3, "sysexec": 12}), ("vfork", {"sysvfork": 3}), ("thread", {})],
)
def test_forks_and_execs(scenario, expected):
    program = f"sysinfo:::sys*fork, sysinfo:::sysexec /{FAMILY}/ {{ @[probename] = sum(arg0); }}"
    assert tally(program, f"lives {scenario} 3") == expected


def test_switches():
    kernel = "last.sleeps + last.preemptions - first.sleeps - first.preemptions"
    seen = totals("sysinfo:::pswitch", "schedule nap 10", f'END {{ @["all"] = sum({kernel}); }}')
    assert seen["pswitch"] == seen["all"] >= 10


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_cross_calls():
    # Without csd_queue_cpu, calls that share an interrupt count once, and wake-ups count too.
    assert 190 <= totals("sysinfo:::xcalls", "counted cross-call 200")["xcalls"] <= 260


def test_faults():
    kernel = 'END { @["all"] = sum(last.faults - first.faults); }'
    seen = totals("vminfo:::as_fault", "counted fault 100", kernel)
    # The program's own code and symbols take a few more.
    assert 200 <= seen["all"] <= seen["as_fault"] < 220


@pytest.fixture(scope="module")
def with_disk(tmp_path_factory):
    backing = tmp_path_factory.mktemp("disk") / "image"
    backing.write_bytes(bytes(1 << 20))
    if IN_GUEST:
        run("modprobe", "loop").clean()
    device = run("losetup", "--find", "--show", backing).clean().out.strip()
    yield {**ENVIRONMENT, "DISK": device}
    run("losetup", "--detach", device).clean()


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [("page-in", {"maj_fault": 30, "pgpgin": 30}), ("page-out", {"pgpgout": 30})],
)
def test_paging(with_disk, scenario, expected):
    seen = totals("vminfo:::maj_fault, vminfo:::pgpg*", f"counted {scenario} 30", env=with_disk)
    assert seen == expected
