import io
import struct
import zlib

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from robomind_assets.contract.images import ImageFormat
from robomind_assets.errors import ImageError
from robomind_assets.lake.pixels import decode_depth_into, decode_rgb_into

SIZE = (32, 48)


def jpeg(seed, mode="RGB", **options):
    """Noise, or for odd seeds noise above flat grey, whose data can itself end in a zero."""
    pixels = np.random.default_rng(seed).integers(0, 256, (*SIZE, 3), np.uint8)
    if seed % 2:
        pixels[8:] = 128
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def padded(data, zeros):
    return data[:-2] + bytes(zeros) + data[-2:]


def colour(data, size=SIZE):
    decode_rgb_into(out := np.empty((*size, 3), np.uint8), data, ImageFormat())
    return out


def depth(data, size=SIZE):
    decode_depth_into(out := np.empty(size, np.float32), data, ImageFormat())
    return out


@pytest.mark.parametrize("zeros", [0, 1, 3, 8, 4096])
def test_zeros_before_a_jpegs_end_marker_are_padding(zeros):
    originals = [jpeg(seed) for seed in range(200)] + [jpeg(0, progressive=True)]
    assert any(data.endswith(b"\0\xff\xd9") for data in originals)
    for original in originals:
        data = padded(original, zeros) + bytes(zeros)
        expected = np.asarray(Image.open(io.BytesIO(data)))
        np.testing.assert_array_equal(colour(data), expected)
        np.testing.assert_array_equal(colour(data, (16, 24)), colour(original, (16, 24)))
        np.testing.assert_array_equal(depth(data), expected[..., 0])
    grey = padded(jpeg(0, "L"), zeros)
    np.testing.assert_array_equal(depth(grey), Image.open(io.BytesIO(grey)))


@pytest.mark.parametrize("decode", [colour, depth])
@pytest.mark.parametrize("zeros", [0, 500])
def test_damage_that_libjpeg_notices_is_an_error_with_or_without_padding(decode, zeros):
    sound = jpeg(0, quality=98)
    start, end = sound.index(b"\xff\xda") + 14, len(sound) - 2
    places = range(start, end - 200, 37)
    damaged = [sound[:at] + sound[at + 100 :] for at in places]
    damaged += [sound[:at] + sound[at - 100 :] for at in places[3:]]
    damaged += [sound[:at] + bytes(end - at) + sound[end:] for at in places]
    noticed = 0
    for data in damaged:
        try:
            simplejpeg.decode_jpeg(data)
        except ValueError:
            noticed += 1
            with pytest.raises(ImageError, match="cannot be decoded"):
                decode(padded(data, zeros))
    assert noticed > len(damaged) / 2


def png_of_16_bits(values, color_type):
    """Each row is filtered against the pixel to its left, and the data is in two chunks."""

    def chunk(kind, body):
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    octets = np.diff(values.astype(">u2").view(np.uint8), axis=1, prepend=np.uint8(0))
    data = zlib.compress(b"".join(b"\1" + row.tobytes() for row in octets))
    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, color_type, 0, 0, 0)
    chunks = ((b"IHDR", header), (b"IDAT", data[:50]), (b"IDAT", data[50:]), (b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*parts) for parts in chunks)


@pytest.mark.parametrize(("color_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_a_depth_png_keeps_all_16_bits(color_type, channels):
    values = np.random.default_rng(0).integers(0, 2**16, (*SIZE, channels))
    values[0, 0, 0] = 3778
    data = png_of_16_bits(values, color_type)
    assert depth(data)[0, 0] == 3778
    np.testing.assert_array_equal(depth(data), values[..., 0])
    np.testing.assert_array_equal(depth(data, (16, 24)), values[1::2, 1::2, 0])
    with pytest.raises(ImageError, match="cannot be decoded"):
        depth(data[:300] + data[-12:])
