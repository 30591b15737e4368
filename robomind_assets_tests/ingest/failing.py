"""Stands in for `ingest.tasks`, and fails on a file while a marker beside it says how."""

import errno
import os
import signal
import time
from pathlib import Path
from unittest.mock import patch

from robomind_assets.ingest import archive_tasks, tasks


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


def sort_file(*arguments):
    return _run("episode", tasks.sort_file, *arguments)


def copy_frames(*arguments):
    return _run("frame", tasks.copy_frames, *arguments)


def take_member(*arguments):
    """A member's id says how it fails. The worker that inflates is lost only once."""
    member = arguments[-1]
    lost = Path(member.archive).with_name("lost")
    if member.facts.episode_id == "lose" and not lost.exists():
        lost.touch()
        time.sleep(0.5)  # For the driver to read what has been sent.
        os.kill(os.getppid(), signal.SIGKILL)
        os._exit(0)
    if member.facts.episode_id == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    return archive_tasks.take_member(*arguments)
