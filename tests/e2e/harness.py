"""Runs the dtrace under test, and the programs of tests/programs that it traces."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
DTRACE = Path(os.environ.get("DTRACE", BUILD / "bin/dtrace"))
IN_GUEST = "unstir.guest" in Path("/proc/cmdline").read_text().split()

# Only ever reached by a test that hangs; no test asserts on speed.
PATIENCE_S = 180 if IN_GUEST else 30

ENVIRONMENT = {
    "PATH": f"{DTRACE.parent}:{BUILD / 'tests/programs'}:/usr/sbin:/usr/bin:/sbin:/bin",
    "LC_ALL": "C",
    "TZ": "UTC",
}

# Where the programs fire, hop and nap_then_spin leave their marks.
MARK = "syscall::getpriority:entry /pid == $target/"
READY = 'BEGIN { printf("ready\\n"); }'

WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]

NOTICE = re.compile(r"dtrace: (.* matched \d+ probes?|pid \d+ has exited)$")
# An interrupt can reach a kernel probe while it runs, at any time and for anyone's sake. A test
# whose own event is skipped fails by its count.
NESTED = re.compile(r"dtrace: \d+ recursion drops? ")
# Unwinders know a signal's frame by this function's bytes, so only a uprobe can probe it.
UNPATCHABLE = re.compile(r"dtrace: skipped 1 probe; .*:__restore_rt:entry: ")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def complaints(self):
        """What is on standard error, apart from the notices that any run may give."""
        usual = [NOTICE, NESTED, *[UNPATCHABLE] * (Process.way == "powerless")]
        return [line for line in self.err.splitlines() if not any(u.match(line) for u in usual)]

    def succeeded(self):
        assert self.status == 0, self.err
        return self

    def clean(self):
        assert self.succeeded().complaints == []
        return self

    def drops(self, kind="drop"):
        return sum(map(int, re.findall(rf"(?:dtrace:|\]) (\d+) {kind}s?\b", self.err)))


def decode(data):
    return (data or b"").decode(errors="surrogateescape")


class Process:
    """A command in a process group of its own, which ends with the `with` block."""

    way = None  # see the marker `ways`

    def __init__(self, *argv, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {**streams, "env": ENVIRONMENT, **options}
        words = list(argv)
        if self.way == "powerless":
            words[:0] = WITHOUT_CAPABILITIES
        elif self.way and DTRACE in words:
            words.insert(words.index(DTRACE) + 1, f"-xinprocess={self.way}")
        self.popen = subprocess.Popen(list(map(str, words)), bufsize=0, process_group=0, **options)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.__exit__(*exception)

    def read_line(self):
        assert select.select([self.popen.stdout], [], [], PATIENCE_S)[0], "no output came"
        line = self.popen.stdout.readline()
        assert line, decode(self.popen.stderr.read())
        return decode(line).removesuffix("\n")

    def finish(self, stdin=None):
        out, err = self.popen.communicate(stdin, timeout=PATIENCE_S)
        return Result(self.popen.returncode, decode(out), decode(err))

    def stop(self, number=signal.SIGINT):
        self.popen.send_signal(number)
        return self.finish()


def run(*argv, feed=None, **options):
    with Process(*argv, **options) as process:
        return process.finish(feed)


def dtrace(*arguments, **options):
    return run(DTRACE, *arguments, **options)


def output_of(program, *arguments):
    """What a quiet run prints. It must succeed without complaint."""
    return dtrace("-qn", program, *arguments).clean().out


def numbers(text):
    return [int(word) for word in text.split()]


@contextlib.contextmanager
def tracing(program, *arguments):
    """A quiet dtrace in the background, with its probes live."""
    with Process(DTRACE, "-qn", READY + program, *arguments) as tracer:
        assert tracer.read_line() == "ready"
        yield tracer


def waiting(command):
    """A process that becomes the command when finish() closes its input."""
    return Process("sh", "-c", f"read line; exec {command}")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def process_state(pid):
    """The letter that ps shows; "Z" also for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"
