"""How a worker that is still in an archive hands each member to the driver: through the store.

That works for every executor, and on nodes that share nothing else.
"""

import hmac
import pickle
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from robomind_assets.errors import MachineError
from robomind_assets.lake.storage.store import Store
from robomind_assets.workers.process import renew_time_limit

_MOST_UNREAD = 32
_POLL_SECONDS = 0.05
_SEAL_BYTES = 32


@dataclass(frozen=True)
class Mailbox:
    """Numbered letters, and a file in which the driver says which it wants next."""

    store: Store
    folder: str
    key: bytes = field(default_factory=secrets.token_bytes, repr=False)

    def open(self, wanted: int = 0) -> None:
        self.store.put(f"{self.folder}/wanted", b"%d" % wanted)

    def close(self) -> None:
        self.store.delete(self.folder)

    def wanted(self) -> int:
        """A task that is tried again need not send what has been read."""
        try:
            return int(self.store.get(f"{self.folder}/wanted"))
        except FileNotFoundError:
            raise MachineError("its run has ended") from None

    def send(self, number: int, letter: object) -> None:
        while number >= (wanted := self.wanted()) + _MOST_UNREAD:
            renew_time_limit()
            time.sleep(_POLL_SECONDS)
        if number >= wanted:
            body, path = pickle.dumps(letter), f"{self.folder}/{number}"
            self.store.delete_files([path])
            with self.store.uploading() as upload:
                upload(path, [[self._seal(body), body]])

    def collect(self, first: int) -> list[Any]:
        """The letters from this number on that are there."""
        if letters := list(self._from(first)):
            self.open(first + len(letters))
            read = range(first, first + len(letters))
            self.store.delete_files(f"{self.folder}/{number}" for number in read)
        return letters

    def _from(self, first: int) -> Iterator[Any]:
        with suppress(FileNotFoundError):
            for number in count(first):
                data = self.store.get(f"{self.folder}/{number}")
                # Neither a letter that is half written, nor anyone else's, is unpickled.
                if not hmac.compare_digest(data[:_SEAL_BYTES], self._seal(data[_SEAL_BYTES:])):
                    return
                yield pickle.loads(data[_SEAL_BYTES:])

    def _seal(self, body: bytes) -> bytes:
        return hmac.digest(self.key, body, "sha256")
