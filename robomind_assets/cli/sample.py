"""`robomind sample`."""

import click

from robomind_assets.cli import options
from robomind_assets.contract.field_maps import ALL, DEFAULT, built_in_names, expand, name_of


@click.command()
@click.argument("folder", type=options.OutputPath(is_folder=True))
@click.option(
    "--robot",
    "robots",
    multiple=True,
    type=click.Choice([*built_in_names(), ALL], case_sensitive=False),
    default=[DEFAULT],
    show_default=True,
    metavar="NAME",
    help="A built-in robot, or `all`. Can be repeated.",
)
@click.option(
    "--episodes", type=click.IntRange(1), default=6, show_default=True, help="Of each robot."
)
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
@click.option("--archives", is_flag=True, help="Pack those of RoboMIND 1.x as split .tar.gz files.")
@options.as_json
def sample(
    folder: str,
    robots: tuple[str, ...],
    episodes: int,
    frames: int,
    width: int,
    height: int,
    seed: int,
    archives: bool,
    as_json: bool,
) -> None:
    """Write made-up recordings in their real layout to FOLDER."""
    from robomind_assets.sample.archives import write_download
    from robomind_assets.sample.layouts import LAYOUTS
    from robomind_assets.sample.tree import write_sample

    write = write_download if archives else write_sample
    names, paths = list(map(name_of, expand(robots))), []
    for name in names:
        click.echo(f"Drawing {episodes} episodes of {name} ...", err=True)
        paths += write(
            folder,
            layout=LAYOUTS[name],
            episodes=episodes,
            frames=frames,
            size=(height, width),
            seed=seed,
        )
    size = sum(path.stat().st_size for path in paths)
    if as_json:
        options.print_json({"files": [str(path) for path in paths], "bytes": size})
    else:
        click.echo(f"Wrote {episodes * len(names)} episodes, {size / 1e6:,.0f} MB, to {folder}")
