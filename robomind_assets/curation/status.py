"""What a warehouse holds now, what it waits for, and what the newest version lacks."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.paths import OUTCOME_NAMES
from robomind_assets.contract.tables import SPLITS, quality_name
from robomind_assets.curation.new_files import new_files
from robomind_assets.lake.differences import changed_episodes
from robomind_assets.lake.episodes import Episode, read_episodes
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.history import other_groups
from robomind_assets.lake.table import Table
from robomind_assets.lake.tally import Tally
from robomind_assets.lake.version import Version, list_versions
from robomind_assets.lake.view import unpublished_view
from robomind_assets.lake.write.adoption import read_ledger
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.overview import Overview
from robomind_assets.source.discovery import input_root


def warehouse_status(
    warehouse: str | os.PathLike[str],
    input_folder: str | os.PathLike[str] | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> dict[str, Any]:
    """What `robomind status --json` prints. It takes no lock, and opens no recording."""
    group = TableGroup(warehouse, database, robot)
    root = None if input_folder is None else input_root(input_folder)
    # The version first, so that it is never ahead of the tables.
    version, tables = next(list_versions(group), None), unpublished_view(group).tables
    ledger = cache(partial(read_ledger if root else Ledger, group))
    overview = Overview(group, ledger)
    episodes, tallies = read_episodes(tables["episode"]), overview.tallies(tables["frame"])

    by_task = defaultdict(list)
    for episode in episodes:
        task = episode.task
        by_task[None if task is None else str(task)].append(episode)
    keys = {episode.episode_index: episode.source_episode_key for episode in episodes}
    new, others = (None, None) if root is None else new_files(root, ledger())
    return {
        "robot": group.robot.name,
        "other_groups": other_groups(group),
        "tasks": [
            {"task": task, **_counts(by_task[task], tallies)}
            for task in sorted(by_task, key=lambda task: (task is None, task))
        ],
        "total": _counts(episodes, tallies),
        "pending": {
            "awaiting_frames": [key for index, key in keys.items() if index not in tallies],
            "new_files": new,
        },
        "other_robots": others,
        **overview.set_aside(),
        "tag": version and version.tag,
        "since_version": _since(version, tables["episode"], tables["frame"], keys, overview),
    }


def _counts(episodes: Sequence[Episode], tallies: Mapping[int, Tally]) -> dict[str, Any]:
    found = (tallies[e.episode_index] for e in episodes if e.episode_index in tallies)
    tally = Tally(*map(sum, zip(*found, strict=True)))
    outcomes = Counter(episode.success for episode in episodes)
    flags = Counter(quality_name(e.quality_status) for e in episodes if e.quality_status)
    return {
        "episodes": len(episodes),
        "frames": tally.frames,
        "splits": dict.fromkeys(SPLITS, 0) | Counter(episode.split for episode in episodes),
        "outcomes": {name: outcomes[success] for success, name in OUTCOME_NAMES.items()},
        "flagged_episodes": {"review": 0, "invalid": 0} | flags,
        "flagged_frames": {"review": tally.review, "invalid": tally.invalid},
        "bytes": tally.bytes,
    }


def _since(
    version: Version | None,
    episodes: Table,
    frames: Table,
    keys: Mapping[int, str],
    overview: Overview,
) -> dict[str, list[str]]:
    before: Mapping[int, str] = {}
    changed: set[int] = set()
    if version:
        then = version.tables["episode"]
        if then.snapshot_id == episodes.snapshot_id:
            before = keys
        else:
            columns = then.read(["episode_index", "source_episode_key"]).to_pydict().values()
            before = dict(sorted(zip(*columns, strict=True)))
        changed = changed_episodes(episodes, then)
        changed |= overview.with_changed_frames(frames, version.tables["frame"])
    return {
        "added": [key for index, key in keys.items() if index not in before],
        "edited": [key for index, key in keys.items() if index in changed],
        "removed": [key for index, key in before.items() if index not in keys],
    }
