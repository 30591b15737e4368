"""What a RoboMIND file's path says about it: id, task, split and outcome."""

from pathlib import PurePath
from typing import NamedTuple

_SPLITS = {"train": "train", "val": "eval", "eval": "eval", "test": "test"}
_OUTCOMES = {"success_episodes": True, "failed_episodes": False}
_FAILURES = "failure_data"
UNASSIGNED = "unassigned"


class PathLabels(NamedTuple):
    episode_id: str
    task: str | None
    split: str
    success: bool | None


def read_labels(path: PurePath) -> PathLabels:
    """Read upward from the file, so that the answer does not depend on the input folder."""
    folders = [_as_text(parent.name) for parent in path.parents if parent.name]
    if len(folders) > 1 and folders[0].lower() == "data":
        del folders[0]
    episode_id, *above = folders or [path.stem]
    lowered = [name.lower() for name in above]

    marker = next((i for i, n in enumerate(lowered) if n in _OUTCOMES or n == _FAILURES), None)
    if marker is None:
        success, split_zone, task_zone = None, lowered[:1], above
    elif lowered[marker] == _FAILURES:
        success, split_zone, task_zone = False, lowered[:marker], above[:marker][::-1]
    else:
        success = _OUTCOMES[lowered[marker]]
        split_zone, task_zone = lowered[: marker + 2], above[marker + 1 :]
    split = next((_SPLITS[name] for name in split_zone if name in _SPLITS), UNASSIGNED)
    task = next((name for name in task_zone if name.lower() not in _SPLITS), None)
    return PathLabels(episode_id, task, split, success)


def _as_text(name: str) -> str:
    """File names may hold bytes that are not UTF-8, which a STRING column cannot."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
