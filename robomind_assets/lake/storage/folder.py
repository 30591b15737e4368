"""A store on a local or mounted folder."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import TypeVar

import pyarrow as pa

from robomind_assets.lake.storage import flock
from robomind_assets.lake.storage.hold import Hold

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)
_WRITEBACK_BYTES = 8 * 2**20

Item = TypeVar("Item")
Result = TypeVar("Result")
Buffers = Sequence[bytes | memoryview]


@dataclass(frozen=True)
class FolderStore:
    location: str

    def _file(self, path: str) -> Path:
        return Path(self.location, path)

    def get(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        if size is None:
            return self._file(path).read_bytes()[start:]
        # Training comes here for each image, and a Path costs as much as reading a small one.
        descriptor = os.open(os.path.join(self.location, path), os.O_RDONLY)  # noqa: PTH118
        try:
            return os.pread(descriptor, size, start)
        finally:
            os.close(descriptor)

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(str(self._file(path)))

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return map(read, items)

    def exists(self, path: str) -> bool:
        return self._file(path).exists()

    def is_empty(self, folder: str) -> bool:
        return not self.list(folder)

    def list(self, folder: str, prefix: str = "") -> Sequence[str]:
        try:
            return [n for n in os.listdir(self._file(folder)) if n.startswith(prefix)]  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []

    def stat(self, folder: str) -> dict[str, tuple[int, float]]:
        found = {}
        for name in self.list(folder):
            with suppress(FileNotFoundError):
                if S_ISREG((status := self._file(f"{folder}/{name}").stat()).st_mode):
                    found[name] = status.st_size, status.st_mtime
        return found

    def put(self, path: str, data: bytes) -> None:
        with self._drafted(path, data) as draft:
            draft.replace(self._file(path))

    def put_new(self, path: str, data: bytes) -> bool:
        file = self._file(path)
        if file.exists():
            return False
        with self._drafted(path, data) as draft:
            try:
                os.link(draft, file)  # Unlike a rename, it fails if someone else came first.
            except FileExistsError:
                return False
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                draft.rename(file)
        return True

    @contextmanager
    def _drafted(self, path: str, data: bytes) -> Iterator[Path]:
        folder = self._file(path).parent
        _make_folder(folder)
        # Not beside the target: pypaimon takes every file in `tag/` for a Tag.
        draft = folder.parent / ".robomind-scratch"
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield draft
            _sync_folder(folder)
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def uploading(self) -> Iterator[Callable[[str, Iterable[Buffers]], int]]:
        descriptors: list[int] = []
        folders = set()

        def upload(path: str, batches: Iterable[Buffers]) -> int:
            file = self._file(path)
            if file.parent not in folders:
                _make_folder(file.parent)
                folders.add(file.parent)
            descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            stack.callback(os.close, descriptor)
            descriptors.append(descriptor)
            return _stream(descriptor, batches)

        with ExitStack() as stack:
            yield upload
            # Only now, so that the disk has worked on one file while the next was made.
            for descriptor in descriptors:
                os.fsync(descriptor)
                if os.fstat(descriptor).st_size >= _WRITEBACK_BYTES:
                    _release_pages(descriptor)
            for folder in folders:
                _sync_folder(folder)

    def abort_uploads(self, folder: str, name_prefix: str) -> None:
        """An unfinished upload is a file like any other."""

    def delete_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.delete(path)

    def delete(self, path: str) -> None:
        file = self._file(path)
        if file.is_dir():
            try:
                shutil.rmtree(file)
            except OSError as error:  # It names only the last part of the path.
                raise OSError(error.errno, error.strerror, str(file)) from error
        else:
            file.unlink(missing_ok=True)

    def as_sole_writer(self) -> AbstractContextManager[None]:
        return nullcontext()

    def locked(
        self, path: str, owner: str, on_wait: Callable[[str], None]
    ) -> AbstractContextManager[Hold]:
        _make_folder(self._file(path).parent)
        return flock.locked(self._file(path), owner, on_wait)

    def is_locked(self, path: str) -> bool:
        return flock.is_locked(self._file(path))


def _stream(descriptor: int, batches: Iterable[Buffers]) -> int:
    size = flushed = 0
    for batch in batches:
        length = sum(map(len, batch))
        written = os.writev(descriptor, batch)
        while written < length:
            written += os.write(descriptor, b"".join(batch)[written:])
        size += length
        if size - flushed >= _WRITEBACK_BYTES:
            _release_pages(descriptor)
            flushed = size
    return size


def _release_pages(descriptor: int) -> None:
    """Start writing a file out without waiting, and free the pages that already are.

    Terabytes would otherwise push all else out of the page cache, and fresh pages are slow.
    """
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)
