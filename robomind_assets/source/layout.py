"""Whether an open HDF5 file has the robot's datasets, within our limits."""

import fnmatch
import math
from collections.abc import Sequence
from functools import cache, cached_property, partial

import h5py
import numpy as np

from robomind_assets.contract.robot import Camera, Piece, Robot, Vector
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import MachineError, SourceError, name_some

MAX_FILE_BYTES = 64 * 2**30
MAX_FRAMES = 50_000
MAX_IMAGE_BYTES = 32 * 2**20
MAX_CHUNK_BYTES = 64 * 2**20
MAX_LINKS = 10_000
MAX_TEXT_BYTES = 2**20

EMBEDDING = "language_distilbert"


class Contents:
    """A file's names, and its datasets as they are asked for."""

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.names = _list_links(file)
        self.dataset = cache(partial(_open_dataset, file))

    def numbers(self, name: str) -> Array:
        """All of a dataset. Indexing it would take longer to set up than to read."""
        dataset = self.dataset(name)
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, out := np.empty(dataset.shape, dataset.dtype))
        return out

    def pieces(self, vector: Vector) -> Sequence[Piece]:
        """What fills it in this file, if anything."""
        if vector.dataset in self.names:
            return [Piece(vector.dataset, 0, vector.width)]
        return vector.pieces if all(piece.dataset in self.names for piece in vector.pieces) else ()

    def used_by(self, robot: Robot) -> set[str]:
        arrays = {piece.dataset for vector in robot.vectors for piece in self.pieces(vector)}
        return arrays | (self.names & {camera.dataset for camera in robot.cameras})

    def fits(self, robot: Robot) -> bool:
        """Whether it has the robot's arrays at their widths, and a camera of its."""
        return self.objection(robot, all_cameras=False) is None

    def objection(self, robot: Robot, all_cameras: bool) -> SourceError | None:
        missing = [v.dataset for v in robot.vectors if not (v.is_optional or self.pieces(v))]
        if all_cameras or self.names.isdisjoint(camera.dataset for camera in robot.rgb_cameras):
            cameras = robot.cameras if all_cameras else robot.rgb_cameras
            missing += [camera.dataset for camera in cameras if camera.dataset not in self.names]
        # A file that was cut off does not open at all, so downloading it again would not help.
        remedy = "check the file, and the field map"
        if missing:
            return SourceError(f"it lacks {name_some(missing, 3)} for {robot.name}; {remedy}")
        for pattern in robot.unless:
            if strange := sorted(fnmatch.filter(self.names - self.used_by(robot), pattern)):
                return SourceError(f"it has {strange[0]}, unlike {robot.name}; {remedy}")
        for vector in robot.vectors:
            for name, width in {piece.dataset: piece.stop for piece in self.pieces(vector)}.items():
                shape, kind = (dataset := self.dataset(name)).shape, dataset.dtype.kind
                if not shape or (shape[1:] or (1,)) != (width,) or kind not in "fiub":
                    return unexpected(name, dataset, f"(frames, {width}) numbers")
                if vector.is_flat and shape[1:]:
                    return unexpected(name, dataset, "(frames,) numbers")
        return None

    def frame_count(self, robot: Robot) -> int:
        """Checks the robot's datasets for shape, type and size, without reading them."""
        if objection := self.objection(robot, robot.uniform_cameras):
            raise objection
        for camera in robot.cameras:
            if camera.dataset in self.names:
                _check_images(camera, self.dataset(camera.dataset))
        lengths = {self.dataset(name).shape[0]: name for name in sorted(self.used_by(robot))}
        if len(lengths) > 1:
            listed = ", ".join(f"{name} has {length:,}" for length, name in lengths.items())
            raise SourceError(f"its frame counts differ ({listed}); download it again")
        (frame_count,) = lengths
        if frame_count == 0:
            raise SourceError("it has no frames; download it again or remove it")
        if frame_count > MAX_FRAMES:
            raise SourceError(
                f"it declares {frame_count:,} frames, over the limit of {MAX_FRAMES:,}; split it"
            )
        return frame_count


