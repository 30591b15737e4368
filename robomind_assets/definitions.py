"""What Dagster loads."""

from robomind_assets import collector

collector.relax_under_dagster()

import dagster as dg

from robomind_assets.contract.field_maps import DEFAULT, built_in
from robomind_assets.pipeline import jobs
from robomind_assets.pipeline.assets import assets_of
from robomind_assets.pipeline.automation.launching import ingest_new_files, scheduled_version
from robomind_assets.pipeline.automation.watching import register_files
from robomind_assets.pipeline.checks import CHECKS
from robomind_assets.pipeline.diagnosis_job import diagnose_version
from robomind_assets.pipeline.export_job import export_version

defs = dg.Definitions(
    assets=assets_of(built_in(DEFAULT)),
    asset_checks=CHECKS,
    jobs=[jobs.ingest_and_publish, jobs.publish, diagnose_version, export_version],
    schedules=[scheduled_version()],
    sensors=[register_files, ingest_new_files],
    resources=jobs.resources([built_in(DEFAULT)]),
    # The steps share one writer lock and one Ray, and a process each would cost seconds.
    executor=dg.in_process_executor,
)
