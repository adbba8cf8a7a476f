"""What a recording promises, and what happens when it cannot be made or has been harmed."""

import errno
import mmap
import os
import random
import re
import resource
import shutil
import signal
import stat
import struct
import tempfile
from pathlib import Path

import pytest

import recording_format as stored
from harness import ROOT, eventually
from recording import OWN_FAILURE, PROGRAMS, UNSTIR, both_ways_of_logging

pytestmark = pytest.mark.unprivileged

GETRANDOM, GETPID, RBX = 318, 39, 3
KEPT = ROOT / "tests/recordings"
COUNT_FOR_EVER = "i=0; while :; do i=$((i + 1)); echo $i; head -c 20000 /dev/urandom >noise; done"


def refused(result, pattern):
    assert result.status == OWN_FAILURE, result
    assert re.search(pattern, result.err), result.err
    return result


def test_input_output_and_status_pass_through(studio):
    recorded = studio.record("sh", "-c", "tr a-z A-Z; echo oops >&2; exit 7", feed=b"quiet\n")
    assert (recorded.status, recorded.out, recorded.err) == (7, "QUIET\n", "oops\n")
    studio.replays_as(recorded)


def test_output_to_a_file(studio):
    (studio.work / "text").write_text("copied\n")
    with (studio.work / "out").open("w") as out:
        studio.record("sh", "-c", "date +%N; cat text; echo x >other", stdout=out).succeeded()
    assert studio.replay().clean().out == (studio.work / "out").read_text()


def test_replay_touches_no_file(studio):
    (studio.work / "old").touch()
    recorded = studio.record("sh", "-c", "rm old; echo a >new; mkdir folder; cat new").succeeded()
    shutil.rmtree(studio.work)
    studio.work.mkdir()
    (studio.work / "old").touch()
    studio.replays_as(recorded)
    assert [path.name for path in studio.work.iterdir()] == ["old"]


def test_recording_stands_alone(studio):
    libraries = re.findall(r"(/\S+) \(", studio.run("ldd", "/usr/bin/sort").out)
    for path in [*libraries, "/usr/bin/sort"]:
        shutil.copy(path, studio.work)
    (studio.work / "input").write_text("b\na\n")
    loader = ["./ld-linux-x86-64.so.2", "--library-path", "."]
    recorded = studio.record(*loader, "./sort", "input").succeeded()
    assert f"{studio.work}/libc.so.6" in studio.dump("--effects")
    (studio.work / "libc.so.6").write_text("changed")
    assert studio.replays_as(recorded, 1).out == "a\nb\n"
    shutil.rmtree(studio.work)
    moved = studio.recording.rename(studio.top / "moved")
    assert studio.unstir("replay", moved, cwd="/") == recorded


def test_needs_no_root(studio):
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    command = ["sh", "-c", "id -u; locale -a; date +%N | cat"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(UNSTIR, folder)
        recorded = studio.run("./unstir", "record", "-o", "r", *command, cwd=folder, **nobody)
        assert recorded.clean().out.split()[0] != "0"
        assert studio.run("./unstir", "replay", "r", cwd=folder, **nobody) == recorded


def test_only_the_owner_can_read(studio):
    studio.record("true", umask=0).clean()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (studio.recording, studio.log)]
    assert modes == [0o700, 0o600]


def test_it_is_compressed(studio):
    studio.record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=50").succeeded()
    assert studio.log.stat().st_size < 5 << 20


REREADS = """
import hashlib, os, random
fd, digest = os.open("pages", os.O_RDWR | os.O_CREAT), hashlib.sha256()
os.write(fd, os.urandom(8 << 13))
for _ in range(3000):
    os.pwrite(fd, os.urandom(random.randrange(40)), random.randrange(8 << 13))
    digest.update(os.pread(fd, 8192, random.randrange(8) << 13))
print(digest.hexdigest())
"""


def test_pages_that_are_read_again_take_little_room(studio):
    python = ["/usr/bin/python3", "-Sc"]
    studio.record(*python, REREADS.replace("3000", "0")).clean()
    size_without = studio.log.stat().st_size
    studio.log.unlink()
    recorded = studio.round_trip(*python, REREADS)
    assert studio.log.stat().st_size - size_without < 3000 * 8192 / 3
    # The second reader of the format must undo the patches in the same way.
    stored.write_blocks(studio.log, stored.read_blocks(studio.log))
    studio.replays_as(recorded, 1)


