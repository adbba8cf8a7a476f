"""-x oformat=flamegraph, as a viewer that runs no script sees it."""

import random
import re
import shlex
from xml.etree import ElementTree

import pytest

from harness import MARK, ROOT, dtrace, output_of
from profiles import HOSTILE, HOSTILE_ROWS, TREE, begin

pytestmark = pytest.mark.sanitized

SVG = {"": "http://www.w3.org/2000/svg"}


def graphs_of(text):
    """Each graph's heading, and its boxes as (title, x, y, width)."""
    return {
        "".join(graph.find("text", SVG).itertext()): [
            (box.find("title", SVG).text, *(float(box[1].get(key)) for key in ("x", "y", "width")))
            for box in graph.findall("g/g", SVG)
        ]
        for graph in ElementTree.fromstring(text.encode()).findall("g", SVG)
    }


@pytest.mark.parametrize("oformat", ["folded", "flamegraph"])
def test_needs_an_aggregation(oformat):
    result = dtrace(f"-xoformat={oformat}", "-n", "BEGIN { stack(); exit(0); }")
    assert (result.status, result.out) == (1, "")
    assert "the program has none" in result.err


def test_boxes_stand_on_their_callers_and_are_as_wide_as_their_share():
    (heading, boxes), *others = graphs_of(begin("flamegraph", TREE).clean().out).items()
    assert (heading, others) == ("@ = sum(): 10000 in all", [])
    assert boxes == [
        ("all (10000, 100.00%)", 10, 84, 1180),
        ("main (10000, 100.00%)", 10, 66, 1180),
        ("emit (5000, 50.00%)", 10, 48, 590),
        ("lex (1000, 10.00%)", 10, 30, 118),
        ("operator[](int) (4000, 40.00%)", 128, 30, 472),
        ("parse (5000, 50.00%)", 600, 48, 590),
        ("lex (3000, 30.00%)", 600, 30, 354),
        ("parse (1997, 19.97%)", 954, 30, 235.65),
    ]


def test_names_are_escaped():
    (boxes,) = graphs_of(begin("flamegraph", HOSTILE_ROWS).clean().out).values()
    assert {box[0].rpartition(" (")[0] for box in boxes[1:]} == set(HOSTILE.values())


def test_headings_own_up_to_what_is_missing():
    statements = "@a[1] = sum(-1); @a[2] = sum(30); normalize(@a, 10); @b[1] = count(); trunc(@b)"
    result = begin("flamegraph", statements, "-n", "END { trace(*(int *)0); }")
    assert list(graphs_of(result.out)) == [
        "@a = sum(): 3 in all, 1 negative row left out, 1 error",
        "@b = count(): no data, 1 error",
    ]
    assert "@a leaves out 1 row with a negative value" in result.err


def test_samples_and_drops_add_up():
    statements = "; ".join(f"@[{key}] = count()" for key in range(200))
    result = begin("flamegraph", statements, "-xaggsize=1k")
    drops = result.drops("aggregation drop")
    assert list(graphs_of(result.out)) == [f"@ = count(): {200 - drops} in all, {drops} drops"]


@pytest.mark.parametrize("reset", ["", "clear(@);", "trunc(@);", "trunc(@, 9);"])
def test_repeated_printa_counts_each_event_once(reset):
    program = f"{MARK} {{ @[arg0 % 4] = count(); }} tick-1ms, END {{ printa(@); {reset} }}"
    text = output_of(program, "-xoformat=flamegraph", "-c", "fire 100000")
    assert list(graphs_of(text)) == ["@ = count(): 100000 in all"]


def test_each_file_holds_one_picture(tmp_path):
    first, second = tmp_path / "1.svg", tmp_path / "2.svg"
    statements = f"""
        @a = sum(1); @b = sum(2); @c = sum(3); printa(@c); ftruncate();
        printa(@a); freopen("{second}")"""
    for _ in range(2):
        begin("flamegraph", statements, "-o", first).clean()
        assert list(graphs_of(first.read_text())) == ["@a = sum(): 1 in all"]
        assert list(graphs_of(second.read_text())) == ["@b = sum(): 2 in all"]


def test_failure_to_write_is_an_error():
    result = dtrace("-xoformat=flamegraph", "-o/dev/full", "-n", "BEGIN { @ = count(); exit(0); }")
    assert result.status == 1
    assert "cannot write to /dev/full" in result.err


def test_command_of_the_readme_draws_xz_from_its_start(tmp_path):
    command = re.search(r"dtrace (-x oformat=flamegraph .*)", (ROOT / "README.md").read_text())[1]
    (tmp_path / "BIGFILE").write_bytes(random.Random(1).randbytes(3 << 20))
    dtrace(*shlex.split(command), cwd=tmp_path).succeeded()
    (boxes,) = graphs_of((tmp_path / "xz.svg").read_text()).values()
    wide = [title for title, _, _, width in boxes if width > boxes[0][3] / 2]
    assert wide[1].startswith("xz`_start (")
    assert any("`lzma_code (" in title for title in wide[:-1])
