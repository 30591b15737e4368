"""The assets as Dagster's own interfaces run them."""

import json
import os
import subprocess
from datetime import datetime, timezone

import dagster as dg
import pytest

from robomind_assets.definitions import defs
from robomind_assets.errors import PublicationError, SettingError
from robomind_assets.pipeline import automation, jobs
from robomind_assets.pipeline.event_log import report_materializations
from robomind_assets.pipeline.partitions import NAME, NEW, partition_key
from robomind_assets_tests.support import (
    BIN,
    TRAIN,
    V1,
    contents,
    copy_recording,
    ingest,
    recording,
    stock_rows,
    stock_table,
    stock_update,
)

PER_FILE = ("episode", "frame", "canonical_action")


@pytest.fixture
def instance(tmp_path, tree, warehouse, monkeypatch):
    settings = {"INPUT": tree, "WAREHOUSE": warehouse, "EXECUTOR": "local", "SETTLE_SECONDS": 3600}
    for name, value in settings.items():
        monkeypatch.setenv(f"ROBOMIND_{name}", str(value))
    (home := tmp_path / "home").mkdir()
    with dg.instance_for_test(temp_dir=str(home)) as opened:
        yield opened


def run(instance, first=NEW, last=None, assets=None, config=None, **options):
    span = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    return defs.resolve_job_def("ingest_and_publish").execute_in_process(
        config,
        instance,
        asset_selection=assets and [dg.AssetKey(name) for name in assets],
        **({"tags": span} if last else {"partition_key": first}),
        **options,
    )


def keys_of(files, tree):
    return [str(path.relative_to(tree)) for path in files]


def marked(instance, asset):
    return instance.get_materialized_partitions(dg.AssetKey(asset)) - {NEW}


def metadata(instance, asset, partition=None):
    only = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=partition and [partition])
    found = instance.fetch_materializations(only, 1).records[0].asset_materialization
    return {name: entry.value for name, entry in found.metadata.items()}


def checks(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}


def tick(instance, sensor, cursor=None):
    with dg.build_sensor_context(
        instance, cursor, definitions=defs, resources=defs.resources
    ) as context:
        result = sensor.evaluate_tick(context)
    for request in result.dynamic_partitions_requests:
        instance.add_dynamic_partitions(NAME, request.partition_keys)
    return result


def test_the_graph():
    graph = defs.resolve_asset_graph()
    parents = {n.key.path[0]: sorted(k.path[0] for k in n.parent_keys) for n in graph.asset_nodes}
    assert parents == {
        "episode": [],
        "frame": ["episode"],
        "canonical_action": ["frame"],
        "stat": ["canonical_action", "episode"],
        "info": ["canonical_action", "episode", "stat"],
    }
    assert {n.key.path[0] for n in graph.asset_nodes if n.is_partitioned} == set(PER_FILE)
    assert all(
        n.description and n.metadata["dagster/column_schema"].columns for n in graph.asset_nodes
    )
    assert {key.name: graph.get_check_spec(key).blocking for key in graph.asset_check_keys} == {
        "frame_ranges_are_contiguous": True,
        "identities_are_unique": True,
        "frame_counts_match": True,
        "codes_are_known": True,
        "action_is_complete": True,
        "statistics_are_current": True,
        "no_rejected_files": False,
        "no_flagged_episodes": False,
    }
    assert [job.name for job in defs.jobs] == ["ingest_and_publish", "diagnose_version"]
    assert {one.name: one.default_status.value for one in (*defs.schedules, *defs.sensors)} == {
        "scheduled_version": "STOPPED",
        "register_files": "RUNNING",
        "ingest_new_files": "STOPPED",
    }


def test_the_main_job_command_publishes_from_an_empty_home(tree, files, warehouse, tmp_path):
    (home := tmp_path / "home").mkdir()
    settings = {"DAGSTER_HOME": home, "ROBOMIND_INPUT": tree, "ROBOMIND_WAREHOUSE": warehouse}
    command = "asset materialize -m robomind_assets.definitions --select * --partition new"
    environment = os.environ | settings | {"ROBOMIND_STATISTICS_VERSION": "act-1"}
    subprocess.run([BIN / "dagster", *command.split()], env=environment, cwd=tmp_path, check=True)
    assert len(stock_rows(warehouse, "episode", "act-1")) == 5


def test_new_fills_the_partition_bar_and_the_cards(instance, tree, files, warehouse):
    bad = copy_recording(files[0], tree / TRAIN / "[bad](x)|...")
    bad.write_bytes(b"x")
    recording(tree / TRAIN / "small", size=(8, 8))
    result = run(instance)

    bad_key = partition_key(str(bad.relative_to(tree)))
    assert not any(unsafe in bad_key for unsafe in ("...", "|", "["))
    expected = {*keys_of(files, tree), bad_key, f"{TRAIN}/small/data/trajectory.hdf5"}
    assert [marked(instance, asset) for asset in PER_FILE] == [expected] * 3
    assert set(instance.get_dynamic_partitions(NAME)) == expected | {NEW}
    assert metadata(instance, "frame", bad_key)["status"] == "rejected"
    assert metadata(instance, "episode", NEW)["dagster/row_count"] == 6
    assert metadata(instance, "canonical_action")["snapshot_id"] == 2
    assert r"\[bad\]\(x\)\|" in metadata(instance, "info")["card"]
    failed = {name: c.severity.value for name, c in checks(result).items() if not c.passed}
    assert failed == {"no_rejected_files": "WARN", "no_flagged_episodes": "WARN"}
    assert len(checks(result)) == 8

    stock_update(warehouse, "episode", 0, quality_status=2)
    run(instance)
    assert metadata(instance, "stat")["largest_mean_shift"] > 0
    assert "mean moved" in metadata(instance, "stat")["joints"]


