"""What is asked of a source file's path, whether that is on this machine or in a bucket."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from robomind_assets.contract.paths import archive_of
from robomind_assets.contract.stamp import MISSING, Stamp
from robomind_assets.errors import MachineError, RobomindError
from robomind_assets.source import objects


def stamp_of(path: str) -> Stamp:
    """A member's is not known without reading its archive."""
    if archive_of(path):
        return MISSING
    return objects.stamp_of(path) if objects.is_object(path) else Stamp.of(path)


def is_gone(path: str) -> bool:
    """What is merely out of reach is not. A member is there as long as its archive is."""
    path = archive_of(path) or path
    try:
        if objects.is_object(path):
            return objects.is_gone(path)
        Path(path).lstat()
    except (OSError, ImportError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def beside(path: str) -> dict[str, Stamp]:
    """Everything in its folder."""
    folder = path.rpartition("/")[0]
    if objects.is_object(path):
        return dict(objects.listing(folder, is_deep=False))
    return {f"{folder}/{n}": Stamp.of(f"{folder}/{n}") for n in os.listdir(folder or "/")}  # noqa: PTH208


def blocks(path: str, size: int) -> Iterator[bytes]:
    """All its bytes, at most `size` at a time."""
    if objects.is_object(path):
        for block in objects.blocks(path):
            yield from (block[at : at + size] for at in range(0, len(block), size))
    else:
        with Path(path).open("rb", buffering=0) as file:
            while block := file.read(size):
                yield block


def open_binary(path: str, size: int) -> BinaryIO:
    if objects.is_object(path):
        return cast(BinaryIO, objects.ObjectFile(path, size))
    return Path(path).open("rb", buffering=0)


@contextmanager
def as_machine_error(failure: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except RobomindError:
        raise
    except OSError as error:
        raise MachineError(f"{failure} ({error.strerror}); {remedy}") from error


def using_scratch() -> AbstractContextManager[None]:
    return as_machine_error(
        "it cannot be copied to the temporary folder", "make room there, or set TMPDIR"
    )
