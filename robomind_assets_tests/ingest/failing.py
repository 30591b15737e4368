"""Stands in for `ingest.tasks`, and fails on a file while a marker beside it says how."""

import errno
import os
import signal
from pathlib import Path
from unittest.mock import patch

from robomind_assets.ingest import tasks


def _run(stage, function, *arguments):
    file = getattr(arguments[-1], "file", arguments[-1])
    marker = Path(file.path).with_name(stage)
    fault = marker.read_text() if marker.exists() else None
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "memory":
        raise MemoryError
    if fault is None:
        return function(*arguments)
    code = getattr(errno, fault)
    with patch("os.pread", side_effect=OSError(code, os.strerror(code))):
        return function(*arguments)


def inspect_file(*arguments):
    return _run("episode", tasks.inspect_file, *arguments)


def copy_frames(*arguments):
    return _run("frame", tasks.copy_frames, *arguments)