def _list_links(file: h5py.File) -> set[str]:
    """Every name in the file. Refuses links to other files before anything could follow them."""
    links: dict[bytes, int] = {}

    def note(name: bytes, info: h5py.h5l.LinkInfo) -> bool | None:
        links[name] = info.type
        return len(links) > MAX_LINKS or None

    if file.id.links.visit(note, info=True):
        raise SourceError(f"it holds over {MAX_LINKS:,} objects, so it is not one recording")
    if h5py.h5l.TYPE_EXTERNAL in links.values():
        raise SourceError("it links to other HDF5 files; copy their data into it")
    return {name.decode(errors="replace") for name in links}


def unexpected(name: str, dataset: h5py.Dataset, expected: str) -> SourceError:
    return SourceError(f"{name} is {dataset.shape} {dataset.dtype}; it must be {expected}")


class _Dataset(h5py.Dataset):  # type: ignore[misc]
    @cached_property
    def dtype(self) -> np.dtype:
        """h5py works it out each time, and every robot's map asks."""
        return self.id.dtype


def _open_dataset(file: h5py.File, name: str) -> h5py.Dataset:
    identifier = h5py.h5o.open(file.id, name.encode())
    if not isinstance(identifier, h5py.h5d.DatasetID) or identifier.shape is None:
        raise SourceError(f"{name} is not an array; download it again")
    storage = identifier.get_create_plist()
    layout = storage.get_layout()
    if storage.get_external_count() or layout == h5py.h5d.VIRTUAL:
        raise SourceError(f"{name} is stored outside the file; copy its data into it")
    for at in range(storage.get_nfilters()):
        code, _, _, title = storage.get_filter(at)
        if not h5py.h5z.filter_avail(code):
            raise MachineError(
                f"{name} needs the HDF5 filter {code} ({title.decode(errors='replace')}), which "
                "is not installed; put its plugin on HDF5_PLUGIN_PATH"
            )
    dataset = _Dataset(identifier, readonly=True)
    is_chunked = layout == h5py.h5d.CHUNKED
    if is_chunked and math.prod(dataset.chunks) * dataset.dtype.itemsize > MAX_CHUNK_BYTES:
        raise SourceError(f"{name} has chunks over {MAX_CHUNK_BYTES:,} bytes; use h5repack")
    return dataset


def _check_images(camera: Camera, dataset: h5py.Dataset) -> None:
    name = camera.dataset
    variable = h5py.check_vlen_dtype(dataset.dtype)
    sample = dataset.dtype if variable is None else variable
    is_pixel = sample == "u1" or (camera.is_depth and sample in ("<u2", "<f4"))
    if variable is not None:
        if dataset.ndim != 1 or not is_pixel:
            raise unexpected(name, dataset, "one byte array a frame")
        return
    pixel_axes = ((), (1,)) if camera.is_depth else ((3,),)
    is_pixel_array = is_pixel and dataset.ndim >= 3 and dataset.shape[3:] in pixel_axes
    is_padded = (dataset.ndim, sample.kind) == (1, "S") or (dataset.ndim == 2 and is_pixel)
    if not (is_pixel_array or is_padded):
        raise unexpected(name, dataset, "one byte array or one pixel array a frame")
    if (size := math.prod(dataset.shape[1:]) * sample.itemsize) > MAX_IMAGE_BYTES:
        raise SourceError(
            f"{name} declares images of {size:,} bytes, over the limit of {MAX_IMAGE_BYTES:,}; "
            "download it again"
        )
    # Unwritten pixels read as zeros, so a tiny file could otherwise fill the disk.
    if dataset.size and not _is_written(dataset):
        raise SourceError(f"{name} declares pixels that were never written; download it again")


def _is_written(dataset: h5py.Dataset) -> bool:
    if dataset.chunks is None:
        return dataset.id.get_storage_size() > 0
    per_axis = (-(-n // chunk) for n, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() == math.prod(per_axis)
