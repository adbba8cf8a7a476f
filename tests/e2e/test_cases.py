"""Runs each D case; tests/cases/README.md describes the files."""

import re
import shlex

import pytest

from harness import ROOT, dtrace

CASES = ROOT / "tests/cases"


def headers(path, name):
    return re.findall(rf"^/\* {name}: (.*) \*/$", path.read_text(), re.MULTILINE)


def as_parameter(path):
    mark = pytest.mark.guest_only if "guest" in headers(path, "needs") else pytest.mark.guest
    return pytest.param(path, id=str(path.relative_to(CASES).with_suffix("")), marks=mark)


@pytest.mark.sanitized
@pytest.mark.parametrize("path", [as_parameter(path) for path in sorted(CASES.rglob("*.d"))])
def test_case(path):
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
