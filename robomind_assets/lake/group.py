"""The four tables of one database, and their Tags."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.tables import Role, table_name
from robomind_assets.errors import SettingError, WarehouseError
from robomind_assets.lake.storage import paimon
from robomind_assets.lake.storage.lock import is_locked
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.ledger import Ledger


class TableGroup:
    """Opening one creates nothing and takes no lock."""

    def __init__(
        self,
        warehouse: str | os.PathLike[str],
        database: str = DATABASE,
        before_create: Callable[[Path], None] = lambda path: None,
    ) -> None:
        # A Path object has already lost one of a URI's two slashes.
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", os.fspath(warehouse)):
            raise SettingError(
                f"The warehouse {warehouse} is a URI. Give a local folder or a mounted one."
            )
        if not re.fullmatch(r"\w[\w-]{0,199}", database) or database.lower() == "sys":
            raise SettingError(
                f"{database!r} cannot name a database. Use letters, digits, '_' and '-'."
            )
        self.warehouse = Path(warehouse).expanduser().resolve()
        self.database = database
        self.folder = self.warehouse / f"{database}.db"
        # Inside a table, so that it is copied, moved and dropped with the rows that it describes.
        self.state_folder = self.folder / self.name("episode").partition(".")[2] / "_robomind"
        self.lock_file = self.folder / "robomind.lock"
        self.catalog = paimon.Catalog(self.warehouse, before_create)

    def name(self, role: Role) -> str:
        return table_name(self.database, role)

    def read_ledger(self) -> Ledger:
        return Ledger(self.state_folder / "ledger")

    def exists(self, role: Role) -> bool:
        return self.catalog.find(self.name(role)) is not None

    def has_episodes(self) -> bool:
        return self.exists("episode") and self.latest("episode").snapshot_id is not None

    def is_being_written(self) -> bool:
        return is_locked(self.lock_file)

    def raw(self, role: Role) -> paimon.RawTable:
        table = self.catalog.find(self.name(role))
        if table is None:
            raise WarehouseError(
                f"{self.warehouse} has no table {self.name(role)}. "
                "Check the warehouse and the database, or run `robomind ingest` first."
            )
        return table

    def latest(self, role: Role) -> Table:
        raw = self.raw(role)
        return Table(raw, raw.snapshot_manager().get_latest_snapshot())

    def snapshot_properties(self, role: Role, after: int) -> list[dict[str, str] | None]:
        """Of each snapshot since `after`; None for one that has expired."""
        manager = self.raw(role).snapshot_manager()
        later = range(after + 1, (self.latest(role).snapshot_id or 0) + 1)
        return [
            found and (found.properties or {}) for found in map(manager.get_snapshot_by_id, later)
        ]

    def tags(self, role: Role) -> list[str]:
        table = self.catalog.find(self.name(role))
        return table.tag_manager().list_tags() if table else []

    def tagged(self, name: str, tag: str) -> Table | None:
        """The table with this full name at a Tag, if it has that Tag."""
        table = self.catalog.find(name)
        snapshot = table and table.tag_manager().get(tag)
        return Table(table, snapshot) if snapshot else None
