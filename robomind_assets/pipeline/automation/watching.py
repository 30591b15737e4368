"""The sensor that keeps the UI in step with the warehouse."""

from collections.abc import Sequence

import dagster as dg
import xxhash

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


def fingerprint(groups: Sequence[TableGroup], files: Sequence[SourceFile], *more: object) -> str:
    """Equal for two ticks only if the second would find what the first did. It reads no table."""
    raws = (raw for group in groups for raw in group.raw.values())
    tables = [(raw.snapshot(), sorted(raw.tags()), raw.schema()) for raw in raws]
    ledgers = [sorted(g.store.list(f"{g.state_folder}/ledger"))[-1:] for g in groups]
    store, path = groups[0].store, groups[0].register_file
    register = store.exists(path) and xxhash.xxh3_64_hexdigest(store.get(path))
    listing = [(file.route, file.path, *file.stamp) for file in files]
    robots = [group.robot for group in groups]
    return digest(groups[0].location, robots, tables, ledgers, register, listing, more)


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
        files = discover(source.root(), warehouse.robots.all) if source.folder else []
    except RobomindError as error:
        files = []
        notes.append(in_ui_terms(error))
    try:
        groups = warehouse.groups
        # Taken first, so that whatever happens during this tick makes the next one look again.
        shown = len(instance.get_dynamic_partitions(NAME)), event_log.newest_event_id(instance)
        seen = fingerprint(groups, files, *shown)
        is_whole = context.cursor == seen or mirror(
            instance, list(map(read_ledger, groups)), files, groups[0].is_being_written()
        )
        context.update_cursor(seen if is_whole else None)
        later = "" if is_whole else ", and the rest follows once the run or backfill has ended"
        notes.append(in_ui_terms(f"The pages show {groups[0].warehouse}{later}."))
    except RobomindError as error:
        notes.append(in_ui_terms(error))
    return dg.SkipReason(" ".join(notes))
