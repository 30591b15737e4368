"""Copies, re-runs and replacements."""

import os
import shutil

import pytest

from robomind_assets.errors import MachineError, PublicationError, SettingError
from robomind_assets.lake.write import chunks
from robomind_assets.pipeline.runs import materialize
from robomind_assets.workers.pool import Workers
from robomind_assets_tests.support import (
    DEPTH,
    FRONT,
    TRAIN,
    V1,
    V2,
    contents,
    copy_recording,
    episodes_by_key,
    flip_image_byte,
    images_of,
    ingest,
    key_of,
    publish,
    put_value,
    recording,
    robomind,
    stock_delete,
    stock_rows,
    stock_stats,
)


@pytest.fixture
def idle_run(monkeypatch):
    """A run that fails if it starts Ray or any worker, which is the only way to open a file."""

    def run(tree, warehouse):
        with monkeypatch.context() as patch:
            patch.setattr(Workers, "warm_up", lambda *_: pytest.fail("a worker was started"))
            return ingest(tree, warehouse, executor="ray")

    return run


def test_a_rerun_takes_only_new_files(tree, files, warehouse, idle_run):
    recording(tree / TRAIN / "bad").write_bytes(b"x")
    first = ingest(tree, warehouse)
    before = contents(warehouse, V1)
    again = idle_run(tree, warehouse)
    assert (again.published, again.snapshot_ids, again.rejected) == (
        False,
        first.snapshot_ids,
        first.rejected,
    )

    files[0].unlink()
    recording(tree / "0_sorts_first/success_episodes/train/new")
    assert ingest(tree, warehouse).tag == V2
    *old, new = stock_rows(warehouse, "episode", V2)
    assert old == before[0]
    assert (new["episode_index"], new["dataset_from_index"]) == (5, old[-1]["dataset_to_index"])
    assert contents(warehouse, V1) == before


def test_one_id_for_different_recordings(tree, warehouse):
    first = recording(tree / "a" / TRAIN / "id")
    recording(tree / "b" / TRAIN / "id")
    for folder in "cd":  # The same arrays, and one other image.
        put_value(
            copy_recording(first, tree / folder / TRAIN / "id"), DEPTH.dataset, 4, folder.encode()
        )

    assert ingest(tree, warehouse).duplicates == []

    keys = list(episodes_by_key(warehouse))
    assert len(keys) == 4
    assert keys[0] == "id"
    assert all(key.startswith("id~") for key in keys[1:])
    assert {row["episode_id"] for row in stock_rows(warehouse, "frame")} == set(keys)
    ingest(tree, other := warehouse.with_name("other"))
    assert list(episodes_by_key(other)) == keys


def test_a_recording_is_ingested_once_whatever_it_is_called(tree, warehouse, idle_run):
    original = recording(tree / TRAIN / "a")
    copy_recording(original, tree / "task/success_episodes/val/b")
    assert len(ingest(tree, warehouse).duplicates) == 1
    copy_recording(original, tree / "other_release" / TRAIN / "a")

    run = ingest(tree, warehouse)

    assert (run.episode_count, run.published) == (1, False)
    assert [d["source_key"].split("/")[0] for d in run.duplicates] == ["other_release", "task"]
    assert all("episode a" in duplicate["reason"] for duplicate in run.duplicates)
    assert stock_rows(warehouse, "info")[0]["metadata"]["duplicates"] == 1
    assert episodes_by_key(warehouse)["a"]["split"] == "train"
    assert idle_run(tree, warehouse).duplicates == run.duplicates


def test_a_parent_or_moved_tree_adds_nothing(tree, files, warehouse, idle_run):
    ingest(tree, warehouse)
    from_parent = idle_run(tree.parent, warehouse)
    assert (from_parent.episode_count, from_parent.duplicates, from_parent.published) == (
        5,
        [],
        False,
    )
    assert idle_run(tree, warehouse).duplicates == []

    moved = tree.rename(tree.with_name("moved"))
    run = ingest(moved, warehouse)
    assert (run.episode_count, len(run.duplicates), run.published) == (5, 0, False)
    assert not idle_run(moved, warehouse).published
    recording((moved / files[0].relative_to(tree)).parent.parent)
    assert "changed after it was ingested" in ingest(moved, warehouse).rejected[0]["reason"]


def test_a_tree_moved_between_the_stages_is_ingested_whole(tree, files, warehouse):
    ingest(tree, warehouse, ["episode"])
    with pytest.raises(PublicationError):
        publish(warehouse)
    run = ingest(tree.rename(tree.with_name("moved")), warehouse)
    assert (run.rejected, run.duplicates) == ([], [])
    assert list(episodes_by_key(warehouse, V1)) == [key_of(path) for path in files]


def test_a_touched_file_is_compared_once(tree, files, warehouse, idle_run):
    ingest(tree, warehouse)
    os.utime(files[0], (0, 0))
    run = ingest(tree, warehouse)
    assert (run.published, run.rejected, run.duplicates) == (False, [], [])
    assert not idle_run(tree, warehouse).published


