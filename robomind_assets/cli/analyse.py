"""`robomind sql` and `robomind diagnose`."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robomind_assets.cli import options
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import SettingError, counted, printable
from robomind_assets.source.sheets import write_sheet

if TYPE_CHECKING:
    from robomind_assets.analysis.diagnosis.result import Diagnosis

_TABLE_ROWS = 1000


@click.command()
@click.argument("query")
@options.warehouse
@options.tag
@options.unpublished
@options.database
@options.robot
@click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
@options.as_json
def sql(
    query: str,
    warehouse: str,
    tag: str | None,
    unpublished: bool,
    database: str,
    robot: Choice | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Run a DuckDB query over the views episode, frame (without images), step, stat and info."""
    from robomind_assets.analysis.sql import run_query

    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json.")
    show = _print_csv if as_csv else _print_records if as_json else _print_first_rows
    try:
        show(*run_query(query, warehouse, tag, database, unpublished, robot))
    except SettingError as error:
        # DuckDB points at the mistake on a line of its own.
        raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from error


def _print_first_rows(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    first = list(islice(rows, _TABLE_ROWS + 1))
    options.print_table(header, first[:_TABLE_ROWS])
    if first[_TABLE_ROWS:]:
        click.echo(f"These are the first {_TABLE_ROWS:,} rows. --csv gives all.", err=True)


def _print_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def shown(row: Sequence[Any]) -> list[Any]:
        """Only text needs it: `csv` writes bytes and nested values with their escapes."""
        return [printable(cell) if isinstance(cell, str) else cell for cell in row]

    if sys.stdout.isatty():
        header, rows = shown(header), map(shown, rows)
    write_sheet(sys.stdout, header, rows)


def _print_records(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def finite(value: Any) -> Any:
        """JSON has no NaN."""
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        if isinstance(value, dict):
            return {str(key): finite(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    if len(set(header)) < len(header):
        raise SettingError("Two columns have the same name. Rename one with AS.")
    sys.stdout.write("[")
    for at, row in enumerate(rows):
        record = json.dumps(dict(zip(header, finite(row), strict=True)), default=str)
        sys.stdout.write(f"{',' if at else ''}\n  {record}")
    sys.stdout.write("\n]\n")


@click.command()
@click.argument("source")
@options.tag
@options.unpublished
@options.database
@options.robot
@click.option("--report", type=options.OutputPath(), default="diagnostics.html", show_default=True)
@click.option(
    "--suggestions",
    type=options.OutputPath(),
    help="Write outliers and idle frames as a CSV for `robomind label`.",
)
@click.option(
    "--worst", type=click.IntRange(0), default=10, show_default=True, help="How many to list."
)
@options.as_json
def diagnose(
    source: str,
    tag: str | None,
    unpublished: bool,
    database: str,
    robot: Choice | None,
    report: str,
    suggestions: str | None,
    worst: int,
    as_json: bool,
) -> None:
    """Find bad episodes and frames in a warehouse or a LeRobot dataset."""
    from robomind_assets import analysis
    from robomind_assets.analysis.diagnosis.report import write_report

    batch = analysis.scan_episodes(source, tag, database, unpublished=unpublished, robot=robot)
    if suggestions and not batch.is_warehouse:
        raise SettingError("Only a warehouse can be labelled. Leave out --suggestions.")
    diagnosis = analysis.diagnose(batch)
    write_report(diagnosis, Path(report), worst)
    summary = diagnosis.summary(worst) | {"report": report}
    if suggestions:
        summary["suggestions"] = _suggest(diagnosis, database, robot, suggestions)
    if as_json:
        options.print_json(summary)
    else:
        _print_summary(summary, worst)


def _suggest(
    diagnosis: "Diagnosis", database: str, robot: Choice | None, path: str
) -> dict[str, Any]:
    """`label` acts on the tables as they are now, so a version's episodes are judged there."""
    from robomind_assets import analysis
    from robomind_assets.curation.label_sheet import write_suggestions

    batch = diagnosis.batch
    if batch.tag is None:
        rows = diagnosis.suggestions()
    else:
        keys = {episode.key for episode in batch.episodes}
        now = analysis.scan_episodes(batch.source, database=database, unpublished=True, robot=robot)
        now = replace(now, episodes=[episode for episode in now.episodes if episode.key in keys])
        rows = analysis.diagnose(now).suggestions() if now.episodes else []
    earlier = write_suggestions(path, rows)
    return {"path": path, "rows": len(rows), "earlier": earlier and str(earlier)}


def _print_summary(summary: dict[str, Any], worst: int) -> None:
    click.echo(
        "{episodes:,} episodes, {frames:,} frames, {outliers:,} outliers\n".format(**summary)
    )
    options.print_table(
        ("metric", "min", "median", "p95", "max"),
        ((name, *(f"{v:.4g}" for v in row.values())) for name, row in summary["metrics"].items()),
    )
    if coverage := summary["coverage"]:
        click.echo(
            f"\nState entropy {min(coverage['entropy']):.2f} to {max(coverage['entropy']):.2f}; "
            f"two principal components hold {sum(coverage['principal_shares'][:2]):.0%}"
        )
    _print_section(
        ("whole task", "finding"),
        [
            (
                s["task"] or "(all)",
                s["reason"] + (f" (handled: {s['handled']})" if s["handled"] else ""),
            )
            for s in summary["shared"]
        ],
    )
    _print_section(
        ("episode", "task", "score", "why"),
        [(w["episode_key"], w["task"], f"{w['score']:.1f}", _why(w)) for w in summary["worst"]],
    )
    _print_section(
        (f"handled ({len(summary['handled']):,})", "label", "found"),
        [(h["episode_key"], h["handled"], _why(h)) for h in summary["handled"][:worst]],
    )
    if (more := len(summary["handled"]) - worst) > 0:
        click.echo(f"{more:,} more handled: see the report, or raise --worst.")
    if idle := summary["idle"]:
        frames = sum(stop - start for start, stop in (trim["frames"] for trim in idle))
        episodes = counted(len({trim["episode_key"] for trim in idle}), "episode")
        click.echo(f"\n{frames:,} idle frames can be trimmed from the ends of {episodes}.")
    click.echo(f"\nReport: {printable(summary['report'])}")
    if sheet := summary.get("suggestions"):
        rows = counted(sheet["rows"], "row")
        click.echo(f"Suggestions: {printable(sheet['path'])} ({rows}, for what has no label now)")
        if sheet["earlier"]:
            click.echo(
                f"That file had other content, which is kept as {printable(sheet['earlier'])}"
            )


def _why(record: dict[str, Any]) -> str:
    """Every flaw that is still open, or else those that are handled."""
    flaws = [flaw for flaw in record["flaws"] if not flaw["handled"]] or record["flaws"]
    return "; ".join(flaw["reason"] for flaw in flaws)


def _print_section(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        click.echo()
        options.print_table(header, rows)
