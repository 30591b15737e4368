"""Materializing assets from Python, and saying what came of it."""

import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.tables import ROLES
from robomind_assets.errors import SettingError
from robomind_assets.ingest.summary import holdings
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import check_tag
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline import jobs
from robomind_assets.pipeline.assets import ASSETS
from robomind_assets.pipeline.mistakes import Mistake
from robomind_assets.pipeline.partitions import NEW
from robomind_assets.source.discovery import input_root

Folder = str | os.PathLike[str]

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


def materialize(
    assets: Sequence[str],
    warehouse: Folder,
    input_folder: Folder | None = None,
    *,
    database: str = DATABASE,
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
    group = TableGroup(warehouse, database)
    config = jobs.run_config(
        source={
            "input": input_folder and str(input_root(input_folder)),
            "instructions": instructions and os.fspath(instructions),
            "annotations": annotations and os.fspath(annotations),
            "replace": [replace] if isinstance(replace, str) else list(replace),
        },
        warehouse={"path": group.warehouse, "database": database},
        release={"statistics_version": statistics_version, "strict": strict},
        executor={
            "kind": executor,
            "ray_address": ray_address,
            "concurrency": concurrency,
            "file_timeout": file_timeout,
            "progress_bar": progress_bar,
        },
    )
    result = _execute(assets, config)
    reported = {
        event.asset_key.path[-1]: event.step_materialization_data.materialization.metadata
        for event in result.get_asset_materialization_events()
        if event.asset_key
    }
    return _summarize(group, reported.get("episode", {}), reported.get("info", {}))


def _execute(assets: Sequence[str], config: dict[str, Any]) -> dg.ExecuteInProcessResult:
    # Checks are for the UI: `info` makes the same claims itself, and words its refusals.
    job = dg.Definitions(
        assets=ASSETS,
        jobs=[dg.define_asset_job("run", assets)],
        resources=jobs.resources(),
        loggers={"console": _warnings_only},
    ).resolve_job_def("run")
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


def _summarize(group: TableGroup, episode: Any, info: Any) -> RunSummary:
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
