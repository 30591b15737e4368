"""Every use of pypaimon's tables, including the names that it does not promise to keep."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pypaimon import Schema
from pypaimon.catalog.catalog_exception import TableNotExistException
from pypaimon.catalog.filesystem_catalog import FileSystemCatalog
from pypaimon.common.options import Options
from pypaimon.filesystem.local_file_io import LocalFileIO
from pypaimon.manifest.manifest_file_manager import ManifestFileManager
from pypaimon.manifest.manifest_list_manager import ManifestListManager
from pypaimon.manifest.schema.data_file_meta import DataFileMeta
from pypaimon.manifest.schema.simple_stats import SimpleStats
from pypaimon.read.split import DataSplit
from pypaimon.schema.data_types import PyarrowFieldParser
from pypaimon.schema.schema_change import SchemaChange
from pypaimon.table.row.generic_row import GenericRow
from pypaimon.utils.data_evolution_utils import retrieve_anchor_file

from robomind_assets.lake.storage import disk
from robomind_assets.lake.storage.blobs import BlobFile, StagedBlob

RawTable = Any
Snapshot = Any
Split = Any
Message = Any

_READ_OPTIONS = {"source.split.target-size": "1 b", "read.batch-size": str(2**17)}
# No rolling, since blob files take their row ids from the one Parquet file before them.
_WRITE_OPTIONS = {
    "target-file-size": "1 tb",
    "vector.target-file-size": "1 tb",
    "commit.max-retries": "2",
}
_ADD = 0

# A failed commit is raised with its cause. pypaimon would also print a traceback for each try.
logging.getLogger("pypaimon").addHandler(logging.NullHandler())


class _DurableFileIO(LocalFileIO):  # type: ignore[misc]
    """pypaimon syncs nothing and writes Tags in place. This survives a kill or a power cut."""

    def __init__(self, warehouse: str, before_create: Callable[[Path], None]) -> None:
        super().__init__(warehouse)
        self._before_create = before_create

    def new_output_stream(self, path: str) -> BinaryIO:
        self._before_create(Path(path))
        return disk.create_synced(Path(path))

    def write_parquet(
        self, path: str, data: pa.Table, compression: str, zstd_level: int, **options: Any
    ) -> None:
        # A dictionary only slows down measurements, which hardly ever repeat.
        repeating = [field.name for field in data.schema if not pa.types.is_nested(field.type)]
        level = zstd_level if compression == "zstd" else None
        with self.new_output_stream(path) as file:
            pq.write_table(
                data,
                file,
                compression=compression,
                compression_level=level,
                use_dictionary=repeating,
                write_statistics=repeating,
                **options,
            )

    def try_to_write_atomic(self, path: str, content: str) -> bool:
        return disk.write_new(Path(path), content, self._scratch(path))

    def overwrite_file_utf8(self, path: str, content: str) -> None:
        disk.write_whole(Path(path), content, self._scratch(path))

    def write_file(self, path: str, content: str, overwrite: bool = False) -> None:
        self.overwrite_file_utf8(path, content)

    @staticmethod
    def _scratch(path: str) -> Path:
        # Not beside the target: pypaimon takes every file in `tag/` for a Tag.
        return Path(path).parent.parent / ".robomind-scratch"


class Catalog:
    """A local warehouse. `before_create` hears of each data or manifest file before it exists."""

    def __init__(
        self, warehouse: Path, before_create: Callable[[Path], None] = lambda path: None
    ) -> None:
        self._catalog = FileSystemCatalog(Options({"warehouse": str(warehouse)}))
        self._catalog.file_io = _DurableFileIO(str(warehouse), before_create)

    def find(self, name: str) -> RawTable | None:
        try:
            return self._catalog.get_table(name)
        except TableNotExistException:
            return None

    def create(self, name: str, schema: pa.Schema, options: Mapping[str, str]) -> None:
        self._catalog.create_table(
            name, Schema.from_pyarrow_schema(schema, options=dict(options)), False
        )

    def add_column(self, name: str, field: pa.Field) -> None:
        column_type = PyarrowFieldParser.to_paimon_type(field.type, field.nullable)
        self._catalog.alter_table(name, [SchemaChange.add_column(field.name, column_type)], False)


def arrow_schema(table: RawTable) -> pa.Schema:
    return PyarrowFieldParser.from_paimon_schema(table.fields)


def column_types(schema: pa.Schema) -> dict[str, str]:
    """Each column's Paimon type, as SQL writes it."""
    return {field.name: str(field.type) for field in PyarrowFieldParser.to_paimon_schema(schema)}


def bucket_folder(table: RawTable) -> Path:
    return Path(table.path_factory().bucket_path((), 0))


