"""The versions of a warehouse, and what changed from one to the next.

Working a line out takes reading two versions, so writers keep the lines in a file. Each is stored
under a digest of the Tags that it was worked out from, and is simply not found if those change.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash

from robomind_assets.contract.tables import ROLES
from robomind_assets.errors import WarehouseError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.table import Table
from robomind_assets.lake.version import Version, find_version

_COMPARED = ("episode_index", "quality_status", "split", "success", "instruction")

Line = dict[str, Any]


def version_history(group: TableGroup) -> list[Line]:
    """Oldest first."""
    group.require()  # An error, not an empty list, if this is no warehouse.
    return [line for _, line in _lines(group)]


def other_groups(group: TableGroup) -> list[str]:
    return [name for name in group.robots.names() if name != group.robot.name]


def remember_history(group: TableGroup) -> None:
    """Only a writer may. What cannot be read or written now is worked out when it is asked for."""
    lines: dict[str, Line] = {}
    with suppress(WarehouseError):
        lines.update(_lines(group))
    with suppress(OSError):
        group.store.put(_path(group), json.dumps(lines).encode())


def _path(group: TableGroup) -> str:
    return f"{group.state_folder}/history.json"


def _lines(group: TableGroup) -> Iterator[tuple[str, Line]]:
    known: dict[str, Line] = {}
    with suppress(OSError, ValueError):
        known = json.loads(group.store.get(_path(group)))
    before, before_digest, opened = None, "", None
    for tag, digest in _tags_in_order(group):
        if (line := known.get(before_digest + digest)) is None:
            if (version := find_version(group, tag)) is None:
                continue
            if before and not (opened and opened.tag == before):
                opened = find_version(group, before)
            line, opened = _line(version, opened), version
        yield before_digest + digest, line
        before, before_digest = tag, digest


def _tags_in_order(group: TableGroup) -> Iterator[tuple[str, str]]:
    found = []
    for tag in group.raw["info"].tags():
        files = [group.raw[role].tag_file(tag) for role in ROLES]
        with decoding(group.store, group.raw["info"].tag_path(tag)):
            number = json.loads(files[-1] or b'{"id": 0}')["id"]
        found.append((number, tag, xxhash.xxh3_64_hexdigest(repr((tag, files)).encode())))
    return ((tag, digest) for _, tag, digest in sorted(found))


def _line(version: Version, previous: Version | None) -> Line:
    now, before = version.tables["episode"], previous.tables["episode"] if previous else None
    came, went = _rows_apart(now, before), _rows_apart(before, now)
    came_indices, went_indices = ({row[0] for row in rows} for rows in (came - went, went - came))
    shift = normalization_shift(version.stats, previous.stats) if previous else [0.0]
    act_frames = version.stats["act"]["count"]
    return {
        "tag": version.tag,
        "published_at": version.tables["info"].committed_at.isoformat(timespec="seconds"),
        "episodes": version.info["total_episodes"],
        "frames": version.info["total_frames"],
        "act_frames": act_frames,
        "changes": {
            "episodes_added": len(came_indices - went_indices),
            "episodes_removed": len(went_indices - came_indices),
            "episodes_relabelled": len(came_indices & went_indices),
            "act_frames": act_frames - (previous.stats["act"]["count"] if previous else 0),
            "largest_mean_shift": round(max(map(abs, shift)), 12),
        },
    }


def _rows_apart(table: Table | None, other: Table | None) -> set[tuple[Any, ...]]:
    """Versions share most of their blocks, and only the others can differ."""
    if table is None:
        return set()
    own = set(table.blocks).difference(other.blocks if other else ())
    columns = (table.read_block(block, _COMPARED).to_pydict().values() for block in own)
    return {row for values in columns for row in zip(*values, strict=True)}


def normalization_shift(stats: dict[str, Any], previous: dict[str, Any]) -> list[float]:
    """How far each joint's ACT mean moved, in the previous version's standard deviations."""
    now, before = stats["act"], previous["act"]
    scale = np.maximum(before["std"], before["std_floor"])
    return (np.subtract(now["mean"], before["mean"]) / scale).tolist()


def describe_changes(changes: dict[str, Any]) -> str:
    phrases = {
        "episodes_added": "{:+,} episodes",
        "episodes_removed": "{:,} removed",
        "episodes_relabelled": "{:,} relabelled",
        "act_frames": "{:+,} ACT frames",
        "largest_mean_shift": "means moved up to {:.2g} std",
    }
    return (
        ", ".join(phrases[name].format(value) for name, value in changes.items() if value) or "none"
    )
