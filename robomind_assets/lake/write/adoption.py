"""Filling the ledger in from the tables, for episodes that another writer or release added.

What an episode's rows held when they were appended counts as found. Whatever differs since is then
noticed as an edit.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from robomind_assets.contract.images import Shapes, probe
from robomind_assets.contract.paths import as_text, from_uri, read_path
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.stamp import MISSING
from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import digest_vectors, to_vectors
from robomind_assets.errors import DamageError, ImageError
from robomind_assets.lake import edits
from robomind_assets.lake.edits import Edits, Found, Span
from robomind_assets.lake.episodes import (
    EPISODE_COLUMNS,
    Episode,
    episode_row_ids,
    parse_episodes,
    steps_as_json,
)
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.soundness import BROKEN_IMAGE, NOT_FINITE
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.noticing import EVERYTHING
from robomind_assets.lake.write.records import Entry, EpisodeRecord, RowRun
from robomind_assets.lake.write.tombstones import read_tombstones

_BROKEN = f"{NOT_FINITE} or {BROKEN_IMAGE}"


def read_ledger(group: TableGroup) -> Ledger:
    """For a reader: also with the episodes that no writer of ours has seen yet."""
    ledger = Ledger(group)
    if group.has_episodes():
        ledger.suppose(adopt_episodes(group, ledger))
    return ledger


def adopt_episodes(group: TableGroup, ledger: Ledger) -> Entry:
    """Deleted episodes are adopted too, so that they are not ingested again."""
    table = group.latest("episode")
    strangers = episode_row_ids(table, with_deleted=True).keys() - ledger.found.keys()
    group_id = "" if ledger.group_id else _group_id(group)
    if not strangers:
        return Entry(group_id=group_id)
    pairs = [pair for pair in _now_and_as_appended(table) if pair[0].episode_index in strangers]
    frames = group.latest("frame")
    rows, broken = _read_frames(frames, strangers)
    records = _records(group, ledger, [now for now, _ in pairs], rows)

    images, found, labelled, shown = frames.images(), {}, {}, {}
    for now, appended in pairs:
        record, appended = records[index := now.episode_index], appended or _as_its_path_says(now)
        shapes = ledger.format_1_shapes.get(index) or _stored_shapes(group.robot, images, record)
        found[index] = with_steps_of(now, _found(appended, shapes))
        labelled[index] = Edits().with_frames(now.frame_labels)
        shown[index] = {
            name: (appended if name in edits.EDITABLE else now).value(name)
            for name in edits.episode_values(group.robot, found[index], Edits(), {})
        }
    return Entry(
        list(records.values()),
        found=found,
        broken=broken,
        edits={records[index].lineage: own for index, own in labelled.items() if own.frames},
        shown=shown,
        shown_flags={
            index: flags
            for index, own in labelled.items()
            if (flags := edits.frame_flags(own, broken.get(index, ())))
        },
        examined={"episode": EVERYTHING, "frame": EVERYTHING},
        group_id=group_id,
    )


def beyond_repair(error: DamageError) -> DamageError:
    """For damage that stops an adoption. A repair goes by the ledger, which that was to fill."""
    return DamageError(error.damage, "Restore it from a copy, or ingest into a new warehouse")


def _group_id(group: TableGroup) -> str:
    published = group.exists("info") and group.latest("info").read(["group_id"])[0].to_pylist()
    return published[0] if published else str(uuid.uuid4())


def _now_and_as_appended(table: Table) -> Iterator[tuple[Episode, Episode | None]]:
    for block in table.blocks:
        now = list(parse_episodes(table.read_block(block, EPISODE_COLUMNS, with_deleted=True)))
        first = block.as_appended()
        then = parse_episodes(table.read_block(first, EPISODE_COLUMNS)) if first else ()
        yield from zip_longest(now, then)


def _as_its_path_says(episode: Episode) -> Episode:
    facts = read_path(Path(_source_path(episode)))
    return replace(
        episode,
        split=facts.split,
        success=facts.success,
        quality_status=Quality.VALID,
        instruction=None,
        metadata=episode.metadata | {"quality_reason": None},
    )


def _source_path(episode: Episode) -> str:
    return from_uri(episode.metadata.get("source", {}).get("uri", ""))


def _read_frames(
    frames: Table, wanted: set[int]
) -> tuple[dict[int, list[RowRun]], dict[int, list[Span]]]:
    """Where each episode's frames are, and which of them were flagged from the start."""
    rows, broken = defaultdict(list), defaultdict(list)
    columns = ["episode_index", "frame_index", "quality_status"]
    for block in frames.blocks:
        first = block.as_appended()
        read = frames.read_block(first or block, columns, with_deleted=True)
        owners, numbers, quality = (column.to_numpy() for column in read.columns)
        breaks = np.diff(owners, prepend=-1).astype(bool) | (np.diff(numbers, prepend=-1) != 1)
        for start, stop, _ in edits.runs(np.cumsum(breaks)):
            if (index := int(owners[start])) in wanted:
                rows[index].append(
                    RowRun(block.first_row_id + start, int(numbers[start]), stop - start)
                )
        for at in np.flatnonzero(quality == Quality.INVALID) if first else ():
            if (index := int(owners[at])) in wanted:
                frame = int(numbers[at])
                broken[index].append(Span(frame, frame + 1, Quality.INVALID, _BROKEN))
    return rows, {index: edits.painted(spans) for index, spans in broken.items()}


