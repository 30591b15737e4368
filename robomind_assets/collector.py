"""Python's cycle collector, for processes that are ours or Dagster's."""

import atexit
import gc


def relax() -> None:
    """Saves a second a run: the collector keeps walking every module, last of all at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
