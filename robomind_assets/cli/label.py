"""`robomind label` and `robomind split`."""

from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.contract.field_maps import Choice

_PUBLISH = "Run `robomind publish` for a version that has them."


def _one_of(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


@click.command()
@click.argument("keys", nargs=-1, metavar="[EPISODE_KEY]...")
@options.warehouse
@options.database
@options.robot
@click.option("--task", "tasks", multiple=True, help="Every episode of this task. Can be repeated.")
@click.option("--where", metavar="SQL", help="Every row of the `episode` view that meets this.")
@click.option("--status", type=_one_of("valid", "review", "invalid"))
@click.option("--reason", help="For the status. Kept in the episode's metadata.")
@click.option(
    "--frames", metavar="A:B", help="The status is for frames A up to but not B, not the episode."
)
@click.option("--split", type=_one_of("train", "eval", "val", "test", "unassigned"))
@click.option("--outcome", type=_one_of("success", "failure", "unknown"))
@click.option("--instruction", metavar="TEXT")
@click.option(
    "--clear",
    is_flag=True,
    help="Take edits back: all of an episode's, those of some frames, or a task's labels.",
)
@click.option(
    "--only",
    multiple=True,
    type=_one_of("status", "split", "outcome", "instruction"),
    help="Clear only this fact. Can be repeated.",
)
@click.option(
    "--csv",
    "sheet",
    metavar="FILE",
    help="Labels in bulk, under episode_key or task, and the names of the options above.",
)
@options.as_json
def label(
    warehouse: str,
    database: str,
    robot: Choice | None,
    clear: bool,
    sheet: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Set the status, split, outcome or instruction of episodes, for the next version.

    The start of a key is enough, if no other key starts like that.
    """
    from robomind_assets.curation.labelling import clear_labels, label_episodes, label_from_csv

    given = {name: value for name, value in settings.items() if value not in (None, ())}
    has_target = bool(given.keys() & {"keys", "tasks", "where"})
    has_value = bool(given.keys() & {"status", "split", "outcome", "instruction"})
    if sheet and not (given or clear):
        counts = label_from_csv(warehouse, sheet, database=database, robot=robot)
    elif not sheet and has_target and clear and not (has_value or "reason" in given):
        counts = clear_labels(warehouse, database=database, robot=robot, **given)
        if "tasks" in given and "frames" not in given:
            click.echo("Labels of single episodes and frames stay. Clear those by key.", err=True)
    elif not sheet and has_target and has_value and not (clear or "only" in given):
        counts = label_episodes(warehouse, database=database, robot=robot, **given)
    else:
        raise click.UsageError(
            "Give --status, --split, --outcome or --instruction, or else --clear, with episode "
            "keys, --task or --where. --only goes with --clear, and --csv stands alone."
        )
    if as_json:
        options.print_json(counts._asdict())
    else:
        click.echo(
            f"{'Cleared' if clear else 'Labelled'} {counts.episodes:,} episodes and "
            f"{counts.frames:,} frames. {options.advice(_PUBLISH) * any(counts)}".rstrip()
        )


@click.command()
@options.warehouse
@options.database
@options.robot
@options.tasks
@click.option(
    "--eval",
    "eval_share",
    type=float,
    required=True,
    metavar="SHARE",
    help="Of each task, such as 0.1.",
)
@click.option("--seed", type=int, default=0, show_default=True)
@options.as_json
def split(as_json: bool, **settings: Any) -> None:
    """Give unassigned episodes to train and eval, task by task. No other episode moves."""
    from robomind_assets.curation.splitting import split_episodes

    rows = split_episodes(**settings)
    if as_json:
        options.print_json([row._asdict() for row in rows])
    elif rows:
        options.print_table(("task", "to train", "to eval", "train now", "eval now"), rows)
        click.echo(options.advice(_PUBLISH))
    else:
        click.echo("No episode is unassigned, so nothing changed.")
