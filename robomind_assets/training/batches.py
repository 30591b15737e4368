"""Letting a DataLoader batch our images without copying them.

A batch's images are decoded into one buffer, pixel by pixel as JPEG has them. `default_collate`
would copy each into another, transposing it, which takes about as long as decoding it did.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map


class Sample(dict[str, Any]):
    """A plain dict to its user, which remembers the batch that its values are slices of."""

    batch: dict[str, Any] | None = None
    position = 0
    original: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def split_batch(batch: dict[str, Any]) -> list[Sample]:
    """`batch` is as `default_collate` would make it: a tensor of ints becomes ints."""
    columns = [
        value.tolist() if isinstance(value, torch.Tensor) and value.ndim == 1 else list(value)
        for value in batch.values()
    ]
    samples = []
    for position, values in enumerate(zip(*columns, strict=True)):
        sample = Sample(zip(batch, values, strict=True))
        sample.batch, sample.position, sample.original = batch, position, values
        samples.append(sample)
    return samples


def _collate(samples: Sequence[Sample], **_: Any) -> dict[str, Any]:
    batch = samples[0].batch

    def is_in_place(position: int, sample: Sample) -> bool:
        return (
            getattr(sample, "batch", None) is batch
            and sample.position == position
            and list(sample) == list(batch or ())
            and all(a is b for a, b in zip(sample.values(), sample.original, strict=True))
        )

    is_whole = batch is not None and len(samples) == len(batch["qpos"])
    if batch and is_whole and all(is_in_place(*pair) for pair in enumerate(samples)):
        return dict(batch)
    return default_collate([dict(sample) for sample in samples])


# The documented way to extend `default_collate`.
default_collate_fn_map[Sample] = _collate


def new_buffer(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """In a worker it is shared memory, where the batch would be copied to anyway."""
    size = math.prod(shape) * dtype.itemsize
    if get_worker_info():
        storage = torch.UntypedStorage._new_shared(size)
        return torch.empty(0, dtype=dtype).set_(storage).view(*shape)
    # NumPy asks for huge pages, which are much quicker to touch for the first time.
    return torch.from_numpy(np.empty(size, np.uint8)).view(dtype).view(*shape)
