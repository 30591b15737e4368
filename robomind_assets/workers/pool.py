"""Running one task a file, in order, so that a file which kills its worker costs only itself."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

from robomind_assets.errors import CrashError, RobomindError, SettingError
from robomind_assets.workers.attempts import Call, attempt
from robomind_assets.workers.backend import Backend
from robomind_assets.workers.process import pack
from robomind_assets.workers.throttle import Throttle

# Results are taken in order, so each slot needs some work ahead of a slow file or a commit.
_AHEAD_PER_SLOT = 6
# Joining a cluster that does not answer takes minutes, and cannot be interrupted.
_ABANDON_SECONDS = 10

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(AbstractContextManager["Workers"]):
    """Starts its backend when warmed up or first given work, and stops it on exit."""

    def __init__(
        self,
        start: Callable[[], AbstractContextManager[Backend]],
        timeout: int,
        progress: Callable[..., "tqdm[Any]"],
    ) -> None:
        self._start = start
        self._timeout = timeout
        self.progress = progress
        self._keeper: threading.Thread | None = None
        self._started: Future[_Started] = Future()
        self._stopping = threading.Event()

    def warm_up(self, module: str) -> None:
        """Start in the background, and have the workers import `module`. `map` raises any error."""
        if self._keeper is None:
            # `start` is called here, as it may import Ray, and imports in two threads can deadlock.
            keeper = threading.Thread(target=self._keep, args=(self._start(), module), daemon=True)
            self._keeper = keeper
            keeper.start()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        title: str,
        sizes: Sequence[int] | None = None,
        unit: str = "B",
    ) -> Generator[Result | RobomindError, None, None]:
        """For each item in order, its result or why it has none. `sizes` are in `unit`s.

        The reason is the task's own RobomindError, a CrashError or another MachineError. A task's
        other errors are raised, and so is a RobomindError if the machine cannot work at all.
        """
        if not items:
            return
        slots = self._ready(_module_of(function)).short
        futures = (slots.submit(function, item) for item in items)
        ahead = deque(islice(futures, slots.count * _AHEAD_PER_SLOT))
        units = {"unit": unit, "unit_scale": True} if sizes else {"unit": " files"}
        with self.progress(desc=title, total=sum(sizes) if sizes else len(items), **units) as bar:
            for size in sizes or [1] * len(items):
                result = _awaited(ahead.popleft())
                ahead.extend(islice(futures, 1))
                bar.update(size)
                yield result

    def submit(
        self, function: Callable[[Item], Result], item: Item
    ) -> Future[Result | RobomindError]:
        """Like one item of `map`, for a long task, and without waiting for it."""
        return self._ready(_module_of(function)).long.submit(function, item)

    def capacity(self, module: str) -> int:
        """How many long tasks run at once."""
        return self._ready(module).long.count

    def _ready(self, module: str) -> "_Started":
        self.warm_up(module)
        started = _awaited(self._started)
        _awaited(started.loaded)
        return started

    def _keep(self, starting: AbstractContextManager[Backend], module: str) -> None:
        """Lasts as long as the backend, as Ray's processes die with the thread that began them."""
        try:
            # The threads are joined last: stopping the backend is what frees them.
            with ExitStack() as last, starting as backend:
                timeout, call_long = self._timeout, partial(backend.call, is_long=True)
                short = _Slots(backend.slots, backend.call, timeout, last)
                long = _Slots(backend.long_slots, call_long, timeout, last)
                self._started.set_result(
                    _Started(short, long, short.load(backend, timeout, module))
                )
                self._stopping.wait()
                short.close()
                long.close()
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._keeper and self._keeper.is_alive():
            self._keeper.join(_ABANDON_SECONDS)
            if self._started.done():
                self._keeper.join()


def _module_of(function: Callable[..., Any]) -> str:
    return (function.func if isinstance(function, partial) else function).__module__


def _awaited(future: Future[Result]) -> Result:
    # Ctrl-C does not end an endless wait once Polars, which pypaimon imports, has its handler in.
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


class _Started(NamedTuple):
    short: "_Slots"
    long: "_Slots"
    loaded: Future[None]


class _Slots:
    """A thread for each task that the backend can run at once."""

    def __init__(self, count: int, call: Call, timeout: int, stack: ExitStack) -> None:
        self.count = count
        self._threads = stack.enter_context(ThreadPoolExecutor(count))
        self._throttle = Throttle(count)
        self._attempt = partial(attempt, call, self._throttle, timeout)

    def load(self, backend: Backend, timeout: int, module: str) -> Future[None]:
        return self._threads.submit(self._load, backend, timeout, module)

    def _load(self, backend: Backend, timeout: int, module: str) -> None:
        backend.check(module)
        load = pack(module, bool, None)  # A task that does nothing but import.
        for _ in range(self.count - 1):
            # Not throttled: these would pass where no real task does, and hide a lack of memory.
            self._threads.submit(backend.call, load, timeout)
        if isinstance(self._attempt(load), CrashError):
            raise SettingError(
                f"Workers crash or hang as they import {module}. Install its packages again."
            )

    def submit(self, function: Callable[[Any], Any], item: Any) -> Future[Any]:
        return self._threads.submit(self._attempt, pack(_module_of(function), function, item))

    def close(self) -> None:
        self._throttle.close()
        self._threads.shutdown(wait=False, cancel_futures=True)
