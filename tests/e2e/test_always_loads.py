"""Scripts that strain the verifier's limits load, and give the right answers."""

import pytest

from harness import MARK, dtrace, numbers

pytestmark = pytest.mark.guest


@pytest.fixture
def output(script):
    def run_once(clauses, *flags):
        text = clauses if isinstance(clauses, str) else "\n".join(clauses)
        return dtrace("-qs", script(text), *flags, "-c", "fire 1").clean().out

    return run_once


def test_thousand_clauses_on_several_probes(output):
    probes = ["BEGIN", MARK, MARK.replace("entry", "return"), "END"]
    clauses = [
        f'{probes[i % 4]} {{ total += {i}; @[{i % 4}] = count(); printf("{i}\\n"); }}'
        for i in range(1000)
    ]
    clauses.append('END { printf("%d\\n", total); printa("%@d\\n", @); }')
    in_firing_order = sorted(range(1000), key=lambda i: i % 4)
    assert numbers(output(clauses)) == [*in_firing_order, 499500, 250, 250, 250, 250]


@pytest.mark.parametrize("count", [200, 1000])
def test_many_clauses_on_one_probe_keep_order_and_locals(output, count):
    clauses = [MARK + '{ this->hash = 0; this->text = "start"; }']
    clauses += [
        f"""syscall::getpriority:entry /pid == $target && this->text != "{i}"/
            {{ this->hash = (this->hash * 31 + {i}) % 1000003; this->text = lltostr({i}); }}"""
        for i in range(count)
    ]
    clauses.append(MARK + '{ printf("%d %s", this->hash, this->text); }')
    expected = 0
    for i in range(count):
        expected = (expected * 31 + i) % 1000003
    assert numbers(output(clauses)) == [expected, count - 1]


def test_many_clauses_on_every_system_call(output):
    clause = 'syscall:::entry /pid == $target && probefunc == "getpriority"/ { @ = count(); }'
    assert numbers(output([clause] * 200)) == [200]


@pytest.mark.parametrize(("strsize", "piece"), [(1024, 30), (4096, 130), (16384, 500)])
def test_thirty_chained_strjoins(output, strsize, piece):
    pieces = [f"{i:02}".ljust(piece, "x") for i in range(30)]
    chain = "execname"
    for text in pieces:
        chain = f'strjoin({chain}, "{text}")'
    out = output(MARK + f"{{ trace({chain}); }}", "-x", f"strsize={strsize}")
    assert out.strip() == "fire" + "".join(pieces)


def test_printf_with_forty_arguments(output):
    arguments = [f'arg0 + {i}, strjoin(execname, "{i}")' for i in range(20)]
    out = output(MARK + f'{{ printf("{"%d %s " * 20}", {", ".join(arguments)}); }}')
    assert out.split() == [word for i in range(20) for word in (str(i), f"fire{i}")]


def test_many_variables_of_every_scope(output):
    names = [
        form.format(i) for i in range(100) for form in ("g{}", "self->t{}", "this->l{}", "a{}[1]")
    ]
    stores = "".join(f"{name} = arg0 + {i};" for i, name in enumerate(names))
    loads = "".join(f'printf("%d ", {name});' for name in names)
    assert numbers(output([f"{MARK} {{ {stores} }}", f"{MARK} {{ {loads} }}"])) == list(range(400))


def test_many_aggregations(output):
    updates = "".join(f"@a{i}[arg0] = sum({i});" for i in range(300))
    assert numbers(output(f"{MARK} {{ {updates} }}"))[1::2] == list(range(300))


def test_clause_longer_than_a_jump_can_reach(output):
    body = "".join(f"total += (arg0 + {i}) / (arg1 + 1);" for i in range(1500))
    assert numbers(output(f"{MARK} {{ {body} trace(total); }}")) == [sum(range(1500))]


def test_many_branches_in_one_clause(output):
    body = "".join(
        f"if ((timestamp >> {i % 20}) & 1) {{ odd++; }} else {{ even++; }}" for i in range(300)
    )
    assert numbers(output(f"{MARK} {{ {body} trace(odd + even); }}")) == [300]


def test_expression_with_more_live_values_than_the_stack_holds(output):
    expression = "arg0"
    for i in range(80):
        expression = f"((arg0 + {i}) + {expression})"
    assert numbers(output(f"{MARK} {{ trace({expression}); }}")) == [sum(range(80))]


def test_wide_keys(output):
    key = ", ".join(f'strjoin(execname, "{i}")' for i in range(8))
    program = f'{MARK} {{ a[{key}] = 5; @[{key}] = sum(a[{key}]); }} END {{ printa("%@d", @); }}'
    assert numbers(output(program, "-x", "strsize=1024")) == [5]
