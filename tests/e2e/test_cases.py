"""Runs each D case; tests/cases/README.md describes the files."""

import re
import shlex

import pytest

from harness import ROOT, dtrace

CASES = ROOT / "tests/cases"
ALL = sorted(CASES.rglob("*.d"))
KERNEL_WORDS = re.compile(r"needs: |\b(?!profile:::tick)\w+:[\w*]*:[\w*]*:|profile-|curthread|`")


def headers(path, name):
    return re.findall(rf"^/\* {name}: (.*) \*/$", path.read_text(), re.MULTILINE)


def as_parameter(path):
    mark = pytest.mark.guest_only if "guest" in headers(path, "needs") else pytest.mark.guest
    return pytest.param(path, id=str(path.relative_to(CASES).with_suffix("")), marks=mark)


def needs_no_kernel(path):
    """Whether it is a case that runs, with no probes or variables but the tracer's own."""
    return not path.name.startswith("err-") and not KERNEL_WORDS.search(path.read_text())


def check(path):
    is_refused = path.name.startswith("err-")
    messages = headers(path, "stderr")
    if is_refused:
        messages += path.with_suffix(".err").read_text().splitlines()
    expected = "" if is_refused else path.with_suffix(".out").read_text()
    status = int(next(iter(headers(path, "status")), is_refused))

    result = dtrace(*shlex.split(" ".join(headers(path, "run"))), "-s", path.name, cwd=path.parent)

    assert result.status == status, result.err
    assert result.out.rstrip("\n") == expected.rstrip("\n"), result.err
    # The file's name and the quoted source line hold most words that a message could be asked for.
    said = [
        line.replace(path.name, "") for line in result.complaints if not line.startswith("    ")
    ]
    for message in messages:
        assert message in "\n".join(said)
    if not messages:
        assert said == []


@pytest.mark.sanitized
@pytest.mark.parametrize("path", map(as_parameter, ALL))
def test_case(path):
    check(path)


@pytest.mark.ways("powerless")
@pytest.mark.parametrize("path", filter(needs_no_kernel, ALL), ids=lambda path: path.stem)
def test_case_outside_the_kernel(path):
    check(path)
