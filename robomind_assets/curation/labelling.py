"""Setting the facts of episodes, and taking that back. Each call does all of it or none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.paths import UNASSIGNED
from robomind_assets.curation import wording
from robomind_assets.curation.editing import Folder, editing, warn
from robomind_assets.curation.label_sheet import read_labels
from robomind_assets.curation.targets import Names, Targets
from robomind_assets.errors import SettingError
from robomind_assets.lake.keys import listed
from robomind_assets.lake.write.labels import Label, Labelled, apply_labels
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.writer import Writer

_WHERE = "The label"


def label_episodes(
    warehouse: Folder,
    keys: Names = (),
    *,
    tasks: Names = (),
    where: str | None = None,
    status: str | None = None,
    split: str | None = None,
    outcome: str | None = None,
    instruction: str | None = None,
    frames: str | None = None,
    reason: str | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> Labelled:
    """Label the episodes with these keys and of these tasks, or those that meet `where`.

    `where` is SQL over the `episode` view. `frames`, as "A:B", get the status in place of them.
    """
    facts = wording.parse_facts(_WHERE, split, outcome, instruction)
    quality = wording.parse_status(_WHERE, status, frames, reason)
    if quality is None and not facts:
        raise SettingError("There is nothing to set. Give a status, split, outcome or instruction.")
    if frames and facts:
        raise SettingError("Frames have only a status. Set the episode's facts in a second call.")
    span = wording.parse_frames(_WHERE, frames)
    label = Label(quality, frames=span, reason=reason or None, facts=facts)
    return _give(label, warehouse, database, robot, listed(keys), listed(tasks), where)


def clear_labels(
    warehouse: Folder,
    keys: Names = (),
    *,
    tasks: Names = (),
    where: str | None = None,
    only: Names = (),
    frames: str | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> Labelled:
    """Take back an episode's edits, or those that were given to a task.

    `only` narrows that to some of status, split, outcome and instruction, and `frames` to the
    labels of those frames.
    """
    if frames and set(listed(only)) - {"status"}:
        raise SettingError("Frames have only a status. Clear the episode's facts in a second call.")
    span = wording.parse_frames(_WHERE, frames)
    label = Label(frames=span, clears=wording.edits_named(listed(only)))
    return _give(label, warehouse, database, robot, listed(keys), listed(tasks), where)


def label_from_csv(
    warehouse: Folder, path: Folder, *, database: str = DATABASE, robot: Choice | None = None
) -> Labelled:
    """Label as the rows of a CSV say. Later rows win."""
    labels = read_labels(path, warn)
    with editing(warehouse, database, robot, "label") as writer:
        return apply_labels(writer, _by_index(Targets(writer), labels, is_sheet=True))


def _give(
    label: Label,
    warehouse: Folder,
    database: str,
    robot: Choice | None,
    keys: Sequence[str],
    tasks: Sequence[str],
    where: str | None,
) -> Labelled:
    if bool(keys or tasks) == (where is not None):
        raise SettingError("Choose episodes either by keys and tasks, or by one `where` condition.")
    with editing(warehouse, database, robot, "label") as writer:
        targets = Targets(writer)
        if where is None:
            labels = [replace(label, key=key) for key in keys]
            pairs = list(_by_index(targets, labels + [replace(label, task=t) for t in tasks]))
        else:
            pairs = [(index, label) for index in targets.where(where)]
        return _clear(writer, pairs) if label.clears else apply_labels(writer, pairs)


def _by_index(
    targets: Targets, labels: Sequence[Label], is_sheet: bool = False
) -> Iterator[tuple[int, Label]]:
    keys = targets.of_keys([x.key for x in labels if x.key is not None], is_sheet)
    tasks = targets.of_tasks([x.task for x in labels if x.task is not None])
    for label in labels:
        for episode in tasks[label.task] if label.task is not None else keys[label.key or ""]:
            yield episode.episode_index, label


def _clear(writer: Writer, pairs: Sequence[tuple[int, Label]]) -> Labelled:
    """Whoever takes back a status may not think of the split that goes with it."""
    before = _count_unassigned(writer.ledger)
    counts = apply_labels(writer, pairs)
    if (lost := _count_unassigned(writer.ledger) - before) > 0:
        writer.warn(f"{lost:,} episodes are unassigned again. `robomind split` assigns them.")
    return counts


def _count_unassigned(ledger: Ledger) -> int:
    return sum(row["split"] == UNASSIGNED for row in ledger.shown.values())
