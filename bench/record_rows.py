"""The rows about recording and replay. Every run, native or not, is kept to one core."""

import functools
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import BUILD, Command, MeasurementError, Sampler
from rows import Row, Target

UNSTIR = str(BUILD / "bin/unstir")
SOURCES = BUILD.parent / "src"
WORK = Path(__file__).resolve().parent / "recorded"
SMALL_FILES = 20_000
REPETITIONS = 5


@functools.cache
def scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="unstir-bench-")


def place(name: str) -> Path:
    return Path(scratch().name, name)


def fresh(name: str) -> Path:
    shutil.rmtree(place(name), ignore_errors=True)
    place(name).mkdir()
    return place(name)


@functools.cache
def text_file() -> str:
    """About 16 MB of this project's lines, shuffled."""
    lines = [line for path in sorted(SOURCES.rglob("*.c")) for line in path.open("rb")]
    place("text").write_bytes(b"".join(random.Random(1).choices(lines, k=450_000)))
    return str(place("text"))


@functools.cache
def small_files() -> str:
    generator, top = random.Random(1), fresh("files")
    text = Path(text_file()).read_bytes()
    for number in range(SMALL_FILES):
        folder = top / str(number // 100)
        folder.mkdir(exist_ok=True)
        start = generator.randrange(len(text))
        (folder / str(number)).write_bytes(text[start : start + generator.randrange(4096)])
    return str(top)


def on_one_core(command: Command) -> Command:
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command]


def timed_ms(command: Command, output: str) -> float:
    """Runs in an empty folder, with standard output in a file."""
    folder = fresh("cwd")
    with place(output).open("wb") as out:
        start = time.perf_counter()
        result = subprocess.run(
            on_one_core(command),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.PIPE,
        )
        elapsed = time.perf_counter() - start
    if result.returncode != 0:
        raise MeasurementError(f"{command} exited with {result.returncode}: {result.stderr!r}")
    return elapsed * 1000


@dataclass(frozen=True)
class Work:
    name: str
    description: str
    command: Callable[[], Command]
    bound: float

    def native(self) -> float:
        return timed_ms(self.command(), "native")

    def record(self, *wrapper: str) -> float:
        command = self.command()
        folder = str(fresh("recording"))
        return timed_ms([*wrapper, UNSTIR, "record", "-o", folder, "--", *command], "recorded")

    def replay(self, *wrapper: str) -> float:
        """Replays what record() has just made."""
        elapsed = timed_ms([*wrapper, UNSTIR, "replay", str(place("recording"))], "replayed")
        if place("replayed").read_bytes() != place("recorded").read_bytes():
            raise MeasurementError(f"the replay of {self.name} printed something else")
        return elapsed

    def record_and_replay(self) -> float:
        self.record()
        return self.replay()


def python(*arguments: str) -> Command:
    return ["/usr/bin/python3", "-B", str(WORK / "compute.py"), *arguments]


def make() -> Command:
    return ["make", "-s", "-j2", "-f", str(WORK / "Makefile"), f"SOURCES={SOURCES}"]


PYTHON = Work("py", "a CPU-bound python3 script", python, 1.8)
WORKS = [
    Work("gzip", "gzip -9 of 16 MB of text", lambda: ["gzip", "-9c", text_file()], 1.2),
    Work("xz", "xz -2 of the same", lambda: ["xz", "-2c", text_file()], 1.2),
    PYTHON,
    Work(
        "sql",
        "sqlite3 inserts and queries",
        lambda: ["sqlite3", "test.db", f".read {WORK / 'orders.sql'}"],
        2.5,
    ),
    Work(
        "tar", "tar of 20,000 small files", lambda: ["tar", "cf", "a", "-C", small_files(), "."], 3
    ),
    Work("cp", "cp -a of the same", lambda: ["cp", "-a", small_files(), "copy"], 3),
    Work("make", "make -j2 with gcc -O2, on a part of this project", make, 5),
]


def replay_beside_profiler() -> float:
    """Timed from inside perf, which takes a second of its own to finish."""
    profiler = ["perf", "record", "-q", "-N", "-o", str(place("perf.data")), "--"]
    PYTHON.record()
    PYTHON.replay(*profiler, "/usr/bin/time", "-f", "%e", "-o", str(place("elapsed")))
    return 1000 * float(place("elapsed").read_text())


def peak_mib(replays: bool, rounds: int) -> Sampler:
    """The largest of the supervisor and the program, on a loop of calls, threads and children."""
    work = Work("steady", "", lambda: ["/usr/bin/python3", str(WORK / "steady.py"), str(rounds)], 0)
    meter = ["/usr/bin/time", "-f", "%M", "-o"]

    def sample() -> float:
        work.record(*meter, str(place("peak")))
        if replays:
            work.replay(*meter, str(place("peak")))
        return int(place("peak").read_text()) / 1024

    return sample


def work_rows(work: Work) -> list[Row]:
    recorded = f"record {work.description}; the peer is the native run"
    replayed = "replay that; the peer is recording it"
    return [
        Row(
            f"rec-{work.name}",
            recorded,
            "ms",
            work.record,
            work.native,
            Target("<=", work.bound),
            REPETITIONS,
        ),
        Row(
            f"play-{work.name}",
            replayed,
            "ms",
            work.record_and_replay,
            work.record,
            Target("<=", 1),
            REPETITIONS,
        ),
    ]


def memory_row(name: str, verb: str, replays: bool) -> Row:
    work = f"peak memory to {verb} a long run; the peer is a run one tenth as long"
    return Row(
        name, work, "MiB", peak_mib(replays, 500), peak_mib(replays, 50), Target("<=", 1.1), 1
    )


RECORD_ROWS = [
    *(row for work in WORKS for row in work_rows(work)),
    memory_row("rec-mem", "record", replays=False),
    memory_row("play-mem", "replay", replays=True),
    Row(
        "play-perf",
        "replay the python3 script under perf record; the peer is the replay alone",
        "ms",
        replay_beside_profiler,
        PYTHON.replay,
        Target("within", 1.2),
        REPETITIONS,
    ),
]
