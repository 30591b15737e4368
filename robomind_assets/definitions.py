"""What Dagster loads."""

from robomind_assets import collector

collector.relax_under_dagster()

from collections.abc import Sequence

import dagster as dg

from robomind_assets.contract.robot import Robot
from robomind_assets.pipeline import jobs
from robomind_assets.pipeline.assets import assets_of
from robomind_assets.pipeline.automation.launching import ingest_new_files, scheduled_version
from robomind_assets.pipeline.automation.watching import register_files
from robomind_assets.pipeline.checks import checks_of
from robomind_assets.pipeline.diagnosis_job import diagnose_version
from robomind_assets.pipeline.export_job import export_version
from robomind_assets.pipeline.robots import configured_robots


def definitions_for(robots: Sequence[Robot]) -> dg.Definitions:
    return dg.Definitions(
        assets=[asset for robot in robots for asset in assets_of(robot)],
        asset_checks=[checks for robot in robots for checks in checks_of(robot)],
        jobs=[jobs.ingest_and_publish, jobs.publish(robots), diagnose_version, export_version],
        schedules=[scheduled_version()],
        sensors=[register_files, ingest_new_files],
        resources=jobs.resources(robots),
        # The steps share one writer lock and one Ray, and a process each would cost seconds.
        executor=dg.in_process_executor,
    )


defs = definitions_for(configured_robots())
