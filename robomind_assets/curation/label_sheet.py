"""Labels as a CSV's rows."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path

from robomind_assets.analysis.diagnosis.suggestions import Suggestion
from robomind_assets.curation.wording import (
    parse_facts,
    parse_frames,
    parse_status,
    parse_word,
    unbracketed,
)
from robomind_assets.errors import SettingError, name_some
from robomind_assets.files import drafting
from robomind_assets.lake.write.labels import Label
from robomind_assets.source.sheets import read_sheet, write_sheet

_KEY_COLUMNS = ("episode_key", "source_episode_key", "episode", "key")
_TARGET_COLUMNS = (*_KEY_COLUMNS, "task")
_FACT_COLUMNS = ("status", "split", "outcome", "instruction", "success", "quality_status")
_DETAIL_COLUMNS = ("frames", "reason", "quality_reason")
# pandas and R number their rows in a first column without a name.
_KNOWN_COLUMNS = frozenset((*_TARGET_COLUMNS, *_FACT_COLUMNS, *_DETAIL_COLUMNS, "column 1"))
# The rest of `select * from episode`, which beside a key can mean nothing else.
_VIEW_COLUMNS = frozenset(
    ("episode_index", "frame_count", "dataset_from_index", "dataset_to_index", "task_index")
) | {"stats", "metadata", "bytes", "failure_reason"}
_TRUTHS = {"1": "true", "0": "false"}
_DIGIT = re.compile(r"\d")
# No number, date or truth value has an underscore, in any language.
_STAYS_TEXT = re.compile(r"\w[\w.-]*_[\w.-]*")


def write_suggestions(
    path: str | os.PathLike[str], suggestions: Iterable[Suggestion]
) -> Path | None:
    """As a sheet that `read_labels` still takes after a spreadsheet has opened and saved it.

    A file with other content may be someone's work. Returns where a copy of that is kept.
    """

    def row(suggestion: Suggestion) -> tuple[str, ...]:
        key, frames = suggestion.episode.key, suggestion.frames
        key = key if _STAYS_TEXT.fullmatch(key) else f"[{key}]"
        return (
            key,
            suggestion.status,
            suggestion.reason,
            "[{}:{}]".format(*frames) if frames else "",
        )

    sheet = io.StringIO()
    write_sheet(sheet, ("episode_key", "status", "reason", "frames"), map(row, suggestions))
    text = sheet.getvalue()
    # Excel takes a file for UTF-8 only if it starts with the byte order mark.
    content, target = text.encode("utf-8" if text.isascii() else "utf-8-sig"), Path(path)
    earlier = target.read_bytes() if target.is_file() else b""
    copy = _keep_beside(target, earlier) if earlier and earlier != content else None
    target.write_bytes(content)
    return copy


def _keep_beside(path: Path, content: bytes) -> Path:
    names = (path.with_name(f"{path.stem}.{number}{path.suffix}") for number in count(1))
    copy = next(n for n in names if not n.exists() or (n.is_file() and n.read_bytes() == content))
    with drafting(copy) as draft:
        draft.write_bytes(content)
    return copy


def read_labels(path: str | os.PathLike[str], warn: Callable[[str], None]) -> list[Label]:
    labels: list[Label] = []
    skipped: set[str] = set()
    for where, cells in read_sheet(path, [_TARGET_COLUMNS, _FACT_COLUMNS]):
        key = next(filter(None, map(cells.get, _KEY_COLUMNS)), None)
        skipped.update(_skipped_columns(where, cells, has_key=bool(key)))
        labels += _row_labels(where, key and unbracketed(key), cells)
    if skipped:
        warn(f"{path} has columns that are not read: {name_some(sorted(skipped))}.")
    return labels


def _skipped_columns(where: str, cells: dict[str, str], has_key: bool) -> Iterator[str]:
    """Frames or an episode under another heading, if skipped, would have far more labelled.

    No list could hold every such heading, but the cells below all of them have digits.
    """
    for name, cell in cells.items():
        if name in _KNOWN_COLUMNS or name.startswith("#") or (has_key and name in _VIEW_COLUMNS):
            continue
        if _DIGIT.search(cell):
            raise SettingError(
                f"{where} has {cell[:40]!r} under {name[:40]!r}, which is not read. Put a range "
                "under frames, as in 10:20, and an episode under episode_key. To have a column "
                "skipped, start its name with #."
            )
        yield name[:40]


def _row_labels(where: str, key: str | None, cells: dict[str, str]) -> Iterator[Label]:
    task = None if key else cells.get("task")
    if not (key or task):
        raise SettingError(f"{where} has no episode_key and no task. Give one.")
    frames, reason = cells.get("frames"), cells.get("reason")
    success, code = cells.get("success"), cells.get("quality_status")

    outcome = cells.get("outcome") or (success and _TRUTHS.get(success, success))
    facts = parse_facts(where, cells.get("split"), outcome, cells.get("instruction"))
    if code:
        facts["quality_status"] = parse_word(where, "status", code)
    if "quality_reason" in cells:
        facts["quality_reason"] = cells["quality_reason"]
    if facts:
        yield Label(None, key, task, facts=facts, is_echo=True)

    # A copied code says nothing, unless it was given a reason.
    word = cells.get("status", code if reason and not frames else None)
    if (status := parse_status(where, word, frames, reason)) is not None:
        yield Label(status, key, task, parse_frames(where, frames), reason)
