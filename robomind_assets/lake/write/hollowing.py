"""Taking the blob files of deleted rows out of a table."""

from collections.abc import Iterator

import numpy as np

from robomind_assets.contract.vectors import Array
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.write.changes import Rewrite
from robomind_assets.lake.write.writer import Writer


def hollow_out(writer: Writer, row_ids: Array) -> Iterator[Rewrite]:
    """Swap each blob file that has some of these frames, and only deleted ones, for one of nulls.

    Stock readers open every blob file of a block, and need one for each column. So a damaged
    file would stop them even once all of its rows are deleted.
    """
    frames, row_ids = writer.group.latest("frame"), np.sort(row_ids)
    is_deleted = np.zeros(frames.next_row_id, bool)
    for block in frames.blocks_holding(row_ids):
        is_deleted[block.first_row_id + frames.deleted_in(block).astype(int)] = True
    dead = [
        file
        for file in frames.blob_files()
        if is_deleted[file.first_row_id : file.stop_row_id].all()
        and np.diff(np.searchsorted(row_ids, [file.first_row_id, file.stop_row_id])).any()
        and not blobs.is_empty(file.size, file.row_count)
    ]
    if not dead:
        return
    destination, empty = writer.destination("frame"), []
    for file in (file for file in dead if file.is_compacted or not frames.is_update(file)):
        assert file.columns
        with destination.store.uploading() as upload:
            values = [blobs.NULL] * file.row_count
            new = blobs.write_blob_file(upload, destination, file.columns[0], values)
        empty.append(new._replace(first_row_id=file.first_row_id))
    yield Rewrite("frame", frames.snapshot_id, (), blobs=empty, removing={f.name for f in dead})
