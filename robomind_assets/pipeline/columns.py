"""Each asset's columns and their lineage, as the UI shows them."""

from typing import Any

import dagster as dg
import pyarrow as pa

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ACTION, Role, schemas
from robomind_assets.lake.storage.paimon import column_types
from robomind_assets.pipeline.robots import asset_key

TABLE_OF_ASSET: dict[str, Role] = {
    "episode": "episode",
    "frame": "frame",
    "canonical_action": "frame",
    "stat": "stat",
    "info": "info",
}

PARENTS = {
    "episode": (),
    "frame": ("episode",),
    "canonical_action": ("frame",),
    "stat": ("episode", "canonical_action"),
    "info": ("episode", "canonical_action", "stat"),
}


def _lineage(robot: Robot) -> dict[str, dict[str, dict[str, tuple[str, ...]]]]:
    return {
        "episode": {},
        "frame": {
            "episode_id": {"episode": ("source_episode_key",)},
            "episode_index": {"episode": ("episode_index",)},
            "index": {"episode": ("dataset_from_index",)},
        },
        "canonical_action": {ACTION: {"frame": robot.action_columns}},
        "stat": {
            "stats": {
                "episode": ("source_episode_key", "split", "success", "quality_status"),
                "frame": ("quality_status", *robot.state_columns),
                "canonical_action": (ACTION,),
            }
        },
        "info": {
            "total_episodes": {"episode": ("episode_index",)},
            "total_frames": {"episode": ("frame_count",)},
            "tag": {"stat": ("source_tag",)},
        },
    }


def table_schema(robot: Robot, asset: str, schema: pa.Schema) -> dg.TableSchema:
    datasets = robot.datasets
    return dg.TableSchema(
        [
            dg.TableColumn(
                name,
                paimon_type.removesuffix(" NOT NULL"),
                f"From `{datasets[name]}`." if name in datasets else None,
                dg.TableColumnConstraints(nullable=schema.field(name).nullable),
            )
            for name, paimon_type in column_types(schema).items()
            if (name == ACTION) == (asset == "canonical_action")
        ]
    )


def column_metadata(robot: Robot, asset: str) -> dict[str, Any]:
    lineage = {
        column: [
            dg.TableColumnDep(asset_key(robot, parent), name)
            for parent, names in used.items()
            for name in names
        ]
        for column, used in _lineage(robot)[asset].items()
    }
    return {
        "dagster/column_schema": table_schema(robot, asset, schemas(robot)[TABLE_OF_ASSET[asset]]),
        "dagster/column_lineage": dg.TableColumnLineage(lineage),
    }
