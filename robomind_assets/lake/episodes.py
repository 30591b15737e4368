"""The episode table's rows."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa

from robomind_assets.contract.images import ImageFormat
from robomind_assets.contract.paths import read_path
from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.tables import ROW_ID, Quality
from robomind_assets.errors import WarehouseError
from robomind_assets.lake.edits import COLUMNS, Span, Values
from robomind_assets.lake.table import Table

EMBEDDING = "instruction_embedding"
_LEFT_OUT_IF_NULL = ("lacks", "color_orders", "quality_reason", "array_shapes", "frame_labels")


class Step(NamedTuple):
    """What is being done in a half-open range of frames."""

    start: int
    stop: int
    text: str


def steps_as_json(steps: Iterable[Step]) -> list[Values]:
    return [step._asdict() for step in steps]


@dataclass(frozen=True)
class Episode:
    """A row of the episode table, with its metadata parsed."""

    episode_index: int
    source_episode_key: str
    frame_count: int
    dataset_from_index: int
    dataset_to_index: int
    split: str
    success: bool | None
    quality_status: int
    instruction: str | None
    metadata: dict[str, Any]
    """Without the instruction embedding, which is most of its size."""

    @property
    def task(self) -> str | None:
        if "task" in self.metadata:
            return self.metadata["task"]
        # pypaimon's importer records only the path.
        return read_path(PurePosixPath(self.metadata.get("source_key", ""))).task

    @property
    def steps(self) -> list[Step]:
        """In order and apart. Frames between them have none."""
        try:
            return [Step(**step) for step in self.metadata.get("steps") or ()]
        except TypeError:  # A user's own key of that name.
            return []

    @property
    def frame_labels(self) -> list[Span]:
        """Those that were given with a reason."""
        spans = []
        try:
            for frames, text in self.metadata.get("frame_labels", {}).items():
                (start, _, stop), (status, _, reason) = frames.partition(":"), text.partition(": ")
                spans.append(Span(int(start), int(stop), Quality[status.upper()], reason))
        except (AttributeError, KeyError, ValueError):  # A user's own key of that name.
            return []
        return spans

    def step_texts(self, frames: range) -> list[str]:
        """Each frame's, or "" between steps."""
        texts = [""] * len(frames)
        for start, stop, text in self.steps:
            inside = range(max(start, frames.start), min(stop, frames.stop))
            if inside:
                texts[inside.start - frames.start : inside.stop - frames.start] = [text] * len(
                    inside
                )
        return texts

    def value(self, name: str) -> Any:
        """A column, or a key of the metadata."""
        return getattr(self, name) if name in (*COLUMNS, "task") else self.metadata.get(name)

    def has(self, camera: Camera) -> bool:
        return camera.column not in (self.metadata.get("lacks") or ())

    def image_size(self, column: str) -> list[int] | None:
        """Height and width, where the robot's episodes may differ in those."""
        return self.metadata.get("image_sizes", {}).get(column)

    def image_format(self, robot: Robot, camera: Camera) -> ImageFormat:
        shape = self.metadata.get("array_shapes", {}).get(camera.column)
        return ImageFormat(
            shape and tuple(shape),
            self.metadata.get("color_orders", {}).get(camera.column, robot.stored_color_order),
            robot.bare_color_order,
            robot.depth_in_metres_up_to,
        )


EPISODE_COLUMNS = tuple(Episode.__annotations__)


def read_episodes(table: Table, with_deleted: bool = False) -> list[Episode]:
    """In `episode_index` order."""
    parts = table.scan(EPISODE_COLUMNS, with_deleted)
    episodes = (episode for rows in parts for episode in parse_episodes(rows))
    return sorted(episodes, key=lambda episode: episode.episode_index)


def read_flagged_episodes(table: Table) -> Iterator[Episode]:
    for block in table.blocks:
        if (is_flagged := table.read_block(block, ["quality_status"])[0].to_numpy() != 0).any():
            yield from parse_episodes(table.read_block(block, EPISODE_COLUMNS).filter(is_flagged))


def parse_episodes(rows: pa.Table) -> Iterator[Episode]:
    for batch in rows.to_batches(1024):
        for row in batch.to_pylist():
            # Parsing 768 floats an episode would be most of the time to open a version.
            before, found, rest = (row["metadata"] or "").partition(f'"{EMBEDDING}": [')
            text = f'{before}"{EMBEDDING}": 0{rest.partition("]")[2]}' if found else before
            row["metadata"] = parse_metadata(text, row["source_episode_key"])
            row["metadata"].pop(EMBEDDING, None)
            yield Episode(**row)


def parse_metadata(text: str | None, key: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError) as error:
        raise WarehouseError(
            f"The metadata of episode {key} is not a JSON object. Correct it, or set it to null."
        ) from error


def row_with(row: Values, values: Values) -> dict[str, Any]:
    """`row` as Arrow takes it, with these columns and metadata keys set."""
    updated = {**row, **{name: values[name] for name in COLUMNS if name in values}}
    if keys := {name: value for name, value in values.items() if name not in COLUMNS}:
        metadata = parse_metadata(row.get("metadata"), row["source_episode_key"]) | keys
        updated["metadata"] = json.dumps(
            {k: v for k, v in metadata.items() if v is not None or k not in _LEFT_OUT_IF_NULL}
        )
    return updated


def episode_row_ids(episodes: Table, with_deleted: bool = False) -> dict[int, int]:
    """Episode index -> row id."""
    rows = episodes.read(["episode_index", ROW_ID], with_deleted)
    return dict(zip(rows[0].to_pylist(), rows[1].to_pylist(), strict=True))


def keys_ever_in(episodes: Table) -> list[str]:
    return episodes.read(["source_episode_key"], with_deleted=True)[0].to_pylist()
