"""Stored image bytes as pixels."""

import io

import numpy as np
import simplejpeg
from PIL import Image

from robomind_assets.contract.images import Layout, Shape, probe
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError


def decode_rgb_into(
    out: Array, data: bytes, bare_shape: Shape | None = None, color_order: str = "rgb"
) -> None:
    """Fill `out`, which is (height, width, 3) uint8, scaling the image if its size is another."""
    layout = _layout(data, False, bare_shape)
    height, width, _ = out.shape
    is_swapped = color_order != ("rgb" if layout.encoding == "bare" else ROBOT.stored_color_order)
    if layout.encoding == "jpeg":
        # libjpeg scales by eighths as it decodes, which is quicker than not scaling.
        options = {"buffer": out} if layout.shape[:2] == (height, width) else {}
        order = "bgr" if is_swapped else "rgb"
        try:
            pixels = simplejpeg.decode_jpeg(
                data, order, min_height=height, min_width=width, **options
            )
        except ValueError as error:
            raise ImageError(f"it cannot be decoded ({error})") from error
        if options:
            return
    else:
        is_bare = layout.encoding == "bare"
        pixels = (
            np.frombuffer(data, np.uint8).reshape(layout.shape) if is_bare else _open(data, "RGB")
        )
        pixels = pixels[..., ::-1] if is_swapped else pixels
    out[:] = _resized(pixels, height, width, Image.Resampling.BILINEAR)


def decode_depth_into(out: Array, data: bytes, bare_shape: Shape | None = None) -> None:
    """Fill `out`, which is (height, width), with distances in the source's units."""
    layout = _layout(data, True, bare_shape)
    height, width, _ = layout.shape
    if layout.encoding == "bare":
        pixels = np.frombuffer(data, f"<u{len(data) // (height * width)}")
    else:
        pixels = _open(data, None)
    distances = pixels.reshape(height, width, -1)[..., 0]
    # Averaging across an edge would invent distances.
    out[:] = _resized(distances, out.shape[0], out.shape[1], Image.Resampling.NEAREST)


def _layout(data: bytes, is_depth: bool, bare_shape: Shape | None) -> Layout:
    if layout := probe(data, is_depth, bare_shape):
        return layout
    raise ImageError("it is empty, cut off or not an image")


def _open(data: bytes, mode: str | None) -> Array:
    try:
        image = Image.open(io.BytesIO(data))
        return np.asarray(image.convert(mode) if mode else image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ImageError(f"it cannot be decoded ({error})") from error


def _resized(pixels: Array, height: int, width: int, method: Image.Resampling) -> Array:
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), method))
