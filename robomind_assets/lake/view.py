"""What a person looks at: a version, or the tables as they are now."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACTION, ROLES, Role
from robomind_assets.contract.vectors import canonical_action, from_matrix, to_vectors
from robomind_assets.errors import SettingError, printable
from robomind_assets.lake.episodes import EPISODE_COLUMNS, Episode, keys_ever_in, parse_episodes
from robomind_assets.lake.frames import frames_by_episode, scan_frames
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.keys import Keys
from robomind_assets.lake.table import Table
from robomind_assets.lake.version import list_versions, open_version

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class View:
    """Outside a version `action` can be missing or stale, so there it is made from the joints."""

    tag: str | None
    """None for the tables as they are now."""
    tables: Mapping[Role, Table]
    """Without those that another writer has yet to create."""
    robot: Robot

    def episode(self, key: str) -> Episode:
        """By its key, or the start of that. No other episode's metadata is parsed."""
        table = self.tables["episode"]
        places = (
            (name, (block, at))
            for block in table.blocks
            for at, name in enumerate(
                table.read_block(block, ["source_episode_key"])[0].to_pylist()
            )
        )
        block, at = Keys(places, self.tag or "The warehouse", keys_ever_in(table)).find(key)
        return next(parse_episodes(table.read_block(block, EPISODE_COLUMNS).slice(at, 1)))

    def scan_frames(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """A block at a time, leaving out the frames of deleted episodes."""
        indices = self.tables["episode"].read(["episode_index"])[0].to_numpy()
        for rows in scan_frames(self.tables["frame"], indices, self._stored(columns)):
            yield self._completed(rows, columns)

    def frames_of(
        self, episodes: Sequence[Episode], columns: Sequence[str]
    ) -> Iterator[tuple[int, pa.Table]]:
        """The index of each of them that has frames, with those in order."""
        counts = {episode.episode_index: episode.frame_count for episode in episodes}
        for index, rows in frames_by_episode(self.tables["frame"], counts, self._stored(columns)):
            yield index, self._completed(rows, columns)

    def _stored(self, columns: Sequence[str]) -> Sequence[str]:
        if self.tag or ACTION not in columns:
            return columns
        others = (name for name in columns if name != ACTION)
        return list(dict.fromkeys([*others, *self.robot.action_columns]))

    def _completed(self, rows: pa.Table, columns: Sequence[str]) -> pa.Table:
        if ACTION in columns and ACTION not in rows.column_names:
            action = canonical_action(self.robot, to_vectors(rows, self.robot.action_columns))
            rows = rows.append_column(ACTION, from_matrix(action))
        return rows.select(columns)


def open_view(
    warehouse: str | os.PathLike[str],
    tag: str | None = None,
    database: str = DATABASE,
    unpublished: bool = False,
    robot: Choice | None = None,
) -> View:
    """It takes no lock and writes nothing."""
    group = TableGroup(warehouse, database, robot)
    if unpublished and tag is not None:
        raise SettingError("A Tag names a published version. Choose --tag or --unpublished.")
    if unpublished:
        return unpublished_view(group)
    newest = next(list_versions(group), None) if tag is None else None
    if tag is None and not newest and group.has_episodes():
        _log.warning(printable(f"{group.warehouse} has no version yet, so this is unpublished."))
        return unpublished_view(group)
    version = newest or open_version(warehouse, tag, database, group.robot)
    return View(version.tag, version.tables, version.robot)


def unpublished_view(group: TableGroup) -> View:
    group.require("episode")
    group.require("frame")
    # Episodes first, as a writer commits them: at worst, one then seems to await its frames.
    return View(
        None, {role: group.latest(role) for role in ROLES if group.exists(role)}, group.robot
    )
