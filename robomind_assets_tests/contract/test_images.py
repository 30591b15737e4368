import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from robomind_assets.contract.images import ImageCheck, digest_images, probe

sides = st.integers(1, 40)
kinds = st.sampled_from([("JPEG", "RGB"), ("JPEG", "L"), ("PNG", "RGB"), ("PNG", "I;16")])


def encoded(kind, height, width, **options):
    pixels = np.random.default_rng(0).integers(0, 255, (height, width), np.uint8)
    data = io.BytesIO()
    Image.fromarray(pixels).convert(kind[1]).save(data, kind[0], **options)
    return data.getvalue()


@given(kinds, sides, sides, st.integers(0, 50), st.booleans())
def test_shape_is_pillows_with_or_without_padding(kind, height, width, padding, progressive):
    data = encoded(kind, height, width, progressive=progressive)
    bands = len(Image.open(io.BytesIO(data)).getbands())
    assert probe(data + bytes(padding), False).shape == (height, width, bands)


@given(kinds, sides, st.data())
def test_every_cut_is_noticed_even_after_a_whole_frame(kind, side, draw):
    data = encoded(kind, side, side)
    cut = data[: draw.draw(st.integers(0, len(data) - 1))] + bytes(draw.draw(st.integers(0, 9)))
    check = ImageCheck(False, (side, side, 3))
    assert list(check.passing([data, cut, data])) == [data, cut, data]
    assert check.broken == [1]


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"]), st.binary())
def test_arbitrary_bytes_are_no_image(start, rest):
    assert probe(start + rest.replace(b"\xd9", b""), False) is None


def test_a_thumbnails_end_does_not_pass_for_the_images():
    data = encoded(("JPEG", "RGB"), 16, 16, comment=encoded(("JPEG", "RGB"), 2, 2))
    assert probe(data, False).shape == (16, 16, 3)
    assert probe(data[:-10], False) is None


@pytest.mark.parametrize(
    ("size", "is_depth", "shape"),
    [
        (921_600, False, (480, 640, 3)),
        (2_764_800, False, (720, 1280, 3)),
        (307_200, True, (480, 640, 1)),
        (921_600, True, (720, 1280, 1)),
    ],
)
def test_bare_buffers_are_known_by_size(size, is_depth, shape):
    assert probe(bytes(size), is_depth).shape == shape
    assert probe(bytes(size - 1), is_depth) is None


def test_a_frame_of_another_size_fails_the_check():
    check = ImageCheck(False, (8, 8, 3))
    list(check.passing(encoded(("JPEG", "RGB"), 8, width) for width in (9, 8, 9, 8)))
    assert check.broken == [0, 2]


def test_the_digest_knows_where_images_end():
    assert digest_images([b"ab", b"c"]) != digest_images([b"a", b"bc"])
