"""Memory for images. A worker's is shared, and used again once no process refers to it.

Fresh shared pages cost a worker about as much as decoding into them. Fresh private ones are cheap.
"""

import math
import os
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch.utils.data import get_worker_info

from robomind_assets.contract.vectors import Array
from robomind_assets.training.sharing import SharedArray

# A shared buffer's first byte says whether another process has it. The rest of the header takes the
# pixels off a 32-byte boundary, on which libjpeg-turbo bypasses the cache and is a tenth slower.
_HEADER = 16
_KEPT = 8


def private_buffer(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    # NumPy asks for huge pages, which are quicker to touch than torch's.
    memory = np.empty(size + 32, np.uint8)
    return memory[(_HEADER - memory.ctypes.data) % 32 :][:size].view(dtype).reshape(shape)


def batch_buffer(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return _pool.take(shape, dtype) if get_worker_info() else private_buffer(shape, dtype)


def lend(tensor: torch.Tensor) -> Any:
    """If `tensor` starts a shared buffer, a stand-in that unpickles as it. Otherwise itself."""
    for memory in (buffer.memory for buffer in _pool.buffers):
        if memory.array.ctypes.data + _HEADER == tensor.data_ptr() and not memory.array[0]:
            memory.array[0] = 1
            return _Loan(memory, tensor)
    return tensor


@dataclass
class _Buffer:
    memory: SharedArray
    user: "weakref.ref[Array]"
    """The array under every view that this process has of it."""


class _Pool:
    def __init__(self) -> None:
        self.buffers: list[_Buffer] = []
        self._lock = threading.Lock()

    def take(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = _HEADER + math.prod(shape) * np.dtype(dtype).itemsize
        with self._lock:
            free = (b for b in self.buffers if b.user() is None and not b.memory.array[0])
            reused = next((buffer for buffer in free if len(buffer.memory.array) == size), None)
            memory = reused.memory if reused else SharedArray.zeros(size, np.uint8)
            user = _pixels(memory.array)
            others = [buffer for buffer in self.buffers if buffer is not reused]
            self.buffers = [_Buffer(memory, weakref.ref(user)), *others][:_KEPT]
        return user.view(dtype).reshape(shape)


def _pixels(memory: Array) -> Array:
    # Not a slice: NumPy would base the views of that on `memory`, and let the slice die.
    return np.frombuffer(memory.data, np.uint8, offset=_HEADER)


@dataclass
class _Loan:
    memory: SharedArray
    value: torch.Tensor

    def __reduce__(self) -> tuple[Any, ...]:
        return _borrow, (self.memory, self.value.dtype, self.value.shape, self.value.stride())


def _borrow(
    memory: SharedArray, dtype: torch.dtype, shape: torch.Size, stride: tuple[int, ...]
) -> torch.Tensor:
    user = _pixels(memory.array)
    weakref.finalize(user, _give_back, memory.array, _pool)
    return torch.from_numpy(user).view(dtype).as_strided(shape, stride)


def _give_back(memory: Array, pool_when_borrowed: _Pool) -> None:
    if _pool is pool_when_borrowed:
        memory[0] = 0


def _forget_buffers() -> None:
    """After a fork both sides have every buffer, and neither can tell when the other is done."""
    global _pool
    _pool = _Pool()


_pool = _Pool()
os.register_at_fork(before=_forget_buffers)
