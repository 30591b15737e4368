"""Swapping the frame table's files for ones without the values of deleted rows.

A file keeps its rows and its place among the block's updates, so nothing else can tell.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import IDENTITY
from robomind_assets.contract.vectors import Array, from_matrix, to_matrix
from robomind_assets.errors import DamageError, ImageError
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.storage import blobs, parquet
from robomind_assets.lake.storage.manifests import DataFile
from robomind_assets.lake.storage.store import Upload
from robomind_assets.lake.storage.uploads import Destination, NewFile
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Swap
from robomind_assets.lake.write.writer import Writer

_OPEN_FILES = 256


def hollow_out(writer: Writer, row_ids: Array, with_numbers: bool = False) -> Iterator[Swap]:
    """The images of these deleted frames become nulls, and their numbers zeros.

    A blob file cannot just go: stock readers need one for each column of a block. They open all
    of them, so a damaged one would stop them even once its rows are deleted.
    """
    frames = writer.group.latest("frame")
    is_dead = np.zeros(frames.next_row_id, bool)
    for block in frames.blocks_holding(row_ids):
        is_dead[block.first_row_id + frames.deleted_in(block).astype(int)] = True
    is_asked = np.zeros_like(is_dead)
    is_asked[row_ids] = is_dead[row_ids]
    files = frames.blob_files()
    files += [file for block in frames.blocks for file in block.files] if with_numbers else []
    waiting = iter([f for f in files if is_asked[f.first_row_id : f.stop_row_id].any()])

    swapped = {}
    while batch := list(islice(waiting, _OPEN_FILES)):
        destination = writer.destination("frame")
        with destination.store.uploading() as upload:
            for file in batch:
                hollowed = _blob_file if file.name.endswith(".blob") else _parquet_file
                own = is_dead[file.first_row_id : file.stop_row_id]
                # A damaged file that has living rows stays as it is, for a repair to find.
                with suppress(DamageError, ImageError):
                    if new := hollowed(frames, file, own, upload, destination):
                        swapped[file.name] = new
    if swapped:
        yield Swap("frame", frames.snapshot_id, swapped)


def _blob_file(
    frames: Table, file: DataFile, is_dead: Array, upload: Upload, destination: Destination
) -> NewFile | None:
    assert file.columns
    if blobs.is_empty(file.size, file.row_count):
        return None
    column, images = file.columns[0], ImageStore(frames.store, [file])
    values = (
        blobs.NULL if dead else images.read_given(column, row_id)
        for row_id, dead in enumerate(is_dead.tolist(), file.first_row_id)
    )
    return blobs.write_blob_file(upload, destination, column, values)


def _parquet_file(
    frames: Table, file: DataFile, is_dead: Array, upload: Upload, destination: Destination
) -> NewFile | None:
    rows = parquet.read_whole(frames.store, file.path)
    columns = [
        c if n in IDENTITY else _blanked(c, is_dead)
        for n, c in zip(rows.schema.names, rows.columns, strict=True)
    ]
    if all(new.equals(old) for new, old in zip(columns, rows.columns, strict=True)):
        return None
    data, ending = parquet.encode(pa.table(columns, rows.schema))
    if not parquet.is_sealed(file.path):  # A checksum would vouch for values that never had one.
        ending = ".vector.parquet" if file.is_vector_file else ".parquet"
    name = destination.new_name(ending)
    size = upload(f"{destination.folder}/{name}", [[memoryview(data)]])
    return NewFile(name, tuple(rows.column_names), len(rows), size)


def _blanked(column: pa.ChunkedArray, is_dead: Array) -> pa.ChunkedArray:
    """Arrays are all that takes room."""
    if not pa.types.is_fixed_size_list(column.type) or column.null_count:
        return column
    values = to_matrix(column).copy()
    values[is_dead] = 0
    return pa.chunked_array([from_matrix(values).cast(column.type)])
