"""One writer at a time in a bucket, where nothing notices a holder's death.

The holder keeps rewriting one object. Whoever sees that stand still for the lease's term, on its
own clock, takes it over. The last holder may only have been paused: see `write/fencing.py`.
"""

import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from robomind_assets.errors import BucketError, LostLockError, SettingError
from robomind_assets.lake.storage.flock import signed
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.s3.bucket import Bucket

TERM_VARIABLE = "ROBOMIND_LEASE_SECONDS"
_TERM_SECONDS = 30
_RENEWALS_A_TERM = 6
_LOOKS_A_TERM = 30


class _Seen(NamedTuple):
    etag: str | None = None
    age: float = 0
    """By the server's clock."""
    holder: str = ""
    """Empty once it has been given up."""
    owner: str = ""
    term: float = 0


class Lease(Hold):
    can_lapse = True

    def __init__(self, bucket: Bucket, key: str, owner: str) -> None:
        self._bucket, self._key, self._owner = bucket, key, signed(owner)
        self._id, self._term = uuid.uuid4().hex, _term()
        self._etag: str | None = None

    def take(self, on_wait: Callable[[str], None]) -> None:
        last, since, announced = None, 0.0, False
        while (seen := _look(self._bucket, self._key)).holder != self._id:
            if seen.etag != last:
                last, since = seen.etag, time.monotonic()
            if not seen.holder or time.monotonic() - since >= seen.term:
                self._etag, self.needs_fence = seen.etag, bool(seen.holder)
                if self._write(self._id, self._term):
                    return
                continue
            if not announced:
                on_wait(
                    f"Waiting for {seen.owner}, which holds {self._bucket.uri(self._key)}. "
                    f"If it has died, that lapses in {seen.term:g} seconds."
                )
                announced = True
            time.sleep(seen.term / _LOOKS_A_TERM)

    def renew_until(self, done: threading.Event) -> None:
        while not (done.wait(self._term / _RENEWALS_A_TERM) or self.is_lost):
            with suppress(BucketError):
                self._rewrite(self._id, self._term)

    def give_up(self) -> None:
        """One that still needs a fence is left as lapsed, and not as free."""
        with suppress(BucketError):  # Then it lapses.
            self._rewrite(self._id if self.needs_fence else "", 0)

    def check(self) -> None:
        if self.is_lost or _look(self._bucket, self._key).holder != self._id:
            self.is_lost = True
            raise LostLockError(
                f"Another writer has taken {self._bucket.uri(self._key)}, as this one was paused "
                f"or cut off for {self._term:g} seconds. Run again; what was committed is kept."
            )

    def _rewrite(self, holder: str, term: float) -> None:
        if not self._write(holder, term):
            # A renewal that seemed to fail may have arrived.
            seen = _look(self._bucket, self._key)
            self.is_lost = seen.holder != self._id
            if not self.is_lost:
                self._etag = seen.etag
                self._write(holder, term)

    def _write(self, holder: str, term: float) -> bool:
        # An ETag is a digest of the content, so that must never repeat.
        body = {"holder": holder, "owner": self._owner, "term": term, "put": uuid.uuid4().hex}
        etag = self._bucket.put_if(self._key, json.dumps(body).encode(), self._etag)
        self._etag = etag or self._etag
        return bool(etag)


@contextmanager
def leased(bucket: Bucket, key: str, owner: str, on_wait: Callable[[str], None]) -> Iterator[Lease]:
    lease, done = Lease(bucket, key, owner), threading.Event()
    _refuse_careless_server(bucket, f"{key}-probe")
    lease.take(on_wait)
    renewing = threading.Thread(target=lease.renew_until, args=(done,), daemon=True)
    renewing.start()
    try:
        yield lease
    finally:
        done.set()
        renewing.join()
        lease.give_up()


def is_leased(bucket: Bucket, key: str) -> bool:
    """A guess that takes no waiting. The server's times are whole seconds."""
    seen = _look(bucket, key)
    return bool(seen.holder and seen.term) and seen.age <= seen.term + 1


def _look(bucket: Bucket, key: str) -> _Seen:
    try:
        reply = bucket.fetch(key)
    except FileNotFoundError:
        return _Seen()
    try:
        body = json.loads(reply["Body"])
        fields = body["holder"], body["owner"], body["term"]
    except (ValueError, KeyError, TypeError):  # A folder's lock file, which was copied here.
        return _Seen(reply["ETag"])
    date = reply["ResponseMetadata"]["HTTPHeaders"].get("date")
    age = (parsedate_to_datetime(date) - reply["LastModified"]).total_seconds() if date else 0
    return _Seen(reply["ETag"], age, *fields)


def _refuse_careless_server(bucket: Bucket, key: str) -> None:
    # The first put rightly succeeds if this is the warehouse's first writer.
    overwrites = bucket.put_if(key, b"", None) and bucket.put_if(key, b"", None)
    if overwrites or bucket.put_if(key, b"", f'"{uuid.uuid4().hex}"'):
        bucket.delete(key)
        raise BucketError(
            f"The server of {bucket.uri('')} ignores conditional puts, so it could lose commits. "
            "Nothing was written. Upgrade it, or use another."
        )


def _term() -> float:
    setting = os.environ.get(TERM_VARIABLE) or _TERM_SECONDS
    with suppress(ValueError):
        if 0 < float(setting) <= 24 * 3600:
            return float(setting)
    raise SettingError(f"{TERM_VARIABLE} is {setting!r}. Give a number of seconds, up to a day's.")
