"""One robot's four tables in one database."""

import os
import re
from typing import cast

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.tables import ROLES, Role, schemas
from robomind_assets.errors import SettingError, WarehouseError
from robomind_assets.lake.robots import Robots
from robomind_assets.lake.storage.paimon import PaimonTable
from robomind_assets.lake.storage.store import Store, open_store
from robomind_assets.lake.table import Table
from robomind_assets.lake.tag_names import StoreAtTag, TagNames


class TableGroup:
    """Opening one creates nothing and takes no lock."""

    def __init__(
        self,
        warehouse: str | os.PathLike[str],
        database: str = DATABASE,
        robot: Choice | None = None,
    ) -> None:
        self.store = open_store(warehouse)
        if not re.fullmatch(r"\w[\w-]{0,199}", database) or database.lower() == "sys":
            raise SettingError(
                f"{database!r} cannot name a database. Use letters, digits, '_' and '-'."
            )
        self.robots = Robots(self.store, database)
        robot = self.robot = self.robots.resolve(robot)
        self.warehouse, self.database = self.store.location, database
        self.location = f"{self.warehouse}/{database}.db"
        self.schemas = schemas(robot)
        self.raw = {
            role: PaimonTable(self.store, f"{database}.{robot.name}__{role}") for role in ROLES
        }
        # Inside a table, so that it is copied, moved and dropped with the rows that it describes.
        self.state_folder = f"{self.raw['episode'].folder}/_robomind"
        self.tag_names = TagNames(self.store, f"{self.state_folder}/names")
        self.lock_file = f"{database}.db/robomind.lock"
        self.register_file = f"{database}.db/robomind.files"
        self._latest: dict[Role, tuple[object, Table]] = {}

    def exists(self, role: Role) -> bool:
        return self.raw[role].schema() is not None

    def has_episodes(self) -> bool:
        return self.raw["episode"].snapshot_id() > 0

    def is_being_written(self) -> bool:
        return self.store.is_locked(self.lock_file)

    def require(self, role: Role = "episode") -> None:
        if not self.exists(role):
            raise WarehouseError(
                f"{self.warehouse} has no table {self.raw[role].name}. "
                "Check the warehouse, database and robot, or run `robomind ingest` first."
            )

    def latest(self, role: Role) -> Table:
        """The same object, and so the same plan, for as long as the table stays as it is."""
        raw = self.raw[role]
        state = raw.snapshot(), raw.schema()
        if state[1] is None:
            self.require(role)
        if role not in self._latest or self._latest[role][0] != state:
            self._latest[role] = state, Table(raw, *state)
        return self._latest[role][1]

    def tagged(self, name: str, tag: str) -> Table | None:
        """The table with this full name at a Tag, if it has that Tag."""
        known = (raw for raw in self.raw.values() if raw.name == name)
        raw = next(known, None) or PaimonTable(self.store, name)
        snapshot = raw.tagged(tag)
        store = cast(Store, StoreAtTag(self.store, self.tag_names, tag))
        return snapshot and Table(raw, snapshot, raw.schema(snapshot.schema_id), store)
