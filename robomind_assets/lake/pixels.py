"""Stored image bytes as pixels."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from robomind_assets.contract.images import ImageFormat, Layout, Shape, probe
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError

_PILLOW_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_PNG_BIT_DEPTH, _PNG_INTERLACE = 24, 28
"""Where these are in the file."""
_BARE_DEPTHS = {1: "u1", 2: "<u2", 4: "<f4"}


def decode_rgb_into(out: Array, data: bytes, stored: ImageFormat, color_order: str = "rgb") -> None:
    """Fill `out`, which is (height, width, 3) uint8, scaling the image if its size is another."""
    layout = _layout(data, False, stored)
    height, width, _ = out.shape
    is_bare = layout.encoding == "bare"
    is_swapped = color_order != (stored.bare_color_order if is_bare else stored.color_order)
    if layout.encoding == "jpeg":
        # libjpeg scales by eighths as it decodes, which is quicker than not scaling.
        options = {"buffer": out} if layout.shape[:2] == (height, width) else {}
        order = "bgr" if is_swapped else "rgb"
        pixels = _decode_jpeg(data, order, min_height=height, min_width=width, **options)
        if options:
            return
    else:
        pixels = (
            np.frombuffer(data, np.uint8).reshape(layout.shape) if is_bare else _open(data, "RGB")
        )
        pixels = pixels[..., ::-1] if is_swapped else pixels
    out[:] = _resized(pixels, height, width, Image.Resampling.BILINEAR)


def scale_like_stored(pixels: Array, height: int, width: int) -> Array:
    """A live camera's frame, as `decode_rgb_into` would have scaled it from a JPEG."""
    old_height, old_width, _ = pixels.shape
    for eighths in range(1, 8):
        rows, columns = -(-old_height * eighths // 8), -(-old_width * eighths // 8)
        if rows >= height and columns >= width:
            # libjpeg averages for a half, a quarter and an eighth, and otherwise drops frequencies.
            method = Image.Resampling.LANCZOS if 8 % eighths else Image.Resampling.BOX
            pixels = _resized(pixels, rows, columns, method)
            break
    return _resized(pixels, height, width, Image.Resampling.BILINEAR)


def decode_depth_into(out: Array, data: bytes, stored: ImageFormat) -> None:
    """Fill `out`, which is (height, width) floats, with millimetres. 0 is no reading."""
    layout = _layout(data, True, stored)
    height, width, channels = layout.shape
    if layout.encoding == "bare":
        pixels = np.frombuffer(data, _BARE_DEPTHS[len(data) // (height * width)])
    elif layout.encoding == "jpeg":  # Pillow would keep quiet about damage.
        pixels = _decode_jpeg(data, "gray" if channels == 1 else "rgb")
    elif channels > 1 and data[_PNG_BIT_DEPTH] == 16:
        pixels = _first_16_bit_channel(data, layout.shape)
    else:
        pixels = _open(data, None)
    distances = pixels.reshape(height, width, -1)[..., 0]
    if distances.dtype.kind == "f":
        distances = np.where(np.isfinite(distances), distances, np.float32(0))
    # Averaging across an edge would invent distances.
    out[:] = _resized(distances, out.shape[0], out.shape[1], Image.Resampling.NEAREST)
    if stored.metres_up_to and distances.max() <= stored.metres_up_to:
        out *= 1000


def stored_size(data: bytes, is_depth: bool, stored: ImageFormat) -> tuple[int, int]:
    """Height and width."""
    height, width, _ = _layout(data, is_depth, stored).shape
    return height, width


def _layout(data: bytes, is_depth: bool, stored: ImageFormat) -> Layout:
    if layout := probe(data, is_depth, stored.bare_shape):
        return layout
    raise ImageError("it is empty, cut off or not an image")


def _decode_jpeg(data: bytes, colorspace: str, **options: Any) -> Array:
    """Strictly, because libjpeg's warnings are the only sign of damage in a JPEG's data."""
    for unpadded in _without_padding(data):
        with suppress(ValueError):
            return simplejpeg.decode_jpeg(unpadded, colorspace, **options)
    try:
        return simplejpeg.decode_jpeg(data, colorspace, **options)
    except ValueError as error:
        raise ImageError(f"it cannot be decoded ({error})") from error


def _without_padding(jpeg: bytes) -> Iterator[bytes]:
    """What a JPEG may have been before a camera put zeros in front of its end marker.

    libjpeg warns of those in the words that it has for damage, so the warning cannot be let pass.
    """
    end = jpeg.rfind(b"\xff\xd9")
    if jpeg[end - 1] == 0:
        body = jpeg[:end].rstrip(b"\0")
        # The data's own last bytes can be zeros. Most first, so that a sound JPEG is decoded once.
        for own in range(min(2, end - len(body)), -1, -1):
            yield body + bytes(own) + jpeg[end:]


def _first_16_bit_channel(png: bytes, shape: Shape) -> Array:
    """Pillow keeps one byte of each value of such a PNG, but can be told which."""
    height, width, channels = shape
    compressed, at = [], 8
    while at < len(png):
        size = int.from_bytes(png[at : at + 4], "big")
        if png[at + 4 : at + 8] == b"IDAT":
            compressed.append(png[at + 8 : at + 8 + size])
        at += size + 12

    def unpacked(mode: str, raw_mode: str) -> Array:
        arguments = (b"".join(compressed), "zip", raw_mode, png[_PNG_INTERLACE])
        return np.asarray(Image.frombytes(mode, (width, height), *arguments))

    try:
        Image.open(io.BytesIO(png))  # It checks the header, and refuses a decompression bomb.
        if channels == 2:  # The pixel's four bytes fit those of RGBA.
            return unpacked("RGBA", "RGBA").view(">u2")[..., 0].astype(np.uint16)
        mode = "RGBA"[:channels]
        high, low = (unpacked(mode, f"{mode};16{order}")[..., 0] for order in "BL")
    except _PILLOW_ERRORS as error:
        raise ImageError(f"it cannot be decoded ({error})") from error
    return high.astype(np.uint16) << 8 | low


def _open(data: bytes, mode: str | None) -> Array:
    try:
        image = Image.open(io.BytesIO(data))
        return np.asarray(image.convert(mode) if mode else image)
    except _PILLOW_ERRORS as error:
        raise ImageError(f"it cannot be decoded ({error})") from error


def _resized(pixels: Array, height: int, width: int, method: Image.Resampling) -> Array:
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), method))