class _Manifest(NamedTuple):
    row_entries: list[Any]
    added_blobs: list[BlobFile]
    removed_blobs: list[str]


class _SortingManifests(ManifestFileManager):  # type: ignore[misc]
    """Keeps blob files out of a scan's plan: they are nearly all of it, and slow to build."""

    def read(self, name: str, *_: Any, **__: Any) -> list[Any]:
        return self.sorted(name).row_entries

    def sorted(self, name: str) -> _Manifest:
        cell = _manifest_cell(f"{self.manifest_path}/{name}")
        if not cell:
            cell.append(self._sort(name))
        return cell[0]

    def _sort(self, name: str) -> _Manifest:
        added, removed = [], []
        folder = bucket_folder(self.table)

        def is_row_file(record: dict[str, Any]) -> bool:
            file = record["_FILE"]
            if not DataFileMeta.is_blob_file(file["_FILE_NAME"]):
                return True
            path = file.get("_EXTERNAL_PATH") or f"{folder}/{file['_FILE_NAME']}"
            if record["_KIND"] == _ADD:
                rows = file["_FIRST_ROW_ID"], file["_ROW_COUNT"]
                added.append(
                    BlobFile(path, file["_WRITE_COLS"][0], *rows, file["_MAX_SEQUENCE_NUMBER"])
                )
            else:
                removed.append(path)
            return False

        return _Manifest(super().read(name, early_record_filter=is_row_file), added, removed)


@lru_cache(maxsize=4096)
def _manifest_cell(path: str) -> list[_Manifest]:
    """Manifests never change, and a run plans the same table after each of its commits."""
    return []


def pin(table: RawTable, snapshot: Snapshot | None) -> RawTable:
    return table.copy(_READ_OPTIONS)._copy_with_snapshot(snapshot)


def plan_rows(pinned: RawTable) -> list[Split]:
    """One split for each file group, in row order, without blob files."""
    scan = pinned.new_read_builder().new_scan()
    scan.file_scanner.manifest_file_manager = _SortingManifests(pinned)
    return sorted(scan.plan_for_write().splits(), key=row_span)


def row_span(split: Split) -> tuple[int, int]:
    """First row id and row count."""
    anchor = retrieve_anchor_file(split.files)
    return anchor.first_row_id, anchor.row_count


def plan_blobs(table: RawTable, snapshot: Snapshot) -> list[BlobFile]:
    reader = _SortingManifests(table)
    manifests = [reader.sorted(m.file_name) for m in ManifestListManager(table).read_all(snapshot)]
    removed = {path for manifest in manifests for path in manifest.removed_blobs}
    return [file for m in manifests for file in m.added_blobs if file.path not in removed]


def read_split(
    pinned: RawTable, split: Split, columns: Sequence[str], with_deleted: bool
) -> pa.Table:
    if with_deleted:
        split = DataSplit(split.files, split.partition, split.bucket, split.raw_convertible)
    return pinned.new_read_builder().with_projection(list(columns)).new_read().to_arrow([split])


def write_rows(table: RawTable, rows: pa.Table, first_row_id: int | None = None) -> Message:
    """Write some of a table's columns as one file group: new rows, or new values for old ones."""
    builder = table.copy(_WRITE_OPTIONS).new_batch_write_builder()
    with closing(builder.new_write().with_write_type(rows.column_names)) as writer:
        writer.write_arrow(rows)
        (message,) = writer.prepare_commit()
    for file in message.new_files:
        file.first_row_id = first_row_id
    return message


def attach_blobs(table: RawTable, message: Message, blobs: Sequence[StagedBlob]) -> None:
    """Add blob files, already in the bucket and in row order, to the rows of `message`."""
    no_key, no_stats = GenericRow([], []), SimpleStats.empty_stats()
    message.new_files.extend(
        DataFileMeta.create(
            file_name=Path(blob.path).name,
            file_size=blob.size,
            row_count=blob.row_count,
            min_key=no_key,
            max_key=no_key,
            key_stats=no_stats,
            value_stats=no_stats,
            value_stats_cols=[],
            min_sequence_number=0,
            max_sequence_number=0,
            schema_id=table.table_schema.id,
            level=0,
            extra_files=[],
            delete_row_count=0,
            file_source=0,
            write_cols=[blob.column],
        )
        for blob in blobs
    )


def delete_rows(table: RawTable, row_ids: Sequence[int]) -> list[Message]:
    return table.new_batch_write_builder().new_update().delete_by_row_id(row_ids)


def commit(
    table: RawTable, messages: list[Message], properties: dict[str, str], overwrite: bool
) -> None:
    builder = table.copy(_WRITE_OPTIONS).new_batch_write_builder()
    with closing((builder.overwrite() if overwrite else builder).new_commit()) as committer:
        committer.commit(messages, properties)
