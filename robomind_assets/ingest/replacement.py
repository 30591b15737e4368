"""Retiring an episode once its replacement is stored, so that a bad replacement loses nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from robomind_assets.contract.tables import ACTION, IDENTITY
from robomind_assets.ingest.withdrawal import remove_episodes
from robomind_assets.lake.episodes import EMBEDDING, episode_row_ids, parse_metadata
from robomind_assets.lake.write.carrying import carry
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.hollowing import hollow_out
from robomind_assets.lake.write.noticing import rejudge
from robomind_assets.lake.write.purging import deleting_frames
from robomind_assets.lake.write.rechecking import judge_stillness
from robomind_assets.lake.write.records import Entry, EpisodeRecord
from robomind_assets.lake.write.showing import notice, setting
from robomind_assets.lake.write.writer import Writer

_Pairs = Sequence[tuple[EpisodeRecord, EpisodeRecord]]


def retire_replaced(writer: Writer) -> Iterator[Change]:
    """Each step can be repeated, and the last one marks them done."""
    ledger = writer.ledger
    pairs = [
        (old, new)
        for new in ledger.held()
        for old in (ledger.episodes[index] for index in new.replaces)
        if new.state == "stored" and old.state != "replaced"
    ]
    if repairs := [(old, new) for old, new in pairs if old.lineage == new.lineage]:
        yield from notice(writer)
        yield from _carry_episode_values(writer, repairs)
        yield from _carry_frame_values(writer, repairs)
    yield from retire(writer, list({old.index: old for old, _ in pairs}.values()))


def retire(writer: Writer, records: Sequence[EpisodeRecord]) -> Iterator[Change]:
    if not records:
        return
    row_ids = np.concatenate([record.written_row_ids for record in records])
    yield from deleting_frames(writer, row_ids)
    yield from hollow_out(writer, row_ids)
    yield remove_episodes(writer, Entry([replace(r, state="replaced") for r in records]))


def _carry_episode_values(writer: Writer, repairs: _Pairs) -> Iterator[Change]:
    """What the ledger does not know of: a user's own columns, and keys in the metadata."""
    table = writer.group.latest("episode")
    row_ids = episode_row_ids(table, with_deleted=True)
    old_rows, new_rows = np.array([[row_ids[r.index] for r in pair] for pair in repairs]).T
    ours = writer.group.schemas["episode"].names
    columns = ["task_index", "stats", *(name for name in table.schema.names if name not in ours)]
    yield from carry(writer, "episode", old_rows, new_rows, columns)

    added = {}
    for (old, new), text in zip(repairs, table.take(old_rows, ["metadata"])[0], strict=True):
        known = {*writer.ledger.shown[old.index], EMBEDDING}
        metadata = parse_metadata(text.as_py(), old.key)
        added[new.index] = {name: value for name, value in metadata.items() if name not in known}
    yield setting(writer.group.latest("episode"), added, Entry())


def _carry_frame_values(writer: Writer, repairs: _Pairs) -> Iterator[Change]:
    """A user's own columns, corrected values and images, and deleted frames."""
    table = writer.group.latest("frame")
    # With all the old frames gone, either this has been done or the user wants them back.
    repairs = [
        (old, new) for old, new in repairs if not table.are_deleted(old.written_row_ids).all()
    ]
    if not repairs:
        return
    old_rows, new_rows = np.hstack([[record.row_ids for record in pair] for pair in repairs])
    old_rows, new_rows = old_rows[old_rows >= 0], new_rows[old_rows >= 0]
    derived = (*IDENTITY, "quality_status", ACTION)
    columns = [name for name in table.schema.names if name not in derived]
    yield from carry(writer, "frame", old_rows, new_rows, columns)
    judged = writer.group, writer.ledger, [new for _, new in repairs]
    yield Entry(broken=rejudge(*judged), found=judge_stillness(*judged))
    yield from deleting_frames(writer, new_rows[table.are_deleted(old_rows)])
