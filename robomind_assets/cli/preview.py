"""`robomind preview`."""

import click

from robomind_assets.cli import options
from robomind_assets.errors import SettingError


@click.command()
@click.argument("episode_key")
@options.warehouse
@options.tag
@options.unpublished
@options.database
@click.option(
    "--output", type=options.OutputPath(), help="A .png or .jpg file.  [default: EPISODE_KEY.png]"
)
@options.as_json
def preview(
    episode_key: str,
    warehouse: str,
    tag: str | None,
    unpublished: bool,
    database: str,
    output: str | None,
    as_json: bool,
) -> None:
    """Draw an episode's cameras, steps and joints as one picture."""
    from robomind_assets.analysis.episode import load_episode
    from robomind_assets.analysis.preview import preview_episode

    output = output or f"{episode_key.replace('/', '_')}.png"
    if not output.lower().endswith((".png", ".jpg", ".jpeg")):
        raise SettingError(f"Cannot write {output}. End its name with .png or .jpg.")
    episode = load_episode(warehouse, episode_key, tag, database, unpublished=unpublished)
    preview_episode(episode).save(output)
    if as_json:
        options.print_json({"output": output, "tag": episode.tag})
    else:
        click.echo(output)
