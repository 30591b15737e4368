"""Random access to a table's blob values, by row id."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from robomind_assets.contract.images import digest_images
from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import BucketError, ImageError, MachineError
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.manifests import DataFile
from robomind_assets.lake.storage.store import Store

Allocate = Callable[[int], Any]
"""Makes that many int64 zeros, in something that NumPy can view."""
_private_zeros = partial(np.zeros, dtype=np.int64)


@dataclass
class _Layer:
    """Files of one column that do not overlap, in row order."""

    first_row_ids: list[int] = field(default_factory=list)
    files: list[tuple[DataFile, int]] = field(default_factory=list)
    """Each with where its offsets start in the store's table."""
    next_row_id: int = 0


class ImageStore:
    """Holds no file open, so it can be forked and pickled, and no limit on open files bites.

    A blob file's offsets are read when the file first is. They go in one table, which processes
    share if `allocate` gives shared memory. Each is doubled, and odd if its row is null.
    """

    def __init__(
        self, store: Store, files: Iterable[DataFile], allocate: Allocate = _private_zeros
    ) -> None:
        self.store = store
        # An update adds files over older ones, and those go in further layers.
        self._layers: dict[str, list[_Layer]] = defaultdict(list)
        size = 0
        for file in sorted(files, key=lambda file: file.first_row_id):
            assert file.columns
            layers = self._layers[file.columns[0]]
            layer = next((one for one in layers if one.next_row_id <= file.first_row_id), None)
            if layer is None:
                layers.append(layer := _Layer())
            layer.first_row_ids.append(file.first_row_id)
            layer.files.append((file, size))
            layer.next_row_id = file.stop_row_id
            size += file.row_count + 1
        self.offset_table = allocate(size)

    @cached_property
    def _offsets(self) -> Array:
        return np.asarray(self.offset_table)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_offsets"}

    def read(self, column: str, row_id: int) -> bytes:
        """Empty for a null. Errors give a cause that reads well after the frame's name."""
        value = self.read_given(column, row_id)
        if value == blobs.UNCHANGED:
            raise ImageError("no blob file holds it")
        return value if isinstance(value, bytes) else b""

    def read_given(self, column: str, row_id: int) -> bytes | int:
        """The value or NULL that these files give the row, or else UNCHANGED."""
        covering = []
        for layer in self._layers[column]:
            file, base = layer.files[bisect_right(layer.first_row_ids, row_id) - 1]
            if 0 <= row_id - file.first_row_id < file.row_count:
                covering.append((-file.sequence, base, file))
        for _, base, file in sorted(covering):
            try:
                value = self._read_from(file, base, row_id - file.first_row_id)
            except OSError as error:
                _blame(file, error)
            if value != blobs.UNCHANGED:
                return value
        return blobs.UNCHANGED

    def sizes(self, column: str, row_ids: Sequence[int]) -> list[int]:
        """Of the rows' records, from the files' indexes alone. 0 for a null."""
        wanted, found = np.array(row_ids), np.zeros(len(row_ids), np.int64)
        files = (f for f in self.files_within(min(row_ids), max(row_ids)) if f.columns == (column,))
        for file in sorted(files, key=lambda file: file.sequence):
            try:
                lengths = blobs.read_lengths(self.store, file.path, file.size, file.row_count)
            except OSError as error:
                _blame(file, error)
            at = np.flatnonzero((wanted >= file.first_row_id) & (wanted < file.stop_row_id))
            given = lengths[wanted[at] - file.first_row_id]
            found[at] = np.where(given == blobs.UNCHANGED, found[at], np.maximum(given, 0))
        return found.tolist()

    def _read_from(self, file: DataFile, base: int, row: int) -> bytes | int:
        offsets, last = self._offsets, base + file.row_count
        if not offsets[last]:
            lengths = blobs.read_lengths(self.store, file.path, file.size, file.row_count)
            sizes = np.maximum(lengths, 0)
            ends = np.cumsum(sizes)
            offsets[base:last] = 2 * (ends - sizes) + (lengths == blobs.NULL)
            offsets[last] = (
                2 * ends[-1] + 1
            )  # Last, as it tells other processes that all are there.
        start, end = offsets[base + row : base + row + 2].tolist()
        if end // 2 > start // 2:
            return blobs.read_record(self.store, file.path, start // 2, end // 2)
        return blobs.NULL if start % 2 else blobs.UNCHANGED

    def files_within(self, first_row_id: int, last_row_id: int) -> Iterator[DataFile]:
        for layers in self._layers.values():
            for layer in layers:
                start = max(0, bisect_right(layer.first_row_ids, first_row_id) - 1)
                stop = bisect_right(layer.first_row_ids, last_row_id)
                yield from (f for f, _ in layer.files[start:stop] if f.stop_row_id > first_row_id)


def _blame(file: DataFile, error: OSError) -> NoReturn:
    if isinstance(error, BucketError):
        raise error
    if isinstance(error, FileNotFoundError):
        raise ImageError(f"{file.path} is missing") from error
    cause = f"{error.filename or file.path} cannot be read ({error.strerror})"
    raise MachineError(cause) from error


@dataclass(frozen=True)
class EpisodeImages:
    """Where one episode's images are. Small enough to send to a worker."""

    robot: Robot
    store: Store
    files: list[DataFile]
    row_ids: Array
    frame_indices: Array

    @classmethod
    def of(cls, robot: Robot, images: ImageStore, rows: pa.Table) -> "EpisodeImages":
        row_ids = rows[ROW_ID].to_numpy()
        nearby = images.files_within(int(row_ids.min()), int(row_ids.max()))
        return cls(robot, images.store, list(nearby), row_ids, rows["frame_index"].to_numpy())

    def digest(self) -> str:
        return digest_images(i for camera in self.robot.cameras for i in self.of_camera(camera))

    def of_camera(self, camera: Camera) -> Iterator[bytes]:
        """In frame order, with checksums verified."""
        images = ImageStore(self.store, (f for f in self.files if f.columns == (camera.column,)))
        for row_id, frame in zip(self.row_ids.tolist(), self.frame_indices.tolist(), strict=True):
            try:
                yield images.read(camera.column, row_id)
            except ImageError as error:
                raise ImageError(f"frame {frame}, {camera.column}: {error}") from error
