"""What must hold for the tables to be a version. Each invariant returns its offenders."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import SPLITS, Quality
from robomind_assets.contract.vectors import Array
from robomind_assets.lake.publish.actions import episodes_with_stale_action
from robomind_assets.lake.table import Table

_IDENTITY = ("episode_index", "frame_index", "index")


class _FrameFindings(NamedTuple):
    """For each episode."""

    misplaced: Array
    doubled: Array
    incomplete: Array


class Invariants:
    """Offenders are episode keys. The frames of deleted episodes are no one's concern."""

    def __init__(
        self, robot: Robot, episodes: Table, frames: Table, ignoring: Sequence[int] = ()
    ) -> None:
        self._robot, self._frames = robot, frames
        names = ("episode_index", "frame_count", "dataset_from_index", "dataset_to_index")
        rows = episodes.read([*names, "source_episode_key", "split", "quality_status"])
        order = np.argsort(indices := rows["episode_index"].to_numpy(), kind="stable")
        self._rows = rows = rows.take(order[~np.isin(indices[order], ignoring)])
        self._indices, self._counts, self._starts, self._stops = (rows[n].to_numpy() for n in names)
        self._keys: list[str | None] = rows["source_episode_key"].to_pylist()

    def frame_ranges_are_contiguous(self) -> list[str]:
        """Each episode's frames fill one range of `index`, which no other episode's overlaps."""
        wrong = (self._stops - self._starts != self._counts) | (self._counts <= 0)
        order = np.argsort(self._starts, kind="stable")
        wrong[order[1:]] |= self._starts[order[1:]] < np.maximum.accumulate(self._stops[order])[:-1]
        return self._named(wrong | self._findings.misplaced)

    def identities_are_unique(self) -> list[str]:
        """No episode index, episode key or frame stands twice."""
        keys, indices = Counter(self._keys), Counter(self._indices.tolist())
        repeated = [
            key is None or keys[key] > 1 or indices[index] > 1
            for key, index in zip(self._keys, self._indices.tolist(), strict=True)
        ]
        return self._named(np.array(repeated, bool) | self._findings.doubled)

    def frame_counts_match(self) -> list[str]:
        """Each episode has all of its frames, apart from those that a user deleted."""
        return self._named(self._findings.incomplete)

    def action_is_complete(self) -> list[str]:
        """Every frame has an `action` that agrees with its master joints."""
        stale = episodes_with_stale_action(self._robot, self._frames)
        return self._named(np.isin(self._indices, list(stale)))

    def codes_are_known(self) -> list[str]:
        """Each episode's split and quality status are among the contract's."""
        is_known = np.isin(self._rows["split"].to_numpy(), SPLITS)
        return self._named(~(is_known & np.isin(self._rows["quality_status"], list(Quality))))

    def broken(self) -> dict[str, list[str]]:
        """Name -> offenders, for those that do not hold."""
        invariants = (
            self.frame_counts_match,
            self.frame_ranges_are_contiguous,
            self.identities_are_unique,
            self.action_is_complete,
            self.codes_are_known,
        )
        return {each.__name__: offenders for each in invariants if (offenders := each())}

    def _named(self, offends: Array) -> list[str]:
        return [self._keys[at] or f"#{self._indices[at]}" for at in np.flatnonzero(offends)]

    @cached_property
    def _findings(self) -> _FrameFindings:
        # Every frame that should exist has a slot, with the episodes laid end to end.
        counts = np.maximum(self._counts, 0)
        firsts = np.cumsum(counts) - counts
        alive, written = np.zeros(counts.sum(), bool), np.zeros(counts.sum(), bool)
        findings = _FrameFindings(*np.zeros((3, len(counts)), bool))

        def slots(owners: Array, frames: Array, indices: Array) -> tuple[Array, Array]:
            known = np.isin(owners, self._indices)
            at, frames = np.searchsorted(self._indices, owners[known]), frames[known]
            inside = (frames >= 0) & (frames < counts[at])
            findings.misplaced[at[~inside | (indices[known] != self._starts[at] + frames)]] = True
            return at[inside], (firsts[at] + frames)[inside]

        for block in self._frames.blocks:
            rows = self._frames.read_block(block, _IDENTITY)
            at, taken = slots(*(column.to_numpy() for column in rows.columns))
            order = np.argsort(taken, kind="stable")
            findings.doubled[at[order[1:]][np.diff(taken[order]) == 0]] = True
            findings.doubled[at[alive[taken]]] = True
            alive[taken] = True
            if len(rows) < block.row_count:
                misplaced = findings.misplaced.copy()
                rows = self._frames.read_block(block, _IDENTITY, with_deleted=True)
                _, taken = slots(*(column.to_numpy() for column in rows.columns))
                findings.misplaced[:] = misplaced  # A deleted row cannot be in the wrong place.
            written[taken] = True
        findings.incomplete[np.searchsorted(firsts, np.flatnonzero(~written), "right") - 1] = True
        return findings


@lru_cache(maxsize=1)
def of(robot: Robot, episodes: Table, frames: Table, ignoring: tuple[int, ...] = ()) -> Invariants:
    """A run's checks, its publication and the UI all ask about the same tables."""
    return Invariants(robot, episodes, frames, ignoring)


def statistics_are_current(
    episodes: Table, frames: Table, stat: Table, tag: str | None, is_published: bool = False
) -> list[str]:
    """The one statistics row was computed from these snapshots, for this Tag."""
    rows = stat.read().to_pylist()
    if len(rows) != 1:
        return [f"there are {len(rows)} statistics rows"]
    stats = json.loads(rows[0]["stats"])
    # pypaimon's importer does not record the episode snapshot. That is only trusted once published.
    unrecorded = episodes.snapshot_id if is_published or tag is None else None
    pairs = {
        "frame snapshot": (stats["source_snapshot_id"], frames.snapshot_id),
        "episode snapshot": (stats.get("episode_snapshot_id", unrecorded), episodes.snapshot_id),
        "Tag": (rows[0]["source_tag"], tag or rows[0]["source_tag"]),
    }
    return [
        f"they are for {what} {recorded}, not {current}"
        for what, (recorded, current) in pairs.items()
        if recorded != current
    ]
