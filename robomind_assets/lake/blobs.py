"""Paimon blob files, one image column of a run of rows each.

A file is its records (4-byte magic, value, 8-byte record length, CRC-32 of those three), then
their lengths as zigzag varint deltas, then that index's size in 4 bytes and a version byte.
pypaimon writes them. We read them here, as its reader spends longer on a value than decoding does.
"""

import os
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pypaimon.table.row.blob import BlobData
from pypaimon.write.blob_format_writer import BlobFormatWriter

from robomind_assets.errors import ImageError

MAGIC_SIZE = 4
TRAILER_SIZE = 12
_FOOTER_SIZE = 5
_WRITE_BUFFER = 2**18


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
    with path.open("xb", buffering=0) as file:
        # The writer closes its stream, and the file has to outlive that to be synced.
        with open(file.fileno(), "wb", _WRITE_BUFFER, closefd=False) as stream:  # noqa: PTH123
            writer = BlobFormatWriter(stream)
            for value in values:
                writer.add_blob(column, BlobData(value))
            writer.close()
        os.fsync(file.fileno())
        return StagedBlob(str(path), column, len(writer.lengths), file.tell())


def read_record_ends(descriptor: int, row_count: int) -> NDArray[np.int64]:
    """The row_count + 1 offsets between which the records lie. A row without a value has none."""
    size = os.fstat(descriptor).st_size
    footer = os.pread(descriptor, _FOOTER_SIZE, max(0, size - _FOOTER_SIZE))
    index_size = int.from_bytes(footer[:4], "little")
    index_start = size - _FOOTER_SIZE - index_size
    if index_start >= 0 and footer[4] == BlobFormatWriter.VERSION and index_size <= 10 * row_count:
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


def read_record(descriptor: int, start: int, end: int, check: bool) -> bytes:
    """The value in a record. With `check`, its checksum is verified too."""
    if not check:
        return os.pread(descriptor, end - start - MAGIC_SIZE - TRAILER_SIZE, start + MAGIC_SIZE)
    record = os.pread(descriptor, end - start, start)
    if zlib.crc32(memoryview(record)[:-4]) != int.from_bytes(record[-4:], "little"):
        raise ImageError("its checksum is wrong")
    return record[MAGIC_SIZE:-TRAILER_SIZE]
