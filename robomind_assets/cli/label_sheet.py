"""Labels from text: a CSV's rows, or the command line's options."""

import re

from robomind_assets.contract.tables import Quality
from robomind_assets.errors import SettingError
from robomind_assets.lake.write.labels import Label
from robomind_assets.source.sheets import read_sheet

_STATUSES = {quality.name.lower(): quality for quality in Quality}
_KEY_COLUMNS = ("episode_key", "source_episode_key", "episode")
_OTHER_COLUMNS = ("task", "status", "frames", "reason")
# pandas and R number their rows in a first column without a name.
_HARMLESS_COLUMNS = frozenset((*_KEY_COLUMNS, *_OTHER_COLUMNS, "column 1"))
_RANGE = re.compile(r"\s*([0-9]{0,9})\s*:\s*([0-9]{0,9})\s*")
_DIGIT = re.compile(r"\d")


def read_labels(path: str) -> list[Label]:
    labels = []
    for where, cells in read_sheet(path, ["status"]):
        _refuse_unread_numbers(where, cells)
        key = next(filter(None, map(cells.get, _KEY_COLUMNS)), "")
        labels.append(parse_label(where, key, *[cells.get(name, "") for name in _OTHER_COLUMNS]))
    return labels


def _refuse_unread_numbers(where: str, cells: dict[str, str]) -> None:
    """Frames or an episode under another heading, if skipped, would have far more labelled.

    No list could hold every such heading, but the cells below all of them have digits.
    """
    for name, cell in cells.items():
        if name not in _HARMLESS_COLUMNS and not name.startswith("#") and _DIGIT.search(cell):
            raise SettingError(
                f"{where} has {cell[:40]!r} under {name[:40]!r}, which is not read. Put a range "
                "under frames, as in 10:20, and an episode under episode_key. To have a column "
                "skipped, start its name with #."
            )


def parse_label(where: str, key: str, task: str, status: str, frames: str, reason: str) -> Label:
    if not (key or task):
        raise SettingError(f"{where} has no episode_key and no task. Give one.")
    if status.lower() not in _STATUSES:
        raise SettingError(f"{where} has the status {status[:40]!r}. Use {', '.join(_STATUSES)}.")
    span = _RANGE.fullmatch(frames)
    if frames and not span:
        raise SettingError(
            f"{where} has the range {frames[:40]!r}. Write it as A:B, and in a spreadsheet keep "
            "that column as text, or it becomes a time."
        )
    return Label(
        _STATUSES[status.lower()],
        key=key or None,
        task=None if key else task,
        frames=slice(*(int(end) if end else None for end in span.groups())) if span else None,
        reason=reason or None,
    )
