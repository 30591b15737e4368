"""Telling Dagster what the warehouse holds, file by file. No work is decided from this."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

import dagster as dg

from robomind_assets.errors import printable
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.actions import episodes_with_stale_action
from robomind_assets.lake.write.changes import Change, entry_of
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import EpisodeRecord, SetAside
from robomind_assets.pipeline.event_log import report_materializations
from robomind_assets.pipeline.partitions import NEW, Selection, partition_key

_ASSETS = ("episode", "frame", "canonical_action")

Fate = EpisodeRecord | SetAside


def fates(ledger: Ledger) -> dict[str, Fate]:
    """Partition key -> what became of that file."""
    known: list[Fate] = [*ledger.held(), *ledger.set_aside.values()]
    return {partition_key(fate.source_key): fate for fate in known}


def _describe(fate: Fate | None) -> dict[str, str | int]:
    if fate is None:
        return {"status": "not ingested"}
    if isinstance(fate, SetAside):
        return {"status": fate.status, "reason": fate.reason}
    return {"status": "ingested", "episode_key": fate.key, "frame_count": fate.frame_count}


def _events(assets: Sequence[str], fate: Fate) -> Iterator[dg.AssetMaterialization]:
    key = partition_key(fate.source_key)
    return (dg.AssetMaterialization(a, partition=key, metadata=_describe(fate)) for a in assets)


def marking_partitions(
    context: dg.AssetExecutionContext,
    ledger: Ledger,
    changes: Iterable[Change],
    episode_indices: Collection[int] = (),
) -> Iterator[Change]:
    """Pass `changes` on, marking each one's files once it is committed, and then these episodes."""
    asset, picked = context.asset_key.path[-1], Selection(context).keys

    def mark(assets: Sequence[str], done: Iterable[Fate]) -> None:
        if not context.instance.is_ephemeral:
            events = (event for fate in done for event in _events(assets, fate))
            report_materializations(
                context.instance, [e for e in events if e.partition not in picked]
            )

    for change in changes:
        entry = entry_of(change)
        known_reasons = {path: file.reason for path, file in ledger.set_aside.items()}
        yield change
        for file in entry.set_aside:
            if file.status == "rejected" and file.reason != known_reasons.get(file.path):
                retry = "" if file.is_final else " The next run tries it again."
                context.log.warning(printable(f"Rejected {file.source_key}: {file.reason}.{retry}"))
        mark([asset], (record for record in entry.episodes if record.is_held))
        mark(_ASSETS, entry.set_aside)
    mark([asset], (ledger.episodes[i] for i in sorted(episode_indices) if i in ledger.episodes))

    # Dagster marks each picked partition whatever became of its file, so it has to say what did.
    known = fates(ledger) if picked != {NEW} else {}
    for key in picked - {NEW}:
        context.add_asset_metadata(_describe(known.get(key)), partition_key=key)


def catch_up(
    instance: dg.DagsterInstance, group: TableGroup, known: Mapping[str, Fate], refused: set[str]
) -> None:
    """Mark what was done elsewhere. `refused` are the partitions that were last shown as such."""
    marked = {asset: instance.get_materialized_partitions(dg.AssetKey(asset)) for asset in _ASSETS}
    without_action = cache(lambda: episodes_with_stale_action(group.robot, group.latest("frame")))
    events: list[dg.AssetMaterialization] = []
    for key, fate in known.items():
        has_turned = isinstance(fate, SetAside) != (key in refused)
        assets = [asset for asset in _ASSETS if has_turned or key not in marked[asset]]
        if assets and isinstance(fate, EpisodeRecord):
            done = 1 if fate.state == "allocated" else 2 if fate.index in without_action() else 3
            assets = [asset for asset in assets if asset in _ASSETS[:done]]
        events += _events(assets, fate)
    report_materializations(instance, events)
