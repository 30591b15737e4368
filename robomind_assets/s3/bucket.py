"""A bucket's objects. Every request is retried, and fails as `retrying` says."""

import errno
import uuid
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from robomind_assets.s3.retrying import code_of, retrying

_CHUNK_BYTES = 2**20
_PAGE_KEYS = 1000
_PUT_ID = "put-id"


class Listed(NamedTuple):
    key: str
    """A folder's ends with a slash."""
    size: int = 0
    modified: float = 0.0
    etag: str = ""


@dataclass(frozen=True)
class Bucket:
    """Only a name, so it can be pickled and forked."""

    name: str
    attempts: int = 0
    """For `call`, in place of the usual number."""

    def uri(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def call(self, operation: str, key: str, **arguments: Any) -> Any:
        """One of botocore's operations on an object."""
        arguments |= {"Bucket": self.name, "Key": key}
        return retrying(
            lambda s3: getattr(s3, operation)(**arguments), self.uri(key), self.attempts
        )

    def head(self, key: str) -> Listed | None:
        with suppress(FileNotFoundError):
            reply = self.call("head_object", key)
            modified = reply["LastModified"].timestamp()
            return Listed(key, reply["ContentLength"], modified, reply["ETag"])
        return None

    def get(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        """Fewer bytes than asked for if the object ends first."""
        last = "" if size is None else start + size - 1
        part = {"Range": f"bytes={start}-{last}"} if start or size else {}
        return b"" if size == 0 else self.fetch(key, **part)["Body"]

    def fetch(self, key: str, **arguments: str) -> dict[str, Any]:
        """The whole reply to a get, with its body read."""

        def request(s3: Any) -> dict[str, Any]:
            try:
                reply = s3.get_object(Bucket=self.name, Key=key, **arguments)
            except s3.exceptions.ClientError as error:
                if code_of(error) == "InvalidRange":
                    return {"Body": b""}
                raise
            return reply | {"Body": reply["Body"].read()}

        return retrying(request, self.uri(key))

    def stream(self, key: str, start: int = 0, etag: str = "") -> Generator[bytes, None, None]:
        """Goes on where a connection broke. If the object has changed, the errno is ESTALE."""
        body: Any = None

        def request(s3: Any) -> bytes | None:
            nonlocal body, etag
            reading, body = body, None
            if reading is None:
                asked = {"Range": f"bytes={start}-"} if start else {}
                asked |= {"IfMatch": etag} if etag else {}
                try:
                    reply = s3.get_object(Bucket=self.name, Key=key, **asked)
                except s3.exceptions.ClientError as error:
                    if code_of(error) not in ("InvalidRange", "PreconditionFailed"):
                        raise
                    return b"" if code_of(error) == "InvalidRange" else None
                reading, etag = reply["Body"], reply["ETag"]
            chunk, body = reading.read(_CHUNK_BYTES), reading
            return chunk

        try:
            while chunk := retrying(request, self.uri(key)):
                start += len(chunk)
                yield chunk
        finally:
            if body is not None:
                body.close()
        if chunk is None:
            raise OSError(errno.ESTALE, "It changed while it was read", self.uri(key))

    def list(self, prefix: str, is_deep: bool = True, page_keys: int = 0) -> Iterator[Listed]:
        """A page at a time. Unless it `is_deep`, a folder stands for all that is below it."""
        asked = {"Bucket": self.name, "Prefix": prefix, "MaxKeys": page_keys or _PAGE_KEYS}
        asked |= {} if is_deep else {"Delimiter": "/"}
        while True:
            page = retrying(lambda s3: s3.list_objects_v2(**asked), self.uri(prefix))
            for one in page.get("Contents", ()):
                modified = one["LastModified"].timestamp()
                yield Listed(one["Key"], one["Size"], modified, one.get("ETag", ""))
            yield from (Listed(one["Prefix"]) for one in page.get("CommonPrefixes", ()))
            if not page["IsTruncated"]:
                return
            asked["ContinuationToken"] = page["NextContinuationToken"]

    def put(self, key: str, data: bytes) -> None:
        self.call("put_object", key, Body=data)

    def put_if(self, key: str, data: bytes, etag: str | None) -> str | None:
        """Only over the object with this ETag, or with None over none. Gives the new ETag.

        A put whose reply was lost is refused when it is repeated, and is then known by its id.
        """
        own, attempts = {_PUT_ID: uuid.uuid4().hex}, 0
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}

        def request(s3: Any) -> str | None:
            nonlocal attempts
            attempts += 1
            try:
                asked = {"Bucket": self.name, "Key": key, "Body": data, "Metadata": own}
                return s3.put_object(**asked, **condition)["ETag"]
            except s3.exceptions.ClientError as error:
                if code_of(error) not in ("PreconditionFailed", "NoSuchKey"):
                    raise
                return None

        if (made := retrying(request, self.uri(key))) or attempts == 1:
            return made
        with suppress(FileNotFoundError):
            there = self.call("head_object", key)
            if own[_PUT_ID] in there["Metadata"].values():
                return there["ETag"]
        return None

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self.call("delete_object", key)
