"""The schedule and the sensors. Only the sensor that launches nothing is on by default."""

import json
import os
import time

import dagster as dg
import xxhash

from robomind_assets.errors import RobomindError
from robomind_assets.ingest.status import survey
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import SetAside
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.jobs import ingest_and_publish, run_config
from robomind_assets.pipeline.partition_bar import catch_up, fates
from robomind_assets.pipeline.partitions import FILES, NEW, partition_key, unregistered
from robomind_assets.pipeline.settings import Source
from robomind_assets.source.discovery import discover

_TICK_SECONDS = 30
# A download that never pauses must not keep finished files waiting for days.
_PATIENCE = 30
# Not STARTED, which a killed run stays for good. The writer lock says whether one is alive.
_ON_THEIR_WAY = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]


def _settle_seconds() -> int:
    return int(os.environ.get("ROBOMIND_SETTLE_SECONDS") or 60)


def scheduled_version() -> dg.ScheduleDefinition:
    @dg.schedule(
        name="scheduled_version",
        cron_schedule=os.environ.get("ROBOMIND_SCHEDULE") or "0 0 * * *",
        job=ingest_and_publish,
    )
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Ingest what is pending, and publish fresh statistics under the tick's name."""
        tag = f"scheduled-{context.scheduled_execution_time:%Y-%m-%dT%H-%M}Z"
        config = run_config(
            source={"min_age_seconds": _settle_seconds()},
            release={"statistics_version": tag, "may_exist": True},
        )
        return dg.RunRequest(run_key=tag, partition_key=NEW, run_config=config)

    return tick


@dg.sensor(job=ingest_and_publish, minimum_interval_seconds=_TICK_SECONDS)
def ingest_new_files(
    context: dg.SensorEvaluationContext,
    source: Source,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> dg.RunRequest | dg.SkipReason:
    """Launch one run for all new files, once they have stopped changing."""
    statuses = survey(discover(source.root()), Ledger(warehouse.group))
    waiting = [s.file for s in statuses if s.status in ("new", "allocated")]
    if not waiting:
        return dg.SkipReason("There is no new file.")
    settle, now = _settle_seconds(), time.time()
    settled = [file for file in waiting if file.stamp.age(now) >= settle]
    arrived = min((file.stamp.changed_ns / 1e9 for file in settled), default=now)
    if not settled or (len(settled) < len(waiting) and now - arrived < _PATIENCE * settle):
        return dg.SkipReason(f"{len(waiting) - len(settled)} files are still changing.")
    if warehouse.group.is_being_written() or context.instance.get_runs_count(
        dg.RunsFilter(job_name=ingest_and_publish.name, statuses=_ON_THEIR_WAY)
    ):
        return dg.SkipReason("Another run is ingesting.")
    # Dagster launches a run key once, so files that make a run fail do not make it loop.
    run_key = xxhash.xxh3_64_hexdigest(repr(settled).encode())
    config = run_config(source={"min_age_seconds": settle})
    return dg.RunRequest(run_key=run_key, partition_key=NEW, run_config=config)


@dg.sensor(minimum_interval_seconds=_TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def register_files(
    context: dg.SensorEvaluationContext,
    source: Source,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> dg.SensorResult:
    """Give each file a partition, and bring the partition bar up to date with the warehouse."""
    keys: list[str] = []
    cursor = context.cursor
    try:
        if warehouse.folder:
            known = fates(Ledger(warehouse.group))
            keys += known
            # A run marks its own files as it goes.
            if not warehouse.group.is_being_written():
                catch_up(context.instance, warehouse.group, known, set(json.loads(cursor or "[]")))
                cursor = json.dumps(
                    [key for key, fate in known.items() if isinstance(fate, SetAside)]
                )
        if source.folder:
            keys += (partition_key(file.source_key) for file in discover(source.root()))
    except RobomindError as error:
        context.log.warning(str(error))
    requests = (
        [FILES.build_add_request(new)] if (new := unregistered(context.instance, keys)) else []
    )
    return dg.SensorResult(dynamic_partitions_requests=requests, cursor=cursor)
