"""Runs the benchmarks, and prints every target beside its measured figure."""

import compileall
from importlib import import_module
from pathlib import Path

import click

from benchmarks.measure import PROJECT, Places, show_targets

SUITES = (
    "ingest",
    "training",
    "export",
    "archives",
    "robots",
    "curating",
    "analysis",
    "scale",
    "s3",
)
folder = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--input", type=folder, help="RoboMIND files to use, and not generated ones.")
@click.option("--lerobot", type=folder, help="A real LeRobot v2 dataset to scan as well.")
@click.option("--footage", type=folder, help="MP4 files whose frames the export suite uses.")
@click.option("--work", type=folder, default=".bench", help="Where corpora are kept: 46 GB.")
@click.option("--memory", type=folder, default="/dev/shm", help="A tmpfs with 10 GB free.")
@click.option("--repeats", default=2, help="The best of this many runs counts.")
@click.option("--full", "is_full", is_flag=True, help="Add 6.4 million frames: 45 GB more.")
def main(suites: tuple[str, ...], **options) -> None:
    places = Places(**options)
    places.work.mkdir(parents=True, exist_ok=True)
    # As pip has done for every peer.
    compileall.compile_dir(PROJECT / "robomind_assets", quiet=1)
    chosen = suites or (SUITES[:3] if places.input else SUITES)
    show_targets(
        [t for name in chosen for t in import_module(f"benchmarks.{name}").targets(places)]
    )


main()
