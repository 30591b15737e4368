"""`robomind versions` and `verify`."""

import sys

import click

from robomind_assets.cli import options
from robomind_assets.contract.field_maps import Choice


@click.command()
@options.warehouse
@options.database
@options.robot
@options.as_json
def versions(warehouse: str, database: str, robot: Choice | None, as_json: bool) -> None:
    """List the complete versions, oldest first, and what each changed."""
    from robomind_assets.lake.group import TableGroup
    from robomind_assets.lake.history import describe_changes, other_groups, version_history

    history = version_history(group := TableGroup(warehouse, database, robot))
    if as_json:
        options.print_json(history)
        return
    counts = ("episodes", "frames", "act_frames")
    options.print_table(
        ("tag", "published", "episodes", "frames", "ACT frames", "changes"),
        (
            (
                v["tag"],
                v["published_at"],
                *(f"{v[n]:,}" for n in counts),
                describe_changes(v["changes"]),
            )
            for v in history
        ),
    )
    options.print_other_groups(other_groups(group))


@click.command()
@options.warehouse
@options.tag
@options.database
@options.one_robot(
    help="Only this robot's version.  [default: every robot's, unless --tag is given]"
)
@options.input_folder(help="Also compare every value with the files in this folder.")
@click.option("--decode", is_flag=True, help="Also decode every image that is not invalid.")
@options.concurrency
@options.always_json
def verify(
    warehouse: str,
    tag: str | None,
    database: str,
    robot: Choice | None,
    input_folder: str | None,
    decode: bool,
    concurrency: int | None,
) -> None:
    """Check a version's invariants, statistics and checksums.

    With --input it exits 0 only if the versions hold all of every HDF5 file there,
    loose or in an archive, that you have not dropped.
    """
    from robomind_assets.ingest.verify import warehouse as checks
    from robomind_assets.source.discovery import input_root
    from robomind_assets.workers.starting import choose_workers

    root = None if input_folder is None else input_root(input_folder)
    with choose_workers("local", concurrency=concurrency) as workers:
        result = checks.verify(warehouse, workers, root, decode, tag, database, robot)
    options.print_json(vars(result))
    sys.exit(0 if result.ok else 1)
