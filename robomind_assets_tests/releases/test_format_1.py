"""Warehouses that commit 6132d78 wrote: `write_format_1.py` says what each has been through."""

import tarfile
from pathlib import Path

import pytest

from robomind_assets.errors import DamageError
from robomind_assets.lake.group import TableGroup
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    V3,
    contents,
    episodes_by_key,
    flip_a_joint,
    flip_image_byte,
    frames_of,
    images_of,
    ingest,
    label,
    move,
    publish,
    recording,
    robomind,
    stock_rows,
    stock_update,
    uploads,
    verify,
)

STATES = ("labelled", "killed_labelling", "killed_before_commit", "killed_after_commit")


@pytest.fixture
def tree(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "recordings"


@pytest.fixture
def warehouse(tree):
    return tree.with_name("labelled")


def source(tree, key):
    return tree / TRAIN / key / "data/trajectory.hdf5"


def flags(warehouse, key):
    return [row["frame_index"] for row in frames_of(warehouse, key) if row["quality_status"]]


@pytest.mark.parametrize("state", STATES)
def test_it_opens_appends_repairs_and_republishes(tree, state):
    warehouse = tree.with_name(state)
    before = {tag: contents(warehouse, tag) for tag in (V1, V2)}
    assert len(ActDataset(warehouse, V2)) == before[V2][2]["act"]["count"]
    verify(warehouse, "--decode")
    recording(tree / TRAIN / "new", frames=20, size=(8, 8))

    run = ingest(tree, warehouse)

    assert (run.tag, len(run.duplicates), len(run.rejected)) == (V3, 1, 1)
    assert {tag: contents(warehouse, tag) for tag in before} == before
    assert len(uploads(warehouse)) == 6 * 9
    assert {path.name for path in next(warehouse.rglob("_robomind")).iterdir()} == {
        "history.json",
        "ledger",
        "names",
        "overview",
        "robot.json",
        "runs",
    }
    for key in ("labelled", "edited", "broken"):
        flip_image_byte(warehouse, images_of(source(tree, key))[7])
    ingest(tree, warehouse, replace=["labelled", "edited", "broken"])
    verify(warehouse, "--decode")

    rows = episodes_by_key(warehouse)
    names = ("split", "success", "instruction", "quality_status")
    assert {key: tuple(row[name] for name in names) for key, row in rows.items()} == {
        "latin": ("eval", True, None, 0),
        "plain": ("train", True, "lift", 1),
        "stuck": ("train", True, "lift", 1),
        "broken": ("train", True, "lift", 0),
        "edited": ("train", False, "typed", 0),
        "labelled": ("train", True, "lift", 0),
        "late": ("train", True, None, 0),
        "new": ("train", True, None, 0),
    }
    assert rows["plain"]["metadata"]["quality_reason"] == "dark"
    assert rows["labelled"]["metadata"]["frame_labels"] == {"2:6": "invalid: blur"}
    assert (flags(warehouse, "labelled"), flags(warehouse, "broken")) == ([2, 3, 4, 5], [3])
    assert (
        stock_rows(warehouse, "info")[0]["group_id"]
        == stock_rows(warehouse, "info", V1)[0]["group_id"]
    )
    robomind("sql", "--warehouse", warehouse, "select metadata->>'task' from episode")


def test_its_edits_are_told_from_what_it_found(tree, warehouse):
    for key in ("edited", "labelled"):
        move(source(tree, key), tree / "task/success_episodes/test")
    ingest(tree, warehouse)
    rows = episodes_by_key(warehouse)
    assert [(rows[key]["split"], rows[key]["success"]) for key in ("edited", "labelled")] == [
        ("test", False),
        ("test", True),
    ]
    label(warehouse, "edited", "labelled", "plain", "stuck", "broken", "--clear")
    rows = episodes_by_key(warehouse)
    assert (rows["edited"]["success"], rows["edited"]["instruction"]) == (True, "lift")
    assert [rows[key]["quality_status"] for key in ("plain", "stuck")] == [0, 1]
    assert (flags(warehouse, "labelled"), flags(warehouse, "broken")) == ([], [3])


def test_an_update_that_broke_it_is_made_good(warehouse):
    stock_update(warehouse, "frame", 0, state_end_effector_left=[1.0] * 7)
    with pytest.raises(ValueError, match="same write columns"):
        stock_rows(warehouse, "frame")
    publish(warehouse)
    assert stock_rows(warehouse, "frame", V3)[0]["state_end_effector_left"] == [1.0] * 7


def test_its_arrays_have_no_checksums_but_their_digests_find_damage(tree, warehouse):
    before = frames_of(warehouse, "plain")
    (block,) = TableGroup(warehouse).latest("frame").blocks
    path = max(
        (warehouse / file.path for file in block.files), key=lambda path: path.stat().st_size
    )
    flip_a_joint(path, before[0]["index"])
    assert frames_of(warehouse, "plain") != before
    assert path.name in verify(warehouse, fails=True)["problems"][0]
    ingest(tree, warehouse, replace=["plain"])
    assert frames_of(warehouse, "plain") == before
    verify(warehouse)


def test_a_lost_entry_never_doubles_an_episode(tree, warehouse):
    first, last = sorted(warehouse.rglob("ledger/*.json"))
    first.rename(aside := tree.with_name("aside"))
    with pytest.raises(DamageError, match="is missing"):
        ingest(tree, warehouse)
    aside.rename(first)
    last.unlink()
    ingest(tree, warehouse)
    assert [row[FRONT.column] for row in frames_of(warehouse, "plain")] == images_of(
        source(tree, "plain")
    )


def test_damage_that_stops_the_takeover_says_what_is_left_to_do(tree, warehouse):
    (block,) = TableGroup(warehouse).latest("episode").blocks
    (warehouse / block.files[-1].path).write_bytes(b"")
    assert "into a new warehouse" in verify(warehouse, fails=True)["problems"][0]
    with pytest.raises(DamageError, match="into a new warehouse"):
        ingest(tree, warehouse, replace=["plain"])
