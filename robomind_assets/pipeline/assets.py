"""The five assets. Each says what is to be written, and the IO manager writes it."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from robomind_assets.contract.field_maps import AGILEX
from robomind_assets.ingest.intake import admit
from robomind_assets.ingest.transfer import transfer
from robomind_assets.ingest.withdrawal import awaiting_frames
from robomind_assets.lake.publish.actions import backfill_action
from robomind_assets.lake.publish.info import publish
from robomind_assets.lake.publish.statistics import refresh_statistics
from robomind_assets.lake.publish.tags import is_published
from robomind_assets.lake.table import Table
from robomind_assets.lake.version import list_versions
from robomind_assets.lake.write.changes import Change
from robomind_assets.pipeline.columns import column_metadata
from robomind_assets.pipeline.executor import FileExecutor
from robomind_assets.pipeline.io_manager import PaimonIOManager, Writes
from robomind_assets.pipeline.mistakes import explains_mistakes
from robomind_assets.pipeline.partitions import FILES, Selection
from robomind_assets.pipeline.settings import Release, Source

Picked = dg.ResourceParam[Selection]
Warehouse = dg.ResourceParam[PaimonIOManager]


def _table_asset(per_file: bool) -> Callable[[Callable[..., Writes]], dg.AssetsDefinition]:
    # One run for any number of files, since runs would only queue for the writer lock.
    partitioning = {"partitions_def": FILES, "backfill_policy": dg.BackfillPolicy.single_run()}
    options: dict[str, Any] = partitioning if per_file else {}

    def define(function: Callable[..., Writes]) -> dg.AssetsDefinition:
        with warnings.catch_warnings():
            # `backfill_policy` is in beta, which is our concern and not the user's.
            warnings.simplefilter("ignore", dg.BetaWarning)
            return dg.asset(
                io_manager_key="warehouse",
                group_name=AGILEX.name,
                metadata=column_metadata(function.__name__),
                **options,
            )(explains_mistakes(function))

    return define


@_table_asset(per_file=True)
def episode(
    context: dg.AssetExecutionContext,
    source: Source,
    selection: Picked,
    executor: FileExecutor,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """One row for each recording. Validates new files, sets copies aside and allocates indices.

    Pick the partition `new` for every file that is not in the table yet. An archive is read only
    once, so this stores its members' frames too.
    """
    if release.is_done(context):
        return Writes([])
    group = warehouse.group
    annotating = source.annotating()
    admitting: Iterable[Change] = ()
    if source.asks_for_files or not (annotating and group.has_episodes()):
        delivery = source.deliver(may_be_empty=group.has_episodes())
        delivery = replace(delivery, files=selection.among(delivery.files, delivery.root))
        workers = executor.workers([str(delivery.root), group.warehouse], context.log)
        admitting = admit(warehouse.writer, workers, delivery)

    def changes() -> Iterator[Change]:
        yield from admitting
        if annotating:
            yield from annotating.changes(warehouse.writer)
            context.log.info(f"Annotations: {annotating.counts()}")
            context.add_asset_metadata({"annotations": annotating.counts()})

    return Writes(changes())


@_table_asset(per_file=True)
def frame(
    context: dg.AssetExecutionContext,
    episode: Table,
    selection: Picked,
    executor: FileExecutor,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """One row for each timestep: joint arrays, and the six images with their bytes untouched."""
    if release.is_done(context):
        return Writes([])
    writer = warehouse.writer
    records = [r for r in awaiting_frames(episode, writer.ledger) if r.source_key in selection]
    inputs = [str(record.input_root) for record in records[:1]]
    workers = executor.workers([*inputs, writer.group.warehouse], context.log)
    return Writes(transfer(writer, workers, records))


@_table_asset(per_file=True)
def canonical_action(
    context: dg.AssetExecutionContext,
    frame: Table,
    selection: Picked,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """The frame table's `action`: the master joints, left then right, as float32.

    It is filled wherever it is missing or out of date, whichever partitions are picked.
    """
    # Publication has checked every `action`, so a run with nothing new need not read them.
    is_done = release.is_done(context) or is_published(warehouse.group)
    return Writes([] if is_done else backfill_action(warehouse.group.robot, frame))


@_table_asset(per_file=False)
def stat(
    context: dg.AssetExecutionContext,
    episode: Table,
    canonical_action: Table,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """Action moments over the train split, and ACT's normalization over its successful episodes."""
    if tag := release.tag(warehouse.writer):
        return Writes(refresh_statistics(warehouse.group, episode, canonical_action, tag))
    context.log.info("There is nothing to publish, so the statistics stay as they are.")
    return Writes([])


@_table_asset(per_file=False)
def info(
    context: dg.AssetExecutionContext,
    episode: Table,
    canonical_action: Table,
    stat: Table,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """The group's description. Materializing it validates the tables and publishes a version."""
    writer = warehouse.writer
    release.enforce_strictness(writer)

    def changes() -> Iterator[Change]:
        if tag := release.tag(writer):
            yield from publish(episode, canonical_action, stat, writer, tag)
        newest = next(list_versions(writer.group))
        context.log.info(f"Published {tag}." if tag else f"Nothing new since {newest.tag}.")
        context.add_asset_metadata({"tag": newest.tag, "published": bool(tag)})

    return Writes(changes())


ASSETS = (episode, frame, canonical_action, stat, info)
