"""A font for each character, since instructions and failure reasons come in any script."""

import logging
from functools import cache
from pathlib import Path

from matplotlib import font_manager, ft2font, get_data_path
from PIL import ImageFont

_log = logging.getLogger(__name__)
_BUNDLED = Path(get_data_path(), "fonts/ttf")
_REGULAR, _BOLD = (str(_BUNDLED / name) for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"))


def font_for(character: str, size: int, is_bold: bool) -> ImageFont.FreeTypeFont:
    return _load(_file_with(character, _BOLD if is_bold else _REGULAR), size)


@cache
def _load(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


@cache
def _file_with(character: str, usual: str) -> str:
    if ord(character) in _characters(usual):
        return usual
    if found := next((path for path in _installed() if ord(character) in _characters(path)), None):
        return found
    _warn_once()
    return usual


@cache
def _installed() -> list[str]:
    """Plain faces first. A last-resort font claims every character, and has none."""
    paths = (path for path in font_manager.findSystemFonts() if "LastResort" not in path)
    return sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path))


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        font = ft2font.FT2Font(path)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@cache
def _warn_once() -> None:
    _log.warning(
        "Some characters are drawn as boxes, because no installed font has them. "
        "For Chinese, install Noto Sans CJK (fonts-noto-cjk on Debian and Ubuntu)."
    )
