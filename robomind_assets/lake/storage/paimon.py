"""A Paimon table's schemas, snapshots and Tags.

pypaimon's catalog and its managers import pandas and polars, which reading is spared.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pypaimon.common.json_util import JSON
from pypaimon.schema.data_types import PyarrowFieldParser
from pypaimon.schema.schema import Schema
from pypaimon.schema.schema_change import SchemaChange
from pypaimon.schema.schema_manager import SchemaManager
from pypaimon.schema.table_schema import TableSchema as PaimonSchema
from pypaimon.snapshot.snapshot import Snapshot as PaimonSnapshot
from pypaimon.tag.tag_manager import TAG_PREFIX

from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.storage.file_io import StoreFileIO
from robomind_assets.lake.storage.store import Store

Snapshot = Any
TableSchema = Any

# A failed commit is raised with its cause. pypaimon would also print a traceback for each try.
logging.getLogger("pypaimon").addHandler(logging.NullHandler())


class PaimonTable:
    """It need not exist yet."""

    def __init__(self, store: Store, name: str, folder: str | None = None) -> None:
        self.store, self.name = store, name
        self.folder = folder or "{}.db/{}".format(*name.split(".", 1))
        self.location = f"{store.location}/{self.folder}"
        self.file_io = StoreFileIO(store)
        self._schemas: dict[int, TableSchema] = {}

    def schema(self, schema_id: int | None = None) -> TableSchema | None:
        """The latest, unless one is named. None if there is no such table."""
        if schema_id is None and (schema_id := self._highest("schema")) is None:
            return None
        if schema_id not in self._schemas:
            with decoding(self.store, path := f"{self.folder}/schema/schema-{schema_id}"):
                self._schemas[schema_id] = PaimonSchema.from_json(self.store.get(path).decode())
        return self._schemas[schema_id]

    def create(self, schema: pa.Schema, options: Mapping[str, str]) -> None:
        first = PaimonSchema.from_schema(
            0, Schema.from_pyarrow_schema(schema, options=dict(options))
        )
        self.file_io.try_to_write_atomic(f"{self.location}/schema/schema-0", JSON.to_json(first))

    def add_column(self, field: pa.Field) -> None:
        column_type = PyarrowFieldParser.to_paimon_type(field.type, field.nullable)
        self._alter(SchemaChange.add_column(field.name, column_type))

    def remove_option(self, name: str) -> None:
        self._alter(SchemaChange.remove_option(name))

    def _alter(self, change: SchemaChange) -> None:
        SchemaManager(self.file_io, self.location).commit_changes([change])

    def snapshot(self, snapshot_id: int | None = None) -> Snapshot | None:
        """The latest, unless one is named. None if it has expired, or there is none yet."""
        snapshot_id = snapshot_id or self.snapshot_id()
        return self._read(self._snapshot_path(snapshot_id)) if snapshot_id else None

    def put_snapshot(self, snapshot: Snapshot) -> bool:
        """False if its id is taken."""
        data = JSON.to_json(snapshot, indent=2).encode()
        return self.store.put_new(self._snapshot_path(snapshot.id), data)

    def hint_at(self, snapshot_id: int) -> None:
        with suppress(OSError):  # It only spares readers a listing.
            self.store.put(f"{self.folder}/snapshot/LATEST", b"%d" % snapshot_id)

    def snapshot_id(self) -> int:
        """0 if there is none. A writer that was killed may have left the hint behind."""
        with suppress(OSError, ValueError):
            hint = int(self.store.get(f"{self.folder}/snapshot/LATEST"))
            paths = map(self._snapshot_path, (hint, hint + 1))
            if list(self.store.each(self.store.exists, paths)) == [True, False]:
                return hint
        return self._highest("snapshot") or 0

    def _highest(self, kind: str) -> int | None:
        return max(self._numbered(kind), default=None)

    def _numbered(self, kind: str) -> list[int]:
        ids = (name.removeprefix(f"{kind}-") for name in self.store.list(f"{self.folder}/{kind}"))
        return sorted(map(int, filter(str.isdecimal, ids)))

    def snapshot_ids(self) -> list[int]:
        return self._numbered("snapshot")

    def forget_snapshots(self, earlier: Sequence[int]) -> None:
        """Oldest first, since readers expect no gap."""
        if earlier:
            self.store.put(f"{self.folder}/snapshot/EARLIEST", b"%d" % (earlier[-1] + 1))
        for snapshot_id in earlier:
            self.store.delete_files([self._snapshot_path(snapshot_id)])

    def forget_if_expired(self, snapshot_id: int) -> None:
        with suppress(FileNotFoundError):
            if snapshot_id < int(self.store.get(f"{self.folder}/snapshot/EARLIEST")):
                self.store.delete_files([self._snapshot_path(snapshot_id)])

    def branches(self) -> list["PaimonTable"]:
        """Each has snapshots and Tags of its own, which refer to this table's files."""
        folder = f"{self.folder}/branch"
        return [
            PaimonTable(self.store, self.name, f"{folder}/{n}") for n in self.store.list(folder)
        ]

    def snapshots_after(self, snapshot_id: int) -> list[Snapshot | None]:
        return list(self.store.each(self.snapshot, range(snapshot_id + 1, self.snapshot_id() + 1)))

    def tags(self, starting: str = "") -> list[str]:
        names = self.store.list(f"{self.folder}/tag", TAG_PREFIX + starting)
        return [name.removeprefix(TAG_PREFIX) for name in names]

    def tagged(self, tag: str) -> Snapshot | None:
        return self._read(self.tag_path(tag))

    def tag_file(self, tag: str) -> bytes | None:
        with decoding(self.store, path := self.tag_path(tag)), suppress(FileNotFoundError):
            return self.store.get(path)
        return None

    def create_tag(self, tag: str, snapshot_id: int | None) -> bool:
        """False if the name is taken. A Tag is a copy of its snapshot's file."""
        snapshot = self.store.get(self._snapshot_path(snapshot_id or self.snapshot_id()))
        return self.store.put_new(self.tag_path(tag), snapshot)

    def _read(self, path: str) -> Snapshot | None:
        with decoding(self.store, path), suppress(FileNotFoundError, NotADirectoryError):
            return JSON.from_json(self.store.get(path).decode(), PaimonSnapshot)
        return None

    def _snapshot_path(self, snapshot_id: int) -> str:
        return f"{self.folder}/snapshot/snapshot-{snapshot_id}"

    def tag_path(self, tag: str) -> str:
        return f"{self.folder}/tag/{TAG_PREFIX}{tag}"


def arrow_schema(schema: TableSchema) -> pa.Schema:
    return PyarrowFieldParser.from_paimon_schema(schema.fields)


def column_types(schema: pa.Schema) -> dict[str, str]:
    """Each column's Paimon type, as SQL writes it."""
    return {field.name: str(field.type) for field in PyarrowFieldParser.to_paimon_schema(schema)}


def stored_names(
    now: TableSchema, then: TableSchema, columns: Sequence[str] | None
) -> dict[str, str]:
    """A file's columns: each one's name now -> its name in the file. Columns can be renamed."""
    names = {field.id: field.name for field in now.fields}
    stored = then.data_file_fields(columns)
    return {names[field.id]: field.name for field in stored if field.id in names}
