"""The sensor and the schedule can be left alone."""

import os
import time

import dagster as dg
import pytest

from robomind_assets.lake.version import open_version
from robomind_assets.pipeline.automation.launching import scheduled_version
from robomind_assets.pipeline.partitions import NAME
from robomind_assets_tests.packing import packed, write_parts
from robomind_assets_tests.pipeline.driving import launch, logged, schedule_tick, tick, waiting_runs
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    V2,
    ingest,
    interrupting,
    key_of,
    label,
    recording,
    small_tree,
    stock_rows,
    stock_table,
)

SENSOR = "ingest_new_files"
TICK_TAG = "scheduled-2027-03-04T00-00Z"


def request(instance):
    result = tick(instance, SENSOR)
    assert result.run_requests, result.skip_message
    return result.run_requests[0]


def reason(instance):
    return tick(instance, SENSOR).skip_message


def test_settling_goes_by_when_a_file_changed_here(instance, tree, files, warehouse, monkeypatch):
    monkeypatch.setenv("ROBOMIND_SETTLE_SECONDS", "60")
    (sheet := tree / "i.csv").write_text("task,instruction\n1_appleblueplate,lift\n")
    monkeypatch.setenv("ROBOMIND_INSTRUCTIONS", str(sheet))
    files[0].write_bytes(b"x")
    for path in files:
        os.utime(path, (0, 0))  # As `tar` does.
    assert reason(instance) == "5 files are still changing."
    assert "5 files are still changing" in schedule_tick(instance).skip_message

    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 61)
    launch(instance, request(instance))
    assert [row["instruction"] for row in stock_rows(warehouse, "episode", V1)] == [
        "lift",
        "lift",
        None,
        None,
    ]
    idle = tick(instance, SENSOR)
    assert "no new file" in idle.skip_message
    recording(tree / TRAIN / "later")
    assert tick(instance, SENSOR, idle.cursor).run_requests


def test_a_retried_tick_finishes_a_partial_tag_and_then_does_nothing(
    instance, tree, files, warehouse
):
    ingest(tree, warehouse)
    (asked,) = schedule_tick(instance).run_requests
    stock_table(warehouse, "episode").raw_table.create_tag(TICK_TAG)
    launch(instance, asked)
    recording(tree / TRAIN / "waiting")
    result = launch(instance, asked)
    assert sorted(stock_table(warehouse, "info").raw_table.list_tags()) == [V1, f"{TICK_TAG}.2"]
    assert len(stock_rows(warehouse, "episode")) == 5
    assert any("does nothing" in line for line in logged(instance, result))


@pytest.mark.parametrize("commits", range(5))
def test_the_sensor_finishes_what_a_run_left(instance, tree, files, warehouse, commits):
    with (
        interrupting(after=commits, is_made=True),
        pytest.raises(KeyboardInterrupt),
    ):
        launch(instance, request(instance))
    launch(instance, request(instance))
    assert open_version(warehouse).info["total_episodes"] == 5
    assert "up to date" in reason(instance)


def test_it_leaves_a_persons_edits_for_them_to_publish(instance, tree, files, warehouse):
    ingest(tree, warehouse)
    label(warehouse, key_of(files[0]), "--status", "review")
    assert "Edits wait for you" in reason(instance)


def test_a_run_that_keeps_failing_is_tried_ever_more_rarely(instance, tree, monkeypatch):
    recording(tree / TRAIN / "first")
    monkeypatch.setenv("ROBOMIND_INSTRUCTIONS", str(sheet := tree / "not there yet.csv"))
    results = []
    while (result := tick(instance, SENSOR)).run_requests:
        results.append(launch(instance, result.run_requests[0], raise_on_error=False))
        assert len(results) < 5
    assert f"{results[-1].run_id}. The next starts in 2 minutes" in result.skip_message
    sheet.write_text("task,instruction\ntask,lift\n")
    recording(tree / TRAIN / "second")
    assert launch(instance, request(instance)).success


def test_it_waits_for_something_to_train_on(instance, tree):
    recording(tree / "task/success_episodes/val/no train yet")
    assert not launch(instance, request(instance), raise_on_error=False).success
    assert "agilex has no successful train episode" in reason(instance)
    recording(tree / TRAIN / "train")
    assert launch(instance, request(instance)).success


def test_a_tag_in_the_environment_names_only_the_first_version(
    instance, tree, files, warehouse, monkeypatch
):
    monkeypatch.setenv("ROBOMIND_STATISTICS_VERSION", "first")
    for expected in ("first", V1, V2):
        recording(tree / TRAIN / expected)
        launch(instance, request(instance))
        assert open_version(warehouse).tag == expected


def test_a_bad_variable_is_named(instance, files, monkeypatch):
    monkeypatch.setenv("ROBOMIND_SETTLE_SECONDS", "2m")
    with pytest.raises(dg.Failure, match="ROBOMIND_SETTLE_SECONDS is '2m'"):
        tick(instance, SENSOR)
    monkeypatch.setenv("ROBOMIND_SCHEDULE", "nightly")
    schedule = scheduled_version()
    assert schedule.description.startswith("ROBOMIND_SCHEDULE is 'nightly'")
    with pytest.raises(dg.DagsterError) as raised:
        schedule_tick(instance, schedule)
    assert str(raised.value.__cause__) == schedule.description


def test_killed_runs_are_marked_failed_and_living_ones_are_not(instance, files, warehouse):
    def statuses():
        tick(instance)
        return [one.status.value for one in instance.get_runs()]

    with waiting_runs(warehouse, os.environ | {"DAGSTER_HOME": instance.root_directory}):
        assert statuses() == ["STARTED", "STARTED"]
    assert statuses() == ["FAILURE", "FAILURE"]


def test_an_archive_is_left_alone_until_its_last_part_is_there(
    instance, tree, warehouse, tmp_path, monkeypatch
):
    files = small_tree(root := tmp_path / "unpacked")
    parts = write_parts(packed(files, root), tree / "a.tar.gz")
    late = {part: part.read_bytes() for part in parts[2:]}
    for part in late:
        part.unlink()
    monkeypatch.setenv("ROBOMIND_SETTLE_SECONDS", "60")
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 600)
    for part in reversed(late):
        assert reason(instance) == "1 files are still changing."
        tick(instance, "register_files")
        assert instance.get_dynamic_partitions(NAME) == ["new", "a.tar.gz"]
        part.write_bytes(late[part])

    launch(instance, request(instance))

    members = {f"a.tar.gz/{path.parent.parent.relative_to(root)}" for path in files}
    assert set(instance.get_dynamic_partitions(NAME)) == {"new", *members}
    assert instance.get_materialized_partitions(dg.AssetKey("frame")) == {"new", *members}
    assert "no new file" in reason(instance)
