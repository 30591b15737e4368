"""A lag or an offset between the action and the state, which a group's episodes share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robomind_assets.analysis.diagnosis.group import AGREEING, Group, SharedFinding
from robomind_assets.analysis.diagnosis.track import STILL, Track, as_ranges
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import name_some

_SEARCHED_SECONDS = 1.5
_POINTS = 48
_LATE_SECONDS, _LATE_FRAMES, _EARLY_FRAMES = 0.2, 3, -2
_OFFSET_SHARE = 0.03
_STEADY_STDS = 4


class _Fit(NamedTuple):
    lag: int
    offsets: Array
    """The action minus the state at that lag, or 0 where that is small or not steady."""


def lags_and_offsets(group: Group, fps: float) -> Iterator[SharedFinding]:
    layout = group.layout
    for arm in layout.arms:
        rows = np.intersect1d(arm, layout.commands)
        rows = rows[~np.isin(layout.partners[rows], group.dead) & ~np.isin(rows, group.dead)]
        fitted = [(e, fit) for e, track in group.sample if (fit := _fit(track, rows, fps))]
        if len(fitted) < 2:
            continue
        episodes, fits = zip(*fitted, strict=True)
        lags = [fit.lag for fit in fits]
        late = max(_LATE_FRAMES, round(_LATE_SECONDS * fps))
        if _most([n >= late for n in lags]) or _most([n <= _EARLY_FRAMES for n in lags]):
            lag, joints = sorted(lags)[len(lags) // 2], name_some([*layout.named(rows)], 7)
            reason = f"the state is {abs(lag)} frames {'behind' if lag > 0 else 'ahead of'}"
            reason += f" the action in {joints}"
            yield group.finding("lag", rows, reason, lag, episodes[lags.index(lag)])
        for row, offsets in zip(rows, np.transpose([fit.offsets for fit in fits]), strict=True):
            offset = float(np.median(offsets))
            if _most(agrees := np.abs(offsets - offset) < abs(offset) / 2):
                reason = f"the action of {layout.names[row]} is a constant {abs(offset):.3g} "
                reason += f"{'above' if offset > 0 else 'below'} its state"
                example = episodes[int(agrees.argmax())]
                yield group.finding("offset", np.array([row]), reason, offset, example)


def _most(votes: Sequence[bool] | Array) -> bool:
    return bool(np.mean(votes) >= AGREEING)


def _fit(track: Track, rows: Array, fps: float) -> _Fit | None:
    """The shift that leaves the steadiest difference. None unless the arm moves on both sides."""
    followers = track.layout.partners[rows]
    if not (track.moves[rows] & track.moves[followers]).any():
        return None
    if not track.is_step.all():
        longest = max(as_ranges(track.frames), key=lambda run: run[1] - run[0])
        track = track.between(*np.searchsorted(track.frames, longest))
    if (most := min(round(_SEARCHED_SECONDS * fps), len(track) // 3)) < _LATE_FRAMES:
        return None
    stride = max(1, (len(track) - 2 * most) // _POINTS)
    action = track.values[rows, most:-most:stride]
    shifted = sliding_window_view(track.values[followers], 2 * most + 1, axis=1)[:, ::stride]
    differences = action[:, :, None] - shifted
    variances = differences.var(axis=1)
    totals = variances.sum(axis=0)
    if totals[best := int(totals.argmin())] >= totals.max() / 2:
        return None  # No shift fits better than another.
    offsets = differences[:, :, best].mean(axis=1)
    least = np.maximum(_OFFSET_SHARE * track.span[rows], 10 * STILL)
    is_offset = np.abs(offsets) > np.maximum(least, _STEADY_STDS * np.sqrt(variances[:, best]))
    return _Fit(best - most, offsets * is_offset)
