"""Stored image bytes as pixels."""

import io

import numpy as np
import simplejpeg
from PIL import Image

from robomind_assets.contract.images import Shape, probe
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError


def decode_rgb(data: bytes, bare_shape: Shape | None = None) -> Array:
    """(height, width, 3) uint8 in true colour."""
    layout = probe(data, False, bare_shape)
    if layout is None:
        raise ImageError("it is empty, cut off or not an image")
    if layout.encoding == "bare":
        return np.frombuffer(data, np.uint8).reshape(layout.shape)
    try:
        if layout.encoding == "jpeg":
            return simplejpeg.decode_jpeg(data, colorspace=ROBOT.stored_color_order)
        pixels = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    except (OSError, ValueError, SyntaxError) as error:
        raise ImageError(f"it cannot be decoded ({error})") from error
    return pixels[..., ::-1] if ROBOT.stored_color_order == "bgr" else pixels


def decode_depth(data: bytes, bare_shape: Shape | None = None) -> Array:
    """(height, width) uint16 in the source's units."""
    layout = probe(data, True, bare_shape)
    if layout is None:
        raise ImageError("it is empty, cut off or not an image")
    height, width, _ = layout.shape
    if layout.encoding == "bare":
        pixels = np.frombuffer(data, f"<u{len(data) // (height * width)}")
    else:
        try:
            pixels = np.asarray(Image.open(io.BytesIO(data)))
        except (OSError, ValueError, SyntaxError) as error:
            raise ImageError(f"it cannot be decoded ({error})") from error
    return pixels.reshape(height, width, -1)[..., 0].astype(np.uint16)
