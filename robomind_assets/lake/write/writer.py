"""The one place that commits."""

import errno
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from robomind_assets.errors import RobomindError, WarehouseError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import disk, paimon
from robomind_assets.lake.storage.lock import writer_lock
from robomind_assets.lake.write.changes import Append, Change, Delete, Overwrite, Rewrite, Tag
from robomind_assets.lake.write.creation import check_tables, create_tables
from robomind_assets.lake.write.journal import Journal
from robomind_assets.lake.write.ledger import Entry


@contextmanager
def explaining_write_failures(warehouse: Path) -> Iterator[None]:
    """pypaimon wraps the operating system's error, which is the part that a user can act on."""
    try:
        yield
    except RobomindError:
        raise
    except (OSError, RuntimeError) as error:
        cause: BaseException | None = error
        while cause and not (isinstance(cause, OSError) and cause.errno):
            cause = cause.__cause__ or cause.__context__
        if not isinstance(cause, OSError):
            raise
        is_full = cause.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some space" if is_full else "Make it a writable folder"
        raise WarehouseError(
            f"Cannot write to the warehouse {warehouse}: {cause.strerror}. "
            f"{remedy} and run again; what was committed is kept."
        ) from error


class Writer:
    """Exists only under the writer lock: see `locked`."""

    def __init__(self, group: TableGroup, owner: str) -> None:
        self._owner = owner
        self.ledger = group.read_ledger()
        self._journal = Journal(group, self.ledger)
        self.group = TableGroup(group.warehouse, group.database, self._journal.will_create)
        self._staging_root = paimon.bucket_folder(group.raw("frame")).with_name("_staging")
        self.staging = self._staging_root / uuid.uuid4().hex
        """Where workers put blob files. A dead run's workers cannot touch the next run's."""

    @classmethod
    @contextmanager
    def locked(
        cls, group: TableGroup, owner: str, on_wait: Callable[[str], None]
    ) -> Iterator["Writer"]:
        """Wait for the lock, create missing tables and clear up after a dead run."""
        with ExitStack() as stack:
            with explaining_write_failures(group.warehouse):
                check_tables(group)
                disk.make_folder(group.folder)
                stack.enter_context(writer_lock(group.lock_file, owner, on_wait))
                create_tables(group)
                writer = cls(group, owner)
                writer._clear_staging()
                writer._journal.settle()
                disk.make_folder(writer.ledger.folder)
                writer.staging.mkdir(parents=True)
                stack.callback(writer._clear_staging)
            yield writer

    def apply(self, changes: Iterable[Change]) -> None:
        """Each change is in the warehouse before the next is asked for."""
        with explaining_write_failures(self.group.warehouse):
            for change in changes:
                if isinstance(change, Entry):
                    self._journal.note(change)
                elif isinstance(change, Tag):
                    self.group.raw(change.role).create_tag(change.name, change.snapshot_id)
                else:
                    self._commit(change)

    def _commit(self, change: Append | Delete | Rewrite | Overwrite) -> None:
        table = self.group.raw(change.role)
        entry = change.entry if isinstance(change, Append | Delete) else Entry()
        with self._journal.committing(change.role, entry) as properties:
            if isinstance(change, Delete):
                messages = paimon.delete_rows(table, change.row_ids)
            elif isinstance(change, Rewrite):
                messages = self._rewrite(table, change)
            else:
                messages = [paimon.write_rows(table, change.rows)]
            if isinstance(change, Append) and change.blobs:
                self._move_into_bucket(table, [Path(blob.path) for blob in change.blobs])
                paimon.attach_blobs(table, messages[0], change.blobs)
            properties["robomind.writer"] = self._owner
            paimon.commit(table, messages, properties, overwrite=isinstance(change, Overwrite))

    def _rewrite(self, table: paimon.RawTable, change: Rewrite) -> list[paimon.Message]:
        messages = [paimon.write_rows(table, rows, g.first_row_id) for g, rows in change.groups]
        # Paimon's conflict check reads every manifest, so it runs only if someone else committed.
        if self.group.latest(change.role).snapshot_id != change.read_at:
            for message in messages:
                message.check_from_snapshot = change.read_at
        return messages

    def _move_into_bucket(self, table: paimon.RawTable, staged: list[Path]) -> None:
        bucket = paimon.bucket_folder(table)
        self._journal.will_create(*(bucket / path.name for path in staged))
        for path in staged:
            path.rename(bucket / path.name)
        disk.sync_folder(bucket)

    def _clear_staging(self) -> None:
        # A worker that is being stopped may still add a file, which the next writer removes.
        shutil.rmtree(self._staging_root, ignore_errors=True)
