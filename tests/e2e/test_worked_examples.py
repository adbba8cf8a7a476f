"""The manual's worked examples are typed as they stand, and print what it shows."""

import re
import shutil
from subprocess import STDOUT

import pytest

from harness import BUILD, ROOT

pytestmark = pytest.mark.unprivileged

PROMPT = "(gdb) "


def steady(text):
    """Without the layout, and the addresses and instants that vary among machines."""
    return " ".join(re.sub(r"0x(0000)?[57]\w{11}|\d+:\d+:", "#", text).split())


@pytest.mark.parametrize("page", ["replay.md", "scripting-recordings.md"])
def test_example(studio, page):
    example = (ROOT / "docs" / page).read_text().split("\n## ")[1]
    shutil.copy(ROOT / re.search(r"\]\(\.\./(\S+\.c)\)", example)[1], studio.work)
    for script, name in re.findall(r"```d\n(/\* (\S+) \*/.*?)```", example, re.DOTALL):
        (studio.work / name).write_text(script)
    environment = studio.options["env"]
    environment["PATH"] = f"{BUILD / 'bin'}:{environment['PATH']}"
    transcript = "".join(re.findall(r"```console\n(.*?)```", example, re.DOTALL))
    steps = re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]
    assert len(steps) >= 3
    for command, *lines in map(str.splitlines, steps):
        typed = "".join(f"{each[len(PROMPT) :]}\n" for each in lines if each.startswith(PROMPT))
        # With a command after it, the shell stays to report a crash.
        result = studio.run("sh", "-c", f"{command}; :", feed=typed.encode(), stderr=STDOUT)
        rest = steady(result.out)
        for line in (each for each in lines if not each.startswith(PROMPT)):
            _, found, rest = rest.partition(steady(line))
            assert found, f"{command} did not print {line!r}, but:\n{result.out}"
