"""Making the rows show each edit where there is one, and otherwise what was found."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from robomind_assets.lake import edits
from robomind_assets.lake.edits import Span, Values
from robomind_assets.lake.episodes import episode_row_ids, row_with
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Change, Rewrite
from robomind_assets.lake.write.noticing import notice_episode_edits, notice_frame_edits
from robomind_assets.lake.write.records import Entry
from robomind_assets.lake.write.writer import Writer


def show(writer: Writer) -> Iterator[Change]:
    """It can be repeated, so whoever next holds the lock finishes what was cut short."""
    yield from notice(writer)
    if writer.shown_at != _state(writer):
        yield from _show(writer)
        writer.shown_at = _state(writer)


def _state(writer: Writer) -> object:
    return writer.ledger.position, writer.group.raw["episode"].snapshot_id()


def _show(writer: Writer) -> Iterator[Change]:
    ledger, live = writer.ledger, episode_row_ids(writer.group.latest("episode"))
    records = [record for record in ledger.held() if record.index in live]
    usual = edits.commonest_shapes((ledger.found[r.index] for r in records), ledger.usual_shapes)
    if usual != ledger.usual_shapes:
        yield Entry(usual_shapes=usual)

    flags, values = {}, {}
    for record in records:
        index, edited = record.index, ledger.edits_of(record)
        wanted = edits.frame_flags(edited, ledger.broken.get(index, ()))
        if record.state == "stored" and wanted != ledger.shown_flags.get(index, []):
            flags[index] = wanted
        if (
            row := edits.episode_values(writer.group.robot, ledger.found[index], edited, usual)
        ) != ledger.shown[index]:
            values[index] = row
    if flags:
        yield _flagging(writer, flags)
    if values:
        changed = {
            index: dict.fromkeys(ledger.shown[index].keys() - row.keys())
            | {name: v for name, v in row.items() if v != ledger.shown[index].get(name)}
            for index, row in values.items()
        }
        yield setting(writer.group.latest("episode"), changed, Entry(shown=values))


def notice(writer: Writer) -> Iterator[Change]:
    yield notice_episode_edits(writer.group, writer.ledger)
    yield notice_frame_edits(writer.group, writer.ledger)


def setting(episodes: Table, values: Mapping[int, Values], entry: Entry) -> Change:
    """Set values of episodes by index, writing only the columns and blocks that change."""
    if not values:
        return entry
    row_ids, changed = episode_row_ids(episodes, with_deleted=True), []
    columns = ["episode_index", "source_episode_key", *edits.COLUMNS, "metadata"]
    for block in episodes.blocks_holding(np.array([row_ids[index] for index in values])):
        before = episodes.read_block(block, columns, with_deleted=True)
        rows = [row_with(row, values.get(row["episode_index"], {})) for row in before.to_pylist()]
        after = pa.Table.from_pylist(rows, before.schema)
        if names := [name for name in columns if after[name] != before[name]]:
            changed.append((block, after.select(names)))
    return Rewrite("episode", episodes.snapshot_id, changed, entry) if changed else entry


def _flagging(writer: Writer, flags: Mapping[int, list[Span]]) -> Change:
    frames, entry, changed = writer.group.latest("frame"), Entry(shown_flags=flags), []
    records = [writer.ledger.episodes[index] for index in flags]
    row_ids = np.concatenate([record.row_ids for record in records])
    statuses = np.concatenate([edits.statuses(flags[r.index], r.frame_count) for r in records])
    for block in frames.blocks_holding(row_ids[row_ids >= 0]):
        before = frames.read_block(block, ["quality_status"], with_deleted=True)
        is_inside, after = block.holds(row_ids), before[0].to_numpy().copy()
        after[row_ids[is_inside] - block.first_row_id] = statuses[is_inside]
        if (after != before[0].to_numpy()).any():
            changed.append((block, pa.table([after], before.schema)))
    return Rewrite("frame", frames.snapshot_id, changed, entry) if changed else entry
