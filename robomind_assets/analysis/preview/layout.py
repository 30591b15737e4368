"""Putting images together, and saving the result."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from PIL import Image

from robomind_assets.analysis.preview.style import GAP, PAPER
from robomind_assets.files import drafting


def offsets(lengths: Sequence[int], gap: int, margin: int = 0) -> list[int]:
    """Where each starts, and last where another would."""
    return list(accumulate((length + gap for length in lengths), initial=margin))


def stacked(parts: Sequence[Image.Image], gap: int = 0, margin: int = 0) -> Image.Image:
    *tops, end = offsets([part.height for part in parts], gap, margin)
    size = max(part.width for part in parts) + 2 * margin, end - gap + margin
    return _pasted(parts, [(margin, top) for top in tops], size)


def in_a_row(parts: Sequence[Image.Image]) -> Image.Image:
    *lefts, end = offsets([part.width for part in parts], GAP)
    size = end - GAP, max(part.height for part in parts)
    return _pasted(parts, [(left, 0) for left in lefts], size)


def _pasted(
    parts: Sequence[Image.Image], places: Sequence[tuple[int, int]], size: tuple[int, int]
) -> Image.Image:
    whole = Image.new("RGB", size, PAPER)
    for part, place in zip(parts, places, strict=True):
        whole.paste(part, place)
    return whole


def save(picture: Image.Image, path: Path) -> None:
    with drafting(path) as draft:
        if path.name.lower().endswith(".png"):
            picture.save(draft, "PNG", compress_level=2)  # Photographs gain little from more.
        else:
            picture.save(draft, "JPEG", quality=85, subsampling=0)  # Thin lines keep their colour.
