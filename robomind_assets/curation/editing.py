"""Opening a warehouse to change it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from robomind_assets.contract.commands import for_robot
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import printable
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.session import open_writer
from robomind_assets.lake.write.writer import Writer

Folder = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def group_to_edit(warehouse: Folder, database: str, robot: Choice | None) -> TableGroup:
    """Tasks and keys repeat across robots, so an edit has no default among several."""
    group = TableGroup(warehouse, database, robot)
    if robot is None:
        group.robots.refuse_several()
    group.require()  # Only an ingest may create a warehouse.
    return group


@contextmanager
def editing(
    warehouse: Folder, database: str, robot: Choice | None, command: str
) -> Iterator[Writer]:
    group = group_to_edit(warehouse, database, robot)
    with open_writer(group, f"robomind {command}", partial(warn, robot=robot)) as writer:
        yield writer


def warn(line: str, robot: Choice | None = None) -> None:
    _log.warning(printable(for_robot(line, robot)))
