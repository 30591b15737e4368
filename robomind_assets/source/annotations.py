"""The step annotations that RoboMIND publishes beside its files."""

import json
import os
import re
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from robomind_assets.contract.paths import PathFacts, read_path
from robomind_assets.contract.robot import FILE_NAME, Robot
from robomind_assets.errors import SettingError
from robomind_assets.source.small_files import expanded, read_bytes

# An entry takes about 1 KB, and RoboMIND has annotated 10,000 episodes.
MAX_ANNOTATION_BYTES = 32 * 2**20
_MAX_ID_LENGTH = 4096
_FRAME = re.compile(r"(?:.*_)?([0-9]{1,9})(?:\.[a-z]+)?", re.IGNORECASE)
_UNDECODED = re.compile("[\ud800-\udfff]")
_NO_TEXT = ("", "[none]")


class Annotated(NamedTuple):
    """A step as it was written, which may run backwards or past the episode's end."""

    first: int
    last: int
    text: str


class Annotation(NamedTuple):
    robot_folder: str | None
    facts: PathFacts
    steps: list[Annotated | None]
    """None for one with no text or no frames."""

    def is_for(self, robot: Robot) -> bool:
        own = self.robot_folder == robot.folder or f"{self.robot_folder}_".startswith(
            f"h5_{robot.name}_"
        )
        return own or not self.robot_folder


def read_annotations(path: str | os.PathLike[str]) -> list[Annotation | None]:
    """Of a file, or of a folder's JSON files by name. None for an entry that cannot be read."""
    folder = expanded(path)
    if not folder.is_dir():
        return _read_file(path)
    files = [f for f in folder.glob("[!.]*") if f.suffix.lower() == ".json" and f.is_file()]
    if not files:
        raise SettingError(f"{path} holds no .json file. Give the folder of the step annotations.")
    return [entry for file in sorted(files) for entry in _read_file(file)]


def _read_file(path: str | os.PathLike[str]) -> list[Annotation | None]:
    data = read_bytes(path, MAX_ANNOTATION_BYTES)
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SettingError(
            f"{path} is not JSON ({error}). Correct or download it again."
        ) from error
    entries = list(map(_annotation, parsed if isinstance(parsed, list) else [parsed]))
    if not any(entries):
        raise SettingError(
            f"{path} has no entry with an `id` and `response.steps`. "
            "Give one of RoboMIND's step annotation files."
        )
    return entries


def _annotation(entry: Any) -> Annotation | None:
    match entry:
        case {"id": str(name), "response": {"steps": list(steps)}} if len(name) <= _MAX_ID_LENGTH:
            if _UNDECODED.search(name):
                return None
            path = PurePosixPath(name.strip().replace("\\", "/"))
            robot = next((p for p in map(str.lower, path.parts[:1]) if p.startswith("h5_")), None)
            facts = read_path(path if path.name == FILE_NAME else path / FILE_NAME)
            return Annotation(robot, facts, list(map(_step, steps)))
    return None


def _step(step: Any) -> Annotated | None:
    match step:
        case {"step_description": str(text), "start_frame": start, "end_frame": end}:
            first, last = (_FRAME.fullmatch(str(frame).strip()) for frame in (start, end))
            if first and last and text.strip() not in _NO_TEXT and not _UNDECODED.search(text):
                return Annotated(int(first[1]), int(last[1]), text.strip())
    return None
