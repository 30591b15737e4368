"""`robomind sample`."""

import click

from robomind_assets.cli import options


@click.command()
@click.argument("folder")
@click.option("--episodes", type=click.IntRange(1), default=6, show_default=True)
@click.option(
    "--frames",
    type=click.IntRange(2, 40_000),
    default=120,
    show_default=True,
    help="The mean length of an episode.",
)
@click.option("--width", type=click.IntRange(8, 1920), default=640, show_default=True)
@click.option("--height", type=click.IntRange(8, 1920), default=480, show_default=True)
@click.option("--seed", type=click.IntRange(0, 9999), default=0, show_default=True)
@click.option("--archives", is_flag=True, help="Pack them as split .tar.gz files.")
@options.as_json
def sample(
    folder: str,
    episodes: int,
    frames: int,
    width: int,
    height: int,
    seed: int,
    archives: bool,
    as_json: bool,
) -> None:
    """Write made-up recordings in RoboMIND's layout to FOLDER."""
    from robomind_assets.sample.archives import write_download
    from robomind_assets.sample.tree import write_sample

    click.echo(f"Drawing {episodes} episodes ...", err=True)
    write = write_download if archives else write_sample
    paths = write(folder, episodes=episodes, frames=frames, size=(height, width), seed=seed)
    size = sum(path.stat().st_size for path in paths)
    if as_json:
        options.print_json({"files": [str(path) for path in paths], "bytes": size})
    else:
        click.echo(f"Wrote {episodes} episodes, {size / 1e6:,.0f} MB, to {folder}")
