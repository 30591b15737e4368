"""Ranges of a file without a copy, where the kernel can also say that it could not read them."""

import mmap
import os
from collections import deque
from contextlib import suppress

_POPULATE_READ = 22  # Linux 5.14. Python has no name for it.
_WINDOW = 4 * 2**20
_AHEAD = 4 * _WINDOW


class MappedFile:
    """Touching a page that cannot be read would kill the process, so each is asked for first."""

    def __init__(self, descriptor: int, size: int) -> None:
        self._descriptor, self._size = descriptor, size
        self._windows: deque[int] = deque()
        self._map: mmap.mmap | None = None
        with suppress(OSError, ValueError):  # An older kernel, or a file system without mmap.
            mapped = mmap.mmap(descriptor, size, prot=mmap.PROT_READ)
            mapped.madvise(_POPULATE_READ, 0, 1)
            self._map, self._view = mapped, memoryview(mapped)

    def read(self, offset: int, size: int) -> bytes | memoryview:
        """Fewer bytes than asked for if the file has shrunk."""
        if self._map is not None:
            for window in range(offset // _WINDOW, (offset + size - 1) // _WINDOW + 1):
                if window not in self._windows and not self._load(self._map, window):
                    break
            else:
                return self._view[offset : offset + size]
        return os.pread(self._descriptor, size, offset)

    def _load(self, mapped: mmap.mmap, window: int) -> bool:
        start = window * _WINDOW
        if window - 1 in self._windows:
            os.posix_fadvise(self._descriptor, start, _AHEAD, os.POSIX_FADV_WILLNEED)
        try:
            mapped.madvise(_POPULATE_READ, start, _WINDOW)
        except OSError:
            return False
        self._windows.append(window)
        if len(self._windows) > 2:
            mapped.madvise(mmap.MADV_DONTNEED, self._windows.popleft() * _WINDOW, _WINDOW)
        return True
