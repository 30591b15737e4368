"""The one way in which `lake` reaches storage. An object store has each of these operations."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeVar

import pyarrow as pa

from robomind_assets.errors import SettingError
from robomind_assets.lake.storage.bucket import BucketStore
from robomind_assets.lake.storage.folder import FolderStore
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.s3.address import is_uri, parse_uri
from robomind_assets.s3.bucket import Bucket

Item = TypeVar("Item")
Result = TypeVar("Result")

Upload = Callable[[str, Iterable[Sequence[bytes | memoryview]]], int]
"""Writes batches of buffers to a new path, and returns its size."""


class Store(Hashable, Protocol):
    """Paths are relative to the warehouse. Failures are OSErrors. Workers get it by pickle."""

    @property
    def location(self) -> str: ...

    def get(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        """Fewer bytes than asked for if the file ends first."""

    def open(self, path: str) -> pa.NativeFile:
        """For a reader that makes its own ranged gets."""

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, but all at once where requests are slow. `read` must not call it again."""

    def exists(self, path: str) -> bool:
        """Of a file."""

    def is_empty(self, folder: str) -> bool:
        """One that is missing is too."""

    def list(self, folder: str, prefix: str = "") -> Sequence[str]:
        """The names directly below it that start so."""

    def stat(self, folder: str) -> Mapping[str, tuple[int, float]]:
        """Each file directly below it, with its size and when it was last written."""

    def put(self, path: str, data: bytes) -> None:
        """Durable on return, and never seen in part."""

    def put_new(self, path: str, data: bytes) -> bool:
        """Like `put`, but leaves an existing file alone and returns False."""

    def uploading(self) -> AbstractContextManager[Upload]:
        """For files that nothing names yet. They are durable once the block is left."""

    def abort_uploads(self, folder: str, name_prefix: str) -> None:
        """Free what unfinished uploads at any depth have left, where no listing shows that."""

    def delete(self, path: str) -> None:
        """With everything below it. It need not exist."""

    def delete_files(self, paths: Iterable[str]) -> None:
        """In any order. They need not exist."""

    def as_sole_writer(self) -> AbstractContextManager[None]:
        """Within it, what others do to schemas, snapshots and Tags may be seen late."""

    def locked(
        self, path: str, owner: str, on_wait: Callable[[str], None]
    ) -> AbstractContextManager[Hold]:
        """One holder at a time. A holder's death frees it."""

    def is_locked(self, path: str) -> bool: ...


def open_store(warehouse: str | os.PathLike[str]) -> Store:
    if is_uri(warehouse):
        bucket, prefix = parse_uri(warehouse)
        return BucketStore(Bucket(bucket), prefix and f"{prefix}/")
    folder = Path(warehouse).expanduser().resolve()
    if re.search("[\udc80-\udcff]", str(folder)):
        raise SettingError(f"Paimon cannot open {folder}, whose name is not UTF-8. Rename it.")
    for above in (folder, *folder.parents):
        if above.suffix == ".db" and any(above.glob("*/schema/schema-*")):
            raise SettingError(
                f"{folder} is part of the warehouse {above.parent}. Give that folder."
            )
    return FolderStore(str(folder))
