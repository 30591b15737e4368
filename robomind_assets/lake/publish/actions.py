"""Keeping `action` equal to the joints that it is made of."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACTION
from robomind_assets.contract.vectors import (
    Array,
    canonical_action,
    differing_rows,
    from_matrix,
    to_matrix,
    to_vectors,
)
from robomind_assets.lake.table import Block, Table
from robomind_assets.lake.write.changes import Rewrite

# The backfill, its check and publication all ask, and a block's files never change.
_stale_by_block: dict[Block, list[int]] = {}


def expected_action(robot: Robot, frames: Table, block: Block, with_deleted: bool) -> Array:
    rows = frames.read_block(block, robot.action_columns, with_deleted)
    return canonical_action(robot, to_vectors(rows, robot.action_columns))


def _stale_in(robot: Robot, frames: Table, block: Block) -> list[int]:
    if block not in _stale_by_block:
        owners = frames.read_block(block, ["episode_index"])[0].to_numpy()
        if any(ACTION in frames.columns_of(file) for file in block.files):
            rows = frames.read_block(block, [ACTION])
            expected = expected_action(robot, frames, block, with_deleted=False)
            owners = owners[differing_rows(to_matrix(rows[ACTION]), expected)]
        _stale_by_block[block] = np.unique(owners).tolist()
    return _stale_by_block[block]


def episodes_with_stale_action(robot: Robot, frames: Table) -> set[int]:
    """Episodes with a frame whose `action` is missing or disagrees with its joints."""
    return {index for block in frames.blocks for index in _stale_in(robot, frames, block)}


def backfill_action(robot: Robot, frames: Table) -> Iterator[Rewrite]:
    """One commit that writes only `action`, and only for the blocks that need it."""

    def action_of(block: Block) -> tuple[Block, pa.Table]:
        action = expected_action(robot, frames, block, with_deleted=True)
        return block, pa.table({ACTION: from_matrix(action)})

    if stale := [block for block in frames.blocks if _stale_in(robot, frames, block)]:
        yield Rewrite("frame", frames.snapshot_id, map(action_of, stale))
