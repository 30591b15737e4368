"""Which episodes' rows differ between two snapshots of a table. Only changed files are read."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import ACTION
from robomind_assets.contract.vectors import Array, differing_rows, to_matrix
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.manifests import DataFile
from robomind_assets.lake.table import Block, Table


def changed_episodes(now: Table, then: Table) -> set[int]:
    """Those with a row that was there then, and has since been updated or deleted."""
    if now.snapshot_id == then.snapshot_id:
        return set()
    unchanged = set(then.blocks)
    parts = [_changed_rows(now, then, block) for block in now.blocks if block not in unchanged]
    row_ids = np.concatenate([np.zeros(0, int), *parts, *_rows_with_new_images(now, then)])
    row_ids = np.unique(row_ids[row_ids < then.next_row_id])
    row_ids = row_ids[~then.are_deleted(row_ids)]
    return set(then.take(row_ids, ["episode_index"])[0].unique().to_pylist())


def _changed_rows(now: Table, then: Table, block: Block) -> Array:
    row_ids = np.arange(block.first_row_id, min(block.stop_row_id, then.next_row_id))
    news = (file for file in block.files if _is_newer(file, then))
    written = {name for file in news for name in now.columns_of(file)}
    # `action` only follows the joints.
    names = [name for name in now.row_schema.names if name in written and name != ACTION]
    is_changed = now.are_deleted(row_ids)
    for name in names if len(row_ids) else ():
        after = now.take(row_ids, [name])[0]
        is_old = name in then.row_schema.names
        before = then.take(row_ids, [name])[0] if is_old else None
        is_changed |= after.is_valid().to_numpy() if before is None else _differ(after, before)
    return row_ids[is_changed]


def _is_newer(file: DataFile, table: Table) -> bool:
    """A file's sequence number is the snapshot that gave it its values."""
    return file.sequence > (table.snapshot_id or 0)


def _differ(left: pa.ChunkedArray, right: pa.ChunkedArray) -> Array:
    if left.equals(right):
        return np.zeros(len(left), bool)
    if pa.types.is_fixed_size_list(left.type):
        return differing_rows(to_matrix(left), to_matrix(right))
    pairs = zip(left.to_pylist(), right.to_pylist(), strict=True)
    # NaN is unequal to itself, but is written the same.
    return np.array([one != other and repr(one) != repr(other) for one, other in pairs])


def _rows_with_new_images(now: Table, then: Table) -> Iterator[Array]:
    for file in now.blob_files():
        if _is_newer(file, then) and file.first_row_id < then.next_row_id:
            lengths = blobs.read_lengths(now.store, file.path, file.size, file.row_count)
            yield file.first_row_id + np.flatnonzero(lengths != blobs.UNCHANGED)
