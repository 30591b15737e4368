"""The UI and its automation, with several robots and with one that is not the default."""

import os
import subprocess

import h5py
import numpy as np
import pytest

from robomind_assets.contract.field_maps import built_in, built_in_names
from robomind_assets.curation.labelling import label_episodes
from robomind_assets.definitions import definitions_for
from robomind_assets.errors import SettingError
from robomind_assets.lake.version import open_version
from robomind_assets.pipeline import event_log
from robomind_assets.pipeline.claims import CLAIMS
from robomind_assets.pipeline.partitions import NEW
from robomind_assets.pipeline.robots import configured_robots
from robomind_assets_tests.pipeline.driving import (
    PER_FILE,
    failing_checks,
    green,
    key,
    keys_of,
    launch,
    logged,
    page,
    partitions,
    run,
    schedule_tick,
    tick,
    unsynced,
)
from robomind_assets_tests.support import BIN, TRAIN, V1, ingest, recording

UR, SENSOR = "ur_1rgb", "ingest_new_files"
ASSETS = (*PER_FILE, "stat", "info")
UR_ASSETS = [f"{UR}/{asset}" for asset in ASSETS]
_random = np.random.default_rng(0)


def written(path, camera, **widths):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file[camera] = _random.integers(0, 256, (12, 16, 16, 3), np.uint8)
        for name, width in widths.items():
            file[name] = _random.normal(size=(12, width))
    return path


def ur(tree, name="one", file_name="trajectory.hdf5"):
    path = tree / "h5_ur_1rgb" / TRAIN / name / "data" / file_name
    widths = {"puppet/joint_position": 7, "master/joint_position": 7}
    return written(path, "observations/rgb_images/camera_top", **widths)


def aloha(tree):
    widths = {"observations/qpos": 14, "action": 14}
    return written(tree / "fold/episode_0.hdf5", "observations/images/cam_high", **widths)


def defined(*names):
    return definitions_for(list(map(built_in, names)))


def with_tables(warehouse):
    return {path.name.partition("__")[0] for path in warehouse.glob("robomind.db/*__*")}


def sense(instance, defs):
    return tick(instance, SENSOR, defs=defs)


def test_the_default_robots_names_do_not_depend_on_the_others():
    def names(defs):
        graph, job = defs.resolve_asset_graph(), defs.resolve_job_def("ingest_and_publish")
        return {*graph.get_all_asset_keys(), *graph.asset_check_keys, *job.graph.node_names()}

    both = defined("agilex", UR)
    assert names(defined("agilex")) == names(both) - names(defined(UR))
    assert both.resolve_asset_graph().asset_keys_for_group(UR) == set(map(key, UR_ASSETS))


def test_one_run_serves_every_robot_and_the_sensor_then_rests(instance, tree, warehouse, tmp_path):
    defs = defined("agilex", UR, "aloha", "franka_1rgb")
    ours, theirs = keys_of([recording(tree / TRAIN / "first"), ur(tree)], tree)
    aloha(tree)
    (broken := ur(tree, "broken")).write_bytes(b"x")
    rejected = f"REJECTED {keys_of([broken], tree)[0]}"

    assert launch(instance, sense(instance, defs).run_requests[0], defs=defs).success

    assert with_tables(warehouse) == {"agilex", UR, "aloha"}
    assert partitions(instance) == {ours, theirs, rejected, "fold/episode_0.hdf5"}
    for asset in PER_FILE:
        assert green(instance, asset) == {NEW, ours}
        assert green(instance, f"{UR}/{asset}") == {NEW, theirs}
        assert green(instance, f"aloha/{asset}") == {NEW, "fold/episode_0.hdf5"}
    assert list(event_log.observed_reasons(instance, key(f"{UR}/episode"))) == [rejected]
    assert (page(instance, "info")["version"], page(instance, "aloha/info")) == (V1, None)
    assert page(instance, f"{UR}/info")["version"] == open_version(warehouse, robot=UR).tag
    assert failing_checks(instance) == {}
    assert list(failing_checks(instance, UR)) == ["no_rejected_files"]
    assert unsynced(instance, UR_ASSETS[3:], defs) == []
    assert [page(instance, f"franka_1rgb/{asset}") for asset in ASSETS] == [None] * 5
    checks = [claim.key(built_in("franka_1rgb")) for claim in CLAIMS]
    assert all(one.passed for one, _ in event_log.latest_evaluations(instance, checks).values())

    newest = event_log.newest_event_id(instance)
    tick(instance, defs=defs)
    assert event_log.newest_event_id(instance) == newest
    assert "aloha has no successful train episode" in sense(instance, defs).skip_message

    label_episodes(warehouse, tasks="fold", split="train", outcome="success", robot="aloha")
    assert sense(instance, defs).run_requests
    run(instance, None, job="publish", defs=defs)
    assert page(instance, "aloha/info")["episodes"] == 1

    config = {"robot": UR, "format": "warehouse", "output": str(tmp_path / "out")}
    run(
        instance,
        None,
        config={"ops": {"write_export": {"config": config}}},
        job="export_version",
        defs=defs,
    )
    assert with_tables(tmp_path / "out") == {UR}
    config = {"ops": {"write_report": {"config": {"robot": UR}}}}
    result = run(instance, None, config=config, job="diagnose_version", defs=defs)
    assert any(page(instance, f"{UR}/info")["version"] in line for line in logged(instance, result))


