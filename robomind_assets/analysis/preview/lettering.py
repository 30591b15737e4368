"""A line of text as an image. Users' text goes only through here, and is never markup."""

from functools import lru_cache
from itertools import groupby

from PIL import Image, ImageDraw, ImageFont

from robomind_assets.analysis.preview.fonts import font_for
from robomind_assets.analysis.preview.style import GAP, INK, PAPER
from robomind_assets.errors import printable


def line(
    text: str,
    width: int,
    size: int = 14,
    colour: str = INK,
    shade: str = PAPER,
    is_bold: bool = False,
) -> Image.Image:
    """Cut short with an ellipsis if it does not fit. The shade is as wide as the text."""
    image = Image.new("RGB", (width, round(1.5 * size)), PAPER)
    # No character that can be seen is narrower than a pixel, so the rest need not be measured.
    text = _fitted(printable(" ".join(text.split())[:width]), width - 2 * GAP, size, is_bold)
    runs = [
        (font, "".join(run)) for font, run in groupby(text, lambda c: font_for(c, size, is_bold))
    ]
    lengths = [font.getlength(run) for font, run in runs]
    pen, left = ImageDraw.Draw(image), float(GAP)
    pen.rectangle((0, 0, sum(lengths) + 2 * GAP, image.height - 2), shade)
    for (font, run), length in zip(runs, lengths, strict=True):
        pen.text((left, round(1.08 * size)), run, colour, font, anchor="ls")
        left += length
    return image


def _fitted(text: str, width: int, size: int, is_bold: bool) -> str:
    used, fitting = 0.0, 0
    for count, character in enumerate(text, 1):
        used += _advance(font_for(character, size, is_bold), character)
        if used > width:
            return f"{text[:fitting]}…"
        if used + size <= width:
            fitting = count
    return text


@lru_cache(4096)
def _advance(font: ImageFont.FreeTypeFont, character: str) -> float:
    return font.getlength(character)
