"""What a RoboMIND file's path says about it: id, task, split, outcome, and why it failed."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote, unquote

from robomind_assets.contract.robot import FILE_NAME

_SPLITS = {"train": "train", "val": "eval", "eval": "eval", "test": "test"}
_OUTCOMES = {"success_episodes": True, "failed_episodes": False}
_FAILURES = "failure_data"
UNASSIGNED = "unassigned"
MEMBER_MARK = "//"
"""Between an archive's path and a member's name. No resolved path has it, but after a scheme."""
OUTCOME_NAMES = {True: "success", False: "failure", None: "unknown"}
# Train comes first, since what was once trained on can never again serve to evaluate.
_SPLIT_ORDER = ("train", "eval", "test", UNASSIGNED)
_OUTCOME_ORDER = (False, True, None)


class PathFacts(NamedTuple):
    episode_id: str
    task: str | None
    split: str
    success: bool | None

    @property
    def silences(self) -> int:
        return (self.split == UNASSIGNED) + (self.success is None)

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower for the copy of a recording that says more, or that wins a disagreement."""
        return self.silences, _SPLIT_ORDER.index(self.split), _OUTCOME_ORDER.index(self.success)


def merge_facts(copies: Sequence[PathFacts]) -> PathFacts:
    """What the paths of one recording's copies say together. The first names it."""
    return PathFacts(
        copies[0].episode_id,
        min(copies, key=lambda copy: copy.silences).task,
        min((copy.split for copy in copies), key=_SPLIT_ORDER.index),
        min((copy.success for copy in copies), key=_OUTCOME_ORDER.index),
    )


def read_path(path: PurePath) -> PathFacts:
    """Read upward from the file, so that the answer does not depend on the input folder."""
    episode_id, *above = _folders_upward(path)
    lowered, marker = [name.lower() for name in above], _outcome_folder(above)
    if marker is None:
        success, split_zone, task_zone = None, lowered[:1], above
    elif lowered[marker] == _FAILURES:
        success, split_zone, task_zone = False, lowered[:marker], above[:marker][::-1]
    else:
        success = _OUTCOMES[lowered[marker]]
        split_zone, task_zone = lowered[: marker + 2], above[marker + 1 :]
    split = next((_SPLITS[name] for name in split_zone if name in _SPLITS), UNASSIGNED)
    task = next((name for name in task_zone if name.lower() not in _SPLITS), None)
    if _names_its_episode(path) and task:  # Every task has an `episode_0`.
        episode_id = f"{task}.{episode_id}"
    return PathFacts(episode_id, task, split, success)


def read_failure_reason(path: PurePath) -> str | None:
    """From `failure_data/<task>/<reason>/<id>`. No other layout gives one."""
    _, *above = _folders_upward(path)
    marker = _outcome_folder(above)
    if marker is None or above[marker].lower() != _FAILURES:
        return None
    task, downward = read_path(path).task, reversed(above[:marker])
    return next((name for name in downward if name != task and name.lower() not in _SPLITS), None)


def _folders_upward(path: PurePath) -> list[str]:
    """From the one that names the episode."""
    folders = [as_text(parent.name) for parent in path.parents if parent.name]
    if _names_its_episode(path):
        return [as_text(path.stem), *folders]
    if len(folders) > 1 and folders[0].lower() == "data":
        del folders[0]
    return folders or [path.stem]


def _names_its_episode(path: PurePath) -> bool:
    return path.suffix.lower() in (".hdf5", ".h5") and path.name.lower() != FILE_NAME


def _outcome_folder(folders: Sequence[str]) -> int | None:
    markers = (*_OUTCOMES, _FAILURES)
    return next((at for at, name in enumerate(folders) if name.lower() in markers), None)


def archive_of(path: str) -> str | None:
    archive = path.rpartition(MEMBER_MARK)[0]
    return archive if archive and not archive.endswith(":") else None


def as_uri(path: str) -> str:
    is_local = path.startswith("/")
    return Path(path).as_uri() if is_local else quote(path, safe="/:", errors="surrogateescape")


def from_uri(uri: str) -> str:
    return unquote(uri.removeprefix("file://"), errors="surrogateescape")


def member_name(path: str) -> str:
    return path.rpartition(MEMBER_MARK)[2]


def as_text(name: str) -> str:
    """File names may hold bytes that are not UTF-8, which a STRING column cannot."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
