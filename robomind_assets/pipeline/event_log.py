"""Making Dagster's SQLite event log keep up. Every private Dagster name that we use is here."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import dagster as dg
from dagster._core.events import StepMaterializationData
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqliteEventLogStorage

_PER_TRANSACTION = 2000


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


def report_materializations(
    instance: dg.DagsterInstance, events: Sequence[dg.AssetMaterialization]
) -> None:
    """Like `report_runless_asset_event` for each, which on SQLite outlasts copying a small file."""
    storage = instance.event_log_storage
    if isinstance(storage, SqliteEventLogStorage | ConsolidatedSqliteEventLogStorage):
        # Each asset's last event goes the usual way, which also updates that asset's summary row.
        last = {event.asset_key: event for event in events}
        earlier = [event for event in events if event is not last[event.asset_key]]
        for at in range(0, len(earlier), _PER_TRANSACTION):
            with storage.index_transaction() as connection:
                for event in earlier[at : at + _PER_TRANSACTION]:
                    connection.execute(storage.prepare_insert_event(_log_entry(event)))
        events = list(last.values())
    for event in events:
        instance.report_runless_asset_event(event)


def _log_entry(event: dg.AssetMaterialization) -> dg.EventLogEntry:
    kind = dg.DagsterEventType.ASSET_MATERIALIZATION.value
    return dg.EventLogEntry(
        error_info=None,
        level=logging.INFO,
        user_message="",
        run_id=RUNLESS_RUN_ID,
        timestamp=time.time(),
        job_name=RUNLESS_JOB_NAME,
        dagster_event=dg.DagsterEvent(
            kind, RUNLESS_JOB_NAME, event_specific_data=StepMaterializationData(event)
        ),
    )
