"""One episode of a warehouse, with everything that is known about it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.views import failure_reason
from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.tables import ACTION, ROW_ID
from robomind_assets.contract.vectors import Array, side_by_side, to_matrix, to_vectors
from robomind_assets.errors import ImageError, WarehouseError
from robomind_assets.lake.edits import Span
from robomind_assets.lake.episodes import Episode, Step
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.pixels import decode_depth_into, decode_rgb_into, stored_size
from robomind_assets.lake.view import open_view


@dataclass(frozen=True, eq=False)
class Footage:
    """One camera's images, in the order of the arrays. Each is decoded when it is asked for."""

    camera: Camera
    _robot: Robot = field(repr=False)
    _store: ImageStore = field(repr=False)
    _episode: Episode = field(repr=False)
    _rows: pa.Table = field(repr=False)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: int | slice) -> Array:
        chosen = range(len(self))[at]
        if isinstance(chosen, int):
            return self.read(chosen)
        return np.stack([self.read(one) for one in chosen]) if chosen else np.zeros(0, np.uint8)

    def read(self, at: int, size: tuple[int, int] | None = None) -> Array:
        """True RGB as (height, width, 3) uint8, or millimetres as (height, width) float32."""
        stored = self._episode.image_format(self._robot, self.camera)
        with self._reading(at) as data:
            size = size or stored_size(data, self.camera.is_depth, stored)
            if self.camera.is_depth:
                decode_depth_into(depth := np.empty(size, np.float32), data, stored)
                return depth
            decode_rgb_into(rgb := np.empty((*size, 3), np.uint8), data, stored)
            return rgb

    def size(self, at: int) -> tuple[int, int] | None:
        """Height and width as stored, without decoding. None if the frame has no image."""
        stored = self._episode.image_format(self._robot, self.camera)
        with self._reading(at) as data:
            return stored_size(data, self.camera.is_depth, stored) if data else None

    @contextmanager
    def _reading(self, at: int) -> Iterator[bytes]:
        column = self.camera.column
        try:
            yield self._store.read(column, self._rows[ROW_ID][at].as_py())
        except ImageError as error:
            frame, key = self._rows["frame_index"][at], self._episode.source_episode_key
            raise ImageError(
                f"Cannot read {column} in frame {frame} of episode {key}: {error}. Skip the "
                "frame if its `frame_quality` is 2, and otherwise run `robomind verify --decode`."
            ) from error


@dataclass(frozen=True, kw_only=True)
class LoadedEpisode(EpisodeArrays):
    tag: str | None
    """None if it was read from the tables as they are now."""
    robot: Robot = field(repr=False)
    frame_count: int
    """As recorded, whatever was deleted later."""
    split: str
    instruction: str | None
    quality_reason: str | None
    failure_reason: str | None
    steps: list[Step]
    frame_labels: list[Span]
    """The ranges of frames that were labelled with a reason."""
    vectors: dict[str, Array]
    """Every array of the recording, by its column."""
    images: dict[str, Footage]
    depths: dict[str, Footage]
    """These two are by the camera's name, and have only those that the recording has."""


def array_columns(robot: Robot) -> list[str]:
    """What `array_fields` needs."""
    return [ACTION, *robot.state_columns, "quality_status", "timestamp_ns", "frame_index"]


def array_fields(robot: Robot, episode: Episode, rows: pa.Table) -> dict[str, Any]:
    """The fields of EpisodeArrays."""
    clock = rows["timestamp_ns"]
    with np.errstate(over="ignore"):
        state = side_by_side(rows, robot.state_columns).astype(np.float32)
    return {
        "episode_index": episode.episode_index,
        "key": episode.source_episode_key,
        "task": episode.task,
        "success": episode.success,
        "quality_status": episode.quality_status,
        "actions": to_matrix(rows[ACTION]),
        "observations": {"state": state},
        "frame_indices": rows["frame_index"].to_numpy(),
        "timestamps": None if clock.null_count or not len(clock) else clock.to_numpy() / 1e9,
        "frame_quality": rows["quality_status"].to_numpy(),
    }


def load_episode(
    warehouse: str | os.PathLike[str],
    key: str,
    tag: str | None = None,
    database: str = DATABASE,
    *,
    unpublished: bool = False,
    robot: Choice | None = None,
) -> LoadedEpisode:
    """By its key, or the start of that. Flagged frames are included."""
    view = open_view(warehouse, tag, database, unpublished, robot)
    robot, episode, frames = view.robot, view.episode(key), view.tables["frame"]
    columns = list(dict.fromkeys([*array_columns(robot), *robot.vector_columns, ROW_ID]))
    _, rows = next(view.frames_of([episode], columns), (None, None))
    if rows is None:
        raise WarehouseError(
            f"Every frame of {key} is deleted in {view.tag}. Try an earlier --tag."
            if view.tag
            else f"{key} awaits its frames, or all of them are deleted. "
            "Run `robomind ingest` to finish it, or read a version that has it."
        )
    places = rows.select([ROW_ID, "frame_index"])
    first, last = (int(extreme(places[ROW_ID].to_numpy())) for extreme in (np.min, np.max))
    files = (f for f in frames.blob_files() if f.first_row_id <= last and f.stop_row_id > first)
    store = ImageStore(frames.store, files)

    def footage(cameras: Sequence[Camera]) -> dict[str, Footage]:
        own = filter(episode.has, cameras)
        return {camera.name: Footage(camera, robot, store, episode, places) for camera in own}

    return LoadedEpisode(
        **array_fields(robot, episode, rows),
        tag=view.tag,
        robot=robot,
        frame_count=episode.frame_count,
        split=episode.split,
        instruction=episode.instruction,
        quality_reason=episode.value("quality_reason"),
        failure_reason=failure_reason(episode),
        steps=episode.steps,
        frame_labels=episode.frame_labels,
        vectors=to_vectors(rows, robot.vector_columns),
        images=footage(robot.rgb_cameras),
        depths=footage(robot.depth_cameras),
    )
