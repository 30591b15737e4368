"""The contract's functions. Each is a selection of the same five assets.

Keyword arguments are those of `runs.materialize`. `batch_size` and `num_partitions` are accepted
and unused: images are streamed one at a time, and `action` is written a file group at a time.
With `annotations`, `input_root` may be None.
"""

from dataclasses import dataclass, field
from typing import Any

from robomind_assets.pipeline.runs import INGEST, PUBLISH, Folder, RunSummary, materialize


@dataclass(frozen=True)
class IngestResult:
    mode: str
    episode_count: int
    frame_count: int
    episodes_snapshot_id: int | None
    frames_snapshot_id: int | None
    rejected: list[dict[str, str]]
    duplicates: list[dict[str, str]]
    annotations: dict[str, dict[str, int]] | None = None
    other_robots: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class BackfillResult:
    row_count: int
    frames_snapshot_id: int | None
    statistics_snapshot_id: int | None
    statistics_version: str | None
    published: bool


@dataclass(frozen=True)
class PipelineResult:
    ingest: IngestResult
    backfill: BackfillResult
    robots: dict[str, "PipelineResult"] = field(default_factory=dict)
    """With several robots: each one's. The other two then have their sums."""


def run_local_pipeline(
    input_root: Folder | None, warehouse: Folder, **options: Any
) -> PipelineResult:
    """Ingest every new file on this machine's cores, without Ray, and publish a version."""
    return _pipeline("local", _run(INGEST + PUBLISH, warehouse, input_root, "local", **options))


def run_ray_pipeline(
    input_root: Folder | None, warehouse: Folder, **options: Any
) -> PipelineResult:
    """Ingest every new file as a Ray task, and publish a version."""
    return _pipeline("ray", _run(INGEST + PUBLISH, warehouse, input_root, "ray", **options))


def ingest_local(input_root: Folder | None, warehouse: Folder, **options: Any) -> IngestResult:
    """Materialize `episode` and `frame` without Ray."""
    return _ingest("local", _run(INGEST, warehouse, input_root, "local", **options))


def ingest_ray(input_root: Folder | None, warehouse: Folder, **options: Any) -> IngestResult:
    """Materialize `episode` and `frame` on Ray: the caller's, if that is initialized."""
    return _ingest("ray", _run(INGEST, warehouse, input_root, "ray", **options))


def backfill_canonical_action(warehouse: Folder, **options: Any) -> BackfillResult:
    """Materialize `canonical_action`, `stat` and `info`, which publishes a version."""
    return _backfill(_run(PUBLISH, warehouse, **options))


backfill_canonical_action_ray = backfill_canonical_action
"""The same: the driver fills `action` in less time than Ray takes to start."""


def refresh_action_statistics(warehouse: Folder, **options: Any) -> int | None:
    """Materialize `stat`, publishing nothing, and return its snapshot id."""
    return _run(("stat",), warehouse, **options).snapshot_ids["stat"]


def _run(
    assets: tuple[str, ...],
    warehouse: Folder,
    input_root: Folder | None = None,
    executor: str | None = None,
    *,
    batch_size: int | None = None,
    num_partitions: int | None = None,
    **options: Any,
) -> RunSummary:
    return materialize(assets, warehouse, input_root, executor=executor, **options)


def _ingest(mode: str, run: RunSummary) -> IngestResult:
    snapshots = run.snapshot_ids["episode"], run.snapshot_ids["frame"]
    counts = run.episode_count, run.frame_count
    return IngestResult(
        mode, *counts, *snapshots, run.rejected, run.duplicates, run.annotations, run.other_robots
    )


def _backfill(run: RunSummary) -> BackfillResult:
    snapshots = run.snapshot_ids["frame"], run.snapshot_ids["stat"]
    return BackfillResult(run.frame_count, *snapshots, run.tag, run.published)


def _pipeline(mode: str, run: RunSummary) -> PipelineResult:
    robots = {name: _pipeline(mode, one) for name, one in (run.robots or {}).items()}
    return PipelineResult(_ingest(mode, run), _backfill(run), robots)