def test_partitions_and_assets_run_alone_and_again(instance, tree, files, warehouse, shared):
    keys = keys_of(files, tree)
    copy_recording(files[0], tree / "z" / TRAIN / "copy")
    keys.append(f"z/{TRAIN}/copy/data/trajectory.hdf5")
    for _ in range(2):
        run(instance, keys[0], assets=PER_FILE)
    assert len(stock_rows(warehouse, "episode")) == 1

    run(instance, keys[1], keys[-1], assets=["episode"])
    assert metadata(instance, "episode", keys[-1])["status"] == "duplicate"
    with pytest.raises(PublicationError, match="frame_counts_match"):
        run(instance, keys[1])
    run(instance, keys[1], keys[-1])
    assert contents(warehouse, V1)[1:] == contents(shared / "warehouse")[1:]
    with pytest.raises(SettingError, match="There is no file typo/trajectory"):
        run(instance, "typo/trajectory.hdf5")


def test_a_failed_check_blocks_publication(instance, tree, files, warehouse):
    run(instance)
    stock_update(warehouse, "frame", 1, frame_index=0)
    result = run(instance, raise_on_error=False)
    assert checks(result)["identities_are_unique"].metadata["count"].value == 1
    assert "stat" not in {event.step_key for event in result.get_step_success_events()}
    assert stock_table(warehouse, "info").raw_table.list_tags() == [V1]


def test_the_bar_catches_up_with_the_command_line(instance, tree, files, warehouse):
    keys, whole = keys_of(files, tree), files[0].read_bytes()
    files[0].write_bytes(b"x")
    tick(instance, automation.register_files)
    assert instance.get_dynamic_partitions(NAME) == [NEW, *keys]
    assert not warehouse.exists()

    ingest(tree, warehouse, ["episode", "frame"])
    cursor = tick(instance, automation.register_files).cursor
    assert [marked(instance, asset) for asset in PER_FILE] == [set(keys), set(keys), {keys[0]}]
    assert metadata(instance, "frame", keys[0])["status"] == "rejected"

    files[0].write_bytes(whole)
    ingest(tree, warehouse)
    cursor = tick(instance, automation.register_files, cursor).cursor
    assert marked(instance, "canonical_action") == set(keys)
    assert metadata(instance, "frame", keys[0])["status"] == "ingested"
    newest = instance.get_latest_materialization_event(dg.AssetKey("frame"))
    tick(instance, automation.register_files, cursor)
    assert instance.get_latest_materialization_event(dg.AssetKey("frame")) == newest


def test_the_sensor_waits_for_quiet_and_forgets_a_rejected_file(
    instance, tree, files, warehouse, monkeypatch
):
    (sheet := tree / "i.csv").write_text("task,instruction\n1_appleblueplate,lift\n")
    monkeypatch.setenv("ROBOMIND_INSTRUCTIONS", str(sheet))
    instance.add_dynamic_partitions(NAME, [NEW])
    files[0].write_bytes(b"x")
    for path in files:
        assert "still changing" in tick(instance, automation.ingest_new_files).skip_message
        os.utime(path, (0, 0))
    (request,) = tick(instance, automation.ingest_new_files).run_requests
    recording(tree / TRAIN / "being written")
    run(instance, request.partition_key, config=request.run_config)
    instructions = [row["instruction"] for row in stock_rows(warehouse, "episode", V1)]
    assert instructions == ["lift", "lift", None, None]
    assert "1 files" in tick(instance, automation.ingest_new_files).skip_message


def test_a_retried_tick_does_not_fail_on_its_own_tag(instance, tree, files, warehouse):
    ingest(tree, warehouse)
    instance.add_dynamic_partitions(NAME, [NEW])
    at = datetime(2027, 3, 4, tzinfo=timezone.utc)
    with dg.build_schedule_context(
        instance, at, repository_def=defs.get_repository_def()
    ) as context:
        (request,) = (
            defs.resolve_schedule_def("scheduled_version").evaluate_tick(context).run_requests
        )
    stock_table(warehouse, "episode").raw_table.create_tag("scheduled-2027-03-04T00-00Z")
    for _ in range(2):
        run(instance, config=request.run_config)
    tags = stock_table(warehouse, "info").raw_table.list_tags()
    assert sorted(tags) == [V1, "scheduled-2027-03-04T00-00Z.2"]


def test_launchpad_fields_override_the_environment(instance, shared, tmp_path):
    config = jobs.run_config(
        source={"input": str(shared / "input")},
        warehouse={"path": str(tmp_path / "elsewhere")},
        release={"statistics_version": "typed"},
    )
    run(instance, config=config)
    assert stock_rows(tmp_path / "elsewhere", "info")[0]["tag"] == "typed"


def test_the_diagnosis_job_writes_a_report(instance, published, tmp_path):
    config = {"ops": {"write_report": {"config": {"report": str(tmp_path / "r.html")}}}}
    defs.resolve_job_def("diagnose_version").execute_in_process(config, instance)
    assert V1 in (tmp_path / "r.html").read_text()


def test_batched_events_are_what_dagster_would_have_stored(instance):
    events = [dg.AssetMaterialization("a", partition=str(n), metadata={"n": n}) for n in range(3)]
    report_materializations(instance, events)
    for event in events:
        instance.report_runless_asset_event(event)
    records = instance.fetch_materializations(dg.AssetKey("a"), 9, ascending=True).records
    stored = [json.loads(dg.serialize_value(r.event_log_entry)) | {"timestamp": 0} for r in records]
    assert stored[:3] == stored[3:]
