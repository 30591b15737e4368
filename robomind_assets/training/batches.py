"""Letting a DataLoader batch our images without copying them.

A batch's images are decoded into one buffer, pixel by pixel as JPEG has them. `default_collate`
would copy each into another, transposing it, which takes about as long as decoding it did.
"""

import operator
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from robomind_assets.training.buffers import BufferPool

_INLINE_BYTES = 2**16


class _Plain(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Batch(_Plain):
    """As `default_collate` would make it. A worker sends it on as a plain dict."""

    pool: BufferPool

    def split(self) -> list["Sample"]:
        columns = [_rows(value) for value in self.values()]
        samples = []
        for position, values in enumerate(zip(*columns, strict=True)):
            sample = Sample(zip(self, values, strict=True))
            sample.batch, sample.position, sample.original = self, position, values
            samples.append(sample)
        return samples


class Sample(_Plain):
    """A plain dict to its user, which remembers the batch that its values are slices of."""

    batch: Batch | None = None
    position = 0
    original: tuple[Any, ...] = ()


def _rows(column: torch.Tensor | list[Any]) -> Sequence[Any]:
    if isinstance(column, list):
        return column
    return column.tolist() if column.ndim == 1 else column.unbind()


def _collate(samples: Sequence[Sample], **_: Any) -> dict[str, Any]:
    batch = samples[0].batch or Batch(qpos=[])
    is_whole_and_untouched = len(samples) == len(batch["qpos"]) and all(
        getattr(sample, "batch", None) is batch
        and sample.position == position
        and sample.keys() == batch.keys()
        and all(map(operator.is_, sample.values(), sample.original))
        for position, sample in enumerate(samples)
    )
    if is_whole_and_untouched:
        return batch if get_worker_info() else dict(batch)
    return default_collate([dict(sample) for sample in samples])


def _send(batch: Batch) -> tuple[Any, ...]:
    def packed(value: Any) -> Any:
        is_small = isinstance(value, torch.Tensor) and value.nbytes <= _INLINE_BYTES
        # A user's `collate_fn` may have added a tensor that NumPy cannot hold.
        with suppress(TypeError, RuntimeError):
            return _Inline(value) if is_small else batch.pool.lend(value)
        return value

    return dict, ({name: packed(value) for name, value in batch.items()},)


class _Inline:
    """A small tensor as bytes. torch would hand over a file for it, which takes far longer."""

    def __init__(self, value: torch.Tensor) -> None:
        self._array = value.numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return torch.from_numpy, (self._array,)


# The documented way to extend `default_collate`.
default_collate_fn_map[Sample] = _collate
ForkingPickler.register(Batch, _send)
