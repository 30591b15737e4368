"""pypaimon's own importer is the oracle."""

from pathlib import Path

import numpy as np
from pypaimon.benchmark.act import robomind_agilex as reference

import robomind_assets
from robomind_assets.contract.tables import ROLES
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    contents,
    copy_recording,
    episodes_by_key,
    images_of,
    ingest,
    key_of,
    publish,
    put_dataset,
    recording,
    robomind,
    small_tree,
    stock_delete,
    stock_rows,
    stock_table,
)

ADDITIONS = {"task", "q01", "q99", "state", "episode_snapshot_id", "stored_color_order"}
ADDITIONS |= {"rejected", "duplicates", "field_map"}
OWN_VALUES = {"group_id", "adapter", "source_snapshot_id"}


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() - ADDITIONS == theirs.keys()
        for key in theirs.keys() - OWN_VALUES:
            if key in ("mean", "std"):
                np.testing.assert_allclose(ours[key], theirs[key], rtol=0, atol=1e-10)
            else:
                assert_same(ours[key], theirs[key])
    else:
        assert ours == theirs


def frames_of(warehouse, episode):
    """An episode at a time, so that a downloaded tree need not fit in memory."""
    scan = stock_table(warehouse, "frame").scan(tag_name=V1).where(f"episode_index = {episode}")
    return scan.to_arrow().sort_by("index")


def test_both_executors_write_the_references_tables(request, tmp_path):
    if downloaded := request.config.getoption("--robomind-agilex-input"):
        tree = Path(downloaded)
    else:
        first, *_ = small_tree(tree := tmp_path / "input", episodes=6, frames=40)
        put_dataset(first, "language_raw", ["lift the apple 苹果"])
        put_dataset(
            first, "language_distilbert", np.linspace(-1, 1, 768, dtype="f4").reshape(1, 1, -1)
        )
    theirs = tmp_path / "reference"
    expected = reference.run_local_pipeline(tree, theirs)

    for run in (robomind_assets.run_local_pipeline, robomind_assets.run_ray_pipeline):
        ours = tmp_path / run.__name__
        result = run(tree, ours, batch_size=64, concurrency=2)
        assert result.ingest.frame_count == expected.ingest.frame_count
        assert result.backfill.statistics_version == V1
        for role in ROLES:
            a, b = (stock_table(w, role).raw_table.table_schema for w in (ours, theirs))
            assert a.options | {"vector.file.format": "parquet"} == b.options
            assert [(f.id, f.name, f.type) for f in a.fields] == [
                (f.id, f.name, f.type) for f in b.fields
            ]
        for role in ("episode", "stat", "info"):
            for pair in zip(stock_rows(ours, role, V1), stock_rows(theirs, role, V1), strict=True):
                assert_same(*pair)
        assert len(stock_rows(ours, "frame", V1, ["index"])) == expected.ingest.frame_count
        for episode in range(expected.ingest.episode_count):
            assert frames_of(ours, episode).equals(frames_of(theirs, episode))


def test_stock_window_dataset_reads_across_our_blob_files(shared):
    frames = stock_rows(shared / "warehouse", "frame")
    windows = (
        stock_table(shared / "warehouse", "frame")
        .scan(tag_name=V1)
        .to_contiguous_window_dataset(
            frame_offsets={"action": range(3)},
            columns=["action", FRONT.column],
            group_key="episode_index",
            order_key="frame_index",
            boundary="drop",
        )
    )
    assert len(windows) == len(frames) - 2 * 5
    last = windows[len(windows) - 1]
    assert bytes(last[FRONT.column][0]) == frames[-3][FRONT.column]
    np.testing.assert_array_equal(last["action"], [row["action"] for row in frames[-3:]])


def test_action_is_backfilled_in_its_own_commit_and_stages_run_alone(
    tree, files, warehouse, shared
):
    first = robomind_assets.ingest_local(tree, warehouse)
    assert (
        stock_table(warehouse, "frame")
        .scan()
        .select(["index", "action"])
        .to_arrow()["action"]
        .null_count
        == first.frame_count
    )
    assert (
        robomind_assets.ingest_ray(tree, warehouse).frames_snapshot_id == first.frames_snapshot_id
    )
    done = robomind_assets.backfill_canonical_action_ray(warehouse, num_partitions=8)
    assert (done.frames_snapshot_id, done.statistics_version) == (first.frames_snapshot_id + 1, V1)
    assert robomind_assets.refresh_action_statistics(warehouse, statistics_version="next") == 2
    assert stock_table(warehouse, "info").raw_table.list_tags() == [V1]
    assert contents(warehouse)[1:] == contents(shared / "warehouse")[1:]


def test_a_references_warehouse_is_appended_to(tree, files, warehouse):
    reference.run_local_pipeline(tree, warehouse)
    before, group_id = contents(warehouse, V1), stock_rows(warehouse, "info")[0]["group_id"]
    robomind("verify", "--warehouse", warehouse, "--input", tree)
    assert not publish(warehouse).published

    copy_recording(files[0], tree / TRAIN / "copy")
    added = recording(tree / TRAIN / "added")
    run = ingest(tree, warehouse)

    assert (run.tag, run.episode_count, len(run.duplicates), run.rejected) == (V2, 6, 1, [])
    assert episodes_by_key(warehouse)["added"]["dataset_from_index"] == len(before[1])
    assert [
        row[FRONT.column] for row in stock_rows(warehouse, "frame")[len(before[1]) :]
    ] == images_of(added)
    assert contents(warehouse, V1) == before
    assert stock_rows(warehouse, "info")[0]["group_id"] == group_id
    robomind("verify", "--warehouse", warehouse, "--input", tree)


def test_an_unfinished_and_edited_reference_warehouse_is_finished(tree, files, warehouse):
    copy_recording(files[0], tree / TRAIN / "twin")
    reference.ingest_local(tree, warehouse)
    stock_delete(warehouse, "episode", "episode_index = 4")
    run = ingest(tree, warehouse)
    assert (run.tag, run.rejected, run.duplicates) == (V1, [], [])
    assert list(episodes_by_key(warehouse, V1)) == [key_of(path) for path in files[:4]] + ["twin"]
