"""The statistics row."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.contract.paths import UNASSIGNED
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACT_EPISODE_FILTER, ACTION, STD_FLOOR, Quality
from robomind_assets.contract.vectors import Array, side_by_side, to_matrix
from robomind_assets.errors import NothingToTrainOnError, PublicationError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.actions import backfill_action
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Change, Overwrite


class Moments:
    """Count, mean and population standard deviation, merged batch by batch without cancellation."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._mean = np.zeros(width)
        self._squares = np.zeros(width)

    def add(self, components: Array) -> None:
        """`components` is (width, count): reductions along a row are the quick, accurate ones."""
        if not (count := components.shape[1]):
            return
        mean = components.mean(axis=1, dtype=np.float64)
        centred = components - mean[:, None]
        total, shift = self.count + count, mean - self._mean
        self._squares += np.einsum("ij,ij->i", centred, centred)
        self._squares += shift**2 * (self.count * count / total)
        self._mean += shift * (count / total)
        self.count = total

    def summary(self) -> dict[str, Any]:
        std = np.sqrt(self._squares / self.count)
        return {"count": self.count, "mean": self._mean.tolist(), "std": std.tolist()}


def compute_statistics(robot: Robot, episodes: Table, frames: Table) -> dict[str, Any]:
    """The `stats` JSON, as the tables page of the docs describes it."""
    columns = ["episode_index", "source_episode_key", "split", "success", "quality_status"]
    valid = [r for r in episodes.read(columns).to_pylist() if r["quality_status"] == Quality.VALID]
    train = [row for row in valid if row["split"] == "train"]
    keys = {row["episode_index"]: row["source_episode_key"] for row in train}
    successful = [row["episode_index"] for row in train if row["success"]]

    width = robot.action_width
    general, act, state = Moments(width), Moments(width), Moments(robot.state_width)
    # Exact quantiles need every value, so this is the one thing that grows with the frames.
    kept = np.empty((width, frames.row_count), np.float32)
    identity = ["episode_index", "frame_index", "quality_status"]
    for rows in frames.scan([*identity, ACTION, *robot.state_columns]):
        owners = rows["episode_index"].to_numpy()
        counted = np.isin(owners, list(keys)) & (rows["quality_status"].to_numpy() == Quality.VALID)
        owners = owners[counted]
        actions = kept[:, general.count : general.count + len(owners)]
        actions[:] = to_matrix(rows[ACTION])[counted].T
        states = np.ascontiguousarray(side_by_side(rows, robot.state_columns)[counted].T)
        if not (finite := np.isfinite(actions).all(0) & np.isfinite(states).all(0)).all():
            at = int(finite.argmin())
            frame = rows["frame_index"].to_numpy()[counted][at]
            raise PublicationError(
                f"Frame {frame} of episode {keys[owners[at]]} is marked valid, but its action or "
                "state is missing or not finite. Materialize canonical_action, or label it invalid."
            )
        for_act = np.isin(owners, successful)
        general.add(actions)
        act.add(actions.compress(for_act, axis=1))
        state.add(states.compress(for_act, axis=1))
    if not act.count:
        raise NothingToTrainOnError(
            "There is no successful train episode with valid frames to compute statistics from. "
            f"{_way_to_a_train_episode(valid)}; what was ingested is kept."
        )

    levels = (0, 0.01, 0.99, 1)
    extremes = np.array(
        [np.quantile(row[: general.count].astype(np.float64), levels) for row in kept]
    )
    manifest = "".join(f"{key}\n" for key in sorted(keys[index] for index in successful))
    return {
        **general.summary(),
        **dict(zip(("min", "q01", "q99", "max"), extremes.T.tolist(), strict=True)),
        "source_snapshot_id": frames.snapshot_id,
        "episode_snapshot_id": episodes.snapshot_id,
        "act": {
            **act.summary(),
            "std_floor": STD_FLOOR,
            "episode_filter": ACT_EPISODE_FILTER,
            "split_manifest_sha256": hashlib.sha256(manifest.encode()).hexdigest(),
            "state": state.summary(),
        },
    }


def _way_to_a_train_episode(valid: list[dict[str, Any]]) -> str:
    split = "`robomind split --eval 0.1`"
    label = '`robomind label --outcome success --where "success is null"`'
    ways = {
        (UNASSIGNED, True): f"Give the episodes a split with {split}",
        ("train", None): f"If those of unknown outcome succeeded, say so with {label}",
        (UNASSIGNED, None): f"If those of unknown outcome succeeded, run {label} and {split}",
    }
    kinds = {(row["split"], row["success"]) for row in valid}
    found = (f"{way}, then run `robomind publish`" for kind, way in ways.items() if kind in kinds)
    return next(
        found,
        "Ingest one from a success_episodes/train folder, or see to the rejected files and "
        "flagged episodes in `robomind status`",
    )


def refresh_statistics(
    group: TableGroup, episodes: Table, frames: Table, tag: str
) -> Iterator[Change]:
    """After an edit this is all that has to run, so it also brings `action` up to date."""
    for change in backfill_action(group.robot, frames):
        yield change
        frames = group.latest("frame")
    row = {
        "feature": ACTION,
        "split": "train",
        "source_table": frames.name,
        "source_tag": tag,
        "stats": json.dumps(compute_statistics(group.robot, episodes, frames)),
    }
    yield Overwrite("stat", pa.Table.from_pylist([row], group.schemas["stat"]))
