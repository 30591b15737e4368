"""Asset checks, named as the claims that they make."""

from collections.abc import Iterator

import dagster as dg

from robomind_assets.contract.tables import Quality
from robomind_assets.lake.episodes import read_episodes
from robomind_assets.lake.publish.invariants import Invariants, statistics_are_current
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.settings import Release

_LISTED = 200


def _result(name: str, offenders: list[str], blocks: bool = True) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not offenders,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        metadata={"count": len(offenders), "offenders": dg.MetadataValue.json(offenders[:_LISTED])},
    )


_FRAME_INVARIANTS = (
    Invariants.frame_ranges_are_contiguous,
    Invariants.identities_are_unique,
    Invariants.frame_counts_match,
    Invariants.codes_are_known,
)


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(claim.__name__, asset="frame", description=claim.__doc__, blocking=True)
        for claim in _FRAME_INVARIANTS
    ],
    can_subset=True,
)
def frame_checks(
    context: dg.AssetCheckExecutionContext, warehouse: dg.ResourceParam[PaimonIOManager]
) -> Iterator[dg.AssetCheckResult]:
    # Episodes that wait for another partition's run are left out here. Publication counts them.
    episodes, frames = warehouse.latest("episode"), warehouse.latest("frame")
    awaited = [r.index for r in warehouse.writer.ledger.held() if r.state == "allocated"]
    invariants = Invariants(warehouse.group.robot, episodes, frames, ignoring=awaited)
    selected = {key.name for key in context.selected_asset_check_keys}
    for claim in _FRAME_INVARIANTS:
        if claim.__name__ in selected:
            yield _result(claim.__name__, claim(invariants))


@dg.asset_check(
    asset="canonical_action", blocking=True, description=Invariants.action_is_complete.__doc__
)
def action_is_complete(warehouse: dg.ResourceParam[PaimonIOManager]) -> dg.AssetCheckResult:
    invariants = Invariants(
        warehouse.group.robot, warehouse.latest("episode"), warehouse.latest("frame")
    )
    return _result("action_is_complete", invariants.action_is_complete())


@dg.asset_check(
    asset="stat",
    name="statistics_are_current",
    blocking=True,
    description=statistics_are_current.__doc__,
)
def statistics_check(
    warehouse: dg.ResourceParam[PaimonIOManager], release: Release
) -> dg.AssetCheckResult:
    tables = (warehouse.latest("episode"), warehouse.latest("frame"), warehouse.latest("stat"))
    mismatches = statistics_are_current(*tables, release.tag(warehouse.writer))
    return _result("statistics_are_current", mismatches)


# On `frame`, which is the last stage that can reject a file.
@dg.asset_check(asset="frame", description="No file was rejected or set aside as a copy.")
def no_rejected_files(warehouse: dg.ResourceParam[PaimonIOManager]) -> dg.AssetCheckResult:
    listed = {
        status: [f"{r.source_key}: {r.reason}" for r in warehouse.writer.ledger.listed(status)]
        for status in ("rejected", "duplicate")
    }
    result = _result("no_rejected_files", listed["rejected"] + listed["duplicate"], blocks=False)
    return result.with_metadata({**result.metadata, **{k: len(v) for k, v in listed.items()}})


@dg.asset_check(asset="episode", description="No episode is marked for review, or invalid.")
def no_flagged_episodes(warehouse: dg.ResourceParam[PaimonIOManager]) -> dg.AssetCheckResult:
    flagged = [
        f"{episode.source_episode_key}: {episode.metadata.get('quality_reason', 'labelled')}"
        for episode in read_episodes(warehouse.latest("episode"))
        if episode.quality_status != Quality.VALID
    ]
    return _result("no_flagged_episodes", flagged, blocks=False)


CHECKS = (
    frame_checks,
    action_is_complete,
    statistics_check,
    no_rejected_files,
    no_flagged_episodes,
)
