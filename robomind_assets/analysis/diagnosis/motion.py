"""How smoothly the action moves, and how closely the state follows it."""

import math

import numpy as np

from robomind_assets.analysis.diagnosis.track import Place, Reading, Track, as_ranges, extent
from robomind_assets.contract.vectors import Array

_SPIKE_FACTOR = 10
_SPIKE_FLOOR = 0.005


class _Difference:
    """Of the action's joints, to some order. Each takes in one frame more than its order."""

    def __init__(
        self, track: Track, order: int, values: Array, is_step: Array, span: float
    ) -> None:
        self._span = span
        self._track, self._order, self._values, self._is_step = track, order, values, is_step
        self.norms = np.sqrt(np.einsum("ij,ij->j", values, values))[is_step]

    def place(self, is_chosen: Array) -> Place:
        """The frames beside these differences' middles, and the joints that make them."""
        at = np.flatnonzero(self._is_step)[is_chosen]
        middles = np.append(at + self._order // 2, at + (self._order + 1) // 2)
        culprits = np.abs(self._values[:, at]).argmax(axis=0)[np.argsort(-self.norms[is_chosen])]
        return Place(as_ranges(self._track.frames[middles]), self._track.layout.kinds[0][culprits])

    def peaks(self) -> Place:
        """The highest, and every spike. A step in position makes two in a row, of one height."""
        is_near = np.abs(np.arange(len(self.norms)) - self.norms.argmax()) <= 1
        return self.place(is_near & (self.norms >= self.norms.max() / 2) | self._is_high())

    def _is_high(self) -> Array:
        at = len(self.norms) * 3 // 4
        limit = max(_SPIKE_FACTOR * np.partition(self.norms, at)[at], _SPIKE_FLOOR * self._span)
        return self.norms > limit

    def spikes(self) -> Reading:
        """Runs of values far above the episode's usual ones."""
        is_high = self._is_high()
        count = int(is_high[0]) + np.count_nonzero(is_high[1:] > is_high[:-1])
        return Reading(float(count), lambda: self.place(is_high))


def smoothness(track: Track) -> dict[str, Reading]:
    values, is_step, differences = track.values[track.layout.kinds[0]], track.is_step, []
    span = np.ptp(values, axis=1).max()
    for order in (1, 2, 3):
        values = values[:, 1:] - values[:, :-1]
        differences.append(_Difference(track, order, values, is_step, span))
        is_step = is_step[1:] & is_step[:-1]
    speed, acceleration, jerk = differences
    if not len(jerk.norms):
        return {}
    found = {
        "jerk_spikes": jerk.spikes(),
        "velocity_jumps": acceleration.spikes(),
        "largest_jump": Reading(acceleration.norms.max(), acceleration.peaks),
    }
    if jerk.norms.any():
        cost = len(speed.norms) ** 3 / speed.norms.max() ** 2 * (jerk.norms @ jerk.norms)
        found["ldlj"] = Reading(-math.log(cost), lambda: Place(track.extent, jerk.peaks().rows))
    return found


def tracking(track: Track) -> dict[str, Reading]:
    commands = track.layout.commands
    if not len(commands):
        return {}
    errors = track.values[commands] - track.values[track.layout.partners[commands]]
    squares = np.einsum("ij,ij->i", errors, errors)

    def locate() -> Place:
        worst = np.abs(errors[at := squares.argmax()])
        return Place(extent(track.frames[worst >= worst.max() / 2]), commands[[at]])

    return {"tracking_error": Reading(math.sqrt(squares.sum() / errors.size), locate)}
