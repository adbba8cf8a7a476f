"""The README's one-liners run as they are written."""

import re
import shlex
import signal

import pytest

from harness import DTRACE, ROOT, Process, eventually, run


def one_liners():
    readme = ROOT / "README.md"
    text = readme.read_text() if readme.exists() else ""
    block = re.search(r"^#+ One-liners$.*?^```\w*\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    lines = block[1].replace("\\\n", " ") if block else ""
    return re.findall(r"^(?:\$ )?(?:sudo )?(?:\./run )?dtrace (.*)", lines, re.MULTILINE)


def as_parameter(number, line):
    # Without a target, a one-liner sees every process on the machine.
    mark = pytest.mark.guest if "$target" in line else pytest.mark.guest_only
    return pytest.param(line, id=str(number), marks=mark)


def has_attached(pid):
    listing = run("ls", "-l", f"/proc/{pid}/fd").out
    return "bpf_link" in listing or "perf_event" in listing or "bpf-raw" in listing


@pytest.mark.unprivileged
def test_readme_has_one_liners():
    assert len(one_liners()) >= 3


@pytest.mark.parametrize("line", [as_parameter(*pair) for pair in enumerate(one_liners(), 1)])
def test_one_liner(line, tmp_path):
    arguments = shlex.split(line, comments=True)
    ends_by_itself = "exit(" in line or any(re.match(r"-\w*[cl]", word) for word in arguments)
    with (
        (tmp_path / "out").open("w") as out,
        Process(DTRACE, *arguments, stdout=out, cwd=tmp_path) as tracer,
    ):
        if not ends_by_itself:
            assert eventually(lambda: tracer.popen.poll() is not None or has_attached(tracer.pid))
            run("sh", "-c", "sleep 1; cat /etc/passwd /no/such/file; ls -lR /etc/apt; sleep 0.2")
            tracer.popen.send_signal(signal.SIGINT)
        result = tracer.finish().succeeded()
    # A path on a page that was never touched cannot be copied in, here as in DTrace.
    messages = [line for line in result.complaints if line.startswith("dtrace:")]
    assert [line for line in messages if "invalid address" not in line] == []
    assert (tmp_path / "out").read_text(errors="replace").strip()