def test_a_changed_file_is_reported_until_it_is_replaced(tree, files, warehouse):
    ingest(tree, warehouse)
    before, key = contents(warehouse, V1), key_of(files[1])
    put_value(files[1], FRONT.dataset, 0, images_of(files[1])[1])
    (rejected,) = ingest(tree, warehouse).rejected
    assert "--replace" in rejected["reason"]
    assert contents(warehouse) == before

    run = ingest(tree, warehouse, replace=[rejected["source_key"]])

    assert (run.tag, run.rejected, run.frame_count) == (V2, [], len(before[1]))
    assert episodes_by_key(warehouse, V2)[key]["episode_index"] == 5
    frames = [row for row in stock_rows(warehouse, "frame", V2) if row["episode_id"] == key]
    assert [row[FRONT.column] for row in frames] == images_of(files[1])
    assert contents(warehouse, V1) == before
    assert not ingest(tree, warehouse, replace=[key]).published
    with pytest.raises(SettingError, match="Cannot replace nothing"):
        ingest(tree, warehouse, replace=["nothing"])


def test_a_bad_replacement_keeps_the_old_episode(tree, files, warehouse):
    ingest(tree, warehouse)
    recording(files[0].parent.parent)
    ingest(tree, warehouse, ["episode"], replace=[key_of(files[0])])
    files[0].write_bytes(b"half")
    ingest(tree, warehouse, ["frame"])
    publish(warehouse)
    assert contents(warehouse, V2) == contents(warehouse, V1)


def test_a_repair_keeps_labels_and_deletes_but_not_the_faults(tree, files, warehouse):
    key, images = key_of(files[0]), images_of(files[0])
    put_value(files[0], FRONT.dataset, 8, b"cut off")
    ingest(tree, warehouse)
    robomind("label", "--warehouse", warehouse, key, "--status", "review", "--reason", "dark")
    robomind("label", "--warehouse", warehouse, key, "--status", "invalid", "--frames", "1:3")
    stock_delete(warehouse, "frame", "index = 5")
    put_value(files[0], FRONT.dataset, 8, images[8])

    ingest(tree, warehouse, replace=[key])

    episode = episodes_by_key(warehouse)[key]
    assert (episode["episode_index"], episode["metadata"]["quality_reason"]) == (5, "dark")
    frames = [row for row in stock_rows(warehouse, "frame") if row["episode_id"] == key]
    assert [row[FRONT.column] for row in frames] == images[:5] + images[6:]
    assert [row["frame_index"] for row in frames if row["quality_status"]] == [1, 2]


def test_replace_repairs_a_damaged_blob_file_even_from_a_moved_tree(tree, files, warehouse):
    ingest(tree, warehouse)
    flip_image_byte(warehouse, images_of(files[2])[3])
    recording(files[0].parent.parent)
    moved = tree.rename(tree.with_name("moved"))
    run = ingest(moved, warehouse, replace=[key_of(files[0]), key_of(files[2])])
    assert (run.episode_count, run.rejected) == (5, [])
    robomind("verify", "--warehouse", warehouse, "--input", moved)


def test_two_files_that_changed_places_are_both_replaced(tree, files, warehouse):
    ingest(tree, warehouse)
    first, second = files[0].read_bytes(), files[1].read_bytes()
    files[0].write_bytes(second)
    files[1].write_bytes(first)
    run = ingest(tree, warehouse, replace=[key_of(files[0]), key_of(files[1])])
    assert (run.episode_count, run.duplicates) == (5, [])
    robomind("verify", "--warehouse", warehouse, "--input", tree)


def test_files_that_were_out_of_reach_are_taken_up_when_they_are_back(tree, files, warehouse):
    ingest(tree, warehouse, ["episode"])
    away = tree.rename(tree.with_name("away"))
    with pytest.raises(MachineError, match="Each of the 5 files"):
        materialize(["frame"], warehouse, executor="local")
    run = ingest(away.rename(tree), warehouse)
    assert (run.episode_count, run.rejected) == (5, [])


def test_what_a_user_deleted_stays_deleted_and_counts_nowhere(tree, files, warehouse):
    ingest(tree, warehouse)
    gone = episodes_by_key(warehouse)[key_of(files[0])]
    stock_delete(warehouse, "episode", "episode_index = 0 OR episode_index = 4")
    stock_delete(warehouse, "frame", "episode_index = 1 AND frame_index < 3")
    moved = shutil.move(tree, tree.with_name("moved"))
    recording(moved / TRAIN / "new")

    ingest(moved, warehouse)

    episodes = stock_rows(warehouse, "episode", V2)
    assert [row["episode_index"] for row in episodes] == [1, 2, 3, 5]
    train = sum(row["frame_count"] for row in episodes if row["split"] == "train")
    assert gone["split"] == "train"
    assert stock_stats(warehouse, V2)["count"] == train - 3
    assert stock_rows(warehouse, "info")[0]["total_frames"] == sum(
        e["frame_count"] for e in episodes
    )
    robomind("verify", "--warehouse", warehouse)


def test_chunks_do_not_change_the_tables(shared, warehouse, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_EPISODES", 2)
    run = ingest(shared / "input", warehouse, concurrency=3)
    assert run.snapshot_ids["frame"] == 3 + 1
    assert contents(warehouse) == contents(shared / "warehouse")
