"""What a person, or the ingest, has already said about an episode."""

from collections.abc import Sequence

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.track import Range
from robomind_assets.contract.tables import quality_name
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import name_some

_NEAR = 2


def _worded(status: int, reason: str | None) -> str:
    return f"{quality_name(status)}: {reason}" if reason else quality_name(status)


def episode_label(episode: EpisodeArrays) -> str | None:
    """Only a reason tells an episode that was found valid from one that no one has looked at."""
    if episode.quality_status or episode.quality_reason:
        return _worded(episode.quality_status, episode.quality_reason)
    return None


def labelled_frames(episode: EpisodeArrays) -> Array:
    frames = episode.frame_indices
    quality = np.zeros(len(frames)) if episode.frame_quality is None else episode.frame_quality
    is_labelled = quality != 0
    for span in episode.frame_labels:
        is_labelled[slice(*np.searchsorted(frames, span[:2]))] = True
    return is_labelled


def frames_label(episode: EpisodeArrays, ranges: Sequence[Range]) -> str:
    """The labels at these frames. One beside a jump is enough to cut it out."""
    frames, is_labelled = episode.frame_indices, labelled_frames(episode)
    is_near = np.zeros(len(frames), bool)
    for start, stop in ranges:
        is_near[slice(*np.searchsorted(frames, (start - _NEAR, stop + _NEAR)))] = True
    words = np.full(len(frames), "", object)
    if episode.frame_quality is not None:
        is_finite = np.isfinite(np.hstack([episode.actions, episode.state])).all(axis=1)
        for at in np.flatnonzero(episode.frame_quality):
            words[at] = _worded(episode.frame_quality[at], None if is_finite[at] else "NaN or Inf")
    for span in episode.frame_labels:
        words[slice(*np.searchsorted(frames, span[:2]))] = _worded(span.status, span.reason)
    chosen = is_labelled & is_near if (is_labelled & is_near).any() else is_labelled
    return name_some(list(dict.fromkeys(words[chosen])), 3)
