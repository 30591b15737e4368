"""Paimon blob files, one image column of a run of rows each.

A file is its records (4-byte magic, value, 8-byte record length, CRC-32 of those three), then
their lengths as zigzag varint deltas, then that index's size in 4 bytes and a version byte.
pypaimon's own classes spend several times as long on a value. Tests hold ours to its bytes.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from robomind_assets.errors import ImageError
from robomind_assets.lake.storage.store import Store, Upload
from robomind_assets.lake.storage.uploads import Destination, NewFile

NULL = -1
UNCHANGED = -2
"""In place of a length: the row has no value, or has it in an older file."""

_VERSION = 1
_MAGIC = struct.pack("<I", 1481511375)
_TRAILER = struct.Struct("<QI")
_FOOTER = struct.Struct("<IB")
# A batch is still in the processor's cache when the kernel copies it, and is one `writev`.
_BATCH_BYTES = 2**19
_BATCH_BUFFERS = 1000


def write_blob_file(
    upload: Upload, destination: Destination, column: str, values: Iterable[bytes | int]
) -> NewFile:
    """A value can also be NULL or UNCHANGED."""
    lengths: list[int] = []

    def batches() -> Iterator[list[bytes]]:
        batch: list[bytes] = []
        size, magic_crc, overhead = 0, crc32(_MAGIC), len(_MAGIC) + _TRAILER.size
        for value in values:
            if isinstance(value, int):
                lengths.append(value)
                continue
            lengths.append(length := len(value) + overhead)
            crc = crc32(length.to_bytes(8, "little"), crc32(value, magic_crc))
            batch += _MAGIC, value, _TRAILER.pack(length, crc)
            size += length
            if size >= _BATCH_BYTES or len(batch) >= _BATCH_BUFFERS:
                yield batch
                batch, size = [], 0
        index = encode_lengths(lengths)
        yield [*batch, index, _FOOTER.pack(len(index), _VERSION)]

    name = destination.new_name(".blob")
    size = upload(f"{destination.folder}/{name}", batches())
    return NewFile(name, (column,), len(lengths), size)


def is_empty(size: int, row_count: int) -> bool:
    """Whether a file is too small to hold a value. Equal lengths take a byte each."""
    return size <= row_count + _FOOTER.size


def encode_lengths(lengths: Sequence[int]) -> bytes:
    deltas: NDArray[np.int64] = np.ediff1d([0, *lengths])
    septets = ((deltas << 1) ^ (deltas >> 63))[:, None] >> np.arange(0, 63, 7)
    is_continued = septets > 0x7F
    is_used = septets > 0
    is_used[:, 0] = True
    return (septets & 0x7F | is_continued << 7)[is_used].astype(np.uint8).tobytes()


def read_lengths(store: Store, path: str, size: int, row_count: int) -> NDArray[np.int64]:
    """Each row's record length, or NULL or UNCHANGED."""
    longest = min(size, 10 * row_count + _FOOTER.size)
    tail = store.get(path, size - longest, longest)
    if len(tail) == longest >= _FOOTER.size:
        index_size, version = _FOOTER.unpack(tail[-_FOOTER.size :])
        lengths = decode_lengths(tail[: -_FOOTER.size][-index_size:])
        adds_up = np.maximum(lengths, 0).sum() + index_size + _FOOTER.size == size
        if version == _VERSION and len(lengths) == row_count and adds_up:
            return lengths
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


def read_record(store: Store, path: str, start: int, end: int) -> bytes:
    """Always verified, since an image with a flipped bit usually decodes, to a wrong picture."""
    record = store.get(path, start, end - start)
    crc = int.from_bytes(record[-4:], "little")
    if len(record) < end - start or crc32(memoryview(record)[:-4]) != crc:
        raise ImageError("its checksum is wrong")
    return record[len(_MAGIC) : -_TRAILER.size]
