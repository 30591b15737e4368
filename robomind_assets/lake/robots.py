"""Which robots a warehouse has a table group for, and the field map that is stored with each."""

import json
from contextlib import suppress
from dataclasses import fields

from robomind_assets.contract.field_maps import DEFAULT, Choice, built_in, built_in_names, loaded
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import SettingError, name_some
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.storage.store import Store

_EPISODE = "__episode"
_KEY_IN_A_MAP = {
    "vectors": "arrays",
    "stored_color_order": "color_order",
    **dict.fromkeys(("state_columns", "state_names"), "state"),
    **dict.fromkeys(("action_columns", "action_names", "grippers"), "action"),
}


class Robots:
    def __init__(self, store: Store, database: str) -> None:
        self._store, self._folder = store, f"{database}.db"

    def names(self) -> list[str]:
        """Of those that have, or had, episodes."""
        return [name for name in self.begun() if self._is_filled(name)]

    def begun(self) -> list[str]:
        """Also those whose tables are still empty."""
        tables = (name for name in self._store.list(self._folder) if name.endswith(_EPISODE))
        return sorted(filter(self._known, (table.removesuffix(_EPISODE) for table in tables)))

    def resolve(self, choice: Choice | None) -> Robot:
        """With no choice: the only one that is here, or else the default."""
        robot = self._usual() if choice is None else loaded(choice)
        if isinstance(robot, Robot):
            self.check(robot)
            return robot
        if known := robot.isidentifier() and self._known(robot):
            return known
        raise SettingError(
            f"There is no robot {robot!r}. Give a .toml file, or one of "
            f"{', '.join(dict.fromkeys([*self.names(), *built_in_names()]))}."
        )

    def check(self, robot: Robot) -> None:
        if self._is_filled(robot.name) and (held := self._known(robot.name)) not in (None, robot):
            names = (field.name for field in fields(Robot))
            names = (name for name in names if getattr(held, name) != getattr(robot, name))
            differing = list(dict.fromkeys(_KEY_IN_A_MAP.get(name, name) for name in names))
            raise SettingError(
                f"{self._store.location} has {robot.name} with a field map that differs from this "
                f"in {name_some(differing)}. Give `--robot {robot.name}` for the stored one, or "
                "this map another `name`."
            )

    def stored(self, name: str) -> Robot | None:
        path = self._path(name)
        with decoding(self._store, path), suppress(FileNotFoundError, NotADirectoryError):
            return Robot.from_dict(json.loads(self._store.get(path)))
        return None

    def keep(self, robot: Robot) -> None:
        self._store.put_new(self._path(robot.name), json.dumps(robot.to_dict(), indent=1).encode())

    def refuse_several(self) -> None:
        if len(names := self.names()) > 1:
            raise SettingError(
                f"{self._store.location} has several robots. Choose one of {', '.join(names)} "
                "with --robot."
            )

    def _usual(self) -> str:
        names = self.names()
        if len(names) > 1 and DEFAULT not in names:
            self.refuse_several()
        return names[0] if len(names) == 1 else DEFAULT

    def _known(self, name: str) -> Robot | None:
        """Earlier releases and pypaimon's importer stored none."""
        return self.stored(name) or (built_in(name) if name in built_in_names() else None)

    def _is_filled(self, name: str) -> bool:
        return not self._store.is_empty(f"{self._folder}/{name}{_EPISODE}/snapshot")

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}{_EPISODE}/_robomind/robot.json"
