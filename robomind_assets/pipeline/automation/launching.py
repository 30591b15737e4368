"""The sensor and the schedule that launch runs."""

import time
from collections.abc import Sequence

import dagster as dg

from robomind_assets.contract.tables import ROLES, Quality
from robomind_assets.errors import SettingError
from robomind_assets.ingest.register import Register
from robomind_assets.ingest.status import survey
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import is_published, sound_versions
from robomind_assets.lake.write.ledger import WRITER_PROPERTY, Ledger
from robomind_assets.pipeline import environment
from robomind_assets.pipeline.automation.watching import TICK_SECONDS, fingerprint
from robomind_assets.pipeline.digest import digest
from robomind_assets.pipeline.io_manager import RUN_OWNER, PaimonIOManager
from robomind_assets.pipeline.jobs import ingest_and_publish, run_config
from robomind_assets.pipeline.mistakes import explains_mistakes
from robomind_assets.pipeline.partitions import NEW
from robomind_assets.pipeline.settings import Source
from robomind_assets.source.discovery import discover
from robomind_assets.source.files import SourceFile

# A download that never pauses must not keep finished files waiting for days.
_PATIENCE = 30
_WORK_TAG = "robomind/work"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 120, 6 * 3600
# A run that was killed as it started stays STARTING. Once it has started, `liveness` knows.
_STARTING_SECONDS = 300
_NOTHING_NEW = "There is no new file, and the newest version is up to date."


def scheduled_version() -> dg.ScheduleDefinition:
    try:
        cron = environment.cron_schedule()
        description = "Ingests the files that have settled, and publishes under the tick's name."
    except SettingError as error:  # The rest of the definitions has to load all the same.
        cron, description = "* * * * *", str(error)

    @dg.schedule(
        name="scheduled_version",
        cron_schedule=cron,
        job=ingest_and_publish,
        description=description,
    )
    @explains_mistakes
    def tick(
        context: dg.ScheduleEvaluationContext,
        source: Source,
        warehouse: dg.ResourceParam[PaimonIOManager],
    ) -> dg.RunRequest | dg.SkipReason:
        environment.cron_schedule()
        settle = environment.settle_seconds()
        if not warehouse.has_episodes():
            files = _waiting(warehouse.groups, discover(source.root(), warehouse.robots.all))
            if not _settled(files, settle):
                return dg.SkipReason(
                    f"There is nothing to publish yet: {len(files)} files are still changing."
                )
        tag = f"scheduled-{context.scheduled_execution_time:%Y-%m-%dT%H-%M}Z"
        return _request(tag, settle, statistics_version=tag, if_taken="skip")

    return tick


@dg.sensor(
    description="Launches one run for all new files once they have stopped changing, or to finish "
    "what an earlier run left.",
    job=ingest_and_publish,
    minimum_interval_seconds=TICK_SECONDS,
)
@explains_mistakes
def ingest_new_files(
    context: dg.SensorEvaluationContext,
    source: Source,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> dg.RunRequest | dg.SkipReason:
    settle, groups = environment.settle_seconds(), warehouse.groups
    files = discover(source.root(), warehouse.robots.all)
    if context.cursor == (seen := fingerprint(groups, files)):
        return dg.SkipReason(_NOTHING_NEW)
    if groups[0].is_being_written() or _has_run_on_its_way(context.instance):
        return dg.SkipReason("Another run is ingesting.")

    waiting = _waiting(groups, files)
    settled = _settled(waiting, settle)
    longest = max((file.stamp.age(time.time()) for file in settled), default=0)
    if len(settled) < len(waiting) and (not settled or longest < _PATIENCE * settle):
        return dg.SkipReason(f"{len(waiting) - len(settled)} files are still changing.")
    if not waiting:
        excuses = [_excuse(g) for g in groups if g.has_episodes() and not is_published(g)]
        if not excuses:
            context.update_cursor(seen)
            return dg.SkipReason(_NOTHING_NEW)
        if all(excuses):
            return dg.SkipReason(" ".join(["There is no new file.", *dict.fromkeys(excuses)]))

    newest = (next(sound_versions(group), None) for group in groups)
    work = digest(groups[0].location, settled or [one and one.tag for one in newest])
    tries = context.instance.get_run_records(dg.RunsFilter(tags={_WORK_TAG: work}))
    if (pause := _pause(tries)) > 0:
        return dg.SkipReason(
            f"{len(tries)} runs have not finished this work; the last was "
            f"{tries[0].dagster_run.run_id}. The next starts in {-(-pause // 60):.0f} minutes, "
            "or once the files change."
        )
    # No run key: Dagster would never launch the same work again.
    return _request(None, settle, {_WORK_TAG: work}, if_taken="number")


def _request(
    run_key: str | None, settle: int, tags: dict[str, str] | None = None, **release: str
) -> dg.RunRequest:
    config = run_config(source={"min_age_seconds": settle}, release=release)
    return dg.RunRequest(run_key, config, tags, partition_key=NEW)


def _waiting(groups: Sequence[TableGroup], files: Sequence[SourceFile]) -> list[SourceFile]:
    """Those that some robot has yet to look at, or to finish."""
    register = Register(groups[0])
    statuses = (status for group in groups for status in survey(files, Ledger(group), register))
    pending = (s.file for s in statuses if s.status in ("new", "allocated") and not s.file.archive)
    return list(dict.fromkeys(pending))


def _excuse(group: TableGroup) -> str:
    """Why no run is launched to publish the group's changes. Empty if one is to be."""
    if not _was_left_by_a_run(group):
        return "Edits wait for you to launch the job publish."
    rows = group.latest("episode").read(["split", "success", "quality_status"]).to_pylist()
    if {"split": "train", "success": True, "quality_status": Quality.VALID} not in rows:
        return f"{group.robot.name} has no successful train episode, which a version needs."
    return ""


def _settled(files: Sequence[SourceFile], seconds: int) -> list[SourceFile]:
    now = time.time()
    return [file for file in files if file.is_settled(seconds, now)]


def _pause(tries: Sequence[dg.RunRecord]) -> float:
    """Seconds until the next try. The second is at once, and then the pauses double."""
    if len(tries) < 2:
        return 0
    pause = min(_FIRST_PAUSE_SECONDS * 2 ** (len(tries) - 2), _LONGEST_PAUSE_SECONDS)
    return tries[0].update_timestamp.timestamp() + pause - time.time()


def _has_run_on_its_way(instance: dg.DagsterInstance) -> bool:
    """One that has yet to take the writer lock."""
    status = dg.DagsterRunStatus
    chosen = [status.NOT_STARTED, status.QUEUED, status.STARTING, status.STARTED]
    return any(
        record.dagster_run.status == status.QUEUED
        or time.time() - record.update_timestamp.timestamp() < _STARTING_SECONDS
        for record in instance.get_run_records(
            dg.RunsFilter(job_name=ingest_and_publish.name, statuses=chosen)
        )
    )


def _was_left_by_a_run(group: TableGroup) -> bool:
    """Whether a run has committed since the newest version, and not only a person."""
    newest = next(sound_versions(group), None)
    return newest is None or any(
        snapshot and (snapshot.properties or {}).get(WRITER_PROPERTY, "").startswith(RUN_OWNER)
        for role in ROLES
        for snapshot in group.raw[role].snapshots_after(newest.tables[role].snapshot_id or 0)
    )
