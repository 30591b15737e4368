"""The digests of dropped recordings, kept apart so that a rebuilt ledger has them too.

Every other episode's can be worked out again from its frames.
"""

import json
from collections.abc import Iterable
from typing import Any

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
        if record.drop
    }
    group.store.put(_path(group), json.dumps(digests).encode())


def read_tombstones(group: TableGroup) -> dict[int, dict[str, Any]]:
    """Episode index -> fields of its record."""
    if not group.store.exists(path := _path(group)):
        return {}
    with decoding(group.store, path, "Restore it, or delete it and drop those episodes again"):
        return {int(index): own for index, own in json.loads(group.store.get(path)).items()}


def _path(group: TableGroup) -> str:
    return f"{group.state_folder}/dropped.json"
