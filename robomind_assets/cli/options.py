"""Options and output that several commands share."""

import json
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click

from robomind_assets.contract.commands import for_robot
from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import DEFAULT, Choice, expand
from robomind_assets.errors import printable
from robomind_assets.s3.address import is_uri

_ROBOT = "robomind.robot"
_USUAL_ROBOT = f"[default: the warehouse's only one, or else {DEFAULT}]"


class OutputPath(click.Path):
    """Expands `~`, which a shell does not do in quotes or after `=`."""

    def __init__(self, is_folder: bool = False) -> None:
        super().__init__(file_okay=not is_folder, dir_okay=is_folder, readable=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if is_uri(value):
            self.fail("it cannot be a URI. Give a local path.", param, ctx)
        # Path.expanduser raises for a name that only starts with a tilde.
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111


class _Whole(click.types.StringParamType):
    """A variable's value is not split at spaces, which a path may have."""

    envvar_list_splitter = ","


def _split_at_commas(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...] | None:
    names = (name.strip() for value in values for name in value.split(","))
    return tuple(dict.fromkeys(names)) or None


def _one_robot(context: click.Context, option: click.Parameter, value: str | None) -> Choice | None:
    """The variable may list several, for `ingest` and Dagster, and then chooses none."""
    chosen = expand(value)
    if len(chosen) == 1:
        context.meta[_ROBOT] = chosen[0]
        return chosen[0]
    if context.get_parameter_source("robot") == click.core.ParameterSource.COMMANDLINE:
        raise click.BadParameter("This command takes one robot.", context, option)
    return None


def _noting_robots(
    context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    if len(chosen := expand(values)) == 1:
        context.meta[_ROBOT] = chosen[0]
    return values


warehouse = click.option(
    "--warehouse",
    envvar="ROBOMIND_WAREHOUSE",
    show_envvar=True,
    required=True,
    metavar="DIR",
    help="The Paimon warehouse: a folder, or s3://BUCKET/PREFIX.",
)
input_folder = partial(
    click.option,
    "--input",
    "input_folder",
    metavar="DIR",
    help="The download: a folder, or s3://BUCKET/PREFIX.",
)
executor = partial(
    click.option,
    "--executor",
    type=click.Choice(["ray", "local"], case_sensitive=False),
    envvar="ROBOMIND_EXECUTOR",
    show_envvar=True,
)
ray_address = click.option(
    "--ray-address",
    envvar="RAY_ADDRESS",
    show_envvar=True,
    help="A cluster: auto, HOST:PORT or ray://HOST:PORT. Without it: an embedded Ray.",
)
concurrency = click.option(
    "--concurrency", type=click.IntRange(1), help="Files in work at once.  [default: one a CPU]"
)
database = click.option(
    "--database", default=DATABASE, show_default=True, help="The Paimon database."
)
robots = click.option(
    "--robot",
    multiple=True,
    envvar="ROBOMIND_ROBOT",
    show_envvar=True,
    type=_Whole(),
    callback=_noting_robots,
    metavar="NAME",
    help="A robot, a field map's .toml file, or `all`. Can be repeated.  " + _USUAL_ROBOT,
)
one_robot = partial(
    click.option,
    "--robot",
    envvar="ROBOMIND_ROBOT",
    show_envvar=True,
    callback=_one_robot,
    metavar="NAME",
)
robot = one_robot(help=f"Whose tables.  {_USUAL_ROBOT}")
tag = click.option("--tag", help="The version to read.  [default: the newest]")
unpublished = click.option(
    "--unpublished", is_flag=True, help="Read the tables as they are now, and not a version."
)
tasks = click.option(
    "--task", "tasks", multiple=True, metavar="FOLDER", help="Only this task. Can be repeated."
)
cameras = click.option(
    "--cameras",
    multiple=True,
    callback=_split_at_commas,
    metavar="NAME,...",
    help="Only these cameras, such as front,wrist_left.  [default: those that most episodes have]",
)
size = click.option("--size", type=(int, int), metavar="HEIGHT WIDTH", help="Scale the images.")
output_folder = partial(
    click.option, "--output", type=OutputPath(is_folder=True), required=True, metavar="DIR"
)
always_json = click.option(
    "--json", is_flag=True, expose_value=False, help="This command always prints JSON."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def advice(message: str) -> str:
    """One line, whose commands are for the robot that this one was given."""
    return printable(for_robot(message, click.get_current_context().meta.get(_ROBOT)))


def print_other_groups(names: Sequence[str]) -> None:
    if names:
        click.echo(f"The warehouse also has {', '.join(names)}. Choose one with --robot.")


def in_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.2f} TB"


def print_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import tabulate

    shown = [_printable_cells(row) for row in rows]
    # Without disable_numparse, an id such as 1729526366.00 would be shown as a number.
    click.echo(tabulate(shown, _printable_cells(header), disable_numparse=True))


def _printable_cells(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else printable(str(cell)) for cell in row]
