"""Python's cycle collector, which would spend a second a run on walking every module."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLD = 200_000


@contextmanager
def relaxed() -> Iterator[None]:
    """For a process that may be someone else's."""
    before = gc.get_threshold()
    gc.set_threshold(_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def relax() -> None:
    """For a process of our own: also spares it the last walk, at exit."""
    gc.set_threshold(_THRESHOLD)
    atexit.register(gc.freeze)
