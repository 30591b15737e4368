"""The `frame` stage: copying the frames of allocated episodes, and committing them in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import ROW_ID, SCHEMAS, Quality
from robomind_assets.contract.vectors import from_matrix
from robomind_assets.errors import RobomindError
from robomind_assets.lake.changes import Append, Change, Delete
from robomind_assets.lake.ledger import Entry, EpisodeRecord, Ledger, Refusal
from robomind_assets.lake.table import Table
from robomind_assets.lake.version import scan_frames
from robomind_assets.lake.writer import Writer
from robomind_assets.pipeline.survey import rejection, source_of
from robomind_assets.pipeline.tasks import Copied, CopyOrder, copy_frames
from robomind_assets.pipeline.workers import Workers

# A chunk is one Parquet file, so scans want it large. It is also what a crash makes us redo,
# and its numbers wait in the driver's memory.
CHUNK_FRAMES = 65_536
CHUNK_BYTES = 16 * 10**9
CHUNK_EPISODES = 1024


def episode_row_ids(episodes: Table) -> dict[int, int]:
    """Episode index -> row id, for the episodes that no one has deleted."""
    rows = episodes.read(["episode_index", ROW_ID])
    return dict(zip(rows[0].to_numpy().tolist(), rows[1].to_numpy().tolist(), strict=True))


def awaiting_frames(episodes: Table, ledger: Ledger) -> list[EpisodeRecord]:
    allocated = [record for record in ledger.held() if record.state == "allocated"]
    live = episode_row_ids(episodes) if allocated else {}
    return [record for record in allocated if record.index in live]


def withdraw(
    writer: Writer, records: Sequence[EpisodeRecord], refusals: Sequence[Refusal] = ()
) -> Iterator[Change]:
    if records:
        yield _remove_rows(
            writer, Entry([replace(r, state="withdrawn") for r in records], refusals)
        )


def _remove_rows(writer: Writer, entry: Entry) -> Change:
    live = episode_row_ids(writer.group.latest("episode"))
    row_ids = [live[record.index] for record in entry.episodes if record.index in live]
    return Delete("episode", row_ids, entry) if row_ids else entry


def transfer(
    writer: Writer, workers: Workers, records: Sequence[EpisodeRecord]
) -> Iterator[Change]:
    usual, staging = writer.ledger.group_shapes, str(writer.staging)
    orders = [CopyOrder(r, usual | dict(r.odd_shapes), staging) for r in records]
    results = workers.map(copy_frames, orders, "Copying", [r.stamp.size for r in records])
    chunk: list[tuple[EpisodeRecord, Copied]] = []
    frames = size = 0
    for record, result in zip(records, results, strict=True):
        if isinstance(result, RobomindError):
            yield from withdraw(writer, [record], [rejection(source_of(record), result)])
            continue
        chunk.append((record, result))
        frames += record.frame_count
        size += sum(blob.size for blob in result.blobs)
        if frames >= CHUNK_FRAMES or size >= CHUNK_BYTES or len(chunk) >= CHUNK_EPISODES:
            yield _append(chunk)
            chunk, frames, size = [], 0, 0
    if chunk:
        yield _append(chunk)
    yield from _retire_replaced(writer)


def _append(chunk: list[tuple[EpisodeRecord, Copied]]) -> Append:
    records, copies = zip(*chunk, strict=True)
    counts = [record.frame_count for record in records]
    frame_index = np.concatenate([np.arange(count) for count in counts])
    is_sound = np.concatenate([copy.is_sound for copy in copies])
    columns = {
        "episode_id": pa.array(r.key for r in records).take(np.repeat(range(len(chunk)), counts)),
        "frame_index": frame_index,
        "episode_index": np.repeat([record.index for record in records], counts),
        "index": np.repeat([record.first_index for record in records], counts) + frame_index,
        "timestamp_ns": pa.nulls(len(frame_index), pa.int64()),
        "quality_status": np.where(is_sound, Quality.VALID, Quality.INVALID),
    }
    for name in ROBOT.vectors:
        columns[name] = from_matrix(np.concatenate([copy.vectors[name] for copy in copies]))
    schema = pa.schema(SCHEMAS["frame"].field(name) for name in columns)
    stored = [replace(r, state="stored", images_digest=copy.images_digest) for r, copy in chunk]
    blobs = [blob for copy in copies for blob in copy.blobs]
    return Append("frame", pa.table(columns, schema), Entry(stored), blobs)


def _retire_replaced(writer: Writer) -> Iterator[Change]:
    """Only once the new content is stored, so that a bad replacement loses nothing."""
    held = {record.index: record for record in writer.ledger.held()}
    old = [held[r.replaces] for r in held.values() if r.state == "stored" and r.replaces in held]
    if not old:
        return
    frames = scan_frames(writer.group.latest("frame"), [record.index for record in old], [ROW_ID])
    if row_ids := [row_id for rows in frames for row_id in rows[0].to_pylist()]:
        yield Delete("frame", row_ids)
    yield _remove_rows(writer, Entry([replace(record, state="replaced") for record in old]))
