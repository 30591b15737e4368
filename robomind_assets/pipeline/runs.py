"""Materializing assets from Python, and saying what came of it."""

import dataclasses
import logging
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import dagster as dg

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import DEFAULT, Choice, expand
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ROLES
from robomind_assets.errors import SettingError
from robomind_assets.ingest.summary import holdings
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import check_tag
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline import jobs
from robomind_assets.pipeline.assets import assets_of
from robomind_assets.pipeline.mistakes import Mistake
from robomind_assets.pipeline.partitions import NEW
from robomind_assets.pipeline.robots import asset_key
from robomind_assets.source.discovery import input_root

Folder = str | os.PathLike[str]
Reported = Mapping[dg.AssetKey, Mapping[str, Any]]

INGEST = ("episode", "frame")
PUBLISH = ("canonical_action", "stat", "info")


@dataclass(frozen=True)
class RunSummary:
    """The tables as a run left them. Counts are of the whole table."""

    tag: str | None
    """The version that the run published or, if it had no need to, found."""
    published: bool
    episode_count: int
    frame_count: int
    snapshot_ids: dict[str, int | None]
    rejected: list[dict[str, str]]
    duplicates: list[dict[str, str]]
    flagged: dict[str, dict[str, int]]
    """`episodes` and `frames` that are not valid, by reason."""
    annotations: dict[str, dict[str, int]] | None = None
    """What became of the `entries` and `steps` that this run was given."""
    other_robots: dict[str, int] = field(default_factory=dict)
    """How many files of each kind it left alone."""
    robots: dict[str, "RunSummary"] | None = None
    """With several robots: each one's. The fields above are then their sums."""


def materialize(
    assets: Sequence[str],
    warehouse: Folder,
    input_folder: Folder | None = None,
    *,
    database: str = DATABASE,
    robot: Choice | Sequence[Choice] | None = None,
    tag: str | None = None,
    statistics_version: str | None = None,
    strict: bool = False,
    instructions: Folder | None = None,
    annotations: Folder | None = None,
    replace: Sequence[str] = (),
    executor: str | None = None,
    ray_address: str | None = None,
    concurrency: int | None = None,
    file_timeout: int | None = None,
    progress_bar: bool = False,
) -> RunSummary:
    """Run `assets` for the partition `new`, on a Dagster instance that ends with the call.

    `tag` is the version to publish, which the contract calls `statistics_version`.
    """
    if statistics_version is None:
        statistics_version = tag
    elif tag not in (None, statistics_version):
        raise SettingError("`tag` and `statistics_version` both name the version. Give one.")
    # In a resource's fields, empty means "use the environment", which is not what "" means here.
    if statistics_version is not None:
        check_tag(statistics_version)
    if "" in (warehouse, input_folder, annotations) or (
        concurrency is not None and concurrency < 1
    ):
        raise SettingError("A folder's name cannot be empty, nor the concurrency below 1.")
    stored = TableGroup(warehouse, database, DEFAULT).robots.names() if robot else ()
    chosen = [TableGroup(warehouse, database, choice) for choice in expand(robot, stored)]
    groups = chosen or [TableGroup(warehouse, database)]
    config = jobs.run_config(
        source={
            "input": input_folder and input_root(input_folder),
            "instructions": instructions and os.fspath(instructions),
            "annotations": annotations and os.fspath(annotations),
            "replace": [replace] if isinstance(replace, str) else list(replace),
        },
        warehouse={"path": groups[0].warehouse, "database": database},
        release={"statistics_version": statistics_version, "strict": strict},
        executor={
            "kind": executor,
            "ray_address": ray_address,
            "concurrency": concurrency,
            "file_timeout": file_timeout,
            "progress_bar": progress_bar,
        },
    )
    result = _execute(_job(tuple(group.robot for group in groups), tuple(assets)), config)
    reported: Reported = {
        event.asset_key: event.step_materialization_data.materialization.metadata
        for event in result.get_asset_materialization_events()
        if event.asset_key
    }
    # Opened anew, since the run may have made its tables again for a corrected map.
    groups = [TableGroup(warehouse, database, group.robot) for group in groups]
    each = {g.robot.name: _summarize(g, reported) for g in groups if g.exists("episode")}
    summary = each.popitem()[1] if len(groups) == 1 else _together(each)
    others = [
        metadata["other_robots"].value
        for metadata in reported.values()
        if "other_robots" in metadata
    ]
    return dataclasses.replace(summary, other_robots=others[-1] if others else {})


@lru_cache(8)
def _job(robots: tuple[Robot, ...], assets: tuple[str, ...]) -> dg.JobDefinition:
    # Checks are for the UI: `info` makes the same claims itself, and words its refusals.
    selected = [asset_key(robot, asset) for robot in robots for asset in assets]
    return dg.Definitions(
        assets=[asset for robot in robots for asset in assets_of(robot)],
        jobs=[dg.define_asset_job("run", selected)],
        resources=jobs.resources(robots),
        loggers={"console": _warnings_only},
    ).resolve_job_def("run")


def _execute(job: dg.JobDefinition, config: dict[str, Any]) -> dg.ExecuteInProcessResult:
    partition = NEW if job.partitions_def else None
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        try:
            return job.execute_in_process(
                config | {"loggers": {"console": {}}}, instance, partition_key=partition
            )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except Mistake as mistake:
            raise mistake.error from mistake.error.__cause__


@dg.logger
def _warnings_only(context: dg.InitLoggerContext) -> logging.Logger:
    """Errors are raised to the caller, so logging them would say everything twice."""
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: record.levelno == logging.WARNING)
    handler.setFormatter(_PlainMessage())
    logger = logging.Logger("robomind_assets")
    logger.addHandler(handler)
    return logger


class _PlainMessage(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return vars(record)["dagster_meta"]["orig_message"]


def _summarize(group: TableGroup, reported: Reported) -> RunSummary:
    episode, info = (reported.get(asset_key(group.robot, name), {}) for name in ("episode", "info"))
    tables, ledger = {role: group.latest(role) for role in ROLES}, Ledger(group)
    rejected, duplicates = (
        [{"source_key": r.source_key, "reason": r.reason} for r in ledger.listed(status)]
        for status in ("rejected", "duplicate")
    )
    return RunSummary(
        tag=info["tag"].value if info else None,
        published=bool(info and info["published"].value),
        **holdings(group, ledger)._asdict(),
        snapshot_ids={role: table.snapshot_id for role, table in tables.items()},
        rejected=rejected,
        duplicates=duplicates,
        annotations=episode["annotations"].value if "annotations" in episode else None,
    )


def _together(robots: dict[str, RunSummary]) -> RunSummary:
    each = robots.values()
    return RunSummary(
        tag=None,
        published=any(one.published for one in each),
        episode_count=sum(one.episode_count for one in each),
        frame_count=sum(one.frame_count for one in each),
        snapshot_ids=dict.fromkeys(ROLES),
        rejected=[file for one in each for file in one.rejected],
        duplicates=[file for one in each for file in one.duplicates],
        flagged={
            kind: dict(sum((Counter(one.flagged[kind]) for one in each), Counter[str]()))
            for kind in ("episodes", "frames")
        },
        robots=robots,
    )
