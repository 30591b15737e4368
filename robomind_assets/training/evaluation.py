"""How far a checkpoint's actions are from the recorded ones."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import NoSamplesError, SettingError
from robomind_assets.lake.selection import ALL_SPLITS
from robomind_assets.lake.version import open_version
from robomind_assets.training.checkpoints import robot_of
from robomind_assets.training.dataset import ActDataset
from robomind_assets.training.deployment import load_policy
from robomind_assets.training.plots import check_plot_path, plot_replay
from robomind_assets.training.replay import replay


def evaluate(
    warehouse: str | os.PathLike[str],
    checkpoint: str | os.PathLike[str],
    tag: str | None = None,
    *,
    split: str | None = None,
    tasks: Collection[str] | None = None,
    episodes: Collection[str] | None = None,
    include_failed: bool = False,
    every: int | None = None,
    device: str | None = None,
    output: str | os.PathLike[str] | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> dict[str, Any]:
    """Mean absolute errors in source units: in all, for each joint and for each episode.

    Args:
        tag: The version, or None for the one that the checkpoint was trained on.
        split: None is eval, or all if `episodes` are given.
        tasks: None is the checkpoint's, or all if `episodes` are given.
        every: Frames between predictions, or None for the policy's horizon.
        output: The plot of the episode with the median error. None puts it in the checkpoint.
        robot: None is the checkpoint's.
    """
    plot = Path(output or Path(checkpoint) / "evaluation.png").expanduser()
    check_plot_path(plot)
    policy = load_policy(checkpoint, device)
    robot = robot or robot_of(policy.provenance)
    every = policy.horizon if every is None else every
    if not 1 <= every <= policy.horizon:
        raise SettingError(f"`every` is {every}. Choose 1 to {policy.horizon}, the run's horizon.")
    if tasks is None and episodes is None:
        tasks = policy.provenance["settings"]["tasks"]
    split = split or ("eval" if episodes is None else ALL_SPLITS)
    try:
        dataset = ActDataset(
            warehouse,
            tag or _own_tag(policy.provenance, warehouse, database, robot),
            split,
            every,
            size=policy.size,
            cameras=policy.cameras,
            tasks=tasks,
            episodes=episodes,
            include_failed=include_failed,
            normalize=policy,
            database=database,
            robot=robot,
        )
    except NoSamplesError as error:
        raise NoSamplesError(f"{error} Choose another --split or --task.") from error

    replays, names = replay(dataset, policy.predict), dataset.robot.action_names
    # In a later version, an episode that it was trained on may have become an eval episode.
    seen = set(policy.provenance.get("episodes", ()) if split not in ("train", ALL_SPLITS) else ())
    left_out = [one.key for one in replays if one.key in seen]
    if not (replays := [one for one in replays if one.key not in seen]):
        raise NoSamplesError(
            f"It was trained on every {split} episode of {dataset.tag}. Add others."
        )
    by_episode = np.array([one.errors() for one in replays])
    lengths = [len(one.frames) for one in replays]
    by_joint = np.average(by_episode, axis=0, weights=lengths)
    typical = replays[np.argsort(by_episode[:, 0].mean(axis=1))[len(replays) // 2]]
    plot_replay(typical, names, plot)
    return {
        "tag": dataset.tag,
        "split": split,
        "step": policy.provenance["step"],
        "every": every,
        "frames": sum(lengths),
        "mean": _means(by_joint),
        "joints": dict(zip(names, map(_means, by_joint.T), strict=True)),
        "episodes": {one.key: _means(e) for one, e in zip(replays, by_episode, strict=True)},
        "left_out_as_trained_on": left_out,
        "plot": str(plot),
    }


def _own_tag(
    provenance: dict[str, Any], warehouse: str | os.PathLike[str], database: str, robot: Choice
) -> str:
    """In other tables, the same Tag names other data."""
    newest = open_version(warehouse, None, database, robot)
    if newest.info["group_id"] != provenance["group_id"]:
        raise SettingError(
            "The checkpoint was trained on another warehouse or robot. "
            f"Give that one, or a version of this one, such as --tag {newest.tag}"
        )
    return provenance["tag"]


def _means(errors: Array) -> dict[str, float]:
    return {"error": float(errors[0].mean()), "holding_still": float(errors[1].mean())}
