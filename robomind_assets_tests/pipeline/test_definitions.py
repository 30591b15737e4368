"""The assets as Dagster's own interfaces run them."""

import json
import os
import subprocess
from pathlib import Path

import dagster as dg

from robomind_assets.definitions import defs
from robomind_assets.pipeline import jobs
from robomind_assets.pipeline.event_log import report_all
from robomind_assets_tests.pipeline.driving import PER_FILE, failing_checks, keys_of, logged, run
from robomind_assets_tests.support import (
    BIN,
    TRAIN,
    V1,
    V2,
    contents,
    copy_recording,
    ingest,
    put_value,
    stock_rows,
    stock_table,
    stock_update,
)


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
        "no_episode_awaits_frames": False,
        "no_rejected_files": False,
        "no_flagged_episodes": False,
    }
    assert [job.name for job in defs.jobs] == [
        "ingest_and_publish",
        "publish",
        "diagnose_version",
        "export_version",
    ]
    assert all(one.description for one in (*defs.jobs, *defs.schedules, *defs.sensors))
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


def test_partitions_and_assets_run_alone_and_again(instance, tree, files, warehouse, shared):
    keys = keys_of(files, tree)
    copy_recording(files[0], tree / "z" / TRAIN / "copy")
    for key in (keys[0], f"{keys[0]}/data/trajectory.hdf5"):
        run(instance, key, assets=PER_FILE)
    assert len(stock_rows(warehouse, "episode")) == 1
    run(instance, keys[1], f"z/{TRAIN}/copy", assets=["episode"])
    run(instance, keys[1], f"z/{TRAIN}/copy")
    assert contents(warehouse, V1)[1:] == contents(shared / "warehouse")[1:]


def test_a_run_with_no_partition_takes_every_new_file(instance, files, warehouse):
    run(instance, None)
    assert len(stock_rows(warehouse, "episode", V1)) == 5


def test_republishing_is_one_launch_with_no_partition(instance, published):
    stock_update(published, "frame", 0, action_joint_position_left=[1.0] * 7)
    run(instance, None, job="publish")
    assert stock_rows(published, "frame", V2)[0]["action"][:7] == [1.0] * 7


def test_a_failed_check_blocks_publication(instance, tree, files, warehouse):
    run(instance)
    stock_update(warehouse, "frame", 1, frame_index=0)
    result = run(instance, raise_on_error=False)
    assert len(failing_checks(instance)["identities_are_unique"]) == 1
    assert "stat" not in {event.step_key for event in result.get_step_success_events()}
    assert stock_table(warehouse, "info").raw_table.list_tags() == [V1]


def test_launchpad_fields_override_the_environment(instance, shared, tmp_path):
    config = jobs.run_config(
        source={"input": str(shared / "input")},
        warehouse={"path": str(tmp_path / "elsewhere")},
        release={"statistics_version": "typed"},
    )
    run(instance, config=config)
    assert stock_rows(tmp_path / "elsewhere", "info")[0]["tag"] == "typed"


def test_the_diagnosis_report_can_be_found_from_its_run(instance, published):
    result = run(instance, None, job="diagnose_version")
    address = instance.get_run_by_id(result.run_id).tags["report"]
    assert V1 in Path(address.removeprefix("file://")).read_text()
    assert f"The report on {V1} is at {address}" in logged(instance, result)


def test_the_diagnosis_shows_what_a_task_shares(instance, tree, files, warehouse):
    for path in files:
        put_value(path, "puppet/joint_position_left", (slice(None), 4), 0.5)
        put_value(path, "master/joint_position_left", (slice(None), 4), 0.5)
    ingest(tree, warehouse)
    (event,) = (
        e for e in run(instance, None, job="diagnose_version").all_events if e.is_successful_output
    )
    assert "no movement" in event.step_output_data.metadata["shared"].value


def test_batched_events_are_what_dagster_would_have_stored(instance):
    events = [dg.AssetMaterialization("a", partition=str(n), metadata={"n": n}) for n in range(3)]
    report_all(instance, events)
    for event in events:
        instance.report_runless_asset_event(event)
    records = instance.fetch_materializations(dg.AssetKey("a"), 9, ascending=True).records
    stored = [json.loads(dg.serialize_value(r.event_log_entry)) | {"timestamp": 0} for r in records]
    assert stored[:3] == stored[3:]
