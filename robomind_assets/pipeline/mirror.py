"""Making Dagster show a warehouse as it is. No work is ever decided from what it shows.

It compares what should be shown with what is, and reports only the difference. So it can run at
any time, after any change, and again.
"""

from collections.abc import Sequence

import dagster as dg

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline import event_log
from robomind_assets.pipeline.bar import PER_FILE, Bar, bar_of
from robomind_assets.pipeline.claims import CLAIMS
from robomind_assets.pipeline.columns import TABLE_OF_ASSET
from robomind_assets.pipeline.pages import STATE, page_of
from robomind_assets.pipeline.partitions import NAME, NEW
from robomind_assets.source.discovery import SourceFile

ASSET_KEYS = [dg.AssetKey(asset) for asset in TABLE_OF_ASSET]


def mirror(
    instance: dg.DagsterInstance,
    group: TableGroup,
    ledger: Ledger,
    files: Sequence[SourceFile],
    is_being_written: bool,
) -> bool:
    """False if some of it has to wait for a writer or a backfill to end."""
    bar = bar_of(group, ledger, files)
    # A backfill goes by the partitions that it began with, and by the marks that its runs leave.
    may_remove = not (is_being_written or event_log.has_backfill_under_way(instance))
    _register(instance, bar, may_remove)
    for asset in TABLE_OF_ASSET:
        page = page_of(asset, group, ledger) if group.exists("info") else None
        if page is None:
            if may_remove and _latest(instance, asset):
                instance.wipe_assets([dg.AssetKey(asset)])
            continue
        has_changed = asset in PER_FILE and _colour(instance, bar, asset, may_remove)
        latest = _latest(instance, asset)
        shown = latest and latest.asset_materialization
        is_stale = (
            not shown or getattr(shown.metadata.get(STATE), "value", None) != page.summary[STATE]
        )
        # Whatever was reported last is what the asset's page shows.
        if has_changed or (is_stale and not is_being_written):
            partition = NEW if bar.is_complete.get(asset) else None
            event = dg.AssetMaterialization(asset, partition=partition, metadata=page.metadata())
            instance.report_runless_asset_event(event)
        if not is_being_written:
            _evaluate_checks(instance, group, ledger, asset)
    return may_remove


def _latest(instance: dg.DagsterInstance, asset: str) -> dg.EventLogEntry | None:
    return instance.get_latest_materialization_event(dg.AssetKey(asset))


def _register(instance: dg.DagsterInstance, bar: Bar, may_remove: bool) -> None:
    registered = set(instance.get_dynamic_partitions(NAME))
    if added := [key for key in bar.keys if key not in registered]:
        instance.add_dynamic_partitions(NAME, added)
    if may_remove:
        event_log.unregister(instance, NAME, registered - set(bar.keys))
    given = event_log.observed_reasons(instance, "episode") if bar.reasons else {}
    event_log.report_all(
        instance,
        [
            dg.AssetObservation("episode", partition=key, metadata={"reason": reason})
            for key, reason in bar.reasons.items()
            if given.get(key) != reason
        ],
    )


def _colour(instance: dg.DagsterInstance, bar: Bar, asset: str, may_remove: bool) -> bool:
    """Whether any partition changed colour, or is to."""
    green = instance.get_materialized_partitions(dg.AssetKey(asset))
    wanted = bar.done[asset].keys() | ({NEW} if bar.is_complete[asset] else set())
    wrong = green - wanted if may_remove else set()
    event_log.unmaterialize(instance, dg.AssetKey(asset), wrong)
    event_log.report_all(
        instance,
        [
            dg.AssetMaterialization(
                asset, partition=key, metadata={"episode_key": r.key, "frame_count": r.frame_count}
            )
            for key, r in bar.done[asset].items()
            if key not in green
        ],
    )
    return bool(wrong or wanted - green)


def _evaluate_checks(
    instance: dg.DagsterInstance, group: TableGroup, ledger: Ledger, asset: str
) -> None:
    claims, latest = [claim for claim in CLAIMS if claim.asset == asset], _latest(instance, asset)
    shown = event_log.latest_evaluations(instance, [claim.key for claim in claims])
    for claim in claims:
        evaluation = dg.AssetCheckEvaluation(**claim.evaluate(group, ledger))
        before, at = shown.get(claim.key, (None, 0.0))
        # The UI blanks a check that is older than its asset's latest materialization.
        if (
            not before
            or before.metadata != evaluation.metadata
            or (latest and at < latest.timestamp)
        ):
            instance.report_runless_asset_event(evaluation)
