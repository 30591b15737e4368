"""The one place that commits."""

import errno
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from robomind_assets.contract.tables import Role
from robomind_assets.errors import LostLockError, RobomindError, WarehouseError, causes, name_some
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import parquet
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.lake.storage.uploads import Destination, NewFile
from robomind_assets.lake.write import fencing, format_1, reclaiming
from robomind_assets.lake.write.changes import (
    Append,
    Change,
    Delete,
    Overwrite,
    Rewrite,
    Swap,
    Tag,
    entry_of,
)
from robomind_assets.lake.write.creation import check_tables, create_tables
from robomind_assets.lake.write.ledger import ENTRY_PROPERTY, WRITER_PROPERTY, Intent, Ledger
from robomind_assets.lake.write.records import Entry

_COMMIT_ATTEMPTS = 5


@contextmanager
def explaining_write_failures(warehouse: str) -> Iterator[None]:
    """pypaimon wraps the operating system's error, which is the part that a user can act on."""
    try:
        yield
    except RobomindError:
        raise
    except (OSError, RuntimeError) as error:
        cause = next((c for c in causes(error) if isinstance(c, OSError) and c.errno), None)
        if cause is None:
            raise
        if cause.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some space"
        else:
            named = Path(cause.filename or warehouse)
            obstacle = next(path for path in (named, *named.parents) if os.path.lexists(path))
            remedy = f"Check {obstacle} and its permissions,"
        raise WarehouseError(
            f"Cannot write to the warehouse {warehouse}: {cause.strerror}. "
            f"{remedy} and run again; what was committed is kept."
        ) from error


@contextmanager
def writer_lock(group: TableGroup, owner: str, warn: Callable[[str], None]) -> Iterator[Hold]:
    """All groups of a database have the same."""
    with ExitStack() as stack:
        with explaining_write_failures(group.warehouse):
            hold = stack.enter_context(group.store.locked(group.lock_file, owner, warn))
            if hold.needs_fence:
                fencing.fence_database(group, hold)
        yield hold


