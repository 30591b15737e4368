"""The schedule and the sensors. Only the sensor that launches nothing is on by default."""

import json
import os
import time
from collections.abc import Iterator
from functools import cache
from itertools import islice

import dagster as dg
import xxhash

from robomind_assets.errors import RobomindError
from robomind_assets.lake.actions import episodes_with_stale_action
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.ledger import Refusal
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.jobs import ingest_and_publish, run_config
from robomind_assets.pipeline.partition_bar import PARTITIONED_ASSETS, Fate, fates, materialization
from robomind_assets.pipeline.partitions import FILES, NEW, partition_key, unregistered
from robomind_assets.pipeline.settings import Source
from robomind_assets.pipeline.survey import survey
from robomind_assets.source.discovery import discover

_TICK_SECONDS = 30
_EVENTS_PER_TICK = 1000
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
        """Ingest what is pending, recompute statistics and publish a version named after the tick."""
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
    standings = survey(discover(source.root()), warehouse.group.read_ledger())
    waiting = [s.file for s in standings if s.status in ("new", "allocated")]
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
    source_keys: list[str] = []
    events: list[dg.AssetMaterialization] = []
    refused: set[str] = set(json.loads(context.cursor or "[]"))
    try:
        if source.folder:
            source_keys += [file.key for file in discover(source.root())]
    except RobomindError as error:
        context.log.warning(str(error))
    if warehouse.folder:
        known = fates(warehouse.group.read_ledger())
        source_keys += known
        # A run marks its own files as it goes.
        if not warehouse.group.is_being_written():
            missing = _missing_events(context.instance, warehouse.group, known, refused)
            events = list(islice(missing, _EVENTS_PER_TICK))
    keys = unregistered(context.instance, dict.fromkeys(source_keys))
    return dg.SensorResult(
        dynamic_partitions_requests=[FILES.build_add_request(keys)] if keys else [],
        asset_events=events,
        cursor=json.dumps(sorted(refused)),
    )


def _missing_events(
    instance: dg.DagsterInstance, group: TableGroup, known: dict[str, Fate], refused: set[str]
) -> Iterator[dg.AssetMaterialization]:
    """`refused` has the partitions last shown as refused, and is kept up to date."""
    marked = {a: instance.get_materialized_partitions(dg.AssetKey(a)) for a in PARTITIONED_ASSETS}
    without_action = cache(lambda: episodes_with_stale_action(group.latest("frame")))
    for source_key, fate in known.items():
        key = partition_key(source_key)
        has_turned = isinstance(fate, Refusal) != (key in refused)
        assets = [asset for asset in PARTITIONED_ASSETS if has_turned or key not in marked[asset]]
        if assets and not isinstance(fate, Refusal):
            done = 1 if fate.state == "allocated" else 2 if fate.index in without_action() else 3
            assets = [asset for asset in assets if asset in PARTITIONED_ASSETS[:done]]
        yield from (materialization(asset, fate) for asset in assets)
        if has_turned:
            refused ^= {key}
