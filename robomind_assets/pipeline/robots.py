"""The robots that a set of definitions is for, and the names of their assets."""

from collections.abc import Sequence

import dagster as dg

from robomind_assets.contract.field_maps import DEFAULT, built_in, built_in_names
from robomind_assets.contract.robot import Robot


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
