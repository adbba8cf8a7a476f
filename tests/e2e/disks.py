"""Block devices of a test's own, and a record of what the io provider says of them."""

import contextlib
import fcntl
import mmap
import os
from dataclasses import dataclass
from pathlib import Path

from harness import IN_GUEST, Process, run, tracing

KIB = 1024
MIB = 1024 * KIB
SECTOR = 512
LOOP_CTL_ADD = 0x4C80
LOOP_CTL_REMOVE = 0x4C81
FIRST_OWN_LOOP = 700

B_BUSY, B_DONE, B_ERROR, B_PAGEIO, B_PHYS = 0x1, 0x2, 0x4, 0x10, 0x20
B_READ, B_WRITE, B_ASYNC = 0x40, 0x100, 0x400


def load_modules(*names):
    if IN_GUEST:
        run("modprobe", "--all", *names).succeeded()


@dataclass
class Disk:
    path: Path
    backing: int

    @property
    def system(self):
        return Path("/sys/block", self.path.name)

    def tune(self, **settings):
        for name, value in settings.items():
            (self.system / "queue" / name).write_text(str(value))

    def merged_writes(self):
        return int((self.system / "stat").read_text().split()[5])


@contextlib.contextmanager
def new_loop_number():
    """A device that nobody else has used, so that its settings are ours to change."""
    load_modules("loop")
    with open("/dev/loop-control") as control:
        number = FIRST_OWN_LOOP
        while True:
            with contextlib.suppress(FileExistsError):
                fcntl.ioctl(control, LOOP_CTL_ADD, number)
                break
            number += 1
        try:
            yield number
        finally:
            # Something such as udev may still have it open.
            with contextlib.suppress(OSError):
                fcntl.ioctl(control, LOOP_CTL_REMOVE, number)


@contextlib.contextmanager
def loop_disk(size=32 * MIB):
    """A loop device in memory. The lock keeps udev from reading it."""
    backing = os.memfd_create("disk", os.MFD_ALLOW_SEALING)
    os.ftruncate(backing, size)
    with open(backing), new_loop_number() as number, open(f"/dev/loop{number}") as device:
        fcntl.flock(device, fcntl.LOCK_SH)
        run("losetup", "--partscan", device.name, f"/proc/{os.getpid()}/fd/{backing}").succeeded()
        try:
            fcntl.flock(device, fcntl.LOCK_EX)
            yield Disk(Path(device.name), backing)
        finally:
            run("losetup", "--detach", device.name).succeeded()


@contextlib.contextmanager
def mounted(source, directory, *options):
    """Mounts it in a namespace of its own. Gives the path by which this process gets there."""
    directory.mkdir(exist_ok=True)
    script = 'mount "$@" "$0" && echo mounted && read line; umount "$0"'
    with Process("unshare", "--mount", "sh", "-c", script, directory, *options, source) as holder:
        assert holder.read_line() == "mounted"
        yield Path(f"/proc/{holder.pid}/root{directory}")
        holder.finish(b"\n").succeeded()


@contextlib.contextmanager
def opened(path, flags=os.O_RDWR | os.O_CREAT):
    fd = os.open(path, flags)
    try:
        yield fd
    finally:
        os.close(fd)


def aligned(size):
    buffer = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    buffer.write(b"x" * size)
    return buffer


def write_directly(path, size, offset=0):
    with opened(path, os.O_WRONLY | os.O_DIRECT) as fd:
        return os.pwrite(fd, aligned(size), offset)


def read_directly(path, size, offset=0):
    with opened(path, os.O_RDONLY | os.O_DIRECT) as fd:
        return os.preadv(fd, [aligned(size)], offset)


