"""Decoding the images of a batch."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from robomind_assets.contract.robot import Camera
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake.cameras import common_size
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.pixels import decode_depth_into, decode_rgb_into
from robomind_assets.lake.version import Version
from robomind_assets.training.sharing import SharedArray

Allocate = Callable[[tuple[int, ...], DTypeLike], Array]


class Place(NamedTuple):
    episode: Episode
    frame: int
    row_id: int


class Pictures:
    """What some cameras saw. They are all colour cameras, or all depth cameras."""

    def __init__(
        self,
        version: Version,
        episodes: Sequence[Episode],
        cameras: Sequence[Camera],
        size: tuple[int, int] | None,
        color_order: str = "rgb",
    ) -> None:
        self.cameras, self.size = cameras, size or common_size(version, episodes, cameras)
        self._robot, self._color_order = version.robot, color_order
        frames, columns = version.tables["frame"], {(camera.column,) for camera in cameras}
        files = (file for file in frames.blob_files() if file.columns in columns)
        self.store = ImageStore(frames.store, files, SharedArray.zeros)

    def colour(self, places: Sequence[Place], allocate: Allocate, as_float: bool) -> Array:
        """(places, cameras, height, width, 3)"""
        dtype = np.float32 if as_float else np.uint8
        images = allocate((len(places), len(self.cameras), *self.size, 3), dtype)
        scratch = np.empty((*self.size, 3), np.uint8)
        for camera, place, slot in self._slots_to_fill(places, images):
            self._decode(camera, place, scratch if as_float else slot)
            if as_float:
                np.divide(scratch, 255, out=slot, dtype=np.float32)
        return images

    def depth(self, places: Sequence[Place], allocate: Allocate) -> Array:
        """(places, cameras, height, width)"""
        depth = allocate((len(places), len(self.cameras), *self.size), np.float32)
        for camera, place, slot in self._slots_to_fill(places, depth):
            self._decode(camera, place, slot)
        return depth

    def _slots_to_fill(
        self, places: Sequence[Place], out: Array
    ) -> Iterator[tuple[Camera, Place, Array]]:
        """A frame that comes again, as padding does, is copied from its first slots."""
        filled: dict[int, Array] = {}
        for place, slots in zip(places, out, strict=True):
            if place.row_id in filled:
                slots[...] = filled[place.row_id]
                continue
            for camera, slot in zip(self.cameras, slots, strict=True):
                yield camera, place, slot
            filled[place.row_id] = slots

    def _decode(self, camera: Camera, place: Place, out: Array) -> None:
        stored = place.episode.image_format(self._robot, camera)
        try:
            data = self.store.read(camera.column, place.row_id)
            if camera.is_depth:
                decode_depth_into(out, data, stored)
            else:
                decode_rgb_into(out, data, stored, self._color_order)
        except ImageError as error:
            key = place.episode.source_episode_key
            raise ImageError(
                f"Episode {key}, frame {place.frame}, {camera.column}: {error}. Run "
                "`robomind verify --decode`, which finds all such frames and says what to do."
            ) from error
