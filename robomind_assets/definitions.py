"""What Dagster loads."""

import dagster as dg

from robomind_assets.pipeline import automation, jobs
from robomind_assets.pipeline.assets import ASSETS
from robomind_assets.pipeline.checks import CHECKS

defs = dg.Definitions(
    assets=ASSETS,
    asset_checks=CHECKS,
    jobs=[jobs.ingest_and_publish],
    schedules=[automation.scheduled_version()],
    sensors=[automation.register_files, automation.ingest_new_files],
    resources=jobs.resources(),
    # The steps share one writer lock and one Ray, and a process each would cost seconds.
    executor=dg.in_process_executor,
)
