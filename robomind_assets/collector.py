"""Python's cycle collector, which would spend a second a run on walking every module."""

import atexit
import gc
import sys
from pathlib import PurePath


def relax() -> None:
    """For a process of our own. The last walk, at exit, frees nothing that the exit does not."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def relax_under_dagster() -> None:
    """Only if Dagster's command started this process, and so to run us. Others are not ours."""
    program = PurePath(sys.argv[0] if sys.argv else "")
    if program.name == "dagster" or program.parts[-2:] == ("dagster", "__main__.py"):
        relax()