NUMBERS = {
    "cookie": "arg0",
    "pointer": "(int64_t)(args[0] == (void *)arg0)",
    "tid": "tid",
    **{name: f"args[0]->b_{name}" for name in ("flags", "bcount", "blkno", "lblkno", "resid")},
    **{name: f"args[0]->b_{name}" for name in ("bufsize", "error", "edev")},
    "addr": "(int64_t)args[0]->b_addr",
    **{name: f"args[1]->dev_{name}" for name in ("major", "minor", "instance")},
    **{name: f"args[2]->fi_{name}" for name in ("offset", "oflags")},
}
STRINGS = {
    "probe": "probename",
    "module": "probemod",
    "driver": "args[1]->dev_name",
    "statname": "args[1]->dev_statname",
    "device": "args[1]->dev_pathname",
    **{name: f"args[2]->fi_{name}" for name in ("name", "dirname", "pathname", "fs", "mount")},
}
# The test names a device to watch, or marks the end of what it did, by a call that it cannot
# make by chance.
WATCH, MARK = 1001, 1002
RECORDER = """
syscall::getpriority:entry /pid == $1 && (int)arg0 == {watch}/ {{ watched[(dev_t)arg1] = 1; }}
syscall::getpriority:entry /pid == $1 && (int)arg0 == {mark}/ {{ watched[(dev_t)arg1] = 0; }}
syscall::getpriority:entry /pid == $1 && (int)arg0 == {mark}/ {{ printf("mark\\n"); }}
{probes} /watched[args[0]->b_edev]/ {{ printf("{formats}\\n", {values}); }}
"""


class Event:
    def __init__(self, line):
        words = line.split("|")
        values = [*map(int, words[: len(NUMBERS)]), *words[len(NUMBERS) :]]
        self.__dict__.update(zip([*NUMBERS, *STRINGS], values, strict=True))

    def __repr__(self):
        return repr(self.__dict__)

    @property
    def direction(self):
        return {B_READ: "R", B_WRITE: "W"}[self.flags & (B_READ | B_WRITE)]


def kernel_device(path):
    """As b_edev has it."""
    number = os.stat(path).st_rdev
    return os.major(number) << 20 | os.minor(number)


def signal_recorder(what, device):
    with contextlib.suppress(OSError):
        os.getpriority(what, device)


class Recorder:
    def __init__(self, tracer):
        self.tracer = tracer

    @contextlib.contextmanager
    def watching(self, *devices):
        """Gives a list, which holds their events once the block has ended."""
        events = []
        for device in devices:
            signal_recorder(WATCH, device)
        try:
            yield events
        finally:
            for device in devices:
                signal_recorder(MARK, device)
            for _ in devices:
                events.extend(map(Event, iter(self.tracer.read_line, "mark")))


@contextlib.contextmanager
def recording(probes):
    formats = "|".join(["%d"] * len(NUMBERS) + ["%s"] * len(STRINGS))
    values = ", ".join([*NUMBERS.values(), *STRINGS.values()])
    program = RECORDER.format(watch=WATCH, mark=MARK, probes=probes, formats=formats, values=values)
    with tracing(program, os.getpid()) as tracer:
        yield Recorder(tracer)
        tracer.stop().clean()


def pairs(events, first="start", second="done"):
    """Each start with its done. Fails unless they pair up, and agree on what scripts pair by."""
    in_flight, finished = {}, []
    for event in events:
        if event.probe == first:
            assert event.cookie not in in_flight
            in_flight[event.cookie] = event
        elif event.probe == second:
            finished.append((in_flight.pop(event.cookie), event))
    assert not in_flight
    for start, done in finished:
        for member in ("edev", "blkno", "lblkno", "addr", "direction", "bufsize", "pathname"):
            assert getattr(start, member) == getattr(done, member), member
        assert start.addr == start.cookie
        assert start.pointer == done.pointer == 1
        assert start.flags & (B_BUSY | B_DONE) == B_BUSY
        assert done.flags & (B_BUSY | B_DONE) == B_DONE
    return finished


def transfers(events):
    """Direction, block and bytes of each, in order of block."""
    return sorted((done.direction, done.blkno, done.bcount) for _, done in pairs(events))
