"""Small programs, one behaviour each, recorded with checksums and replayed."""

import os
import re
import signal

import pytest

from harness import eventually, process_state
from recording import PROGRAMS, both_ways_of_logging, scenes_of

pytestmark = pytest.mark.unprivileged

SCENES = scenes_of("sources", "sources_static", "interrupts", "family", "mappings", "channels")
IN_GUEST_TOO = {"timer", "faults", "forks", "futexes", "mapped_file"}
CASES = [
    pytest.param(program, scene, marks=[pytest.mark.guest] * (scene in IN_GUEST_TOO))
    for program, scene in SCENES
]


def labels(result):
    return {line.split()[0] for line in result.out.splitlines() if " " in line}


def test_the_scenes_are_built():
    assert len(SCENES) > 50


@both_ways_of_logging
@pytest.mark.parametrize(("program", "scene"), CASES)
def test_scene(studio, program, scene, logging):
    native = studio.run(PROGRAMS / program, scene).succeeded()
    recorded = studio.round_trip(PROGRAMS / program, scene, flags=["--checksum", *logging])
    assert recorded.out
    assert labels(recorded) == labels(native)


@both_ways_of_logging
@pytest.mark.parametrize(("program", "scene"), SCENES)
def test_scene_on_a_quirky_cpu(studio, program, scene, logging):
    studio.use_quirky_cpu()
    recorded = studio.record(PROGRAMS / program, scene, flags=["--checksum", *logging])
    assert studio.replays_as(recorded.succeeded(), times=1).out


@pytest.mark.parametrize(("program", "scene"), scenes_of("family", "channels"))
def test_scene_in_chaos(studio, program, scene):
    assert studio.round_trip(PROGRAMS / program, scene, flags=["--chaos", "--seed", "1"]).out


@pytest.mark.parametrize(
    ("program", "scene"), [("family", "robust_mutex"), ("mappings", "mapped_file")]
)
def test_scene_in_namespaces_of_its_own(studio, program, scene):
    sandbox = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    assert studio.round_trip(*sandbox, PROGRAMS / program, scene, flags=["--checksum"]).out


def test_chain_of_forks_starves_nobody(studio):
    assert int(studio.round_trip(PROGRAMS / "family", "chain_of_forks").out.split()[1], 16) < 50


@pytest.mark.parametrize("scene", ["alarm_each_microsecond", "posix_timer_each_microsecond"])
def test_timer_that_is_faster_than_the_recorder(studio, scene):
    assert studio.round_trip(PROGRAMS / "interrupts", scene).out


def test_long_instructions_do_not_keep_a_timer_waiting(studio):
    rounds = studio.round_trip(PROGRAMS / "interrupts", "alarm_among_long_reps").out.split()[1]
    assert int(rounds, 16) < 10_000


@pytest.mark.guest
@pytest.mark.parametrize("program", ["sources", "sources_static"])
def test_clocks_of_the_vdso_replay(studio, program):
    assert studio.round_trip(PROGRAMS / program, "clocks").out


def test_only_one_way_logs_in_the_process(studio):
    def count_in_process():
        return len(re.findall(r"\* clock_gettime", studio.dump()))

    studio.record(PROGRAMS / "sources", "clocks").succeeded()
    assert count_in_process() > 2400
    studio.log.unlink()
    studio.record(PROGRAMS / "sources", "clocks", flags=["--no-in-process"]).succeeded()
    assert count_in_process() == 0


@both_ways_of_logging
@pytest.mark.parametrize("scene", ["crash", "crash_without_stack"])
def test_crash(studio, scene, logging):
    recorded = studio.record(PROGRAMS / "interrupts", scene, flags=logging)
    assert studio.replays_as(recorded).status == -signal.SIGSEGV


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_signal_from_outside(studio, number):
    with studio.start_recording(PROGRAMS / "interrupts", "spin") as recorder:
        line = recorder.read_line()
        os.kill(int(line.split()[1], 16), number)
        assert recorder.finish().status == -number
    replayed = studio.replay()
    assert (replayed.status, replayed.out) == (-number, line + "\n")


def test_signal_to_the_recorder_is_passed_on(studio):
    with studio.start_recording(PROGRAMS / "interrupts", "spin") as recorder:
        recorder.read_line()
        assert recorder.stop(signal.SIGTERM).status == -signal.SIGTERM
    assert "SIGTERM" in studio.dump()


def test_stop_and_continue_from_outside(studio):
    with studio.start_recording(PROGRAMS / "interrupts", "spin") as recorder:
        pid = int(recorder.read_line().split()[1], 16)
        os.kill(pid, signal.SIGSTOP)
        assert eventually(lambda: all(process_state(pid) in "tT" for _ in range(200)))
        os.kill(pid, signal.SIGCONT)
        assert eventually(lambda: process_state(pid) == "R")
        assert recorder.stop(signal.SIGTERM).status == -signal.SIGTERM
    assert studio.replay().status == -signal.SIGTERM


@pytest.mark.parametrize("attempt", range(4))
def test_last_writes_of_a_child_killed_from_outside(studio, attempt):
    with studio.start_recording(PROGRAMS / "family", "child_killed_from_outside") as recorder:
        line = recorder.read_line()
        os.kill(int(line.split()[1], 16), signal.SIGKILL)
        recorded = recorder.finish().succeeded()
    assert studio.replay().succeeded().out == f"{line}\n{recorded.out}"
