"""What stock Paimon tools may do to the tables does not break us, nor we them."""

import json

import numpy as np
import pyarrow as pa
import pytest
from pypaimon import CatalogFactory
from pypaimon.benchmark.act import robomind_agilex as reference
from pypaimon.schema.schema_change import SchemaChange
from pypaimon_rust.datafusion import SQLContext

from robomind_assets.contract.tables import ROLES
from robomind_assets.errors import WarehouseError
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    contents,
    episodes_by_key,
    flip_image_byte,
    images_of,
    ingest,
    key_of,
    label,
    publish,
    put_value,
    recording,
    robomind,
    stock_add_column,
    stock_arrow,
    stock_delete,
    stock_rows,
    stock_table,
    stock_update,
    verify,
)

FIRST, A, B = "state_end_effector_left", "action_joint_position_left", "action_joint_effort_right"


@pytest.mark.parametrize(
    "updates", [[[FIRST]], [[A, B], [A]], [[A], [A, B], [B], [FIRST, "action"]]]
)
def test_any_update_of_vectors_reads_back(published, updates):
    expected = stock_rows(published, "frame")[3]
    for value, columns in enumerate(updates):
        values = {name: [float(value)] * len(expected[name]) for name in columns}
        stock_update(published, "frame", 3, **values)
        expected |= values
        assert stock_rows(published, "frame")[3] == expected
    publish(published)
    action = np.float32(expected[A] + expected["action_joint_position_right"]).tolist()
    assert stock_rows(published, "frame", V2)[3] == expected | {"action": action}


def test_the_next_writer_repairs_a_table_that_an_update_broke(tree, files, warehouse):
    reference.run_local_pipeline(tree, warehouse)
    before = contents(warehouse, V1)
    stock_delete(warehouse, "frame", "index = 1")
    stock_update(warehouse, "frame", 3, **{FIRST: [1.0] * 7})
    with pytest.raises(ValueError, match="same write columns"):
        stock_rows(warehouse, "frame")

    publish(warehouse)
    stock_update(warehouse, "frame", 4, **{FIRST: [2.0] * 7})

    expected = [
        row | {FIRST: [row["index"] - 2.0] * 7} if row["index"] in (3, 4) else row
        for row in before[1]
    ]
    assert stock_rows(warehouse, "frame") == expected[:1] + expected[2:]
    assert contents(warehouse, V1) == before


def test_paimon_rust_reads_all_four_tables(tree, files, warehouse):
    ingest(tree, warehouse)
    label(warehouse, key_of(files[1]), "--status", "review", "--frames", "1:3")
    flip_image_byte(warehouse, images_of(files[0])[0])
    ingest(tree, warehouse, replace=[key_of(files[0])])
    context = SQLContext()
    context.register_catalog("lake", {"warehouse": str(warehouse)})
    for role in ROLES:
        rows = pa.Table.from_batches(context.sql(f"select * from lake.robomind.agilex__{role}"))
        order = "index" if role == "frame" else rows.column_names[0]
        assert (
            rows.drop("_ROW_ID").sort_by(order).to_pylist()
            == stock_arrow(warehouse, role).to_pylist()
        )


def test_added_columns_are_kept_and_null_for_new_rows(published, tree):
    stock_add_column(published, "frame", "reward", pa.float64())
    stock_add_column(published, "episode", "note", pa.string())
    stock_update(published, "frame", 2, reward=0.5)
    stock_update(published, "episode", 1, note="good")
    catalog = CatalogFactory.create({"warehouse": str(published)})
    catalog.alter_table(
        "robomind.agilex__episode", [SchemaChange.rename_column("note", "remark")], False
    )
    recording(tree / TRAIN / "new")

    run = ingest(tree, published)

    query = """select (select sum(reward) from frame) as sum, (select count(reward) from frame) as
        count, (select list(remark order by episode_index) from episode) as remarks"""
    (found,) = json.loads(robomind("sql", "--warehouse", published, "--json", query).stdout)
    assert found == {"sum": 0.5, "count": 1, "remarks": [None, "good", None, None, None, None]}
    assert len(stock_rows(published, "frame", V2, ["index", "reward"])) == run.frame_count
    verify(published)


def test_a_column_with_an_index_is_not_updated(published):
    key = next(iter(episodes_by_key(published)))
    stock_table(published, "frame").raw_table.create_global_index("quality_status")
    refused = label(published, key, "--status", "invalid", "--frames", "0:2", fails=True)
    assert "quality_status in robomind.agilex__frame, which has a global index" in refused.stderr
    label(published, key, "--status", "review")
    publish(published)
    assert not any(row["quality_status"] for row in stock_rows(published, "frame", V2))


@pytest.mark.parametrize("change", [{FRONT.column: None}, {FRONT.column: b"?"}, {A: [np.nan] * 7}])
def test_a_frame_that_an_update_breaks_is_invalid(published, change):
    stock_update(published, "frame", 1, **change)
    run = publish(published)
    assert [
        row["index"]
        for row in stock_rows(published, "frame", V2, ["index", "quality_status"])
        if row["quality_status"]
    ] == [1]
    assert sum(run.flagged["frames"].values()) == 1
    assert [ActDataset(published)[at]["frame_index"] for at in range(2)] == [0, 2]
    verify(published, "--decode")


def test_a_broken_frame_is_valid_once_it_is_mended_and_not_before(tree, warehouse):
    put_value(recording(tree / TRAIN / "a"), "master/joint_position_left", (1, 0), np.nan)
    ingest(tree, warehouse)
    for change, status in (({"quality_status": 0}, 2), ({A: [0.0] * 7}, 0)):
        stock_update(warehouse, "frame", 1, **change)
        publish(warehouse)
        assert stock_rows(warehouse, "frame")[1]["quality_status"] == status


def test_stray_files_are_ignored(published, tree):
    for folder in [path for path in published.rglob("*") if path.is_dir()]:
        (folder / ".DS_Store").write_bytes(b"\0")
    recording(tree / TRAIN / "new")
    assert ingest(tree, published).tag == V2
    verify(published)


def test_there_is_one_frame_count_after_deletes(published):
    stock_delete(published, "episode", "episode_index = 4")
    run = publish(published)
    newest = json.loads(robomind("versions", "--warehouse", published, "--json").stdout)[-1]
    counted = robomind("sql", "--warehouse", published, "--csv", "select count(*) from frame")
    assert run.frame_count == newest["frames"] == int(counted.stdout.split()[-1])


def test_a_dropped_column_is_refused(published):
    catalog = CatalogFactory.create({"warehouse": str(published)})
    catalog.alter_table("robomind.agilex__episode", [SchemaChange.drop_column("success")], False)
    with pytest.raises(WarehouseError, match="differs in success"):
        publish(published)
