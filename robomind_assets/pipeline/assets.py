"""A robot's five assets. Each says what is to be written, and the IO manager writes it."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from robomind_assets.contract.robot import Robot
from robomind_assets.errors import NothingToTrainOnError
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
from robomind_assets.pipeline.columns import PARENTS, column_metadata
from robomind_assets.pipeline.executor import FileExecutor
from robomind_assets.pipeline.io_manager import NOTHING, PaimonIOManager, Writes
from robomind_assets.pipeline.mistakes import explains_mistakes
from robomind_assets.pipeline.partitions import FILES, Selection
from robomind_assets.pipeline.robots import asset_key, robot_name_of
from robomind_assets.pipeline.settings import Release, Source
from robomind_assets.pipeline.sharing import Sharing

Picked = dg.ResourceParam[Selection]
Shared = dg.ResourceParam[Sharing]
Warehouse = dg.ResourceParam[PaimonIOManager]
Input = Table | None
"""None for one of several robots that has no tables, as the input has none of its files."""


def episode(
    context: dg.AssetExecutionContext,
    source: Source,
    selection: Picked,
    sharing: Shared,
    executor: FileExecutor,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """One row for each recording. Validates new files, sets copies aside and allocates indices.

    Pick the partition `new` for every file that is not in the table yet. An archive is read only
    once, so this stores its members' frames too.
    """
    group = warehouse.group_of(name := robot_name_of(context.asset_key))
    if release.is_done(context, group):
        return Writes([])
    annotating = source.annotating()
    admitting: Iterable[Change] = ()
    if source.asks_for_files or not (annotating and warehouse.has_episodes()):
        delivery = sharing.delivery(source, selection)
        workers = executor.workers([delivery.root, group.warehouse], context.log)
        if not sharing.has_work_for(group, workers):
            return NOTHING
        delivery = replace(delivery, replace=sharing.to_replace(name))
        admitting = admit(warehouse.writer_of(name), workers, sharing.sorter, delivery)
    elif not group.has_episodes():
        return NOTHING

    def changes() -> Iterator[Change]:
        yield from admitting
        if annotating:
            yield from annotating.changes(warehouse.writer_of(name))
            context.log.info(f"Annotations: {annotating.counts()}")
            context.add_asset_metadata({"annotations": annotating.counts()})
        if others := sharing.count_others():
            context.add_asset_metadata({"other_robots": others})

    return Writes(changes())


def frame(
    context: dg.AssetExecutionContext,
    episode: Input,
    selection: Picked,
    executor: FileExecutor,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """One row for each timestep: joint arrays, and the images with their bytes untouched."""
    if episode is None:
        return NOTHING
    writer = warehouse.writer_of(robot_name_of(context.asset_key))
    if release.is_done(context, writer.group):
        return Writes([])
    records = [r for r in awaiting_frames(episode, writer.ledger) if r.source_key in selection]
    inputs = [record.input_root for record in records[:1]]
    workers = executor.workers([*inputs, writer.group.warehouse], context.log)
    return Writes(transfer(writer, workers, records))


def canonical_action(
    context: dg.AssetExecutionContext,
    frame: Input,
    selection: Picked,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """The frame table's `action`: the arrays that the field map names, side by side, as float32.

    It is filled wherever it is missing or out of date, whichever partitions are picked.
    """
    if frame is None:
        return NOTHING
    group = warehouse.group_of(robot_name_of(context.asset_key))
    # Publication has checked every `action`, so a run with nothing new need not read them.
    is_done = release.is_done(context, group) or is_published(group)
    return Writes([] if is_done else backfill_action(group.robot, frame))


def stat(
    context: dg.AssetExecutionContext,
    episode: Input,
    canonical_action: Input,
    sharing: Shared,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """Action moments over the train split, and ACT's normalization over its successful episodes."""
    if episode is None or canonical_action is None:
        return NOTHING
    group = warehouse.group_of(robot_name_of(context.asset_key))

    def changes() -> Iterator[Change]:
        if not (tag := release.tag(group)):
            context.log.info("There is nothing to publish, so the statistics stay as they are.")
            return
        try:
            yield from refresh_statistics(group, episode, canonical_action, tag)
        except NothingToTrainOnError as error:
            sharing.hold_back(group, error)

    return Writes(changes())


def info(
    context: dg.AssetExecutionContext,
    episode: Input,
    canonical_action: Input,
    stat: Input,
    sharing: Shared,
    release: Release,
    warehouse: Warehouse,
) -> Writes:
    """The group's description. Materializing it validates the tables and publishes a version."""
    if episode is None or canonical_action is None or stat is None:
        return NOTHING
    writer = warehouse.writer_of(name := robot_name_of(context.asset_key))
    release.enforce_strictness(writer)
    if name in sharing.held_back:
        return NOTHING

    def changes() -> Iterator[Change]:
        if tag := release.tag(writer.group):
            yield from publish(episode, canonical_action, stat, writer, tag)
        newest = next(list_versions(writer.group))
        context.log.info(f"Published {tag}." if tag else f"Nothing new since {newest.tag}.")
        context.add_asset_metadata({"tag": newest.tag, "published": bool(tag)})

    return Writes(changes())


def assets_of(robot: Robot) -> list[dg.AssetsDefinition]:
    # One run for any number of files, since runs would only queue for the writer lock.
    per_file = {"partitions_def": FILES, "backfill_policy": dg.BackfillPolicy.single_run()}
    return [
        *(_define(robot, function, **per_file) for function in (episode, frame, canonical_action)),
        *(_define(robot, function) for function in (stat, info)),
    ]


def _define(robot: Robot, function: Callable[..., Writes], **options: Any) -> dg.AssetsDefinition:
    name = function.__name__
    with warnings.catch_warnings():
        # `backfill_policy` is in beta, which is our concern and not the user's.
        warnings.simplefilter("ignore", dg.BetaWarning)
        return dg.asset(
            key=asset_key(robot, name),
            ins={parent: dg.AssetIn(asset_key(robot, parent)) for parent in PARENTS[name]},
            io_manager_key="warehouse",
            group_name=robot.name,
            metadata=column_metadata(robot, name),
            **options,
        )(explains_mistakes(function))
