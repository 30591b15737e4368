"""Paimon blob files, one image column of a run of rows each.

A file is its records (4-byte magic, value, 8-byte record length, CRC-32 of those three), then
their lengths as zigzag varint deltas, then that index's size in 4 bytes and a version byte.
pypaimon's own classes spend several times as long on a value. Tests hold ours to its bytes.
"""

import os
import struct
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from robomind_assets.errors import ImageError

_VERSION = 1
_MAGIC = struct.pack("<I", 1481511375)
_TRAILER = struct.Struct("<QI")
_FOOTER = struct.Struct("<IB")
# Small enough that a camera's image goes past it without being copied.
_WRITE_BUFFER = 2**15


class BlobFile(NamedTuple):
    """A committed blob file. Where files overlap, the higher sequence number wins."""

    path: str
    column: str
    first_row_id: int
    row_count: int
    sequence: int


class StagedBlob(NamedTuple):
    """A blob file that is on disk and waits for its commit."""

    path: str
    column: str
    row_count: int
    size: int


def write_blob_file(folder: str, column: str, values: Iterable[bytes]) -> StagedBlob:
    path = Path(folder, f"data-{uuid.uuid4()}-0.blob")
    lengths = []
    with path.open("xb", _WRITE_BUFFER) as file:
        write, magic_crc = file.write, crc32(_MAGIC)
        for value in values:
            lengths.append(length := len(_MAGIC) + len(value) + _TRAILER.size)
            write(_MAGIC)
            write(value)
            crc = crc32(length.to_bytes(8, "little"), crc32(value, magic_crc))
            write(_TRAILER.pack(length, crc))
        index = encode_lengths(lengths)
        write(index + _FOOTER.pack(len(index), _VERSION))
        file.flush()
        os.fsync(file.fileno())
        return StagedBlob(str(path), column, len(lengths), file.tell())


def encode_lengths(lengths: Sequence[int]) -> bytes:
    deltas: NDArray[np.int64] = np.ediff1d([0, *lengths])
    septets = ((deltas << 1) ^ (deltas >> 63))[:, None] >> np.arange(0, 63, 7)
    is_continued = septets > 0x7F
    is_used = septets > 0
    is_used[:, 0] = True
    return (septets & 0x7F | is_continued << 7)[is_used].astype(np.uint8).tobytes()


def read_record_ends(descriptor: int, row_count: int) -> NDArray[np.int64]:
    """The row_count + 1 offsets between which the records lie. A row without a value has none."""
    size = os.fstat(descriptor).st_size
    footer = os.pread(descriptor, _FOOTER.size, max(0, size - _FOOTER.size))
    index_size = int.from_bytes(footer[:4], "little")
    index_start = size - _FOOTER.size - index_size
    if index_start >= 0 and footer[4] == _VERSION and index_size <= 10 * row_count:
        lengths = decode_lengths(os.pread(descriptor, index_size, index_start))
        ends = np.concatenate([[0], np.cumsum(np.maximum(lengths, 0))])
        if len(lengths) == row_count and ends[-1] == index_start:
            return ends
    raise ImageError("its blob file's index is damaged")


def decode_lengths(index: bytes) -> NDArray[np.int64]:
    octets = np.frombuffer(index, np.uint8)
    stops = np.flatnonzero(octets < 0x80) + 1
    if not len(stops):
        return np.zeros(0, np.int64)
    starts = np.concatenate([[0], stops[:-1]])
    shifts = 7 * (np.arange(stops[-1]) - np.repeat(starts, stops - starts))
    zigzag = np.add.reduceat((octets[: stops[-1]] & 0x7F).astype(np.int64) << shifts, starts)
    return np.cumsum((zigzag >> 1) ^ -(zigzag & 1))


def read_record(descriptor: int, start: int, end: int) -> bytes:
    """Always verified, since an image with a flipped bit usually decodes, to a wrong picture."""
    record = os.pread(descriptor, end - start, start)
    if crc32(memoryview(record)[:-4]) != int.from_bytes(record[-4:], "little"):
        raise ImageError("its checksum is wrong")
    return record[len(_MAGIC) : -_TRAILER.size]
