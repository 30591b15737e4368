"""Memory for a batch's images, used again once no tensor in any process refers to it.

Touching fresh pages costs about half as much as decoding into them, and more if they are shared.
"""

import math
import os
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import get_worker_info

from robomind_assets.contract.vectors import Array

# A buffer's first byte says whether another process has it. The rest of the header takes the pixels
# off a 32-byte boundary, on which libjpeg-turbo bypasses the cache and is a tenth slower.
_HEADER = 16
_KEPT = 8


@dataclass
class _Buffer:
    memory: torch.Tensor
    user: "weakref.ref[Array]"
    """The array under every tensor that this process has of it."""


class BufferPool:
    def __init__(self) -> None:
        self._buffers: list[_Buffer] = []
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferPool, ()

    def take(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        if self._pid != os.getpid():  # Forked: the parent's buffers are still the parent's.
            vars(self).update(vars(BufferPool()))
        size = _HEADER + math.prod(shape) * dtype.itemsize
        with self._lock:
            free = (b for b in self._buffers if b.user() is None and not b.memory.numpy()[0])
            reused = next((buffer for buffer in free if len(buffer.memory) == size), None)
            memory = reused.memory if reused else _allocate(size)
            user = memory.numpy()[_HEADER:]
            others = [buffer for buffer in self._buffers if buffer is not reused]
            self._buffers = [_Buffer(memory, weakref.ref(user)), *others][:_KEPT]
        return torch.from_numpy(user).view(dtype).view(shape)

    def lend(self, value: Any) -> Any:
        """If `value` is in a shared buffer of ours, a stand-in that unpickles as it."""
        if isinstance(value, torch.Tensor):
            for memory in (buffer.memory for buffer in self._buffers):
                is_its = memory.data_ptr() + _HEADER == value.data_ptr()
                if is_its and memory.is_shared() and not memory.numpy()[0]:
                    memory.numpy()[0] = 1
                    return _Loan(memory, value)
        return value


def _allocate(size: int) -> torch.Tensor:
    if get_worker_info():
        return torch.empty(0, dtype=torch.uint8).set_(torch.UntypedStorage._new_shared(size))
    # NumPy asks for huge pages, which are quicker to touch than torch's.
    memory = np.zeros(size + 32, np.uint8)
    return torch.from_numpy(memory[-memory.ctypes.data % 32 :][:size])


@dataclass
class _Loan:
    memory: torch.Tensor
    value: torch.Tensor

    def __reduce__(self) -> tuple[Any, ...]:
        return _borrow, (self.memory, self.value.dtype, self.value.shape, self.value.stride())


def _borrow(
    memory: torch.Tensor, dtype: torch.dtype, shape: torch.Size, stride: tuple[int, ...]
) -> torch.Tensor:
    user = memory.numpy()[_HEADER:]
    weakref.finalize(user, _give_back, memory, os.getpid())
    return torch.from_numpy(user).view(dtype).as_strided(shape, stride)


def _give_back(memory: torch.Tensor, borrower: int) -> None:
    if os.getpid() == borrower:  # Not a forked child that drops its copy.
        memory.numpy()[0] = 0
