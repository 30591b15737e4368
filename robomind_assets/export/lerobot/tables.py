"""The Parquet files of frames, and the statistics that are gathered on the way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.vectors import Array, from_matrix, side_by_side, to_matrix
from robomind_assets.export.lerobot import statistics
from robomind_assets.export.lerobot.clips import Clip
from robomind_assets.export.lerobot.layouts import ACTION, STATE, Written
from robomind_assets.export.lerobot.statistics import Spool, Statistics
from robomind_assets.files import drafting

_COUNTERS = ("frame_index", "episode_index", "index", "task_index")


def row_features(robot: Robot) -> dict[str, Any]:
    joints = {STATE: robot.state_names, ACTION: robot.action_names}
    scalars = {"timestamp": "float32"} | dict.fromkeys(_COUNTERS, "int64")
    return {
        key: {"dtype": "float32", "shape": [len(names)], "names": names}
        for key, names in joints.items()
    } | {key: {"dtype": dtype, "shape": [1], "names": None} for key, dtype in scalars.items()}


class FrameTables(ExitStack):
    def __init__(self, work: Path, robot: Robot, fps: int, tasks: Sequence[str], frames: int):
        super().__init__()
        self._robot, self._fps = robot, fps
        self._task_indices = {task: index for index, task in enumerate(tasks)}
        self._spools = {key: self.enter_context(Spool(work, frames)) for key in row_features(robot)}
        self._histograms: dict[str, Array] = defaultdict(lambda: np.zeros(3 * 256, np.int64))
        self._packs = self._episodes = self._rows = 0

    def write_pack(
        self,
        path: Path,
        clips: Iterator[tuple[Clip, pa.Table]],
        histograms: Mapping[str, Array],
        by_step: bool,
    ) -> Iterator[Written]:
        """`histograms` has a row for each clip, by camera."""
        first_of_pack, tables = self._rows, []
        for at, (clip, rows) in enumerate(clips):
            tasks = clip.tasks(by_step)
            columns = self._columns(rows, tasks)
            own = {key: statistics.of_values(values) for key, values in columns.items()}
            for key, values in columns.items():
                self._spools[key].add(values)
            for key, counts in histograms.items():
                own[key] = statistics.of_pixels(counts[at], len(rows))
                self._histograms[key] += counts[at]
            tables.append(pa.table({key: _column(key, values) for key, values in columns.items()}))
            place = self._episodes, self._packs, self._rows, self._rows - first_of_pack
            yield Written(*place, len(rows), list(dict.fromkeys(tasks)), own)
            self._episodes += 1
            self._rows += len(rows)
        with drafting(path) as draft:
            pq.write_table(pa.concat_tables(tables), draft, use_dictionary=False)
        self._packs += 1

    def _columns(self, rows: pa.Table, tasks: Sequence[str]) -> dict[str, Array]:
        """Each as (frames, width)."""
        steps = np.arange(len(rows))[:, None]
        return {
            STATE: side_by_side(rows, self._robot.state_columns).astype(np.float32),
            ACTION: to_matrix(rows[ACTION]),
            "timestamp": (steps / self._fps).astype(np.float32),
            "frame_index": steps,
            "episode_index": np.full_like(steps, self._episodes),
            "index": self._rows + steps,
            "task_index": np.array([self._task_indices[task] for task in tasks])[:, None],
        }

    def statistics(self) -> dict[str, Statistics]:
        return {key: spool.statistics() for key, spool in self._spools.items()} | {
            key: statistics.of_pixels(counts, self._rows)
            for key, counts in self._histograms.items()
        }


def _column(key: str, values: Array) -> pa.Array:
    return from_matrix(values) if key in (STATE, ACTION) else pa.array(values[:, 0])
