"""Variable-length byte values, read straight from an HDF5 file's global heap.

h5py copies each such value several times, which would be most of an ingest's time.
The layout is in the HDF5 file format specification, under "Global Heap".
"""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from robomind_assets.errors import SourceError

_REFERENCE = struct.Struct("<IQI")  # length, collection address, object number
_COLLECTION = struct.Struct("<5s3xQ")  # signature and version, size
_OBJECT = struct.Struct("<H6xQ")  # number, size


class GlobalHeap:
    """The heap of a file with 8-byte offsets and no user block. Every read is bounds-checked."""

    def __init__(self, file: BinaryIO, max_value_bytes: int) -> None:
        self._file = file
        self._file_size = file.seek(0, os.SEEK_END)
        self._max_value_bytes = max_value_bytes
        self._collections: dict[int, dict[int, tuple[int, int]]] = {}

    def values(self, dataset_offset: int, count: int, rows: Iterable[int]) -> Iterator[bytes]:
        """The given rows of a contiguous dataset of `count` values."""
        references = self._read(dataset_offset, count * _REFERENCE.size)
        for row in rows:
            length, address, number = _REFERENCE.unpack_from(references, row * _REFERENCE.size)
            if length == 0:
                yield b""
                continue
            if length > self._max_value_bytes:
                raise SourceError(
                    f"frame {row} declares an image of {length:,} bytes, "
                    f"over the limit of {self._max_value_bytes:,}; download it again"
                )
            objects = self._collections.get(address) or self._index(address)
            offset, size = objects.get(number, (0, 0))
            if size != length:
                raise _damaged(address)
            yield self._read(offset, size)

    def _index(self, address: int) -> dict[int, tuple[int, int]]:
        signature, size = _COLLECTION.unpack(self._read(address, _COLLECTION.size))
        end = address + size
        if signature != b"GCOL\x01" or end > self._file_size:
            raise _damaged(address)
        objects: dict[int, tuple[int, int]] = {}
        at = address + _COLLECTION.size
        while at + _OBJECT.size <= end:
            number, size = _OBJECT.unpack(self._read(at, _OBJECT.size))
            if number == 0:  # free space, to the end of the collection
                break
            at += _OBJECT.size
            if at + size > end or number in objects:
                raise _damaged(address)
            objects[number] = (at, size)
            at += (size + 7) & ~7
        self._collections[address] = objects
        return objects

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size <= self._file_size:
            self._file.seek(offset)
            data = self._file.read(size)
            if len(data) == size:
                return data
        raise _damaged(offset)


def _damaged(offset: int) -> SourceError:
    return SourceError(f"its image data is damaged at byte {offset:,}; download it again")
