"""Which files a table's snapshots, Tags and branches refer to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from robomind_assets.errors import DamageError
from robomind_assets.lake.storage import manifests
from robomind_assets.lake.storage.paimon import PaimonTable, Snapshot
from robomind_assets.lake.storage.uploads import BUCKET

FILE_FOLDERS = (BUCKET, "manifest", "index")
"""Those of a table in which a file is of use only while a snapshot refers to it."""


def needed_by(table: PaimonTable, snapshots: Iterable[Snapshot]) -> set[str]:
    """Names, which are unique within a table, of all that reading these snapshots takes."""
    names: set[str] = set()
    for snapshot in {(s.base_manifest_list, s.delta_manifest_list): s for s in snapshots}.values():
        names.update(_metadata_of(table, snapshot))
        lists = snapshot.base_manifest_list, snapshot.delta_manifest_list
        read = manifests.read_manifests(table.store, table.folder, *lists)
        for file in manifests.live_files(part for manifest in read for part in manifest):
            names.update((file.name, *file.extra_files))
    return names


def mentioned_by(table: PaimonTable, snapshots: Iterable[Snapshot]) -> set[str]:
    """Also the files that they no longer have, as far as they can be read."""
    names: set[str] = set()
    listed = set()
    for snapshot in snapshots:
        with suppress(DamageError):
            names.update(_metadata_of(table, snapshot))
            listed.update(manifests.manifest_names(table.store, table.folder, *_lists_of(snapshot)))
    for name in listed:
        with suppress(DamageError):
            for _, _, file in chain(*manifests.read_manifest(table.store, table.folder, name)):
                names.update((file.name, *file.extra_files))
    return names


def _lists_of(snapshot: Snapshot) -> list[str]:
    lists = (
        snapshot.base_manifest_list,
        snapshot.delta_manifest_list,
        snapshot.changelog_manifest_list,
    )
    return list(filter(None, lists))


def _metadata_of(table: PaimonTable, snapshot: Snapshot) -> Iterator[str]:
    yield from (lists := _lists_of(snapshot))
    yield from manifests.manifest_names(table.store, table.folder, *lists)
    if snapshot.index_manifest:
        yield snapshot.index_manifest
        yield from manifests.index_file_names(table.store, table.folder, snapshot.index_manifest)
