"""One writer at a time. The kernel drops the lock when its holder dies, however that happens."""

import fcntl
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robomind_assets.lake.storage.hold import Hold

_POLL_SECONDS = 0.1


def signed(owner: str) -> str:
    return f"{owner} (process {os.getpid()} on {socket.gethostname()})"


@contextmanager
def locked(path: Path, owner: str, on_wait: Callable[[str], None]) -> Iterator[Hold]:
    with path.open("a+b", buffering=0) as file:
        announced = False
        while True:
            try:
                # Polled, because a blocking call could not be interrupted outside the main thread.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)
                if not announced:
                    holder = os.pread(file.fileno(), 1000, 0).decode(errors="replace")
                    on_wait(f"Waiting for {holder or 'another writer'}, which holds {path}")
                    announced = True
        # On a full disk the lock is still needed, to reclaim a dead run's files.
        with suppress(OSError):
            file.truncate(0)
            file.write(signed(owner).encode())
        try:
            yield Hold()
        finally:
            # Closing is not enough while a forked child holds a copy of the descriptor.
            fcntl.flock(file, fcntl.LOCK_UN)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