@pytest.mark.guest
def test_recording_of_format_1_replays(studio):
    replayed = studio.unstir("replay", KEPT / "format-1")
    assert (replayed.status, replayed.err) == (3, "")
    assert replayed.out == (KEPT / "format-1/output").read_text()


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="it is x86-64-v3")
def test_wider_recording_of_format_1_replays(studio):
    replayed = studio.unstir("replay", KEPT / "format-1-threads").clean()
    assert replayed.out == (KEPT / "format-1-threads/output").read_text()


def test_kept_recordings_have_all_that_the_format_describes():
    manual = (ROOT / "docs/recording-format.md").read_text()
    types, kinds = set(), set()
    for path in KEPT.glob("*/events"):
        items = [item for items in stored.read_blocks(path) for item in items]
        types |= {stored.POOLED_WRITE if item.is_pooled else item.type for item in items}
        kinds |= {item.body[0] for item in items if item.type == stored.EVENT}
    for heading, found in [("Type", types), ("Kind", kinds)]:
        tables = "".join(re.findall(rf"(?s)\| {heading} \|.*?\n\n", manual))
        cells = re.findall(r"(?m)^\| (\d[\dx, ]*) \|", tables)
        assert found == {int(number, 0) for cell in cells for number in cell.split(",")}


def test_later_format_is_refused(studio):
    studio.record("true").clean()
    data = studio.log.read_bytes()
    studio.log.write_bytes(stored.file_header(2) + data[stored.FILE_HEADER_SIZE :])
    refused(studio.replay(), "has format 2")


def test_cpu_levels_hide_features(studio):
    native = studio.run(PROGRAMS / "sources", "features").out.split()
    for level, shown in [("x86-64-v2", 1), ("x86-64-v3", 2), ("native", 3)]:
        if all(feature == "1" for feature in native[: min(shown, 2)]):
            seen = studio.round_trip(PROGRAMS / "sources", "features", flags=["--cpu", level])
            assert seen.out.split() == native[:shown] + ["0"] * (3 - shown)
            studio.log.unlink()


def test_cpu_that_lacks_a_feature_is_refused(studio):
    on_old_cpu = ["qemu-x86_64", "-cpu", "core2duo", UNSTIR]
    studio.record("true", flags=["--cpu", "x86-64-v2"]).clean()
    refused(studio.run(*on_old_cpu, "replay", studio.recording), "lacks: sse4_1, sse4_2, popcnt ")
    too_high = studio.run(*on_old_cpu, "record", "--cpu", "x86-64-v3", "true")
    refused(too_high, "below x86-64-v3: it lacks .*avx2")


def tamper(studio, call, change):
    """Changes the last event of that system call, and gives its number."""
    blocks = stored.read_blocks(studio.log)
    events = [each for each in stored.events_of(blocks) if each[1].word(stored.CODE_AT) == call]
    number, event, effects = events[-1]
    change(event, effects)
    stored.write_blocks(studio.log, blocks)
    return number


@both_ways_of_logging
@pytest.mark.parametrize(
    ("at", "message"),
    [(stored.REGISTERS_AT + 8 * RBX, "rbx is 0x"), (stored.TICKS_AT, "needs an event at 0x")],
)
def test_divergence_names_the_event(studio, logging, at, message):
    studio.record(PROGRAMS / "sources", "entropy", flags=logging).succeeded()
    number = tamper(studio, GETPID, lambda event, _: event.set_word(at, event.word(at) + 1))
    replayed = refused(studio.replay(), rf"diverged at event {number} \(getpid .*{message}")
    assert "AT_RANDOM" in replayed.out
    assert "pid" not in replayed.out


def test_checksums_see_what_registers_do_not(studio):
    def spoil(_, effects):
        next(item for item in effects if item.type == stored.WRITE).body[-1] ^= 1

    unused_bytes = ["/usr/bin/python3", "-Sc", "import os; os.getrandom(99)"]
    studio.record(*unused_bytes, flags=["--no-in-process"]).clean()
    tamper(studio, GETRANDOM, spoil)
    studio.replay().clean()
    studio.log.unlink()
    studio.record(*unused_bytes, flags=["--no-in-process", "--checksum"]).clean()
    number = tamper(studio, GETRANDOM, spoil)
    refused(studio.replay(), rf"diverged at event {number} \(getrandom .*memory differs in 0x")


def replays_a_part_of(studio, output):
    replayed = refused(studio.replay(), r"cut short after event \d+")
    assert replayed.out
    assert output.startswith(replayed.out)
    assert "cut short" in studio.unstir("ls", studio.recording).out


def test_recorder_is_killed(studio):
    with studio.start_recording("sh", "-c", COUNT_FOR_EVER) as recorder:
        first = recorder.read_line()
        size = studio.log.stat().st_size
        assert eventually(lambda: studio.log.stat().st_size > size + (2 << 20))
        rest = recorder.stop(signal.SIGKILL).out
    replays_a_part_of(studio, f"{first}\n{rest}")


