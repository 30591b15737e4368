"""Reading a warehouse or a LeRobot dataset into an EpisodeBatch."""

import os
from pathlib import Path

from robomind_assets.analysis.batch import EpisodeArrays, EpisodeBatch
from robomind_assets.analysis.lerobot import scan_lerobot
from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.tables import schemas
from robomind_assets.errors import SettingError
from robomind_assets.s3.address import is_uri


def scan_episodes(
    source: str | os.PathLike[str],
    tag: str | None = None,
    database: str = DATABASE,
    *,
    unpublished: bool = False,
    robot: Choice | None = None,
) -> EpisodeBatch:
    """Every episode of a warehouse, a LeRobot folder or a Hub dataset, without images."""
    is_bucket = is_uri(source) and not os.fspath(source).startswith("hf:")
    if is_bucket or any(path.is_dir() for path in Path(source).expanduser().glob("*.db")):
        return _scan_warehouse(os.fspath(source), tag, database, unpublished, robot)
    if tag is not None or unpublished:
        missing = "nothing unpublished" if tag is None else "no Tag"
        raise SettingError(f"{source} is not a warehouse, so it has {missing}. Check the path.")
    return scan_lerobot(os.fspath(source))


def _scan_warehouse(
    warehouse: str, tag: str | None, database: str, unpublished: bool, choice: Choice | None
) -> EpisodeBatch:
    # A LeRobot scan should not wait for these imports.
    from robomind_assets.analysis.episode import array_columns, array_fields
    from robomind_assets.lake.episodes import read_episodes
    from robomind_assets.lake.view import open_view

    view = open_view(warehouse, tag, database, unpublished, choice)
    robot, columns = view.robot, array_columns(view.robot)
    episodes = {episode.episode_index: episode for episode in read_episodes(view.tables["episode"])}
    found = {
        index: array_fields(robot, episodes[index], rows)
        for index, rows in view.frames_of(list(episodes.values()), columns)
    }
    nothing = schemas(robot)["frame"].empty_table().select(columns)
    arrays = [
        EpisodeArrays(
            **found.get(index) or array_fields(robot, episode, nothing),
            split=episode.split,
            quality_reason=episode.value("quality_reason"),
            frame_labels=episode.frame_labels,
        )
        for index, episode in episodes.items()
        if view.tag or index in found  # One that awaits its frames would pass for an outlier.
    ]
    names, grippers = robot.state_names, robot.grippers
    return EpisodeBatch(
        arrays,
        warehouse,
        view.tag,
        names,
        grippers,
        is_warehouse=True,
        action_names=robot.action_names,
        fps=robot.fps,
    )
