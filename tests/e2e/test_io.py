"""The io provider on block devices. One dtrace serves most tests, and sees only their devices."""

import errno
import fcntl
import os
import re
import resource
import threading
from pathlib import Path

import pytest

from disks import (
    B_ASYNC,
    B_ERROR,
    B_PAGEIO,
    B_PHYS,
    KIB,
    MIB,
    SECTOR,
    aligned,
    kernel_device,
    load_modules,
    loop_disk,
    mounted,
    opened,
    pairs,
    read_directly,
    recording,
    transfers,
    write_directly,
)
from harness import DTRACE, ROOT, dtrace, run, tracing

pytestmark = pytest.mark.any_thread

BLOCK = 4 * KIB
SECTORS_IN_BLOCK = BLOCK // SECTOR


@pytest.fixture(scope="module")
def recorder():
    with recording("io:genunix::") as recorder:
        yield recorder


@pytest.fixture
def disk():
    with loop_disk() as disk:
        yield disk


@pytest.fixture
def watch(recorder, disk):
    return lambda: recorder.watching(kernel_device(disk.path))


@pytest.fixture(scope="module")
def ext4(tmp_path_factory):
    """The device, the mount point, and the way to it from here."""
    directory = tmp_path_factory.mktemp("ext4")
    load_modules("ext4", "crc32c_generic")
    with loop_disk() as disk:
        run("mkfs.ext4", "-q", "-b", BLOCK, "-E", "lazy_itable_init=0", disk.path).succeeded()
        with mounted(disk.path, directory, "-t", "ext4") as way:
            (way / "folder").mkdir()
            yield kernel_device(disk.path), directory, way


def of_files(events):
    """The journal commits when it likes, so only a file's own I/O is sure to pair."""
    return [event for event in events if event.name != "<none>"]


