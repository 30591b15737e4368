"""Our reads plan with pypaimon's private names, so they are held to its public scan."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.contract.tables import ROW_ID
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.statistics import Moments
from robomind_assets.lake.version import open_version
from robomind_assets.sample.tree import AGILEX
from robomind_assets_tests.support import (
    FRONT,
    V1,
    stock_arrow,
    stock_delete,
    stock_rows,
    stock_update,
)


def test_reads_equal_stock_scans_after_updates_and_deletes(published):
    stock_update(published, "frame", 3, quality_status=1)
    stock_update(published, "frame", 4, action_joint_position_left=[9.0] * 7)
    stock_update(published, "frame", 14, **{FRONT.column: b"retouched"})
    stock_delete(published, "frame", "frame_index = 5")
    columns = ["index", "quality_status", "action", *AGILEX.action_columns, ROW_ID]

    latest, pinned = TableGroup(published).latest("frame"), open_version(published).tables["frame"]
    for table, tag in ((latest, None), (pinned, V1)):
        assert table.read(columns).to_pylist() == stock_rows(published, "frame", tag, columns)
        assert table.row_count == len(table.read(["index"]))
        store, row_ids = table.images(), table.read([ROW_ID])[0].to_pylist()
        images = [store.read(FRONT.column, row_id) for row_id in row_ids]
        assert images == stock_arrow(published, "frame", tag)[FRONT.column].to_pylist()
    assert latest.images().read(FRONT.column, 14) == b"retouched"
    assert (
        len(latest.read(["index"], with_deleted=True)) == pinned.row_count == latest.row_count + 5
    )


@given(st.lists(st.integers(0, 30), min_size=1).filter(sum), st.sampled_from([0, 1e6]))
def test_moments_do_not_depend_on_batches_or_offset(sizes, offset):
    values = np.random.default_rng(sizes).normal(offset, 1, (3, sum(sizes)))
    moments = Moments(3)
    for batch in np.split(values, np.cumsum(sizes), axis=1):
        moments.add(batch)
    found = moments.summary()
    assert found["count"] == sum(sizes)
    np.testing.assert_allclose(
        [found["mean"], found["std"]], [values.mean(1), values.std(1)], atol=1e-8
    )
