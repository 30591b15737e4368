"""LeRobot's statistics, over every value and every pixel."""

import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from robomind_assets.contract.vectors import Array

_LEVELS = {"min": 0, "max": 1, "q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SHARES = np.array(list(_LEVELS.values()))

Statistics = dict[str, list[object]]


def of_values(values: Array) -> Statistics:
    """`values` is (frames, width)."""
    components = np.sort(values.T.astype(np.float64, order="C"))
    below, above, weight = _ranks(len(values))
    ranked = components[:, below] + weight * (components[:, above] - components[:, below])
    return _named(ranked.T, components.mean(axis=1), components.std(axis=1), len(values))


def of_pixels(histogram: Array, frames: int) -> Statistics:
    """Each channel's, from 0 to 1, in the shape that an image is normalized with."""
    counts, levels = histogram.reshape(3, 256), np.arange(256) / 255
    total = counts[0].sum()
    mean = counts @ levels / total
    std = np.sqrt((counts * (levels - mean[:, None]) ** 2).sum(axis=1) / total)
    *ranks, weight = _ranks(total)
    low, high = ((counts.cumsum(axis=1) <= at[:, None, None]).sum(axis=2) / 255 for at in ranks)
    ranked = low + weight[:, None] * (high - low)
    return _named(ranked[..., None, None], mean[:, None, None], std[:, None, None], frames)


def _ranks(count: int) -> tuple[Array, Array, Array]:
    """The two sorted values that each quantile lies between, and the upper one's weight."""
    places = _SHARES * (count - 1)
    return np.floor(places).astype(int), np.ceil(places).astype(int), places % 1


def _named(ranked: Array, mean: Array, std: Array, count: int) -> Statistics:
    moments = {"mean": mean.tolist(), "std": std.tolist(), "count": [count]}
    return dict(zip(_LEVELS, ranked.tolist(), strict=True)) | moments


class Spool(AbstractContextManager["Spool"]):
    """A feature's values on disk, since exact quantiles need all of them, a component at a time."""

    def __init__(self, folder: Path, frames: int) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._frames, self._added = frames, 0

    def add(self, values: Array) -> None:
        self._dtype, self._width = values.dtype, values.shape[1]
        for at, component in enumerate(values.T):
            self._file.seek((at * self._frames + self._added) * values.itemsize)
            self._file.write(component.tobytes())
        self._added += len(values)

    def statistics(self) -> Statistics:
        self._file.seek(0)
        read = (self._file.read(self._frames * self._dtype.itemsize) for _ in range(self._width))
        parts = [of_values(np.frombuffer(data, self._dtype)[:, None]) for data in read]
        joined = {name: [part[name][0] for part in parts] for name in parts[0]}
        return joined | {"count": [self._frames]}

    def __exit__(self, *_: object) -> None:
        self._file.close()
