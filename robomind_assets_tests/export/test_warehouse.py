"""`--format warehouse`."""

import numpy as np
import pyarrow as pa
import pytest

from robomind_assets_tests.export.datasets import export
from robomind_assets_tests.support import (
    FRONT,
    V1,
    contents,
    episodes_by_key,
    flip_image_byte,
    frames_of,
    ingest,
    interrupting,
    label,
    publish,
    stock_add_column,
    stock_rows,
    stock_stats,
    stock_update,
    uploads,
    verify,
)

AS_WAREHOUSE = "--format", "warehouse"
NUMBERS = ("episode_index", "index", "dataset_from_index", "dataset_to_index")


def unnumbered(rows):
    return [{name: value for name, value in row.items() if name not in NUMBERS} for row in rows]


def test_it_has_the_rows_of_the_version_and_its_own_statistics(editable, output):
    stock_add_column(editable, "frame", "contact", pa.bool_())
    stock_update(editable, "frame", frames_of(editable, "e1")[4]["index"], contact=True)
    label(editable, "e2", "--status", "review", "--reason", "blurred")
    publish(editable)
    export(editable, output, *AS_WAREHOUSE, "--episode", "e1", "--episode", "e2")

    assert verify(output, "--decode")["ok"]
    theirs, ours = episodes_by_key(editable), episodes_by_key(output, V1)
    assert unnumbered(ours.values()) == unnumbered([theirs["e1"], theirs["e2"]])
    assert [row["episode_index"] for row in ours.values()] == [0, 1]
    train = frames_of(editable, "e1")
    assert unnumbered(stock_rows(output, "frame")) == unnumbered(train + frames_of(editable, "e2"))
    mean = np.mean([row["action"] for row in train], axis=0)
    np.testing.assert_allclose(stock_stats(output)["act"]["mean"], mean)
    assert stock_rows(output, "info")[0]["group_id"] != stock_rows(editable, "info")[0]["group_id"]


def test_it_lives_on_as_any_warehouse(numbered, output, tmp_path):
    export(numbered, output, *AS_WAREHOUSE, "--task", "task")
    moved, before = output.rename(tmp_path / "elsewhere"), contents(numbered)[0]
    summary = ingest(numbered.parent / "input", moved)
    assert (summary.episode_count, summary.duplicates) == (4, [])
    assert contents(moved)[0] == before
    assert [row["quality_status"] for row in frames_of(moved, "e0")[2:4]] == [2, 0]

    label(moved, "e0", "--clear")
    assert episodes_by_key(moved)["e0"]["instruction"] is None
    assert not any(row["quality_status"] for row in frames_of(moved, "e0"))


def test_an_older_version_has_none_of_the_later_edits(numbered, output):
    export(numbered, output, *AS_WAREHOUSE, "--tag", V1)
    publish(output)
    assert contents(output) == contents(numbered, V1)


@pytest.mark.parametrize(("commits", "is_made"), [(0, False), (0, True), (2, True), (4, True)])
def test_an_interrupted_one_carries_on(numbered, output, commits, is_made):
    with interrupting(after=commits, is_made=is_made):
        export(numbered, output, *AS_WAREHOUSE, fails=True)
    assert not list(output.glob("*.db"))
    export(numbered, output, *AS_WAREHOUSE)
    assert contents(output) == contents(numbered)
    assert len(uploads(output)) == len(uploads(numbered))


def test_a_damaged_image_stops_it_until_its_frame_is_invalid(editable, output):
    flip_image_byte(editable, frames_of(editable, "e3")[5][FRONT.column])
    options = *AS_WAREHOUSE, "--task", "zebra"
    assert "episode e3, frame 5" in export(editable, output, *options, fails=True)
    label(editable, "e3", "--status", "invalid", "--frames", "5:6")
    publish(editable)
    export(editable, output, *options)
    assert verify(output, "--decode")["ok"]
