"""Within a tick, every page shows the configured warehouse as it is."""

import shutil

import pytest
from pypaimon.benchmark.act import robomind_agilex as reference

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.session import open_writer
from robomind_assets.pipeline import event_log, jobs
from robomind_assets.pipeline.partitions import NEW
from robomind_assets_tests.pipeline.driving import (
    PER_FILE,
    failing_checks,
    green,
    key,
    keys_of,
    logged,
    page,
    partitions,
    run,
    tick,
    unsynced,
)
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    V2,
    copy_recording,
    ingest,
    key_of,
    label,
    move,
    recording,
    stock_delete,
)

ASSETS = (*PER_FILE, "stat", "info")


def bar(instance):
    return [green(instance, asset) for asset in PER_FILE]


def test_a_run_fills_the_bar_and_the_cards(instance, tree, files, warehouse):
    recording(tree / TRAIN / "[bad](x)|...").write_bytes(b"x")
    copy_recording(files[0], tree / "z" / TRAIN / "copy")
    small = recording(tree / TRAIN / "small", size=(8, 8))
    run(instance)

    ingested = set(keys_of([*files, small], tree))
    rejected = f"REJECTED {TRAIN}/%5Bbad%5D(x)%7C..."
    assert bar(instance) == [ingested | {NEW}] * 3
    assert partitions(instance) == ingested | {
        rejected.replace("...", "%2E.."),
        f"DUPLICATE z/{TRAIN}/copy",
    }
    assert any(
        "not a whole HDF5" in why
        for why in event_log.observed_reasons(instance, key("episode")).values()
    )
    assert {(page(instance, a)["warehouse"], page(instance, a)["version"]) for a in ASSETS} == {
        (str(warehouse), V1)
    }
    assert page(instance, "episode")["dagster/row_count"] == 6
    assert r"\[bad\]\(x\)\|" in page(instance, "info")["card"]
    warnings = failing_checks(instance)
    assert {name: len(listed) for name, listed in warnings.items()} == {
        "no_rejected_files": 2,
        "no_flagged_episodes": 1,
    }

    assert unsynced(instance) == []

    newest = event_log.newest_event_id(instance)
    tick(instance)
    assert (event_log.newest_event_id(instance), failing_checks(instance)) == (newest, warnings)


def test_it_follows_the_command_line_both_ways(instance, tree, files, warehouse):
    keys, whole = keys_of(files, tree), files[0].read_bytes()
    files[0].write_bytes(b"x")
    cursor = tick(instance).cursor
    assert (partitions(instance), bar(instance), warehouse.exists()) == (
        set(keys),
        [set()] * 3,
        False,
    )

    ingest(tree, warehouse, ["episode", "frame"])
    cursor = tick(instance, cursor=cursor).cursor
    assert bar(instance) == [{NEW, *keys[1:]}, {NEW, *keys[1:]}, set()]
    assert partitions(instance) == {f"REJECTED {keys[0]}", *keys[1:]}
    assert (page(instance, "frame")["version"], page(instance, "info")) == ("none yet", None)

    files[0].write_bytes(whole)
    ingest(tree, warehouse)
    cursor = tick(instance, cursor=cursor).cursor
    assert (bar(instance), failing_checks(instance)) == ([{NEW, *keys}] * 3, {})

    stock_delete(warehouse, "episode", f"source_episode_key = '{key_of(files[1])}'")
    label(warehouse, key_of(files[0]), "--status", "review")
    moved = keys_of([move(files[2], tree / TRAIN)], tree)
    cursor = tick(instance, cursor=cursor).cursor
    assert f"DELETED {keys[1]}" in partitions(instance)
    assert green(instance, "frame") == set(keys) - {keys[1]}
    assert failing_checks(instance).keys() == {"no_flagged_episodes", "statistics_are_current"}
    assert page(instance, "info")["changed_since_version"]

    ingest(tree, warehouse)
    cursor = tick(instance, cursor=cursor).cursor
    assert green(instance, "frame") == {NEW, keys[0], *moved, *keys[3:]}
    assert [page(instance, asset)["version"] for asset in ASSETS] == [V2] * 5
    assert (page(instance, "stat")["compared_with"], unsynced(instance)) == (V1, [])

    shutil.rmtree(warehouse)
    tick(instance, cursor=cursor)
    assert bar(instance) == [set()] * 3
    assert [page(instance, asset) for asset in ASSETS] == [None] * 5


