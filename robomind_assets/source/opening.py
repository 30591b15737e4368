"""Opening an HDF5 file, and telling its faults from the machine's."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py

from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import MachineError, RobomindError, SourceError
from robomind_assets.source import layout
from robomind_assets.source.files import SourceFile

# HDF5 reports the system's errors as text, in exceptions of any type.
_SYSTEM_ERROR = re.compile(r"errno = (\d+)|memory allocation failed|unable to allocate", re.I)
# These come of an address that a damaged file gave.
_FILES_FAULT = {0, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG}


@contextmanager
def reading() -> Iterator[None]:
    """Blame the file for what is wrong with its bytes, and for nothing else."""
    try:
        yield
    except RobomindError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError) as error:
        reported = _SYSTEM_ERROR.search(str(error))
        code = getattr(error, "errno", None) or (
            int(reported[1] or errno.ENOMEM) if reported else 0
        )
        if code not in _FILES_FAULT:
            raise MachineError(
                f"it cannot be read ({os.strerror(code)}); check the disk or the mount"
            ) from error
        detail = " ".join(str(error).split())
        raise SourceError(
            f"it is not a whole HDF5 file ({detail}); download or unpack it again"
        ) from error


@contextmanager
def open_file(source: SourceFile) -> Iterator[tuple[layout.Contents, int]]:
    """With its descriptor. Leaving the block fails if the file changed under the reader."""
    if obstacle := source.obstacle():
        raise MachineError(obstacle)
    if source.refusal:
        raise SourceError(source.refusal)
    if source.stamp.size > layout.MAX_FILE_BYTES:
        raise SourceError(
            f"it has {source.stamp.size:,} bytes, over the limit of {layout.MAX_FILE_BYTES:,}; "
            "split it"
        )
    path = Path(source.scratch or source.path)
    with ExitStack() as stack:
        with reading():
            before = _unchanged(source)
            if path.is_dir():
                next(path.iterdir(), None)
                raise MachineError("it is a folder that could not be listed; run again")
            if not path.is_file() or before.size == 0:
                raise SourceError("it is empty; download or unpack it again")
            raw = stack.enter_context(path.open("rb", buffering=0))
            # HDF5's file lock fails on many shared file systems, and the stamp does its job.
            # It cannot open a scratch file by path, since that has no name.
            file = h5py.File(raw) if source.scratch else h5py.File(path, "r", locking=False)
            contents = layout.Contents(stack.enter_context(file))
        yield contents, raw.fileno()
    with reading():
        _unchanged(source, before)


def _unchanged(source: SourceFile, since: Stamp | None = None) -> Stamp:
    if source.scratch:
        return source.stamp
    now = Stamp.from_status(Path(source.path).stat())
    if not now.same_content(source.stamp) or now != (since or now):
        raise SourceError("it changed after discovery; run again once it has stopped changing")
    return now
