"""What we found follows the files, and what a person said stays."""

import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pytest
from pypaimon.benchmark.act import robomind_agilex as reference

from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    DEPTH,
    FRONT,
    TRAIN,
    copy_recording,
    episodes_by_key,
    flip_image_byte,
    frames_of,
    images_of,
    ingest,
    interrupting,
    key_of,
    label,
    move,
    put_dataset,
    put_value,
    recording,
    robomind,
    stock_add_column,
    stock_rows,
    stock_update,
    verify,
)


def facts(warehouse, key):
    row = episodes_by_key(warehouse)[key]
    return row["metadata"]["task"], row["split"], row["success"]


def qualities(warehouse):
    rows = episodes_by_key(warehouse).items()
    return {
        key: (row["quality_status"], row["metadata"].get("quality_reason")) for key, row in rows
    }


def stuck(path):
    for side in ("left", "right"):
        put_value(path, f"puppet/joint_position_{side}", slice(None), 0)
    return path


def test_everything_that_a_user_put_in_outlives_a_repair(tree, warehouse):
    path, _ = recording(tree / TRAIN / "a"), recording(tree / TRAIN / "b")
    ingest(tree, warehouse)
    label(warehouse, "a", "--status", "invalid", "--frames", "2:6", "--reason", "hand")
    added = {
        "episode": {"score": pa.int64()},
        "frame": {"mask": pa.large_binary(), "goal": pa.string()},
    }
    for role, columns in added.items():
        for name, kind in columns.items():
            stock_add_column(warehouse, role, name, kind)
    metadata = json.dumps(episodes_by_key(warehouse)["a"]["metadata"] | {"seen_by": "night shift"})
    edits = {"success": False, "split": "test", "instruction": "typed", "score": 7}
    stock_update(warehouse, "episode", 0, metadata=metadata, **edits)
    stock_update(warehouse, "frame", 1, goal="cup", mask=b"mask", timestamp_ns=5)
    stock_update(warehouse, "frame", 7, state_joint_effort_left=[1.0] * 7)
    stock_update(warehouse, "frame", 8, **{FRONT.column: images_of(path)[0]})
    robomind("publish", "--warehouse", warehouse)
    episode, frames = episodes_by_key(warehouse)["a"], frames_of(warehouse, "a")
    depth = next(
        p for p in warehouse.rglob("*.blob") if images_of(path, DEPTH)[0] in p.read_bytes()
    )
    os.truncate(depth, depth.stat().st_size - 1)
    verify(warehouse, fails=True)

    ingest(tree, warehouse, replace=["a"])

    def without_indices(row):
        return {k: v for k, v in row.items() if k == "frame_index" or not k.endswith("index")}

    repaired = episodes_by_key(warehouse)["a"]
    assert repaired["episode_index"] == 2
    assert without_indices(repaired) == without_indices(episode)
    assert repaired["metadata"]["frame_labels"] == {"2:6": "invalid: hand"}
    assert [*map(without_indices, frames_of(warehouse, "a"))] == [*map(without_indices, frames)]
    verify(warehouse)


def test_a_label_outlives_an_interrupted_run_and_a_touch(tree, warehouse):
    path = recording(tree / TRAIN / "a")
    recording(tree / "other/success_episodes/train/b")
    with interrupting("frame"), pytest.raises(KeyboardInterrupt):
        ingest(tree, warehouse)
    label(warehouse, "--task", "task", "--status", "invalid")
    os.utime(path, (0, 0))
    ingest(tree, warehouse)
    assert qualities(warehouse) == {"a": (2, None), "b": (0, None)}


