"""Z-scores from a version's ACT statistics, or from those of some of its episodes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import torch

from robomind_assets.contract.tables import ACTION
from robomind_assets.contract.vectors import side_by_side
from robomind_assets.errors import NoSamplesError, SettingError
from robomind_assets.lake.frames import scan_frames
from robomind_assets.lake.publish.statistics import Moments
from robomind_assets.lake.selection import (
    ALL_SPLITS,
    select_episodes,
    trainable_episodes,
    usable_frames,
)
from robomind_assets.lake.version import Version

_Summary = dict[str, Any]
"""With `mean` and `std`, as `Moments` gives them."""


@dataclass(frozen=True)
class Normalization:
    mean: torch.Tensor
    std: torch.Tensor
    """Already raised to the floor."""

    def normalize(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.mean.to(values.device)) / self.std.to(values.device)

    def denormalize(self, values: torch.Tensor) -> torch.Tensor:
        """Back to source units."""
        return values * self.std.to(values.device) + self.mean.to(values.device)


@runtime_checkable
class Normalized(Protocol):
    """A dataset, or a loaded policy."""

    state_normalization: Normalization
    action_normalization: Normalization


NormalizeBy = Literal["version", "selection"] | Normalized


def choose_normalizations(
    normalize: NormalizeBy,
    version: Version,
    tasks: Collection[str] | None,
    keys: Collection[str] | None,
) -> tuple[Normalization, Normalization]:
    """For the state and for the action."""
    if isinstance(normalize, Normalized):
        scales, robot = (
            (normalize.state_normalization, normalize.action_normalization),
            version.robot,
        )
        theirs, ours = [len(one.mean) for one in scales], [robot.state_width, robot.action_width]
        if theirs != ours:
            raise SettingError(
                f"The state and action of {robot.name} have the widths {ours}, and cannot be "
                f"scaled like those of the widths {theirs}. Choose a robot that matches."
            )
        return scales
    act = version.stats["act"]
    if normalize == "version":
        # pypaimon's importer publishes no state moments.
        state, action = act.get("state") or _train_moments(version, None, None)[0], act
    elif normalize == "selection":
        state, action = _train_moments(version, tasks, keys)
    else:
        raise SettingError(
            f"`normalize` is {normalize!r}. Give 'version', 'selection' or another ActDataset."
        )
    return _floored(state, act["std_floor"]), _floored(action, act["std_floor"])


def _floored(moments: _Summary, floor: float) -> Normalization:
    std = [max(value, floor) for value in moments["std"]]
    return Normalization(*torch.tensor([moments["mean"], std], dtype=torch.float32))


def _train_moments(
    version: Version, tasks: Collection[str] | None, keys: Collection[str] | None
) -> tuple[_Summary, _Summary]:
    """Of successful episodes only, so that `include_failed` never changes a dataset's scale."""
    robot = version.robot
    chosen = {
        episode.episode_index for episode in select_episodes(version, ALL_SPLITS, tasks, keys)
    }
    indices = [e.episode_index for e in trainable_episodes(version) if e.episode_index in chosen]
    state, action = Moments(robot.state_width), Moments(robot.action_width)
    columns = ["quality_status", ACTION, *robot.state_columns]
    for rows in scan_frames(version.tables["frame"], indices, columns):
        usable = usable_frames(robot, rows)
        for moments, names in ((state, robot.state_columns), (action, [ACTION])):
            moments.add(np.ascontiguousarray(side_by_side(rows, names)[usable].T))
    if not action.count:
        raise NoSamplesError(
            "The selection has no valid, successful train episode to take statistics from. "
            "Add one, or give `normalize` the dataset that you train on, or 'version'."
        )
    return state.summary(), action.summary()
