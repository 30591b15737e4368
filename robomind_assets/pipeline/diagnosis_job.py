"""Diagnostics as a job of its own: it takes no lock, changes no table and blocks nothing."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from robomind_assets.analysis import diagnose, scan_episodes
from robomind_assets.analysis.report import render_report
from robomind_assets.pipeline.cards import markdown_table
from robomind_assets.pipeline.io_manager import PaimonIOManager


class DiagnosisConfig(dg.Config):
    tag: str = Field(default="", description="The version. If empty, the newest.")
    report: str = Field(
        default="", description="The HTML file. If empty, one in Dagster's storage folder."
    )


@dg.op
def write_report(
    context: dg.OpExecutionContext,
    config: DiagnosisConfig,
    warehouse: dg.ResourceParam[PaimonIOManager],
) -> None:
    group = warehouse.group
    diagnosis = diagnose(scan_episodes(group.warehouse, config.tag or None, group.database))
    usual = Path(context.instance.storage_directory(), context.run.run_id, "diagnostics.html")
    report = Path(config.report or usual).expanduser()
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text(render_report(diagnosis), encoding="utf-8")
    rows = ((f.episode.key, f"{f.score:.1f}", f.reason) for f in diagnosis.findings[:10])
    context.add_output_metadata(
        {
            "report": dg.MetadataValue.path(report),
            "suggestions": len(diagnosis.suggestions()),
            "worst": dg.MetadataValue.md(markdown_table(["episode", "score", "why"], rows)),
        }
    )


@dg.job(description="Rank a version's episodes by timing and smoothness, and write a report.")
def diagnose_version() -> None:
    write_report()
