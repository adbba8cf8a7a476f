"""The zoom and search of a flame graph, in a real browser."""

import pytest

from browser import chromium
from harness import eventually
from profiles import HOSTILE, HOSTILE_ROWS, TREE, begin


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("home")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a graph that is 1000 pixels wide. The page must raise no error and fetch nothing."""
    path = tmp_path / "graph.svg"

    def open_graph(statements, height=700):
        begin("flamegraph", statements, "-o", path).clean()
        browser.open(path, 1020, height)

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
    assert "rare (3, 0.03%)" not in whole

    browser.point(*middle(on_screen(browser)["parse (1997, 19.97%)"]))
    assert text_of(browser, "#details") == "parse (1997, 19.97%)"
    browser.resize(2020, 700)
    assert eventually(lambda: widths(browser)["lex (3000, 30.00%)"] == 600)
    browser.click(*middle(on_screen(browser)["parse (5000, 50.00%)"]))
    assert widths(browser) == {
        "all (10000, 100.00%)": 2000,
        "main (10000, 100.00%)": 2000,
        "parse (5000, 50.00%)": 2000,
        "lex (3000, 30.00%)": 1200,
        "parse (1997, 19.97%)": 799,
        "rare (3, 0.03%)": 1,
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
        ("^pa.se$", {"parse (5000, 50.00%)", "parse (1997, 19.97%)"}, "5000, 50.00%"),
        ("[](", {"operator[](int) (4000, 40.00%)"}, "4000, 40.00%"),
        ("rare", set(), "3, 0.03%"),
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


def test_tall_graph_opens_at_its_root_with_the_toolbar_in_view(browser, show):
    show(f"@[{', '.join(map(str, range(15)))}] = count()", height=200)
    assert 36 < on_screen(browser)["all (1, 100.00%)"]["bottom"] <= 200
    top = "document.querySelector('#toolbar').getBoundingClientRect().top"
    assert eventually(lambda: browser.evaluate(f"scrollY > 0 && {top} === 0"))


def test_empty_graph(browser, show):
    show("@[1] = count(); trunc(@)")
    browser.press("/", "a")
    assert (widths(browser), text_of(browser, ".heading")) == ({}, "@ = count(): no data")
