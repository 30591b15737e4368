import csv
import json
import subprocess

import numpy as np
import pytest
from pypaimon.benchmark.act import robomind_agilex as reference

from robomind_assets import warehouse_status
from robomind_assets.analysis import connect, load_episode, scan_episodes
from robomind_assets.errors import RobomindError
from robomind_assets.lake.group import TableGroup
from robomind_assets.pipeline.runs import INGEST
from robomind_assets_tests.support import (
    BIN,
    SIZE,
    TRAIN,
    V1,
    episodes_by_key,
    folder_state,
    ingest,
    key_of,
    read_dataset,
    recording,
    robomind,
    stock_update,
)


@pytest.mark.parametrize(
    ("folders", "named", "unnamed"),
    [
        (["t/success_episodes"], ["robomind split --eval 0.1"], "robomind label"),
        (["t/train"], ["robomind label --outcome success"], "robomind split"),
        (["t"], ["robomind label --outcome success", "robomind split --eval 0.1"], "Ingest one"),
        (["failure_data/t", "t/val"], ["Ingest one"], "robomind publish"),
    ],
)
def test_an_ingest_that_cannot_publish_says_the_way_out(tree, warehouse, folders, named, unnamed):
    for at, folder in enumerate(folders):
        recording(tree / folder / str(at))
    with pytest.raises(RobomindError, match="no successful train") as caught:
        ingest(tree, warehouse)
    assert all(command in str(caught.value) for command in named)
    assert unnamed not in str(caught.value)


def test_without_a_version_the_tables_are_read_as_they_are(tree, warehouse, tmp_path):
    whole = recording(tree / "t/success_episodes/whole")
    ingest(tree, warehouse, INGEST[:2])
    recording(tree / "t/success_episodes/waiting")
    ingest(tree, warehouse, INGEST[:1])
    sides = (read_dataset(whole, f"master/joint_position_{side}") for side in ("left", "right"))
    action, before = np.hstack(list(sides), dtype=np.float32), folder_state(warehouse)

    def query(sql):
        return connect(warehouse).sql(sql).fetchall()

    assert query("select source_episode_key, task, bytes > 0 from episode") == [
        ("whole", "t", True),
        ("waiting", "t", False),
    ]
    np.testing.assert_array_equal([row for (row,) in query("select action from frame")], action)
    assert query("select count(*) from stat") == query("select count(*) from info") == [(0,)]
    (scanned,) = scan_episodes(warehouse).episodes
    np.testing.assert_array_equal(scanned.actions, action)
    np.testing.assert_array_equal(load_episode(warehouse, "whole").actions, action)

    preview = ("preview", "--warehouse", warehouse, "--output", tmp_path / "p.png", "--json")
    assert json.loads(robomind(*preview, "whole").stdout)["tag"] is None
    assert "awaits its frames" in robomind(*preview, "waiting", fails=True).stderr
    files = ("--report", tmp_path / "r.html", "--suggestions", tmp_path / "s.csv")
    summary = json.loads(robomind("diagnose", warehouse, *files, "--json").stdout)
    assert (summary["tag"], summary["episodes"]) == (None, 1)
    assert folder_state(warehouse) == before

    command = [BIN / "robomind", "sql", "--warehouse", warehouse, "select 1 as n", "--csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    assert list(csv.reader(done.stdout.splitlines())) == [["n"], ["1"]]
    assert done.stderr == f"{warehouse} has no version yet, so this is unpublished.\n"
    export = robomind("export", "--warehouse", warehouse, "--output", tmp_path / "o", fails=True)
    assert "no published version" in export.stderr


def test_tables_that_pypaimons_importer_has_not_published(tree, files, warehouse):
    reference.ingest_local(tree, warehouse)
    before = folder_state(warehouse)
    sql = """select task, count(action) from episode join frame using (episode_index)
        group by all order by all"""
    counted = [(task["task"], task["frames"]) for task in warehouse_status(warehouse)["tasks"]]
    assert connect(warehouse).sql(sql).fetchall() == counted
    assert [task for task, _ in counted] == ["1_appleblueplate", "2_appleblueplate_far"]
    assert warehouse_status(warehouse, tree)["pending"]["awaiting_frames"] == []
    assert load_episode(warehouse, key_of(files[1])).images["front"][0].shape == (*SIZE, 3)
    assert folder_state(warehouse) == before


def test_there_is_nothing_to_diagnose_before_the_first_frames(tree, warehouse):
    recording(tree / TRAIN / "a")
    ingest(tree, warehouse, INGEST[:1])
    assert "no episode with frames" in robomind("diagnose", warehouse, fails=True).stderr
    assert connect(warehouse).sql("select bytes from episode").fetchall() == [(0,)]


def test_unpublished_sees_edits_while_a_writer_holds_the_lock(published, tmp_path):
    key = next(iter(episodes_by_key(published)))
    stock_update(published, "episode", 0, split="test")
    stock_update(published, "frame", 0, action_joint_position_left=[9.0] * 7)
    query = """select split, action[1] = 9 as moved from episode join frame using (episode_index)
        where "index" = 0"""
    sql, group = ("sql", "--warehouse", published, query, "--json"), TableGroup(published)
    with group.store.locked(group.lock_file, "someone", print):
        assert json.loads(robomind(*sql).stdout) == [{"split": "train", "moved": False}]
        now = robomind(*sql, "--unpublished").stdout
        assert json.loads(now) == [{"split": "test", "moved": True}]
        assert scan_episodes(published, unpublished=True).episodes[0].actions[0, 0] == 9
        assert load_episode(published, key, unpublished=True).split == "test"
        assert load_episode(published, key).split == "train"
    assert "Choose --tag or" in robomind(*sql, "--unpublished", "--tag", V1, fails=True).stderr
    assert "not a warehouse" in robomind("diagnose", tmp_path, "--unpublished", fails=True).stderr
