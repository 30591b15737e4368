"""Which frames are broken: those with NaN, Inf or an image that is not whole."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from robomind_assets.contract.images import layout_as
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake.edits import Found, Span, painted, spans_where
from robomind_assets.lake.images import ImageStore

NOT_FINITE = "NaN or Inf"
BROKEN_IMAGE = "a broken image"


def broken_frames(is_finite: Array, has_whole_images: Array) -> list[Span]:
    if is_finite.all() and has_whole_images.all():
        return []
    return painted(
        spans_where(~is_finite, Quality.INVALID, NOT_FINITE)
        + spans_where(~has_whole_images, Quality.INVALID, BROKEN_IMAGE)
    )


def have_whole_images(
    robot: Robot, images: ImageStore, found: Found, row_ids: Sequence[int]
) -> Array:
    """Judged as the ingest judges them. A damaged blob file says nothing about the frame."""
    is_whole = np.ones(len(row_ids), bool)
    for camera in (camera for camera in robot.cameras if camera.column not in found.lacks):
        shape = found.shapes.get(camera.column)
        for at, row_id in enumerate(row_ids):
            with suppress(ImageError):
                image = images.read(camera.column, row_id)
                is_whole[at] &= layout_as(image, camera.is_depth, shape) is not None
    return is_whole
