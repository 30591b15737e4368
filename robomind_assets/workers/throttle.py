"""Running fewer tasks at once, and later, while they are being killed for memory."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from robomind_assets.errors import MachineError
from robomind_assets.workers.backend import MemoryKillError

# Seconds to wait after each kill in a row. There are more than two files' attempts can use up,
# so that a file too big for the machine does not end the run.
_PAUSES = (0.25, 0.25, 0.5, 0.5, 1, 1, 2, 2)
_PASSES_PER_SLOT_REGAINED = 20


class Throttle:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._limit: float = slots
        self._running = 0
        self._kills = 0
        self._resume_at = 0.0
        self._is_closed = False
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Waits until a task may run, and says whether it runs alone."""
        with self._changed:
            self._wait()
            self._running += 1
            resumed_at, is_alone = self._resume_at, self._limit < 2
        try:
            yield is_alone
        except MemoryKillError:
            with self._changed:
                if resumed_at == self._resume_at:  # Tasks that die together count once.
                    self._back_off()
            raise
        else:
            with self._changed:
                self._kills = 0
                self._limit = min(self._slots, self._limit + 1 / _PASSES_PER_SLOT_REGAINED)
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _wait(self) -> None:
        while not self._is_closed:
            if self._kills > len(_PAUSES):
                raise MachineError(
                    "Tasks keep being killed for lack of memory, even one at a time. "
                    "Free some memory, or lower the concurrency."
                )
            pause = self._resume_at - time.monotonic()
            if pause <= 0 and self._running + 1 <= self._limit:
                return
            self._changed.wait(pause if pause > 0 else None)
        raise CancelledError

    def _back_off(self) -> None:
        self._limit = max(1, min(self._running, self._limit) // 4)
        self._resume_at = time.monotonic() + _PAUSES[min(self._kills, len(_PAUSES) - 1)]
        self._kills += 1

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
