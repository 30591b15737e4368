"""Checking one robot's version or every robot's, and a source folder against all of them."""

import os
from dataclasses import dataclass, field

from robomind_assets.contract.commands import for_robot
from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import DEFAULT, Choice
from robomind_assets.errors import DamageError
from robomind_assets.ingest.verify.sources import check_sources
from robomind_assets.ingest.verify.version import check_version
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.version import Version, list_versions, open_version
from robomind_assets.workers.pool import Workers


@dataclass
class Verification:
    tag: str | None
    """None if several versions were checked."""
    robots: dict[str, str | None]
    """Each one's Tag. None if it has no version, and so holds nothing."""
    ok: bool = False
    episodes_checked: int = 0
    files_checked: int = 0
    problems: list[str] = field(default_factory=list)
    not_held: list[dict[str, str]] = field(default_factory=list)
    """Source files that it would lose something to delete."""
    dropped: list[dict[str, str]] = field(default_factory=list)
    """Source files of episodes that were dropped."""


def verify(
    warehouse: str | os.PathLike[str],
    workers: Workers,
    root: str | None = None,
    decode: bool = False,
    tag: str | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> Verification:
    """With neither a robot nor a Tag, every robot's newest version."""
    ingested = TableGroup(warehouse, database, robot or DEFAULT).robots.names()
    is_all = robot is None and tag is None and len(ingested) > 1
    choices: list[Choice | None] = [*ingested] if is_all else [robot]
    groups = [TableGroup(warehouse, database, choice) for choice in choices]
    versions = _versions(groups, tag)
    tags = {name: version.tag for name, version in versions.items()}
    result = Verification(
        next(iter(tags.values())) if len(tags) == 1 else None,
        {group.robot.name: tags.get(group.robot.name) for group in groups},
    )
    holdings = {}
    for group in (group for group in groups if group.robot.name in versions):
        name = group.robot.name
        checked = check_version(group, versions[name], workers, decode, with_holding=bool(root))
        result.episodes_checked += checked.episodes
        result.problems += [
            f"{name}: {for_robot(problem, name)}" if len(ingested) > 1 else problem
            for problem in checked.problems
        ]
        if checked.holding:
            holdings[name] = checked.holding
    if root and len(holdings) == len(versions):
        robots = tuple(group.robot for group in groups)
        try:
            found = check_sources(root, workers, robots, holdings, ingested)
            result.files_checked, result.not_held, result.dropped = found
            if not result.files_checked:
                result.problems.append(f"there is no HDF5 file below {root} to compare with")
        except DamageError as error:
            result.problems = result.problems or [str(error)]
    result.ok = not (result.problems or result.not_held)
    return result


def _versions(groups: list[TableGroup], tag: str | None) -> dict[str, Version]:
    """Of those that have one. If none has, the first says so."""
    published = [group for group in groups if len(groups) > 1 and any(list_versions(group))]
    return {
        group.robot.name: open_version(group.warehouse, tag, group.database, group.robot)
        for group in published or groups[:1]
    }
