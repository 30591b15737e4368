"""Source files in a bucket. Their paths are `s3://` URIs."""

import errno
import io
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import xxhash

from robomind_assets.contract.stamp import MISSING, Stamp
from robomind_assets.errors import BucketError
from robomind_assets.s3.bucket import Bucket, Listed

_SCHEME = "s3://"
# A key may hold the two slashes that mark an archive's member, but it cannot hold NUL.
_NO_NAME = "\0"
_BLOCK_BYTES = 2**18
_BLOCKS_KEPT = 64
_GLANCES = 3
_LEFT_SECONDS = 300

_left_until: dict[str, float] = {}


def is_object(path: str) -> bool:
    return path.startswith(_SCHEME)


def listing(folder: str, is_deep: bool = True) -> Iterator[tuple[str, Stamp]]:
    """The path and stamp of each object below it."""
    bucket, key = _locate(folder)
    for one in bucket.list(key and f"{key}/", is_deep):
        if not one.key.endswith("/"):
            yield bucket.uri("/".join(name or _NO_NAME for name in one.key.split("/"))), _stamp(one)


def stamp_of(path: str) -> Stamp:
    bucket, key = _locate(path)
    return _stamp(found) if (found := bucket.head(key)) else MISSING


def is_gone(path: str) -> bool:
    """It is asked for every old source, so a bucket that does not answer is left for a while."""
    bucket, key = _locate(path)
    if time.monotonic() >= _left_until.get(bucket.name, 0):
        try:
            return replace(bucket, attempts=_GLANCES).head(key) is None
        except BucketError:
            _left_until[bucket.name] = time.monotonic() + _LEFT_SECONDS
    return False


def blocks(path: str) -> Iterator[bytes]:
    bucket, key = _locate(path)
    return bucket.stream(key)


class ObjectFile(io.RawIOBase):
    """For a reader that looks at a few places. It fetches each block around them once."""

    def __init__(self, path: str, size: int) -> None:
        self._bucket, self._key = _locate(path)
        self._size, self._position = size, 0
        self._block = lru_cache(_BLOCKS_KEPT)(self._fetch)
        self._failure: BucketError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        stop = min(start + len(view), self._size)
        while self._position < stop:
            number, offset = divmod(self._position, _BLOCK_BYTES)
            if not (piece := self._block(number)[offset : offset + stop - self._position]):
                raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
            view[self._position - start :][: len(piece)] = piece
            self._position += len(piece)
        return self._position - start

    def _fetch(self, number: int) -> bytes:
        try:
            return self._bucket.get(self._key, number * _BLOCK_BYTES, _BLOCK_BYTES)
        except BucketError as error:
            self._failure = error
            raise

    def __exit__(self, *_: object) -> None:
        """HDF5 may have taken a failed request for a damaged file."""
        self._block.cache_clear()
        if self._failure:
            raise self._failure


def _locate(path: str) -> tuple[Bucket, str]:
    bucket, _, key = path.removeprefix(_SCHEME).partition("/")
    return Bucket(bucket), key.replace(_NO_NAME, "")


def _stamp(listed: Listed) -> Stamp:
    """Its time is in whole seconds, and changes with a second upload of the same bytes."""
    content = xxhash.xxh3_64_intdigest(listed.etag.strip('"').encode())
    return Stamp(listed.size, content, int(listed.modified) * 10**9)