def _records(
    group: TableGroup, ledger: Ledger, episodes: list[Episode], rows: dict[int, list[RowRun]]
) -> dict[int, EpisodeRecord]:
    unknown = {e.episode_index: e.frame_count for e in episodes}
    unknown = {index: count for index, count in unknown.items() if index not in ledger.episodes}
    # The digest is the file's, so a user's corrections must not go into it.
    robot, frames = group.robot, group.latest("frame").as_appended(group.robot.vector_columns)
    digests = {
        index: digest_vectors(robot, to_vectors(read, robot.vector_columns))
        for index, read in frames_by_episode(frames, unknown, robot.vector_columns, True)
    }
    live = episode_row_ids(group.latest("episode"))
    newest_with_key = {episode.source_episode_key: episode.episode_index for episode in episodes}

    records, tombstones = {}, read_tombstones(group)
    for episode in episodes:
        index, key = episode.episode_index, episode.source_episode_key
        is_current = index in live or (index in rows and newest_with_key[key] == index)
        record = ledger.episodes.get(index) or EpisodeRecord(
            index=index,
            key=key,
            first_index=episode.dataset_from_index,
            frame_count=episode.frame_count,
            state="allocated" if is_current else "withdrawn",
            source_key=episode.metadata.get("source_key", ""),
            path=_source_path(episode),
            # Unknown, so the next ingest compares the file with what is stored.
            stamp=MISSING,
            vectors_digest=digests.get(index, ""),
            lineage=index,
        )
        if index in tombstones:
            record = replace(record, drop="begun", **tombstones[index])
        if record.state == "allocated" and index in rows:
            record = replace(record, state="stored")
        for old in (ledger.episodes[at] for at in record.replaces):
            if old.is_held and old.vectors_digest == record.vectors_digest:
                record = replace(record, lineage=old.lineage)
        records[index] = replace(record, rows=tuple(rows.get(index, ())))
    return records


def _stored_shapes(robot: Robot, images: ImageStore, record: EpisodeRecord) -> Shapes:
    shapes = {}
    for camera in robot.cameras if record.rows else ():
        with suppress(ImageError):
            first = images.read(camera.column, record.rows[0].first_row_id)
            if layout := probe(first, camera.is_depth):
                shapes[camera.column] = layout.shape
    return shapes


def _found(episode: Episode, shapes: Shapes) -> Found:
    metadata, arrays = episode.metadata, episode.metadata.get("array_shapes", {})
    return Found(
        source_key=as_text(metadata.get("source_key", "")),
        uri=metadata.get("source", {}).get("uri", ""),
        task=episode.task,
        split=episode.split,
        success=episode.success,
        # Which of the two it was is known once the file has been read again.
        own_instruction=episode.instruction,
        sheet_instruction=episode.instruction,
        still_arms=(),
        shapes={**shapes, **arrays},
        array_shapes=arrays,
        flags=metadata.get("hdf5"),
        lacks=tuple(metadata.get("lacks") or ()),
        color_orders=metadata.get("color_orders") or {},
    )


def with_steps_of(episode: Episode, found: Found) -> Found:
    """Steps are never an edit, whenever they came."""
    return replace(found, steps=steps_as_json(episode.steps) or None)
