"""Writing files so that they are on disk, and whole or absent, whatever happens next."""

import io
import os
from pathlib import Path
from typing import BinaryIO


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


class _SyncedFile(io.FileIO):
    def close(self) -> None:
        if not self.closed:
            try:
                os.fsync(self.fileno())
                sync_folder(Path(str(self.name)).parent)
            finally:
                super().close()


def create_synced(path: Path) -> BinaryIO:
    """A new file that is on disk once it is closed."""
    make_folder(path.parent)
    return io.BufferedWriter(_SyncedFile(path, "w"))


def write_whole(path: Path, text: str, scratch: Path) -> None:
    """Create or replace `path` in one step, by way of `scratch` on the same file system."""
    make_folder(path.parent)
    with scratch.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(path)
    sync_folder(path.parent)


def write_new(path: Path, text: str, scratch: Path) -> bool:
    """Like `write_whole`, but leaves an existing file alone and returns False."""
    if path.exists():
        return False
    write_whole(path, text, scratch)
    return True
