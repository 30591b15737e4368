"""What every preview has in common: its colours, and the words for an episode's facts."""

from robomind_assets.contract.paths import OUTCOME_NAMES
from robomind_assets.contract.tables import Quality, quality_name

INK, FAINT, RULE, PAPER = "#1e2228", "#667080", "#dee1e6", "#ffffff"
ACTION, STATE = "#1f6ac4", "#e67e22"
STEP_EDGE = "#4f9463"
STEPS = ("#d5e8d9", "#b4d6bc")
"""In turns."""
MARGIN, GAP = 16, 4

DELETED = -1
"""Beside the quality statuses."""
_SHADES = {Quality.VALID: PAPER, Quality.REVIEW: "#ffe082", DELETED: "#d0d4da"}


def shade(status: int) -> str:
    """Another writer's own statuses count as invalid."""
    return _SHADES.get(status, "#ffaaaa")


def status_text(status: int, reason: str | None = None) -> str:
    return _with_reason("deleted" if status == DELETED else quality_name(status), reason)


def outcome_text(success: bool | None, reason: str | None) -> str:
    return _with_reason("outcome " * (success is None) + OUTCOME_NAMES[success], reason)


def listing(*facts: str | None) -> str:
    return "  ·  ".join(filter(None, facts))


def _with_reason(word: str, reason: str | None) -> str:
    return f"{word}: {reason}" if reason else word
