"""Opening a warehouse to change it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from robomind_assets.errors import printable
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.session import open_writer
from robomind_assets.lake.write.writer import Writer

Folder = str | os.PathLike[str]

_log = logging.getLogger(__name__)


@contextmanager
def editing(warehouse: Folder, database: str, command: str) -> Iterator[Writer]:
    group = TableGroup(warehouse, database)
    group.require()  # Only an ingest may create a warehouse.
    with open_writer(group, f"robomind {command}", warn) as writer:
        yield writer


def warn(line: str) -> None:
    _log.warning(printable(line))
