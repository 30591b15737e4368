"""Random access to the image bytes of a frame table, by row id."""

import os
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robomind_assets.contract.images import digest_images
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake import blobs
from robomind_assets.lake.blobs import BlobFile

MAX_OPEN_FILES = 128


class ImageStore:
    """Locates a blob file's values when the file is first read. It can be forked and pickled."""

    def __init__(self, files: Iterable[BlobFile]) -> None:
        # An update adds files over older ones. Each layer holds files that do not overlap.
        self._layers: dict[str, list[list[BlobFile]]] = defaultdict(list)
        for file in sorted(files, key=lambda file: (file.first_row_id, file.sequence)):
            layers = self._layers[file.column]
            for layer in layers:
                if layer[-1].first_row_id + layer[-1].row_count <= file.first_row_id:
                    layer.append(file)
                    break
            else:
                layers.append([file])
        self._open: OrderedDict[str, tuple[int, NDArray[np.int64]]] = OrderedDict()

    def read(self, column: str, row_id: int, check: bool = False) -> bytes:
        """Raises ImageError with a cause that reads well after the frame's name."""
        for file in sorted(self._covering(column, row_id), key=lambda file: -file.sequence):
            try:
                descriptor, ends = self._opened(file)
                row = row_id - file.first_row_id
                if ends[row + 1] > ends[row]:
                    return blobs.read_record(descriptor, int(ends[row]), int(ends[row + 1]), check)
            except OSError as error:
                raise ImageError(f"{file.path} cannot be read ({error.strerror})") from error
        raise ImageError("no blob file holds it")

    def within(self, first_row_id: int, last_row_id: int) -> "ImageStore":
        """A store of just the files that hold these rows, small enough to send to a worker."""
        return ImageStore(
            file
            for layers in self._layers.values()
            for layer in layers
            for file in layer[
                max(0, _position(layer, first_row_id)) : _position(layer, last_row_id) + 1
            ]
        )

    def _covering(self, column: str, row_id: int) -> Iterator[BlobFile]:
        for layer in self._layers[column]:
            file = layer[_position(layer, row_id)]
            if 0 <= row_id - file.first_row_id < file.row_count:
                yield file

    def _opened(self, file: BlobFile) -> tuple[int, NDArray[np.int64]]:
        if file.path in self._open:
            self._open.move_to_end(file.path)
            return self._open[file.path]
        if len(self._open) >= MAX_OPEN_FILES:
            os.close(self._open.popitem(last=False)[1][0])
        descriptor = os.open(file.path, os.O_RDONLY)
        try:
            self._open[file.path] = descriptor, blobs.read_record_ends(descriptor, file.row_count)
        except BaseException:
            os.close(descriptor)
            raise
        return self._open[file.path]

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1][0])

    __del__ = close

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": OrderedDict()}


def _position(layer: list[BlobFile], row_id: int) -> int:
    return bisect_right(layer, row_id, key=lambda file: file.first_row_id) - 1


@dataclass(frozen=True)
class EpisodeImages:
    """Where one episode's images are. Small enough to send to a worker."""

    store: ImageStore
    row_ids: Array
    frame_indices: Array

    @classmethod
    def of(cls, store: ImageStore, rows: pa.Table) -> "EpisodeImages":
        row_ids = rows[ROW_ID].to_numpy()
        nearby = store.within(int(row_ids.min()), int(row_ids.max()))
        return cls(nearby, row_ids, rows["frame_index"].to_numpy())

    def digest(self) -> str:
        try:
            return digest_images(self.checked())
        finally:
            self.store.close()

    def checked(self) -> Iterator[bytes]:
        """Camera by camera and frame by frame, with checksums verified."""
        for camera in ROBOT.cameras:
            for row_id, frame in zip(self.row_ids.tolist(), self.frame_indices, strict=True):
                try:
                    yield self.store.read(camera.column, row_id, check=True)
                except ImageError as error:
                    raise ImageError(f"frame {frame}, {camera.column}: {error}") from error