class Writer:
    """Exists only under the writer lock: see `locked`."""

    def __init__(
        self, group: TableGroup, owner: str, warn: Callable[[str], None], hold: Hold
    ) -> None:
        self.group, self.ledger, self.warn, self.hold = group, Ledger(group), warn, hold
        # After the reading, so that whoever takes over has a ledger file that ours would run into.
        hold.check()
        self.shown_at: object = None
        """When the rows last showed all that the ledger says."""
        self._owner = owner
        self._run_id = ""
        self._began_after: dict[Role, int] = {}

    @classmethod
    @contextmanager
    def locked(
        cls, group: TableGroup, owner: str, warn: Callable[[str], None], hold: Hold | None = None
    ) -> Iterator["Writer"]:
        """Wait for the lock, create missing tables and clear up after a dead run."""
        with ExitStack() as stack:
            with explaining_write_failures(group.warehouse):
                if hold is None:
                    check_tables(group)
                    hold = stack.enter_context(writer_lock(group, owner, warn))
                stack.enter_context(group.store.as_sole_writer())
                reclaiming.reclaim(group, hold)
                format_1.clear_up_dead_run(group)
                create_tables(group, hold)
                writer = cls(group, owner, warn, hold)
                writer.ledger.check_complete()
                writer.ledger.settle()
                stack.callback(writer._close)
            yield writer

    @property
    def _in_flight(self) -> Intent | None:
        """A put that was given up on, and may still arrive."""
        return self.ledger.undecided if self.hold.can_lapse else None

    def _close(self) -> None:
        self.hold.needs_fence |= bool(self._in_flight)
        with suppress(OSError, WarehouseError):  # The next writer does it, or says why it cannot.
            try:
                if self._run_id:
                    self.hold.check()
            except LostLockError:
                # Whoever took over has forgotten this run, whose workers then went on writing.
                reclaiming.mark_run(self.group, self._run_id, self._began_after)
                raise
            if not self._in_flight:
                reclaiming.reclaim(self.group, self.hold)
                self.ledger.keep_checkpoint()

    @staticmethod
    def warm_up() -> None:
        """Import what a commit needs, for a caller that is waiting anyway."""
        import_module("robomind_assets.lake.storage.commits")

    def destination(self, role: Role) -> Destination:
        """Where to put files for a later commit. Those that never get one are deleted."""
        if not self._run_id:
            self._began_after = {one: raw.snapshot_id() for one, raw in self.group.raw.items()}
            reclaiming.mark_run(self.group, run_id := uuid.uuid4().hex[:16], self._began_after)
            self._run_id = run_id
        return Destination(self.group.store, self.group.raw[role].folder, self._run_id)

    def apply(self, changes: Iterable[Change]) -> None:
        """Each change is in the warehouse before the next is asked for."""
        with explaining_write_failures(self.group.warehouse):
            if self._in_flight:
                fencing.take_slot(self.group, self._in_flight)
                self.ledger.settle()
            for change in changes:
                if self.hold.is_lost:  # No fence, but it spares the new holder a race.
                    self.hold.check()
                if isinstance(change, Tag):
                    self._tag(change)
                elif not isinstance(change, Entry):
                    self._commit(change)
                elif change:
                    self.ledger.append(change)

    def check_updatable(self, role: Role, columns: Iterable[str]) -> None:
        """As stock pypaimon does, since filters would go by the old values."""
        table = self.group.latest(role)
        if indexed := sorted(table.indexed_columns.intersection(columns)):
            raise WarehouseError(
                f"Cannot update {name_some(indexed)} in {table.name}, which has a global index on "
                "it. Drop the index, run again, and then build it anew."
            )

    def _tag(self, tag: Tag) -> None:
        raw = self.group.raw[tag.role]
        intent = Intent(tag.role, tag.snapshot_id or raw.snapshot_id(), tag=tag.name)
        with self._announced(intent, Entry()):
            self.group.tag_names.give(tag.name)
            is_made = raw.create_tag(tag.name, intent.base)
        if not is_made:
            raise WarehouseError(f"Someone else has just made the Tag {tag.name!r}. Name another.")

    @contextmanager
    def _announced(self, intent: Intent, entry: Entry) -> Iterator[None]:
        """Around each put of a snapshot or a Tag, so that `fencing` knows of it."""
        self.ledger.append(entry, intent)
        yield
        try:
            self.ledger.settle()
        except LostLockError:
            fencing.take_back(self.group, intent)
            raise

    def _commit(self, change: Append | Delete | Rewrite | Swap | Overwrite) -> None:
        # A fifth of a second of imports, which a run with nothing to commit is spared.
        from robomind_assets.lake.storage.commits import Commit

        role, raw = change.role, self.group.raw[change.role]
        commit = Commit(raw)
        if isinstance(change, Delete):
            commit.delete_rows(change.row_ids)
        elif isinstance(change, Rewrite):
            files, removing = [*change.blobs], set(change.removing)
            for block, rows in change.blocks:
                self.check_updatable(role, rows.column_names)
                files.append(self._upload(role, rows)._replace(first_row_id=block.first_row_id))
                # Each has a block's metadata again. Removing files makes a frame commit slow.
                if role == "episode":
                    outdone = self.group.latest(role).outdone_by(block, rows.column_names)
                    removing.update(file.name for file in outdone)
            commit.add(files, removing)
        elif isinstance(change, Swap):
            commit.swap(change.files)
        else:
            commit.add([self._upload(role, change.rows), *getattr(change, "blobs", ())])

        for _ in range(_COMMIT_ATTEMPTS):  # Stock writers take no lock.
            base = raw.snapshot_id()
            # Paimon's conflict check reads every manifest, so it runs only if someone came between.
            since = getattr(change, "read_at", base)
            with self._announced(Intent(role, base, commit.witness), entry_of(change)):
                is_made = commit.make(
                    base,
                    {ENTRY_PROPERTY: self.ledger.position, WRITER_PROPERTY: self._owner},
                    isinstance(change, Overwrite),
                    conflicts_since=since if since != base else None,
                )
            if is_made:
                return raw.hint_at(base + 1)
        raise WarehouseError(f"Another program keeps committing to {raw.name}. Run again later.")

    def _upload(self, role: Role, rows: pa.Table) -> NewFile:
        # Stock readers take a file's columns to be in the table's order.
        names = [n for n in self.group.latest(role).schema.names if n in rows.column_names]
        data, ending = parquet.encode(rows.select(names))
        destination = self.destination(role)
        name = destination.new_name(ending)
        with destination.store.uploading() as upload:
            size = upload(f"{destination.folder}/{name}", [[memoryview(data)]])
        return NewFile(name, tuple(names), len(rows), size)
