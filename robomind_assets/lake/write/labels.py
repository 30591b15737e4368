"""Labelling: a person's word on episodes and frames."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from robomind_assets.contract.tables import Quality
from robomind_assets.errors import SettingError
from robomind_assets.lake.edits import COLUMNS, Edits, Span, Values
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord
from robomind_assets.lake.write.showing import show
from robomind_assets.lake.write.writer import Writer

FRAME_LABELS = "frame_labels"
"""Among the names that a label clears."""


@dataclass(frozen=True, slots=True)
class Label:
    """For the episode with `key`, or every episode of `task`. Later labels win."""

    status: Quality | None = None
    key: str | None = None
    task: str | None = None
    frames: slice | None = None
    """Give these frames the status, and not the episode. With no status, clear theirs."""
    reason: str | None = None
    facts: Values | None = None
    """Values to set."""
    is_echo: bool = False
    """Its facts may be a mere copy of the row, so only those that differ from that are edits."""
    clears: Collection[str] = ()
    """Edits to take back: with `task`, those that were given to the task, and otherwise any."""


class Labelled(NamedTuple):
    episodes: int
    frames: int


def apply_labels(writer: Writer, labels: Iterable[tuple[int, Label]]) -> Labelled:
    """To episodes by index, all or none. Once they are in the ledger, any writer finishes them."""
    ledger = writer.ledger
    entry, counts = labelling(ledger, ((ledger.episodes[i], label) for i, label in labels))
    columns, changes_frames = {"metadata"}, False
    for lineage, edits in entry.edits.items():
        before = ledger.edits.get(lineage, Edits())
        old, new = before.in_force, edits.in_force
        columns |= {name for name in COLUMNS if old.get(name, ...) != new.get(name, ...)}
        changes_frames |= list(edits.frames) != list(before.frames)
    if changes_frames:
        writer.check_updatable("frame", ["quality_status"])
    writer.check_updatable("episode", columns)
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
        before = edited.get(record.lineage) or ledger.edits_of(record)
        if label.frames:
            spans[record.lineage].append(span := _span(record, label, ledger))
            frames += span.stop - span.start
            edited[record.lineage] = before
        elif after := _edited(before, label, ledger.shown[record.index]):
            episodes.add(record.index)
            edited[record.lineage] = after
    edited |= {lineage: edited[lineage].with_frames(own) for lineage, own in spans.items()}
    return Entry(edits=edited), Labelled(len(episodes), frames)


def _edited(edits: Edits, label: Label, shown: Values) -> Edits | None:
    """None if the label has nothing to say about this episode."""
    if label.clears:
        left = edits.without(label.clears, only_tasks=bool(label.task))
        if FRAME_LABELS in label.clears and left.frames and not label.task:
            left = replace(left, frames=())
        return left if left != edits else None
    values = dict(label.facts or {})
    if label.is_echo:
        row = {**shown, **edits.in_force}
        values = {name: value for name, value in values.items() if value != _as_cell(row[name])}
    if label.status is not None:
        values["quality_status"] = label.status
    if "quality_status" in values:  # The old reason was the old status's.
        values.setdefault("quality_reason", label.reason)
    if not values:
        return None
    return edits.with_task_values(values) if label.task else edits.with_values(values)


def _as_cell(value: object) -> object:
    return "\n".join(value.strip().splitlines()) if isinstance(value, str) else value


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
