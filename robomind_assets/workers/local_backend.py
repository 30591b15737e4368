"""Worker processes on this machine, without Ray.

`multiprocessing` would import the caller's main script in each worker, and its pools cannot
tell which task killed a process.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing import Pipe
from typing import Any

from robomind_assets.errors import SettingError
from robomind_assets.workers import process as worker
from robomind_assets.workers.pool import WorkerLostError


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Process:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self._popen = subprocess.Popen(
                [sys.executable, "-m", worker.__name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        self.is_ready = False

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()


class LocalBackend(AbstractContextManager["LocalBackend"]):
    def __init__(self, concurrency: int | None) -> None:
        self.slots = concurrency or usable_cores()
        self._by_thread: dict[int, _Process] = {}
        self._guard = threading.Lock()
        self._is_closed = False

    def call(self, function: Callable[[Any], Any], argument: Any, timeout: int) -> Any:
        thread = threading.get_ident()
        with self._guard:
            if self._is_closed:
                raise WorkerLostError
            process = self._by_thread.get(thread) or self._by_thread.setdefault(thread, _Process())
        try:
            process.is_ready = process.is_ready or bool(process.connection.recv())
            process.connection.send((function, argument, timeout))
            result, error = process.connection.recv()
        except (EOFError, OSError) as lost:
            with self._guard:
                self._by_thread.pop(thread).kill()
            if process.is_ready:
                raise WorkerLostError from lost
            raise SettingError(
                f"A worker could not start. Check that {sys.executable} can import robomind_assets."
            ) from lost
        if error:
            raise error
        return result

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._is_closed = True
            for process in self._by_thread.values():
                process.kill()
