"""Retiring an episode once its replacement is stored, so that a bad replacement loses nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import ROW_ID
from robomind_assets.ingest.withdrawal import remove_episodes
from robomind_assets.lake import soundness
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.version import read_episodes
from robomind_assets.lake.write.changes import Change, Delete
from robomind_assets.lake.write.labels import Mark, marking
from robomind_assets.lake.write.ledger import Entry
from robomind_assets.lake.write.writer import Writer


def retire_replaced(writer: Writer) -> Iterator[Change]:
    """A repair, whose arrays are the old episode's, inherits its labels and deleted frames."""
    held = {record.index: record for record in writer.ledger.held()}
    pairs = [
        (held[r.replaces], r) for r in held.values() if r.state == "stored" and r.replaces in held
    ]
    if not pairs:
        return
    table = writer.group.latest("frame")
    counts = {record.index: record.frame_count for pair in pairs for record in pair}
    frames = dict(frames_by_episode(table, counts, soundness.COLUMNS))
    episodes = {e.episode_index: e for e in read_episodes(writer.group.latest("episode"))}

    store, marks, doomed = table.images(), [], []
    for old, new in pairs:
        if old.index not in frames:
            continue
        before = frames[old.index]
        doomed += before[ROW_ID].to_pylist()
        if old.vectors_digest != new.vectors_digest or old.index not in episodes:
            continue
        doomed += _rows_missing_from(before, frames.get(new.index, before.slice(0, 0)))
        flagged = soundness.flagged_frames(before, store, writer.ledger.shapes_of(old))
        marks += [
            Mark(new.index, status, (at, at + 1), None)
            for at, status, fault in flagged
            if not fault
        ]
        if old.odd_shapes == new.odd_shapes:
            episode = episodes[old.index]
            reason = episode.metadata.get("quality_reason")
            marks.append(Mark(new.index, episode.quality_status, None, reason))
    yield from marking(writer.group, marks)
    if doomed:
        yield Delete("frame", doomed)
    yield remove_episodes(writer, Entry([replace(old, state="replaced") for old, _ in pairs]))


def _rows_missing_from(old: pa.Table, new: pa.Table) -> list[int]:
    return new[ROW_ID].to_numpy()[~np.isin(new["frame_index"], old["frame_index"])].tolist()
