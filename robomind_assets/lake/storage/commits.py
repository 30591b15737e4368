"""Committing files to a Paimon table. The names that pypaimon does not promise to keep are here."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from pypaimon.common.identifier import Identifier
from pypaimon.manifest.schema.data_file_meta import DataFileMeta
from pypaimon.manifest.schema.simple_stats import SimpleStats
from pypaimon.table.file_store_table import FileStoreTable
from pypaimon.table.row.generic_row import GenericRow
from pypaimon.write.commit_message import CommitMessage
from pypaimon.write.table_delete import TableDeleteByRowId

from robomind_assets.lake.storage.merging import merge_on_commit
from robomind_assets.lake.storage.paimon import PaimonTable, Snapshot
from robomind_assets.lake.storage.uploads import NewFile

_DELETE = 1
_KEPT = (
    "first_row_id",
    "write_cols",
    "write_cols_sequences",
    "schema_id",
    "level",
    "file_source",
    "min_sequence_number",
    "max_sequence_number",
)


class Commit:
    """Gathers what one snapshot changes."""

    def __init__(self, table: PaimonTable) -> None:
        self._raw, self.table_name = table, table.name
        identifier = Identifier.from_string(table.name)
        self._table = FileStoreTable(table.file_io, identifier, table.location, table.schema())
        self._messages: list[CommitMessage] = []

    def add(self, files: Sequence[NewFile], removing: Collection[str] = ()) -> None:
        """New rows are one Parquet file, and then each column's blob files in row order."""
        message = CommitMessage((), 0, [self._described(file) for file in files])
        message.deleted_files = self._find(removing)
        self._messages.append(message)

    def swap(self, files: Mapping[str, NewFile]) -> None:
        """Each named file for another with the same rows, columns and sequence number."""
        old, new = self._find(files), {}
        for meta in old:
            described = self._described(files[meta.file_name])
            new[meta.file_name] = replace(
                described, **{name: getattr(meta, name) for name in _KEPT}
            )
        message = CommitMessage((), 0, list(new.values()))
        message.deleted_files = old

        # Deletes go by the name of a block's first file, so they have to follow it.
        deleter, place = TableDeleteByRowId(self._table), (GenericRow([], []), 0)
        entries, vectors = deleter._read_existing_deletion_vectors(*place, -1)
        if not vectors.keys().isdisjoint(new):
            moved = {new[n].file_name if n in new else n: vector for n, vector in vectors.items()}
            message.index_adds = [deleter._write_deletion_vector_index(*place, moved)]
            message.index_deletes = [replace(entry, kind=_DELETE) for entry in entries]
        self._messages.append(message)

    def _find(self, names: Collection[str]) -> list[DataFileMeta]:
        scan = self._table.new_read_builder().new_scan()
        splits = scan.plan_for_write().splits() if names else ()
        return [file for split in splits for file in split.files if file.file_name in names]

    def delete_rows(self, row_ids: Sequence[int]) -> None:
        self._messages += TableDeleteByRowId(self._table).delete(row_ids)

    @property
    def witness(self) -> str:
        """The name of a file that the table has only if this commit was made."""
        added = [file for message in self._messages for file in message.new_files]
        added += [entry.index_file for message in self._messages for entry in message.index_adds]
        return added[0].file_name if added else ""

    def make(
        self, base: int, properties: Mapping[str, str], overwrite: bool, conflicts_since: int | None
    ) -> bool:
        """As the snapshot after `base`, and as no other. False if someone else has made that."""
        for message in self._messages if conflicts_since else ():
            message.check_from_snapshot = conflicts_since
        return self._make(base, properties, overwrite, {})

    def make_empty(self, base: int) -> bool:
        return self._make(base, {}, False, {"snapshot.ignore-empty-commit": "false"})

    def _make(
        self, base: int, properties: Mapping[str, str], overwrite: bool, options: dict[str, str]
    ) -> bool:
        drafts: list[Snapshot] = []

        def keep_draft(_base: object, draft: Snapshot, _statistics: object) -> bool:
            drafts.append(draft)
            return True

        pinned = self._raw.snapshot(base) if base else None
        if base and not pinned:
            return False
        builder = self._table.copy(options).new_batch_write_builder()
        with closing((builder.overwrite() if overwrite else builder).new_commit()) as committer:
            # pypaimon only drafts the snapshot. It would move on to a newer base, and past a fence.
            inner = committer.file_store_commit
            inner.snapshot_manager.get_latest_snapshot = lambda: pinned
            inner.snapshot_commit.commit = keep_draft
            merge_on_commit(inner, overwrite)
            committer.commit(self._messages, dict(properties))
        return all(map(self._raw.put_snapshot, drafts))

    def _described(self, file: NewFile) -> DataFileMeta:
        no_key, no_stats = GenericRow([], []), SimpleStats.empty_stats()
        return DataFileMeta.create(
            file_name=file.name,
            file_size=file.size,
            row_count=file.row_count,
            min_key=no_key,
            max_key=no_key,
            key_stats=no_stats,
            value_stats=no_stats,
            value_stats_cols=[],
            min_sequence_number=0,
            max_sequence_number=0,
            schema_id=self._table.table_schema.id,
            level=0,
            extra_files=[],
            delete_row_count=0,
            file_source=0,
            first_row_id=file.first_row_id,
            write_cols=list(file.columns),
        )
