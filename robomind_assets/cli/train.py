"""`robomind train` and `robomind evaluate`."""

from importlib.util import find_spec
from typing import Any

import click

from robomind_assets.cli import options
from robomind_assets.errors import MissingExtraError

_device = click.option("--device", help="A torch device.  [default: cuda if there is one]")


@click.command()
@options.warehouse
@options.tag
@options.database
@options.robot
@options.output_folder(help="Where the checkpoint goes.")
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
@options.size
@options.tasks
@options.cameras
@click.option("--color-order", type=click.Choice(["rgb", "bgr"]), help="[default: rgb]")
@click.option(
    "--pretrained/--no-pretrained", default=None, help="Start from ImageNet's ResNet-18 weights."
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="[default: 0]")
@_device
@click.option("--workers", type=click.IntRange(0), help="DataLoader workers.")
@click.option("--save-every", type=click.IntRange(1), help="Steps between evaluations and saves.")
@click.option("--resume", is_flag=True, help="Continue the run in --output.")
@options.as_json
def train(as_json: bool, **settings: Any) -> None:
    """Train LeRobot's ACT policy on a version."""
    _require_lerobot()
    from robomind_assets.training.trainer import train

    result = train(**_given(settings))
    if as_json:
        options.print_json(result)
    else:
        _print_facts(result)


@click.command()
@options.warehouse
@click.option(
    "--checkpoint",
    type=options.OutputPath(is_folder=True),
    required=True,
    metavar="DIR",
    help="What `robomind train` wrote.",
)
@click.option("--tag", help="The version to read.  [default: the checkpoint's]")
@options.database
@options.one_robot(envvar=None, help="Whose tables.  [default: the checkpoint's]")
@click.option("--split", help="train, eval, test or all.  [default: eval; with --episode: all]")
@options.tasks
@click.option(
    "--episode", "episodes", multiple=True, metavar="KEY", help="Only this one. Can be repeated."
)
@click.option("--include-failed", is_flag=True, help="Also episodes not known to have succeeded.")
@click.option(
    "--every", type=click.IntRange(1), help="Frames between predictions.  [default: the horizon]"
)
@_device
@click.option(
    "--output",
    type=options.OutputPath(),
    metavar="FILE",
    help="The plot.  [default: evaluation.png in the checkpoint]",
)
@options.as_json
def evaluate(as_json: bool, **settings: Any) -> None:
    """Compare a checkpoint's actions with the recorded ones, on the tasks it was trained on."""
    _require_lerobot()
    from robomind_assets.training.evaluation import evaluate

    result = evaluate(**_given(settings))
    if as_json:
        options.print_json(result)
        return
    rows = result.pop("joints") | {"mean": result.pop("mean")}
    options.print_table(
        ("joint", "error", "holding still"),
        ((name, f"{e['error']:.4f}", f"{e['holding_still']:.4f}") for name, e in rows.items()),
    )
    counts = {name: len(result[name]) or None for name in ("episodes", "left_out_as_trained_on")}
    _print_facts(result | counts)


def _require_lerobot() -> None:
    if find_spec("lerobot") is None:
        raise MissingExtraError("act")


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, ())}


def _print_facts(facts: dict[str, Any]) -> None:
    options.print_table((), ((name, value) for name, value in facts.items() if value is not None))
