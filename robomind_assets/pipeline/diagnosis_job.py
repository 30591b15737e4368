"""Diagnostics as a job of its own: it takes no lock, changes no table and blocks nothing."""

from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from robomind_assets.analysis import diagnose, scan_episodes
from robomind_assets.errors import SettingError
from robomind_assets.lake.version import open_version
from robomind_assets.pipeline.cards import markdown_table
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.mistakes import explains_mistakes

_LISTED = 10


class DiagnosisConfig(dg.Config):
    robot: str = Field(default="", description="Whose version, if there are several robots.")
    tag: str = Field(default="", description="The version. If empty, the newest.")
    report: str = Field(
        default="", description="The HTML file. If empty, one in Dagster's storage folder."
    )


@dg.op
@explains_mistakes
def write_report(
    context: dg.OpExecutionContext,
    config: DiagnosisConfig,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> None:
    # Loading the definitions should not wait for matplotlib.
    from robomind_assets.analysis.diagnosis import report as reporting

    group = warehouse.group_to_read(config.robot)
    tag = open_version(group.warehouse, config.tag or None, group.database, robot=group.robot).tag
    diagnosis = diagnose(scan_episodes(group.warehouse, tag, group.database, robot=group.robot))
    usual = Path(context.instance.storage_directory(), context.run.run_id, "diagnostics.html")
    report = Path(config.report or usual).expanduser().absolute()
    try:
        report.parent.mkdir(parents=True, exist_ok=True)
        reporting.write_report(diagnosis, report)
    except OSError as error:
        raise SettingError(
            f"Cannot write {report}: {error.strerror}. Change `report` in the launchpad."
        ) from error
    # A page that is served cannot link to a file, so the run's tags and its log give the address.
    context.instance.add_run_tags(context.run.run_id, {"report": report.as_uri()})
    context.log.info(f"The report on {tag} is at {report.as_uri()}")
    summary = diagnosis.summary(_LISTED)
    tables = {
        "shared": ["task", "reason", "handled"],
        "worst": ["episode_key", "score", "reason"],
        "handled": ["episode_key", "handled", "reason"],
    }
    context.add_output_metadata(
        {
            "report": dg.MetadataValue.path(report),
            "warehouse": group.warehouse,
            "robot": group.robot.name,
            "version": tag,
            "suggestions": len(diagnosis.suggestions()),
            "outliers": summary["outliers"],
            "idle_ranges": len(summary["idle"]),
            **{name: _table(summary[name], columns) for name, columns in tables.items()},
        }
    )


def _table(records: list[dict[str, Any]], columns: list[str]) -> dg.MarkdownMetadataValue:
    def cell(value: object) -> object:
        return f"{value:.1f}" if isinstance(value, float) else value or ""

    rows = ([cell(record[name]) for name in columns] for record in records[:_LISTED])
    return dg.MetadataValue.md(markdown_table(columns, rows))


@dg.job(description="Find a version's bad episodes and frames, and write a report.")
def diagnose_version() -> None:
    write_report()
