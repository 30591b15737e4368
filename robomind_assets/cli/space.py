"""`robomind drop` and `robomind expire`."""

from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.errors import counted, name_some, printable

yes = click.option("--yes", is_flag=True, help="Do it. Without this, only say what would go.")


@click.command()
@click.argument("keys", nargs=-1, metavar="[EPISODE_KEY]...")
@options.warehouse
@options.database
@options.robot
@click.option("--task", "tasks", multiple=True, help="Every episode of this task. Can be repeated.")
@yes
@options.as_json
def drop(as_json: bool, **settings: Any) -> None:
    """Remove episodes with their frames. They are not ingested again."""
    from robomind_assets.curation.dropping import drop_episodes

    result = drop_episodes(**settings)
    what = f"{counted(len(result.episodes), 'episode')}, {counted(result.frames, 'frame')}"
    what += printable(f" and {options.in_bytes(result.bytes)}: {name_some(result.episodes)}")
    if as_json:
        options.print_json(vars(result))
    elif not result.episodes:
        click.echo("They have been dropped already.")
    elif result.is_done:
        click.echo(f"Dropped {what}")
        click.echo(
            options.advice("To free the space, run `robomind publish` and `robomind expire`.")
        )
    else:
        click.echo(f"This would drop {what}\nNothing has changed. Add --yes to do it.")


@click.command()
@options.warehouse
@options.database
@options.robot
@click.option("--keep", type=int, metavar="N", help="Keep the N newest versions.")
@click.option("--tag", "tags", multiple=True, help="Delete this version. Can be repeated.")
@yes
@options.as_json
def expire(as_json: bool, **settings: Any) -> None:
    """Delete versions, and every file that is then no longer needed."""
    from robomind_assets.curation.expiring import expire_versions

    result = expire_versions(**settings)
    what = f"{counted(len(result.versions), 'version')}, {counted(result.files, 'file')}"
    what += f" and {options.in_bytes(result.bytes)}"
    what += printable(f": {name_some(result.versions, 20)}") if result.versions else "."
    if as_json:
        options.print_json(vars(result))
    elif result.is_done:
        click.echo(f"Deleted {what}")
    else:
        click.echo(f"This would delete {what}\nNothing has changed. Add --yes to do it.")
