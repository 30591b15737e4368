"""One table at one snapshot."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import ROW_ID, is_blob
from robomind_assets.contract.vectors import Array
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.storage import manifests, paimon, parquet
from robomind_assets.lake.storage.manifests import DataFile, DeletionVector
from robomind_assets.lake.storage.store import Store
from robomind_assets.lake.storage.uploads import BUCKET


@dataclass(frozen=True)
class Block:
    """The rows of one append. A column is always rewritten a whole block at a time.

    Two snapshots have equal blocks exactly where their rows are the same.
    """

    first_row_id: int
    row_count: int
    files: tuple[DataFile, ...]
    """Newest first, and without the blob files."""
    deletions: DeletionVector | None

    @property
    def stop_row_id(self) -> int:
        return self.first_row_id + self.row_count

    def holds(self, row_ids: Array | int) -> Any:
        return (row_ids >= self.first_row_id) & (row_ids < self.stop_row_id)

    def as_appended(self) -> "Block | None":
        """Without any update or delete since. None if a compaction has merged those in."""
        first = [file for file in self.files if file.sequence == self.files[-1].sequence]
        if any(file.is_compacted for file in first):
            return None
        return replace(self, files=tuple(first), deletions=None)


class Table:
    """Reads see row updates and deletes, and open no blob file. `_ROW_ID` can be asked for."""

    def __init__(
        self,
        raw: paimon.PaimonTable,
        snapshot: paimon.Snapshot | None,
        schema: paimon.TableSchema,
        store: Store | None = None,
    ) -> None:
        self._raw, self._snapshot, self._schema = raw, snapshot, schema
        self._names: dict[tuple[object, ...], dict[str, str]] = {}
        self.store, self.name = store or raw.store, raw.name
        self.snapshot_id: int | None = snapshot and snapshot.id
        self.next_row_id: int = (snapshot and snapshot.next_row_id) or 0

    @property
    def committed_at(self) -> datetime:
        assert self._snapshot
        return datetime.fromtimestamp(self._snapshot.time_millis / 1000, timezone.utc)

    @cached_property
    def schema(self) -> pa.Schema:
        return paimon.arrow_schema(self._schema)

    @cached_property
    def row_schema(self) -> pa.Schema:
        """The columns that `read` gives: all but the blobs."""
        return pa.schema(field for field in self.schema if not is_blob(field))

    @cached_property
    def _manifests(self) -> list[manifests.Manifest]:
        if not self._snapshot:
            return []
        lists = self._snapshot.base_manifest_list, self._snapshot.delta_manifest_list
        return manifests.read_manifests(self.store, self._raw.folder, *lists)

    @cached_property
    def _indexes(self) -> manifests.Indexes:
        is_with_data = self._schema.options.get("index-file-in-data-file-dir") == "true"
        name = self._snapshot and self._snapshot.index_manifest
        folder = BUCKET if is_with_data else "index"
        return manifests.read_indexes(self.store, self._raw.folder, name, folder)

    @property
    def indexed_columns(self) -> set[str]:
        """Those with a global index, which an update would leave out of date."""
        return {f.name for f in self._schema.fields if f.id in self._indexes.indexed_field_ids}

    @cached_property
    def blocks(self) -> list[Block]:
        files = manifests.live_files(manifest.rows for manifest in self._manifests)
        files.sort(key=lambda file: (file.sequence, file.name), reverse=True)
        oldest = {file.first_row_id: file for file in files if not file.is_vector_file}
        starts, members = sorted(oldest), defaultdict(list)
        for file in files:
            members[starts[bisect_right(starts, file.first_row_id) - 1]].append(file)
        deletions = self._indexes.deletions
        return [
            Block(at, oldest[at].row_count, tuple(members[at]), deletions.get(oldest[at].name))
            for at in starts
        ]

    @property
    def row_count(self) -> int:
        return sum(block.row_count - len(self.deleted_in(block)) for block in self.blocks)

    def deleted_in(self, block: Block) -> Array:
        """Positions within the block."""
        return block.deletions.positions(self.store) if block.deletions else np.zeros(0, int)

    def are_deleted(self, row_ids: Array) -> Array:
        blocks = self.blocks_holding(row_ids)
        deleted = (block.first_row_id + self.deleted_in(block).astype(int) for block in blocks)
        return np.isin(row_ids, np.concatenate([np.zeros(0, int), *deleted]))

    def columns_of(self, file: DataFile) -> dict[str, str]:
        """Each column that it has -> its name there."""
        layout = file.schema_id, file.columns
        if layout not in self._names:
            then = self._raw.schema(file.schema_id)
            self._names[layout] = paimon.stored_names(self._schema, then, file.columns)
        return self._names[layout]

    def suppliers(
        self, block: Block, columns: Sequence[str]
    ) -> Iterator[tuple[range, dict[DataFile, list[str]]]]:
        """For each stretch of row ids, the files that have the newest values of these columns.

        A block is one stretch, unless another writer cut its vectors into several files.
        """
        edges = {edge for file in block.files for edge in (file.first_row_id, file.stop_row_id)}
        for start, stop in pairwise(sorted(edges)):
            supplied, left = {}, list(dict.fromkeys(columns))
            for file in block.files:
                has = self.columns_of(file) if file.first_row_id <= start < file.stop_row_id else {}
                if names := [name for name in left if name in has]:
                    supplied[file], left = names, [name for name in left if name not in has]
            yield range(start, stop), supplied

    def read_block(
        self,
        block: Block,
        columns: Sequence[str],
        with_deleted: bool = False,
        is_checked: bool = True,
    ) -> pa.Table:
        schema, parts = self._schema_of(columns), []
        for row_ids, supplied in self.suppliers(block, columns):
            found = {ROW_ID: _as_array(row_ids)} if ROW_ID in columns else {}
            for file, names in supplied.items():
                stored = [self.columns_of(file)[name] for name in names]
                read = parquet.read_columns(
                    self.store, file.path, stored, file.row_count, is_checked
                )
                at = row_ids.start - file.first_row_id
                found |= {n: c.slice(at, len(row_ids)) for n, c in zip(names, read, strict=True)}
            arrays = [
                found[field.name] if field.name in found else pa.nulls(len(row_ids), field.type)
                for field in schema
            ]
            parts.append(pa.Table.from_arrays(arrays, schema=schema))
        rows = pa.concat_tables(parts)
        if with_deleted or not block.deletions:
            return rows
        is_kept = np.ones(block.row_count, bool)
        is_kept[self.deleted_in(block)] = False
        return rows.filter(is_kept)

    def scan(self, columns: Sequence[str], with_deleted: bool = False) -> Iterator[pa.Table]:
        """The rows a block at a time, so that memory stays flat."""
        return (self.read_block(block, columns, with_deleted) for block in self.blocks)

    def read(self, columns: Sequence[str] | None = None, with_deleted: bool = False) -> pa.Table:
        columns = self.row_schema.names if columns is None else columns
        parts = list(self.scan(columns, with_deleted))
        return pa.concat_tables([pa.Table.from_batches([], self._schema_of(columns)), *parts])

    def take(self, row_ids: Array, columns: Sequence[str]) -> pa.Table:
        """These rows in this order, whether or not they are deleted."""
        order = np.argsort(row_ids)
        parts = [self._schema_of(columns).empty_table()]
        for block in self.blocks_holding(row_ids):
            positions = np.sort(row_ids[block.holds(row_ids)]) - block.first_row_id
            parts.append(self.read_block(block, columns, with_deleted=True).take(positions))
        return pa.concat_tables(parts).take(np.argsort(order))

    def blocks_holding(self, row_ids: Array) -> list[Block]:
        starts = [block.first_row_id for block in self.blocks]
        return [self.blocks[at] for at in np.unique(np.searchsorted(starts, row_ids, "right") - 1)]

    def block_at(self, row_id: int) -> Block:
        return self.blocks[bisect_right(self.blocks, row_id, key=attrgetter("first_row_id")) - 1]

    def outdone_by(self, block: Block, columns: Collection[str]) -> list[DataFile]:
        """The block's updates that no one reads once these columns have been written again."""
        updates = (file for file in block.files if file.sequence > block.files[-1].sequence)
        return [file for file in updates if self.columns_of(file).keys() <= set(columns)]

    def is_update(self, file: DataFile) -> bool:
        """Whether it came after its rows were appended, or may hold values that did."""
        is_later = file.sequence > self.block_at(file.first_row_id).files[-1].sequence
        return is_later or file.is_compacted

    def updated_columns(self, block: Block, columns: Sequence[str]) -> list[str]:
        """Those of them whose values came after the block's append."""
        parts = (
            part for _, supplied in self.suppliers(block, columns) for part in supplied.items()
        )
        return sorted({name for file, names in parts if self.is_update(file) for name in names})

    def as_appended(self, columns: Sequence[str]) -> "Table":
        """Without updates and deletes, wherever these columns' first values are still there."""
        view = copy(self)
        view.blocks = []
        for block in self.blocks:
            first = block.as_appended()
            has = {
                name for file in (first.files if first else ()) for name in self.columns_of(file)
            }
            view.blocks.append(first if first and has.issuperset(columns) else block)
        return view

    def _schema_of(self, columns: Sequence[str]) -> pa.Schema:
        known = self.row_schema.append(pa.field(ROW_ID, pa.int64()))
        return pa.schema([known.field(name) for name in columns])

    def blob_files(self) -> list[DataFile]:
        return manifests.live_files(manifest.blobs for manifest in self._manifests)

    def images(self) -> ImageStore:
        return ImageStore(self.store, self.blob_files())

    def has_file(self, name: str) -> bool:
        """A data file, or a file of deletion vectors."""
        files = [*self.blob_files(), *(file for block in self.blocks for file in block.files)]
        paths = [file.path for file in files] + [d.path for d in self._indexes.deletions.values()]
        return any(path.endswith(f"/{name}") for path in paths)


def _as_array(row_ids: range) -> pa.Array:
    # `pa.array` imports pandas, which a run should not wait for before it starts its workers.
    values = np.arange(row_ids.start, row_ids.stop, dtype=np.int64)
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])
