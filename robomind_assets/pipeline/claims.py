"""What the asset checks claim. Runs and the mirror evaluate them alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dagster as dg

from robomind_assets.contract.robot import Robot
from robomind_assets.ingest.withdrawal import awaiting_frames
from robomind_assets.lake.episodes import read_flagged_episodes
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish import invariants
from robomind_assets.lake.publish.invariants import Invariants
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline.mistakes import in_ui_terms
from robomind_assets.pipeline.robots import asset_key

_LISTED = 200


class Claim(NamedTuple):
    name: str
    asset: str
    description: str
    find_offenders: Callable[[TableGroup, Ledger], list[str]]
    blocks: bool

    def key(self, robot: Robot) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(asset_key(robot, self.asset), self.name)

    def evaluate(self, group: TableGroup, ledger: Ledger | None) -> dict[str, Any]:
        """What a result and an evaluation both take. A robot without tables has no ledger."""
        offenders = self.find_offenders(group, ledger) if ledger else []
        listed = dg.MetadataValue.json([in_ui_terms(one) for one in offenders[:_LISTED]])
        return {
            "asset_key": asset_key(group.robot, self.asset),
            "check_name": self.name,
            "passed": not offenders,
            "severity": dg.AssetCheckSeverity.ERROR if self.blocks else dg.AssetCheckSeverity.WARN,
            "metadata": {
                "count": len(offenders),
                "offenders": listed,
                "warehouse": group.warehouse,
            },
        }


def _invariant(asset: str, method: Callable[[Invariants], list[str]]) -> Claim:
    def find_offenders(group: TableGroup, ledger: Ledger) -> list[str]:
        # An episode that waits for its frames is `no_episode_awaits_frames`'s concern.
        awaited = tuple(r.index for r in ledger.held() if r.state == "allocated")
        tables = group.latest("episode"), group.latest("frame")
        return method(invariants.of(group.robot, *tables, awaited))

    return Claim(method.__name__, asset, method.__doc__ or "", find_offenders, blocks=True)


def _stale_statistics(group: TableGroup, ledger: Ledger) -> list[str]:
    tables = group.latest("episode"), group.latest("frame"), group.latest("stat")
    return invariants.statistics_are_current(*tables, tag=None)


def _awaited(group: TableGroup, ledger: Ledger) -> list[str]:
    return [record.key for record in awaiting_frames(group.latest("episode"), ledger)]


def _set_aside(group: TableGroup, ledger: Ledger) -> list[str]:
    files = (*ledger.listed("rejected"), *ledger.listed("duplicate"))
    return [f"{file.source_key}: {file.reason}" for file in files]


def _flagged(group: TableGroup, ledger: Ledger) -> list[str]:
    return [
        f"{episode.source_episode_key}: {episode.metadata.get('quality_reason', 'labelled')}"
        for episode in read_flagged_episodes(group.latest("episode"))
    ]


CLAIMS = (
    Claim(
        "no_flagged_episodes",
        "episode",
        "No episode is marked for review, or invalid.",
        _flagged,
        False,
    ),
    _invariant("frame", Invariants.frame_ranges_are_contiguous),
    _invariant("frame", Invariants.identities_are_unique),
    _invariant("frame", Invariants.frame_counts_match),
    _invariant("frame", Invariants.codes_are_known),
    Claim(
        "no_episode_awaits_frames",
        "frame",
        "Nothing is published while an episode lacks its frames. Materialize frame for `new`.",
        _awaited,
        blocks=False,
    ),
    # On `frame`, which is the last stage that can reject a file.
    Claim(
        "no_rejected_files",
        "frame",
        "No file was rejected or set aside as a copy.",
        _set_aside,
        False,
    ),
    _invariant("canonical_action", Invariants.action_is_complete),
    Claim(
        "statistics_are_current",
        "stat",
        "The statistics were computed from the tables as they are. If not, launch the job publish.",
        _stale_statistics,
        blocks=True,
    ),
)
