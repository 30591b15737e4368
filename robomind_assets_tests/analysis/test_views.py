import json

import pyarrow as pa

from robomind_assets.analysis import connect
from robomind_assets_tests.support import (
    TRAIN,
    ingest,
    label,
    recording,
    stock_add_column,
    stock_update,
)


def query(warehouse, sql):
    return connect(warehouse, unpublished=True).sql(sql).fetchall()


def test_episodes_have_their_task_and_reasons(tree, warehouse):
    recording(tree / TRAIN / "a")
    ingest(tree, warehouse)
    recording(tree / "failure_data/cups/抓取 失败/b")
    recording(tree / "failure_data/cups/slipped/c")
    ingest(tree / "failure_data/cups/抓取 失败", warehouse)
    ingest(tree, warehouse)
    label(warehouse, "a", "--status", "review", "--reason", "shaky")
    stock_update(warehouse, "episode", 2, success=True)
    sql = "select task, failure_reason, quality_reason from episode"
    assert query(warehouse, sql) == [
        ("task", None, "shaky"),
        ("cups", "抓取 失败", None),
        ("cups", None, None),
    ]
    # As pypaimon's importer writes it.
    metadata = json.dumps({"source_key": "old/success_episodes/train/a/data/trajectory.hdf5"})
    stock_update(warehouse, "episode", 0, metadata=metadata)
    assert query(warehouse, "select episode_index from episode where task = 'old'") == [(0,)]


def test_bytes_add_up_to_the_frame_tables_files(tree, warehouse):
    recording(tree / TRAIN / "long", frames=60)
    recording(tree / TRAIN / "short", frames=6)
    ingest(tree, warehouse)
    (long,), (short,) = query(warehouse, "select bytes from episode")
    on_disk = sum(file.stat().st_size for file in warehouse.glob("*/agilex__frame/bucket-0/*"))
    assert abs(long + short - on_disk) <= 1
    assert long > 5 * short


def test_only_a_query_that_uses_a_derived_column_pays_for_it(published):
    stock_update(published, "episode", 0, metadata="not JSON")
    for file in published.glob("*/agilex__frame/bucket-0/*"):
        file.unlink()
    assert query(published, "select count(*) from episode") == [(5,)]


def test_a_users_own_column_keeps_its_name(published):
    stock_add_column(published, "episode", "Task", pa.int64())
    stock_update(published, "episode", 1, Task=7)
    assert query(published, "select task, bytes > 0 from episode where task > 0") == [(7, True)]
    assert len(query(published, "select * from episode")[0]) == 12 + 4


def test_steps_join_with_frames(published):
    assert query(published, "select * from step") == []
    steps = [{"start": 0, "stop": 3, "text": "reach"}, {"start": 5, "stop": 7, "text": "grasp"}]
    stock_update(published, "episode", 1, metadata=json.dumps({"steps": steps}))
    sql = """select step_index, text, list(frame_index order by frame_index)
        from frame join step using (episode_index)
        where frame_index >= start and frame_index < stop group by all order by all"""
    assert query(published, sql) == [(0, "reach", [0, 1, 2]), (1, "grasp", [5, 6])]