NOISY = ["sh", "-c", "echo start; head -c 9M /dev/urandom >/dev/null; echo end; exit 4"]


def test_max_size(studio):
    recorded = studio.record(*NOISY, flags=["--max-size", "5M"])
    assert (recorded.status, recorded.out) == (4, "start\nend\n")
    assert "cut short" in recorded.err
    assert 3 << 20 < studio.log.stat().st_size <= 5 << 20
    replays_a_part_of(studio, recorded.out)


@both_ways_of_logging
def test_reading_the_recording_itself_comes_to_an_end(studio, logging):
    command = ["sh", "-c", 'head -c 3M /dev/urandom >/dev/null; cksum "$0"', studio.log]
    studio.round_trip(*command, flags=["--max-size", "50M", *logging]).clean()


def test_write_fails_within_a_block(studio):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20))

    recorded = studio.record(*NOISY, preexec_fn=limit)
    assert recorded.status == 4
    assert "File too large" in recorded.err
    replays_a_part_of(studio, recorded.out)


def test_disk_fills(studio):
    script = '''mount -t tmpfs -o size=5m tmpfs . && cd "$PWD" || exit
        kept=$1; shift; "$0" record -o r "$@"; cp -r r "$kept"'''
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    recorded = studio.run(*private, UNSTIR, studio.recording, *NOISY).succeeded()
    assert "No space left on device" in recorded.err
    replays_a_part_of(studio, recorded.out)


def test_damage_is_refused_with_its_place(studio):
    studio.record("echo", "hello").clean()
    data = studio.log.read_bytes()
    generator = random.Random(1)
    for start, end, _ in stored.block_extents(data):
        for at in (start + generator.randrange(stored.BLOCK_HEADER_SIZE), end - 1):
            studio.log.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
            assert refused(studio.replay(), f"damaged in the block at byte {start},").out == ""


def test_hostile_recordings_end_cleanly(studio):
    """Checksums are right here, so the replayer itself meets the nonsense."""
    studio.recording.mkdir()
    for seed in range(150):
        generator = random.Random(seed)
        blocks = stored.read_blocks(KEPT / "format-1/events")
        items = [item for items in blocks for item in items if len(item.body) >= 8]
        for item in generator.sample(items, generator.randint(1, 2)):
            at = 8 * generator.randrange(min(len(item.body) // 8, generator.choice([4, 23])))
            flipped = item.word(at) ^ 1 << generator.randrange(64)
            item.set_word(at, generator.choice([0, -1, 0x60000000, 0x7A000000, flipped, flipped]))
        stored.write_blocks(studio.log, blocks)
        replayed = studio.replay("--quiet")
        changed_ending = blocks[-1][-1].word(0) != 3 << 8
        assert replayed.status in (3, OWN_FAILURE) or changed_ending, (seed, replayed)


@pytest.mark.parametrize(
    "number", [425, 334, 323, 298, 321], ids=["io_uring", "rseq", "userfaultfd", "perf", "bpf"]
)
def test_calls_that_get_enosys(studio, number):
    recorded = studio.round_trip(PROGRAMS / "channels", "one_call", number)
    assert recorded.out.endswith(f"errno {errno.ENOSYS:x}\n")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("channels one_call 101", "the system call ptrace is not supported"),
        ("channels one_call 16,0x1234", r"ioctl 0x1234 on pipe:\[\d+\] is not supported"),
        ("channels one_call 157", "prctl with option 0 is not supported"),
        ("channels one_call 999", "system call number 999 is not known"),
        ("channels old_interrupt", "the instruction `int` at 0x[0-9a-f]+ is not supported"),
        ("channels huge_buffer_for_datagram", "its read waits with more buffer space"),
        ("mappings map_reserved_range", "its mmap of .* touches the reserved range"),
    ],
)
def test_what_is_not_supported_stops_the_recording(studio, command, reason):
    program, *arguments = command.split()
    recorded = studio.record(PROGRAMS / program, *arguments)
    refused(recorded, rf"has stopped: pid \d+ \({program}\): {reason}")
    assert refused(studio.replay(), f"was stopped after event .*{reason}").out == recorded.out


def test_ioctl_that_sqlite_tries_on_any_file(studio):
    recorded = studio.round_trip(PROGRAMS / "channels", "one_call", "16,0x8004f50c")
    assert recorded.out.endswith(f"errno {errno.ENOTTY:x}\n")


