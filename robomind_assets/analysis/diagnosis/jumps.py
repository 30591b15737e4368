"""Steps that no joint or gripper could have made, in the action or in the state."""

from collections.abc import Collection

import numpy as np

from robomind_assets.analysis.diagnosis.track import (
    NO_ROWS,
    STILL,
    Place,
    Reading,
    Track,
    as_ranges,
)
from robomind_assets.contract.vectors import Array

_JOINT_SHARE, _GRIPPER_SHARE = 0.1, 0.5
WILD_STROKES = 3
_SHORT, _FEWEST = 30, 12
"""In fewer frames a whole move can take one step, and in fewer still so can its way back."""
_FACTOR = 4
_AROUND = np.arange(-7, 8)
_SPARED = 4
"""The largest steps around, which may be jumps too, do not set the pace."""


def jumps(track: Track, stepping: Collection[int] = ()) -> Reading:
    """Rows that are known for `stepping` count only with a spike, which comes straight back."""
    rows, at, is_spike = _abrupt_steps(track)
    if len(rows):
        layout = track.layout
        is_lasting_jump = ~layout.is_gripper & (len(track) >= _SHORT)
        # A gripper may snap, but no further than it opens. A wide stroke shows on both sides.
        stroke = np.where(layout.usual_span > 10 * STILL, layout.usual_span, np.inf)
        is_wild = track.reach > WILD_STROKES * stroke
        is_lasting_jump |= is_wild & ~is_wild[layout.partners]
        is_lasting_jump[list(stepping)] = False
        is_jump = is_spike | is_lasting_jump[rows]
        rows, at = rows[is_jump], at[is_jump]

    def locate() -> Place:
        return Place(
            as_ranges(track.frames[np.append(at, at + 1)]), rows[np.argsort(at, kind="stable")]
        )

    return Reading(len(set(at.tolist()) - set((at + 1).tolist())), locate)


def _abrupt_steps(track: Track) -> tuple[Array, Array, Array]:
    """Their rows, their places, and whether each is undone within two frames."""
    layout, count = track.layout, len(track) - 1
    least = np.where(layout.is_gripper, _GRIPPER_SHARE, _JOINT_SHARE) * layout.usual_span
    is_large = track.step_sizes > np.maximum(least, 10 * STILL)[:, None]
    # An action that the state does not follow may be a velocity, which is free to jump.
    is_large[np.flatnonzero(~layout.is_paired[: layout.action_width])] = False
    if len(track) < _FEWEST or not is_large.any():
        return NO_ROWS, NO_ROWS, NO_ROWS
    rows, at = np.divmod(np.flatnonzero(is_large), count)
    rows, at = rows[track.is_step[at]], at[track.is_step[at]]

    def steps(places: Array) -> Array:
        return track.values[rows[:, None], places + 1] - track.values[rows[:, None], places]

    # Each as a share of the step in the middle, which is negative if it goes the other way.
    places = at[:, None] + _AROUND
    inside = places.clip(0, count - 1)
    shares = np.where(places == inside, steps(inside) / steps(at[:, None]), 0)
    is_abrupt = np.sort(np.abs(shares))[:, -1 - _SPARED] < 1 / _FACTOR
    is_abrupt &= shares[:, np.abs(_AROUND) == 1].max(axis=1) < 1 / _FACTOR
    is_spike = shares[:, np.abs(_AROUND) <= 2].min(axis=1) < -0.5
    return rows[is_abrupt], at[is_abrupt], is_spike[is_abrupt]
