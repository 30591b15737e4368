"""The `frame` stage: copying the frames of allocated episodes, and committing them in chunks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.contract.paths import archive_of
from robomind_assets.contract.vectors import from_matrix, timestamps_ns
from robomind_assets.errors import RobomindError
from robomind_assets.ingest.blame import blame
from robomind_assets.ingest.replacement import retire_replaced
from robomind_assets.ingest.status import rejection, source_of
from robomind_assets.ingest.tasks import Copied, CopyOrder, copy_frames
from robomind_assets.ingest.withdrawal import withdraw
from robomind_assets.lake import edits
from robomind_assets.lake.storage.uploads import NewFile
from robomind_assets.lake.write.changes import Append, Change
from robomind_assets.lake.write.chunks import in_chunks
from robomind_assets.lake.write.records import Entry, EpisodeRecord, RowRun
from robomind_assets.lake.write.showing import show
from robomind_assets.lake.write.writer import Writer
from robomind_assets.workers.pool import Workers


def transfer(
    writer: Writer, workers: Workers, records: Sequence[EpisodeRecord]
) -> Iterator[Change]:
    # A member that a killed run left waits for its archive to be read again.
    if loose := [record for record in records if not archive_of(record.path)]:
        yield from _copy(writer, workers, loose)
    yield from retire_replaced(writer)
    yield from show(writer)


def _copy(writer: Writer, workers: Workers, records: Sequence[EpisodeRecord]) -> Iterator[Change]:
    ledger = writer.ledger
    orders = [
        CopyOrder(source_of(r), r.vectors_digest, ledger.found[r.index].shapes) for r in records
    ]
    copy = partial(copy_frames, writer.group.robot, writer.destination("frame"))
    results = workers.map(copy, orders, "Copying", [record.stamp.size for record in records])
    return store_copies(writer, records, results)


def store_copies(
    writer: Writer, records: Sequence[EpisodeRecord], results: Iterable[Copied | RobomindError]
) -> Iterator[Change]:
    """An episode whose copy failed is withdrawn."""
    ledger = writer.ledger
    failed: dict[EpisodeRecord, RobomindError] = {}

    def copied() -> Iterator[tuple[tuple[EpisodeRecord, Copied], int, list[NewFile]]]:
        for record, result in zip(records, results, strict=True):
            if isinstance(result, RobomindError):
                failed[record] = result
            else:
                yield (record, result), record.frame_count, result.blobs

    for chunk, blobs in in_chunks(copied()):
        yield _append(writer, chunk, blobs)
    errors = blame({source_of(r): e for r, e in failed.items()}, len(records), ledger.set_aside)
    yield from withdraw(writer, list(failed), [rejection(*pair) for pair in errors.items()])


def identity_columns(records: Sequence[EpisodeRecord]) -> dict[str, Any]:
    """For all the frames of these episodes, one after another."""
    counts = [record.frame_count for record in records]
    frame_index = np.concatenate([np.arange(count) for count in counts])
    return {
        "episode_id": pa.array(r.key for r in records).take(np.repeat(range(len(records)), counts)),
        "frame_index": frame_index,
        "episode_index": np.repeat([record.index for record in records], counts),
        "index": np.repeat([record.first_index for record in records], counts) + frame_index,
    }


def _append(
    writer: Writer, chunk: list[tuple[EpisodeRecord, Copied]], blobs: list[NewFile]
) -> Append:
    records, copies = zip(*chunk, strict=True)
    flags = {r.index: edits.frame_flags(writer.ledger.edits_of(r), c.broken) for r, c in chunk}
    columns = identity_columns(records)
    columns["quality_status"] = np.concatenate(
        [edits.statuses(flags[record.index], record.frame_count) for record in records]
    )
    robot = writer.group.robot
    vectors = {
        n: np.concatenate([copy.vectors[n] for copy in copies]) for n in robot.vector_columns
    }
    columns["timestamp_ns"] = timestamps_ns(robot, vectors)
    columns |= {name: from_matrix(matrix) for name, matrix in vectors.items()}
    schema = pa.schema(writer.group.schemas["frame"].field(name) for name in columns)

    stored, row_id = [], writer.group.latest("frame").next_row_id
    for record, copy in chunk:
        rows = (RowRun(row_id, 0, record.frame_count),)
        stored.append(replace(record, state="stored", images_digest=copy.images_digest, rows=rows))
        row_id += record.frame_count
    entry = Entry(
        stored,
        cleared_paths=[r.path for r in records if r.path in writer.ledger.set_aside],
        found={
            record.index: replace(found, frozen_cameras=copy.frozen_cameras)
            for record, copy in chunk
            if (found := writer.ledger.found[record.index]).frozen_cameras != copy.frozen_cameras
        },
        broken={record.index: copy.broken for record, copy in chunk if copy.broken},
        shown_flags={index: spans for index, spans in flags.items() if spans},
    )
    return Append("frame", pa.table(columns, schema), entry, blobs)
