"""The robots that a set of definitions is for, and the names of their assets."""

import os
from collections.abc import Sequence
from contextlib import suppress

import dagster as dg

from robomind_assets.contract.field_maps import DEFAULT, built_in, built_in_names, expand
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import RobomindError, SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.pipeline.environment import ROBOT, WAREHOUSE


def asset_key(robot: Robot, asset: str) -> dg.AssetKey:
    """The default robot's have no prefix."""
    return dg.AssetKey(asset if robot.name == DEFAULT else [robot.name, asset])


def robot_name_of(key: dg.AssetKey) -> str:
    return key.path[0] if len(key.path) > 1 else DEFAULT


class Robots:
    """A resource."""

    def __init__(self, robots: Sequence[Robot]) -> None:
        self.all = tuple(robots)

    def choice(self, name: str) -> str | Robot:
        """A built-in map goes by its name, since a warehouse may have its own under that."""
        robot = next(robot for robot in self.all if robot.name == name)
        return name if name in built_in_names() and robot is built_in(name) else robot


def configured_robots() -> list[Robot]:
    """Those that the variable lists. Without it, the warehouse's only one, or else the default."""
    text, stored = os.environ.get(ROBOT, ""), _stored_maps()
    try:
        choices = expand(text, stored) or (list(stored) if len(stored) == 1 else [DEFAULT])
        return [one if isinstance(one, Robot) else _named(one, stored) for one in choices]
    except SettingError as error:
        raise SettingError(f"{ROBOT} is {text!r}. {error}") from None


def _stored_maps() -> dict[str, Robot]:
    # The definitions load whatever is wrong with the warehouse. Runs and ticks say what that is.
    with suppress(RobomindError, OSError):
        if folder := os.environ.get(WAREHOUSE):
            robots = TableGroup(folder, robot=DEFAULT).robots
            return {name: robots.resolve(name) for name in robots.names()}
    return {}


def _named(name: str, stored: dict[str, Robot]) -> Robot:
    if name in built_in_names() and stored.get(name) in (None, built_in(name)):
        return built_in(name)
    if name in stored:
        return stored[name]
    known = ", ".join(dict.fromkeys([*stored, *built_in_names()]))
    raise SettingError(
        f"There is no robot {name!r}. Give `all`, or a list with commas of .toml files and {known}."
    )
