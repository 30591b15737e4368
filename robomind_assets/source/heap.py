"""Variable-length byte values, read straight from an HDF5 file's global heap.

h5py copies each such value several times, which would be most of an ingest's time.
The layout is in the HDF5 file format specification, under "Global Heap".
"""

import os
import struct
from collections.abc import Iterator

from robomind_assets.errors import SourceError

_REFERENCE = struct.Struct("<IQI")  # length, collection address, object number
_COLLECTION = struct.Struct("<5s3xQ")  # signature and version, size
_OBJECT = struct.Struct("<H6xQ")  # number, size
# HDF5 packs small values into collections of up to this size, and gives a large one its own.
_SMALL_COLLECTION = 2**16
_READ_AHEAD = 16 * 2**20


class ReadAhead:
    """The kernel's own is too short to keep a disk busy while we check and write."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._asked_for = range(0)

    def reach(self, address: int) -> None:
        if address not in self._asked_for and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._descriptor, address, _READ_AHEAD, os.POSIX_FADV_WILLNEED)
            self._asked_for = range(address, address + _READ_AHEAD // 4)


class GlobalHeap:
    """The heap of a file with 8-byte offsets and no user block. Every read is bounds-checked."""

    def __init__(self, descriptor: int, max_value_bytes: int) -> None:
        self._descriptor = descriptor
        self._file_size = os.fstat(descriptor).st_size
        self._max_value_bytes = max_value_bytes
        self._ahead = ReadAhead(descriptor)
        self._collections: dict[int, dict[int, tuple[int, int]]] = {}

    def values(self, dataset_offset: int, count: int, rows: range) -> Iterator[bytes]:
        """The given rows of a contiguous dataset of `count` values."""
        references = [*_REFERENCE.iter_unpack(self._read(dataset_offset, count * _REFERENCE.size))]
        loaded = None
        for row in rows:
            length, address, number = references[row]
            if length == 0:
                yield b""
                continue
            if length > self._max_value_bytes:
                raise SourceError(
                    f"frame {row} declares an image of {length:,} bytes, "
                    f"over the limit of {self._max_value_bytes:,}; download it again"
                )
            if address != loaded:
                if len(rows) == count:
                    self._ahead.reach(address)
                loaded, (body, objects) = address, self._load(address)
            offset, size = objects.get(number, (0, 0))
            if size != length:
                raise _damaged(address)
            yield body[offset : offset + size] if body else self._read(address + offset, size)

    def _load(self, address: int) -> tuple[bytes, dict[int, tuple[int, int]]]:
        """A collection's bytes if it is small, and each object's offset in it and size."""
        signature, end = _COLLECTION.unpack(self._read(address, _COLLECTION.size))
        if signature != b"GCOL\x01" or address + end > self._file_size:
            raise _damaged(address)
        body = self._read(address, end) if end <= _SMALL_COLLECTION else b""
        if address in self._collections:
            return body, self._collections[address]
        objects: dict[int, tuple[int, int]] = {}
        at, header, unpack = _COLLECTION.size, _OBJECT.size, _OBJECT.unpack_from
        while at + header <= end:
            number, size = unpack(body, at) if body else unpack(self._read(address + at, header))
            if number == 0:  # free space, to the end of the collection
                break
            at += header
            if at + size > end or number in objects:
                raise _damaged(address)
            objects[number] = (at, size)
            at += (size + 7) & ~7
        self._collections[address] = objects
        return body, objects

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size <= self._file_size:
            data = os.pread(self._descriptor, size, offset)
            if len(data) == size:
                return data
        raise _damaged(offset)


def _damaged(offset: int) -> SourceError:
    return SourceError(f"its image data is damaged at byte {offset:,}; download it again")
