"""Deleting versions, and then what nothing needs. A step never breaks what the next one leaves."""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from robomind_assets.contract.tables import ROLES, Role
from robomind_assets.errors import DamageError, name_some
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.history import remember_history
from robomind_assets.lake.storage import avro, references
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.storage.paimon import PaimonTable
from robomind_assets.lake.storage.uploads import is_ours
from robomind_assets.lake.write.writer import Writer

# Stock writers take no lock, so a young file that no snapshot has had may be about to get one.
_STRANGERS_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Expiry:
    """What no later writer can come to need, so it does no harm to carry it out late."""

    tags: list[str]
    snapshots: dict[Role, list[int]]
    files: dict[str, int]
    """Path -> size."""


def plan_expiry(group: TableGroup, tags: Collection[str]) -> Expiry:
    """These Tags go, and every snapshot but the latest, and the files that only they had."""
    store, left_over = group.store, set()
    if store.exists(path := _unfinished(group)):
        with decoding(store, path, "Delete it"):
            left_over = set(json.loads(store.get(path)))
    files = dict(file for role in ROLES for file in _unneeded(group.raw[role], tags, left_over))
    return Expiry(list(tags), {role: group.raw[role].snapshot_ids()[:-1] for role in ROLES}, files)


def refuse_if_incomplete(group: TableGroup, tag: str) -> None:
    """An earlier version may be the last that can be read."""
    for table in group.raw.values():
        folders = (f"{table.folder}/{name}" for name in references.FILE_FOLDERS)
        there = {name for folder in folders for name in table.store.list(folder)}
        if missing := sorted(references.needed_by(table, [table.tagged(tag)]) - there):
            raise DamageError(
                f"Nothing was deleted: the newest version, {tag}, lacks {name_some(missing, 2)}",
                "Run `robomind verify`, which says how to repair it",
            )


def _unneeded(
    table: PaimonTable, tags: Collection[str], left_over: Collection[str]
) -> Iterator[tuple[str, int]]:
    # Listed first, so that a file which is committed meanwhile is either unseen or needed.
    folders = {name: table.store.stat(f"{table.folder}/{name}") for name in references.FILE_FOLDERS}
    *earlier, latest = table.snapshot_ids() or [0]
    kept = [table.snapshot(latest), *(table.tagged(t) for t in table.tags() if t not in tags)]
    for branch in table.branches():
        kept += [*map(branch.snapshot, branch.snapshot_ids()), *map(branch.tagged, branch.tags())]
    going = [*map(table.snapshot, earlier), *map(table.tagged, tags)]
    needed = references.needed_by(table, filter(None, kept))
    committed = references.mentioned_by(table, filter(None, going))
    for folder, listed in folders.items():
        for name in listed.keys() - needed:
            path, (size, modified) = f"{table.folder}/{folder}/{name}", listed[name]
            if (
                name in committed
                or path in left_over
                or is_ours(path)
                or modified < time.time() - _STRANGERS_SECONDS
                or (folder == "manifest" and avro.is_sealed(table.store.get(path)))
            ):
                yield path, size


def carry_out(writer: Writer, expiry: Expiry) -> None:
    group, store = writer.group, writer.group.store
    writer.hold.check()  # Or the plan could have taken a later writer's new files for unneeded.
    # Once their snapshots are gone, nothing else says that these files were ever committed.
    store.put(_unfinished(group), json.dumps(list(expiry.files)).encode())
    for tag in expiry.tags:
        group.tag_names.expire(tag)
    # Without its Tag on `info`, it is no longer a version.
    for role in reversed(ROLES):
        store.delete_files(map(group.raw[role].tag_path, expiry.tags))
        group.raw[role].forget_snapshots(expiry.snapshots[role])
    store.delete_files(expiry.files)
    store.delete_files([_unfinished(group)])
    remember_history(group)


def _unfinished(group: TableGroup) -> str:
    return f"{group.state_folder}/expiring.json"
