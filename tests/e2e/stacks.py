"""Reads the user stacks that dtrace prints, and knows those of tests/programs/frames.c."""

import contextlib
import re
import signal

from harness import BUILD, Process, eventually, process_state, run, tracing

FRAMES = BUILD / "tests/programs/frames"
CUT_SHORT = "[cut short]"
PRINT_STACK = '{ printf("%k--\\n", ustack()); }'

# Each scene's functions in the program itself, up to main().
SCENES = {
    "shapes": ["tip", "realigned", "large", "shapes"],
    "callback": ["tip", "compare", "callback"],
    "signals": ["tip", "handler", "handler", "signals"],
}
START = ["main", "_start"]


def stacks_in(output):
    return [re.findall(r"^ {14}(.+)$", text, re.MULTILINE) for text in output.split("--\n")[:-1]]


def functions(stack, module="frames"):
    """Those of one module, and the mark of a stack that was cut short."""
    pattern = rf"{re.escape(module)}`(.+?)(?:\+0x\w+)?|({re.escape(CUT_SHORT)})"
    return [match[match.lastindex] for line in stack if (match := re.fullmatch(pattern, line))]


def function_starts():
    """In frames, whose addresses are also offsets in the file."""
    listing = run("nm", FRAMES).succeeded().out
    return {name: int(start, 16) for start, name in re.findall(r"(\w+) t (\w+)", listing)}


@contextlib.contextmanager
def paused(*argv, **options):
    """A program of frames.c that has come to its scene pause_here."""
    with Process(*argv, **options) as process:
        assert process.read_line() == "paused"
        yield process


@contextlib.contextmanager
def asleep(tracer):
    """Meanwhile dtrace can answer no notice, and reads of no new code."""
    tracer.popen.send_signal(signal.SIGSTOP)
    assert eventually(lambda: process_state(tracer.pid) == "T")
    yield
    tracer.popen.send_signal(signal.SIGCONT)


def trace_to_end(process, body=PRINT_STACK, *, is_late=False):
    """The result for a paused process. If is_late, dtrace sleeps until the process has gone."""
    probe = f"syscall::getpriority:entry /pid == $target || progenyof($target)/ {body}"
    with tracing(probe, "-p", process.pid) as tracer:
        with asleep(tracer) if is_late else contextlib.nullcontext():
            process.finish().succeeded()
        return tracer.finish()


def compile_c(output, *arguments, source=None):
    from_input = ["-x", "c", "-"] if source else []
    feed = source.encode() if source else None
    run("gcc", "-O2", "-o", output, *from_input, *arguments, feed=feed).succeeded()
    return output