def test_every_system_call_of_the_headers_is_in_the_table(studio):
    macros = studio.run("cpp", "-dM", feed=b"#include <asm/unistd.h>").out
    numbers = [int(number) for number in re.findall(r"__NR_\w+ (\d+)", macros)]
    assert len(numbers) > 350
    studio.recording.mkdir()
    fields = [(2, 0, 1, number, *[0] * 21) for number in numbers]
    events = [stored.Item(stored.EVENT, stored.EVENT_FIELDS.pack(*each)) for each in fields]
    stored.write_blocks(studio.log, [events])
    assert re.findall(r"(\w+)\(", studio.dump()) == re.findall(r"__NR_(\w+) \d+", macros)


@pytest.fixture
def shared_word(studio):
    path = studio.work / "shared"
    path.write_bytes(bytes(4096))
    with path.open("r+b") as file:
        yield file


@both_ways_of_logging
def test_outside_writer_of_a_read_only_mapping(studio, shared_word, logging):
    command = [PROGRAMS / "mappings", "watch_read_only", "shared"]
    with (
        mmap.mmap(shared_word.fileno(), 0) as memory,
        studio.start_recording(*command, flags=["--checksum", *logging]) as recorder,
    ):
        for word in range(3):
            assert recorder.read_line() == f"word {word}"
            struct.pack_into("<Q", memory, 0, word + 1)
            recorder.popen.stdin.write(b"x")
        recorder.finish().clean()
    assert studio.replay().clean().out == "word 0\nword 1\nword 2\n"


def test_outside_writer_reaches_a_program_that_only_spins(studio, shared_word):
    with studio.start_recording(PROGRAMS / "mappings", "poll_read_only", "shared") as recorder:
        assert recorder.read_line() == "word 0"
        shared_word.write(b"x")
        shared_word.flush()
        spins = recorder.finish().clean().out
    assert studio.replay().clean().out == "word 0\n" + spins


def test_writable_mapping_that_an_outsider_has(studio, shared_word):
    with mmap.mmap(shared_word.fileno(), 0):
        recorded = studio.record(PROGRAMS / "mappings", "watch_writable", "shared")
    refused(recorded, r"writable mapping of .*/shared is shared with pid \d+, outside")


def test_writable_mapping_that_an_outsider_joins(studio, shared_word):
    with studio.start_recording(PROGRAMS / "mappings", "watch_writable", "shared") as recorder:
        assert recorder.read_line() == "word 0"
        with mmap.mmap(shared_word.fileno(), 0) as memory:
            memory[0] = 1
        refused(recorder.finish(), "a process outside the recording wrote to .*/shared")
    assert refused(studio.replay(), "outside the recording").out == "word 0\n"


def test_segment_that_an_outsider_visits(studio):
    with studio.start_recording(PROGRAMS / "mappings", "watch_segment") as recorder:
        segment = recorder.read_line().split()[1]
        studio.run(PROGRAMS / "mappings", "visit_segment", segment).clean()
        refused(recorder.finish(), r"System V segment \d+ is shared with pid \d+, outside")


def test_write_through_a_mapping_reaches_the_file(studio, shared_word):
    studio.record(PROGRAMS / "mappings", "write_and_exit", "shared").clean()
    assert shared_word.read(2) == b"x\0"


def test_chaos_catches_a_race_that_plain_runs_miss(studio):
    plain = 'for i in $(seq 1000); do "$0" || exit; done'
    assert studio.run("sh", "-c", plain, PROGRAMS / "race").clean().out == ""
    flags = ["--chaos", "--seed", "1", "--until-failure"]
    caught = studio.record(PROGRAMS / "race", flags=flags)
    assert (caught.status, caught.out) == (1, "the result is published, but empty\n")
    seed = re.search(r"run \d+ failed \(exit 1\) with --seed (\d+)", caught.err)[1]
    replayed = studio.replay()
    assert (replayed.status, replayed.out) == (1, caught.out)
    studio.log.unlink()
    assert studio.record(PROGRAMS / "race", flags=["--chaos", "--seed", seed]).status == 1


def test_until_failure_keeps_the_first_run_that_fails(studio):
    script = "echo >>runs; wc -l <runs; [ $(wc -l <runs) != 3 ]"
    caught = studio.record("sh", "-c", script, flags=["--until-failure"])
    assert (caught.status, caught.out) == (1, "1\n2\n3\n")
    assert "run 3 failed" in caught.err
    assert studio.replay().out == "3\n"


def test_until_failure_may_give_up(studio):
    result = studio.record("echo", flags=["--until-failure", "--max-runs", "2"]).succeeded()
    assert (result.out, studio.recording.exists()) == ("\n\n", False)
