"""Where one side of an arm or a gripper stands still, although the other side moves."""

from collections.abc import Collection, Iterator

import numpy as np

from robomind_assets.analysis.diagnosis.jumps import WILD_STROKES
from robomind_assets.analysis.diagnosis.track import STILL, Place, Reading, Track, as_ranges
from robomind_assets.contract.vectors import Array
from robomind_assets.lake.edits import runs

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
    noise = np.maximum(_CALM_SHARE * span, STILL)[:, None]
    far = np.where(layout.is_gripper, _STROKE_SHARE * layout.usual_span, _FAR_SHARE * span)
    far = np.maximum(far, 10 * STILL)[layout.partners]
    suspects = np.flatnonzero((track.reach[layout.partners] > far) & ~is_excused)
    is_small, is_taken = track.step_sizes <= noise, np.zeros(len(track), bool)
    if not (parting := _parting(track, suspects, is_small, far)):
        return
    for limb in layout.limbs:
        if not len(rows := np.array([row for row in limb if row in parting])):
            continue
        # Slow motion has small steps too, but they add up.
        own, is_calm = track.values[limb], np.logical_and.reduce(is_small[limb])
        is_calm = is_calm[_FRAMES - 1 :] & is_calm[: 1 - _FRAMES]
        is_calm &= (np.abs(own[:, _FRAMES:] - own[:, :-_FRAMES]) <= noise[limb]).all(axis=0)
        for first, after, calm in runs(is_calm):
            stretch = slice(first, after + _FRAMES)
            # A frozen arm takes its gripper with it, and then that tells nothing more.
            if not calm or (layout.is_gripper[limb[0]] and is_taken[stretch].any()):
                continue
            if _frames_away(track, rows, stretch, far[rows]) >= patience:
                start, stop = _steady_part(own[:, stretch])
                is_taken[stretch] |= ~layout.is_gripper[limb[0]]
                # The first of those frames is the last good one.
                yield limb[~is_excused[limb]], first + start + bool(first + start), first + stop


def _parting(track: Track, rows: Array, is_small: Array, far: Array) -> set[int]:
    """Those whose partner goes far while their limb takes small steps. It clears most at once."""
    layout, length = track.layout, len(track)
    mates = layout.limb_mates[rows]
    # One line of all the rows, with a step that is not calm between them.
    is_calm = np.zeros((len(rows), length), bool)
    is_calm[:, :-1] = (mates @ (~is_small).astype(np.float32) == 0) & (mates.sum(axis=1, keepdims=True) > 0)
    stretches = np.flatnonzero(np.diff(is_calm.ravel(), prepend=False)).reshape(-1, 2)
    if not len(stretches := stretches[stretches[:, 1] - stretches[:, 0] >= _FRAMES]):
        return set()
    others, owners = track.values[layout.partners[rows]].ravel(), rows[stretches[:, 0] // length]
    low, high = (f.reduceat(others, stretches.ravel())[::2] for f in (np.minimum, np.maximum))
    return set(owners[high - low > far[owners]].tolist())


def _frames_away(track: Track, rows: Array, stretch: slice, far: Array) -> int:
    layout = track.layout
    other = track.values[layout.partners[rows], stretch]
    distances = np.abs(other - other[:, :1])
    if not (is_away := distances > far[:, None]).any():
        return 0
    own = track.values[rows, stretch]
    if layout.is_gripper[rows[0]]:  # A wild value is no stroke that it could have followed.
        is_away &= distances < WILD_STROKES * layout.usual_span[layout.partners[rows], None]
    else:
        is_away &= _CREEP_SHARE * distances > np.ptp(own, axis=1)[:, None]
    if rows[0] < layout.action_width:  # A state that closes in on a held target is in order.
        gaps = np.abs(other - own)
        is_away &= gaps > gaps[:, :1] + far[:, None]
    return int(is_away.any(axis=0).sum())


def _steady_part(values: Array) -> tuple[int, int]:
    """Without the ends that stray further than the noise in the middle."""
    strays = np.abs(values - np.median(values, axis=1, keepdims=True)).max(axis=0)
    steady = np.flatnonzero(strays <= 3 * np.median(strays))
    return int(steady[0]), int(steady[-1]) + 1
