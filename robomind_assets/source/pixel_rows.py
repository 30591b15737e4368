"""Images that are the rows of a plain array, and so all of one length."""

import math
import os
from collections.abc import Iterator

import h5py

from robomind_assets.errors import SourceError
from robomind_assets.source.heap import ReadAhead


def row_offsets(dataset: h5py.Dataset) -> list[int] | None:
    """Where each row is in the file, if each is stored whole and as it is."""
    if dataset.dtype.kind == "O" or dataset.id.get_create_plist().get_nfilters():
        return None
    size, count = _row_bytes(dataset), dataset.shape[0]
    if dataset.chunks is None:
        start = dataset.id.get_offset()
        return None if start is None or not size else list(range(start, start + size * count, size))
    if dataset.chunks[1:] != dataset.shape[1:]:
        return None
    starts: dict[int, int] = {}
    dataset.id.chunk_iter(lambda chunk: starts.update({chunk.chunk_offset[0]: chunk.byte_offset}))
    step = dataset.chunks[0]
    return [starts[row - row % step] + size * (row % step) for row in range(count)]


def read_rows(descriptor: int, dataset: h5py.Dataset, offsets: list[int]) -> Iterator[bytes]:
    """h5py would copy each twice more."""
    size, ahead = _row_bytes(dataset), ReadAhead(descriptor)
    for offset in offsets:
        if len(offsets) == len(dataset):
            ahead.reach(offset)
        if len(row := os.pread(descriptor, size, offset)) != size:
            raise SourceError(f"its image data is cut off at byte {offset:,}; download it again")
        yield row


def _row_bytes(dataset: h5py.Dataset) -> int:
    return math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
