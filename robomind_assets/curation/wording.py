"""Labels from the words that people give: options, keywords and a CSV's cells."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from robomind_assets.contract.tables import SPLITS, Quality
from robomind_assets.errors import SettingError
from robomind_assets.lake.edits import EDITABLE
from robomind_assets.lake.write.labels import FRAME_LABELS

_WORDS: Mapping[str, Mapping[str, Any]] = {
    "status": {quality.name.lower(): quality for quality in Quality},
    "split": {split: split for split in SPLITS},
    "outcome": {"success": True, "failure": False, "unknown": None},
}
# As RoboMIND's folders and the table's own columns have them.
_SYNONYMS: Mapping[str, Mapping[str, Any]] = {
    "status": {str(quality.value): quality for quality in Quality},
    "split": {"val": "eval"},
    "outcome": {"true": True, "false": False, "failed": False},
}
_EDITS_OF_FACT = {
    "status": ("quality_status", "quality_reason"),
    "split": ("split",),
    "outcome": ("success",),
    "instruction": ("instruction",),
}
_RANGE = re.compile(r"\s*([0-9]{0,9})\s*:\s*([0-9]{0,9})\s*")
_UNDECODED = re.compile("[\ud800-\udfff]")


def parse_word(where: str, fact: str, word: str) -> Any:
    for known in (_WORDS[fact], _SYNONYMS[fact]):
        if (plain := str(word).strip().lower()) in known:
            return known[plain]
    raise SettingError(f"{where} has the {fact} {str(word)[:40]!r}. Use {', '.join(_WORDS[fact])}.")


def parse_facts(
    where: str, split: str | None, outcome: str | None, instruction: str | None
) -> dict[str, Any]:
    """Those that are given, by column."""
    facts = {}
    if split is not None:
        facts["split"] = parse_word(where, "split", split)
    if outcome is not None:
        facts["success"] = parse_word(where, "outcome", outcome)
    if instruction is not None:
        if not isinstance(instruction, str) or not instruction.strip():
            raise SettingError(f"{where} has an instruction with no text. Write one, or clear it.")
        if _UNDECODED.search(instruction):
            raise SettingError(f"{where} has an instruction that is not UTF-8. Convert it.")
        facts["instruction"] = instruction
    return facts


def parse_status(
    where: str, status: str | None, frames: str | None, reason: str | None
) -> Quality | None:
    if status is not None:
        return parse_word(where, "status", status)
    if frames or reason:
        raise SettingError(
            f"{where} has {'frames' if frames else 'a reason'} but no status. Give one: "
            "a split, an outcome and an instruction take neither frames nor a reason."
        )
    return None


def unbracketed(text: str) -> str:
    """Brackets keep a spreadsheet from taking text for a number, a date or a time."""
    return text[1:-1] if len(text) > 2 and text[0] + text[-1] == "[]" else text


def parse_frames(where: str, frames: str | None) -> slice | None:
    if frames is None:
        return None
    if not (span := _RANGE.fullmatch(unbracketed(str(frames)))):
        raise SettingError(
            f"{where} has the range {str(frames)[:40]!r}. Write it as A:B, and in a spreadsheet "
            "as [A:B], or it becomes a time."
        )
    return slice(*(int(end) if end else None for end in span.groups()))


def edits_named(facts: Iterable[str]) -> list[str]:
    """What clearing these facts takes back. No fact stands for everything."""
    names: list[str] = []
    for fact in facts:
        if fact not in _EDITS_OF_FACT:
            raise SettingError(f"There is no fact {fact!r}. Choose {', '.join(_EDITS_OF_FACT)}.")
        names += _EDITS_OF_FACT[fact]
    return names or [*EDITABLE, FRAME_LABELS]
