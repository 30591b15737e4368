import hashlib
import json

import numpy as np
import pyarrow as pa
import pypaimon.multimodal
import pytest

from robomind_assets.errors import PublicationError, SettingError, WarehouseError
from robomind_assets.lake.version import open_version
from robomind_assets.pipeline.runs import materialize
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    V2,
    V3,
    folder_state,
    ingest,
    publish,
    recording,
    stock_arrow,
    stock_delete,
    stock_rows,
    stock_stats,
    stock_table,
    stock_update,
)


def test_our_additions_to_the_statistics(shared):
    warehouse = shared / "warehouse"
    stats, frames = stock_stats(warehouse), stock_rows(warehouse, "frame")
    train = [e for e in stock_rows(warehouse, "episode") if e["split"] == "train"]
    keys = sorted(e["source_episode_key"] for e in train if e["success"])
    actions = [
        f["action"] for f in frames if f["episode_index"] in {e["episode_index"] for e in train}
    ]
    states = [
        f["state_joint_position_left"] + f["state_joint_position_right"]
        for f in frames
        if f["episode_id"] in keys
    ]
    assert (stats["count"], stats["act"]["state"]["count"]) == (len(actions), len(states))
    assert len(states) < len(actions) < len(frames)
    np.testing.assert_allclose([stats["q01"], stats["q99"]], np.quantile(actions, (0.01, 0.99), 0))
    np.testing.assert_allclose(stats["act"]["state"]["mean"], np.mean(states, 0), atol=1e-12)
    np.testing.assert_allclose(stats["act"]["state"]["std"], np.std(states, 0), atol=1e-12)
    manifest = "".join(f"{key}\n" for key in keys).encode()
    assert stats["act"]["split_manifest_sha256"] == hashlib.sha256(manifest).hexdigest()
    assert (stats["episode_snapshot_id"], stats["source_snapshot_id"]) == (1, 2)


def test_newest_goes_by_snapshot_and_the_group_id_stays(published):
    for tag in ("zebra", "it's <b>|1"):
        publish(published, statistics_version=tag)
    stock_table(published, "info").raw_table.create_tag("a user's bookmark")
    newest = open_version(published)
    assert newest.tag == "it's <b>|1"
    assert newest.info["group_id"] == open_version(published, V1).info["group_id"]
    unchanged = publish(published)
    assert (unchanged.published, unchanged.tag) == (False, newest.tag)


@pytest.mark.parametrize("tag", [V1, "", " ", "a/b", "..\\x", "two\nlines", "x" * 300])
def test_a_taken_or_malformed_tag_is_refused_before_any_work(published, tree, tag):
    recording(tree / TRAIN / "later")
    before = folder_state(published)
    with pytest.raises(SettingError, match="Tag"):
        ingest(tree, published, statistics_version=tag)
    assert folder_state(published) == before


def test_a_partly_applied_tag_is_no_version_and_is_never_reused(published):
    stock_table(published, "episode").raw_table.create_tag(V2)
    stock_update(published, "frame", 0, quality_status=1)
    with pytest.raises(WarehouseError, match="no complete version"):
        open_version(published, V2)
    with pytest.raises(SettingError, match=r"partly applied.*Name another"):
        publish(published, statistics_version=V2)
    assert publish(published).tag == V3


@pytest.mark.parametrize(
    ("role", "tag", "mismatch"),
    [("frame", "x", "frame snapshot"), ("episode", "x", "episode snapshot"), (None, "y", "Tag x")],
)
def test_info_alone_refuses_statistics_that_do_not_match(published, role, tag, mismatch):
    materialize(["stat"], published, statistics_version="x")
    if role:
        stock_update(published, role, 1, quality_status=1)
    with pytest.raises(PublicationError, match=mismatch):
        materialize(["info"], published, statistics_version=tag)
    assert stock_table(published, "episode").raw_table.list_tags() == [V1]


@pytest.mark.parametrize(
    ("role", "values", "claim"),
    [
        ("frame", {"index": 999}, "frame_ranges_are_contiguous"),
        ("episode", {"dataset_to_index": 999}, "frame_ranges_are_contiguous"),
        ("frame", {"episode_index": 99}, "frame_counts_match"),
        ("episode", {"source_episode_key": None}, "identities_are_unique"),
        ("episode", {"split": "val"}, "codes_are_known .*`val` is written `eval`"),
        ("frame", {"action": [0.0] * 14}, "action_is_complete"),
    ],
)
def test_info_refuses_tables_that_break_a_claim(published, role, values, claim):
    stock_update(published, role, 1, **values)
    with pytest.raises(PublicationError, match=claim):
        materialize(["info"], published)


def test_metadata_that_readers_could_not_parse_is_refused(published):
    stock_update(published, "episode", 1, metadata="looks fine")
    with pytest.raises(WarehouseError, match="is not a JSON object"):
        publish(published)


def test_a_doubled_frame_is_refused(published):
    stock_table(published, "frame").add(stock_arrow(published, "frame").slice(3, 1))
    with pytest.raises(PublicationError, match="identities_are_unique"):
        publish(published)


def test_corrected_master_joints_reach_action_and_no_earlier_version(published):
    before = stock_rows(published, "frame", V1)
    blobs = sorted(published.rglob("*.blob"))
    stock_delete(published, "frame", "index = 2")
    stock_update(published, "frame", 20, action_joint_position_right=[0.5] * 7)
    publish(published)
    after = {row["index"]: row for row in stock_rows(published, "frame", V2)}
    assert after[20]["action"] == before[20]["action"][:7] + [0.5] * 7
    assert [row for row in before if after.get(row["index"]) != row] == [before[2], before[20]]
    assert stock_rows(published, "frame", V1) == before
    assert sorted(published.rglob("*.blob")) == blobs


def test_a_table_with_another_schema_is_refused_untouched(tree, files, warehouse):
    connection = pypaimon.multimodal.connect(
        database="robomind", options={"warehouse": str(warehouse)}
    )
    connection.create_table("agilex__stat", data=pa.table({"feature": [1]}))
    before = folder_state(warehouse)
    with pytest.raises(WarehouseError, match=r"agilex__stat .* differs in feature"):
        ingest(tree, warehouse)
    assert folder_state(warehouse) == before


def test_a_ledger_from_a_later_release_is_refused(published):
    entry = next(published.rglob("00000001.json"))
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"format": 99}))
    with pytest.raises(WarehouseError, match="Upgrade"):
        publish(published)
