import json
import subprocess
import sys

import pyarrow as pa
import pytest

from robomind_assets import warehouse_status
from robomind_assets.analysis import connect
from robomind_assets.lake.group import TableGroup
from robomind_assets.pipeline.runs import INGEST
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    copy_recording,
    episodes_by_key,
    flip_bit,
    folder_state,
    images_of,
    ingest,
    label,
    publish,
    recording,
    robomind,
    stock_add_column,
    stock_delete,
    stock_rows,
    stock_update,
)

NOTHING = {"added": [], "edited": [], "removed": []}


def overview_of(warehouse):
    return warehouse / "robomind.db/agilex__episode/_robomind/overview"


def test_each_task_is_counted_as_sql_counts_it(published):
    keys = list(episodes_by_key(published))
    label(published, keys[0], "--status", "review")
    label(published, keys[1], "--status", "invalid", "--frames", "1:4")
    stock_delete(published, "frame", "episode_index = 1 AND frame_index = 2")
    stock_delete(published, "episode", "episode_index = 2")
    status = warehouse_status(published)
    sql = """select task, count(*), sum(frames), sum(bytes) from episode
        join (select episode_index, count(*) as frames from frame group by 1) using (episode_index)
        group by 1 order by 1"""
    assert [(t["task"], t["episodes"], t["frames"], t["bytes"]) for t in status["tasks"]] == (
        connect(published, unpublished=True).sql(sql).fetchall()
    )
    splits = [row["split"] for row in stock_rows(published, "episode")]
    assert status["total"]["splits"] == {
        name: splits.count(name) for name in ("train", "eval", "test", "unassigned")
    }
    assert status["total"]["outcomes"] == {"success": 3, "failure": 1, "unknown": 0}
    assert status["total"]["flagged_episodes"] == {"review": 1, "invalid": 0}
    assert status["total"]["flagged_frames"] == {"review": 0, "invalid": 2}
    assert status["since_version"] == {"added": [], "edited": keys[:2], "removed": [keys[2]]}
    publish(published)
    status = warehouse_status(published)
    assert (status["tag"], status["since_version"]) == (V2, NOTHING)


@pytest.mark.parametrize("edit", ["split", "joint", "image", "own column", "frame", "no change"])
def test_a_stock_edit_is_told_from_its_neighbours(published, tree, edit):
    key, row = list(episodes_by_key(published).items())[1]
    index = row["dataset_from_index"]
    if edit == "split":
        stock_update(published, "episode", 1, split="test")
    elif edit == "joint":
        stock_update(published, "frame", index, state_joint_effort_left=[float("nan")] * 7)
    elif edit == "image":
        image = images_of(recording(tree / "other"))[0]
        stock_update(published, "frame", index, **{FRONT.column: image})
    elif edit == "own column":
        stock_add_column(published, "frame", "reward", pa.float64())
        stock_update(published, "frame", index, reward=1.0)
    elif edit == "frame":
        stock_delete(published, "frame", f"index = {index}")
    else:
        stock_update(published, "episode", 1, split=row["split"])
    edited = [] if edit == "no change" else [key]
    assert warehouse_status(published)["since_version"] == NOTHING | {"edited": edited}


def test_what_is_pending_rejected_and_added(tree, warehouse):
    first = recording(tree / TRAIN / "a")
    copy_recording(first, tree / TRAIN / "copy")
    recording(tree / TRAIN / "bad\x1b[2J").write_bytes(b"no HDF5")
    ingest(tree, warehouse)
    recording(tree / TRAIN / "waiting")
    ingest(tree, warehouse, INGEST[:1])
    recording(tree / TRAIN / "new").write_bytes(b"never opened")

    group, before = TableGroup(warehouse), folder_state(warehouse)
    command = ("status", "--warehouse", warehouse, "--input", tree)
    status = json.loads(robomind(*command, "--json").stdout)
    assert folder_state(warehouse) == before
    new = f"{TRAIN}/new/data/trajectory.hdf5"
    assert status["pending"] == {"awaiting_frames": ["waiting"], "new_files": [new]}
    assert [file["source_key"].split("/")[3] for file in status["rejected"]] == ["bad\x1b[2J"]
    assert (status["duplicates"], status["tag"]) == (1, V1)
    assert status["since_version"] == NOTHING | {"added": ["waiting"]}
    assert warehouse_status(warehouse)["pending"]["new_files"] is None
    with group.store.locked(group.lock_file, "someone", print):
        text = robomind(*command).stdout
    for line in ("frames: 1 (waiting)", f"New files: 1 ({new})", "bad\\x1b[2J", "added: 1"):
        assert line in text


def test_before_the_first_version(tree, warehouse):
    assert "has no table" in robomind("status", "--warehouse", warehouse, fails=True).stderr
    recording(tree / "t/success_episodes/a")
    ingest(tree, warehouse, INGEST[:1])
    text = robomind("status", "--warehouse", warehouse).stdout
    assert "1 unassigned" in text
    assert "no version yet" in text


@pytest.mark.parametrize("fate", ["lost", "damaged", "stale"])
def test_the_writers_overview_changes_no_answer(published, tree, fate):
    old = overview_of(published).read_bytes()
    recording(tree / TRAIN / "bad").write_bytes(b"no HDF5")
    recording(tree / TRAIN / "new")
    ingest(tree, published)
    label(published, "new", "--status", "review", "--frames", "0:2")
    status = warehouse_status(published)
    if fate == "lost":
        overview_of(published).unlink()
    elif fate == "damaged":
        flip_bit(overview_of(published), -20)
    else:
        overview_of(published).write_bytes(old)
    assert warehouse_status(published) == status
    assert (len(status["rejected"]), status["since_version"]["edited"]) == (1, ["new"])


def test_after_our_writer_it_needs_no_ledger_no_frames_and_no_duckdb(published):
    status = warehouse_status(published)
    for pattern in ("*/agilex__frame/manifest/*", "*/agilex__episode/_robomind/ledger/*"):
        for file in published.glob(pattern):
            file.write_bytes(b"")
    code = f"""import json, sys, robomind_assets
print(json.dumps(robomind_assets.warehouse_status({str(published)!r})))
assert not {{"dagster", "duckdb"}} & set(sys.modules)"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", code], timeout=60)) == status
