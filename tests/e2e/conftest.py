"""Chooses the tests that suit where they run: see the markers in pyproject.toml."""

import os
import signal

import pytest

pytest.register_assert_rewrite("building", "debugging", "disks", "harness", "lab", "recording")

from harness import IN_GUEST, Process  # noqa: E402
from lab import Lab  # noqa: E402
from recording import Studio  # noqa: E402


def pytest_configure():
    """A shell's background job ignores these, and would pass that on to all that tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def belongs_here(item):
    if item.get_closest_marker("guest_only"):
        return IN_GUEST
    return not IN_GUEST or item.get_closest_marker("guest") is not None


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not belongs_here(item)])
    items[:] = filter(belongs_here, items)


def pytest_generate_tests(metafunc):
    ways = metafunc.definition.get_closest_marker("ways")
    if ways:
        metafunc.parametrize("way", ways.args, indirect=True)


@pytest.fixture(autouse=True)
def way(request, monkeypatch):
    """A value of `-x inprocess`, or "powerless" to run everything without capabilities."""
    monkeypatch.setattr(Process, "way", getattr(request, "param", None))
    return Process.way


def pytest_runtest_setup(item):
    if os.geteuid() != 0 and not item.get_closest_marker("unprivileged"):
        pytest.skip("tracing needs root")


@pytest.fixture
def script(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(text, name="script.d"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


@pytest.fixture
def lab(request):
    """A fresh lab of `unstir net`. An indirect parameter holds options for `lab up`."""
    with Lab(*getattr(request, "param", "").split()) as built:
        yield built


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path)
