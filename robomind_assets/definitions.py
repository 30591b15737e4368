"""What Dagster loads."""

from robomind_assets import collector

collector.relax_under_dagster()

import dagster as dg

from robomind_assets.pipeline import automation, jobs
from robomind_assets.pipeline.assets import ASSETS
from robomind_assets.pipeline.checks import CHECKS
from robomind_assets.pipeline.diagnosis_job import diagnose_version

defs = dg.Definitions(
    assets=ASSETS,
    asset_checks=CHECKS,
    jobs=[jobs.ingest_and_publish, diagnose_version],
    schedules=[automation.scheduled_version()],
    sensors=[automation.register_files, automation.ingest_new_files],
    resources=jobs.resources(),
    # The steps share one writer lock and one Ray, and a process each would cost seconds.
    executor=dg.in_process_executor,
)
