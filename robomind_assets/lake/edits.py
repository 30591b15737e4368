"""What we found out about an episode, what a person said about it, and what its rows then show."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from robomind_assets.contract.images import Shape, Shapes
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import Quality, quality_name
from robomind_assets.contract.vectors import Array

Values = Mapping[str, Any]
"""Some of an episode row: any of COLUMNS, and keys of its metadata."""

COLUMNS = ("split", "success", "instruction", "quality_status")
EDITABLE = (*COLUMNS, "task", "quality_reason")


class Span(NamedTuple):
    """The quality of a half-open range of frames."""

    start: int
    stop: int
    status: int
    reason: str | None = None


@dataclass(frozen=True)
class Found:
    """From the file's path and content, the instruction sheet and the step annotations."""

    source_key: str
    uri: str
    """These two say where the task, split and outcome were read."""
    task: str | None
    split: str
    success: bool | None
    own_instruction: str | None
    sheet_instruction: str | None
    still_arms: Sequence[str]
    shapes: Shapes
    array_shapes: Mapping[str, Shape]
    flags: Mapping[str, bool | None] | None
    steps: Sequence[Values] | None = None
    """As the metadata has them. None until an annotation gives it some."""
    frozen_cameras: Sequence[str] | None = None
    """Reasons, as are `still_arms`. None if its frames were stored without a look for either."""
    is_suspect: bool = False
    """It came out of an archive that then proved to be damaged."""
    lacks: Sequence[str] = ()
    """The image columns of cameras that its file does not have. Their values are empty."""
    color_orders: Mapping[str, str] = field(default_factory=dict)
    """Where its file says another than the robot's."""


@dataclass(frozen=True)
class Edits:
    """Set by a person, with our commands or with stock pypaimon."""

    values: Values = field(default_factory=dict)
    task_values: Values = field(default_factory=dict)
    """Given later to its whole task. They lie apart so that they can be taken back."""
    frames: Sequence[Span] = ()

    @property
    def in_force(self) -> Values:
        return {**self.values, **self.task_values}

    def with_values(self, values: Values) -> "Edits":
        return Edits({**self.values, **values}, _without(self.task_values, values), self.frames)

    def with_task_values(self, values: Values) -> "Edits":
        return replace(self, task_values={**self.task_values, **values})

    def without(self, names: Collection[str], only_tasks: bool) -> "Edits":
        own = self.values if only_tasks else _without(self.values, names)
        return Edits(own, _without(self.task_values, names), self.frames)

    def with_frames(self, spans: Iterable[Span]) -> "Edits":
        """Valid for no given reason is what an unbroken frame is anyway."""
        kept = [span for span in painted([*self.frames, *spans]) if span.status or span.reason]
        return Edits(self.values, self.task_values, kept)


def _without(values: Values, names: Collection[str]) -> Values:
    return {name: value for name, value in values.items() if name not in names}


def episode_values(
    robot: Robot, found: Found, edits: Edits, usual_shapes: Shapes
) -> dict[str, Any]:
    doubts = _doubts(found, usual_shapes if robot.uniform_cameras else {})
    quality = Quality.INVALID if found.is_suspect else Quality.REVIEW if doubts else Quality.VALID
    own = found.own_instruction
    labels = {
        f"{span.start}:{span.stop}": f"{quality_name(span.status)}: {span.reason}"
        for span in edits.frames
        if span.reason
    }
    sizes = {column: list(shape[:2]) for column, shape in found.shapes.items() if shape}
    return {
        "split": found.split,
        "success": found.success,
        "instruction": own if own and own.strip() else found.sheet_instruction or own,
        "quality_status": int(quality),
        "source": {"uri": found.uri},
        "source_key": found.source_key,
        "hdf5": found.flags,
        "task": found.task,
        "quality_reason": "; ".join(doubts) or None,
        "array_shapes": {name: list(shape) for name, shape in found.array_shapes.items()} or None,
        "frame_labels": labels or None,
        # No key without them, so that rows from before there were steps are up to date.
        **({} if found.steps is None else {"steps": found.steps}),
        **({"lacks": list(found.lacks)} if found.lacks else {}),
        **({"color_orders": dict(found.color_orders)} if found.color_orders else {}),
        **({} if robot.uniform_cameras else {"image_sizes": sizes}),
        **edits.in_force,
    }


def _doubts(found: Found, usual_shapes: Shapes) -> list[str]:
    doubts = [*found.still_arms, *(found.frozen_cameras or ())]
    if found.is_suspect:
        doubts.insert(0, "its archive is damaged, so any of its bytes may be wrong")
    for column, shape in found.shapes.items():
        usual = usual_shapes.get(column)
        if shape is None:
            doubts.append(f"{column} has no whole image")
        elif usual and shape[:2] != usual[:2]:
            doubts.append(
                f"{column} has the image size {shape[1]}x{shape[0]}, "
                f"unlike the group's {usual[1]}x{usual[0]}"
            )
    return doubts


def commonest_shapes(episodes: Iterable[Found], so_far: Shapes) -> dict[str, Shape | None]:
    """Each camera's. A tie leaves things as they are."""
    votes = {column: Counter({shape: 0}) for column, shape in so_far.items() if shape}
    pairs = Counter(pair for found in episodes for pair in found.shapes.items())
    for (column, shape), count in pairs.items():
        if shape:
            votes.setdefault(column, Counter())[shape] += count
    return {column: counts.most_common(1)[0][0] for column, counts in votes.items()}


def frame_flags(edits: Edits, broken: Sequence[Span]) -> list[Span]:
    """The frames that are not valid. A broken one is invalid whatever the edit."""
    return [span for span in painted([*edits.frames, *broken]) if span.status]


def painted(spans: Sequence[Span]) -> list[Span]:
    """In order and apart. Where they overlap, the later one wins."""
    if not spans:
        return []
    kinds: dict[tuple[int, str | None], int] = {}
    kind_of_frame = np.full(max(span.stop for span in spans), -1)
    for start, stop, status, reason in spans:
        kind_of_frame[start:stop] = kinds.setdefault((status, reason), len(kinds))
    named = list(kinds)
    return [Span(a, b, *named[kind]) for a, b, kind in runs(kind_of_frame) if kind >= 0]


def statuses(spans: Iterable[Span], frame_count: int) -> Array:
    """Each frame's."""
    found = np.zeros(frame_count, np.int32)
    for span in spans:
        found[span.start : span.stop] = span.status
    return found


def spans_where(is_chosen: Array, status: int, reason: str | None = None) -> list[Span]:
    return [Span(start, stop, status, reason) for start, stop, chosen in runs(is_chosen) if chosen]


def runs(values: Array) -> list[tuple[int, int, Any]]:
    """Start, stop and value of each stretch of equal values."""
    if not len(values):
        return []
    starts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()]
    return list(zip(starts, [*starts[1:], len(values)], values[starts].tolist(), strict=True))