def test_a_moved_folder_is_followed_unless_a_person_said_otherwise(tree, warehouse):
    a, b, _ = (recording(tree / TRAIN / name) for name in "abc")
    ingest(tree, warehouse)
    stock_update(warehouse, "episode", 1, split="test")
    a = move(a, tree / "task/success_episodes/val")
    move(b, tree / "renamed/failed_episodes/val")

    run = ingest(tree, warehouse)

    assert (run.published, run.duplicates, run.snapshot_ids["frame"]) == (True, [], 2)
    assert facts(warehouse, "a") == ("task", "eval", True)
    assert facts(warehouse, "b") == ("renamed", "test", False)
    assert episodes_by_key(warehouse)["a"]["metadata"]["source"]["uri"] == a.as_uri()
    label(warehouse, "b", "--clear")
    assert facts(warehouse, "b") == ("renamed", "eval", False)


def test_a_moved_link_is_followed(tree, tmp_path, warehouse):
    recording(tree / TRAIN / "b")
    (tree / TRAIN / "a").symlink_to(recording(tmp_path / "pool/a").parent.parent)
    ingest(tree, warehouse)
    (tree / TRAIN).with_name("val").mkdir()
    (tree / TRAIN / "a").rename(tree / "task/success_episodes/val/a")
    ingest(tree, warehouse)
    assert facts(warehouse, "a") == ("task", "eval", True)


def test_instructions_are_filled_in_later_and_then_kept(tree, warehouse, tmp_path):
    a, _ = (recording(tree / TRAIN / name) for name in "ab")
    ingest(tree, warehouse)

    def instructions(text=None):
        (sheet := tmp_path / "i.csv").write_text(f"task,instruction\ntask,{text}\n")
        ingest(tree, warehouse, instructions=text and sheet)
        return [row["instruction"] for row in stock_rows(warehouse, "episode")]

    assert instructions("lift") == ["lift", "lift"]
    put_dataset(a, "language_raw", "its own")
    put_dataset(a, "language_distilbert", np.ones(768, "f4"))
    assert instructions() == ["its own", "lift"]
    assert instructions("raise") == ["its own", "raise"]
    verify(warehouse, "--input", tree)


def test_a_tasks_label_can_be_taken_back(tree, warehouse):
    for name in ("plain", "dark"):
        recording(tree / TRAIN / name)
    stuck(recording(tree / TRAIN / "stuck"))
    ingest(tree, warehouse)
    label(warehouse, "dark", "--status", "review", "--reason", "lamp")
    before = qualities(warehouse)
    label(warehouse, "--task", "task", "--status", "invalid", "--reason", "held out")
    assert set(qualities(warehouse).values()) == {(2, "held out")}
    label(warehouse, "--task", "task", "--clear")
    assert qualities(warehouse) == before
    assert [status for status, _ in before.values()] == [1, 0, 1]


def test_frame_labels_say_what_is_left_of_each(tree, warehouse):
    recording(tree / TRAIN / "a", frames=40)
    ingest(tree, warehouse)
    label(warehouse, "a", "--status", "invalid", "--frames", "0:26", "--reason", "hand")
    label(warehouse, "a", "--status", "valid", "--frames", "0:10")
    label(warehouse, "a", "--clear", "--frames", "12:13")
    stock_update(warehouse, "frame", 25, quality_status=0)
    summary = json.loads(robomind("publish", "--warehouse", warehouse).stdout)
    labels = episodes_by_key(warehouse)["a"]["metadata"]["frame_labels"]
    assert labels == {"10:12": "invalid: hand", "13:25": "invalid: hand"}
    assert summary["flagged"] == {"episodes": {}, "frames": {"invalid: hand": 14}}


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("success_episodes", "success_episodes/train", ("train", True)),
        ("success_episodes/test", "success_episodes/train", ("train", True)),
        ("success_episodes/val", "x/failed_episodes", ("eval", False)),
    ],
)
def test_copies_say_more_together(tree, warehouse, first, second, expected, at_once):
    recording(tree / TRAIN / "b")
    original = recording(tree / "task" / first / "a")
    if not at_once:
        ingest(tree, warehouse)
    copy = copy_recording(original, tree / "task" / second / "a")
    assert len(ingest(tree, warehouse).duplicates) == 1
    assert facts(warehouse, "a")[1:] == expected
    if first == "success_episodes":  # Freeing the disk unsays nothing.
        shutil.rmtree(copy.parent.parent)
        assert not ingest(tree, warehouse).published


