"""-x oformat=folded and -x oformat=flamegraph. The picture is also tried in a real browser."""

from xml.etree import ElementTree

import pytest

from browser import chromium
from harness import MARK, dtrace, eventually, output_of

SVG = {"": "http://www.w3.org/2000/svg"}
TREE = """
    @["main", "parse", "lex"] = sum(3000); @["main", "parse", "parse"] = sum(1999);
    @["main", "parse", "rare"] = sum(1); @["main", "emit", "lex"] = sum(1000);
    @["main", "emit", "operator[](int)"] = sum(4000)"""
HOSTILE = {
    "</text><script>window.broken=1</script>": "</text><script>window.broken=1</script>",
    "]]>&amp;'\\\"": "]]>&amp;'\"",
    "a\\nb\\t\\033\\r": "a\\nb\\t\\033\\r",
    "\\377\\357\\277\\277\\342\\200\\250": "\\377\\357\\277\\277\\342\\200\\250",
    "é🍵" * 30: "é🍵" * 30,
    "": "[empty]",
}
HOSTILE_ROWS = "; ".join(f'@["{literal}"] = count()' for literal in HOSTILE)


def begin(oformat, statements, *arguments):
    program = f"BEGIN {{ {statements}; exit(0); }}"
    return dtrace(f"-xoformat={oformat}", "-wqn", program, *arguments).succeeded()


def folded(statements):
    return begin("folded", statements).clean().out.splitlines()


def graphs_of(text):
    """Each graph's heading, and its boxes as (title, x, y, width)."""
    return {
        "".join(graph.find("text", SVG).itertext()): [
            (box.find("title", SVG).text, *(float(box[1].get(key)) for key in ("x", "y", "width")))
            for box in graph.findall("g/g", SVG)
        ]
        for graph in ElementTree.fromstring(text.encode()).findall("g", SVG)
    }


@pytest.mark.sanitized
class TestFolded:
    def test_keys_run_from_the_root(self):
        rows = '@["b", 2] = sum(5); @["a c", -1] = sum(-7); @["zero", 0] = sum(0)'
        assert folded(rows) == ["a c;-1 -7", "b;2 5"]

    def test_several_aggregations_are_told_apart(self):
        rows = '@calls["a"] = count(); @size = quantize(9); @size = quantize(99); @top[1] = max(4)'
        assert folded(rows) == ["@calls;a 1", "@size;[no key] 2", "@top;1 4"]

    def test_names_cannot_forge_frames_or_lines(self):
        assert folded('@["a;b 1\\nc"] = count()') == ["a:b 1\\nc 1"]
        assert set(folded(HOSTILE_ROWS)) == {f"{x} 1".replace(";", ":") for x in HOSTILE.values()}

    def test_rows_are_merged_before_they_are_normalized(self):
        assert folded('@["a;"] = sum(6); @["a:"] = sum(6); normalize(@, 10)') == ["a: 1"]

    @pytest.mark.guest
    def test_kernel_stack_is_that_of_the_text_format_reversed(self):
        program = MARK + "{ @[execname, stack()] = count(); }"
        name, *frames, count = output_of(program, "-c", "fire 7").split()
        functions = [frame.partition("+")[0] for frame in reversed(frames)]
        assert (name, count, bool(frames)) == ("fire", "7", True)
        line = output_of(program, "-xoformat=folded", "-c", "fire 7")
        assert line == ";".join(["fire", *functions]) + " 7\n"

    def test_other_output_goes_to_standard_error(self):
        statements = '@["a"] = count(); printf("1\\n"); system("echo 2"); printa("x%s%@d", @)'
        result = begin("folded", statements)
        assert (result.out, result.err) == ("a 1\n", "1\n2\n")


