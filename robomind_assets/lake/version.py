"""Published versions: what a reader sees."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import MEMBERS, Role
from robomind_assets.errors import DamageError, WarehouseError, name_some
from robomind_assets.lake.episodes import Episode, keys_ever_in, read_episodes
from robomind_assets.lake.frames import scan_frames
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.keys import Keys
from robomind_assets.lake.table import Table


@dataclass(frozen=True)
class Version:
    """The four tables at one Tag."""

    tag: str
    info: dict[str, Any]
    """The info row, with `features` and `metadata` parsed."""
    tables: dict[Role, Table]
    robot: Robot

    @property
    def identity(self) -> dict[str, Any]:
        """Copies of a warehouse share its id, and can each give a Tag to other content."""
        published_at = self.tables["info"].committed_at.isoformat(timespec="milliseconds")
        return {"group_id": self.info["group_id"], "tag": self.tag, "published_at": published_at}

    @cached_property
    def stats(self) -> dict[str, Any]:
        (row,) = self.tables["stat"].read(["stats"]).to_pylist()
        return json.loads(row["stats"])

    @cached_property
    def episodes(self) -> list[Episode]:
        return read_episodes(self.tables["episode"])

    @cached_property
    def _keys(self) -> Keys[Episode]:
        episodes = ((episode.source_episode_key, episode) for episode in self.episodes)
        return Keys(episodes, self.tag, keys_ever_in(self.tables["episode"]))

    def episode(self, key: str) -> Episode:
        """By its key, or the start of that."""
        return self._keys.find(key)

    def scan_frames(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """A block at a time, leaving out the frames of deleted episodes.

        Rows come in storage order, which is `index` order unless another writer added them.
        """
        indices = self.tables["episode"].read(["episode_index"])["episode_index"]
        return scan_frames(self.tables["frame"], indices.to_numpy(), columns)


def _resolve(group: TableGroup, tag: str, info: Table) -> Version | None:
    """A Tag is a version if it is on its own info row and on every table which that names."""
    rows = info.read().to_pylist()
    if len(rows) != 1 or rows[0]["tag"] != tag:
        return None
    row, tables = rows[0], {}
    for role in MEMBERS:
        member = group.tagged(dict(row["tables"])[role], tag)
        if member is None:
            return None
        tables[role] = member
    parsed = {name: json.loads(row[name] or "{}") for name in ("features", "metadata")}
    # pypaimon's importer stores no field map.
    field_map = parsed["metadata"].get("field_map")
    robot = Robot.from_dict(field_map) if field_map else group.robot
    return Version(tag, row | parsed, {**tables, "info": info}, robot)


def full_tag(group: TableGroup, tag: str) -> str:
    """`3` stands for the automatic Tag that ends in it, unless a Tag has that very name."""
    tag = str(tag)
    is_number = re.fullmatch("@?[0-9]+", tag) and tag not in {
        *group.raw["info"].tags(tag),
        *group.tag_names.given(tag),
    }
    return group.robot.default_tag_prefix + tag.lstrip("@") if is_number else tag


def find_version(group: TableGroup, tag: str) -> Version | None:
    raw = group.raw["info"]
    info = group.tagged(raw.name, tag) if tag in raw.tags(tag) else None
    return _resolve(group, tag, info) if info else None


def list_versions(group: TableGroup) -> Iterator[Version]:
    """Complete versions, newest first: by info snapshot, never by name."""
    raw, latest = group.raw["info"], None
    # Nearly always the newest, which spares most callers the reading of every Tag.
    with suppress(DamageError):
        for tag in group.latest("info").read(["tag"])[0].to_pylist() if raw.snapshot_id() else ():
            if (latest := find_version(group, tag)) is not None:
                yield latest
    infos = {tag: info for tag in raw.tags() if (info := group.tagged(raw.name, tag))}
    for tag in sorted(infos, key=lambda tag: -(infos[tag].snapshot_id or 0)):
        if not (latest and tag == latest.tag) and (version := _resolve(group, tag, infos[tag])):
            yield version


def open_version(
    warehouse: str | os.PathLike[str],
    tag: str | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> Version:
    """The version with this Tag, or the newest."""
    group = TableGroup(warehouse, database, robot)
    version = (
        next(list_versions(group), None)
        if tag is None
        else find_version(group, full_tag(group, tag))
    )
    if version:
        return version
    if tag is not None:
        group.tag_names.refuse_if_expired(full_tag(group, tag))
    if published := [version.tag for version in list_versions(group)]:
        raise WarehouseError(
            f"{group.warehouse} has no complete version {tag!r}. It has {name_some(published)}."
        )
    raise WarehouseError(
        f"{group.warehouse} has no published version of {group.robot.name} in the database "
        f"{database}. "
        "Check the path, or run `robomind ingest` first."
    )
