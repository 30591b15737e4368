"""Merging manifests, which pypaimon never does: each commit would add one for all later readers."""

import uuid
from collections.abc import Sequence
from typing import Any

from pypaimon.manifest.schema.file_entry import FileEntry

_SPARE_MANIFESTS = 8
_FULL_BYTES = 2**20


def merge_on_commit(commit: Any, is_overwrite: bool) -> None:
    """Have this FileStoreCommit merge the manifests that it carries over from the last snapshot."""
    lists, files = commit.manifest_list_manager, commit.manifest_file_manager
    write = lists.write

    def write_merged(name: str, manifests: list[Any]) -> Any:
        is_base_list = name.endswith("-0")
        # All but one of an overwritten table's entries cancel out, so its readers need few files.
        first = 0 if is_overwrite else first_to_merge([m.file_size for m in manifests])
        if is_base_list and len(manifests) > 1 and first is not None:
            entries = [
                e for m in manifests[first:] for e in files.read(m.file_name, drop_stats=False)
            ]
            merged = files.rolling_write(
                list(FileEntry.merge_entries(entries)),
                commit.manifest_target_size,
                f"manifest-{uuid.uuid4()}",
            )
            manifests = [*manifests[:first], *merged]
        return write(name, manifests)

    lists.write = write_merged


def first_to_merge(sizes: Sequence[int]) -> int | None:
    """Where a tail starts that is worth merging. A manifest waits until the later ones outweigh it.

    So an entry is rewritten only a few times, and the list stays short.
    """
    later = sum(sizes)
    for at, size in enumerate(sizes[:-_SPARE_MANIFESTS]):
        later -= size
        if size <= later and max(sizes[at:]) < _FULL_BYTES:
            return at
    return None
