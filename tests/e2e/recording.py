"""Records and replays commands, for the tests of both."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BUILD, ENVIRONMENT, Process, run

UNSTIR = BUILD / "bin/unstir"
PROGRAMS = BUILD / "tests/programs/recorded"
OWN_FAILURE = 125

# REPLAYS=20 ./run tests host -k record
REPLAYS = int(os.environ.get("REPLAYS", "2"))

both_ways_of_logging = pytest.mark.parametrize(
    "logging", [[], ["--no-in-process"]], ids=["in-process", "stopping"]
)


def scenes_of(*programs):
    """Each scene that needs no help from the test, as (program, scene)."""
    return [
        (program, scene)
        for program in programs
        if (PROGRAMS / program).exists()
        for scene in subprocess.check_output([PROGRAMS / program], text=True).split()
    ]


@dataclass
class Studio:
    """A folder to run commands in, with a library of recordings of its own."""

    top: Path

    def __post_init__(self):
        self.work = self.top / "work"
        self.work.mkdir()
        self.recording = self.top / "recording"
        self.log = self.recording / "events"
        self.quirk_tally = self.top / "quirks"
        self.options = {"cwd": self.work, "env": {**ENVIRONMENT, "HOME": str(self.top)}}

    def use_quirky_cpu(self):
        """All that it starts now sees a CPU like Knights Landing."""
        self.options["env"]["UNSTIR_TEST_CPU_QUIRKS"] = str(self.quirk_tally)

    def run(self, *argv, **options):
        return run(*argv, **{**self.options, **options})

    def unstir(self, *arguments, **options):
        return self.run(UNSTIR, *arguments, **options)

    def record_line(self, *command, flags=()):
        return [UNSTIR, "record", "-o", self.recording, *flags, "--", *command]

    def record(self, *command, flags=(), **options):
        return self.run(*self.record_line(*command, flags=flags), **options)

    def start_recording(self, *command, flags=()):
        return Process(*self.record_line(*command, flags=flags), **self.options)

    def replay(self, *flags):
        return self.unstir("replay", *flags, self.recording)

    def replays_as(self, recorded, times=REPLAYS):
        for _ in range(times):
            assert self.replay() == recorded
        return recorded

    def round_trip(self, *command, flags=(), **options):
        """The command must succeed, and each replay must give what it gave."""
        return self.replays_as(self.record(*command, flags=flags, **options).succeeded())

    def dump(self, *flags):
        return self.unstir("dump", *flags, self.recording).clean().out
