"""Writing a file so that it is whole or absent, whenever the process or the machine stops."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from robomind_assets.errors import MachineError


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which then becomes `path`."""
    # A killed run's workers may still be writing the same file.
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise MachineError(
            f"Cannot write {path}: {os.strerror(error.errno or errno.EIO)}. "
            f"{'Free some space' if is_full else 'Check the folder'}, and run the same command."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with drafting(path) as draft:
        draft.write_text(text, encoding="utf-8")


def name_after(content: object) -> str:
    """For a work file, which then is never taken for one with other content."""
    return xxhash.xxh3_128_hexdigest(repr(content).encode())
