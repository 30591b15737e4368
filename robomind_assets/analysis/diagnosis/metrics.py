"""What is measured of each episode."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis import freezes, jumps, motion, stillness
from robomind_assets.analysis.diagnosis.layout import Layout
from robomind_assets.analysis.diagnosis.track import (
    NO_ROWS,
    Place,
    Reading,
    Track,
    as_ranges,
    extent,
)
from robomind_assets.contract.vectors import Array

_DROPOUT_FACTOR = 1.5
_ROUNDING = 2 * float(np.finfo(np.float32).eps)


class Metric(NamedTuple):
    title: str
    topic: str
    """One fault moves all the metrics of a topic, so only the worst of them is named."""
    tolerance: float
    """The least difference from the task's median that means anything."""
    worse: int = 1
    """1 if higher is worse, -1 if lower is, 0 if both are."""
    urgency: int = 0
    """With any, a value above zero is a fault however usual it is. The most urgent ranks first."""
    fault: str = ""
    """What to call that. `side` is the action, the state or both."""


class Known(NamedTuple):
    """What is found of an episode's whole task, and so is not held against the episode."""

    dead: Collection[int] = ()
    stepping: Collection[int] = ()
    lag: int = 0


METRICS = {
    "nonfinite_frames": Metric(
        "frames with NaN or Inf", "numbers", 1, urgency=3, fault="NaN or Inf in the {side}"
    ),
    "dropouts": Metric("clock gaps", "clock", 0.5, urgency=3, fault="gap in the clock"),
    "frozen_frames": Metric("frozen frames", "freezing", 1, urgency=2, fault="frozen {side}"),
    "jumps": Metric("jumps", "jumps", 1, urgency=1, fault="jump in the {side}"),
    "repeated_frames": Metric("repeated frames", "freezing", 1),
    "frames": Metric("length", "length", np.inf, 0),  # Judged without its idle ends, below.
    "active_frames": Metric("length without idle ends", "length", 5, 0),
    "idle_start": Metric("idle frames at the start", "idle_start", 10),
    "idle_end": Metric("idle frames at the end", "idle_end", 10),
    "jitter": Metric("clock jitter", "clock", 0.01),
    "jerk_spikes": Metric("jerk spikes", "roughness", 1),
    "velocity_jumps": Metric("velocity jumps", "roughness", 0.5),
    "largest_jump": Metric("largest change of velocity", "roughness", 1e-4),
    "ldlj": Metric("log dimensionless jerk", "roughness", 0.5, -1),
    "tracking_error": Metric("tracking error", "tracking", 1e-4),
}


def measure(
    episode: EpisodeArrays, layout: Layout, known: Known, skipped: Array | None = None
) -> dict[str, Reading]:
    """The metrics that it has, apart from the `skipped` frames."""
    whole = Track.of(episode, layout)
    is_open = np.ones(len(whole), bool) if skipped is None else ~skipped
    opened, sound = whole.only(is_open), whole.only(whole.is_finite)
    found = {
        "frames": Reading(len(whole), lambda: Place(whole.extent, NO_ROWS)),
        "nonfinite_frames": _nonfinite(opened),
    }
    if episode.timestamps is not None:
        found |= _clock(opened, episode.timestamps[is_open])

    # From skipped frames too: else each trimming would uncover more of a slow drift to trim.
    start, stop = stillness.active_part(sound)
    active, is_open = sound.between(start, stop), is_open[whole.is_finite]
    length = len(whole) - len(sound) + len(active)
    found["active_frames"] = Reading(length, lambda: Place(active.extent or whole.extent, NO_ROWS))
    if len(active):
        found["idle_start"] = _idle(sound.frames[:start][is_open[:start]])
        found["idle_end"] = _idle(sound.frames[stop:][is_open[stop:]])
    if len(judged := active.only(is_open[start:stop])) >= 4:
        unlabelled = sound.only(is_open)
        found["frozen_frames"] = freezes.frozen(unlabelled, known.dead, known.lag)
        found["jumps"] = jumps.jumps(unlabelled, known.stepping)
        found["repeated_frames"] = stillness.repeated(judged)
        found |= motion.smoothness(judged) | motion.tracking(judged)
    return found


def _idle(frames: Array) -> Reading:
    return Reading(len(frames), lambda: Place(extent(frames), NO_ROWS))


def _nonfinite(track: Track) -> Reading:
    def locate() -> Place:
        return Place(as_ranges(frames), np.flatnonzero(~np.isfinite(track.values).all(axis=1)))

    return Reading(len(frames := track.frames[~track.is_finite]), locate)


def _clock(track: Track, timestamps: Array) -> dict[str, Reading]:
    with np.errstate(invalid="ignore"):
        steps = np.diff(timestamps)[track.is_step]
    finite = np.sort(steps[np.isfinite(steps)])
    if len(finite) < 2 or (usual := finite[(len(finite) - 1) // 2]) <= 0:
        return {}
    is_even = (steps >= 0) & (steps <= _DROPOUT_FACTOR * usual)
    before, even = track.frames[:-1][track.is_step][~is_even], steps[is_even]
    gaps = Reading(len(before), lambda: Place(as_ranges(np.append(before, before + 1)), NO_ROWS))
    # LeRobot usually stores frame_index / fps as float32, which has no jitter but its rounding.
    if np.ptp(even) <= _ROUNDING * finite.sum():
        return {"dropouts": gaps}
    jitter = Reading(even.std() / usual, lambda: Place(track.extent, NO_ROWS))
    return {"dropouts": gaps, "jitter": jitter}
