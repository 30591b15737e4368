"""Where an episode stands still."""

import numpy as np

from robomind_assets.analysis.diagnosis.track import (
    NO_ROWS,
    STILL,
    Place,
    Reading,
    Track,
    as_ranges,
)

_IDLE_SHARE = 0.01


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
