"""`robomind label`."""

import re
from functools import partial
from typing import TYPE_CHECKING

import click

from robomind_assets.cli import options
from robomind_assets.errors import SettingError

if TYPE_CHECKING:
    from robomind_assets.lake.write.labels import Label

_STATUSES = ("valid", "review", "invalid")
_COLUMNS = ("episode_key", "task", "status", "frames", "reason")


@click.command()
@click.argument("episode_keys", nargs=-1, metavar="[EPISODE_KEY]...")
@options.warehouse
@options.database
@click.option("--status", type=click.Choice(_STATUSES, case_sensitive=False))
@click.option("--task", "tasks", multiple=True, help="Every episode of this task. Can be repeated.")
@click.option(
    "--frames", metavar="A:B", help="Label frames A up to but not B, and not the episode."
)
@click.option("--reason", help="Kept in the episode's metadata.")
@click.option(
    "--csv",
    "sheet",
    metavar="FILE",
    help="Labels in bulk, under the columns episode_key (or task), status, frames and reason.",
)
@options.as_json
def label(
    episode_keys: tuple[str, ...],
    warehouse: str,
    database: str,
    status: str | None,
    tasks: tuple[str, ...],
    frames: str | None,
    reason: str | None,
    sheet: str | None,
    as_json: bool,
) -> None:
    """Set the quality status of episodes or frames, for the next version."""
    from robomind_assets.lake.group import TableGroup
    from robomind_assets.lake.write.labels import apply_labels
    from robomind_assets.lake.write.session import open_writer

    if sheet and not (episode_keys or tasks or status or frames or reason):
        labels = _read_labels(sheet)
    elif not sheet and status and (episode_keys or tasks):
        targets = [(key, "") for key in episode_keys] + [("", task) for task in tasks]
        labels = [
            _parse("--frames", *target, status, frames or "", reason or "") for target in targets
        ]
    else:
        raise click.UsageError("Give --status with episode keys or --task, or else only --csv.")

    group = TableGroup(warehouse, database)
    group.raw("episode")  # Only an ingest may create a warehouse.
    with open_writer(group, "robomind label", partial(click.echo, err=True)) as writer:
        counts = apply_labels(writer, labels)
    if as_json:
        options.print_json(counts)
    else:
        click.echo(
            f"Labelled {counts['episodes']:,} episodes and {counts['frames']:,} frames. "
            "Run `robomind publish` for a version that has them."
        )


def _read_labels(path: str) -> list["Label"]:
    from robomind_assets.source.sheets import read_sheet

    labels = []
    for where, cells in read_sheet(path, ["status"]):
        # A misspelt `frames` would have the whole episode labelled.
        if strange := [name for name in cells if name.startswith("frame") and name != "frames"]:
            raise SettingError(f"{path} has the column {strange[0]}. Call it frames, as in 10:20.")
        cells.setdefault("episode_key", cells.get("source_episode_key") or cells.get("episode", ""))
        labels.append(_parse(where, *(cells.get(name, "") for name in _COLUMNS)))
    return labels


def _parse(where: str, key: str, task: str, status: str, frames: str, reason: str) -> "Label":
    from robomind_assets.contract.tables import Quality
    from robomind_assets.lake.write.labels import Label

    if not (key or task):
        raise SettingError(f"{where} has no episode_key and no task. Give one.")
    if status.lower() not in _STATUSES:
        raise SettingError(f"{where} has the status {status!r}. Use {', '.join(_STATUSES)}.")
    span = re.fullmatch(r"\s*([0-9]{0,9})\s*:\s*([0-9]{0,9})\s*", frames)
    if frames and not span:
        raise SettingError(
            f"{where} has the range {frames!r}. Write it as A:B, and in a spreadsheet keep that "
            "column as text, or it becomes a time."
        )
    return Label(
        Quality[status.upper()],
        key=key or None,
        task=None if key else task,
        frames=slice(*(int(end) if end else None for end in span.groups())) if span else None,
        reason=reason or None,
    )
