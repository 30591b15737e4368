"""A Paimon table's schemas, snapshots and Tags.

pypaimon's catalog imports pandas and polars, so only `commits` goes that far.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pypaimon.common.json_util import JSON
from pypaimon.schema.data_types import PyarrowFieldParser
from pypaimon.schema.schema import Schema
from pypaimon.schema.schema_change import SchemaChange
from pypaimon.schema.schema_manager import SchemaManager
from pypaimon.snapshot.snapshot_manager import SnapshotManager
from pypaimon.tag.tag_manager import TAG_PREFIX, TagManager

from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.storage.file_io import StoreFileIO
from robomind_assets.lake.storage.store import Store

Snapshot = Any
TableSchema = Any

# A failed commit is raised with its cause. pypaimon would also print a traceback for each try.
logging.getLogger("pypaimon").addHandler(logging.NullHandler())


class PaimonTable:
    """It need not exist yet."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.folder = "{}.db/{}".format(*name.split(".", 1))
        self.location = f"{store.location}/{self.folder}"
        self.file_io = StoreFileIO(store)
        self._schemas = SchemaManager(self.file_io, self.location)
        self._snapshots = SnapshotManager(self.file_io, self.location)

    def schema(self, schema_id: int | None = None) -> TableSchema | None:
        """The latest, unless one is named."""
        with decoding(self.store, f"{self.folder}/schema"):
            if schema_id is None:
                return self._schemas.latest()
            if (schema := self._schemas.get_schema(schema_id)) is None:
                raise ValueError(f"it lacks schema-{schema_id}")
            return schema

    def create(self, schema: pa.Schema, options: Mapping[str, str]) -> None:
        self._schemas.create_table(Schema.from_pyarrow_schema(schema, options=dict(options)))

    def add_column(self, field: pa.Field) -> None:
        column_type = PyarrowFieldParser.to_paimon_type(field.type, field.nullable)
        self._schemas.commit_changes([SchemaChange.add_column(field.name, column_type)])

    def remove_option(self, name: str) -> None:
        self._schemas.commit_changes([SchemaChange.remove_option(name)])

    def snapshot(self, snapshot_id: int | None = None) -> Snapshot | None:
        """The latest, unless one is named. None if it has expired, or there is none yet."""
        with decoding(self.store, f"{self.folder}/snapshot"):
            if snapshot_id is None:
                return self._snapshots.get_latest_snapshot()
            return self._snapshots.get_snapshot_by_id(snapshot_id)

    def snapshot_id(self) -> int:
        latest = self.snapshot()
        return latest.id if latest else 0

    def snapshots_after(self, snapshot_id: int) -> list[Snapshot | None]:
        return [self.snapshot(later) for later in range(snapshot_id + 1, self.snapshot_id() + 1)]

    def tags(self) -> list[str]:
        names = self.store.list(f"{self.folder}/tag")
        return [name.removeprefix(TAG_PREFIX) for name in names if name.startswith(TAG_PREFIX)]

    def tagged(self, tag: str) -> Snapshot | None:
        with decoding(self.store, self._tag_path(tag)):
            return TagManager(self.file_io, self.location).get(tag)

    def create_tag(self, tag: str, snapshot_id: int | None) -> bool:
        """False if the name is taken."""
        content = JSON.to_json(self.snapshot(snapshot_id), indent=2)
        return self.store.put_new(self._tag_path(tag), content.encode())

    def _tag_path(self, tag: str) -> str:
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
