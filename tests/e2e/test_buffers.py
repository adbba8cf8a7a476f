"""Nothing is lost without being counted, and records come out in order."""

import os
import re
from collections import Counter

import pytest

from harness import IN_GUEST, MARK, dtrace, numbers, output_of

pytestmark = pytest.mark.guest

LOAD = 20_000 if IN_GUEST else 400_000
PRINT_INDEX = MARK + '{ printf("%d\\n", arg0); }'


def test_records_and_drops_add_up_under_overload():
    program = MARK + '{ printf("%d %d\\n", arg1, arg0); }'
    flags = ["-b", "4k", "-x", "switchrate=20hz"]
    result = dtrace("-qn", program, *flags, "-c", f"fire {LOAD} 4").succeeded()
    lines = result.out.strip().splitlines()
    assert len(set(lines)) == len(lines) > 0
    assert result.drops() > 0
    assert len(lines) + result.drops() == 4 * LOAD


def test_moderate_load_drops_nothing():
    assert numbers(output_of(PRINT_INDEX, "-c", "fire 20000")) == list(range(20000))


@pytest.mark.parametrize("reset", ["trunc", "clear"])
def test_printing_and_resetting_under_load_loses_no_count(reset):
    program = f"""
        {MARK} {{ @keyed[arg0 % 4] = count(); @plain = sum(3); }}
        tick-5ms, END {{
            printa("%d %@d\\n", @keyed); printa("all %@d\\n", @plain);
            {reset}(@keyed); {reset}(@plain);
        }}"""
    rows = output_of(program, "-c", f"fire {LOAD} 4").strip().splitlines()
    totals = Counter()
    for key, count in map(str.split, rows):
        totals[key] += int(count)
    assert len(rows) > 10
    assert totals == {**dict.fromkeys("0123", LOAD), "all": 12 * LOAD}


def test_aggregations_merge_across_cpus():
    program = f"""
        {MARK} {{
            @n = count(); @s = sum(arg0); @lo = min(arg0 - arg1); @hi = max(arg0 + arg1);
            @mean = avg(arg1 * 10);
        }}"""
    count = LOAD // 4
    expected = [4 * count, 2 * count * (count - 1), -3, count + 2, 15]
    assert numbers(output_of(program, "-c", f"fire {count} 4")) == expected


def test_thread_variables_are_private_under_load():
    program = f"""
        {MARK} {{ @[self->next == arg0 && self->ring[arg0 % 2] == 0] = count(); }}
        {MARK} {{ self->next = arg0 + 1; }}
        {MARK} {{ self->ring[arg0 % 2] = 1; self->ring[!(arg0 % 2)] = 0; }}"""
    assert numbers(output_of(program, "-c", f"fire {LOAD // 4} 8")) == [1, 2 * LOAD]


def test_interrupting_probe_leaves_scratch_alone():
    program = f"""
        {MARK} {{ this->s = strjoin("n", lltostr(arg0)); this->n = arg0; }}
        {MARK} {{ @[strtoll(substr(this->s, 1)) == arg0 && this->n == arg0] = count(); }}
        profile-997 /pid == $target/ {{ this->s = strjoin("other", execname); this->n = -1; }}"""
    assert numbers(output_of(program, "-c", f"fire {LOAD // 4} 2")) == [1, LOAD // 2]


def test_full_aggregation_buffer_is_counted():
    program = MARK + '{ @[arg0] = count(); } END { printa("%@d\\n", @); }'
    result = dtrace("-qn", program, "-x", "aggsize=4k", "-c", "fire 20000").succeeded()
    assert result.drops("aggregation drop") > 0
    assert sum(numbers(result.out)) + result.drops("aggregation drop") == 20000


def test_full_variable_table_is_counted():
    program = MARK + "{ table[arg0] = 1; }" + MARK + "{ @ = sum(table[arg0]); }"
    result = dtrace("-qn", program, "-x", "dynvarsize=16k", "-c", "fire 20000").succeeded()
    assert result.drops("dynamic variable drop") > 0
    assert int(result.out) + result.drops("dynamic variable drop") == 20000


@pytest.mark.parametrize(
    ("variable", "value", "nothing"),
    [("table[arg0]", "1", "0"), ("self->table[arg0]", "1", "0"), ("table[arg0]", '"text"', "0")],
)
def test_assigning_zero_frees_a_variable(variable, value, nothing):
    program = MARK + f"{{ {variable} = {value}; {variable} = {nothing}; @ = count(); }}"
    assert numbers(output_of(program, "-x", "dynvarsize=16k", "-c", "fire 20000")) == [20000]


def test_full_speculation_is_counted():
    program = f"""
        BEGIN {{ held = speculation(); }}
        {MARK} {{ speculate(held); printf("%d\\n", arg0); }}
        END {{ commit(held); }}"""
    result = dtrace("-qn", program, "-x", "specsize=4k", "-c", "fire 1000").succeeded()
    kept = numbers(result.out)
    assert 0 < len(kept) < 1000
    assert kept == list(range(1000 - result.drops("speculative drop")))


def test_speculation_spans_cpus():
    program = f"""
        BEGIN {{ held = speculation(); }}
        {MARK} {{ speculate(held); printf("%d\\n", arg0); }}
        syscall::exit_group:entry /pid == $target/ {{ commit(held); }}"""
    assert numbers(output_of(program, "-c", "hop 20")) == list(range(20))


def test_drops_carry_tags_on_request():
    result = dtrace("-qn", PRINT_INDEX, "-b1k", "-xdroptags", "-xswitchrate=1", "-c", "fire 5000")
    assert "[DTRACEDROP_PRINCIPAL]" in result.succeeded().err


def test_records_are_in_time_order_across_cpus():
    program = MARK + '{ printf("%d %d\\n", arg0, cpu); }'
    printed = numbers(output_of(program, "-x", "switchrate=1ms", "-c", "hop 2000"))
    cpus = sorted(os.sched_getaffinity(0))
    assert printed[::2] == list(range(2000))
    assert printed[1::2] == [cpus[i % len(cpus)] for i in range(2000)]


def test_cpu_option_confines_tracing():
    cpus = sorted(os.sched_getaffinity(0))
    out = output_of(PRINT_INDEX, "-x", f"cpu={cpus[-1]}", "-c", f"hop {3 * len(cpus)}")
    assert numbers(out) == [n * len(cpus) - 1 for n in (1, 2, 3)]


def test_fill_keeps_the_first_records_and_stops():
    program = PRINT_INDEX + 'END { printf("-1\\n"); }'
    result = dtrace("-qn", program, "-b8k", "-xbufpolicy=fill", "-c", "fire 100000000000")
    *kept, end = numbers(result.succeeded().out)
    assert end == -1
    assert 50 < len(kept) <= 8192 // 8
    assert kept == list(range(len(kept)))


def test_ring_keeps_the_last_records():
    kept = numbers(output_of(PRINT_INDEX, "-b8k", "-xbufpolicy=ring", "-c", "fire 20000"))
    assert 50 < len(kept) <= 2 * 8192 // 8
    assert kept == list(range(20000 - len(kept), 20000))


def test_every_fault_fires_error_and_is_reported():
    program = MARK + "{ @ok = sum(1 / (arg0 % 2)); } ERROR { @faults = count(); }"
    result = dtrace("-qn", program, "-c", "fire 2000").succeeded()
    assert numbers(result.out) == [1000, 1000]
    reports = re.findall(r"(?:(\d+) more )?errors? on enabled probe.*divide-by-zero", result.err)
    assert sum(int(count or 1) for count in reports) == 1000
