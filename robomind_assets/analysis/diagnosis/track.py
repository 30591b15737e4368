"""Some frames of an episode, ready to be measured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.layout import Layout
from robomind_assets.contract.vectors import Array

STILL = 2e-3
"""A range that sensor noise can fill, in source units."""
_NOISE_STEPS = 8
NO_ROWS = np.zeros(0, int)

Range = tuple[int, int]
"""Half open, in `frame_index`."""


class Place(NamedTuple):
    frames: list[Range]
    rows: Array


class Reading(NamedTuple):
    value: float
    locate: Callable[[], Place]
    """Left for later, since few readings are ever shown."""


@dataclass(frozen=True, eq=False)
class Track:
    layout: Layout
    frames: Array
    values: Array
    """(the layout's rows, frames), as NumPy reduces along a short last axis slowly."""

    @classmethod
    def of(cls, episode: EpisodeArrays, layout: Layout) -> "Track":
        values = np.empty((len(layout.names), len(episode.actions)))
        values[: layout.action_width] = episode.actions.T
        values[layout.action_width :] = episode.state.T
        return cls(layout, episode.frame_indices, values)

    def __len__(self) -> int:
        return len(self.frames)

    def only(self, is_kept: Array) -> "Track":
        if is_kept.all():
            return self
        return Track(self.layout, self.frames[is_kept], self.values.compress(is_kept, axis=1))

    def between(self, start: int, stop: int) -> "Track":
        return Track(self.layout, self.frames[start:stop], self.values[:, start:stop])

    @cached_property
    def is_finite(self) -> Array:
        return np.logical_and.reduce(np.isfinite(self.values))

    @cached_property
    def is_step(self) -> Array:
        """A difference across a frame that is left out is no movement of the robot's."""
        return self.frames[1:] - self.frames[:-1] == 1

    @cached_property
    def reach(self) -> Array:
        return np.ptp(self.values, axis=1)

    @cached_property
    def travel(self) -> Array:
        """The reach without a spike or two."""
        spared, ordered = min(2, (len(self) - 1) // 8), np.sort(self.values)
        return ordered[:, -1 - spared] - ordered[:, spared]

    @cached_property
    def step_sizes(self) -> Array:
        steps = self.values[:, 1:] - self.values[:, :-1]
        return np.abs(steps, out=steps)

    @cached_property
    def rests(self) -> Array:
        """The rows that get nowhere: noise fills its range in a few steps."""
        mean_step = self.step_sizes.sum(axis=1) / len(self)
        return self.reach <= np.maximum(STILL, _NOISE_STEPS * mean_step)

    @cached_property
    def span(self) -> Array:
        """For each row, the longest reach of its kind."""
        return np.maximum.reduce(self.layout.is_same_kind * self.reach, axis=1)

    @cached_property
    def moves(self) -> Array:
        """The rows that are in use, and do not just tremble."""
        return self.travel >= np.maximum(0.1 * self.span, 10 * STILL)

    @property
    def extent(self) -> list[Range]:
        return extent(self.frames)


def extent(frames: Array) -> list[Range]:
    return [(int(frames[0]), int(frames[-1]) + 1)] if len(frames) else []


def as_ranges(frames: Array) -> list[Range]:
    """Each run of consecutive frame numbers."""
    frames = np.unique(frames)
    return [
        r for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1) for r in extent(run)
    ]
