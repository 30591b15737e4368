"""One export, from its settings to its summary."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Protocol

from robomind_assets.contract.commands import for_robot
from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import MissingExtraError, SettingError, counted, printable
from robomind_assets.export.output import Output
from robomind_assets.export.settings import FORMATS, ExportSettings
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import is_published
from robomind_assets.lake.storage.store import is_uri
from robomind_assets.lake.version import Version, open_version
from robomind_assets.workers.pool import Workers
from robomind_assets.workers.starting import choose_workers

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportSummary:
    output: str
    format: str
    tag: str
    """The version that it was made from."""
    episodes: int
    """As the export counts them: one that was cut at a gap is two."""
    frames: int
    is_new: bool
    """False if the folder already held this export."""

    def describe(self) -> str:
        return (
            f"{self.output} {'now' if self.is_new else 'already'} holds "
            f"{counted(self.episodes, 'episode')} and {counted(self.frames, 'frame')} "
            f"of {self.tag}, as {self.format}."
        )


class _Plan(Protocol):
    def record(self) -> dict[str, Any]:
        """The settings in force, and `episodes`: each with its `key` and `frames`."""

    def write(self, output: Output, workers: Workers) -> dict[str, Any]:
        """Gives the parts for `Output.finish`."""


def export_version(
    warehouse: str | os.PathLike[str],
    output: str | os.PathLike[str],
    tag: str | None = None,
    *,
    database: str = DATABASE,
    executor: str | None = None,
    ray_address: str | None = None,
    concurrency: int | None = None,
    progress_bar: bool = False,
    robot: Choice | None = None,
    **settings: Any,
) -> ExportSummary:
    """Write a version as a LeRobot dataset or a warehouse. `settings` are ExportSettings'."""
    group = TableGroup(warehouse, database, robot)
    address = ray_address or os.environ.get("RAY_ADDRESS")
    kind = executor or os.environ.get("ROBOMIND_EXECUTOR") or ("ray" if address else "local")

    def start(folders: list[str]) -> Workers:
        return choose_workers(kind, address, concurrency, folders, has_bar=progress_bar)

    def warn(line: str) -> None:
        _log.warning(printable(for_robot(line, robot)))

    return run_export(group, tag, output, ExportSettings(**settings), start, warn)


def run_export(
    group: TableGroup,
    tag: str | None,
    folder: str | os.PathLike[str],
    settings: ExportSettings,
    start: Callable[[list[str]], Workers],
    warn: Callable[[str], None],
) -> ExportSummary:
    """`start` is given the folders that the workers have to see."""
    if not os.fspath(folder) or is_uri(folder):
        raise SettingError(f"The output is {os.fspath(folder)!r}. Give a local or mounted folder.")
    version = open_version(group.warehouse, tag, group.database, group.robot)
    plan = _plan(group, version, settings, warn)
    record: dict[str, Any] = version.identity | {"format": settings.format} | plan.record()
    if tag is None and not is_published(group, version):
        warn(f"{version.tag} lacks the latest changes. To export those, run `robomind publish`.")
    with Output.claimed(folder, warn) as output:
        if is_new := not output.holds(record):
            with start([group.warehouse, str(output.folder)]) as workers:
                output.finish(record, plan.write(output, workers))
    lengths = [stop - first for first, stop in (e["frames"] for e in record["episodes"])]
    return ExportSummary(
        str(output.folder), settings.format, version.tag, len(lengths), sum(lengths), is_new
    )


def _plan(
    group: TableGroup, version: Version, settings: ExportSettings, warn: Callable[[str], None]
) -> _Plan:
    if settings.format not in FORMATS:
        raise SettingError(f"There is no format {settings.format!r}. Choose {', '.join(FORMATS)}.")
    if settings.format == "warehouse":
        from robomind_assets.export.warehouse import WarehousePlan

        return WarehousePlan(group, version, settings)
    if find_spec("av") is None:
        raise MissingExtraError("video")
    from robomind_assets.export.lerobot.plan import LeRobotPlan

    return LeRobotPlan(version, settings, warn)
