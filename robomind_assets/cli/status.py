"""`robomind status`."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import name_some

_NAMED = 3


@click.command()
@options.warehouse
@options.input_folder(
    envvar="ROBOMIND_INPUT", show_envvar=True, help="Also count the new files in this folder."
)
@options.database
@options.robot
@options.as_json
def status(
    warehouse: str, input_folder: str | None, database: str, robot: Choice | None, as_json: bool
) -> None:
    """Show what each task holds now, and what is pending, rejected or unpublished."""
    from robomind_assets.curation.status import warehouse_status

    found = warehouse_status(warehouse, input_folder, database, robot)
    if as_json:
        options.print_json(found)
        return
    options.print_table(
        ("task", "episodes", "frames", "splits", "outcomes", "flagged", "flagged frames", "size"),
        [*(_row(t["task"] or "(none)", t) for t in found["tasks"]), _row("(all)", found["total"])],
    )
    click.echo()
    for line in (*_file_lines(found), *_version_lines(found["tag"], found["since_version"])):
        click.echo(options.advice(line))
    options.print_other_groups(found["other_groups"])


def _row(task: str, counts: Mapping[str, Any]) -> list[str]:
    facets = ("splits", "outcomes", "flagged_episodes", "flagged_frames")
    listed = (", ".join(f"{n:,} {name}" for name, n in counts[f].items() if n) for f in facets)
    return [
        task,
        f"{counts['episodes']:,}",
        f"{counts['frames']:,}",
        *listed,
        options.in_bytes(counts["bytes"]),
    ]


def _some(title: str, names: list[str]) -> str:
    return f"{title}: {len(names):,} ({name_some(list(map(str, names)), _NAMED)})"


def _file_lines(found: Mapping[str, Any]) -> Iterator[str]:
    from robomind_assets.ingest.sorting import describe_others

    awaited, new = found["pending"]["awaiting_frames"], found["pending"]["new_files"]
    if awaited:
        yield _some("Episodes that await their frames", awaited)
    if new is not None:
        yield _some("New files", new) if new else "New files: none"
    if awaited or new:
        yield "  Run `robomind ingest` to take them in."
    if found["other_robots"]:
        yield describe_others(found["other_robots"])
    if rejected := found["rejected"]:
        listed = " (--json lists all)" if rejected[_NAMED:] else ""
        yield f"Rejected files: {len(rejected):,}{listed}"
        yield from ("  {source_key}: {reason}".format(**file) for file in rejected[:_NAMED])
    if found["duplicates"]:
        yield f"Duplicate files: {found['duplicates']:,}"


def _version_lines(tag: str | None, since: Mapping[str, list[str]]) -> Iterator[str]:
    if tag is None:
        yield "There is no version yet. `robomind publish` makes one, or says what is missing."
    elif not any(since.values()):
        yield f"Nothing has changed since {tag}."
    else:
        yield f"Since {tag}:"
        yield from (_some(f"  Episodes {how}", keys) for how, keys in since.items() if keys)
        yield "  Run `robomind publish` to make that a version."
