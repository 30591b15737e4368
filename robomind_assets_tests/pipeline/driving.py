"""Running our jobs and sensors on an instance, and reading what its pages would show."""

import subprocess
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from robomind_assets.contract.field_maps import DEFAULT, built_in
from robomind_assets.definitions import defs
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.session import open_writer
from robomind_assets.pipeline.claims import CLAIMS
from robomind_assets.pipeline.partitions import NAME, NEW
from robomind_assets_tests.support import BIN

PER_FILE = ("episode", "frame", "canonical_action")
key = dg.AssetKey.from_user_string


def run(
    instance,
    first=NEW,
    last=None,
    assets=None,
    config=None,
    job="ingest_and_publish",
    defs=defs,
    **options,
):
    span = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    return defs.resolve_job_def(job).execute_in_process(
        config,
        instance,
        asset_selection=assets and list(map(key, assets)),
        **({"tags": span} if last else {"partition_key": first}),
        **options,
    )


def launch(instance, request, **options):
    return run(instance, config=request.run_config, tags=request.tags, **options)


def tick(instance, sensor="register_files", cursor=None, defs=defs):
    with dg.build_sensor_context(
        instance, cursor, definitions=defs, resources=defs.resources
    ) as context:
        return defs.resolve_sensor_def(sensor).evaluate_tick(context)


def schedule_tick(instance, schedule=None, defs=defs):
    at, repository = datetime(2027, 3, 4, tzinfo=timezone.utc), defs.get_repository_def()
    with dg.build_schedule_context(instance, at, defs.resources, repository) as context:
        return (schedule or defs.resolve_schedule_def("scheduled_version")).evaluate_tick(context)


def keys_of(files, tree):
    return [str(path.parent.parent.relative_to(tree)) for path in files]


def partitions(instance):
    return set(instance.get_dynamic_partitions(NAME)) - {NEW}


def green(instance, asset):
    """From the status cache, which is what the UI draws."""
    with dg.partition_loading_context(dynamic_partitions_store=instance):
        keys = instance.get_dynamic_partitions(NAME)
        definition = dg.DynamicPartitionsDefinition(name=NAME)
        statuses = instance.get_status_by_partition(key(asset), keys, definition) or {}
    return {one for one, status in statuses.items() if status and status.value == "MATERIALIZED"}


def page(instance, asset):
    event = instance.get_latest_materialization_event(key(asset))
    return event and {name: v.value for name, v in event.asset_materialization.metadata.items()}


def failing_checks(instance, robot=DEFAULT):
    """Name -> offenders. Every check has to be newer than its asset, or the UI would blank it."""
    failing, storage = {}, instance.event_log_storage
    for claim in CLAIMS:
        check = claim.key(built_in(robot))
        if latest := instance.get_latest_materialization_event(check.asset_key):
            execution = storage.get_latest_asset_check_execution_by_key([check])[check]
            assert execution.event.timestamp > latest.timestamp, claim.name
            if not execution.evaluation.passed:
                failing[claim.name] = execution.evaluation.metadata["offenders"].value
    return failing


def unsynced(instance, assets=("stat", "info"), defs=defs):
    graph = defs.resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    return [c.reason for a in assets for c in resolver.get_stale_causes(key(a))]


def logged(instance, result):
    return [
        entry.user_message for entry in instance.all_logs(result.run_id) if not entry.dagster_event
    ]


@contextmanager
def waiting_runs(warehouse, environment):
    """Two runs that wait for the writer lock, and get `kill -9` at the end."""
    command = "asset materialize -m robomind_assets.definitions --select * --partition new"
    with open_writer(TableGroup(warehouse), "a colleague", print), ExitStack() as stack:
        for _ in range(2):
            options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(
                subprocess.Popen([BIN / "dagster", *command.split()], **options)
            )
            stack.callback(process.kill)
            assert any("Waiting for a colleague" in line for line in process.stderr)
        yield
