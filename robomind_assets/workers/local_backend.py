"""Worker processes on this machine, without Ray.

`multiprocessing` would import the caller's main script in each worker, and its pools cannot
tell which task killed a process.
"""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from multiprocessing import Pipe

from robomind_assets.errors import SettingError
from robomind_assets.workers import process
from robomind_assets.workers.backend import WorkerLostError, long_slots
from robomind_assets.workers.environment import usable_cores, worker_environment


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        # Ctrl-C reaches the whole process group, and it is the driver that decides what stops.
        # The worker inherits this thread's mask, which covers its start-up too.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        self.connection, theirs = Pipe()
        with theirs:
            self._popen = subprocess.Popen(
                # By its path, because -m would put the current folder on sys.path.
                [sys.executable, process.__file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
            )
        self.is_ready = False

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()


class LocalBackend(AbstractContextManager["LocalBackend"]):
    def __init__(self, concurrency: int | None) -> None:
        self.slots = concurrency or usable_cores()
        self.long_slots = long_slots(concurrency, usable_cores())
        self._environment = os.environ | worker_environment()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._guard = threading.Lock()
        self._is_closed = False

    def check(self, module: str) -> None:
        """The only machine is the driver's."""

    def call(self, task: bytes, timeout: int, is_long: bool = False) -> bytes:
        with self._guard:
            if self._is_closed:
                raise CancelledError
            if not self._idle:
                self._idle.append(_Worker(self._environment))
            self._busy.add(worker := self._idle.pop())
        try:
            worker.is_ready = worker.is_ready or bool(worker.connection.recv())
            worker.connection.send((task, timeout))
            result = worker.connection.recv_bytes()
        except (EOFError, OSError) as lost:
            with self._guard:
                self._busy.remove(worker)
                worker.kill()
            if worker.is_ready:
                raise WorkerLostError from lost
            raise SettingError(
                f"A worker could not start. Check that {sys.executable} can import robomind_assets."
            ) from lost
        with self._guard:
            self._busy.remove(worker)
            self._idle.append(worker)
        return result

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._is_closed = True
            for worker in (*self._idle, *self._busy):
                worker.kill()
