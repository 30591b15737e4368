"""An export as a job of its own: it reads a version, and takes no lock on the warehouse."""

from functools import partial

import dagster as dg
from pydantic import Field

from robomind_assets.errors import printable
from robomind_assets.export.api import run_export
from robomind_assets.export.settings import CODECS, FORMATS, ExportSettings
from robomind_assets.pipeline.executor import FileExecutor
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.mistakes import explains_mistakes


class ExportConfig(dg.Config):
    output: str = Field(description="A new or empty folder, or that of an unfinished export.")
    robot: str = Field(default="", description="Whose version, if there are several robots.")
    tag: str = Field(default="", description="The version. If empty, the newest.")
    format: str = Field(default=FORMATS[0], description=f"One of {', '.join(FORMATS)}.")
    split: str = Field(
        default="", description="A split, or `all`. If empty, train; for a warehouse, all."
    )
    tasks: list[str] = Field(default=[], description="Only these task folders.")
    episodes: list[str] = Field(default=[], description="Only the episodes with these keys.")
    include_failed: bool = Field(
        default=False, description="Also episodes that failed, or whose outcome is unknown."
    )
    steps: bool = Field(default=False, description="A frame's task is its step, if it has one.")
    cameras: list[str] = Field(default=[], description="Only these cameras.")
    size: list[int] = Field(default=[], description="Height and width. If empty, as stored.")
    fps: int = Field(default=0, description="If 0, the robot's documented rate.")
    codec: str = Field(default="", description=f"One of {', '.join(CODECS)}. If empty, h264.")


@dg.op
@explains_mistakes
def write_export(
    context: dg.OpExecutionContext,
    config: ExportConfig,
    warehouse: dg.ResourceParam[PaimonIOManager],
    executor: FileExecutor,
) -> None:
    given = {name: value for name, value in config.model_dump().items() if value}
    folder, tag = given.pop("output", ""), given.pop("tag", None)
    group = warehouse.group_to_read(given.pop("robot", ""))
    start = partial(executor.workers, log=context.log)
    summary = run_export(group, tag, folder, ExportSettings(**given), start, context.log.warning)
    context.log.info(printable(summary.describe()))
    context.add_output_metadata(vars(summary) | {"output": dg.MetadataValue.path(summary.output)})


@dg.job(description="Write a version, or part of one, as a LeRobot dataset or a small warehouse.")
def export_version() -> None:
    write_export()
