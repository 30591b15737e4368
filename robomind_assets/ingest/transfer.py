"""The `frame` stage: copying the frames of allocated episodes, and committing them in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.stamp import MISSING, Stamp
from robomind_assets.contract.tables import SCHEMAS, Quality
from robomind_assets.contract.vectors import from_matrix
from robomind_assets.errors import RobomindError
from robomind_assets.ingest.replacement import retire_replaced
from robomind_assets.ingest.survey import rejection, source_of
from robomind_assets.ingest.tasks import Copied, CopyOrder, copy_frames
from robomind_assets.ingest.withdrawal import withdraw
from robomind_assets.lake.write.changes import Append, Change
from robomind_assets.lake.write.ledger import Entry, EpisodeRecord, Refusal
from robomind_assets.lake.write.writer import Writer
from robomind_assets.workers.pool import Workers

# A chunk is one Parquet file, so scans want it large. It is also what a crash makes us redo,
# and its numbers wait in the driver's memory.
CHUNK_FRAMES = 65_536
CHUNK_BYTES = 16 * 10**9
CHUNK_EPISODES = 1024


def transfer(
    writer: Writer, workers: Workers, records: Sequence[EpisodeRecord]
) -> Iterator[Change]:
    orders = [CopyOrder(r, writer.ledger.shapes_of(r), str(writer.staging)) for r in records]
    results = workers.map(copy_frames, orders, "Copying", [r.stamp.size for r in records])
    chunk: list[tuple[EpisodeRecord, Copied]] = []
    failed: dict[int, Refusal] = {}
    frames = size = 0
    for record, result in zip(records, results, strict=True):
        if isinstance(result, RobomindError):
            # A file that is back after a dropped mount has its old stamp, and must count as new.
            stamp = MISSING if Stamp.of(record.path) == MISSING else record.stamp
            failed[record.index] = rejection(replace(source_of(record), stamp=stamp), result)
        else:
            chunk.append((record, result))
            frames += record.frame_count
            size += sum(blob.size for blob in result.blobs)
        is_full = frames >= CHUNK_FRAMES or size >= CHUNK_BYTES or len(chunk) >= CHUNK_EPISODES
        if is_full or record is records[-1]:
            if chunk:
                yield _append(chunk)
            yield from withdraw(
                writer, [writer.ledger.episodes[i] for i in failed], [*failed.values()]
            )
            chunk, failed, frames, size = [], {}, 0, 0
    yield from retire_replaced(writer)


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
