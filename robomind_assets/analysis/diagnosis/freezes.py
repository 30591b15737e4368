"""Where one side of an arm or a gripper stands still, although the other side moves."""

from collections.abc import Collection, Iterator

import numpy as np

from robomind_assets.analysis.diagnosis.jumps import WILD_STROKES
from robomind_assets.analysis.diagnosis.track import STILL, Place, Reading, Track, as_ranges
from robomind_assets.contract.vectors import Array

_FRAMES = 10
_CALM_SHARE, _FAR_SHARE, _NOISE_SHARE = 0.005, 0.05, 0.1
_CREEP_SHARE = 0.2
_STROKE_SHARE = 0.75
"""An object that a gripper holds blocks a part of its stroke, but hardly this much."""


def frozen(track: Track, dead: Collection[int], lag: int) -> Reading:
    """Apart from rows that are known to be `dead`, and from waiting for a known `lag`."""
    is_frozen = stuck(track)
    is_excused = is_frozen.copy()
    is_frozen[list(dead)], is_excused[list(dead)] = False, True
    is_throughout, is_held = is_frozen.any(), np.zeros(len(track), bool)
    for rows, start, stop in _left_behind(track, is_excused, _FRAMES + lag):
        is_held[start:stop] = is_frozen[rows] = True
    if is_throughout:
        return Reading(len(track), lambda: Place(track.extent, np.flatnonzero(is_frozen)))
    frames = track.frames[is_held]
    return Reading(len(frames), lambda: Place(as_ranges(frames), np.flatnonzero(is_frozen)))


def stuck(track: Track) -> Array:
    """The rows that show only noise in all of the track, while their partner is in use."""
    layout, partners = track.layout, track.layout.partners
    # The two sides of a gripper differ in scale.
    noise = np.maximum(_FAR_SHARE * layout.usual_span, 5 * STILL)
    noise = np.where(layout.is_gripper, noise, _NOISE_SHARE * track.reach[partners])
    least = np.maximum(layout.is_gripper * _STROKE_SHARE * layout.usual_span, 10 * STILL)
    is_stuck = (track.reach <= noise) & (track.reach >= least)[partners] & layout.is_paired
    if is_stuck.any():
        is_stuck &= track.rests & (track.moves & (track.travel >= least))[partners]
    return is_stuck


def _left_behind(
    track: Track, is_excused: Array, patience: int
) -> Iterator[tuple[Array, int, int]]:
    """A limb's rows, and a stretch in which they are calm while their partners go elsewhere."""
    layout = track.layout
    span = np.minimum(track.span, layout.usual_span)
    far = np.where(layout.is_gripper, _STROKE_SHARE * layout.usual_span, _FAR_SHARE * span)
    far = np.maximum(far, 10 * STILL)[layout.partners]
    suspects = np.flatnonzero((track.reach[layout.partners] > far) & ~is_excused)
    noise, is_taken = np.maximum(_CALM_SHARE * span, STILL), np.zeros(len(track), bool)
    for at, first, after in _calm_stretches(track, suspects, noise, far):
        limb, stretch = layout.limbs[at], slice(first, after)
        rows, is_arm = limb[~is_excused[limb]], not layout.is_gripper[limb[0]]
        # A frozen arm takes its gripper with it, and then that tells nothing more.
        if not is_arm and is_taken[stretch].any():
            continue
        if _frames_away(track, rows, stretch, far[rows]) >= patience:
            start, stop = _steady_part(track.values[rows, stretch])
            is_taken[stretch] |= is_arm
            # The first of those frames is the last good one.
            yield rows, first + start + bool(first + start), first + stop


def _calm_stretches(track: Track, rows: Array, noise: Array, far: Array) -> list[tuple[int, ...]]:
    """Limb, start and stop, wherever a limb gets nowhere while a partner of `rows` goes far."""
    layout, length = track.layout, len(track)
    if length <= _FRAMES:
        return []
    members = layout.limb_members
    limbs, at = np.nonzero(members[:, rows])
    rows = rows[at]
    drifts = track.values[:, _FRAMES:] - track.values[:, :-_FRAMES]
    is_adrift = np.abs(drifts, out=drifts) > noise[:, None]
    # All the rows as one line, so that there is no loop over them or their stretches.
    is_calm = np.zeros((len(rows), length), bool)
    is_calm[:, :-_FRAMES] = (members @ is_adrift.astype(np.float32) == 0)[limbs]
    if not len(edges := np.flatnonzero(np.diff(is_calm.ravel(), prepend=False))):
        return []
    edges[1::2] += _FRAMES
    others = np.append(track.values[layout.partners[rows]], 0)
    low, high = (extreme.reduceat(others, edges)[::2] for extreme in (np.minimum, np.maximum))
    lines, starts = np.divmod(edges[::2], length)
    found = np.column_stack([limbs[lines], starts, edges[1::2] - lines * length])
    return sorted(set(map(tuple, found[high - low > far[rows[lines]]].tolist())))


def _frames_away(track: Track, rows: Array, stretch: slice, far: Array) -> int:
    layout = track.layout
    other = track.values[layout.partners[rows], stretch]
    distances = np.abs(other - other[:, :1])
    if not (is_away := distances > far[:, None]).any():
        return 0
    own = track.values[rows, stretch]
    creep = np.ptp(own, axis=1)[:, None]
    if layout.is_gripper[rows[0]]:
        is_away &= creep < _CREEP_SHARE * layout.usual_span[rows, None]
        # A wild value is no stroke that it could have followed.
        is_away &= distances < WILD_STROKES * layout.usual_span[layout.partners[rows], None]
    else:
        is_away &= creep < _CREEP_SHARE * distances
    if rows[0] < layout.action_width:  # A state that closes in on a held target is in order.
        gaps = np.abs(other - own)
        is_away &= gaps > gaps[:, :1] + far[:, None]
    return int(is_away.any(axis=0).sum())


def _steady_part(values: Array) -> tuple[int, int]:
    """Without the ends that stray further than the noise in the middle."""
    strays = np.abs(values - np.median(values, axis=1, keepdims=True)).max(axis=0)
    steady = np.flatnonzero(strays <= 3 * np.median(strays))
    return int(steady[0]), int(steady[-1]) + 1
