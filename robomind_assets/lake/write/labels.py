"""Setting the quality status of episodes and frames.

Labelling touches two tables. The checked labels are saved first, and whoever next holds the
writer lock finishes them, so no version has half of them.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from robomind_assets.contract.tables import SCHEMAS, Quality
from robomind_assets.errors import SettingError, name_some
from robomind_assets.lake import soundness
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import disk
from robomind_assets.lake.table import FileGroup, Table
from robomind_assets.lake.version import Episode, read_episodes
from robomind_assets.lake.write.changes import Rewrite
from robomind_assets.lake.write.writer import Writer, explaining_write_failures


@dataclass(frozen=True)
class Label:
    """For the episode with `key`, or every episode of `task`. Later labels win."""

    status: Quality
    key: str | None = None
    task: str | None = None
    frames: slice | None = None
    """Label these frames and not the episode."""
    reason: str | None = None


class Mark(NamedTuple):
    """A label for one episode, or for a half-open range of its frames."""

    episode_index: int
    status: int
    frames: Sequence[int] | None
    reason: str | None


def apply_labels(writer: Writer, labels: Sequence[Label]) -> dict[str, int]:
    """Returns how many episodes and frames were labelled."""
    episodes = read_episodes(writer.group.latest("episode"))
    marks = list(_resolve(labels, episodes))
    records = (writer.ledger.episodes[mark.episode_index] for mark in marks if mark.frames)
    if early := sorted({record.key for record in records if record.state == "allocated"}):
        raise SettingError(
            f"Nothing was labelled: the frames of {name_some(early)} are not ingested yet. "
            "Run `robomind ingest` first."
        )
    _refuse_reviving_broken_frames(writer, marks, {e.episode_index: e for e in episodes})
    saved = _saved_labels(writer)
    with explaining_write_failures(writer.group.warehouse):
        disk.write_whole(saved, json.dumps(marks), saved.with_suffix(".scratch"))
    finish_labelling(writer)
    return {
        "episodes": len({mark.episode_index for mark in marks if not mark.frames}),
        "frames": sum(len(range(*mark.frames)) for mark in marks if mark.frames),
    }


def finish_labelling(writer: Writer) -> None:
    saved = _saved_labels(writer)
    if saved.exists():
        writer.apply(marking(writer.group, [Mark(*f) for f in json.loads(saved.read_bytes())]))
        saved.unlink()
        disk.sync_folder(saved.parent)


def marking(group: TableGroup, marks: Sequence[Mark]) -> Iterator[Rewrite]:
    """Rewrites the status columns of the file groups that change."""
    by_episode: dict[int, list[Mark]] = defaultdict(list)
    for mark in marks:
        by_episode[mark.episode_index].append(mark)
    frames, episodes = group.latest("frame"), group.latest("episode")
    if changed := list(_marked_frames(frames, by_episode)):
        yield Rewrite("frame", frames.snapshot_id, changed)
    if changed := list(_marked_episodes(episodes, by_episode)):
        yield Rewrite("episode", episodes.snapshot_id, changed)


def _saved_labels(writer: Writer) -> Path:
    return writer.group.state_folder / "labels.json"


def _resolve(labels: Sequence[Label], episodes: list[Episode]) -> Iterator[Mark]:
    targets: dict[tuple[str | None, str | None], list[Episode]] = defaultdict(list)
    for episode in episodes:
        for target in ((episode.source_episode_key, None), (None, episode.task)):
            targets[target].append(episode)
    targets.pop((None, None), None)
    if unknown := [label for label in labels if (label.key, label.task) not in targets]:
        names = [f"episode {x.key!r}" if x.key else f"task {x.task!r}" for x in unknown]
        raise SettingError(
            f"Nothing was labelled: the warehouse has no {name_some(names, 20)}. "
            "Check the spelling; a spreadsheet must keep keys as text."
        )
    for label in labels:
        for episode in targets[label.key, label.task]:
            span = None
            if label.frames:
                stop = episode.frame_count if label.frames.stop is None else label.frames.stop
                span = (label.frames.start or 0, stop)
                if not 0 <= span[0] < span[1] <= episode.frame_count:
                    raise SettingError(
                        f"Nothing was labelled: {episode.source_episode_key} has the frames "
                        f"0:{episode.frame_count}, not {span[0]}:{span[1]}. Stay within them."
                    )
            yield Mark(episode.episode_index, label.status, span, label.reason)


def _refuse_reviving_broken_frames(
    writer: Writer, marks: list[Mark], episodes: dict[int, Episode]
) -> None:
    revived: dict[int, set[int]] = defaultdict(set)
    for mark in marks:
        if mark.frames and mark.status == Quality.VALID:
            revived[mark.episode_index].update(range(*mark.frames))
    if not revived:
        return
    frames = writer.group.latest("frame")
    store = frames.images()
    counts = {index: episodes[index].frame_count for index in revived}
    for index, rows in frames_by_episode(frames, counts, soundness.COLUMNS):
        shapes = writer.ledger.shapes_of(writer.ledger.episodes[index])
        for frame, _, fault in soundness.flagged_frames(rows, store, shapes):
            if fault and frame in revived[index]:
                raise SettingError(
                    f"Nothing was labelled: frame {frame} of {episodes[index].source_episode_key} "
                    f"cannot be valid, as it holds {fault}. Leave it out of the range."
                )


def _marked_frames(
    frames: Table, marks: dict[int, list[Mark]]
) -> Iterator[tuple[FileGroup, pa.Table]]:
    marked = [index for index, found in marks.items() if any(mark.frames for mark in found)]
    for group in frames.groups if marked else ():
        rows = frames.read_group(group, ["episode_index", "frame_index", "quality_status"], True)
        owners, numbers, before = (column.to_numpy() for column in rows.columns)
        after = before.copy()
        for index in np.intersect1d(owners, marked).tolist():
            own = np.flatnonzero(owners == index)
            for _, status, span, _ in marks[index]:
                if span:
                    after[own[(numbers[own] >= span[0]) & (numbers[own] < span[1])]] = status
        if (after != before).any():
            yield group, pa.table([after], pa.schema([SCHEMAS["frame"].field("quality_status")]))


def _marked_episodes(
    episodes: Table, marks: dict[int, list[Mark]]
) -> Iterator[tuple[FileGroup, pa.Table]]:
    schema = pa.schema(SCHEMAS["episode"].field(name) for name in ("quality_status", "metadata"))
    for group in episodes.groups:
        rows = episodes.read_group(group, ["episode_index", *schema.names], True).to_pylist()
        marked = [_marked_episode(row, marks.get(row["episode_index"], [])) for row in rows]
        if marked != rows:
            yield group, pa.Table.from_pylist(marked, schema)


def _marked_episode(row: dict[str, Any], marks: list[Mark]) -> dict[str, Any]:
    if not marks:
        return row
    status, metadata = row["quality_status"], json.loads(row["metadata"] or "{}")
    for mark in marks:
        if not mark.frames:
            status = mark.status
            metadata.pop("quality_reason", None)
            metadata |= {"quality_reason": mark.reason} if mark.reason else {}
        elif mark.reason:
            note = f"{Quality(mark.status).name.lower()}: {mark.reason}"
            metadata.setdefault("frame_labels", {})["{}:{}".format(*mark.frames)] = note
    return row | {"quality_status": status, "metadata": json.dumps(metadata)}
