"""The digests of dropped recordings, kept apart so that a rebuilt ledger has them too.

Every other episode's can be worked out again from its frames. Each drop adds a file and none is
rewritten, so a writer that wakes after losing its lease cannot undo a later drop.
"""

import json
from collections.abc import Iterable
from typing import Any

import xxhash

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.write.records import EpisodeRecord


def write_tombstones(group: TableGroup, records: Iterable[EpisodeRecord]) -> None:
    digests = {
        record.index: {
            "vectors_digest": record.vectors_digest,
            "images_digest": record.images_digest,
        }
        for record in records
    }
    body = json.dumps(digests).encode()
    group.store.put_new(f"{_folder(group)}/{xxhash.xxh3_64_hexdigest(body)}.json", body)


def read_tombstones(group: TableGroup) -> dict[int, dict[str, Any]]:
    """Episode index -> fields of its record."""
    found: dict[int, dict[str, Any]] = {}
    folder = _folder(group)
    for path in (f"{folder}/{name}" for name in group.store.list(folder) if name.endswith(".json")):
        with decoding(group.store, path, "Restore it, or delete it and drop those episodes again"):
            found |= {int(index): own for index, own in json.loads(group.store.get(path)).items()}
    return found


def _folder(group: TableGroup) -> str:
    return f"{group.state_folder}/dropped"
