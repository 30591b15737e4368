"""ACT samples from a published version."""

import operator
import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch.utils.data import Dataset

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.robot import Camera
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError, NoSamplesError, SettingError
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.pixels import decode_depth_into, decode_rgb_into
from robomind_assets.lake.selection import (
    check_size,
    choose_cameras,
    stored_size,
    trainable_episodes,
)
from robomind_assets.lake.version import Version, open_version
from robomind_assets.training.batches import Columns, Sample, rows_of, samples_of
from robomind_assets.training.buffers import batch_buffer, private_buffer
from robomind_assets.training.normalization import read_normalizations
from robomind_assets.training.sharing import SharedArray
from robomind_assets.training.timeline import load_timeline

_Allocate = Callable[[tuple[int, ...], DTypeLike], Array]
_Place = tuple[Episode, int, int]
"""An episode, a frame of it and that frame's row id."""


class ActDataset(Dataset[dict[str, Any]]):
    """Windows of one version, by episode and then frame. Later writes do not change it.

    Args:
        tag: The version, or None for the newest.
        split: `train`, `eval`, `test` or `unassigned`. All are normalized with train statistics.
        horizon: Actions in a sample, from its own frame on.
        pad: Keep windows that end early, marking the rest in `is_pad`. If False, drop them.
        color_order: `rgb` is true colour. `bgr` is what pypaimon's ACT benchmark trains on.
        float_images: float32 in [0, 1] and not uint8.
        size: (height, width) to scale images to.
        cameras: Which of `front`, `wrist_left` and `wrist_right`, in this order.
        depth: Add `depth`, (cameras, height, width) float32 in the source's units.
        tasks: Keep only these task folders.
        include_failed: Keep episodes that failed, or whose outcome is unknown.
    """

    def __init__(
        self,
        warehouse: str | os.PathLike[str],
        tag: str | None = None,
        split: str = "train",
        horizon: int = 100,
        *,
        pad: bool = True,
        color_order: Literal["rgb", "bgr"] = "rgb",
        float_images: bool = False,
        size: tuple[int, int] | None = None,
        cameras: Sequence[str] | None = None,
        depth: bool = False,
        tasks: Collection[str] | None = None,
        include_failed: bool = False,
        database: str = DATABASE,
    ) -> None:
        _check_options(horizon, size, color_order)
        version = open_version(warehouse, tag, database)
        self.tag: str = version.tag
        self.group_id: str = version.info["group_id"]
        self.horizon, self.color_order = horizon, color_order
        self._robot, self._float_images = version.robot, float_images
        self._cameras = choose_cameras(self._robot.rgb_cameras, cameras)
        self._depth_cameras = choose_cameras(self._robot.depth_cameras, cameras if depth else ())
        self.cameras = tuple(camera.name for camera in self._cameras)
        self.size = size or _common_size(version, self._cameras)
        self._depth_size = size or _common_size(version, self._depth_cameras)
        self.state_normalization, self.action_normalization = read_normalizations(version)

        self.episodes = trainable_episodes(version, split, tasks, None, include_failed)
        frames = version.tables["frame"]
        self._timeline = load_timeline(
            self._robot, frames, self.episodes, self.state_normalization, self.action_normalization
        )
        anchors = np.flatnonzero(self._timeline.reach.array >= (1 if pad else horizon))
        self._anchors = SharedArray(anchors)
        if not len(anchors):
            raise NoSamplesError(
                f"No {split} episode of {self.tag} has {1 if pad else horizon} valid frames "
                "in a row. Shorten the horizon, or keep padded windows."
            )
        columns = {(camera.column,) for camera in self._cameras + self._depth_cameras}
        self._images = ImageStore(
            frames.store,
            (file for file in frames.blob_files() if file.columns in columns),
            SharedArray.zeros,
        )

    def __len__(self) -> int:
        return len(self._anchors.array)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return rows_of(self._load([index], private_buffer))[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Sample] | list[dict[str, Any]]:
        """A DataLoader calls this instead, which must not skip a subclass's augmentation."""
        if type(self).__getitem__ is not ActDataset.__getitem__:
            return [self[index] for index in indices]
        return samples_of(partial(self._load, list(indices), batch_buffer), len(indices))

    def _load(self, indices: Sequence[int], allocate: _Allocate) -> Columns:
        starts, qpos, action, row_ids, reach = (shared.array for shared in self._timeline)
        slots = self._anchors.array[list(map(operator.index, indices))]
        owners = np.searchsorted(starts, slots, "right") - 1
        episodes = [self.episodes[owner] for owner in owners]
        frames = slots - starts[owners]
        steps, last = np.arange(self.horizon), reach[slots, None] - 1
        places = list(zip(episodes, frames.tolist(), row_ids[slots].tolist(), strict=True))

        columns = {
            "qpos": torch.from_numpy(qpos[slots]),
            # Padding repeats the last action, as LeRobot's does.
            "action": torch.from_numpy(action[slots[:, None] + np.minimum(steps, last)]),
            "is_pad": torch.from_numpy(steps > last),
            "images": self._colour(places, allocate).permute(0, 1, 4, 2, 3),
            "episode_id": [episode.source_episode_key for episode in episodes],
            "episode_index": torch.tensor([episode.episode_index for episode in episodes]),
            "frame_index": torch.from_numpy(frames),
        }
        return columns | ({"depth": self._depth(places, allocate)} if self._depth_cameras else {})

    def _colour(self, places: list[_Place], allocate: _Allocate) -> torch.Tensor:
        dtype = np.float32 if self._float_images else np.uint8
        images = allocate((len(places), len(self._cameras), *self.size, 3), dtype)
        scratch = np.empty((*self.size, 3), np.uint8)
        for place, slots in zip(places, images, strict=True):
            for camera, slot in zip(self._cameras, slots, strict=True):
                self._decode(camera, place, scratch if self._float_images else slot)
                if self._float_images:
                    np.divide(scratch, 255, out=slot, dtype=np.float32)
        return torch.from_numpy(images)

    def _depth(self, places: list[_Place], allocate: _Allocate) -> torch.Tensor:
        depth = allocate((len(places), len(self._depth_cameras), *self._depth_size), np.float32)
        for place, slots in zip(places, depth, strict=True):
            for camera, slot in zip(self._depth_cameras, slots, strict=True):
                self._decode(camera, place, slot)
        return torch.from_numpy(depth)

    def _decode(self, camera: Camera, place: _Place, out: Array) -> None:
        episode, frame, row_id = place
        try:
            data = self._images.read(camera.column, row_id)
            if camera.is_depth:
                decode_depth_into(out, data, episode.bare_shape(camera.column))
            else:
                decode_rgb_into(
                    self._robot, out, data, episode.bare_shape(camera.column), self.color_order
                )
        except ImageError as error:
            key = episode.source_episode_key
            raise ImageError(
                f"Episode {key}, frame {frame}, {camera.column}: {error}. Run "
                "`robomind verify --decode`, which finds all such frames and says what to do."
            ) from error


def _check_options(horizon: int, size: tuple[int, int] | None, color_order: str) -> None:
    check_size(size)
    if not (isinstance(horizon, int | np.integer) and horizon > 0):
        raise SettingError("`horizon` must be a positive integer.")
    if color_order not in ("rgb", "bgr"):
        raise SettingError(f"`color_order` is {color_order!r}. Choose rgb or bgr.")


def _common_size(version: Version, cameras: Sequence[Camera]) -> tuple[int, int]:
    sizes = {stored_size(version, camera) for camera in cameras}
    if len(sizes) > 1:
        raise SettingError(f"The cameras' sizes differ: {sorted(sizes)}. Give `size` or `cameras`.")
    return next(iter(sizes), (0, 0))
