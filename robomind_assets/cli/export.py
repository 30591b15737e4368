"""`robomind export`."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.errors import printable
from robomind_assets.export.settings import CODECS, FORMATS


@click.command()
@options.warehouse
@options.tag
@options.database
@options.robot
@options.output_folder(help="A new or empty folder, or that of an unfinished export.")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    default=FORMATS[0],
    show_default=True,
)
@click.option("--split", help="A split, or all.  [default: train; for a warehouse or keys: all]")
@options.tasks
@click.option(
    "--episode", "episodes", multiple=True, metavar="KEY", help="Only this one. Can be repeated."
)
@click.option("--include-failed", is_flag=True, help="Also episodes not known to have succeeded.")
@click.option("--steps", is_flag=True, help="A frame's task is its annotated step, if it has one.")
@options.cameras
@options.size
@click.option("--fps", type=int, help="No frame is dropped or added.  [default: the robot's rate]")
@click.option("--codec", type=click.Choice(CODECS, case_sensitive=False), help="[default: h264]")
@options.executor(help="What runs the tasks.  [default: local, or ray if it has an address]")
@options.ray_address
@options.concurrency
@options.as_json
def export(as_json: bool, **settings: Any) -> None:
    """Write a version as a LeRobot dataset, or as a small warehouse."""
    from robomind_assets.export.api import export_version

    given = {name: value for name, value in settings.items() if value not in (None, ())}
    with redirect_stdout(sys.stderr):  # Ray prints news of lost workers.
        summary = export_version(progress_bar=True, **given)
    if as_json:
        options.print_json(vars(summary))
    else:
        click.echo(printable(summary.describe()))