def test_replacing_two_files_at_once_stores_each_recording_once(tree, warehouse):
    a, b = recording(tree / TRAIN / "a"), recording(tree / "task/success_episodes/val/b")
    c = recording(tree / TRAIN / "c")
    ingest(tree, warehouse)
    b.write_bytes(a.read_bytes())
    a.write_bytes(c.read_bytes())
    run = ingest(tree, warehouse, replace=["a", "b"])
    assert (list(episodes_by_key(warehouse)), len(run.duplicates)) == (["c", "b"], 1)
    assert [row[FRONT.column] for row in frames_of(warehouse, "b")] == images_of(b)
    verify(warehouse, "--input", tree)


def test_an_episode_is_repaired_from_wherever_it_has_moved(tree, files, warehouse):
    ingest(tree, warehouse)
    flip_image_byte(warehouse, images_of(files[0])[3])
    move(files[0], tree / "elsewhere/success_episodes/test")
    ingest(tree, warehouse, replace=[key_of(files[0])])
    assert facts(warehouse, key_of(files[0])) == ("elsewhere", "test", True)
    verify(warehouse, "--input", tree)


def test_the_usual_image_size_is_the_majoritys_now(tree, warehouse):
    recording(tree / TRAIN / "odd", size=(16, 16))
    ingest(tree, warehouse)
    for name in "abcd":
        recording(tree / TRAIN / name)
    run = ingest(tree, warehouse)
    dataset = ActDataset(warehouse)
    assert ([e.source_episode_key for e in dataset.episodes], dataset.size) == ([*"abcd"], (24, 32))
    ((reason, count),) = run.flagged["episodes"].items()
    assert (reason.startswith("review: "), "16x16" in reason, count) == (True, True, 1)


def test_stderr_lists_only_what_this_run_learned(tree, files, warehouse):
    recording(tree / TRAIN / "bad\x1b[2J").write_bytes(b"x")

    def rejected_lines(folder):
        run = robomind("ingest", "--input", folder, "--warehouse", warehouse, "--executor", "local")
        assert len(json.loads(run.stdout)["rejected"]) == 1
        assert "\x1b[2J" not in run.stderr
        return run.stderr.count("Rejected")

    assert [rejected_lines(folder) for folder in (tree, tree, tree.parent)] == [1, 0, 0]


def test_a_file_that_goes_or_a_path_that_says_nothing_changes_no_fact(tree, warehouse, tmp_path):
    original = recording(tree / TRAIN / "a")
    failed = copy_recording(recording(tree / TRAIN / "b"), tree / "task/failed_episodes/train/b")
    ingest(tree, warehouse)
    failed.unlink()
    assert not ingest(tree, warehouse).published
    move(original, tmp_path / "flat")
    assert not ingest(tmp_path / "flat", warehouse).published
    assert [facts(warehouse, key) for key in "ab"] == [
        ("task", "train", True),
        ("task", "train", False),
    ]


def test_a_label_comes_back_with_its_recording(tree, warehouse):
    a, b, _ = (recording(tree / TRAIN / name) for name in "abc")
    ingest(tree, warehouse)
    label(warehouse, "a", "--status", "invalid", "--reason", "shaky")
    was_a, was_b = a.read_bytes(), b.read_bytes()
    a.write_bytes(was_b)
    b.write_bytes(was_a)
    for key in "ab":
        ingest(tree, warehouse, replace=[key])
    assert qualities(warehouse)["b"] == (2, "shaky")


def test_corrections_in_a_references_warehouse_are_no_change_of_its_files(tree, files, warehouse):
    reference.run_local_pipeline(tree, warehouse)
    stock_update(warehouse, "frame", 1, action_joint_position_left=[0.5] * 7)
    stock_update(warehouse, "frame", 2, **{FRONT.column: images_of(files[0])[0]})
    assert ingest(tree, warehouse).rejected == []
    assert not ingest(tree, warehouse, replace=[key_of(files[0])]).published
