"""The names that we have given to versions. They outlive their Tags, and are never given again."""

from datetime import datetime, timezone
from typing import Any

import pyarrow as pa

from robomind_assets.errors import ExpiredError
from robomind_assets.lake.storage.store import Store

_PREFIX = "tag-"


class TagNames:
    """A file for each, which is empty until its version expires."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder

    def given(self, starting: str = "") -> set[str]:
        names = self._store.list(self._folder, _PREFIX + starting)
        return {name.removeprefix(_PREFIX) for name in names}

    def give(self, tag: str) -> None:
        self._store.put_new(self._path(tag), b"")

    def expire(self, tag: str) -> None:
        self._store.put(
            self._path(tag), f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC".encode()
        )

    def expired_on(self, tag: str) -> str:
        """Empty if it has not."""
        return self._store.get(self._path(tag)).decode() if tag in self.given(tag) else ""

    def refuse_if_expired(self, tag: str) -> None:
        if when := self.expired_on(tag):
            raise ExpiredError(
                f"The version {tag} of {self._store.location} was expired on {when}. "
                "Use one that `robomind versions` lists."
            )

    def _path(self, tag: str) -> str:
        return f"{self._folder}/{_PREFIX}{tag}"


class StoreAtTag:
    """The store as a version's readers have it: a file that went with that version says so."""

    def __init__(self, store: Store, names: TagNames, tag: str) -> None:
        self._store, self._names, self._tag = store, names, tag

    def get(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        try:
            return self._store.get(path, start, size)
        except FileNotFoundError:
            self._names.refuse_if_expired(self._tag)
            raise

    def open(self, path: str) -> pa.NativeFile:
        try:
            return self._store.open(path)
        except FileNotFoundError:
            self._names.refuse_if_expired(self._tag)
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoreAtTag, (self._store, self._names, self._tag)

    # Versions share their manifests, which are cached by store.
    def __hash__(self) -> int:
        return hash(self._store)

    def __eq__(self, other: object) -> bool:
        return self._store == other
