"""Reading one RoboMIND file."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat

import h5py
import numpy as np

from robomind_assets.contract.images import Shape, probe
from robomind_assets.contract.paths import as_text
from robomind_assets.contract.robot import Camera, Robot, Vector
from robomind_assets.contract.vectors import MAX_SECONDS, Array
from robomind_assets.errors import SourceError
from robomind_assets.source import layout
from robomind_assets.source.files import SourceFile
from robomind_assets.source.heap import GlobalHeap
from robomind_assets.source.opening import open_file, reading
from robomind_assets.source.pixel_rows import read_rows, row_offsets

_EMBEDDING_SIZE = 768
_SHAPE_SAMPLES = 3
_FLAGS = ("compress", "sim")
# Milliseconds make it 1,000. A clock of whole seconds can make it `fps`.
_MOST_PERIODS_A_STEP = 300


@contextmanager
def open_recording(
    robot: Robot, source: SourceFile, reads_all: bool = False
) -> Iterator["Recording"]:
    with open_file(source, reads_all) as opened:
        yield Recording(robot, *opened)


class Recording:
    """A validated file. Any method raises SourceError if the file turns out to be damaged."""

    @reading()
    def __init__(self, robot: Robot, contents: layout.Contents, descriptor: int | None) -> None:
        self.robot, self._contents = robot, contents
        self._file = file = contents.file
        self.frame_count = contents.frame_count(robot)
        self.cameras = [camera for camera in robot.cameras if camera.dataset in contents.names]
        """Those that it has."""
        is_plain = file.userblock_size == 0 and file.id.get_create_plist().get_sizes() == (8, 8)
        self._descriptor = descriptor if is_plain else None
        self._heap = self._descriptor and GlobalHeap(self._descriptor, layout.MAX_IMAGE_BYTES)

    @reading()
    def vectors(self) -> dict[str, Array]:
        vectors = {vector.column: self._vector(vector) for vector in self.robot.vectors}
        if (clock := self.robot.clock) and not _is_in_seconds(vectors[clock], self.robot.fps):
            raise SourceError(f"its {clock} is not in seconds; take `clock` out of the field map")
        return vectors

    def _vector(self, vector: Vector) -> Array:
        parts = [
            self._contents.numbers(name).reshape(self.frame_count, -1)[:, start:stop]
            for name, start, stop in self._contents.pieces(vector)
        ]
        return np.hstack(parts or [np.full((self.frame_count, vector.width), np.nan)], dtype=float)

    def images(self, camera: Camera, rows: range | None = None) -> Iterator[bytes]:
        """The stored bytes of each frame, a few at a time in memory. Empty for no camera."""
        rows = range(self.frame_count) if rows is None else rows
        if camera not in self.cameras:
            yield from repeat(b"", len(rows))
            return
        with reading():
            dataset = self._contents.dataset(camera.dataset)
            offset = dataset.id.get_offset()
            if self._heap and offset is not None and h5py.check_vlen_dtype(dataset.dtype) == "u1":
                yield from self._heap.values(offset, self.frame_count, rows)
            elif self._descriptor and (offsets := row_offsets(dataset)):
                yield from read_rows(self._descriptor, dataset, [offsets[row] for row in rows])
            else:
                yield from _images_through_h5py(dataset, rows)

    def every_image(self) -> Iterator[bytes]:
        """Camera by camera."""
        return (image for camera in self.robot.cameras for image in self.images(camera))

    def array_shape(self, camera: Camera) -> Shape | None:
        """The shape of a camera that is stored as a pixel array, which its bytes do not tell."""
        shape = self._contents.dataset(camera.dataset).shape
        return (shape[1], shape[2], 1 if camera.is_depth else 3) if len(shape) >= 3 else None

    def image_shape(self, camera: Camera) -> Shape | None:
        """The commonest shape among a few frames, or None if no frame is an image."""
        if shape := self.array_shape(camera):
            return shape
        spread = range(0, self.frame_count, -(-self.frame_count // _SHAPE_SAMPLES))
        for rows in (spread, None):
            layouts = (probe(image, camera.is_depth) for image in self.images(camera, rows))
            if shapes := Counter(found.shape for found in layouts if found):
                return shapes.most_common(1)[0][0]
        return None

    @reading()
    def color_orders(self) -> dict[str, str]:
        """Column -> what a standard decoder returns, where the file says other than the map."""
        said = {c.column: (self._text(c.order_dataset) or "").lower() for c in self.cameras}
        orders = {column: text[::-1] for column, text in said.items() if text in ("rgb", "bgr")}
        return {c: order for c, order in orders.items() if order != self.robot.stored_color_order}

    @reading()
    def instruction(self) -> str | None:
        group, is_attribute, name = self.robot.instruction.partition("@")
        if not is_attribute:
            return self._text(self.robot.instruction)
        text = getattr(self._file.get(group or "/"), "attrs", {}).get(name)
        text = text.decode(errors="replace") if isinstance(text, bytes) else text
        return as_text(text[: layout.MAX_TEXT_BYTES]) if isinstance(text, str) else None

    def _text(self, name: str) -> str | None:
        if name not in self._contents.names:
            return None
        dataset = self._contents.dataset(name)
        is_text = h5py.check_string_dtype(dataset.dtype)
        if not is_text or dataset.size != 1 or dataset.dtype.itemsize > layout.MAX_TEXT_BYTES:
            raise layout.unexpected(name, dataset, "one string")
        try:
            return np.asarray(dataset[()]).item().decode()
        except UnicodeDecodeError as error:
            raise SourceError(f"{name} is not UTF-8; rewrite or drop it") from error

    @reading()
    def embedding(self) -> Array | None:
        if layout.EMBEDDING not in self._contents.names:
            return None
        dataset = self._contents.dataset(layout.EMBEDDING)
        if dataset.size != _EMBEDDING_SIZE or dataset.dtype.kind != "f":
            raise layout.unexpected(layout.EMBEDDING, dataset, f"{_EMBEDDING_SIZE} floats")
        values = dataset[()].astype(np.float32).ravel()
        if not np.isfinite(values).all():
            raise SourceError(f"{layout.EMBEDDING} holds NaN or Inf; rewrite or drop it")
        return values

    @reading()
    def flags(self) -> dict[str, bool | None]:
        values = {name: self._file.attrs.get(name) for name in _FLAGS}
        return {name: None if value is None else bool(value) for name, value in values.items()}

    @reading()
    def extras(self) -> list[str]:
        """Datasets and root attributes that the tables have no place for."""
        robot = self.robot
        others = self._contents.names - self._contents.used_by(robot) - set(robot.redundant)
        others -= {robot.instruction, layout.EMBEDDING, *(c.order_dataset for c in robot.cameras)}
        datasets = [name for name in others if isinstance(self._file.get(name), h5py.Dataset)]
        attributes = set(self._file.attrs) - set(_FLAGS)
        return sorted(datasets) + sorted(f"attribute {name}" for name in attributes)


def _is_in_seconds(clock: Array, fps: int) -> bool:
    """A clock that starts at 0 gives its unit away only by its steps."""
    if (np.abs(clock) >= MAX_SECONDS).all():
        return False
    steps = np.diff(clock[np.isfinite(clock)])
    return len(steps) < 2 or bool(np.median(steps) * fps < _MOST_PERIODS_A_STEP)


def _images_through_h5py(dataset: h5py.Dataset, rows: range) -> Iterator[bytes]:
    is_variable = dataset.dtype.kind == "O"
    step = 1
    if dataset.chunks and not is_variable:
        # Reading fewer frames than a chunk spans would decompress it again for each.
        frame_bytes = max(1, math.prod(dataset.shape[1:]) * dataset.dtype.itemsize)
        step = min(dataset.chunks[0], layout.MAX_CHUNK_BYTES // frame_bytes)
    for at in range(0, len(rows), step):
        part = rows[at : at + step]
        slab = dataset[part.start : part[-1] + 1 : part.step]
        for row in range(len(slab)):
            # A slice, unlike an item, keeps a fixed-width string's trailing zeros.
            value = slab[row] if is_variable else slab[row : row + 1]
            if value.nbytes > layout.MAX_IMAGE_BYTES:
                raise SourceError(
                    f"it holds an image over {layout.MAX_IMAGE_BYTES:,} bytes; download it again"
                )
            yield value.tobytes()
        del slab, value
