"""Deleting the data files that a run wrote and never committed.

A run leaves a marker before its first file, and each file's name carries its id.
"""

import json
from collections.abc import Mapping
from contextlib import suppress

from robomind_assets.contract.tables import ROLES, Role
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import manifests
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.lake.storage.uploads import Destination


def mark_run(group: TableGroup, run_id: str, snapshot_ids: Mapping[Role, int]) -> None:
    """With the snapshots that it began after."""
    group.store.put(f"{group.state_folder}/runs/{run_id}", json.dumps(snapshot_ids).encode())


def mail_folder(group: TableGroup) -> str:
    """For what workers tell a run that is under way."""
    return f"{group.state_folder}/mail"


def reclaim(group: TableGroup, hold: Hold) -> None:
    """It needs no disk space, and can be repeated."""
    store, runs = group.store, f"{group.state_folder}/runs"
    mailboxes, run_ids = store.each(store.list, [mail_folder(group), runs])
    if mailboxes or run_ids:
        hold.check()  # So none is a later writer's, however long we are paused from here on.
    for mailbox in mailboxes:
        store.delete(f"{mail_folder(group)}/{mailbox}")
    for run_id in filter(str.isalnum, run_ids):
        marker, snapshot_ids = f"{runs}/{run_id}", None
        with decoding(store, marker, "Delete it"), suppress(FileNotFoundError):
            snapshot_ids = json.loads(store.get(marker))
        if snapshot_ids is None:  # An earlier writer has woken, and has finished with it.
            continue
        store.abort_uploads(f"{group.database}.db", Destination(store, "", run_id).prefix)
        orphans = [
            path for role in ROLES for path in _orphans(group, role, run_id, snapshot_ids[role])
        ]
        # Workers can outlive their run, so the marker stays until a look finds nothing.
        store.delete_files(orphans or [marker])


def _orphans(group: TableGroup, role: Role, run_id: str, began_after: int) -> list[str]:
    raw = group.raw[role]
    place = Destination(group.store, raw.folder, run_id)
    written = group.store.list(place.folder, place.prefix)
    snapshots = raw.snapshots_after(began_after) if written else []
    if None in snapshots:  # An expired one may have committed them.
        return []
    lists = (snapshot.delta_manifest_list for snapshot in snapshots if snapshot)
    committed = {
        change.file.name
        for manifest in manifests.read_manifests(group.store, raw.folder, *lists)
        for change in (*manifest.rows, *manifest.blobs)
    }
    return [f"{place.folder}/{name}" for name in written if name not in committed]
