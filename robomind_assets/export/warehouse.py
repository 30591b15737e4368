"""Some episodes of a version as a warehouse of their own: whole, and numbered from 0."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import MEMBERS, ROW_ID, TABLE_OPTIONS, Quality, Role, is_blob
from robomind_assets.errors import ImageError, NoSamplesError, RobomindError, SettingError
from robomind_assets.export.copying import CopyOrder, copy_blobs
from robomind_assets.export.crashes import as_export_error
from robomind_assets.export.output import Output
from robomind_assets.export.settings import ExportSettings
from robomind_assets.files import name_after
from robomind_assets.lake import selection
from robomind_assets.lake.episodes import Episode, episode_row_ids
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.publish.info import publish
from robomind_assets.lake.publish.statistics import refresh_statistics
from robomind_assets.lake.publish.tags import choose_tag
from robomind_assets.lake.version import Version
from robomind_assets.lake.write.adoption import read_ledger
from robomind_assets.lake.write.changes import Append, Change, Delete
from robomind_assets.lake.write.chunks import CHUNK_EPISODES, in_chunks
from robomind_assets.lake.write.records import Entry, EpisodeRecord, RowRun
from robomind_assets.lake.write.showing import show
from robomind_assets.lake.write.transplanting import transplanted
from robomind_assets.lake.write.writer import Writer
from robomind_assets.workers.pool import Workers

_FOR_VIDEOS = ("cameras", "size", "fps", "codec")


class WarehousePlan:
    def __init__(self, group: TableGroup, version: Version, settings: ExportSettings) -> None:
        if given := [name for name in _FOR_VIDEOS if getattr(settings, name) is not None]:
            raise SettingError(f"A warehouse keeps its images as they are. Leave out `{given[0]}`.")
        if settings.steps:
            raise SettingError("A warehouse always keeps its steps. Leave out `steps`.")
        self._group, self._version = group, version
        choice = settings.split or selection.ALL_SPLITS, settings.tasks, settings.episodes
        self._episodes = selection.select_episodes(version, *choice)
        if not any(
            e.split == "train" and e.success and not e.quality_status for e in self._episodes
        ):
            raise NoSamplesError(
                "A warehouse needs a valid, successful train episode for its statistics. "
                "Choose episodes that include one."
            )
        self._new_index = {e.episode_index: at for at, e in enumerate(self._episodes)}
        self._starts = list(accumulate((e.frame_count for e in self._episodes), initial=0))

    def record(self) -> dict[str, Any]:
        return {
            "episodes": [
                {"episode_index": index, "key": e.source_episode_key, "frames": (0, e.frame_count)}
                for index, e in enumerate(self._episodes)
            ]
        }

    def write(self, output: Output, workers: Workers) -> dict[str, Path]:
        content = self._version.identity, self.record()
        folder = output.work / f"warehouse-{name_after(content)}"
        for other in set(output.work.glob("warehouse-*")) - {folder}:
            shutil.rmtree(other)
        group = TableGroup(folder, self._group.database, self._group.robot)
        roles: tuple[Role, ...] = ("episode", "frame")
        for role in roles:  # With the columns that users have added.
            if not group.exists(role):
                group.raw[role].create(self._version.tables[role].schema, TABLE_OPTIONS)
        with Writer.locked(group, "robomind export", print) as writer:
            writer.apply(self._changes(writer, workers))
        return {Path(group.location).name: Path(group.location)}

    def _changes(self, writer: Writer, workers: Workers) -> Iterator[Change]:
        group = writer.group
        yield Entry(group_id=writer.ledger.group_id or str(uuid.uuid4()))
        yield from self._frames(writer, workers)
        yield from self._deletions(writer)
        yield from self._episode_rows(group)
        yield from show(writer)
        if tag := choose_tag(group, None):
            yield from refresh_statistics(
                group, group.latest("episode"), group.latest("frame"), tag
            )
            episodes, frames, stat = map(group.latest, MEMBERS)
            yield from publish(episodes, frames, stat, writer, tag)

    def _read(
        self, episodes: Sequence[Episode], columns: Sequence[str]
    ) -> Iterator[tuple[int, pa.Table]]:
        counts = {episode.episode_index: episode.frame_count for episode in episodes}
        return frames_by_episode(self._version.tables["frame"], counts, columns, with_deleted=True)

    def _frames(self, writer: Writer, workers: Workers) -> Iterator[Append]:
        frames, robot = self._version.tables["frame"], self._version.robot
        left = [e for at, e in enumerate(self._episodes) if at not in writer.ledger.episodes]
        images, orders = frames.images(), {}
        for index, rows in self._read(left, [ROW_ID, "quality_status"]):
            own = EpisodeImages.of(robot, images, rows)
            is_kept = ~frames.are_deleted(own.row_ids)
            kept = replace(
                own, row_ids=own.row_ids[is_kept], frame_indices=own.frame_indices[is_kept]
            )
            status = self._episodes[self._new_index[index]].quality_status
            is_invalid = np.maximum(rows["quality_status"].to_numpy(), status) == Quality.INVALID
            orders[index] = CopyOrder(kept, is_invalid)
        columns = [field.name for field in frames.schema if is_blob(field)]
        copy = partial(copy_blobs, writer.destination("frame"), columns)
        counts = [len(order.is_invalid) for order in orders.values()]
        results = workers.map(copy, list(orders.values()), "Copying", counts, " frames")

        def copied() -> Iterator[tuple[tuple[Episode, pa.Table], int, list[Any]]]:
            read = self._read(left, frames.row_schema.names)
            for (index, rows), blobs in zip(read, results, strict=True):
                episode = self._episodes[self._new_index[index]]
                if isinstance(blobs, ImageError):
                    raise ImageError(
                        f"The export is not finished: episode {episode.source_episode_key}, "
                        f"{blobs}. Repair it or label it invalid, publish, and export again."
                    )
                if isinstance(blobs, RobomindError):
                    raise as_export_error(blobs, f"episode {episode.source_episode_key}")
                yield (episode, rows), len(rows), blobs

        theirs = read_ledger(self._group)
        for chunk, blobs in in_chunks(copied()):
            row_id, moved, tables = writer.group.latest("frame").next_row_id, [], []
            for episode, rows in chunk:
                record = self._renumbered(theirs.episodes[episode.episode_index], row_id)
                moved.append((record, episode, rows["quality_status"].to_numpy()))
                indices = record.first_index + rows["frame_index"].to_numpy()
                owners = np.full(len(rows), record.index)
                tables.append(_with(rows, episode_index=owners, index=indices))
                row_id += len(rows)
            yield Append("frame", pa.concat_tables(tables), transplanted(theirs, moved), blobs)

    def _renumbered(self, record: EpisodeRecord, row_id: int) -> EpisodeRecord:
        index, rows = self._new_index[record.index], (RowRun(row_id, 0, record.frame_count),)
        numbers: dict[str, Any] = {
            "index": index,
            "lineage": index,
            "first_index": self._starts[index],
        }
        return replace(record, **numbers, state="stored", replaces=(), rows=rows)

    def _deletions(self, writer: Writer) -> Iterator[Delete]:
        """Of the frames that a user has deleted from these episodes."""
        frames, row_ids = self._version.tables["frame"], [np.zeros(0, int)]
        for index, rows in self._read(self._episodes, [ROW_ID]):
            record = writer.ledger.episodes[self._new_index[index]]
            row_ids.append(record.row_ids[frames.are_deleted(rows[ROW_ID].to_numpy())])
        doomed = np.concatenate(row_ids)
        if len(doomed := doomed[~writer.group.latest("frame").are_deleted(doomed)]):
            yield Delete("frame", doomed.tolist())

    def _episode_rows(self, group: TableGroup) -> Iterator[Append]:
        table, there = self._version.tables["episode"], episode_row_ids(group.latest("episode"))
        row_ids = episode_row_ids(table)
        left = [at for at in range(len(self._episodes)) if at not in there]
        for first in range(0, len(left), CHUNK_EPISODES):
            indices, starts = np.array(left[first : first + CHUNK_EPISODES]), np.array(self._starts)
            theirs = np.array([row_ids[self._episodes[at].episode_index] for at in indices])
            rows = table.take(theirs, table.row_schema.names)
            ranges = {
                "dataset_from_index": starts[indices],
                "dataset_to_index": starts[indices + 1],
            }
            yield Append("episode", _with(rows, episode_index=indices, **ranges))


def _with(rows: pa.Table, **columns: Any) -> pa.Table:
    return pa.table(
        {name: columns.get(name, rows[name]) for name in rows.column_names}, rows.schema
    )
