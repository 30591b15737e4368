"""The four tables: names, options, schemas and codes."""

from enum import IntEnum
from functools import cache
from typing import Literal

import pyarrow as pa

from robomind_assets.contract.robot import Robot

Role = Literal["episode", "frame", "stat", "info"]
MEMBERS: tuple[Role, ...] = ("episode", "frame", "stat")
ROLES: tuple[Role, ...] = (*MEMBERS, "info")

ACTION = "action"
ROW_ID = "_ROW_ID"
IDENTITY = ("episode_id", "frame_index", "episode_index", "index")
SPLITS = ("train", "eval", "test", "unassigned")
STD_FLOOR = 0.01
ACT_EPISODE_FILTER = "success = true AND quality_status = 0"

TABLE_OPTIONS = {
    "row-tracking.enabled": "true",
    "data-evolution.enabled": "true",
    "deletion-vectors.enabled": "true",
    "blob-as-descriptor": "false",
    "global-index.search-mode": "full",
}


class Quality(IntEnum):
    VALID = 0
    REVIEW = 1
    INVALID = 2


def quality_name(code: int) -> str:
    return Quality(code).name.lower() if code in list(Quality) else str(code)


def is_blob(field: pa.Field) -> bool:
    return pa.types.is_large_binary(field.type)


def _required(name: str, arrow_type: pa.DataType) -> pa.Field:
    return pa.field(name, arrow_type, nullable=False)


@cache
def schemas(robot: Robot) -> dict[Role, pa.Schema]:
    return {
        "episode": pa.schema(
            [
                _required("episode_index", pa.int64()),
                _required("frame_count", pa.int64()),
                _required("dataset_from_index", pa.int64()),
                _required("dataset_to_index", pa.int64()),
                _required("split", pa.string()),
                ("success", pa.bool_()),
                _required("quality_status", pa.int32()),
                ("instruction", pa.string()),
                ("task_index", pa.int64()),
                ("source_episode_key", pa.string()),
                ("stats", pa.string()),
                ("metadata", pa.string()),
            ]
        ),
        "frame": pa.schema(
            [
                _required("episode_id", pa.string()),
                _required("frame_index", pa.int64()),
                _required("episode_index", pa.int64()),
                _required("index", pa.int64()),
                ("timestamp_ns", pa.int64()),
                _required("quality_status", pa.int32()),
                *(_required(camera.column, pa.large_binary()) for camera in robot.cameras),
                *(_required(v.column, pa.list_(pa.float64(), v.width)) for v in robot.vectors),
                (ACTION, pa.list_(pa.float32(), robot.action_width)),
            ]
        ),
        "stat": pa.schema(
            _required(name, pa.string())
            for name in ("feature", "split", "source_table", "source_tag", "stats")
        ),
        "info": pa.schema(
            [
                _required("group_id", pa.string()),
                _required(
                    "robot",
                    pa.struct([_required("type", pa.string()), ("instance_id", pa.string())]),
                ),
                _required("storage_mode", pa.string()),
                ("fps", pa.float64()),
                _required("total_episodes", pa.int64()),
                _required("total_frames", pa.int64()),
                ("total_tasks", pa.int64()),
                _required("features", pa.string()),
                _required("quality_statuses", pa.map_(pa.int32(), pa.string())),
                _required("tag", pa.string()),
                _required("tables", pa.map_(pa.string(), pa.string())),
                ("metadata", pa.string()),
            ]
        ),
    }
