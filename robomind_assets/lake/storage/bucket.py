"""A store below a prefix of an S3 bucket."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TypeVar

import pyarrow as pa

from robomind_assets.lake.storage import lease
from robomind_assets.lake.storage.folder import Buffers
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.lake.storage.memory import Memory
from robomind_assets.s3 import multipart
from robomind_assets.s3.bucket import Bucket, Listed
from robomind_assets.s3.client import threads

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class BucketStore:
    bucket: Bucket
    prefix: str
    """Empty, or with a last slash."""
    _memory: Memory = field(default_factory=Memory, compare=False, repr=False)

    @property
    def location(self) -> str:
        return self.bucket.uri(self.prefix).rstrip("/")

    def _key(self, path: str) -> str:
        return self.prefix + path

    def get(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        ask = partial(self.bucket.get, self._key(path), start, size)
        return self._memory.recall(path, (start, size), ask)

    def open(self, path: str) -> pa.NativeFile:
        # A Parquet file holds one chunk's arrays, and comes sooner whole than column by column.
        return pa.BufferReader(self.get(path))

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return threads().map(read, items)

    def exists(self, path: str) -> bool:
        return bool(self._memory.recall(path, "head", partial(self.bucket.head, self._key(path))))

    def is_empty(self, folder: str) -> bool:
        # A console's "new folder" is an object with the folder's own key.
        below = self._key(f"{folder}/")
        keys = (one.key for one in self.bucket.list(below, page_keys=2))
        return self._memory.recall(f"{folder}/", "empty", lambda: all(k == below for k in keys))

    def list(self, folder: str, prefix: str = "") -> Sequence[str]:
        names = (name.rstrip("/") for name, _ in self._listed(folder, prefix))
        return [*self._memory.recall(f"{folder}/", ("list", prefix), lambda: [*names])]

    def stat(self, folder: str) -> dict[str, tuple[int, float]]:
        listed = self._listed(folder)
        return {name: (one.size, one.modified) for name, one in listed if not name.endswith("/")}

    def _listed(self, folder: str, prefix: str = "") -> Iterator[tuple[str, Listed]]:
        below = self._key(f"{folder}/" if folder else "")
        listed = self.bucket.list(below + prefix, is_deep=False)
        return ((one.key.removeprefix(below), one) for one in listed if one.key != below)

    def put(self, path: str, data: bytes) -> None:
        self._memory.forget(path)
        self.bucket.put(self._key(path), data)

    def put_new(self, path: str, data: bytes) -> bool:
        self._memory.forget(path)
        return self.bucket.put_if(self._key(path), data, None) is not None

    @contextmanager
    def uploading(self) -> Iterator[Callable[[str, Iterable[Buffers]], int]]:
        with multipart.Uploads(self.bucket) as uploads:
            yield lambda path, batches: uploads.add(self._key(path), chain.from_iterable(batches))

    def abort_uploads(self, folder: str, name_prefix: str) -> None:
        for key, upload_id in [*multipart.unfinished_uploads(self.bucket, self._key(f"{folder}/"))]:
            if key.rpartition("/")[2].startswith(name_prefix):
                multipart.abort_upload(self.bucket, key, upload_id)

    def delete(self, path: str) -> None:
        key = self._key(path)
        keys = (one.key for one in self.bucket.list(key) if f"{one.key}/".startswith(f"{key}/"))
        self.delete_files([one.removeprefix(self.prefix) for one in keys])

    def delete_files(self, paths: Iterable[str]) -> None:
        def delete(path: str) -> None:
            self._memory.forget(path)
            self.bucket.delete(self._key(path))

        deque(self.each(delete, paths), maxlen=0)

    def as_sole_writer(self) -> AbstractContextManager[None]:
        return self._memory.switched_on()

    def locked(
        self, path: str, owner: str, on_wait: Callable[[str], None]
    ) -> AbstractContextManager[Hold]:
        return lease.leased(self.bucket, self._key(path), owner, on_wait)

    def is_locked(self, path: str) -> bool:
        return lease.is_leased(self.bucket, self._key(path))
