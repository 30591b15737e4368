"""Reading a warehouse or a LeRobot dataset into an EpisodeBatch."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.analysis.batch import EpisodeArrays, EpisodeBatch
from robomind_assets.analysis.lerobot import scan_lerobot
from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACTION
from robomind_assets.contract.vectors import side_by_side, to_matrix
from robomind_assets.errors import SettingError


def scan_episodes(
    source: str | os.PathLike[str], tag: str | None = None, database: str = DATABASE
) -> EpisodeBatch:
    """Every episode of a warehouse's version, a LeRobot folder or a Hub dataset, without images."""
    if any(path.is_dir() for path in Path(source).expanduser().glob("*.db")):
        return _scan_warehouse(os.fspath(source), tag, database)
    if tag is not None:
        raise SettingError(f"{source} is not a warehouse, so it has no Tag. Check the path.")
    return scan_lerobot(os.fspath(source))


def _scan_warehouse(warehouse: str, tag: str | None, database: str) -> EpisodeBatch:
    # A LeRobot scan should not wait for these imports.
    from robomind_assets.lake.frames import frames_by_episode
    from robomind_assets.lake.version import open_version

    version = open_version(warehouse, tag, database)
    robot, frames = version.robot, version.tables["frame"]
    counts = {episode.episode_index: episode.frame_count for episode in version.episodes}
    columns = [ACTION, *robot.state_columns, "quality_status", "timestamp_ns", "frame_index"]
    nothing = frames.row_schema.empty_table().select(columns)
    found = {
        index: _arrays(robot, rows) for index, rows in frames_by_episode(frames, counts, columns)
    }
    episodes = [
        EpisodeArrays(
            episode_index=episode.episode_index,
            key=episode.source_episode_key,
            task=episode.task,
            success=episode.success,
            quality_status=episode.quality_status,
            **(found.get(episode.episode_index) or _arrays(robot, nothing)),
        )
        for episode in version.episodes
    ]
    return EpisodeBatch(episodes, warehouse, version.tag, robot.state_names, robot.grippers)


def _arrays(robot: Robot, rows: pa.Table) -> dict[str, Any]:
    clock = rows["timestamp_ns"]
    with np.errstate(over="ignore"):
        state = side_by_side(rows, robot.state_columns).astype(np.float32)
    return {
        "actions": to_matrix(rows[ACTION]),
        "observations": {"state": state},
        "frame_indices": rows["frame_index"].to_numpy(),
        "timestamps": None if clock.null_count or not len(clock) else clock.to_numpy() / 1e9,
        "frame_quality": rows["quality_status"].to_numpy(),
    }