@pytest.mark.guest
def test_reads_and_writes_of_a_device(disk, watch):
    with watch() as events:
        write_directly(disk.path, 2 * BLOCK, offset=MIB)
        read_directly(disk.path, SECTOR, offset=3 * SECTOR)
    assert transfers(events) == [("R", 3, SECTOR), ("W", MIB // SECTOR, 2 * BLOCK)]
    number = disk.path.stat().st_rdev
    for start, done in pairs(events):
        assert start.tid == threading.get_native_id()
        assert start.bcount == done.bcount == done.bufsize
        assert (done.error, done.resid) == (0, 0)
        for event in (start, done):
            assert event.flags & (B_ERROR | B_PAGEIO | B_PHYS | B_ASYNC) == B_PHYS
            assert (event.major, event.minor) == (os.major(number), os.minor(number))
            assert (event.statname, event.device) == (disk.path.name, str(disk.path))
            assert (event.module, event.driver) == ("genunix", "block")
            assert {event.name, event.dirname, event.pathname, event.fs, event.mount} == {"<none>"}
            assert event.offset == -1


@pytest.mark.guest
def test_each_piece_of_a_split_pairs(disk, watch):
    disk.tune(max_sectors_kb=16)
    with watch() as events:
        write_directly(disk.path, 256 * KIB)
    assert transfers(events) == [("W", piece * 32, 16 * KIB) for piece in range(16)]


@pytest.mark.guest
@pytest.mark.parametrize("blocks", [range(100), range(99, -1, -1)], ids=["back", "front"])
def test_each_part_of_a_merge_pairs(disk, watch, blocks):
    disk.tune(nomerges=0)
    with watch() as events:
        run("write_batch", disk.path, *blocks).succeeded()
    assert disk.merged_writes() > 0
    assert transfers(events) == [("W", block * SECTORS_IN_BLOCK, BLOCK) for block in range(100)]


@pytest.mark.guest
def test_an_error_shows_at_done(disk, watch):
    fcntl.fcntl(disk.backing, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
    with watch() as events, pytest.raises(OSError, match=os.strerror(errno.EIO)):
        write_directly(disk.path, BLOCK)
    [(start, done)] = pairs(events)
    assert (start.error, start.flags & B_ERROR, start.resid) == (0, 0, 0)
    assert (done.error, done.flags & B_ERROR) == (errno.EIO, B_ERROR)
    assert done.bcount == done.resid == BLOCK


@pytest.mark.guest
def test_a_write_with_a_flush_is_done_once_and_a_flush_is_no_transfer(disk, watch):
    with watch() as events, opened(disk.path, os.O_WRONLY | os.O_DIRECT | os.O_DSYNC) as fd:
        os.pwrite(fd, aligned(BLOCK), 0)
        os.fsync(fd)
    assert transfers(events) == [("W", 0, BLOCK)]


@pytest.mark.guest
def test_a_partition_has_its_own_name_and_blocks(recorder, disk):
    run("addpart", disk.path, 3, 2048, 4096).succeeded()
    partition = Path(f"{disk.path}p3")
    with recorder.watching(kernel_device(partition)) as events:
        write_directly(partition, BLOCK, offset=BLOCK)
    assert transfers(events) == [("W", SECTORS_IN_BLOCK, BLOCK)]
    assert {event.statname for event in events} == {partition.name}


@pytest.mark.guest_only
def test_a_device_without_requests_and_the_one_below_it(recorder, disk):
    load_modules("dm_mod")
    table = f"0 8 linear {disk.path} 1000\n8 64 linear {disk.path} 2000\n"
    run("dmsetup", "create", "--noudevsync", "halves", feed=table.encode()).succeeded()
    try:
        upper, lower = kernel_device("/dev/dm-0"), kernel_device(disk.path)
        with recorder.watching(upper, lower) as events:
            write_directly("/dev/dm-0", 3 * BLOCK)
    finally:
        run("dmsetup", "remove", "--noudevsync", "halves").succeeded()
    assert transfers(events) == [("W", 0, 3 * BLOCK), ("W", 1000, BLOCK), ("W", 2000, 2 * BLOCK)]
    assert {event.statname for event in events if event.blkno == 0} == {"dm-0"}


@pytest.mark.guest
def test_paging_names_the_file(recorder, ext4):
    device, directory, way = ext4
    size, offset = 64 * KIB, MIB
    with recorder.watching(device) as events, opened(way / "folder/paged") as fd:
        os.pwrite(fd, b"x" * size, offset)
        os.fsync(fd)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
        os.pread(fd, BLOCK, offset + 3 * BLOCK)
    finished = [done for _, done in pairs(of_files(events))]
    writes = [done for done in finished if done.direction == "W"]
    assert sum(done.bcount for done in writes) == size
    assert min(done.offset for done in writes) == offset
    reads = [(done.offset, done.bcount) for done in finished if done.direction == "R"]
    assert reads == [(offset + 3 * BLOCK, BLOCK)]
    for event in of_files(events):
        assert (event.name, event.dirname) == ("paged", f"{directory}/folder")
        assert event.pathname == f"{directory}/folder/paged"
        assert (event.fs, event.mount) == ("ext4", str(directory))
        assert event.flags & (B_PAGEIO | B_PHYS) == B_PAGEIO
    assert any(event.name == "<none>" for event in events), "the journal is no file"


@pytest.mark.guest
def test_direct_io_names_the_file_also_when_split(recorder, ext4):
    device, directory, way = ext4
    (way / "direct").touch()
    with recorder.watching(device) as events:
        write_directly(way / "direct", 3 * MIB, offset=BLOCK)
        read_directly(way / "direct", BLOCK, offset=2 * BLOCK)
    finished = [done for _, done in pairs(of_files(events))]
    assert sum(done.bcount for done in finished if done.direction == "W") == 3 * MIB
    assert [done.bcount for done in finished if done.direction == "R"] == [BLOCK]
    for event in of_files(events):
        assert event.pathname == f"{directory}/direct"
        assert event.offset == {"W": BLOCK, "R": 2 * BLOCK}[event.direction]
        assert event.oflags & os.O_DIRECT


def sleeps():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


@pytest.mark.guest
def test_a_thread_that_sleeps_for_io_waits(disk, watch):
    buffer = aligned(BLOCK)
    with watch() as events, opened(disk.path, os.O_RDONLY | os.O_DIRECT) as fd:
        # A read that ends before its thread can fall asleep has no wait.
        slept = []
        for block in range(40):
            before = sleeps()
            os.preadv(fd, [buffer], block * BLOCK)
            slept += [block * SECTORS_IN_BLOCK] * (sleeps() > before)
    waits = pairs(events, "wait-start", "wait-done")
    assert slept
    assert set(slept) <= {start.blkno for start, _ in waits}
    started = {(start.cookie, start.blkno) for start, _ in pairs(events)}
    for start, done in waits:
        assert start.tid == done.tid == threading.get_native_id()
        assert (start.cookie, start.blkno) in started


def test_xfs_waits_for_its_metadata(recorder, tmp_path):
    if "xfs" not in Path("/proc/filesystems").read_text().split():
        pytest.skip("XFS is not loaded")
    with loop_disk(320 * MIB) as disk:
        run("mkfs.xfs", "-q", "-l", "size=64m", disk.path).succeeded()
        watching = recorder.watching(kernel_device(disk.path))
        with watching as events, mounted(disk.path, tmp_path / "xfs", "-t", "xfs"):
            pass
    first = pairs(events, "wait-start", "wait-done")[0][0]
    assert (first.direction, first.blkno, first.bcount) == ("R", 0, SECTOR), "the superblock"


@pytest.mark.parametrize("key", ["arg0", "args[0]->b_edev, args[0]->b_blkno", "args[0]->b_addr"])
def test_the_usual_latency_script(disk, key):
    disk.tune(nomerges=0, max_sectors_kb=16)
    program = f"""
    io:::start /args[0]->b_edev == $1/ {{ start[{key}] = timestamp; }}
    io:::done /args[0]->b_edev == $1 && start[{key}]/ {{
        @ios = count(); @bytes = sum(args[0]->b_bcount); start[{key}] = 0;
    }}
    END {{ printa("%@d %@d", @ios, @bytes); }}"""
    with tracing(program, kernel_device(disk.path)) as tracer:
        run("write_batch", disk.path, *range(64)).succeeded()
        write_directly(disk.path, 64 * KIB)
        assert tracer.stop().clean().out.strip() == f"{64 + 4} {64 * BLOCK + 64 * KIB}"


def test_done_fires_without_start(disk):
    program = 'io:::done /args[0]->b_edev == $1/ { printf("%d\\n", args[0]->b_bcount); }'
    with tracing(program, kernel_device(disk.path)) as tracer:
        write_directly(disk.path, BLOCK)
        assert tracer.stop().clean().out.split() == [str(BLOCK)]


def test_a_fault_in_one_part_of_a_merge_spares_the_rest(disk):
    disk.tune(nomerges=0)
    program = """
    io:::done /args[0]->b_edev == $1/ { @ = sum(args[0]->b_blkno / args[0]->b_blkno); }
    ERROR { @faults = count(); }
    END { printa("%@d %@d", @, @faults); }"""
    with tracing(program, kernel_device(disk.path)) as tracer:
        run("write_batch", disk.path, *range(10)).succeeded()
        assert tracer.stop().succeeded().out.strip() == "9 1"


def test_listing_shows_the_types():
    listing = dtrace("-lv", "-n", "io:nfs::start").succeeded().out
    assert re.findall(r"args\[\d\]: (.*)", listing) == [
        "bufinfo_t *",
        "devinfo_t *",
        "fileinfo_t *",
    ]


def test_a_script_cannot_use_the_means_of_adapters():
    assert "only for the providers' own use" in dtrace("-n", "BEGIN { __repeat(1, 2); }").err


def run_tool(name, command):
    return run(DTRACE, "-s", ROOT / "tools" / name, "-c", command).clean().out


@pytest.mark.guest
def test_iosnoop(ext4):
    _, directory, way = ext4
    (way / "snooped").write_bytes(b"x" * 3 * BLOCK)
    with opened(way / "snooped") as fd:
        os.fsync(fd)
    command = f"dd if={way}/snooped of=/dev/null iflag=direct bs={BLOCK} count=3 status=none"
    heading, *lines = map(str.split, run_tool("iosnoop.d", command).strip().splitlines())
    rows = [dict(zip(heading, line, strict=True)) for line in lines]
    shown = [
        (row["COMMAND"], row["D"], row["BYTES"], row["ERROR"])
        for row in rows
        if row["PATH"] == f"{directory}/snooped"
    ]
    assert shown == [("dd", "R", str(BLOCK), "0")] * 3


@pytest.mark.guest
def test_iolatency(disk):
    output = run_tool("iolatency.d", f"write_batch {disk.path} 1 3 5 7 9")
    histogram = output.split(f"{disk.path.name} writes, in microseconds:")[1].split("\n\n")[0]
    assert sum(map(int, re.findall(r"\|[@ ]* (\d+) *$", histogram, re.MULTILINE))) == 5
