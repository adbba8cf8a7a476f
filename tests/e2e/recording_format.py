"""Reads and writes the stored form of a recording, from docs/recording-format.md."""

import ctypes
import struct
import zlib
from dataclasses import dataclass

MAGIC = b"unstir recording"
FILE_HEADER_SIZE = 24
BLOCK_HEADER = struct.Struct("<QIIIII")
BLOCK_HEADER_SIZE = BLOCK_HEADER.size + 4
ITEM_HEADER = struct.Struct("<II")
EVENT, WRITE, POOLED_WRITE = 4, 5, 0x105
EVENT_FIELDS = struct.Struct("<HHIQQ18QQQ")
CODE_AT, TICKS_AT, REGISTERS_AT, RESULT_AT = 8, 16, 24, 168

ZSTD = ctypes.CDLL("libzstd.so.1")


@dataclass
class Item:
    type: int
    body: bytearray
    is_pooled: bool = False

    def word(self, at):
        return struct.unpack_from("<Q", self.body, at)[0]

    def set_word(self, at, value):
        struct.pack_into("<Q", self.body, at, value % 2**64)


def with_crc(data):
    return data + struct.pack("<I", zlib.crc32(data))


def file_header(version=1):
    return with_crc(MAGIC + struct.pack("<I", version))


def block_extents(data):
    """Each block's start, its end, and its size before compression."""
    at = FILE_HEADER_SIZE
    while at < len(data):
        _, _, size, stored_size, _, _ = BLOCK_HEADER.unpack_from(data, at)
        yield at, at + BLOCK_HEADER_SIZE + stored_size, size
        at += BLOCK_HEADER_SIZE + stored_size


def pooled_bytes(body, data):
    _, offset, length = struct.unpack_from("<QQQ", body)
    result, patches = bytearray(data[offset : offset + length]), body[24:]
    while patches:
        at, size = struct.unpack_from("<II", patches)
        result[at : at + size], patches = patches[8 : 8 + size], patches[8 + size :]
    return result


def items_of(block, data):
    at = 0
    while at < len(block):
        kind, size = ITEM_HEADER.unpack_from(block, at)
        at += ITEM_HEADER.size
        body = block[at : at + size]
        if kind == POOLED_WRITE:
            yield Item(WRITE, bytearray(body[:8] + pooled_bytes(body, data)), is_pooled=True)
        else:
            yield Item(kind, bytearray(body))
        at += size + -size % 8


def read_blocks(path):
    data = path.read_bytes()
    assert data.startswith(file_header())
    blocks = []
    for start, end, size in block_extents(data):
        frame, block = data[start + BLOCK_HEADER_SIZE : end], ctypes.create_string_buffer(size)
        packed_size = ZSTD.ZSTD_decompress(block, size, frame, len(frame))
        blocks.append(list(items_of(block.raw[:packed_size], data)))
        assert sum(len(stored(item)) for item in blocks[-1]) == size
    return blocks


def stored(item):
    return ITEM_HEADER.pack(item.type, len(item.body)) + item.body + bytes(-len(item.body) % 8)


def write_blocks(path, blocks):
    parts, events_before = [file_header()], 0
    for index, items in enumerate(blocks):
        block = b"".join(map(stored, items))
        room = ctypes.create_string_buffer(2 * len(block) + 100)
        frame_size = ZSTD.ZSTD_compress(room, len(room), block, len(block), 1)
        frame = room.raw[:frame_size]
        events = sum(item.type == EVENT for item in items)
        fields = events_before, events, len(block), len(frame), zlib.crc32(frame), index
        parts += [with_crc(BLOCK_HEADER.pack(*fields)), frame]
        events_before += events
    path.write_bytes(b"".join(parts))


def events_of(blocks):
    """(number, event, its effects) for each."""
    events = []
    for item in (item for items in blocks for item in items):
        if item.type == EVENT:
            events.append((len(events) + 1, item, []))
        elif events:
            events[-1][2].append(item)
    return events
