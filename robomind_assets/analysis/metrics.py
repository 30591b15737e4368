"""What is measured of one episode, and of a dataset's states. docs/analysis.md has the formulas."""

import math
from typing import NamedTuple

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.contract.vectors import Array

_IDLE_SHARE = 0.01
_SPIKE_FACTOR = 10
_SPIKE_FLOOR = 0.005
_DROPOUT_FACTOR = 1.5
BINS = 32


class Metric(NamedTuple):
    title: str
    tolerance: float
    """The least difference from the task's median that means anything."""
    worse: int = 1
    """1 if higher is worse, -1 if lower is, 0 if both are."""


METRICS = {
    "frames": Metric("length", 5, 0),
    "idle_start": Metric("idle frames at the start", 10),
    "idle_end": Metric("idle frames at the end", 10),
    "repeated_frames": Metric("repeated frames", 1),
    "jitter": Metric("clock jitter", 0.01),
    "dropouts": Metric("clock dropouts", 0.5),
    "jerk_spikes": Metric("jerk spikes", 1),
    "velocity_jumps": Metric("velocity jumps", 0.5),
    "largest_jump": Metric("largest change of velocity", 1e-4),
    "ldlj": Metric("log dimensionless jerk", 0.5, -1),
    "tracking_error": Metric("tracking error", 1e-4),
}


def measure(episode: EpisodeArrays, joints: Array) -> dict[str, float]:
    """The metrics that this episode has. `joints` are the action's components but the grippers."""
    state = episode.observations.get("state")
    is_sound = np.isfinite(
        episode.actions.sum(axis=1) + (0 if state is None else state.sum(axis=1))
    )
    kept = slice(None) if is_sound.all() else is_sound
    # Components are rows from here on, as NumPy reduces along a short last axis slowly.
    actions = np.ascontiguousarray(episode.actions[kept].T, np.float64)
    numbers, path = episode.frame_indices[kept], actions[joints]
    found = {"frames": float(len(episode.actions)), **_clock(episode.timestamps)}
    if len(numbers) < 4:
        return found

    span = np.ptp(path, axis=1).max()
    start, end = _idle(path, span), _idle(path[:, ::-1], span)
    # A difference across a deleted or non-finite frame is no movement of the robot's.
    is_step = np.diff(numbers) == 1
    is_repeat = (actions[:, 1:] == actions[:, :-1]).all(axis=0)
    if state is not None:
        states = np.ascontiguousarray(state[kept].T)
        is_repeat |= (states[:, 1:] == states[:, :-1]).all(axis=0)
        if states.shape == actions.shape:
            found["tracking_error"] = math.sqrt(np.mean((path - states[joints]) ** 2))
    repeated = (is_repeat & is_step)[start : max(start, len(is_step) - end)].sum()
    found |= {"idle_start": start, "idle_end": end, "repeated_frames": float(repeated)}
    return found | _smoothness(path, is_step, span)


def _idle(path: Array, span: float) -> int:
    """Frames after the first in which no joint has yet left its place."""
    has_moved = np.abs(path - path[:, :1]).max(axis=0) > _IDLE_SHARE * span
    return int(has_moved.argmax() if has_moved.any() else len(has_moved)) - 1


def _clock(timestamps: Array | None) -> dict[str, float]:
    if timestamps is None or len(timestamps) < 3 or not np.isfinite(timestamps).all():
        return {}
    steps = np.diff(timestamps)
    usual = np.median(steps)
    # LeRobot usually stores frame_index / fps as float32, which is no clock at all.
    rounding = 2 * np.spacing(np.float32(timestamps[-1] - timestamps[0]))
    if usual <= 0 or np.ptp(steps) <= rounding:
        return {}
    is_gap = steps > _DROPOUT_FACTOR * usual
    return {"jitter": float(steps[~is_gap].std() / usual), "dropouts": float(is_gap.sum())}


def _smoothness(path: Array, is_step: Array, span: float) -> dict[str, float]:
    norms = []
    for _ in range(3):
        path = path[:, 1:] - path[:, :-1]
        norms.append(np.sqrt(np.einsum("ij,ij->j", path, path))[is_step])
        is_step = is_step[1:] & is_step[:-1]
    speed, acceleration, jerk = norms
    if not len(jerk):
        return {}
    found = {
        "jerk_spikes": _spikes(jerk, span),
        "velocity_jumps": _spikes(acceleration, span),
        "largest_jump": float(acceleration.max()),
    }
    if jerk.any():
        found["ldlj"] = -math.log(len(speed) ** 3 / speed.max() ** 2 * (jerk @ jerk))
    return found


def _spikes(norms: Array, span: float) -> float:
    """Runs of values far above the episode's usual ones."""
    at = len(norms) * 3 // 4
    is_high = norms > max(_SPIKE_FACTOR * np.partition(norms, at)[at], _SPIKE_FLOOR * span)
    return float(is_high[0] + np.count_nonzero(is_high[1:] > is_high[:-1]))


class Coverage(NamedTuple):
    low: Array
    high: Array
    histograms: Array
    """(components, BINS) frame counts from `low` to `high`."""
    entropy: Array
    """1 for a component that visits its whole range evenly, 0 for one that never moves."""
    principal_shares: Array
    """Of the variance, largest first."""


def measure_coverage(states: list[Array]) -> Coverage | None:
    """Two passes over each episode's states, so that they are never copied all at once."""
    states = [s if np.isfinite(s).all() else s[np.isfinite(s).all(axis=1)] for s in states]
    if not (states := [state for state in states if len(state)]):
        return None
    columns = (np.ascontiguousarray(state.T) for state in states)
    extremes = np.array([(c.min(axis=1), c.max(axis=1)) for c in columns], np.float64)
    low, high = extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)
    width = len(low)
    scale, offsets = BINS / np.where(high > low, high - low, 1), BINS * np.arange(width)
    counts, total, products = (
        np.zeros(width * BINS, np.int64),
        np.zeros(width),
        np.zeros((width, width)),
    )
    for state in states:
        shifted = state - low
        bins = np.minimum((shifted * scale).astype(np.int64), BINS - 1) + offsets
        counts += np.bincount(bins.ravel(), minlength=len(counts))
        total += np.ones(len(state)) @ shifted
        products += shifted.T @ shifted

    frames, histograms = sum(map(len, states)), counts.reshape(width, BINS)
    shares = histograms / frames
    entropy = (shares * np.log(1 / np.where(shares > 0, shares, 1))).sum(axis=1) / math.log(BINS)
    variances = np.linalg.eigvalsh(products - np.outer(total, total) / frames)[::-1].clip(0)
    return Coverage(low, high, histograms, entropy, variances / (variances.sum() or 1))
