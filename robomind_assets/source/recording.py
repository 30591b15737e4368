"""Reading one RoboMIND file."""

import errno
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import numpy as np

from robomind_assets.contract.images import Shape, probe
from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.stamp import Stamp
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import MachineError, RobomindError, SourceError
from robomind_assets.source import layout
from robomind_assets.source.files import SourceFile
from robomind_assets.source.heap import GlobalHeap

_EMBEDDING_SIZE = 768
_SHAPE_SAMPLES = 3
# HDF5 reports the system's errors as text, in exceptions of any type.
_SYSTEM_ERROR = re.compile(r"errno = (\d+)|memory allocation failed|unable to allocate", re.I)
# These come of an address that a damaged file gave.
_FILES_FAULT = {0, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG}


@contextmanager
def _reading() -> Iterator[None]:
    """Blame the file for what is wrong with its bytes, and for nothing else."""
    try:
        yield
    except RobomindError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError) as error:
        reported = _SYSTEM_ERROR.search(str(error))
        code = getattr(error, "errno", None) or (
            int(reported[1] or errno.ENOMEM) if reported else 0
        )
        if code not in _FILES_FAULT:
            raise MachineError(
                f"it cannot be read ({os.strerror(code)}); check the disk or the mount"
            ) from error
        detail = " ".join(str(error).split())
        raise SourceError(
            f"it is not a whole HDF5 file ({detail}); download or unpack it again"
        ) from error


@contextmanager
def open_recording(robot: Robot, source: SourceFile) -> Iterator["Recording"]:
    """Open and validate a file. Leaving the block fails if the file changed under the reader."""
    if obstacle := source.obstacle():
        raise MachineError(obstacle)
    if source.stamp.size > layout.MAX_FILE_BYTES:
        raise SourceError(
            f"it has {source.stamp.size:,} bytes, over the limit of {layout.MAX_FILE_BYTES:,}; "
            "split it"
        )
    path = Path(source.scratch or source.path)
    with ExitStack() as stack:
        with _reading():
            before = _unchanged(source)
            if path.is_dir():
                next(path.iterdir(), None)
                raise MachineError("it is a folder that could not be listed; run again")
            if not path.is_file() or before.size == 0:
                raise SourceError("it is empty; download or unpack it again")
            raw = stack.enter_context(path.open("rb", buffering=0))
            # HDF5's file lock fails on many shared file systems, and the stamp does its job.
            # It cannot open a scratch file by path, since that has no name.
            file = h5py.File(raw) if source.scratch else h5py.File(path, "r", locking=False)
            recording = Recording(robot, stack.enter_context(file), raw.fileno())
        yield recording
    with _reading():
        _unchanged(source, before)


def _unchanged(source: SourceFile, since: Stamp | None = None) -> Stamp:
    if source.scratch:
        return source.stamp
    now = Stamp.from_status(Path(source.path).stat())
    if not now.same_content(source.stamp) or now != (since or now):
        raise SourceError("it changed after discovery; run again once it has stopped changing")
    return now


class Recording:
    """A validated file. Any method raises SourceError if the file turns out to be damaged."""

    def __init__(self, robot: Robot, file: h5py.File, descriptor: int) -> None:
        self._robot, self._file = robot, file
        self._names = layout.list_links(file)
        self._datasets = layout.open_datasets(robot, file, self._names)
        self.frame_count: int = self._datasets[robot.vectors[0].dataset].shape[0]
        is_plain = file.userblock_size == 0 and file.id.get_create_plist().get_sizes() == (8, 8)
        self._heap = GlobalHeap(descriptor, layout.MAX_IMAGE_BYTES) if is_plain else None

    @_reading()
    def vectors(self) -> dict[str, Array]:
        return {
            vector.column: self._datasets[vector.dataset][()].astype(np.float64, copy=False)
            for vector in self._robot.vectors
        }

    def images(self, camera: Camera, rows: range | None = None) -> Iterator[bytes]:
        """The stored bytes of each frame, a few at a time in memory."""
        dataset = self._datasets[camera.dataset]
        rows = range(self.frame_count) if rows is None else rows
        with _reading():
            offset = dataset.id.get_offset()
            if self._heap and offset is not None and h5py.check_vlen_dtype(dataset.dtype) == "u1":
                yield from self._heap.values(offset, self.frame_count, rows)
            else:
                yield from _images_through_h5py(dataset, rows)

    def every_image(self) -> Iterator[bytes]:
        """Camera by camera."""
        return (image for camera in self._robot.cameras for image in self.images(camera))

    def array_shape(self, camera: Camera) -> Shape | None:
        """The shape of a camera that is stored as a pixel array, which its bytes do not tell."""
        shape = self._datasets[camera.dataset].shape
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

    @_reading()
    def instruction(self) -> str | None:
        dataset = self._datasets.get(layout.INSTRUCTION)
        if dataset is None:
            return None
        is_text = h5py.check_string_dtype(dataset.dtype)
        if not is_text or dataset.size != 1 or dataset.dtype.itemsize > layout.MAX_TEXT_BYTES:
            raise layout.unexpected(layout.INSTRUCTION, dataset, "one string")
        text = np.asarray(dataset[()]).item()
        try:
            return text.decode()
        except UnicodeDecodeError as error:
            raise SourceError(f"{layout.INSTRUCTION} is not UTF-8; rewrite or drop it") from error

    @_reading()
    def embedding(self) -> Array | None:
        dataset = self._datasets.get(layout.EMBEDDING)
        if dataset is None:
            return None
        if dataset.size != _EMBEDDING_SIZE or dataset.dtype.kind != "f":
            raise layout.unexpected(layout.EMBEDDING, dataset, f"{_EMBEDDING_SIZE} floats")
        values = dataset[()].astype(np.float32).ravel()
        if not np.isfinite(values).all():
            raise SourceError(f"{layout.EMBEDDING} holds NaN or Inf; rewrite or drop it")
        return values

    @_reading()
    def flags(self) -> dict[str, bool | None]:
        values = {name: self._file.attrs.get(name) for name in ("compress", "sim")}
        return {name: None if value is None else bool(value) for name, value in values.items()}

    @_reading()
    def extras(self) -> list[str]:
        """Datasets and root attributes that the tables have no place for."""
        others = self._names - self._datasets.keys()
        datasets = [name for name in others if isinstance(self._file.get(name), h5py.Dataset)]
        attributes = self._file.attrs.keys() - self.flags().keys()
        return sorted(datasets) + sorted(f"attribute {name}" for name in attributes)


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
