"""One table at one snapshot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property

import pyarrow as pa

from robomind_assets.contract.tables import ROW_ID
from robomind_assets.errors import WarehouseError
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.storage import paimon
from robomind_assets.lake.storage.blobs import BlobFile


@dataclass(frozen=True)
class FileGroup:
    """The rows of one append. A column is always rewritten a whole group at a time."""

    first_row_id: int
    row_count: int
    split: paimon.Split

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two snapshots exactly when the group's rows are the same in both."""
        deletions = self.split.data_deletion_files or ()
        return (*(file.file_name for file in self.split.files), *map(repr, deletions))

    def has_column(self, column: str) -> bool:
        return any(
            file.write_cols is None or column in file.write_cols for file in self.split.files
        )


class Table:
    """Reads see row updates and deletes, and open no blob file. `_ROW_ID` can be asked for."""

    def __init__(self, raw: paimon.RawTable, snapshot: paimon.Snapshot | None) -> None:
        self._raw = paimon.pin(raw, snapshot)
        self._snapshot = snapshot
        self.name: str = raw.identifier.get_full_name()
        self.snapshot_id: int | None = snapshot and snapshot.id

    @property
    def committed_at(self) -> datetime:
        assert self._snapshot
        return datetime.fromtimestamp(self._snapshot.time_millis / 1000, timezone.utc)

    @cached_property
    def schema(self) -> pa.Schema:
        return paimon.arrow_schema(self._raw)

    @cached_property
    def groups(self) -> list[FileGroup]:
        splits = paimon.plan_rows(self._raw) if self._snapshot else []
        return [FileGroup(*paimon.row_span(split), split) for split in splits]

    @property
    def row_count(self) -> int:
        deletions = (d for group in self.groups for d in group.split.data_deletion_files or () if d)
        return sum(group.row_count for group in self.groups) - sum(d.cardinality for d in deletions)

    def read_group(
        self, group: FileGroup, columns: Sequence[str], with_deleted: bool = False
    ) -> pa.Table:
        try:
            # With no row id, a group that predates the asked columns reads as no rows.
            asked = list(dict.fromkeys([*columns, ROW_ID]))
            return paimon.read_split(self._raw, group.split, asked, with_deleted).select(columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise WarehouseError(
                f"Cannot read {self.name}: {' '.join(str(error).split())}. "
                "Restore the warehouse's files from a copy."
            ) from error

    def scan(self, columns: Sequence[str], with_deleted: bool = False) -> Iterator[pa.Table]:
        """The rows a file group at a time, so that memory stays flat."""
        return (self.read_group(group, columns, with_deleted) for group in self.groups)

    def read(self, columns: Sequence[str] | None = None, with_deleted: bool = False) -> pa.Table:
        columns = self.schema.names if columns is None else columns
        parts = list(self.scan(columns, with_deleted))
        empty = self.schema.append(pa.field(ROW_ID, pa.int64())).empty_table()
        return pa.concat_tables(parts) if parts else empty.select(columns)

    def blob_files(self) -> list[BlobFile]:
        return paimon.plan_blobs(self._raw, self._snapshot) if self._snapshot else []

    def images(self) -> ImageStore:
        return ImageStore(self.blob_files())
