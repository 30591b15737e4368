"""Uploading streams of any length in bounded memory, while their next bytes are made."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from typing import Any

from robomind_assets.errors import BucketError
from robomind_assets.s3.bucket import Bucket
from robomind_assets.s3.client import threads
from robomind_assets.s3.retrying import code_of, off_the_clock, retrying

PART_BYTES = 16 * 2**20
PARTS_IN_FLIGHT = 4


class Uploads(AbstractContextManager["Uploads"]):
    """The objects are there once the block is left. After a failure, see `abort_upload`."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._room = threading.Semaphore(PARTS_IN_FLIGHT)
        self._sent: list[Future[Any]] = []
        self._endings: list[Callable[[], None]] = []

    def add(self, key: str, buffers: Iterable[bytes | memoryview]) -> int:
        """Returns its size."""
        parts = _parts(buffers)
        if len(part := next(parts)) < PART_BYTES:
            self._send(partial(self._bucket.put, key, part))
            return len(part)
        upload_id = self._bucket.call("create_multipart_upload", key)["UploadId"]
        send_part = partial(self._bucket.call, "upload_part", key, UploadId=upload_id)
        sent, size, parts = [], 0, chain(iter([part]), parts)
        for number, part in enumerate(filter(None, parts), 1):
            sent.append(self._send(partial(send_part, PartNumber=number, Body=part)))
            size += len(part)
        self._endings.append(partial(self._complete, key, upload_id, sent))
        return size

    def _send(self, request: Callable[[], Any]) -> Future[Any]:
        with off_the_clock():
            self._room.acquire()
        for earlier in filter(Future.done, self._sent[-2 * PARTS_IN_FLIGHT :]):
            earlier.result()
        self._sent.append(sent := threads().submit(request))
        sent.add_done_callback(lambda _: self._room.release())
        return sent

    def _complete(self, key: str, upload_id: str, sent: list[Future[Any]]) -> None:
        parts = [{"PartNumber": at, "ETag": s.result()["ETag"]} for at, s in enumerate(sent, 1)]
        try:
            self._bucket.call(
                "complete_multipart_upload",
                key,
                UploadId=upload_id,
                MultipartUpload={"Parts": parts},
            )
        except BucketError:
            if not self._bucket.head(key):  # Else only the reply to an attempt was lost.
                raise

    def __exit__(self, error_type: object, *_: object) -> None:
        with off_the_clock():
            wait(self._sent)
            if error_type is None:
                for sent in [*self._sent, *map(threads().submit, self._endings)]:
                    sent.result()


def _parts(buffers: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """Of one size, as some servers demand, and then a shorter one, which may be empty."""
    held: list[bytes | memoryview] = []
    room = PART_BYTES
    for buffer in buffers:
        while len(buffer) >= room:
            view = memoryview(buffer)
            yield b"".join([*held, view[:room]])
            held, buffer, room = [], view[room:], PART_BYTES
        held.append(buffer)
        room -= len(buffer)
    yield b"".join(held)


def unfinished_uploads(bucket: Bucket, prefix: str) -> Iterator[tuple[str, str]]:
    """Each one's key and id. Their parts are paid for, though no listing shows them."""
    asked = {"Bucket": bucket.name, "Prefix": prefix}
    while True:
        page = retrying(lambda s3: s3.list_multipart_uploads(**asked), bucket.uri(prefix))
        yield from ((upload["Key"], upload["UploadId"]) for upload in page.get("Uploads", ()))
        if not page.get("IsTruncated"):
            return
        asked["KeyMarker"] = page.get("NextKeyMarker", "")
        asked["UploadIdMarker"] = page["NextUploadIdMarker"]


def abort_upload(bucket: Bucket, key: str, upload_id: str) -> None:
    def request(s3: Any) -> None:
        try:
            s3.abort_multipart_upload(Bucket=bucket.name, Key=key, UploadId=upload_id)
        except s3.exceptions.ClientError as error:
            if code_of(error) != "NoSuchUpload":
                raise

    retrying(request, bucket.uri(key))
