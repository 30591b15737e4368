"""Running one task a file, in order, so that a file which kills its worker costs only itself."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from itertools import islice
from typing import Any, Protocol, TypeVar

from tqdm import tqdm

from robomind_assets.errors import RobomindError, SourceError

_ATTEMPTS = 3
# Results are taken in order, so each slot needs some work ahead of a slow file or a commit.
_AHEAD_PER_SLOT = 6

Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkerLostError(Exception):
    """The process that ran a task has died."""


class Backend(Protocol):
    slots: int

    def call(self, function: Callable[[Any], Any], argument: Any, timeout: int) -> Any:
        """Run `worker.run_task` somewhere and wait for it. Called from `slots` threads."""


class Workers(AbstractContextManager["Workers"]):
    """Starts its backend when there is first work to do, and stops it on exit."""

    def __init__(
        self,
        start: Callable[[], AbstractContextManager[Backend]],
        timeout: int,
        progress: Callable[..., "tqdm[Any]"],
    ) -> None:
        self._start = start
        self._timeout = timeout
        self.progress = progress
        self._running: tuple[Backend, ThreadPoolExecutor] | None = None
        self._stack = ExitStack()
        self._stopping = threading.Event()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        label: str,
        sizes: Sequence[int] | None = None,
    ) -> Iterator[Result | RobomindError]:
        """For each item in order, its result or why it has none. `sizes` are in bytes."""
        if not items:
            return
        backend, threads = self._running or self._started()
        futures = (threads.submit(self._attempt, backend, function, item) for item in items)
        ahead: deque[Future[Any]] = deque(islice(futures, backend.slots * _AHEAD_PER_SLOT))
        units = {"unit": "B", "unit_scale": True} if sizes else {"unit": " files"}
        with self.progress(desc=label, total=sum(sizes) if sizes else len(items), **units) as bar:
            for size in sizes or [1] * len(items):
                result = ahead.popleft().result()
                ahead.extend(islice(futures, 1))
                bar.update(size)
                yield result

    def _started(self) -> tuple[Backend, ThreadPoolExecutor]:
        # Unwound in reverse: stopping the backend is what frees threads that wait on a task.
        pool_stack = self._stack.enter_context(ExitStack())
        backend = self._stack.enter_context(self._start())
        threads = pool_stack.enter_context(ThreadPoolExecutor(backend.slots))
        self._stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        self._stack.callback(self._stopping.set)
        self._running = backend, threads
        return self._running

    def _attempt(self, backend: Backend, function: Callable[[Any], Any], item: Any) -> Any:
        overdue = 0
        for _ in range(_ATTEMPTS):
            began = time.monotonic()
            try:
                return backend.call(function, item, self._timeout)
            except WorkerLostError:
                if self._stopping.is_set():
                    raise
                # Once is not proof of a hang: the task may have waited that long for a busy Ray.
                overdue += time.monotonic() - began >= self._timeout
                if overdue == 2:
                    return SourceError(
                        f"its worker hung for {self._timeout} s; download it again, "
                        "or retry it with --replace and a longer --file-timeout"
                    )
        return SourceError(
            f"its worker crashed {_ATTEMPTS} times; download it again, or retry it with --replace"
        )

    def __exit__(self, *_: object) -> None:
        self._stack.close()
