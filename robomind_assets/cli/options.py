"""Options and output that several commands share."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click

from robomind_assets.contract.defaults import DATABASE

warehouse = click.option(
    "--warehouse",
    envvar="ROBOMIND_WAREHOUSE",
    show_envvar=True,
    required=True,
    metavar="DIR",
    help="The Paimon warehouse folder.",
)
input_folder = partial(
    click.option,
    "--input",
    "input_folder",
    metavar="DIR",
    help="The folder of RoboMIND files.",
)
concurrency = click.option(
    "--concurrency", type=click.IntRange(1), help="Files in work at once.  [default: one a CPU]"
)
database = click.option(
    "--database", default=DATABASE, show_default=True, help="The Paimon database."
)
tag = click.option("--tag", help="The version to read.  [default: the newest]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import tabulate

    # Without disable_numparse, an id such as 1729526366.00 would be shown as a number.
    click.echo(tabulate(list(rows), header, disable_numparse=True))
