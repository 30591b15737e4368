"""Labels that would deal with what was found."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.finding import Finding
from robomind_assets.analysis.diagnosis.labels import labelled_frames
from robomind_assets.analysis.diagnosis.stillness import active_part
from robomind_assets.analysis.diagnosis.track import Range, Track
from robomind_assets.lake.edits import runs

MARGIN = 15
"""Idle frames that stay beside the motion. No fewer than as many again are worth trimming."""
_IDLE = ("idle_start", "idle_end")


class Suggestion(NamedTuple):
    episode: EpisodeArrays
    status: str
    reason: str
    frames: Range | None = None
    """None for the whole episode."""


def suggest(finding: Finding) -> Iterator[Suggestion]:
    if finding.is_outlier:
        flaws = [str(f) for f in finding.flaws if not f.handled and f.metric not in _IDLE]
        if flaws:
            yield Suggestion(finding.episode, "review", "; ".join(flaws))
    yield from trims(finding)


def trims(finding: Finding) -> Iterator[Suggestion]:
    """They go around other labels, which they would replace."""
    episode = finding.episode
    if episode.quality_status or all(finding.metrics.get(name, 0) < 2 * MARGIN for name in _IDLE):
        return
    whole = Track.of(episode, finding.layout)
    frames, is_open = whole.frames, ~labelled_frames(episode)
    start, stop = active_part(whole.only(whole.is_finite))
    rank = np.cumsum(whole.is_finite) - 1
    for reason, is_idle in (
        ("idle start", rank < start - MARGIN),
        ("idle end", rank >= stop + MARGIN),
    ):
        if np.count_nonzero(is_cut := is_idle & is_open) >= MARGIN:
            for first, after, cut in runs(is_cut):
                if cut:
                    span = int(frames[first]), int(frames[after - 1]) + 1
                    yield Suggestion(episode, "invalid", reason, span)
