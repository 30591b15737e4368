"""`robomind train`."""

from importlib.util import find_spec
from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.errors import MissingExtraError


@click.command()
@options.warehouse
@options.tag
@options.database
@click.option(
    "--output",
    type=options.OutputPath(is_folder=True),
    required=True,
    metavar="DIR",
    help="Where the checkpoint goes.",
)
@click.option(
    "--preset",
    type=click.Choice(["act", "small"]),
    help="ACT's usual settings, or a model for CPUs.  [default: act]",
)
@click.option("--steps", type=click.IntRange(1), help="In all.  [default: 100000; small: 300]")
@click.option("--batch-size", type=click.IntRange(1), help="[default: 8]")
@click.option("--horizon", type=click.IntRange(1), help="[default: 100; small: 20]")
@click.option(
    "--learning-rate", type=click.FloatRange(0, min_open=True), help="[default: 1e-5; small: 3e-4]"
)
@click.option("--size", type=(int, int), metavar="HEIGHT WIDTH", help="Scale the images.")
@click.option("--task", "tasks", multiple=True, help="Train on this task only. Can be repeated.")
@click.option("--color-order", type=click.Choice(["rgb", "bgr"]), help="[default: rgb]")
@click.option(
    "--pretrained/--no-pretrained", default=None, help="Start from ImageNet's ResNet-18 weights."
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="[default: 0]")
@click.option("--device", help="A torch device.  [default: cuda if there is one]")
@click.option("--workers", type=click.IntRange(0), help="DataLoader workers.")
@click.option("--save-every", type=click.IntRange(1), help="Steps between evaluations and saves.")
@click.option("--resume", is_flag=True, help="Continue the run in --output.")
@options.as_json
def train(as_json: bool, **settings: Any) -> None:
    """Train LeRobot's ACT policy on a version."""
    if find_spec("lerobot") is None:
        raise MissingExtraError("act")
    from robomind_assets.training.trainer import train

    result = train(**{name: value for name, value in settings.items() if value not in (None, ())})
    if as_json:
        options.print_json(result)
    else:
        options.print_table(
            (), ((name, value) for name, value in result.items() if value is not None)
        )
