"""The lockstat provider, on locks that tests/programs/locks.c uses a known number of times."""

import errno
import os
from collections import Counter

import pytest

from harness import dtrace, eventually

COUNT = 5
WRITER, READER = 0, 1

PRIVATE = "getf(arg1)->private_data"
TERMINAL = f"((struct tty_file_private *){PRIVATE})->tty"
INODE_LOCK = "&getf(arg1)->f_inode->i_rwsem"
OWNER_LOCK = """__has_member(struct file, f_owner.lock) ?
    &getf(arg1)->f_owner.lock : &getf(arg1)->f_owner->lock"""
LOCKS = {
    "mutex": f"&((struct pipe_inode_info *){PRIVATE})->mutex",
    "spinlock": f"&((struct eventfd_ctx *){PRIVATE})->wqh.lock",
    "rwlock": OWNER_LOCK,
    "rwsem": INODE_LOCK,
    "downgrade": "&curthread->mm->mmap_lock",
    "readers": f"&((struct n_tty_data *){TERMINAL}->disc_data)->atomic_read_lock",
    "writer": INODE_LOCK,
    "rivals": OWNER_LOCK,
}
OURS = "pid == $target && arg0 == lock"


def events(scene, clauses, count=COUNT):
    """The lines that the clauses print, as lists of words and numbers."""
    program = f"""
        syscall::getpriority:entry /pid == $target/ {{
            lock = arg0 == 100 ? (int64_t)({LOCKS[scene]}) : 0;
            began = timestamp;
        }}"""
    result = dtrace("-qn", program + clauses, "-c", f"locks {scene} {count}").clean()
    lines = result.out.strip().splitlines()
    return [[int(word) if word.isdigit() else word for word in line.split()] for line in lines]


def show(probes, *values):
    """A clause that prints the probe's name and these values."""
    layout = "%s" + " %d" * len(values)
    return f'{probes} /{OURS}/ {{ printf("{layout}\\n", {", ".join(["probename", *values])}); }}'


PLAUSIBLE_TIME = "args[1] > 0 && args[1] < timestamp - began"


@pytest.mark.guest_only
def test_mutex_is_held_between_acquire_and_release():
    probes = "lockstat:::adaptive-acquire, lockstat:::adaptive-release"
    rows = events("mutex", show(probes, "mutex_owned(args[0])"))
    assert rows == [["adaptive-acquire", 1], ["adaptive-release", 1]] * COUNT


@pytest.mark.guest_only
def test_spinlock_is_held_between_acquire_and_release():
    probes = "lockstat:::spin-acquire, lockstat:::spin-release"
    timing = f"lockstat:::spin-acquire /{OURS}/ {{ self->since = timestamp; }}"
    rows = events(
        "spinlock", timing + show(probes, "args[0]->rlock.raw_lock.locked", "!!self->since")
    )
    assert rows == [["spin-acquire", 1, 1], ["spin-release", 1, 1]] * COUNT


@pytest.mark.guest_only
@pytest.mark.parametrize(
    ("kind", "has_writer"),
    [("rwlock", "rw_iswriter(args[0])"), ("rwsem", "args[0]->count.counter & 1")],
)
def test_readers_and_writers(kind, has_writer):
    probes = f"lockstat::{kind}:rw-acquire, lockstat::{kind}:rw-release"
    rows = events(kind, show(probes, "args[1]", has_writer))
    holds = [(WRITER, 1), (READER, 0), (READER, 0)] * COUNT
    assert rows == [[name, *hold] for hold in holds for name in ("rw-acquire", "rw-release")]


@pytest.mark.guest_only
def test_downgrade():
    rows = events("downgrade", show("lockstat:::rw-downgrade", "args[0]->count.counter & 1"))
    assert rows == [["rw-downgrade", 0]] * COUNT


@pytest.mark.guest
def test_mutex_wait_fires_unless_it_is_interrupted():
    probes = "lockstat:::adaptive-spin, lockstat:::adaptive-block"
    rows = events("readers", show(probes, "mutex_owned(args[0])", PLAUSIBLE_TIME))
    assert rows == [["adaptive-spin", 1, 1], ["adaptive-block", 1, 1]] * COUNT


@pytest.mark.guest_only
def test_interrupted_wait_is_an_error():
    rows = events("readers", show("lockstat:::adaptive-acquire-error", "args[1]"))
    assert rows == [["adaptive-acquire-error", errno.EINTR]] * COUNT


@pytest.mark.guest
def test_wait_for_a_writer():
    rows = events("writer", show("lockstat:::rw-block", PLAUSIBLE_TIME, "arg2", "arg3", "arg4"))
    assert rows == [["rw-block", 1, WRITER, 1, 0]] * COUNT


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="spinning needs two CPUs")
def test_spins_equal_the_kernels_reports():
    """How often two threads collide is chance, so the tracepoint's own count is the measure."""
    inner = "pid == $target && arg0 == lock + offsetof(struct qrwlock, wait_lock)"
    clauses = f"""
        lockstat:::rw-spin /{OURS} && {PLAUSIBLE_TIME}/ {{ @["fired", arg2] = count(); }}
        lockstat:::spin-spin /{inner} && {PLAUSIBLE_TIME}/ {{ @["fired", 2] = count(); }}
        rawtp:::contention_begin /{OURS}/ {{ @["reported", (arg1 & 2) != 0] = count(); }}
        rawtp:::contention_begin /{inner}/ {{ @["reported", 2] = count(); }}"""
    totals = {"fired": Counter(), "reported": Counter()}

    def saw_every_kind():
        for source, kind, count in events("rivals", clauses, 100_000):
            totals[source][kind] += count
        return len(totals["reported"]) == 3

    assert eventually(saw_every_kind)
    assert totals["fired"] == totals["reported"]


@pytest.mark.parametrize(
    ("probe", "reason"),
    [
        ("lockstat:::rw-upgrade", "cannot upgrade a read lock"),
        ("lockstat:::thread-spin", "no thread locks"),
        ("cpc:::cycles-all-10000", "there is no cpc provider: dtrace does not program"),
        ("mib:::tcpActiveOpens", "there is no mib provider: Linux updates its SNMP counters"),
        ("fsinfo:::read", "there is no fsinfo provider"),
        ("plockstat$pid:::mutex-block", "only illumos's libc"),
        ("nfsv3:::op-read-start", "there is no nfsv3 provider"),
        ("nfsv4:::op-read-start", "there is no nfsv4 provider"),
        ("iscsi:::xfer-start", "there is no iscsi provider"),
    ],
)
def test_what_is_absent_says_why(probe, reason):
    result = dtrace("-n", probe)
    assert result.status == 1
    assert reason in result.err
    dtrace("-Zn", f"{probe} {{}} BEGIN {{ exit(0); }}").succeeded()
