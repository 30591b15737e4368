"""Arrays that a DataLoader's processes share, outside /dev/shm.

torch shares memory through /dev/shm, of which Docker gives 64 MB. An anonymous file has no limit.
"""

import mmap
import os
import tempfile
import weakref
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from robomind_assets.contract.vectors import Array


class SharedArray:
    """`multiprocessing` sends it as a handle to the same memory. Any other pickle is a copy.

    Given an array, it moves that to shared memory only when first sent, since a forked process can
    read it where it is. One that several processes write to must come from `zeros`.
    """

    def __init__(self, array: Array, descriptor: int | None = None) -> None:
        self.array, self._descriptor = array, descriptor
        if descriptor is not None:
            weakref.finalize(self, os.close, descriptor)

    @classmethod
    def zeros(cls, count: int, dtype: DTypeLike = np.int64) -> "SharedArray":
        descriptor = _anonymous_file(count * np.dtype(dtype).itemsize)
        return cls(_mapped(descriptor, (count,), dtype), descriptor)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return (SharedArray if self._descriptor is None else _shared_copy), (self.array,)

    def _share(self) -> int:
        if self._descriptor is None:
            descriptor = _anonymous_file(self.array.nbytes)
            weakref.finalize(self, os.close, descriptor)
            moved = _mapped(descriptor, self.array.shape, self.array.dtype)
            moved[...] = self.array
            self.array, self._descriptor = moved, descriptor
        return self._descriptor

    def _send(self) -> tuple[Any, ...]:
        return _receive, (DupFd(self._share()), self.array.shape, self.array.dtype)


def _anonymous_file(size: int) -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("robomind")
    else:  # A Python that was built for an old glibc.
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, max(1, size))  # An empty file cannot be mapped.
    return descriptor


def _mapped(descriptor: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return np.ndarray(shape, dtype, mmap.mmap(descriptor, 0))


def _shared_copy(array: Array) -> SharedArray:
    shared = SharedArray(array)
    shared._share()
    return shared


def _receive(handle: Any, shape: tuple[int, ...], dtype: DTypeLike) -> SharedArray:
    descriptor = handle.detach()
    return SharedArray(_mapped(descriptor, shape, dtype), descriptor)


ForkingPickler.register(SharedArray, SharedArray._send)
