"""How much of its range each component of the state visits."""

import math
from typing import NamedTuple

import numpy as np

from robomind_assets.contract.vectors import Array

BINS = 32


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
