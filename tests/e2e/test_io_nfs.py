"""The io provider on NFS, mounted from a server in the same guest."""

import errno
import os

import pytest

from disks import (
    B_ERROR,
    KIB,
    MIB,
    opened,
    pairs,
    read_directly,
    recording,
    transfers,
    write_directly,
)
from harness import DTRACE, ROOT, run

pytestmark = pytest.mark.guest_only

NO_DEVICE = 0
LARGEST_TRANSFER = 64 * KIB
ROOM = MIB


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """The guest's own root is an overlay, which cannot be exported."""
    directory = tmp_path_factory.mktemp("export")
    run("mount", "-t", "tmpfs", "-o", f"size={ROOM}", "export", directory).succeeded()
    run(ROOT / "scripts/nfs_server", "start", directory).succeeded()
    return directory


@pytest.fixture(scope="module")
def recorder(export):
    with recording("io:nfs::") as recorder:
        yield recorder


@pytest.fixture(scope="module", params=["3", "4.2"])
def mount(request, export, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mount")
    source, extra = (export, "nolock") if request.param == "3" else ("/", "clientaddr=127.0.0.1")
    sizes = f"rsize={LARGEST_TRANSFER},wsize={LARGEST_TRANSFER}"
    options = f"vers={request.param},addr=127.0.0.1,proto=tcp,{sizes},{extra}"
    run("mount", "-i", "-t", "nfs", "-o", options, f"127.0.0.1:{source}", directory).succeeded()
    yield directory
    run("umount", "-i", directory).succeeded()


@pytest.fixture
def file(mount):
    path = mount / "file"
    path.touch()
    yield path
    path.unlink()


def test_a_write_and_a_read(recorder, export, file):
    with recorder.watching(NO_DEVICE) as events:
        with opened(file) as fd:
            os.pwrite(fd, b"x" * 5000, 8 * KIB)
            os.fsync(fd)
        read_directly(file, 4 * KIB, offset=8 * KIB)
    file_id = (export / file.name).stat().st_ino
    assert transfers(events) == [("R", file_id, 4 * KIB), ("W", file_id, 5000)]
    for start, done in pairs(events):
        assert start.bcount == done.bcount
    for event in events:
        assert (event.module, event.driver, event.statname) == ("nfs", "nfs", "nfs")
        assert (event.edev, event.major, event.minor, event.error, event.resid) == (0, 0, 0, 0, 0)
        assert (event.name, event.pathname) == (file.name, str(file))
        assert (event.mount, event.offset) == (str(file.parent), 8 * KIB)
        assert event.fs in ("nfs", "nfs4")


def test_done_counts_what_was_transferred(recorder, file):
    file.write_bytes(b"x" * 100)
    with recorder.watching(NO_DEVICE) as events:
        assert read_directly(file, 8 * KIB) == 100
    [(start, done)] = pairs(events)
    assert (start.bcount, done.bcount, done.resid, done.error) == (8 * KIB, 100, 8 * KIB - 100, 0)


def test_transfers_in_flight_together_pair(recorder, file):
    with recorder.watching(NO_DEVICE) as events:
        write_directly(file, 8 * LARGEST_TRANSFER)
    assert sorted((done.offset, done.bcount) for _, done in pairs(events)) == [
        (piece * LARGEST_TRANSFER, LARGEST_TRANSFER) for piece in range(8)
    ]


def test_a_full_server_is_an_error(recorder, export, file):
    filler = export / "filler"
    filler.write_bytes(b"x" * ROOM)
    try:
        failing = pytest.raises(OSError, match=os.strerror(errno.ENOSPC))
        with recorder.watching(NO_DEVICE) as events, failing:
            write_directly(file, 8 * KIB)
    finally:
        filler.unlink()
    [(_, done)] = pairs(events)
    assert (done.error, done.flags & B_ERROR) == (errno.ENOSPC, B_ERROR)
    assert (done.bcount, done.resid) == (0, 8 * KIB)


@pytest.mark.parametrize("mount", ["4.2"], indirect=True)
def test_iosnoop_shows_nfs(file):
    command = f"dd if=/dev/zero of={file} oflag=direct bs=4096 count=1 status=none"
    output = run(DTRACE, "-s", ROOT / "tools/iosnoop.d", "-c", command).clean().out
    _, name, device, direction, block, size, _, error, path = output.splitlines()[1].split()
    assert (name, device, direction, size, error) == ("dd", "nfs", "W", "4096", "0")
    assert (int(block), path) == (file.stat().st_ino, str(file))
