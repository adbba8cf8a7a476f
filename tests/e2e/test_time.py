"""Clocks and timer probes. Each is compared with another clock, never with a fixed speed."""

import time

import pytest

from harness import MARK, numbers, output_of

pytestmark = pytest.mark.guest

MS = 1_000_000


@pytest.mark.parametrize(
    ("variable", "clock"), [("timestamp", time.monotonic_ns), ("walltimestamp", time.time_ns)]
)
def test_clock_agrees_with_the_system(variable, clock):
    before = clock()
    reading = int(output_of(f"BEGIN {{ trace({variable}); exit(0); }}"))
    assert before <= reading <= clock()


def test_vtimestamp_counts_spinning_and_not_sleeping():
    program = MARK + '{ printf("%d %d %d\\n", vtimestamp, arg0, timestamp); }'
    start, woken, done = map(numbers, output_of(program, "-c", "nap_then_spin").split("\n")[:3])
    assert woken[2] - start[2] >= 200 * MS
    assert done[1] - woken[1] >= 200 * MS
    for before, after in ((start, woken), (woken, done)):
        assert after[0] - before[0] == pytest.approx(after[1] - before[1], abs=50 * MS)


def test_vtimestamp_moves_between_scheduler_ticks():
    program = MARK + "{ @[vtimestamp > self->last] = count(); self->last = vtimestamp; }"
    assert numbers(output_of(program, "-c", "fire 200")) == [1, 200]


@pytest.mark.parametrize("rate", ["20ms", "20msec", "20000us", "20000000ns", "50", "50hz"])
def test_tick_fires_on_one_cpu_at_its_rate(rate):
    program = f"""
        tick-{rate} /n < 8/ {{ printf("%d %d\\n", cpu, timestamp); n++; }}
        tick-{rate} /n == 8/ {{ exit(0); }}"""
    printed = numbers(output_of(program))
    assert len(set(printed[::2])) == 1
    # A busy machine delays some ticks, so look at the gap that came closest.
    gaps = [later - earlier for earlier, later in zip(printed[1::2], printed[3::2], strict=False)]
    assert min(abs(gap - 20 * MS) for gap in gaps) < 5 * MS


def test_profile_samples_where_a_process_runs():
    program = """profile-499 /pid == $target/ {
        @all = count(); @user = sum(arg1 != 0); @one_counter = sum((arg0 == 0) != (arg1 == 0));
    }"""
    samples, in_user_code, with_one_counter = numbers(output_of(program, "-c", "nap_then_spin"))
    assert samples == with_one_counter
    assert samples >= in_user_code >= 20
