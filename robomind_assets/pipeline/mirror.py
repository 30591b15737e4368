"""Making Dagster show a warehouse as it is. No work is ever decided from what it shows.

It compares what should be shown with what is, and reports only the difference. So it can run at
any time, after any change, and again.
"""

from collections.abc import Sequence

import dagster as dg

from robomind_assets.ingest.register import Register
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline import event_log
from robomind_assets.pipeline.bar import PER_FILE, Bar, bar_of
from robomind_assets.pipeline.claims import CLAIMS
from robomind_assets.pipeline.columns import PARENTS, TABLE_OF_ASSET
from robomind_assets.pipeline.pages import Page, page_of
from robomind_assets.pipeline.partitions import NAME, NEW
from robomind_assets.pipeline.robots import asset_key
from robomind_assets.source.files import SourceFile

_OTHERS = "files_of_other_robots"


def mirror(
    instance: dg.DagsterInstance,
    ledgers: Sequence[Ledger],
    files: Sequence[SourceFile],
    is_being_written: bool,
) -> bool:
    """Takes each robot's ledger. False if some of it has to wait for a writer or a backfill."""
    register = Register(ledgers[0].group)
    bars = [bar_of(ledger, files, register) for ledger in ledgers]
    others = register.count_others(files, [ledger.group.robot for ledger in ledgers])
    # A backfill goes by the partitions that it began with, and by the marks that its runs leave.
    read_up_to = event_log.read_by_backfills(instance)
    is_quiet = read_up_to is None and not is_being_written
    _register(instance, [key for bar in bars for key in bar.keys], may_remove=is_quiet)
    for ledger, bar in zip(ledgers, bars, strict=True):
        robot = ledger.group.robot
        for asset in TABLE_OF_ASSET:
            key = asset_key(robot, asset)
            if (page := page_of(asset, ledger.group, ledger)) is None:
                if is_quiet and instance.get_latest_materialization_event(key):
                    instance.wipe_assets([key])
                continue
            # Each file's partition stands alone, so only the others can be out of step.
            parents = [asset_key(robot, p) for p in PARENTS[asset] if asset not in PER_FILE]
            counts = others if asset == "info" else {}
            # Whatever was reported last is what the asset's page shows.
            has_changed = asset in PER_FILE and _colour(instance, bar, key, read_up_to)
            if has_changed or not (is_being_written or _is_shown(instance, page, parents, counts)):
                _report(
                    instance, page, parents, counts, NEW if bar.is_complete.get(asset) else None
                )
            if not is_being_written:
                _evaluate_checks(instance, ledger, asset)
        _give_reasons(instance, asset_key(robot, "episode"), bar.reasons)
    return is_quiet


def _is_shown(
    instance: dg.DagsterInstance, page: Page, parents: list[dg.AssetKey], others: dict[str, int]
) -> bool:
    latest, shown = instance.get_latest_materialization_event(page.key), page.as_shown(instance)
    earlier = filter(None, map(instance.get_latest_materialization_event, parents))
    return bool(
        latest
        and shown
        and getattr(shown.get(_OTHERS), "value", {}) == others
        and all(parent.timestamp < latest.timestamp for parent in earlier)
    )


def _report(
    instance: dg.DagsterInstance,
    page: Page,
    parents: list[dg.AssetKey],
    others: dict[str, int],
    partition: str | None,
) -> None:
    # They are counted beside the card, which need not be drawn again when one more arrives.
    metadata = {name: value for name, value in page.metadata(instance).items() if name != _OTHERS}
    metadata |= {_OTHERS: others} if others else {}
    tags = event_log.in_sync_with(
        instance, [] if page.summary["changed_since_version"] else parents
    )
    event = dg.AssetMaterialization(page.key, partition=partition, metadata=metadata, tags=tags)
    instance.report_runless_asset_event(event)


def _register(instance: dg.DagsterInstance, keys: list[str], may_remove: bool) -> None:
    registered = set(instance.get_dynamic_partitions(NAME))
    if added := [key for key in dict.fromkeys(keys) if key not in registered]:
        instance.add_dynamic_partitions(NAME, added)
    if may_remove:
        event_log.unregister(instance, NAME, registered - set(keys))


def _give_reasons(
    instance: dg.DagsterInstance, asset: dg.AssetKey, reasons: dict[str, str]
) -> None:
    given = event_log.observed_reasons(instance, asset) if reasons else {}
    event_log.report_all(
        instance,
        [
            dg.AssetObservation(asset, partition=key, metadata={"reason": reason})
            for key, reason in reasons.items()
            if given.get(key) != reason
        ],
    )


def _colour(
    instance: dg.DagsterInstance, bar: Bar, asset: dg.AssetKey, read_up_to: int | None
) -> bool:
    """Whether any partition changed colour, or is to."""
    green, done = instance.get_materialized_partitions(asset), bar.done[asset.path[-1]]
    wanted = done.keys() | ({NEW} if bar.is_complete[asset.path[-1]] else set())
    has_turned_back = event_log.unmaterialize(instance, asset, green - wanted, read_up_to)
    event_log.report_all(
        instance,
        [
            dg.AssetMaterialization(
                asset, partition=key, metadata={"episode_key": r.key, "frame_count": r.frame_count}
            )
            for key, r in done.items()
            if key not in green
        ],
    )
    return has_turned_back or bool(wanted - green)


def _evaluate_checks(instance: dg.DagsterInstance, ledger: Ledger, asset: str) -> None:
    robot = ledger.group.robot
    claims = {claim.key(robot): claim for claim in CLAIMS if claim.asset == asset}
    latest = instance.get_latest_materialization_event(asset_key(robot, asset))
    shown = event_log.latest_evaluations(instance, list(claims))
    for key, claim in claims.items():
        evaluation = dg.AssetCheckEvaluation(**claim.evaluate(ledger.group, ledger))
        before, at = shown.get(key, (None, 0.0))
        # The UI blanks a check that is older than its asset's latest materialization.
        if (
            not before
            or before.metadata != evaluation.metadata
            or (latest and at < latest.timestamp)
        ):
            instance.report_runless_asset_event(evaluation)
