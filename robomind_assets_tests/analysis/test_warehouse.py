import csv
import io
import json

import numpy as np
import pytest

from robomind_assets.analysis import connect, scan_episodes
from robomind_assets.lake.table import Table
from robomind_assets_tests.support import (
    V1,
    episodes_by_key,
    publish,
    robomind,
    stock_delete,
    stock_rows,
    stock_update,
)


@pytest.fixture
def curated(published):
    """A label, a deleted frame and a deleted episode, with the blob files moved away."""
    key = list(episodes_by_key(published))[1]
    robomind("label", "--warehouse", published, key, "--status", "invalid", "--frames", "1:3")
    stock_update(published, "episode", 2, instruction="=cmd|'x'")
    stock_delete(published, "frame", "episode_index = 1 AND frame_index = 5")
    stock_delete(published, "episode", "episode_index = 0")
    publish(published)
    frames = [row for row in stock_rows(published, "frame") if row["episode_index"] != 0]
    for blob in published.rglob("*.blob"):
        blob.unlink()
    return published, frames


def test_a_scan_sees_labels_and_deletes(curated):
    warehouse, frames = curated
    episodes = scan_episodes(warehouse).episodes
    assert [(e.episode_index, e.success) for e in episodes] == [
        (1, True),
        (2, True),
        (3, False),
        (4, True),
    ]
    assert (episodes[0].task, episodes[0].timestamps) == ("1_appleblueplate", None)
    for name, column in (
        ("actions", "action"),
        ("frame_indices", "frame_index"),
        ("frame_quality", "quality_status"),
    ):
        assert np.concatenate([getattr(e, name) for e in episodes]).tolist() == [
            r[column] for r in frames
        ]
    states = [
        row["state_joint_position_left"] + row["state_joint_position_right"] for row in frames
    ]
    np.testing.assert_array_equal(
        np.vstack([e.observations["state"] for e in episodes]), np.float32(states)
    )
    assert len(scan_episodes(warehouse, V1).episodes) == 5


def test_sql_sees_labels_and_deletes(curated):
    warehouse, frames = curated

    def sql(query, *options):
        return robomind("sql", "--warehouse", warehouse, query, *options).stdout

    query = """select count(*) as n, sum(f.action[1]) as total from frame f join episode e
        using (episode_index)
        where f.quality_status = 0 and e.success and f.frame_index in (0, 1, 5)"""
    chosen = [
        r
        for r in frames
        if not r["quality_status"] and r["episode_index"] != 3 and r["frame_index"] in (0, 1, 5)
    ]
    total = pytest.approx(sum(row["action"][0] for row in chosen))
    assert json.loads(sql(query, "--json")) == [{"n": 7, "total": total}]
    assert sql("select count(*) from frame").split()[-1] == str(len(frames))
    assert (
        sql("select count(*) from frame where quality_status > 0", "--tag", V1).split()[-1] == "0"
    )
    assert sql("select source_tag = tag from stat, info").split()[-1] == "True"
    assert json.loads(sql("select ['nan'::double] as x", "--json")) == [{"x": [None]}]
    text = sql("select instruction, -1 as n from episode where instruction is not null", "--csv")
    assert list(csv.reader(io.StringIO(text))) == [["instruction", "n"], ["'=cmd|'x'", "-1"]]
    assert (
        "nothing" in robomind("sql", "--warehouse", warehouse, "select nothing", fails=True).stderr
    )


def test_sql_reads_only_the_columns_that_a_query_uses(shared, monkeypatch):
    asked, read_block = set(), Table.read_block

    def noting(table, group, columns, *rest):
        asked.update(columns)
        return read_block(table, group, columns, *rest)

    with connect(shared / "warehouse") as connection:
        monkeypatch.setattr(Table, "read_block", noting)
        for _ in range(2):
            assert connection.sql(
                'select max(frame_index) from frame where "index" < 4'
            ).fetchall() == [(3,)]
    assert asked == {"frame_index", "index", "episode_index"}
