"""`robomind label`."""

from dataclasses import replace

import click

from robomind_assets.cli import options
from robomind_assets.errors import printable

_STATUSES = ("valid", "review", "invalid")


@click.command()
@click.argument("episode_keys", nargs=-1, metavar="[EPISODE_KEY]...")
@options.warehouse
@options.database
@click.option("--status", type=click.Choice(_STATUSES, case_sensitive=False))
@click.option(
    "--clear",
    is_flag=True,
    help="Take edits back: all of an episode's, those of some frames, or a task's label.",
)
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
    clear: bool,
    tasks: tuple[str, ...],
    frames: str | None,
    reason: str | None,
    sheet: str | None,
    as_json: bool,
) -> None:
    """Set the quality status of episodes or frames, for the next version."""
    from robomind_assets.cli.label_sheet import parse_label, read_labels
    from robomind_assets.lake.group import TableGroup
    from robomind_assets.lake.write.labels import apply_labels
    from robomind_assets.lake.write.session import open_writer

    if sheet and not (episode_keys or tasks or status or clear or frames or reason):
        labels = read_labels(sheet)
    elif not sheet and (episode_keys or tasks) and (not (status or reason) if clear else status):
        targets = [(key, "") for key in episode_keys] + [("", task) for task in tasks]
        labels = [
            parse_label("--frames", *target, status or "valid", frames or "", reason or "")
            for target in targets
        ]
        labels = [replace(one, status=None) for one in labels] if clear else labels
    else:
        raise click.UsageError(
            "Give --status or --clear with episode keys or --task, or else only --csv."
        )

    group = TableGroup(warehouse, database)
    group.require()  # Only an ingest may create a warehouse.
    with open_writer(
        group, "robomind label", lambda line: click.echo(printable(line), err=True)
    ) as writer:
        counts = apply_labels(writer, labels)
    if clear and tasks and not frames:
        click.echo("Labels of single episodes and frames stay. Clear those by key.", err=True)
    if as_json:
        options.print_json(counts._asdict())
    else:
        click.echo(
            f"{'Cleared' if clear else 'Labelled'} {counts.episodes:,} episodes and "
            f"{counts.frames:,} frames. Run `robomind publish` for a version that has them."
        )
