"""The numbers of the chosen episodes, laid end to end in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACTION, ROW_ID
from robomind_assets.contract.vectors import Array, side_by_side, to_matrix
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.frames import scan_frames
from robomind_assets.lake.selection import usable_frames
from robomind_assets.lake.table import Table
from robomind_assets.training.normalization import Normalization
from robomind_assets.training.sharing import SharedArray


class Timeline(NamedTuple):
    """A slot for each frame, and an unusable one after each episode, which ends its windows."""

    episode_starts: SharedArray
    qpos: SharedArray
    action: SharedArray
    row_ids: SharedArray
    reach: SharedArray
    """How many usable frames there are from this one on, without a break."""


def load_timeline(
    robot: Robot,
    frames: Table,
    episodes: Sequence[Episode],
    state: Normalization,
    action: Normalization,
) -> Timeline:
    indices = np.array([episode.episode_index for episode in episodes])
    lengths = np.array([episode.frame_count + 1 for episode in episodes])
    starts, size = np.cumsum(lengths) - lengths, int(lengths.sum())
    qpos, actions = (
        np.zeros((size, n), np.float32) for n in (robot.state_width, robot.action_width)
    )
    row_ids, usable = np.zeros(size, np.int64), np.zeros(size, bool)

    identity = ["episode_index", "frame_index", ROW_ID]
    columns = [*identity, "quality_status", ACTION, *robot.state_columns]
    for rows in scan_frames(frames, indices.tolist(), columns):
        owners, numbers, ids = (rows[name].to_numpy() for name in identity)
        slots = starts[np.searchsorted(indices, owners)] + numbers
        states = torch.from_numpy(side_by_side(rows, robot.state_columns)).float()
        qpos[slots] = state.normalize(states).numpy()
        actions[slots] = action.normalize(torch.tensor(to_matrix(rows[ACTION]))).numpy()
        row_ids[slots], usable[slots] = ids, usable_frames(robot, rows)
    return Timeline(*map(SharedArray, (starts, qpos, actions, row_ids, reach_of(usable))))


def reach_of(usable: Array) -> Array:
    """For each slot, the distance to the next unusable one. The last slot must be unusable."""
    slots = np.arange(len(usable))
    next_break = np.minimum.accumulate(np.where(usable, len(usable), slots)[::-1])[::-1]
    return (next_break - slots).astype(np.int32)


def history_of(reach: Array, slots: Array, length: int) -> tuple[Array, Array]:
    """The `length` slots that end with each of these usable ones, and which are padding.

    Padding repeats the first slot after a break.
    """
    ages = np.arange(length)[::-1]
    earlier = slots[:, None] - ages
    is_pad = (earlier < 0) | (reach[np.maximum(earlier, 0)] <= ages)
    return np.maximum(earlier, earlier[:, :1] + is_pad.sum(axis=1, keepdims=True)), is_pad
