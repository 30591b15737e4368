"""Which episodes and frames of a version are trained on. Exports hold the same."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACTION, Quality, quality_name
from robomind_assets.contract.vectors import Array, finite_frames, to_vectors
from robomind_assets.errors import NoSamplesError, SettingError, name_some
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.keys import listed
from robomind_assets.lake.version import Version

ALL_SPLITS = "all"


def select_episodes(
    version: Version, split: str, tasks: Collection[str] | None, keys: Collection[str] | None
) -> list[Episode]:
    """Those that meet all three, whatever their quality and outcome. None means any."""
    episodes, tasks, keys = version.episodes, listed(tasks), listed(keys)
    if keys is not None:
        named = {version.episode(key).episode_index for key in keys}
        episodes = [episode for episode in episodes if episode.episode_index in named]
    if tasks is not None:
        known, wanted = {episode.task or "" for episode in version.episodes}, set(tasks)
        if unknown := sorted(wanted - known):
            raise SettingError(
                f"{version.tag} has no task {name_some(unknown)}. "
                f"It has {name_some(sorted(known))}."
            )
        strays = [e.source_episode_key for e in episodes if (e.task or "") not in wanted]
        if keys is not None and strays:
            raise SettingError(
                f"Episode {strays[0]} is not of the chosen tasks. Choose by key or by task."
            )
        episodes = [episode for episode in episodes if (episode.task or "") in wanted]
    splits = sorted({episode.split for episode in episodes})
    wanted_split = "eval" if split == "val" else split
    if chosen := [episode for episode in episodes if wanted_split in (episode.split, ALL_SPLITS)]:
        return chosen
    raise NoSamplesError(
        f"{version.tag} has no chosen episode in the split {split!r}, only in {', '.join(splits)}."
        if splits
        else "The list of tasks or of keys is empty. Give None to choose all."
    )


def trainable_episodes(
    version: Version,
    split: str | None = None,
    tasks: Collection[str] | None = None,
    keys: Collection[str] | None = None,
    include_failed: bool = False,
) -> list[Episode]:
    """The valid, successful ones. With no `split`, that is train, or any if `keys` are given."""
    split = split or ("train" if keys is None else ALL_SPLITS)
    chosen = select_episodes(version, split, tasks, keys)
    objections = [_objection(episode, include_failed) for episode in chosen]
    kept = [episode for episode, why in zip(chosen, objections, strict=True) if not why]
    # An episode that was asked for by name is never left out in silence.
    if not kept or (keys is not None and len(kept) < len(chosen)):
        raise (SettingError if keys is not None else NoSamplesError)(
            ("" if kept else f"{version.tag} has nothing to train on in the split {split!r}. ")
            + next(filter(None, objections))
        )
    return kept


def _objection(episode: Episode, include_failed: bool) -> str | None:
    key = episode.source_episode_key
    if episode.quality_status != Quality.VALID:
        status = quality_name(episode.quality_status)
        return f"Episode {key} is marked {status}. Label it valid to use it."
    if not (episode.success or include_failed):
        return f"Episode {key} is not known to have succeeded. Include failed episodes to use it."
    return None


def task_text(episode: Episode) -> str:
    """What a policy is told to do."""
    return (episode.instruction or "").strip() or episode.task or ""


def usable_frames(robot: Robot, rows: pa.Table) -> Array:
    """`rows` have the quality status, the action and the state."""
    is_valid = rows["quality_status"].to_numpy() == Quality.VALID
    return is_valid & finite_frames(to_vectors(rows, (ACTION, *robot.state_columns)))


def check_size(size: tuple[int, int] | None) -> None:
    if size is not None and not (
        np.shape(size) == (2,) and all(isinstance(n, int | np.integer) and n > 0 for n in size)
    ):
        raise SettingError(f"`size` is {size!r}. Give (height, width), as positive integers.")
