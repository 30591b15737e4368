"""ACT samples from a published version."""

import logging
import operator
import os
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.data import Dataset

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import NoSamplesError, SettingError, printable
from robomind_assets.lake.cameras import cameras_to_read, with_cameras
from robomind_assets.lake.keys import listed
from robomind_assets.lake.selection import (
    check_size,
    task_text,
    trainable_episodes,
)
from robomind_assets.lake.version import open_version
from robomind_assets.training.batches import Columns, Sample, rows_of, samples_of
from robomind_assets.training.buffers import batch_buffer, private_buffer
from robomind_assets.training.normalization import NormalizeBy, choose_normalizations
from robomind_assets.training.pictures import Allocate, Pictures, Place
from robomind_assets.training.sharing import SharedArray
from robomind_assets.training.timeline import history_of, load_timeline

_log = logging.getLogger(__name__)


class ActDataset(Dataset[dict[str, Any]]):
    """Windows of one version, by episode and then frame. Later writes do not change it.

    Args:
        tag: The version, or None for the newest.
        split: `train`, `eval`, `test`, `unassigned` or `all`. None is train, or all if
            `episodes` are given.
        horizon: Actions in a sample, from its own frame on. Where the action is the state
            itself, they start at the next frame.
        history: Frames of `qpos`, `images` and `depth` in a sample, ending with its own. Above 1
            they gain a first axis, whose padding `history_is_pad` marks.
        pad: Keep windows that end early, marking the rest in `is_pad`. If False, drop them.
        color_order: `rgb` is true colour. `bgr` is what pypaimon's ACT benchmark trains on.
        float_images: float32 in [0, 1] and not uint8.
        size: (height, width) to scale images to. It is needed if their sizes differ.
        cameras: Which of the robot's, in this order. None is those that most episodes have.
            Episodes that lack one are left out, and counted in `left_out`.
        depth: Add `depth`, (cameras, height, width) float32 in millimetres.
        tasks: Keep only these task folders.
        episodes: Keep only the episodes with these keys.
        include_failed: Keep episodes that failed, or whose outcome is unknown.
        normalize: Whose train statistics scale the values, whatever the split: the `version`'s,
            those of the `selection` that `tasks` and `episodes` make, or another dataset's.
        robot: Whose tables to read, if the warehouse has several robots'.
    """

    def __init__(
        self,
        warehouse: str | os.PathLike[str],
        tag: str | None = None,
        split: str | None = None,
        horizon: int = 100,
        *,
        history: int = 1,
        pad: bool = True,
        color_order: Literal["rgb", "bgr"] = "rgb",
        float_images: bool = False,
        size: tuple[int, int] | None = None,
        cameras: Sequence[str] | None = None,
        depth: bool = False,
        tasks: Collection[str] | None = None,
        episodes: Collection[str] | None = None,
        include_failed: bool = False,
        normalize: NormalizeBy = "version",
        database: str = DATABASE,
        robot: Choice | None = None,
    ) -> None:
        _check_options(horizon, history, size, color_order)
        version = open_version(warehouse, tag, database, robot)
        self.tag: str = version.tag
        self.group_id: str = version.info["group_id"]
        self.horizon, self.history, self.color_order = horizon, history, color_order
        self.robot, self._float_images = version.robot, float_images
        tasks, episodes = listed(tasks), listed(episodes)
        chosen = trainable_episodes(version, split, tasks, episodes, include_failed)
        colours, depths = cameras_to_read(self.robot, chosen, cameras, depth)
        self.episodes = with_cameras(chosen, colours + depths, episodes is not None, _warn)
        self.left_out = len(chosen) - len(self.episodes)
        self._colour = Pictures(version, self.episodes, colours, size, color_order)
        self._depth = Pictures(version, self.episodes, depths, size) if depths else None
        self.cameras = tuple(camera.name for camera in colours)
        self.size = self._colour.size

        scales = choose_normalizations(normalize, version, tasks, episodes)
        self.state_normalization, self.action_normalization = scales
        self._timeline = load_timeline(self.robot, version.tables["frame"], self.episodes, *scales)
        needed = self.robot.action_delay + (1 if pad else horizon)
        anchors = np.flatnonzero(self._timeline.reach.array >= needed)
        self._anchors = SharedArray(anchors)
        if not len(anchors):
            raise NoSamplesError(
                f"No chosen episode of {self.tag} has {needed} valid frames "
                "in a row. Shorten the horizon, or keep padded windows."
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

    def _load(self, indices: Sequence[int], allocate: Allocate) -> Columns:
        starts, _, action, _, reach = (shared.array for shared in self._timeline)
        slots = self._anchors.array[list(map(operator.index, indices))]
        owners = self._owners(slots)
        episodes = [self.episodes[owner] for owner in owners]
        steps, last = self.robot.action_delay + np.arange(self.horizon), reach[slots, None] - 1
        frames = slots - starts[owners]
        columns = {
            # Padding repeats the last action, as LeRobot's does.
            "action": torch.from_numpy(action[slots[:, None] + np.minimum(steps, last)]),
            "is_pad": torch.from_numpy(steps > last),
            "instruction": [task_text(episode) for episode in episodes],
            "task": [episode.task or "" for episode in episodes],
            "step": [
                episode.step_texts(range(frame, frame + 1))[0]
                for episode, frame in zip(episodes, frames, strict=True)
            ],
            "episode_id": [episode.source_episode_key for episode in episodes],
            "episode_index": torch.tensor([episode.episode_index for episode in episodes]),
            "frame_index": torch.from_numpy(frames),
        }
        if self.history > 1:
            slots, is_pad = history_of(reach, slots, self.history)
            columns["history_is_pad"] = torch.from_numpy(is_pad)
        return self._observations(slots, allocate) | columns

    def _observations(self, slots: Array, allocate: Allocate) -> Columns:
        """Each starts with the axes of `slots`."""
        starts, qpos, _, row_ids, _ = (shared.array for shared in self._timeline)
        flat = slots.ravel()
        places = [
            Place(self.episodes[owner], int(slot - starts[owner]), int(row_ids[slot]))
            for slot, owner in zip(flat, self._owners(flat), strict=True)
        ]
        images = self._colour.colour(places, allocate, self._float_images)
        arrays = {"qpos": qpos[flat], "images": np.moveaxis(images, -1, -3)}
        if self._depth:
            arrays["depth"] = self._depth.depth(places, allocate)
        return {
            name: torch.from_numpy(array).unflatten(0, slots.shape)
            for name, array in arrays.items()
        }

    def _owners(self, slots: Array) -> Array:
        return np.searchsorted(self._timeline.episode_starts.array, slots, "right") - 1


def _warn(line: str) -> None:
    _log.warning(printable(line))


def _check_options(
    horizon: int, history: int, size: tuple[int, int] | None, color_order: str
) -> None:
    check_size(size)
    if not all(isinstance(n, int | np.integer) and n > 0 for n in (horizon, history)):
        raise SettingError("`horizon` and `history` must be positive integers.")
    if color_order not in ("rgb", "bgr"):
        raise SettingError(f"`color_order` is {color_order!r}. Choose rgb or bgr.")