def test_files_of_robots_that_are_not_defined_are_looked_at_once(instance, tree):
    defs = defined(UR)
    recording(tree / TRAIN / "first")
    cursor = tick(instance, defs=defs).cursor
    result = launch(
        instance, sense(instance, defs).run_requests[0], defs=defs, raise_on_error=False
    )
    assert any("add agilex to ROBOMIND_ROBOT" in line for line in logged(instance, result))
    tick(instance, cursor=cursor, defs=defs)
    assert partitions(instance) == set()
    assert "no new file" in sense(instance, defs).skip_message
    assert "nothing to publish" in schedule_tick(instance, defs=defs).skip_message

    own = set(keys_of([ur(tree)], tree))
    launch(instance, schedule_tick(instance, defs=defs).run_requests[0], defs=defs)
    assert (partitions(instance), green(instance, f"{UR}/frame")) == (own, {NEW, *own})
    assert page(instance, f"{UR}/info")["files_of_other_robots"] == {"agilex": 1}
    assert "no new file" in sense(instance, defs).skip_message


def test_one_robot_alone_with_no_files_and_then_with_only_a_rejected_one(instance, tree, warehouse):
    defs = defined("agilex", UR)
    waiting = set(keys_of([recording(tree / TRAIN / "first")], tree))
    run(instance, assets=UR_ASSETS, defs=defs)
    assert (with_tables(warehouse), partitions(instance)) == (set(), waiting)
    assert [page(instance, asset) for asset in UR_ASSETS] == [None] * 5

    ur(tree).write_bytes(b"x")
    run(instance, assets=UR_ASSETS, defs=defs)
    assert with_tables(warehouse) == {UR}
    launch(instance, sense(instance, defs).run_requests[0], defs=defs)
    assert green(instance, "frame") == {NEW, *waiting}
    assert "no new file" in sense(instance, defs).skip_message


def test_the_main_job_command_takes_the_variable(instance, tree, warehouse, tmp_path):
    recording(tree / TRAIN / "first")
    (own,) = keys_of([ur(tree)], tree)
    command = "asset materialize -m robomind_assets.definitions --select * --partition new"
    settings = {"DAGSTER_HOME": instance.root_directory, "ROBOMIND_ROBOT": f"agilex, {UR}"}
    subprocess.run(
        [BIN / "dagster", *command.split()], env=os.environ | settings, cwd=tmp_path, check=True
    )
    assert green(instance, f"{UR}/frame") == {NEW, own}
    assert [page(instance, info)["episodes"] for info in ("info", f"{UR}/info")] == [1, 1]


def test_what_the_variable_means(instance, tree, warehouse, tmp_path, monkeypatch):
    def names(text):
        monkeypatch.setenv("ROBOMIND_ROBOT", text)
        return [robot.name for robot in configured_robots()]

    (path := tmp_path / "lab.toml").write_text(f'extends = "{UR}"\nname = "lab"\nfiles = "*.h5"\n')
    assert names("") == ["agilex"]
    assert names("all") == list(built_in_names())
    assert names(f"aloha,{path}") == ["aloha", "lab"]
    for text, cause in [("lab", "There is no robot 'lab'"), ("no.toml", "cannot be read")]:
        with pytest.raises(SettingError, match=f"ROBOMIND_ROBOT is '{text}'.*{cause}"):
            names(text)

    own = ur(tree, file_name="take.h5")
    ingest(tree, warehouse, ["episode"], robot=path)
    assert names("") == names("lab") == ["lab"]
    tick(instance, defs=definitions_for(configured_robots()))
    assert green(instance, "lab/episode") == {NEW, str(own.relative_to(tree))}
