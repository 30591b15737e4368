"""Which files make up a snapshot.

pypaimon's planner builds a dozen objects for each file, and over 99% of ours are blob files.
"""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import fastavro
import numpy as np
from pyroaring import BitMap

from robomind_assets.contract.vectors import Array
from robomind_assets.lake.storage import avro
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.storage.store import Store
from robomind_assets.lake.storage.uploads import BUCKET

_ADD = 0
_COMPACTED = 1


class DataFile(NamedTuple):
    """Where files of a column overlap, the higher sequence number wins."""

    path: str
    size: int
    first_row_id: int
    row_count: int
    sequence: int
    columns: tuple[str, ...] | None
    """As they were called in its schema. None stands for all."""
    schema_id: int = 0
    is_compacted: bool = False
    extra_files: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stop_row_id(self) -> int:
        return self.first_row_id + self.row_count

    @property
    def is_vector_file(self) -> bool:
        return ".vector." in self.name


class DeletionVector(NamedTuple):
    path: str
    offset: int
    length: int

    def positions(self, store: Store) -> Array:
        with decoding(store, self.path):
            data = store.get(self.path, self.offset + 4, self.length + 4)
            if struct.pack(">I", zlib.crc32(data[:-4])) != data[-4:]:
                raise ValueError("its checksum is wrong")
            return np.asarray(BitMap.deserialize(data[4:-4]).to_array())


class Indexes(NamedTuple):
    deletions: dict[str, DeletionVector]
    """By the name of a block's oldest file."""
    indexed_field_ids: set[int]


class _Change(NamedTuple):
    is_added: bool
    level: int
    file: DataFile


class Manifest(NamedTuple):
    rows: list[_Change]
    blobs: list[_Change]


def _records(store: Store, path: str) -> Iterator[Any]:
    with decoding(store, path):
        yield from fastavro.reader(io.BytesIO(avro.checked(store.get(path))))


def manifest_names(store: Store, table: str, *lists: str) -> list[str]:
    listed = store.each(lambda name: [*_records(store, f"{table}/manifest/{name}")], lists)
    return [record["_FILE_NAME"] for records in listed for record in records]


index_file_names = manifest_names
"""Of an index manifest."""


def read_manifests(store: Store, table: str, *lists: str) -> list[Manifest]:
    names = manifest_names(store, table, *lists)
    return list(store.each(partial(read_manifest, store, table), names))


# Manifests never change, and a run plans the same table after each of its commits.
@lru_cache(maxsize=4096)
def read_manifest(store: Store, table: str, name: str) -> Manifest:
    manifest = Manifest([], [])
    for record in _records(store, f"{table}/manifest/{name}"):
        meta = record["_FILE"]
        file = DataFile(
            meta.get("_EXTERNAL_PATH") or f"{table}/{BUCKET}/{meta['_FILE_NAME']}",
            meta["_FILE_SIZE"],
            meta["_FIRST_ROW_ID"],
            meta["_ROW_COUNT"],
            meta["_MAX_SEQUENCE_NUMBER"],
            meta["_WRITE_COLS"] and tuple(meta["_WRITE_COLS"]),
            meta["_SCHEMA_ID"],
            meta["_FILE_SOURCE"] == _COMPACTED,
            tuple(meta["_EXTRA_FILES"]),
        )
        changes = manifest.blobs if file.path.endswith(".blob") else manifest.rows
        changes.append(_Change(record["_KIND"] == _ADD, meta["_LEVEL"], file))
    return manifest


def live_files(changes: Iterable[list[_Change]]) -> list[DataFile]:
    files = {}
    for is_added, level, file in (change for part in changes for change in part):
        if is_added:
            files[file.path, level] = file
        else:
            files.pop((file.path, level), None)
    return list(files.values())


def read_indexes(store: Store, table: str, name: str | None, folder: str) -> Indexes:
    found = Indexes({}, set())
    for record in _records(store, f"{table}/manifest/{name}") if name else ():
        path = record.get("_EXTERNAL_PATH") or f"{table}/{folder}/{record['_FILE_NAME']}"
        for part in record["_DELETIONS_VECTORS_RANGES"] or ():
            found.deletions[part["f0"]] = DeletionVector(path, part["f1"], part["f2"])
        if index := record.get("_GLOBAL_INDEX"):
            extra = index["_EXTRA_FIELD_IDS"] or ()
            found.indexed_field_ids.update((index["_INDEX_FIELD_ID"], *extra))
    return found
