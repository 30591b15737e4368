"""The jobs, and the resources that they run with."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from robomind_assets.contract.robot import Robot
from robomind_assets.pipeline.executor import FileExecutor
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.partitions import selection
from robomind_assets.pipeline.robots import Robots, asset_key
from robomind_assets.pipeline.settings import Release, Source
from robomind_assets.pipeline.sharing import sharing

ingest_and_publish = dg.define_asset_job(
    "ingest_and_publish",
    dg.AssetSelection.all(),
    description="Ingest the picked files (`new` for all that are pending) and publish a version.",
)


def publish(robots: Sequence[Robot]) -> Any:
    return dg.define_asset_job(
        "publish",
        [asset_key(robot, asset) for robot in robots for asset in ("stat", "info")],
        description="Publish the tables as they are, with their edits. No source file is needed.",
    )


def resources(robots: Sequence[Robot]) -> dict[str, Any]:
    # Only a resource that is configured at launch is one object to everything that depends on it.
    warehouse = PaimonIOManager.configure_at_launch(robots=Robots(robots))
    return {
        "selection": selection,
        "sharing": sharing,
        "source": Source(),
        "warehouse": warehouse,
        "executor": FileExecutor(),
        "release": Release(warehouse=warehouse),
    }


def run_config(**fields_by_resource: dict[str, Any]) -> dict[str, Any]:
    """Fields that are None keep their defaults."""
    return {
        "resources": {
            name: {"config": {field: value for field, value in fields.items() if value is not None}}
            for name, fields in fields_by_resource.items()
        }
    }
