"""The stretches of usable frames that become LeRobot's episodes, which have no frame mask."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import ACTION, ROW_ID
from robomind_assets.contract.vectors import Array
from robomind_assets.lake.edits import runs
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.selection import task_text, usable_frames
from robomind_assets.lake.version import Version


class Clip(NamedTuple):
    episode: Episode
    frames: range

    def tasks(self, by_step: bool) -> list[str]:
        """Each frame's. Between steps it is the episode's."""
        own = task_text(self.episode)
        if not by_step:
            return [own] * len(self.frames)
        return [step or own for step in self.episode.step_texts(self.frames)]


def read_clips(version: Version, episodes: Sequence[Episode]) -> Iterator[tuple[Clip, pa.Table]]:
    """Each with its rows, in the same order every time.

    Where the action is the next frame's, a stretch's last frame only gives the one before its own.
    """
    robot, by_index = version.robot, {episode.episode_index: episode for episode in episodes}
    counts = {index: episode.frame_count for index, episode in by_index.items()}
    columns = [ACTION, *robot.state_columns, "quality_status", ROW_ID]
    for index, rows in frames_by_episode(version.tables["frame"], counts, columns):
        numbers = rows["frame_index"].to_numpy()
        for start, stop in unbroken_stretches(numbers, usable_frames(robot, rows)):
            if (count := stop - start - robot.action_delay) > 0:
                first, actions = int(numbers[start]), rows[ACTION].slice(stop - count, count)
                own = rows.slice(start, count).drop_columns(ACTION).append_column(ACTION, actions)
                yield Clip(by_index[index], range(first, first + count)), own


def unbroken_stretches(numbers: Array, is_usable: Array) -> list[tuple[int, int]]:
    """Half-open ranges of positions. `numbers` rise, and skip the frames that were deleted."""
    deleted_before = numbers - np.arange(len(numbers))
    stretches = runs(np.where(is_usable, deleted_before, -1))
    return [(start, stop) for start, stop, kind in stretches if kind >= 0]
