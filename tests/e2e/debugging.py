"""Drives real gdb over recordings."""

import re
from collections import Counter
from dataclasses import dataclass
from subprocess import STDOUT

import pytest

from harness import BUILD, ROOT
from recording import Studio

DEBUGGED = BUILD / "tests/programs/debugged"
SUBJECTS = DEBUGGED / "subjects"
SOURCE = ROOT / "tests/programs/debugged/subjects.c"
NO_HISTORY = "No more reverse-execution history."
SEPARATOR = "-- next command --\n"

both_cpus = pytest.mark.parametrize("quirky", [False, True], ids=["this-cpu", "quirky-cpu"])

# Debug information for libc takes gdb longer to read than most tests take.
LEAN = ["-nx", "-iex", "set debug-file-directory", "-iex", "set debuginfod enabled off"]


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


def at(mark):
    return f"subjects.c:{line_of(mark)}"


def batch(commands):
    """Arguments for gdb. A command that fails does not stop the rest."""
    separate = ["-ex", "echo " + SEPARATOR.replace("\n", "\\n")]
    return ["-batch", *LEAN, *(word for each in commands for word in (*separate, "-ex", each))]


def values(text):
    return re.findall(r"^\$\d+ = (.*)$", text, re.MULTILINE)


def functions(backtrace):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+) \(", backtrace, re.MULTILINE)


@dataclass
class Debugger:
    studio: Studio
    quirky: bool = False

    def __post_init__(self):
        if self.quirky:
            self.studio.use_quirky_cpu()

    def record(self, *command, flags=()):
        self.recorded = self.studio.record(*command, flags=flags)
        self.studio.quirk_tally.write_text("")
        return self

    def quirks(self):
        """How often each has bitten since the recording was made."""
        return Counter(self.studio.quirk_tally.read_text().split())

    def run(self, *arguments, flags=()):
        line = ["replay", "--gdb", *flags, self.studio.recording, "--", *arguments]
        result = self.studio.unstir(*line, stderr=STDOUT)
        assert not re.search("internal-error|diverged", result.out), result.out
        return result

    def answers(self, *commands, flags=()):
        """What each command printed."""
        out = self.run(*batch(commands), flags=flags).out
        assert out.count(SEPARATOR) == len(commands), out
        return out.split(SEPARATOR)[1:]

    def say(self, *commands, flags=()):
        return "".join(self.answers(*commands, flags=flags))

    def script(self, lines, flags=()):
        """For thousands of commands, none of which may fail."""
        path = self.studio.top / "commands.gdb"
        path.write_text("\n".join(lines) + "\n")
        result = self.run("-batch", *LEAN, "-x", path, flags=flags)
        assert result.status == 0, result.out[-2000:]
        return result.out

    def natively(self, command, *commands):
        """What each command printed, in a gdb that runs the program itself."""
        result = self.studio.run("gdb", *batch(commands), "--args", *command, stderr=STDOUT)
        return result.out.split(SEPARATOR)[1:]
