"""The episodes of a task, or of a whole dataset, and what can be said of them all."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.freezes import stuck
from robomind_assets.analysis.diagnosis.labels import episode_label
from robomind_assets.analysis.diagnosis.layout import Layout, spread_over
from robomind_assets.analysis.diagnosis.track import NO_ROWS, STILL, Track
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import name_some

FEWEST_EPISODES = 2
AGREEING = 0.8
"""The share of a group's sample that has to show a fault."""


@dataclass(frozen=True)
class SharedFinding:
    kind: str
    reason: str
    value: float | None = None
    task: str | None = None
    """None for the whole dataset."""
    joints: tuple[str, ...] = ()
    handled: str | None = None
    """The labels of its episodes, if they are all flagged."""
    rows: tuple[int, ...] = ()
    example: EpisodeArrays | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Group:
    task: str | None
    members: Sequence[EpisodeArrays]
    layout: Layout

    @cached_property
    def episodes(self) -> Sequence[EpisodeArrays]:
        """Without the flagged ones, unless that leaves too few."""
        valid = [episode for episode in self.members if not episode.quality_status]
        return valid if len(valid) >= FEWEST_EPISODES else self.members

    def tracks(self, episodes: Iterable[EpisodeArrays]) -> Iterator[tuple[EpisodeArrays, Track]]:
        """Of their valid frames."""
        for episode in episodes:
            track, quality = Track.of(episode, self.layout), episode.frame_quality
            track = track.only(track.is_finite & (True if quality is None else quality == 0))
            if len(track):
                yield episode, track

    @cached_property
    def sample(self) -> list[tuple[EpisodeArrays, Track]]:
        return list(self.tracks(spread_over(self.episodes)))

    @cached_property
    def dead(self) -> Array:
        """Rows that never move, though their partner or the rest of their arm does."""
        if len(suspects := self._dead_in(self.sample)):
            return self._dead_in(self.tracks(self.episodes))
        return suspects

    def _dead_in(self, tracks: Iterable[tuple[EpisodeArrays, Track]]) -> Array:
        rows = len(self.layout.names)
        is_still, is_quiet = np.ones((2, rows), bool)
        was_stuck, moves = np.zeros((2, rows), bool)
        for _, track in tracks:
            is_stuck = stuck(track)
            is_still &= track.reach <= STILL
            is_quiet &= is_stuck | (track.rests & ~track.moves)
            if not is_quiet.any():
                return NO_ROWS
            was_stuck |= is_stuck
            moves |= track.moves
        is_dead = is_quiet & was_stuck
        for arm in self.layout.arms:
            is_dead[arm] |= is_still[arm] & moves[arm].any()
        return np.flatnonzero(is_dead)

    def finding(
        self, kind: str, rows: Array, reason: str, value: float | None, example: EpisodeArrays
    ) -> SharedFinding:
        handled = None
        if all(episode.quality_status for episode in self.episodes):
            handled = name_some(list(dict.fromkeys(map(str, map(episode_label, self.episodes)))), 3)
        joints = self.layout.named(rows)
        return SharedFinding(kind, reason, value, self.task, joints, handled, (*rows,), example)
