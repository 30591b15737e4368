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
from robomind_assets.workers.backend import WorkerLostError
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
        self._environment = os.environ | worker_environment()
        self._by_thread: dict[int, _Worker] = {}
        self._guard = threading.Lock()
        self._is_closed = False

    def check(self, module: str) -> None:
        """The only machine is the driver's."""

    def call(self, task: bytes, timeout: int) -> bytes:
        thread = threading.get_ident()
        with self._guard:
            if self._is_closed:
                raise CancelledError
            if thread not in self._by_thread:
                self._by_thread[thread] = _Worker(self._environment)
            worker = self._by_thread[thread]
        try:
            worker.is_ready = worker.is_ready or bool(worker.connection.recv())
            worker.connection.send((task, timeout))
            return worker.connection.recv_bytes()
        except (EOFError, OSError) as lost:
            with self._guard:
                self._by_thread.pop(thread).kill()
            if worker.is_ready:
                raise WorkerLostError from lost
            raise SettingError(
                f"A worker could not start. Check that {sys.executable} can import robomind_assets."
            ) from lost

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._is_closed = True
            for worker in self._by_thread.values():
                worker.kill()
