"""Noticing what was changed with stock Paimon tools, and entering it in the ledger."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from robomind_assets.contract.tables import ROW_ID, Role
from robomind_assets.contract.vectors import Array, sound_frames, to_vectors
from robomind_assets.errors import ImageError
from robomind_assets.lake import edits, soundness
from robomind_assets.lake.edits import Span
from robomind_assets.lake.episodes import EPISODE_COLUMNS, parse_episodes
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.manifests import DataFile
from robomind_assets.lake.storage.uploads import is_ours
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.rechecking import judge_stillness
from robomind_assets.lake.write.records import Entry, EpisodeRecord

EVERYTHING = -1
"""As the snapshot that was last examined: our own files are news too."""
_UNCHANGED = np.iinfo(np.int32).min


def notice_episode_edits(group: TableGroup, ledger: Ledger) -> Entry:
    table, since = group.latest("episode"), ledger.examined.get("episode", 0)
    blocks = [b for b in table.blocks if any(_is_news(file, since) for file in b.files)]
    edited, shown = {}, {}
    for block in blocks:
        for episode in parse_episodes(table.read_block(block, EPISODE_COLUMNS)):
            if (before := ledger.shown.get(episode.episode_index)) is None:
                continue  # Someone appended it just now, and the next writer adopts it.
            now = {name: episode.value(name) for name in edits.EDITABLE}
            if changed := {name: value for name, value in now.items() if value != before[name]}:
                record = ledger.episodes[episode.episode_index]
                # The reason was the old status's.
                unsaid = {"quality_reason": None} if "quality_status" in changed else {}
                edited[record.lineage] = ledger.edits_of(record).with_values(unsaid | changed)
                shown[record.index] = {**before, **changed}
    return Entry(edits=edited, shown=shown, examined=_examined("episode", table) if blocks else {})


def notice_frame_edits(group: TableGroup, ledger: Ledger) -> Entry:
    """New statuses are edits. New values or images can break a frame, or make it whole."""
    table, since = group.latest("frame"), ledger.examined.get("frame", 0)
    news = [f for block in table.blocks for f in block.files if _is_news(f, since)]
    new_blobs = [file for file in table.blob_files() if _is_news(file, since)]
    if not (news or new_blobs):
        return Entry()

    def holding(files: Sequence[DataFile], columns: Sequence[str]) -> list[EpisodeRecord]:
        having = (f for f in files if not table.columns_of(f).keys().isdisjoint(columns))
        return _stored_in(ledger, list(having))

    edited, shown = {}, {}
    counts = {record.index: record.frame_count for record in holding(news, ["quality_status"])}
    for index, rows in frames_by_episode(table, counts, ["quality_status"], with_deleted=True):
        record = ledger.episodes[index]
        before = edits.statuses(ledger.shown_flags.get(index, ()), record.frame_count)
        numbers, now = rows["frame_index"].to_numpy(), before.copy()
        is_inside = (numbers >= 0) & (numbers < record.frame_count)
        now[numbers[is_inside]] = rows["quality_status"].to_numpy()[is_inside]
        changed = np.where(now == before, _UNCHANGED, now)
        if spans := [Span(*run) for run in edits.runs(changed) if run[2] != _UNCHANGED]:
            edited[record.lineage] = ledger.edits_of(record).with_frames(spans)
            shown[index] = [Span(*run) for run in edits.runs(now) if run[2]]

    updates = [file for file in (*news, *new_blobs) if table.is_update(file)]
    robot = group.robot
    judged = holding(updates, [*robot.vector_columns, *(c.column for c in robot.cameras)])
    broken, found = rejudge(group, ledger, judged), judge_stillness(group, ledger, judged)
    return Entry(
        edits=edited,
        shown_flags=shown,
        broken=broken,
        found=found,
        examined=_examined("frame", table),
    )


def rejudge(
    group: TableGroup, ledger: Ledger, records: Sequence[EpisodeRecord]
) -> dict[int, list[Span]]:
    """Broken frames by the values that are stored now, for episodes where that is news."""
    if not records:
        return {}
    table, robot, news = group.latest("frame"), group.robot, {}
    images, counts = table.images(), {record.index: record.frame_count for record in records}
    columns = [*robot.vector_columns, ROW_ID]
    for index, rows in frames_by_episode(table, counts, columns, with_deleted=True):
        if len(rows) != counts[index]:  # Publication names it.
            continue
        before, row_ids = ledger.broken.get(index, []), rows[ROW_ID].to_numpy()
        # Only an image that was broken or has been updated is worth reading.
        is_suspect = edits.statuses(before, len(rows)).astype(bool)
        is_suspect |= _has_updated_image(table, images, row_ids)
        is_whole = np.ones(len(rows), bool)
        is_whole[is_suspect] = soundness.have_whole_images(
            robot, images, ledger.found[index], row_ids[is_suspect].tolist()
        )
        is_finite = sound_frames(robot, to_vectors(rows, robot.vector_columns))
        if (now := soundness.broken_frames(is_finite, is_whole)) != before:
            news[index] = now
    return news


def _has_updated_image(table: Table, images: ImageStore, row_ids: Array) -> Array:
    is_updated = np.zeros(len(row_ids), bool)
    for file in images.files_within(int(row_ids.min()), int(row_ids.max())):
        if table.is_update(file):
            with suppress(ImageError):
                lengths = blobs.read_lengths(table.store, file.path, file.size, file.row_count)
                given = file.first_row_id + np.flatnonzero(lengths != blobs.UNCHANGED)
                is_updated |= np.isin(row_ids, given)
    return is_updated


def _is_news(file: DataFile, since: int) -> bool:
    return since == EVERYTHING or (file.sequence > since and not is_ours(file.path))


def _stored_in(ledger: Ledger, files: Sequence[DataFile]) -> list[EpisodeRecord]:
    """The episodes that have rows in any of these files."""
    starts, stops = np.array([(f.first_row_id, f.stop_row_id) for f in files]).reshape(-1, 2).T
    return [
        record
        for record in (ledger.held() if files else ())
        if any(((starts < at + length) & (stops > at)).any() for at, _, length in record.rows)
    ]


def _examined(role: Role, table: Table) -> dict[str, int]:
    return {role: table.snapshot_id or 0}
