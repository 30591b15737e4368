"""Letting a DataLoader batch our samples without copying them.

They are loaded as a batch to begin with. `default_collate` would copy each image again, and in a
worker transpose it into fresh shared memory, which takes longer than decoding it did.
"""

from collections import UserDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from robomind_assets.training.buffers import lend

Columns = dict[str, Any]
"""A batch, as `default_collate` would make it."""
_INLINE_BYTES = 2**16


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    def rows(column: torch.Tensor | list[Any]) -> Sequence[Any]:
        if isinstance(column, list):
            return column
        return column.tolist() if column.ndim == 1 else column.unbind()

    values = zip(*map(rows, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]


def samples_of(load: Callable[[], Columns], count: int) -> list["Sample"]:
    source = _Source(load, count)
    samples = [Sample.__new__(Sample) for _ in range(count)]
    for position, sample in enumerate(samples):
        sample.place = (source, position)
    return samples


class _Source:
    """Gives what it loaded to the first who asks, and loads again for any other."""

    def __init__(self, load: Callable[[], Columns], count: int) -> None:
        self._load, self.count = load, count
        self._unclaimed = [load()]  # Now, so that an error is raised where a DataLoader expects it.
        self.is_split = False

    def claim(self) -> Columns:
        return self._unclaimed.pop() if self._unclaimed else self._load()

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        self.is_split = True
        return rows_of(self.claim())


class Sample(UserDict[str, Any]):
    """What a `collate_fn` is given. Unlike a dict, it knows whether anyone has looked into it."""

    place: tuple[_Source, int] | None = None

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        assert self.place
        source, position = self.place
        return source.rows[position]

    def __copy__(self) -> "Sample":
        return Sample(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)


def _collate(samples: Sequence[Sample], **_: Any) -> Columns:
    places = [getattr(sample, "place", None) for sample in samples]
    source = places[0] and places[0][0]
    if source and not source.is_split and places == [(source, at) for at in range(source.count)]:
        return _WorkerBatch(source.claim()) if get_worker_info() else source.claim()
    return default_collate([dict(sample) for sample in samples])


class _WorkerBatch(dict[str, Any]):
    """Arrives as a plain dict."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _send(batch: _WorkerBatch) -> tuple[Any, ...]:
    def packed(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            # A user's `collate_fn` may have added a tensor that NumPy cannot hold.
            with suppress(TypeError, RuntimeError):
                return _Inline(value) if value.nbytes <= _INLINE_BYTES else lend(value)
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
ForkingPickler.register(_WorkerBatch, _send)
