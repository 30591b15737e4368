"""Writing the columns of damaged Parquet files anew, from the ledger and the source files.

The rows stay where they are, so their images, deletes and other columns are not touched.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.contract.stamp import MISSING
from robomind_assets.contract.tables import ACTION, Role
from robomind_assets.contract.vectors import (
    Array,
    canonical_action,
    digest_vectors,
    from_matrix,
    timestamps_ns,
    to_matrix,
)
from robomind_assets.errors import DamageError, RobomindError, WarehouseError, name_some
from robomind_assets.ingest.allocation import episode_row
from robomind_assets.ingest.damage import find_damage, find_frame_damage, is_intact, partly_in
from robomind_assets.ingest.reading import read_files
from robomind_assets.ingest.status import source_of
from robomind_assets.ingest.tasks import read_vectors
from robomind_assets.ingest.transfer import identity_columns
from robomind_assets.lake import edits
from robomind_assets.lake.episodes import EMBEDDING, episode_row_ids
from robomind_assets.lake.storage import parquet
from robomind_assets.lake.table import Block, Table
from robomind_assets.lake.write.changes import Change, Rewrite
from robomind_assets.lake.write.records import Entry, EpisodeRecord
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.files import SourceFile
from robomind_assets.workers.pool import Workers

_DERIVED = (ACTION, *edits.COLUMNS)
"""The ledger or other columns have all that was in these."""


def repair_episode_table(writer: Writer) -> Iterator[Change]:
    ledger, schema = writer.ledger, writer.group.schemas["episode"]
    table = writer.group.latest("episode")
    for block, columns, _ in list(find_damage(table)):
        kept = _readable(table, block, [*columns, "episode_index"])
        # Episodes are appended in index order, so a row's id is its index.
        indices = kept.get("episode_index") or pa.array(
            range(block.first_row_id, block.stop_row_id)
        )
        records = [ledger.episodes[index] for index in indices.to_pylist()]
        rows = [episode_row(r, {**ledger.shown[r.index], EMBEDDING: None}) for r in records]
        rebuilt = pa.Table.from_pylist(rows, schema)
        # Only the files have the embeddings, so they are to be read again.
        is_lost = "metadata" in columns and "metadata" not in kept
        unread = [
            replace(record, stamp=MISSING) for record in records if is_lost and record.is_held
        ]
        values = dict(zip(schema.names, rebuilt.columns, strict=True)) | kept
        yield from _rewriting(writer, "episode", block, columns, values, Entry(unread))


def repair_frame_table(
    writer: Writer, workers: Workers, arrays: Mapping[SourceFile, str]
) -> Iterator[Change]:
    """`arrays` has the array digests of files that the ledger may not know by their paths."""
    robot, ledger = writer.group.robot, writer.ledger
    frames, held = writer.group.latest("frame"), ledger.held()
    files = {r.vectors_digest: source_of(r) for r in held} | {d: f for f, d in arrays.items()}
    live = episode_row_ids(writer.group.latest("episode"))
    damage: dict[Block, list[str]] = {}
    for block, columns, _ in find_frame_damage(robot, frames, held):
        damage.setdefault(block, []).extend(columns)

    for block, columns in damage.items():
        records = partly_in(block, list(ledger.episodes.values()))
        values = _from_ledger(writer, block, records) | _readable(frames, block, columns)
        vectors, doubtful = _salvaged(writer, frames, block, columns)
        needy = [r for r in records if r.is_held and r.index in live and doubtful]
        needy = [record for record in needy if not is_intact(robot, vectors, block, record)]
        sources = [files[record.vectors_digest] for record in needy]
        read = read_files(workers, partial(read_vectors, robot), sources, "Repairing")
        lacking = []
        for record, source in zip(needy, read, strict=True):
            if (
                isinstance(source, RobomindError)
                or digest_vectors(robot, source) != record.vectors_digest
            ):
                lacking.append(record.key)
                continue
            is_inside = block.holds(record.row_ids)
            for name in doubtful:
                vectors[name][record.row_ids[is_inside] - block.first_row_id] = source[name][
                    is_inside
                ]
        if lacking:
            raise WarehouseError(
                f"Cannot repair {frames.name} without the recordings of {name_some(lacking)}, "
                "which share the damaged file. Put them into the input, or delete those episodes."
            )
        values |= {name: from_matrix(matrix) for name, matrix in vectors.items()}
        values.setdefault("timestamp_ns", timestamps_ns(robot, vectors))
        values[ACTION] = from_matrix(canonical_action(robot, vectors))
        yield from _rewriting(writer, "frame", block, columns, values, Entry())


def _readable(table: Table, block: Block, columns: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    found = {}
    for name in columns:
        with suppress(DamageError):
            found[name] = table.read_block(block, [name], with_deleted=True)[0]
    return found


def _from_ledger(
    writer: Writer, block: Block, records: Sequence[EpisodeRecord]
) -> dict[str, pa.Array]:
    """Identities and statuses, if the ledger knows whose every row is."""
    row_ids = np.concatenate([np.zeros(0, int), *(record.row_ids for record in records)])
    places = np.flatnonzero(block.holds(row_ids))
    if len(places) != block.row_count:
        return {}
    flags = (writer.ledger.shown_flags.get(record.index, ()) for record in records)
    counts = (record.frame_count for record in records)
    quality = np.concatenate(list(map(edits.statuses, flags, counts)))
    rows = pa.table(identity_columns(records) | {"quality_status": quality})
    rows = rows.take(places[np.argsort(row_ids[places])])
    return dict(zip(rows.column_names, rows.columns, strict=True))


def _salvaged(
    writer: Writer, frames: Table, block: Block, damaged: Sequence[str]
) -> tuple[dict[str, Array], list[str]]:
    """Every vector as far as it can be read, and those that no checksum vouches for."""
    vectors, doubtful = {}, []
    for vector in writer.group.robot.vectors:
        name = vector.column
        vectors[name] = np.zeros((block.row_count, vector.width))
        with suppress(DamageError):
            vectors[name][:] = to_matrix(
                frames.read_block(block, [name], True, is_checked=False)[0]
            )
        files = (file for _, supplied in frames.suppliers(block, [name]) for file in supplied)
        is_sealed = all(parquet.is_sealed(file.path) for file in files)
        if name in damaged and not (is_sealed and _readable(frames, block, [name])):
            doubtful.append(name)
    return vectors, doubtful


def _rewriting(
    writer: Writer,
    role: Role,
    block: Block,
    columns: Sequence[str],
    values: Mapping[str, Any],
    entry: Entry,
) -> Iterator[Change]:
    """Values that only the damaged file had are lost, and that is said."""
    table = writer.group.latest(role)
    updated = [name for name in table.updated_columns(block, columns) if name not in _DERIVED]
    if lost := [name for name in updated if not _readable(table, block, [name])]:
        writer.warn(
            f"A damaged file of {table.name} held updates of {name_some(lost)}. Those rows now "
            "have the source's values, or nulls in an added column. Make any updates again."
        )
    schema = pa.schema(map(table.schema.field, dict.fromkeys(columns)))
    if lacking := [f.name for f in schema if f.name not in values and not f.nullable]:
        raise WarehouseError(
            f"Cannot repair {name_some(lacking)} in {table.name}, which has rows that are no "
            "episode's. Restore the warehouse from a copy."
        )
    arrays = [values.get(field.name, pa.nulls(block.row_count, field.type)) for field in schema]
    yield Rewrite(role, table.snapshot_id, [(block, pa.table(arrays, schema))], entry)
