"""Labelling: a person's word on the quality of episodes and frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from robomind_assets.contract.tables import Quality
from robomind_assets.errors import SettingError, name_some
from robomind_assets.lake.edits import Edits, Span
from robomind_assets.lake.episodes import Episode, read_episodes
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord
from robomind_assets.lake.write.showing import notice, show
from robomind_assets.lake.write.writer import Writer


@dataclass(frozen=True)
class Label:
    """For the episode with `key`, or every episode of `task`. Later labels win."""

    status: Quality | None
    """None takes edits back: a task's own labels, or all that one episode or these frames have."""
    key: str | None = None
    task: str | None = None
    frames: slice | None = None
    """Label these frames and not the episode."""
    reason: str | None = None


class Labelled(NamedTuple):
    episodes: int
    frames: int


def apply_labels(writer: Writer, labels: Sequence[Label]) -> Labelled:
    """All of them or none. Once they are in the ledger, any writer would finish them."""
    writer.apply(notice(writer))
    ledger = writer.ledger
    pairs = list(_resolve(labels, read_episodes(writer.group.latest("episode"))))
    entry, counts = labelling(ledger, ((ledger.episodes[i], label) for i, label in pairs))
    if counts.frames:
        writer.check_updatable("frame", ["quality_status"])
    writer.check_updatable("episode", ["metadata", *["quality_status"] * bool(counts.episodes)])
    writer.apply([entry])
    writer.apply(show(writer))
    return counts


def labelling(
    ledger: Ledger, labels: Iterable[tuple[EpisodeRecord, Label]]
) -> tuple[Entry, Labelled]:
    edited: dict[int, Edits] = {}
    spans: dict[int, list[Span]] = defaultdict(list)
    episodes, frames = set(), 0
    for record, label in labels:
        edits = edited.setdefault(record.lineage, ledger.edits_of(record))
        if label.frames:
            spans[record.lineage].append(span := _span(record, label, ledger))
            frames += span.stop - span.start
            continue
        values = {"quality_status": label.status, "quality_reason": label.reason}
        if label.task:
            edits = replace(edits, task_values={} if label.status is None else values)
        else:
            edits = Edits() if label.status is None else edits.with_values(values)
        if label.status is not None or edits != edited[record.lineage]:
            episodes.add(record.index)
        edited[record.lineage] = edits
    edited |= {lineage: edited[lineage].with_frames(own) for lineage, own in spans.items()}
    return Entry(edits=edited), Labelled(len(episodes), frames)


def _resolve(labels: Sequence[Label], episodes: list[Episode]) -> Iterator[tuple[int, Label]]:
    targets: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
    for episode in episodes:
        for target in ((episode.source_episode_key, None), (None, episode.task)):
            targets[target].append(episode.episode_index)
    targets.pop((None, None), None)
    if unknown := [label for label in labels if (label.key, label.task) not in targets]:
        names = [f"episode {x.key!r}" if x.key else f"task {x.task!r}" for x in unknown]
        raise SettingError(
            f"Nothing was labelled: the warehouse has no {name_some(names, 20)}. "
            "Check the spelling, and that it was not deleted; a spreadsheet must keep keys as text."
        )
    return ((index, label) for label in labels for index in targets[label.key, label.task])


def _span(record: EpisodeRecord, label: Label, ledger: Ledger) -> Span:
    assert label.frames
    start = label.frames.start or 0
    stop = record.frame_count if label.frames.stop is None else label.frames.stop
    if not 0 <= start < stop <= record.frame_count:
        raise SettingError(
            f"Nothing was labelled: {record.key} has the frames 0:{record.frame_count}, "
            f"not {start}:{stop}. Stay within them."
        )
    for broken in ledger.broken.get(record.index, ()) if label.status == Quality.VALID else ():
        if broken.start < stop and start < broken.stop:
            raise SettingError(
                f"Nothing was labelled: frame {max(start, broken.start)} of {record.key} cannot be "
                f"valid, as it holds {broken.reason}. Leave it out of the range."
            )
    return Span(start, stop, label.status or Quality.VALID, label.reason)
