"""Giving some rows the values that users have put into others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import Role
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.parquet import digest_column
from robomind_assets.lake.storage.uploads import NewFile
from robomind_assets.lake.table import Block, Table
from robomind_assets.lake.write.changes import Rewrite
from robomind_assets.lake.write.writer import Writer


def carry(
    writer: Writer, role: Role, old_rows: Array, new_rows: Array, columns: Sequence[str]
) -> Iterator[Rewrite]:
    """Values that came with the old rows' append stay behind: the new rows have their own."""
    table = writer.group.latest(role)
    updates = [file for file in table.blob_files() if table.is_update(file)]
    images, rewritten, files = ImageStore(table.store, updates), [], []
    for block in table.blocks_holding(new_rows):
        old, new = old_rows[block.holds(new_rows)], new_rows[block.holds(new_rows)]
        if changed := _spliced(table, block, old, new, columns):
            rewritten.append((block, changed))
        nearby = images.files_within(int(old.min()), int(old.max()))
        for column in {name for file in nearby for name in file.columns or ()} & set(columns):
            files += _overlay(
                writer, role, images, column, dict(zip(new.tolist(), old.tolist(), strict=True))
            )
    if rewritten or files:
        yield Rewrite(role, table.snapshot_id, rewritten, blobs=files)


def _spliced(
    table: Table, block: Block, old: Array, new: Array, columns: Sequence[str]
) -> pa.Table | None:
    """The columns of the new rows' block that change."""
    rows: dict[str, pa.ChunkedArray] = {}
    for source in table.blocks_holding(old):
        is_there = source.holds(old)
        order = np.arange(block.row_count)
        order[new[is_there] - block.first_row_id] = (
            block.row_count + old[is_there] - source.first_row_id
        )
        for name in table.updated_columns(source, columns):
            before = rows.get(name) or table.read_block(block, [name], with_deleted=True)[0]
            theirs = table.read_block(source, [name], with_deleted=True)[0]
            after = pa.chunked_array([*before.chunks, *theirs.chunks]).take(order)
            if digest_column(after) != digest_column(before):
                rows[name] = after
    return pa.table(rows, pa.schema(map(table.schema.field, rows))) if rows else None


def _overlay(
    writer: Writer, role: Role, updates: ImageStore, column: str, old_of: dict[int, int]
) -> list[NewFile]:
    """A blob file over the new rows, if any of the old ones was given a value."""

    def value(row_id: int) -> bytes | int:
        with suppress(ImageError):  # Then the source's image is the best that is left.
            return (
                updates.read_given(column, old_of[row_id]) if row_id in old_of else blobs.UNCHANGED
            )
        return blobs.UNCHANGED

    row_ids = range(min(old_of), max(old_of) + 1)
    if all(value(row_id) == blobs.UNCHANGED for row_id in row_ids):
        return []
    destination = writer.destination(role)
    with destination.store.uploading() as upload:
        file = blobs.write_blob_file(upload, destination, column, map(value, row_ids))
    return [file._replace(first_row_id=row_ids.start)]
