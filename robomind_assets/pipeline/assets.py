"""The five assets. Each says what is to be written, and the IO manager writes it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from robomind_assets.contract.field_maps import AGILEX
from robomind_assets.ingest.intake import admit
from robomind_assets.ingest.transfer import transfer
from robomind_assets.ingest.withdrawal import awaiting_frames
from robomind_assets.lake.publish.actions import backfill_action, episodes_with_stale_action
from robomind_assets.lake.publish.info import publish
from robomind_assets.lake.publish.statistics import compute_statistics, statistics_row
from robomind_assets.lake.publish.tags import newest_sound_version
from robomind_assets.lake.table import Table
from robomind_assets.lake.version import list_versions
from robomind_assets.lake.write.changes import Change, Overwrite
from robomind_assets.pipeline import cards
from robomind_assets.pipeline.columns import column_metadata
from robomind_assets.pipeline.executor import FileExecutor
from robomind_assets.pipeline.io_manager import PaimonIOManager, Writes
from robomind_assets.pipeline.partition_bar import marking_partitions
from robomind_assets.pipeline.partitions import FILES, Selection
from robomind_assets.pipeline.settings import Release, Source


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
            )(function)

    return define


@_table_asset(per_file=True)
def episode(
    context: dg.AssetExecutionContext,
    source: Source,
    executor: FileExecutor,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> Writes:
    """One row for each recording. Validates new files, sets copies aside and allocates indices.

    Pick the partition `new` for every file that is not in the table yet.
    """
    selection = Selection(context)
    delivery = source.deliver(may_be_empty=warehouse.group.has_episodes())
    selection.register((file.source_key for file in delivery.files), delivery.root)
    delivery = replace(
        delivery, files=[file for file in delivery.files if file.source_key in selection]
    )

    writer = warehouse.writer
    workers = executor.workers([str(delivery.root), writer.group.warehouse], context.log)
    return Writes(marking_partitions(context, writer.ledger, admit(writer, workers, delivery)))


@_table_asset(per_file=True)
def frame(
    context: dg.AssetExecutionContext,
    episode: Table,
    executor: FileExecutor,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> Writes:
    """One row for each timestep: joint arrays, and the six images with their bytes untouched."""
    writer, selection = warehouse.writer, Selection(context)
    records = [r for r in awaiting_frames(episode, writer.ledger) if r.source_key in selection]
    inputs = [str(record.input_root) for record in records[:1]]
    workers = executor.workers([*inputs, writer.group.warehouse], context.log)
    return Writes(marking_partitions(context, writer.ledger, transfer(writer, workers, records)))


@_table_asset(per_file=True)
def canonical_action(
    context: dg.AssetExecutionContext,
    frame: Table,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> Writes:
    """The frame table's `action`: the master joints, left then right, as float32.

    It is filled wherever it is missing or out of date, whichever partitions are picked.
    """
    robot = warehouse.group.robot
    filled = episodes_with_stale_action(robot, frame)
    return Writes(
        marking_partitions(context, warehouse.writer.ledger, backfill_action(robot, frame), filled)
    )


@_table_asset(per_file=False)
def stat(
    context: dg.AssetExecutionContext,
    episode: Table,
    canonical_action: Table,
    release: Release,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> Writes:
    """Action moments over the train split, and ACT's normalization over its successful episodes."""
    tag = release.tag(warehouse.writer)
    if tag is None:
        context.log.info("The statistics of the newest version still hold.")
        return Writes([])
    robot, previous = warehouse.group.robot, newest_sound_version(warehouse.group)
    stats = compute_statistics(robot, episode, canonical_action)
    context.add_output_metadata(cards.statistics_card(robot, stats, previous))
    return Writes([Overwrite("stat", statistics_row(robot, canonical_action, tag, stats))])


@_table_asset(per_file=False)
def info(
    context: dg.AssetExecutionContext,
    episode: Table,
    canonical_action: Table,
    stat: Table,
    release: Release,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> Writes:
    """The group's description. Materializing it validates the tables and publishes a version."""
    writer = warehouse.writer
    release.enforce_strictness(writer)

    def changes() -> Iterator[Change]:
        if tag := release.tag(writer):
            yield from publish(episode, canonical_action, stat, writer, tag)
        newest = next(list_versions(writer.group))
        context.log.info(f"Published {tag}." if tag else f"Nothing new since {newest.tag}.")
        # No one can look at a card on an instance that ends with the run.
        card = {} if context.instance.is_ephemeral else cards.dataset_card(newest, writer.ledger)
        context.add_asset_metadata({"tag": newest.tag, "published": bool(tag), **card})

    return Writes(changes())


ASSETS = (episode, frame, canonical_action, stat, info)
