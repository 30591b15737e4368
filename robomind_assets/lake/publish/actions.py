"""Keeping `action` equal to the master joints."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import ACTION
from robomind_assets.contract.vectors import (
    canonical_action,
    differing_rows,
    from_matrix,
    to_matrix,
    to_vectors,
)
from robomind_assets.lake.table import FileGroup, Table
from robomind_assets.lake.write.changes import Rewrite

# The backfill, its check and publication all ask, and a group's files never change.
_stale_by_group: dict[tuple[object, ...], list[int]] = {}


def _stale_in(frames: Table, group: FileGroup) -> list[int]:
    if group.identity not in _stale_by_group:
        if group.has_column(ACTION):
            rows = frames.read_group(group, ["episode_index", ACTION, *ROBOT.action_columns])
            expected = canonical_action(to_vectors(rows, ROBOT.action_columns))
            owners = rows[0].to_numpy()[differing_rows(to_matrix(rows[ACTION]), expected)]
        else:
            owners = frames.read_group(group, ["episode_index"])[0].to_numpy()
        _stale_by_group[group.identity] = np.unique(owners).tolist()
    return _stale_by_group[group.identity]


def episodes_with_stale_action(frames: Table) -> set[int]:
    """Episodes with a frame whose `action` is missing or disagrees with its master joints."""
    return {index for group in frames.groups for index in _stale_in(frames, group)}


def backfill_action(frames: Table) -> Iterator[Rewrite]:
    """One commit that writes only `action`, and only for the file groups that need it."""

    def action_of(group: FileGroup) -> tuple[FileGroup, pa.Table]:
        rows = frames.read_group(group, ROBOT.action_columns, with_deleted=True)
        action = canonical_action(to_vectors(rows, ROBOT.action_columns))
        return group, pa.table({ACTION: from_matrix(action)})

    if stale := [group for group in frames.groups if _stale_in(frames, group)]:
        yield Rewrite("frame", frames.snapshot_id, map(action_of, stale))
