"""A camera's image at a small size, or a tile that says why there is none."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from robomind_assets.analysis.episode import Footage
from robomind_assets.analysis.preview.style import DELETED, INK, shade
from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError

MOMENTS, THUMBNAIL = 8, (160, 120)
_NEAR, _MIDWAY, _FAR = "#fde725", "#21918c", "#440154"


def spread(count: int, wanted: int = MOMENTS) -> list[int]:
    """Evenly, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, wanted)).round().astype(int)).tolist()


def aspect(footage: Footage) -> float | None:
    """Width over height, or None if a few frames spread over the episode have no whole image."""
    for at in spread(len(footage)):
        with suppress(ImageError):
            if size := footage.size(at):
                return size[1] / size[0]
    return None


def thumbnails(footage: Footage, positions: Sequence[int]) -> list[Image.Image]:
    """All of one width, and as high as the camera's shape makes them, up to a square."""
    width, height = THUMBNAIL
    if shape := aspect(footage):
        height = round(np.clip(width / shape, width / 4, width))
    return [tile(footage, at, (width, height)) for at in positions]


def tile(footage: Footage, at: int | None, box: tuple[int, int]) -> Image.Image:
    """Of this width and height, and never stretched. `at` is None for a deleted frame."""
    if at is None:
        return _notice("deleted", shade(DELETED), box)
    try:
        if not (size := footage.size(at)):
            return _notice("no image", shade(DELETED), box)
        scale = min(box[1] / size[0], box[0] / size[1])
        height, width = (max(1, round(side * scale)) for side in size)
        pixels = footage.read(at, (height, width))
    except ImageError:
        return _notice("broken image", shade(Quality.INVALID), box)
    image = _coloured(pixels) if footage.camera.is_depth else Image.fromarray(pixels)
    return image if image.size == box else ImageOps.pad(image, box, color=INK)


def _coloured(depth: Array) -> Image.Image:
    grey = np.interp(depth, (depth.min(), max(depth.max(), depth.min() + 1)), (0, 255))
    return ImageOps.colorize(Image.fromarray(grey.astype(np.uint8)), _NEAR, _FAR, _MIDWAY)


@lru_cache(16)
def _notice(text: str, colour: str, box: tuple[int, int]) -> Image.Image:
    image, middle = Image.new("RGB", box, colour), (box[0] / 2, box[1] / 2)
    ImageDraw.Draw(image).text(middle, text, INK, ImageFont.load_default(14), anchor="mm")
    return image
