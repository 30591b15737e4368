"""`robomind preview`."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from robomind_assets.cli import options
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import MissingExtraError, SettingError, printable


@click.command()
@click.argument("episode_key", required=False)
@options.warehouse
@options.tag
@options.unpublished
@options.database
@options.robot
@click.option("--task", metavar="FOLDER", help="A contact sheet of this task, and not one episode.")
@click.option("--camera", metavar="NAME", help="For a contact sheet.  [default: the first]")
@click.option("--frames", metavar="A:B", help="Zoom in on frames A up to but not B.")
@click.option(
    "--output",
    type=options.OutputPath(),
    help="A .png or .jpg file, or .mp4 to play an episode.  [default: EPISODE_KEY.png or TASK.jpg]",
)
@options.as_json
def preview(
    episode_key: str | None,
    warehouse: str,
    tag: str | None,
    unpublished: bool,
    database: str,
    robot: Choice | None,
    task: str | None,
    camera: str | None,
    frames: str | None,
    output: str | None,
    as_json: bool,
) -> None:
    """Draw or play an episode's cameras, labels, steps and joints, or lay out a whole task."""
    from robomind_assets.curation.wording import parse_frames

    if Path(os.path.expanduser(warehouse), "meta/info.json").is_file():  # noqa: PTH111
        raise SettingError(
            f"{warehouse} is a LeRobot dataset, and only a warehouse can be previewed. "
            "`robomind diagnose` plots its unusual episodes."
        )
    zoom = parse_frames("--frames", frames)
    if episode_key is not None and task is None and camera is None:
        from robomind_assets.analysis.episode import load_episode

        output = output or f"{episode_key.replace('/', '_')}.png"
        is_video = _ending(output, ".png", ".jpg", ".mp4") == ".mp4"
        if is_video and find_spec("av") is None:
            raise MissingExtraError("video")
        episode = load_episode(
            warehouse, episode_key, tag, database, unpublished=unpublished, robot=robot
        )
        if is_video:
            from robomind_assets.analysis.preview.film import write_film as write
        else:
            from robomind_assets.analysis.preview.picture import write_picture as write
        write(episode, Path(output), zoom)
        if as_json:
            options.print_json({"output": output, "tag": episode.tag})
        else:
            click.echo(printable(output))
    elif episode_key is None and task is not None:
        from robomind_assets.analysis.preview.sheet import write_sheet
        from robomind_assets.lake.view import open_view

        output = output or f"{task.replace('/', '_')}.jpg"
        _ending(output, ".png", ".jpg")
        view = open_view(warehouse, tag, database, unpublished, robot)
        pages = map(str, write_sheet(view, task, Path(output), zoom, camera))
        if as_json:
            options.print_json({"pages": list(pages), "tag": view.tag})
        else:
            for page in pages:
                click.echo(printable(page))
    else:
        raise click.UsageError("Give either an episode's key or --task. --camera goes with --task.")


def _ending(output: str, *allowed: str) -> str:
    name = output.lower().replace(".jpeg", ".jpg")
    if found := next(filter(name.endswith, allowed), None):
        return found
    choices = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
    raise SettingError(f"Cannot write {output}. End its name with {choices}.")
