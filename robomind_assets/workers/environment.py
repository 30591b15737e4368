"""The environment of the workers that we start on this machine."""

import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def worker_environment() -> dict[str, str]:
    """Workers import from where the driver does, but never the current folder's `inspect.py`."""
    path = [Path(entry).absolute() for entry in sys.path if not _is_current(Path(entry))]
    if _is_current(_PACKAGE.parent):
        # It is our checkout, so it goes as late as it can without another copy being found first.
        copies = (
            at for at, folder in enumerate(path) if os.access(folder / _PACKAGE.name, os.R_OK)
        )
        path.insert(next(copies, len(path)), _PACKAGE.parent)
    return {"PYTHONPATH": os.pathsep.join(map(str, path)), "OPENBLAS_NUM_THREADS": "1"}


def _is_current(folder: Path) -> bool:
    try:
        return folder.samefile(".")
    except OSError:
        return False
