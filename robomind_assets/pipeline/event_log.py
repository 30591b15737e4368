"""What we need of Dagster's storage. Every private Dagster name that we use is here."""

import logging
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import cast

import dagster as dg
from dagster._core.definitions import data_version as versions
from dagster._core.events import AssetObservationData, StepMaterializationData
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.storage.event_log import (
    ConsolidatedSqliteEventLogStorage,
    SqlEventLogStorage,
    SqliteEventLogStorage,
)
from dagster._core.storage.event_log.schema import DynamicPartitionsTable, SqlEventLogStorageTable
from dagster._core.storage.tags import (
    ASSET_PARTITION_RANGE_END_TAG,
    ASSET_PARTITION_RANGE_START_TAG,
    PARTITION_NAME_TAG,
)

_PER_TRANSACTION = 2000
_PER_STATEMENT = 500
_DATA_VERSION = "mirrored"

Event = dg.AssetMaterialization | dg.AssetObservation


@contextmanager
def keeping_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite tidies up whenever the last user leaves."""
    storage = instance.event_log_storage
    with ExitStack() as stack:
        if isinstance(storage, SqliteEventLogStorage):
            for path in map(storage.path_for_shard, (run_id, "index")):
                connection = stack.enter_context(closing(sqlite3.connect(path)))
                connection.execute("select count(*) from sqlite_master").fetchall()
        yield


def report_all(instance: dg.DagsterInstance, events: Sequence[Event]) -> None:
    """Like `report_runless_asset_event` for each, which on SQLite outlasts copying a small file.

    There it leaves the asset's latest event as it was, so that its page shows no single file.
    """
    storage = instance.event_log_storage
    if not isinstance(storage, SqliteEventLogStorage | ConsolidatedSqliteEventLogStorage):
        for event in events:
            instance.report_runless_asset_event(event)
        return
    for at in range(0, len(events), _PER_TRANSACTION):
        with storage.index_transaction() as connection:
            for event in events[at : at + _PER_TRANSACTION]:
                connection.execute(storage.prepare_insert_event(_log_entry(event)))


def _log_entry(event: Event) -> dg.EventLogEntry:
    data: StepMaterializationData | AssetObservationData
    if isinstance(event, dg.AssetObservation):
        kind, data = dg.DagsterEventType.ASSET_OBSERVATION, AssetObservationData(event)
    else:
        kind, data = dg.DagsterEventType.ASSET_MATERIALIZATION, StepMaterializationData(event)
    return dg.EventLogEntry(
        error_info=None,
        level=logging.INFO,
        user_message="",
        run_id=RUNLESS_RUN_ID,
        timestamp=time.time(),
        job_name=RUNLESS_JOB_NAME,
        dagster_event=dg.DagsterEvent(kind.value, RUNLESS_JOB_NAME, event_specific_data=data),
    )


def unmaterialize(
    instance: dg.DagsterInstance, asset: dg.AssetKey, keys: Collection[str], up_to: int | None
) -> bool:
    """Turn partitions grey again. Dagster can wipe only a whole asset, with all of its history.

    Events up to that id leave the asset's log, and stay in their runs'. False if there were none.
    """
    storage, events, count = instance.event_log_storage, SqlEventLogStorageTable, 0
    if keys and isinstance(storage, SqlEventLogStorage):
        with storage.index_transaction() as connection:
            for some in _in_parts(keys):
                update = events.update().where(
                    events.c.asset_key == asset.to_string(),
                    events.c.partition.in_(some),
                    events.c.dagster_event_type != dg.DagsterEventType.ASSET_OBSERVATION.value,
                    *([] if up_to is None else [events.c.id <= up_to]),
                )
                count += connection.execute(update.values(asset_key=None, partition=None)).rowcount
        storage.wipe_asset_cached_status(asset)
    return count > 0


def in_sync_with(instance: dg.DagsterInstance, parents: Sequence[dg.AssetKey]) -> dict[str, str]:
    """Tags for a materialization that has seen all of its parents'. Else the UI says "Unsynced"."""
    tags = {versions.DATA_VERSION_TAG: _DATA_VERSION}
    for parent in parents:
        record = instance.get_latest_data_version_record(parent)
        seen = record and versions.extract_data_version_from_entry(record.event_log_entry)
        tags[versions.CODE_VERSION_TAG] = _DATA_VERSION
        tags[versions.get_input_data_version_tag(parent)] = seen.value if seen else _DATA_VERSION
        tags[versions.get_input_event_pointer_tag(parent)] = str(newest_event_id(instance))
    return tags


def unregister(instance: dg.DagsterInstance, name: str, keys: Collection[str]) -> None:
    """Like `delete_dynamic_partition` for each, in one transaction."""
    storage, table = instance.event_log_storage, DynamicPartitionsTable
    if keys and isinstance(storage, SqlEventLogStorage):
        with storage.index_transaction() as connection:
            for some in _in_parts(keys):
                is_ours = table.c.partitions_def_name == name
                connection.execute(table.delete().where(is_ours, table.c.partition.in_(some)))


def _in_parts(keys: Collection[str]) -> Iterator[list[str]]:
    listed = list(keys)
    return (listed[at : at + _PER_STATEMENT] for at in range(0, len(listed), _PER_STATEMENT))


def observed_reasons(instance: dg.DagsterInstance, asset: dg.AssetKey) -> dict[str | None, object]:
    """Partition -> the `reason` of its latest observation."""
    reasons, cursor, has_more = {}, None, True
    while has_more:
        records, cursor, has_more = instance.fetch_observations(
            asset, _PER_TRANSACTION, cursor, ascending=True
        )
        for seen in filter(None, (record.asset_observation for record in records)):
            reasons[seen.partition] = getattr(seen.metadata.get("reason"), "value", None)
    return reasons


def latest_evaluations(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, tuple[dg.AssetCheckEvaluation, float]]:
    """With their times. A check whose last execution was skipped or cut short has none."""
    executions = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return {
        key: (execution.evaluation, execution.event.timestamp)
        for key, execution in executions.items()
        if execution.event and isinstance(execution.evaluation, dg.AssetCheckEvaluation)
    }


def newest_event_id(instance: dg.DagsterInstance) -> int | None:
    """It changes with any event about an asset or a run."""
    return instance.event_log_storage.get_maximum_record_id()


def partition_range(
    instance: dg.DagsterInstance, run: dg.DagsterRun, default: str
) -> dg.PartitionKeyRange:
    """A run that has none is given the default: its steps read these very tags, or would fail."""
    tags = cast(dict[str, str], run.tags)
    if ASSET_PARTITION_RANGE_START_TAG in tags:
        ends = ASSET_PARTITION_RANGE_START_TAG, ASSET_PARTITION_RANGE_END_TAG
        return dg.PartitionKeyRange(*(tags[end] for end in ends))
    if PARTITION_NAME_TAG not in tags:
        tags[PARTITION_NAME_TAG] = default
        instance.add_run_tags(run.run_id, {PARTITION_NAME_TAG: default})
    return dg.PartitionKeyRange(tags[PARTITION_NAME_TAG], tags[PARTITION_NAME_TAG])


def read_by_backfills(instance: dg.DagsterInstance) -> int | None:
    """The id up to which all backfills under way have read the events. None without any."""
    under_way = instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]))
    progress = (backfill.asset_backfill_data for backfill in under_way)
    return min(((data and data.latest_storage_id) or 0 for data in progress), default=None)
