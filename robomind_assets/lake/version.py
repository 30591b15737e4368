"""Published versions: what a reader sees."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.images import Shape
from robomind_assets.contract.paths import read_labels
from robomind_assets.contract.tables import MEMBERS, Role
from robomind_assets.errors import WarehouseError, name_some
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.table import Table


@dataclass(frozen=True)
class Episode:
    """A row of the episode table, with its metadata parsed."""

    episode_index: int
    source_episode_key: str
    frame_count: int
    dataset_from_index: int
    dataset_to_index: int
    split: str
    success: bool | None
    quality_status: int
    instruction: str | None
    metadata: dict[str, Any]
    """Without the instruction embedding, which is most of its size."""

    @property
    def task(self) -> str | None:
        if "task" in self.metadata:
            return self.metadata["task"]
        # pypaimon's importer records only the path.
        return read_labels(PurePosixPath(self.metadata.get("source_key", ""))).task

    def bare_shape(self, column: str) -> Shape | None:
        """The shape of a camera whose source was a pixel array."""
        shape = self.metadata.get("array_shapes", {}).get(column)
        return shape and tuple(shape)


def read_episodes(table: Table, with_deleted: bool = False) -> list[Episode]:
    """In `episode_index` order."""
    episodes = []
    for rows in table.scan(list(Episode.__annotations__), with_deleted):
        for batch in rows.to_batches(1024):
            for row in batch.to_pylist():
                row["metadata"] = _parse_metadata(row["metadata"], row["source_episode_key"])
                episodes.append(Episode(**row))
    return sorted(episodes, key=lambda episode: episode.episode_index)


def _parse_metadata(text: str | None, key: str) -> dict[str, Any]:
    # Parsing 768 floats an episode would be most of the time to open a version.
    before, found, rest = (text or "{}").partition('"instruction_embedding": [')
    try:
        metadata = dict(
            json.loads(
                f'{before}"instruction_embedding": 0{rest.partition("]")[2]}' if found else before
            )
        )
    except (ValueError, TypeError) as error:
        raise WarehouseError(
            f"The metadata of episode {key} is not a JSON object. Correct it, or set it to null."
        ) from error
    metadata.pop("instruction_embedding", None)
    return metadata


def scan_frames(
    frames: Table, episode_indices: Sequence[int], columns: Sequence[str]
) -> Iterator[pa.Table]:
    """The frames of these episodes, a file group at a time."""
    wanted = pa.array(episode_indices, pa.int64())
    for rows in frames.scan(list(dict.fromkeys([*columns, "episode_index"]))):
        keep = pc.is_in(rows["episode_index"], wanted)
        yield (rows if pc.all(keep).as_py() else rows.filter(keep)).select(columns)


@dataclass(frozen=True)
class Version:
    """The four tables at one Tag."""

    tag: str
    info: dict[str, Any]
    """The info row, with `features` and `metadata` parsed."""
    tables: dict[Role, Table]

    @cached_property
    def stats(self) -> dict[str, Any]:
        (row,) = self.tables["stat"].read(["stats"]).to_pylist()
        return json.loads(row["stats"])

    @cached_property
    def episodes(self) -> list[Episode]:
        return read_episodes(self.tables["episode"])

    def episode(self, key: str) -> Episode:
        for episode in self.episodes:
            if episode.source_episode_key == key:
                return episode
        raise WarehouseError(
            f"Version {self.tag} has no episode {key!r}. To list them, run: "
            'robomind sql "select source_episode_key from episode"'
        )

    def scan_frames(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """A file group at a time, leaving out the frames of deleted episodes.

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
    return Version(tag, row | parsed, {**tables, "info": info})


def find_version(group: TableGroup, tag: str) -> Version | None:
    info = group.tagged(group.name("info"), tag) if tag in group.tags("info") else None
    return _resolve(group, tag, info) if info else None


def list_versions(group: TableGroup) -> Iterator[Version]:
    """Complete versions, newest first: by info snapshot, never by name."""
    name = group.name("info")
    infos = {tag: info for tag in group.tags("info") if (info := group.tagged(name, tag))}
    for tag in sorted(infos, key=lambda tag: -(infos[tag].snapshot_id or 0)):
        if version := _resolve(group, tag, infos[tag]):
            yield version


def open_version(
    warehouse: str | os.PathLike[str], tag: str | None = None, database: str = DATABASE
) -> Version:
    """The version with this Tag, or the newest."""
    group = TableGroup(warehouse, database)
    version = next(list_versions(group), None) if tag is None else find_version(group, tag)
    if version:
        return version
    if published := [version.tag for version in list_versions(group)]:
        raise WarehouseError(
            f"{group.warehouse} has no complete version {tag!r}. It has {name_some(published)}."
        )
    raise WarehouseError(
        f"{group.warehouse} has no published version in the database {database}. "
        "Check the path, or run `robomind ingest` first."
    )
