"""Data files that are in a table's folder and wait for their commit."""

import re
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from robomind_assets.lake.storage.store import Store

BUCKET = "bucket-0"
_OUR_NAME = re.compile(r"/data-[0-9a-f]{16}-[^/]*$")


class NewFile(NamedTuple):
    name: str
    columns: tuple[str, ...]
    row_count: int
    size: int
    first_row_id: int | None = None
    """None for new rows, whose ids the commit gives."""


@dataclass(frozen=True)
class Destination:
    """Where one run puts one table's files. They get their final names, which carry its id."""

    store: Store
    table_folder: str
    run_id: str

    @property
    def prefix(self) -> str:
        return f"data-{self.run_id}-"

    @property
    def folder(self) -> str:
        return f"{self.table_folder}/{BUCKET}"

    def new_name(self, ending: str) -> str:
        return f"{self.prefix}{uuid.uuid4().hex[:16]}{ending}"


def is_ours(path: str) -> bool:
    """Other writers put a UUID, with its dashes, where our names have the run's id."""
    return bool(_OUR_NAME.search(path))
