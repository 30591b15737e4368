"""Opening an HDF5 file, and telling its faults from the machine's."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import h5py

from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import MachineError, RobomindError, SourceError
from robomind_assets.source import layout, objects
from robomind_assets.source.files import SourceFile
from robomind_assets.source.objects import is_object
from robomind_assets.source.places import open_binary, using_scratch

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
def open_file(
    source: SourceFile, reads_all: bool = False
) -> Iterator[tuple[layout.Contents, int | None]]:
    """With a descriptor, if it is local. Leaving the block fails if it changed under the reader."""
    if obstacle := source.obstacle():
        raise MachineError(obstacle)
    if source.refusal:
        raise SourceError(source.refusal)
    if source.stamp.size > layout.MAX_FILE_BYTES:
        raise SourceError(
            f"it has {source.stamp.size:,} bytes, over the limit of {layout.MAX_FILE_BYTES:,}; "
            "split it"
        )
    with ExitStack() as stack:
        with reading():
            before = _unchanged(source)
            raw, descriptor = _open_bytes(source, reads_all, stack)
            # HDF5's file lock fails on many shared file systems, and the stamp does its job.
            is_named = not (source.scratch or is_object(source.path))
            file = h5py.File(source.path, "r", locking=False) if is_named else h5py.File(raw, "r")
            contents = layout.Contents(stack.enter_context(file))
        yield contents, descriptor
    with reading():
        _unchanged(source, before)


def _open_bytes(
    source: SourceFile, reads_all: bool, stack: ExitStack
) -> tuple[IO[bytes], int | None]:
    path = source.scratch or source.path
    if not is_object(path) and Path(path).is_dir():
        next(Path(path).iterdir(), None)
        raise MachineError("it is a folder that could not be listed; run again")
    if source.stamp.size == 0 or not (is_object(path) or Path(path).is_file()):
        raise SourceError("it is empty; download or unpack it again")
    if not (is_object(path) and reads_all):
        raw = stack.enter_context(open_binary(path, source.stamp.size))
        return raw, None if is_object(path) else raw.fileno()
    # Its cameras may be interleaved, so reading it in place could fetch each byte several times.
    with using_scratch():
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copy.writelines(objects.blocks(path))
        copy.flush()
    return copy, copy.fileno()


def _unchanged(source: SourceFile, since: Stamp | None = None) -> Stamp:
    if source.scratch:
        return source.stamp
    path = source.path
    now = objects.stamp_of(path) if is_object(path) else Stamp.from_status(Path(path).stat())
    if not now.same_content(source.stamp) or now != (since or now):
        raise SourceError("it changed after discovery; run again once it has stopped changing")
    return now
