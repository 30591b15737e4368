"""Random access to the image bytes of a frame table, by row id."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.contract.images import digest_images
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.blobs import BlobFile

Allocate = Callable[[int], Any]
"""Makes that many int64 zeros, in something that NumPy can view."""
_private_zeros = partial(np.zeros, dtype=np.int64)


@dataclass
class _Layer:
    """Files of one column that do not overlap, in row order."""

    first_row_ids: list[int] = field(default_factory=list)
    files: list[tuple[BlobFile, int]] = field(default_factory=list)
    """Each with where its offsets start in the store's table."""
    next_row_id: int = 0


class ImageStore:
    """Holds no file open, so it can be forked and pickled, and no limit on open files bites.

    A blob file's offsets are read when the file first is. They go in one table, which processes
    share if `allocate` gives shared memory.
    """

    def __init__(self, files: Iterable[BlobFile], allocate: Allocate = _private_zeros) -> None:
        # An update adds files over older ones, and those go in further layers.
        self._layers: dict[str, list[_Layer]] = defaultdict(list)
        size = 0
        for file in sorted(files, key=lambda file: file.first_row_id):
            layers = self._layers[file.column]
            layer = next((one for one in layers if one.next_row_id <= file.first_row_id), None)
            if layer is None:
                layers.append(layer := _Layer())
            layer.first_row_ids.append(file.first_row_id)
            layer.files.append((file, size))
            layer.next_row_id = file.first_row_id + file.row_count
            size += file.row_count + 1
        self.offset_table = allocate(size)

    @cached_property
    def _offsets(self) -> Array:
        return np.asarray(self.offset_table)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_offsets"}

    def read(self, column: str, row_id: int) -> bytes:
        """Raises ImageError with a cause that reads well after the frame's name."""
        covering = []
        for layer in self._layers[column]:
            file, base = layer.files[bisect_right(layer.first_row_ids, row_id) - 1]
            if 0 <= row_id - file.first_row_id < file.row_count:
                covering.append((-file.sequence, file, base))
        for _, file, base in sorted(covering):
            try:
                value = self._read_from(file, base, row_id - file.first_row_id)
            except OSError as error:
                raise ImageError(f"{file.path} cannot be read ({error.strerror})") from error
            if value is not None:
                return value
        raise ImageError("no blob file holds it")

    def _read_from(self, file: BlobFile, base: int, row: int) -> bytes | None:
        offsets, last = self._offsets, base + file.row_count
        descriptor = os.open(file.path, os.O_RDONLY)
        try:
            if not offsets[last]:
                found = blobs.read_record_ends(descriptor, file.row_count)
                offsets[base:last] = found[:-1]
                offsets[last] = found[-1]  # Last, as it tells other processes that all are there.
            start, end = offsets[base + row : base + row + 2].tolist()
            return blobs.read_record(descriptor, start, end) if end > start else None
        finally:
            os.close(descriptor)

    def files_within(self, first_row_id: int, last_row_id: int) -> Iterator[BlobFile]:
        for layers in self._layers.values():
            for layer in layers:
                start = max(0, bisect_right(layer.first_row_ids, first_row_id) - 1)
                stop = bisect_right(layer.first_row_ids, last_row_id)
                yield from (file for file, _ in layer.files[start:stop])


@dataclass(frozen=True)
class EpisodeImages:
    """Where one episode's images are. Small enough to send to a worker."""

    files: list[BlobFile]
    row_ids: Array
    frame_indices: Array

    @classmethod
    def of(cls, store: ImageStore, rows: pa.Table) -> "EpisodeImages":
        row_ids = rows[ROW_ID].to_numpy()
        nearby = store.files_within(int(row_ids.min()), int(row_ids.max()))
        return cls(list(nearby), row_ids, rows["frame_index"].to_numpy())

    def digest(self) -> str:
        return digest_images(image for _, _, image in self.checked())

    def checked(self) -> Iterator[tuple[str, int, bytes]]:
        """Column, frame and bytes, camera by camera, with checksums verified."""
        store = ImageStore(self.files)
        rows = list(zip(self.row_ids.tolist(), self.frame_indices.tolist(), strict=True))
        for column in (camera.column for camera in ROBOT.cameras):
            for row_id, frame in rows:
                try:
                    yield column, frame, store.read(column, row_id)
                except ImageError as error:
                    raise ImageError(f"frame {frame}, {column}: {error}") from error
