"""What an image value may be, told from its structure alone: JPEG, PNG or bare pixels."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import xxhash

Shape = tuple[int, int, int]
"""Height, width, channels."""
Shapes = Mapping[str, Shape | None]
"""Image column -> shape."""

_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"IEND\xaeB`\x82"
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# A bare buffer has no header: RoboMIND's own reader goes by these two sizes.
_BARE_SIZES = ((480, 640), (720, 1280))


class Layout(NamedTuple):
    encoding: Literal["jpeg", "png", "bare"]
    shape: Shape
    header: bytes = b""
    """The leading bytes, up to and including the size."""
    trailer: bytes = b""


class ImageFormat(NamedTuple):
    """What it takes to decode one camera of one episode, beyond what its bytes say."""

    bare_shape: Shape | None = None
    """If its source was a pixel array."""
    color_order: str = "rgb"
    """What a standard decoder returns."""
    bare_color_order: str = "rgb"
    metres_up_to: float = 0
    """A depth frame with no larger value is in metres."""


def probe(data: bytes, is_depth: bool, bare_shape: Shape | None = None) -> Layout | None:
    """The layout of a whole image, or None if `data` is empty, cut off or no image."""
    layout = _probe_jpeg(data) or _probe_png(data)
    # Searching back from the end also steps over zero padding.
    if layout and min(layout.shape) > 0 and data.rfind(layout.trailer) >= len(layout.header):
        return layout
    channels, sample_sizes = (1, (1, 2, 4)) if is_depth else (3, (1,))
    for height, width in ((bare_shape[:2],) if bare_shape else ()) + _BARE_SIZES:
        if any(len(data) == height * width * channels * size for size in sample_sizes):
            return Layout("bare", (height, width, channels))
    return None


def _probe_jpeg(data: bytes) -> Layout | None:
    if not data.startswith(_JPEG_START):
        return None
    at = 2
    while at + 10 <= len(data) and data[at] == 0xFF:
        marker = data[at + 1]
        if marker in _JPEG_FRAME_MARKERS:
            shape = struct.unpack_from(">HHB", data, at + 5)
            return Layout("jpeg", shape, data[: at + 10], _JPEG_END)
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return None


def _probe_png(data: bytes) -> Layout | None:
    if not data.startswith(_PNG_START) or len(data) < 26:
        return None
    width, height, _, color_type = struct.unpack_from(">IIBB", data, 16)
    return Layout("png", (height, width, _PNG_CHANNELS.get(color_type, 0)), data[:26], _PNG_END)


def layout_as(data: bytes, is_depth: bool, shape: Shape | None) -> Layout | None:
    """None unless it is a whole image of this size."""
    layout = probe(data, is_depth, shape)
    return layout if layout and shape and layout.shape[:2] == shape[:2] else None


class ImageCheck:
    """Notes the frames of one camera that are no whole image of the expected size."""

    def __init__(self, is_depth: bool, shape: Shape | None) -> None:
        self._is_depth, self._shape = is_depth, shape
        self.broken: list[int] = []

    def passing(self, images: Iterable[bytes]) -> Iterator[bytes]:
        header = trailer = b""
        for frame, image in enumerate(images):
            # One camera's frames share a header, so most need no parsing.
            if not (header and image.startswith(header) and image.rfind(trailer) >= len(header)):
                if layout := layout_as(image, self._is_depth, self._shape):
                    header, trailer = layout.header, layout.trailer
                else:
                    self.broken.append(frame)
            yield image


class ImageDigest:
    """Identifies a recording's image bytes, fed camera by camera and frame by frame."""

    def __init__(self) -> None:
        self._digest = xxhash.xxh3_128()

    def passing(self, images: Iterable[bytes]) -> Iterator[bytes]:
        update = self._digest.update
        for image in images:
            update(len(image).to_bytes(8, "little"))
            update(image)
            yield image

    def hexdigest(self) -> str:
        return self._digest.hexdigest()


def digest_images(images: Iterable[bytes]) -> str:
    digest = ImageDigest()
    for _ in digest.passing(images):
        pass
    return digest.hexdigest()
