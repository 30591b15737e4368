"""Whether stored frames are whole, judged as the ingest judges them."""

from collections.abc import Iterable

import pyarrow as pa

from robomind_assets.contract.images import ImageCheck
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import finite_frames, to_vectors
from robomind_assets.errors import ImageError
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.write.ledger import Shapes

COLUMNS = (*ROBOT.vectors, ROW_ID, "quality_status")


def flagged_frames(
    rows: pa.Table, store: ImageStore, shapes: Shapes
) -> Iterable[tuple[int, int, str | None]]:
    """Each flagged frame's number, its status, and what is broken in it, if anything."""
    flagged = rows.filter(rows["quality_status"].to_numpy() != 0)
    checks = {c.column: ImageCheck(c.is_depth, shapes.get(c.column)) for c in ROBOT.cameras}
    finite = finite_frames(to_vectors(flagged, ROBOT.vectors))
    facts = (flagged[name].to_pylist() for name in ("frame_index", "quality_status", ROW_ID))
    for frame, status, row_id, is_finite in zip(*facts, finite, strict=True):
        try:
            is_whole = all(check(store.read(column, row_id)) for column, check in checks.items())
        except ImageError:
            is_whole = False
        yield (
            frame,
            status,
            "a broken image" if not is_whole else None if is_finite else "NaN or Inf",
        )
