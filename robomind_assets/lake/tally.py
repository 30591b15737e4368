"""Each episode's frames and bytes, counted from the frame table without opening an image."""

from typing import NamedTuple

import numpy as np

from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import Array
from robomind_assets.lake.table import Table


class Tally(NamedTuple):
    frames: int = 0
    """These three leave out deleted frames."""
    review: int = 0
    invalid: int = 0
    bytes: int = 0


def tally_episodes(frames: Table) -> dict[int, Tally]:
    """By episode index. An episode that awaits its frames has none."""
    row_bytes, sums = _bytes_of_each_row(frames), dict[int, Array]()
    for block in frames.blocks:
        rows = frames.read_block(block, ["episode_index", "quality_status"], with_deleted=True)
        owners, quality = (column.to_numpy() for column in rows.columns)
        is_kept = np.ones(block.row_count, bool)
        is_kept[frames.deleted_in(block)] = False
        flags = (is_kept & (quality == code) for code in (Quality.REVIEW, Quality.INVALID))
        values = np.stack([is_kept, *flags, row_bytes[block.first_row_id : block.stop_row_id]])
        starts = np.flatnonzero(np.diff(owners, prepend=owners[0] - 1))
        for index, run in zip(
            owners[starts].tolist(), np.add.reduceat(values, starts, axis=1).T, strict=True
        ):
            sums[index] = sums.get(index, 0) + run
    return {index: Tally(*map(round, values.tolist())) for index, values in sums.items()}


def _bytes_of_each_row(table: Table) -> Array:
    """A file is shared evenly among its rows. Our blob files hold one episode each."""
    files = [*table.blob_files(), *(file for block in table.blocks for file in block.files)]
    spans = [(file.first_row_id, file.row_count, file.size) for file in files if file.row_count]
    starts, counts, sizes = np.array(spans, np.int64).reshape(-1, 3).T
    rises = np.bincount(
        np.append(starts, starts + counts), np.outer([1, -1], sizes / counts).ravel()
    )
    return np.cumsum(rises, out=rises)