@pytest.mark.sanitized
class TestPicture:
    @pytest.mark.parametrize("oformat", ["folded", "flamegraph"])
    def test_needs_an_aggregation(self, oformat):
        result = dtrace(f"-xoformat={oformat}", "-n", "BEGIN { stack(); exit(0); }")
        assert (result.status, result.out) == (1, "")
        assert "the program has none" in result.err

    def test_boxes_stand_on_their_callers_and_are_as_wide_as_their_share(self):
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
            ("parse (1999, 19.99%)", 954, 30, 235.88),
        ]

    def test_names_are_escaped(self):
        (boxes,) = graphs_of(begin("flamegraph", HOSTILE_ROWS).clean().out).values()
        assert {box[0].rpartition(" (")[0] for box in boxes[1:]} == set(HOSTILE.values())

    def test_headings_own_up_to_what_is_missing(self):
        statements = (
            "@a[1] = sum(-1); @a[2] = sum(30); normalize(@a, 10); @b[1] = count(); trunc(@b)"
        )
        result = begin("flamegraph", statements, "-n", "END { trace(*(int *)0); }")
        assert list(graphs_of(result.out)) == [
            "@a = sum(): 3 in all, 1 negative row left out, 1 error",
            "@b = count(): no data, 1 error",
        ]
        assert "@a leaves out 1 row with a negative value" in result.err

    def test_samples_and_drops_add_up(self):
        statements = "; ".join(f"@[{key}] = count()" for key in range(200))
        result = begin("flamegraph", statements, "-xaggsize=1k")
        drops = result.drops("aggregation drop")
        assert list(graphs_of(result.out)) == [f"@ = count(): {200 - drops} in all, {drops} drops"]

    @pytest.mark.parametrize("reset", ["", "clear(@);", "trunc(@);", "trunc(@, 9);"])
    def test_repeated_printa_counts_each_event_once(self, reset):
        program = f"{MARK} {{ @[arg0 % 4] = count(); }} tick-1ms, END {{ printa(@); {reset} }}"
        text = output_of(program, "-xoformat=flamegraph", "-c", "fire 100000")
        assert list(graphs_of(text)) == ["@ = count(): 100000 in all"]

    def test_each_file_holds_one_picture(self, tmp_path):
        first, second = tmp_path / "1.svg", tmp_path / "2.svg"
        statements = f"""
            @a = sum(1); @b = sum(2); @c = sum(3); printa(@c); ftruncate();
            printa(@a); freopen("{second}")"""
        for _ in range(2):
            begin("flamegraph", statements, "-o", first).clean()
            assert list(graphs_of(first.read_text())) == ["@a = sum(): 1 in all"]
            assert list(graphs_of(second.read_text())) == ["@b = sum(): 2 in all"]

    def test_failure_to_write_is_an_error(self):
        result = dtrace(
            "-xoformat=flamegraph", "-o/dev/full", "-n", "BEGIN { @ = count(); exit(0); }"
        )
        assert result.status == 1
        assert "cannot write to /dev/full" in result.err


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("home")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a graph that is 1000 pixels wide. The page must raise no error and fetch nothing."""
    path = tmp_path / "graph.svg"

    def open_graph(statements):
        begin("flamegraph", statements, "-o", path).clean()
        browser.open(path)

    yield open_graph
    assert browser.seen("Runtime.exceptionThrown") == []
    fetched = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert fetched == {path.as_uri()}


def on_screen(browser, selector=".boxes g"):
    """The place of each box, by its title."""
    entry = "[box.firstChild.textContent, box.children[1].getBoundingClientRect().toJSON()]"
    boxes = f"document.querySelectorAll('{selector}')"
    return dict(browser.evaluate(f"Array.from({boxes}, (box) => {entry})"))


def widths(browser, selector=".boxes g"):
    return {title: round(box["width"]) for title, box in on_screen(browser, selector).items()}


def middle(place):
    return place["x"] + place["width"] / 2, place["y"] + place["height"] / 2


def text_of(browser, selector):
    return browser.evaluate(f"document.querySelector('{selector}').textContent")


def test_click_zooms_and_reveals_narrow_boxes(browser, show):
    show(f'{TREE}; @other["x"] = count()')
    whole = widths(browser)
    assert whole["lex (3000, 30.00%)"] == 300
    assert "rare (1, 0.01%)" not in whole

    browser.point(*middle(on_screen(browser)["parse (1999, 19.99%)"]))
    assert text_of(browser, "#details") == "parse (1999, 19.99%)"
    browser.resize(2020)
    assert eventually(lambda: widths(browser)["lex (3000, 30.00%)"] == 600)
    browser.click(*middle(on_screen(browser)["parse (5000, 50.00%)"]))
    assert widths(browser) == {
        "all (10000, 100.00%)": 2000,
        "main (10000, 100.00%)": 2000,
        "parse (5000, 50.00%)": 2000,
        "lex (3000, 30.00%)": 1200,
        "parse (1999, 19.99%)": 800,
        "rare (1, 0.01%)": 0,
        "all (1, 100.00%)": 2000,
        "x (1, 100.00%)": 2000,
    }

    button = browser.evaluate("document.querySelector('#reset').getBoundingClientRect().toJSON()")
    browser.click(*middle(button))
    assert widths(browser).keys() == whole.keys()


@pytest.mark.parametrize(
    ("typed", "found", "share"),
    [
        ("lex", {"lex (1000, 10.00%)", "lex (3000, 30.00%)"}, "4000, 40.00%"),
        ("^pa.se$", {"parse (5000, 50.00%)", "parse (1999, 19.99%)"}, "5000, 50.00%"),
        ("[](", {"operator[](int) (4000, 40.00%)"}, "4000, 40.00%"),
        ("rare", set(), "1, 0.01%"),
        ("Lex", set(), "0, 0.00%"),
    ],
)
def test_search_marks_boxes_and_counts_each_sample_once(browser, show, typed, found, share):
    show(TREE)
    browser.press("/", *typed)
    assert widths(browser, ".found").keys() == found
    assert text_of(browser, ".matched") == f"; matched {share}"
    browser.press("Escape")
    assert (widths(browser, ".found"), text_of(browser, ".matched")) == ({}, "")


def test_hostile_names_are_only_text(browser, show):
    show(HOSTILE_ROWS)
    titles = {title.rpartition(" (")[0] for title in widths(browser)}
    assert titles == {"all", *HOSTILE.values()}
    assert browser.evaluate("window.broken") is None
    assert browser.evaluate("document.querySelectorAll('script').length") == 1


def test_empty_graph(browser, show):
    show("@[1] = count(); trunc(@)")
    browser.press("/", "a")
    assert (widths(browser), text_of(browser, ".heading")) == ({}, "@ = count(): no data")
