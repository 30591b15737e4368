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
from robomind_assets.pipeline.pages import Page, page_of
from robomind_assets.pipeline.partitions import NAME, NEW
from robomind_assets.source.files import SourceFile

_PARENTS = {
    "stat": ("episode", "canonical_action"),
    "info": ("episode", "canonical_action", "stat"),
}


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
    read_up_to = event_log.read_by_backfills(instance)
    is_quiet = read_up_to is None and not is_being_written
    _register(instance, bar, may_remove=is_quiet)
    for asset in TABLE_OF_ASSET:
        if (page := page_of(asset, group, ledger)) is None:
            if is_quiet and _latest(instance, asset):
                instance.wipe_assets([dg.AssetKey(asset)])
            continue
        # Whatever was reported last is what the asset's page shows.
        has_changed = asset in PER_FILE and _colour(instance, bar, asset, read_up_to)
        if has_changed or not (is_being_written or _is_shown(instance, asset, page)):
            _report(instance, asset, page, NEW if bar.is_complete.get(asset) else None)
        if not is_being_written:
            _evaluate_checks(instance, group, ledger, asset)
    return is_quiet


def _is_shown(instance: dg.DagsterInstance, asset: str, page: Page) -> bool:
    latest = _latest(instance, asset)
    parents = filter(None, (_latest(instance, parent) for parent in _PARENTS.get(asset, ())))
    return bool(
        latest
        and page.as_shown(instance)
        and all(parent.timestamp < latest.timestamp for parent in parents)
    )


def _report(instance: dg.DagsterInstance, asset: str, page: Page, partition: str | None) -> None:
    metadata = page.metadata(instance)
    parents = () if page.summary["changed_since_version"] else _PARENTS.get(asset, ())
    tags = event_log.in_sync_with(instance, parents)
    event = dg.AssetMaterialization(asset, partition=partition, metadata=metadata, tags=tags)
    instance.report_runless_asset_event(event)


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


def _colour(instance: dg.DagsterInstance, bar: Bar, asset: str, read_up_to: int | None) -> bool:
    """Whether any partition changed colour, or is to."""
    green = instance.get_materialized_partitions(dg.AssetKey(asset))
    wanted = bar.done[asset].keys() | ({NEW} if bar.is_complete[asset] else set())
    has_turned_back = event_log.unmaterialize(
        instance, dg.AssetKey(asset), green - wanted, read_up_to
    )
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
    return has_turned_back or bool(wanted - green)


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
