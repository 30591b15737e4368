"""The `robomind` command. Commands import what they need when they run, so that help is quick."""

from typing import Any

import click

from robomind_assets import __version__, collector
from robomind_assets.cli import (
    analyse,
    export,
    ingest,
    inspect,
    label,
    options,
    preview,
    sample,
    space,
    status,
    train,
)
from robomind_assets.errors import RobomindError


class _OneLineErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RobomindError, OSError) as error:
            raise click.ClickException(options.advice(str(error))) from error


@click.group(cls=_OneLineErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Turn RoboMIND recordings into versioned Paimon tables, inspect them and train from them."""
    collector.relax()


for command in (
    sample.sample,
    ingest.ingest,
    ingest.publish,
    status.status,
    inspect.versions,
    label.label,
    space.drop,
    space.expire,
    label.split,
    inspect.verify,
    preview.preview,
    analyse.sql,
    analyse.diagnose,
    export.export,
    train.train,
    train.evaluate,
):
    main.add_command(command)
