"""`robomind ingest` and `robomind publish`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.contract.defaults import FILE_TIMEOUT_SECONDS

new_tag = click.option(
    "--tag",
    "--statistics-version",
    "tag",
    envvar="ROBOMIND_STATISTICS_VERSION",
    show_envvar=True,
    metavar="TAG",
    help="The version's Tag. Without it: the next numbered one, if the tables have changed.",
)


@click.command()
@options.input_folder(envvar="ROBOMIND_INPUT", show_envvar=True)
@options.warehouse
@new_tag
@options.database
@options.robots
@options.executor(default="ray", show_default=True, help="What runs the per-file tasks.")
@options.ray_address
@options.concurrency
@click.option("--instructions", metavar="CSV", help="Instructions by task, for files with none.")
@click.option(
    "--annotations",
    envvar="ROBOMIND_ANNOTATIONS",
    show_envvar=True,
    metavar="PATH",
    help="RoboMIND's step annotations: a file, or their folder. They need no --input.",
)
@click.option(
    "--replace",
    multiple=True,
    metavar="KEY",
    help="Repair an episode or take its changed file, by its key or source key. Can be repeated.",
)
@click.option("--strict", is_flag=True, help="Publish nothing while any file stands rejected.")
@click.option(
    "--file-timeout",
    type=click.IntRange(1, 10**6),
    default=FILE_TIMEOUT_SECONDS,
    show_default=True,
    help="Seconds after which a file's task counts as hung.",
)
@options.always_json
def ingest(**settings: Any) -> None:
    """Ingest every new file and publish a version."""
    if settings["input_folder"] is None and settings["annotations"] is None:
        raise click.UsageError("Missing option '--input'.")
    from robomind_assets.pipeline.runs import INGEST, PUBLISH, materialize

    with redirect_stdout(sys.stderr):  # Ray prints news of lost workers.
        summary = materialize(INGEST + PUBLISH, progress_bar=True, **settings)
    options.print_json(asdict(summary))


@click.command()
@options.warehouse
@new_tag
@options.database
@options.robots
@options.always_json
def publish(**settings: Any) -> None:
    """Recompute the statistics and publish a version. The source files are not needed."""
    from robomind_assets.pipeline.runs import PUBLISH, materialize

    options.print_json(asdict(materialize(PUBLISH, **settings)))
