"""Where an episode, or one side of an arm, stands still."""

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
from robomind_assets.lake.edits import runs

_IDLE_SHARE = 0.01
_LEFT_BEHIND_SHARE = 0.05
_LEFT_BEHIND_FRAMES = 10


def active_part(track: Track) -> tuple[int, int]:
    """From the last frame in the first pose, up to and with the first frame in the last pose.

    Grippers and the state count, since a grasp can end well after the leading arm has stopped.
    """
    if len(track) < 2:
        return 0, 0
    # Beside one wild value, the episode's real motion would pass for standing still.
    span = np.minimum(track.span, track.layout.usual_span)
    values, slack = track.values, np.maximum(_IDLE_SHARE * span, STILL)[:, None]
    has_left, is_away = (
        np.logical_or.reduce((values > pose + slack) | (values < pose - slack))
        for pose in (values[:, :1], values[:, -1:])
    )
    if not (has_left.any() and is_away.any()):
        return 0, 0
    start, last = int(has_left.argmax()) - 1, len(track) - int(is_away[::-1].argmax())
    return min(start, last), max(start, last) + 1


def repeated(track: Track) -> Reading:
    """Frames whose whole action, or whole state, is the one before."""
    is_same, width = track.values[:, 1:] == track.values[:, :-1], track.layout.action_width
    is_repeat = is_same[:width].all(axis=0)
    if len(is_same) > width:
        is_repeat |= is_same[width:].all(axis=0)
    frames = track.frames[1:][is_repeat & track.is_step]
    return Reading(len(frames), lambda: Place(as_ranges(frames), NO_ROWS))


def frozen(track: Track, dead: Collection[int]) -> Reading:
    """Frames in which a joint stands still although its partner moves."""
    layout = track.layout
    is_frozen = (track.reach <= STILL) & track.moves[layout.partners] & ~layout.is_gripper
    is_frozen[list(dead)] = False
    if is_frozen.any():
        return Reading(len(track), lambda: Place(track.extent, np.flatnonzero(is_frozen)))

    # For a while only, one joint may be at its limit, and an action may be a target that is held.
    is_held = np.zeros(len(track), bool)
    for arm in layout.arms:
        if arm[0] >= layout.action_width and track.reach[arm].max() > STILL:
            for start, stop in _left_behind(track, arm):
                is_held[start:stop] = is_frozen[arm] = True
    frames = track.frames[is_held]
    return Reading(len(frames), lambda: Place(as_ranges(frames), np.flatnonzero(is_frozen)))


def _left_behind(track: Track, arm: Array) -> list[tuple[int, int]]:
    """Stretches in which an arm's state repeats exactly, while its action goes elsewhere."""
    state, commands = track.values[arm], track.layout.partners[arm]
    is_repeat = (state[:, 1:] == state[:, :-1]).all(axis=0)
    if np.count_nonzero(is_repeat) < _LEFT_BEHIND_FRAMES:
        return []
    far = np.maximum(_LEFT_BEHIND_SHARE * track.span[commands], 10 * STILL)[:, None]

    def frames_away(start: int, stop: int) -> int:
        action = track.values[commands, start : stop + 1]
        return int((np.abs(action - action[:, :1]) > far).any(axis=0).sum())

    return [
        (start + 1, stop + 1)
        for start, stop, repeats in runs(is_repeat)
        if repeats and frames_away(start, stop) >= _LEFT_BEHIND_FRAMES
    ]
