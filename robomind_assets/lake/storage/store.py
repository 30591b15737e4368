"""The one way in which `lake` reaches storage. An object store has each of these operations."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from robomind_assets.errors import SettingError
from robomind_assets.lake.storage.folder import FolderStore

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

    def exists(self, path: str) -> bool: ...

    def list(self, folder: str) -> Sequence[str]:
        """The names directly below it."""

    def stat(self, folder: str) -> Mapping[str, tuple[int, float]]:
        """Each file directly below it, with its size and when it was last written."""

    def put(self, path: str, data: bytes) -> None:
        """Durable on return, and never seen in part."""

    def put_new(self, path: str, data: bytes) -> bool:
        """Like `put`, but leaves an existing file alone and returns False."""

    def uploading(self) -> AbstractContextManager[Upload]:
        """For files that nothing names yet. They are durable once the block is left."""

    def delete(self, path: str) -> None:
        """With everything below it. It need not exist."""

    def locked(
        self, path: str, owner: str, on_wait: Callable[[str], None]
    ) -> AbstractContextManager[None]:
        """One holder at a time. A holder's death frees it."""

    def is_locked(self, path: str) -> bool: ...


def open_store(warehouse: str | os.PathLike[str]) -> Store:
    # A Path object has already lost one of a URI's two slashes.
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", os.fspath(warehouse)):
        raise SettingError(
            f"The warehouse {warehouse} is a URI. Give a local folder or a mounted one."
        )
    folder = Path(warehouse).expanduser().resolve()
    if re.search("[\udc80-\udcff]", str(folder)):
        raise SettingError(f"Paimon cannot open {folder}, whose name is not UTF-8. Rename it.")
    for above in (folder, *folder.parents):
        if above.suffix == ".db" and any(above.glob("*/schema/schema-*")):
            raise SettingError(
                f"{folder} is part of the warehouse {above.parent}. Give that folder."
            )
    return FolderStore(str(folder))
