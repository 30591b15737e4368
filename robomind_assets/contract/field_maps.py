"""The field maps that come with the package, and those that users give."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from robomind_assets.contract.map_format import parse_map
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import SettingError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT = "agilex"
ALL = "all"
FOLDER = Path(__file__).with_name("robots")
_MAX_BYTES = 2**20

Choice = str | os.PathLike[str] | Robot
"""A robot's name, or its map, or the TOML file that has that."""


class Unsupported(NamedTuple):
    reason: str
    folders: list[str]
    groups: list[str]


@cache
def built_in_names() -> tuple[str, ...]:
    """The default comes first."""
    names = (path.stem for path in FOLDER.glob("[a-z]*.toml"))
    return tuple(sorted(names, key=lambda name: (name != DEFAULT, name)))


@cache
def built_in(name: str) -> Robot:
    return read_map(FOLDER / f"{name}.toml")


def is_built_in(robot: Robot) -> bool:
    return robot.name in built_in_names() and robot == built_in(robot.name)


@cache
def unsupported() -> dict[str, Unsupported]:
    kinds = _read_toml(FOLDER / "_unsupported.toml")
    return {name: Unsupported(**fields) for name, fields in kinds.items()}


def loaded(choice: Choice) -> str | Robot:
    """A name stays a name, since only a warehouse can say what it means."""
    if isinstance(choice, Robot):
        return choice
    text = os.fspath(choice).strip()
    return read_map(Path(text).expanduser()) if {".", "/"} & set(text) else text.lower()


def name_of(choice: str | Robot) -> str:
    return choice if isinstance(choice, str) else choice.name


def expand(
    choices: Choice | Iterable[Choice] | None, stored: Iterable[str] = ()
) -> list[str | Robot]:
    """Each robot once. Text may be a list with commas, and `all` takes in the `stored` ones."""
    given = [choices] if isinstance(choices, str | os.PathLike | Robot) else choices or ()
    robots: dict[str, str | Robot] = {}
    for item in given:
        is_list = isinstance(item, str) and not os.path.isfile(item)  # noqa: PTH113
        for one in map(loaded, filter(str.strip, str(item).split(",")) if is_list else [item]):
            for robot in (*built_in_names(), *stored) if one == ALL else [one]:
                earlier = robots.setdefault(name_of(robot), robot)
                if isinstance(robot, Robot):
                    if isinstance(earlier, Robot) and earlier != robot:
                        raise SettingError(f"Two maps are named {robot.name}. Rename one.")
                    robots[robot.name] = robot
    return list(robots.values())


def read_map(path: Path) -> Robot:
    try:
        return parse_map(_with_base(_read_toml(path)))
    except SettingError as error:
        raise SettingError(f"The field map {path} {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise SettingError("is over 1 MiB. Check the path.")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise SettingError(f"cannot be read: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise SettingError(f"is not TOML in UTF-8: {error}. Correct that.") from error


def _with_base(fields: dict[str, Any]) -> dict[str, Any]:
    """A map's tables add to those of the one that it extends, and `false` takes an entry out."""
    if (name := fields.pop("extends", None)) is None:
        return fields
    if name not in built_in_names():
        raise SettingError(f"extends {name!r}. Choose from {', '.join(built_in_names())}.")
    base = _with_base(_read_toml(FOLDER / f"{name}.toml"))
    if "action" in fields:
        base.pop("action_source", None)
    for key, value in fields.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = {
                name: entry for name, entry in (base[key] | value).items() if entry is not False
            }
        base[key] = value
    return base