def test_another_warehouse_replaces_this_ones_pages(instance, tree, files, monkeypatch, tmp_path):
    run(instance)
    ingest(tree / "2_appleblueplate_far", tmp_path / "other", statistics_version="theirs")
    monkeypatch.setenv("ROBOMIND_WAREHOUSE", str(tmp_path / "other"))
    assert str(tmp_path / "other") in tick(instance).skip_message
    assert green(instance, "frame") == set(keys_of(files[3:], tree))
    assert "theirs" in page(instance, "info")["card"]


def test_a_run_into_another_warehouse_leaves_no_mark(instance, tree, files, warehouse, tmp_path):
    keys = keys_of(files, tree)
    run(instance, keys[0])
    before = bar(instance)
    result = run(
        instance, keys[1], config=jobs.run_config(warehouse={"path": str(tmp_path / "other")})
    )
    assert f"The warehouse is {tmp_path / 'other'}." in logged(instance, result)
    assert r"\/other" in result.asset_materializations_for_node("info")[0].metadata["card"].value
    assert bar(instance) == before == [{keys[0]}] * 3
    assert page(instance, "info")["warehouse"] == str(warehouse)


def test_a_partition_is_green_only_for_work_that_was_done(instance, tree, files):
    keys = keys_of(files, tree)
    run(instance, keys[0], assets=["episode"])
    run(instance, keys[0], assets=["canonical_action"])
    run(instance, keys[1], assets=["frame"])
    assert bar(instance) == [{keys[0]}, set(), set()]
    files[2].unlink()
    run(instance, keys[2], assets=["episode"])
    assert (green(instance, "episode"), partitions(instance)) == ({keys[0]}, set(keys) - {keys[2]})


def test_an_episode_outlives_its_file(instance, tree, files):
    run(instance)
    files[0].unlink()
    tick(instance)
    assert green(instance, "frame") == {NEW, *keys_of(files, tree)}


def test_a_run_that_publishes_nothing_keeps_the_statistics(instance, files):
    run(instance)
    joints = page(instance, "stat")["joints"]
    result = run(instance)
    assert result.asset_materializations_for_node("stat")[0].metadata["joints"].value == joints


def test_a_run_that_leaves_no_version_says_what_is_left(instance, tree, files):
    tick(instance)
    files[-1].write_bytes(b"x")
    for _ in range(2):  # The second time, the range's last partition has another name.
        result = run(instance, NEW, keys_of(files, tree)[-1], assets=PER_FILE)
        assert any("launch the job" in line for line in logged(instance, result))


def test_the_bar_advances_while_a_writer_is_at_work(instance, tree, files, warehouse):
    ingest(tree, warehouse, ["episode"])
    with open_writer(TableGroup(warehouse), "a long run", print):
        waiting = tick(instance)
    assert (green(instance, "episode"), green(instance, "frame")) == (
        {NEW, *keys_of(files, tree)},
        set(),
    )
    tick(instance, cursor=waiting.cursor)
    assert len(failing_checks(instance)["no_episode_awaits_frames"]) == 5


def test_the_cursor_does_not_grow_with_rejections(instance, tree, files, warehouse):
    for number in range(50):
        (tree / str(number)).mkdir()
        (tree / str(number) / "trajectory.hdf5").touch()
    ingest(tree, warehouse)
    assert len(tick(instance).cursor) < 40
    assert sum(one.startswith("REJECTED") for one in partitions(instance)) == 50


@pytest.mark.parametrize("is_finished", [True, False])
def test_it_shows_what_the_references_importer_wrote(instance, tree, files, warehouse, is_finished):
    (reference.run_local_pipeline if is_finished else reference.ingest_local)(tree, warehouse)
    tick(instance)
    keys = set(keys_of(files, tree))
    assert bar(instance) == [keys, keys, keys if is_finished else set()]
