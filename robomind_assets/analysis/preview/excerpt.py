"""The frames of an episode that are shown, and what is known of each."""

from functools import cached_property

import numpy as np

from robomind_assets.analysis.episode import LoadedEpisode
from robomind_assets.analysis.preview.style import DELETED
from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import Array, sound_frames
from robomind_assets.errors import SettingError
from robomind_assets.lake.edits import Span, runs
from robomind_assets.lake.episodes import Step
from robomind_assets.lake.soundness import NOT_FINITE


def positions_within(frame_indices: Array, frames: slice | None) -> range:
    """Of the rows whose frames are in a range."""
    start, stop = (frames.start, frames.stop) if frames else (None, None)
    first = np.searchsorted(frame_indices, start or 0)
    return range(
        first, len(frame_indices) if stop is None else np.searchsorted(frame_indices, stop)
    )


class Excerpt:
    """Its arrays have a row for every frame in `frames`, deleted or not."""

    def __init__(self, episode: LoadedEpisode, frames: slice | None = None) -> None:
        count = max(episode.frame_count, int(episode.frame_indices[-1]) + 1)
        self.episode, self.frames = episode, range(count)[frames or slice(None)]
        self.positions = positions_within(episode.frame_indices, frames)
        """Of its frames that are not deleted, in the episode's arrays."""
        if not self.frames:
            raise SettingError(
                f"--frames chooses no frame of {episode.key}, which has the frames 0:{count}. "
                "Give A:B with A among them and B above A."
            )
        self.position_of = self.per_frame(np.arange(len(episode.frame_indices)), DELETED)

    def per_frame(self, values: Array, if_deleted: float) -> Array:
        """One of the episode's arrays."""
        kept = slice(self.positions.start, self.positions.stop)
        filled = np.full((len(self.frames), *values.shape[1:]), if_deleted)
        filled[self.episode.frame_indices[kept] - self.frames.start] = values[kept]
        return filled

    @cached_property
    def statuses(self) -> Array:
        assert self.episode.frame_quality is not None
        return self.per_frame(self.episode.frame_quality, DELETED)

    @cached_property
    def steps(self) -> dict[int, Step]:
        """By their numbers in the whole episode."""
        return {
            number: step
            for number, step in enumerate(self.episode.steps, 1)
            if self.overlap(step.start, step.stop)
        }

    @cached_property
    def labels(self) -> list[Span]:
        """Every frame's status and reason, in order and apart."""
        reasons = np.full(len(self.frames), None)
        for start, stop, status, reason in self.episode.frame_labels:
            inside = np.array(self.overlap(start, stop), int) - self.frames.start
            reasons[inside[self.statuses[inside] == status]] = reason
        is_finite = self.per_frame(sound_frames(self.episode.robot, self.episode.vectors), True)
        reasons[~is_finite & (self.statuses == Quality.INVALID) & ~reasons.astype(bool)] = (
            NOT_FINITE
        )
        first = self.frames.start
        return [
            Span(first + start + begin, first + start + end, status, reason)
            for start, stop, status in runs(self.statuses)
            for begin, end, reason in runs(reasons[start:stop])
        ]

    def overlap(self, start: int, stop: int) -> range:
        return range(max(start, self.frames.start), min(stop, self.frames.stop))
