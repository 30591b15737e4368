"""The sensor that keeps the UI in step with the warehouse."""

from collections.abc import Sequence

import dagster as dg

from robomind_assets.errors import RobomindError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.adoption import read_ledger
from robomind_assets.pipeline import event_log
from robomind_assets.pipeline.digest import digest
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.liveness import end_dead_runs
from robomind_assets.pipeline.mirror import mirror
from robomind_assets.pipeline.mistakes import in_ui_terms
from robomind_assets.pipeline.partitions import NAME
from robomind_assets.pipeline.settings import Source
from robomind_assets.source.discovery import discover
from robomind_assets.source.files import SourceFile

TICK_SECONDS = 30


def fingerprint(group: TableGroup, files: Sequence[SourceFile], *more: object) -> str:
    """Equal for two ticks only if the second would find what the first did. It reads no table."""
    tables = [(raw.snapshot(), sorted(raw.tags()), raw.schema()) for raw in group.raw.values()]
    ledger = sorted(group.store.list(f"{group.state_folder}/ledger"))[-1:]
    listing = [(file.route, file.path, *file.stamp) for file in files]
    return digest(group.location, tables, ledger, listing, more)


@dg.sensor(
    description="Keeps partitions, checks and cards in step with the warehouse, whoever changed "
    "it, and marks killed runs as failed. It launches nothing.",
    minimum_interval_seconds=TICK_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def register_files(
    context: dg.SensorEvaluationContext,
    source: Source,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> dg.SkipReason:
    instance, notes = context.instance, []
    if dead := end_dead_runs(instance):
        notes.append(f"Marked {len(dead)} killed runs as failed.")
    try:
        files = discover(source.root()) if source.folder else []
    except RobomindError as error:
        files = []
        notes.append(in_ui_terms(error))
    try:
        group = warehouse.group
        # Taken first, so that whatever happens during this tick makes the next one look again.
        shown = len(instance.get_dynamic_partitions(NAME)), event_log.newest_event_id(instance)
        seen = fingerprint(group, files, *shown)
        is_whole = context.cursor == seen or mirror(
            instance, group, read_ledger(group), files, group.is_being_written()
        )
        context.update_cursor(seen if is_whole else None)
        later = "" if is_whole else ", and the rest follows once the run or backfill has ended"
        notes.append(in_ui_terms(f"The pages show {group.warehouse}{later}."))
    except RobomindError as error:
        notes.append(in_ui_terms(error))
    return dg.SkipReason(" ".join(notes))
