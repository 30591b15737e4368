"""The folder that an export goes to. All work is done in a hidden folder inside it."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robomind_assets.errors import SettingError, name_some
from robomind_assets.files import write_text
from robomind_assets.lake.storage import flock

RECORD = "robomind.json"
"""It is the last file to arrive."""
_WORK = ".unfinished-export"

Record = dict[str, Any]


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder / _WORK
        self._moves = self.work / "moves.json"

    @classmethod
    @contextmanager
    def claimed(
        cls, folder: str | os.PathLike[str], warn: Callable[[str], None]
    ) -> Iterator["Output"]:
        """One export at a time. One that was killed as it moved its files into place is ended."""
        output = cls(Path(folder).expanduser().resolve())
        output._check_place()
        if output._is_finished and not output.work.exists():
            yield output
            return
        output.work.mkdir(parents=True, exist_ok=True)
        with flock.locked(output.work / "lock", "robomind export", warn):
            output._move_into_place()
            yield output

    @property
    def _is_finished(self) -> bool:
        return (self.folder / RECORD).exists()

    def _check_place(self) -> None:
        if inside := next((p for p in self.work.parents if (p / "robomind.lock").exists()), None):
            raise SettingError(f"{self.folder} is inside the tables in {inside}. Choose another.")
        if self.folder.exists() and not (self._is_finished or self.work.exists()):
            names = (path.name for path in self.folder.iterdir())
            if held := sorted(n for n in names if not n.startswith(".") and n != "lost+found"):
                raise SettingError(
                    f"{self.folder} already holds {name_some(held, 3)}. "
                    "Choose a new or empty folder."
                )

    def holds(self, record: Record) -> bool:
        """Whether this export is there already. Any other is refused."""
        if not self._is_finished:
            return False
        try:
            theirs = json.loads((self.folder / RECORD).read_bytes())
            sizes, tag = theirs.pop("bytes"), theirs["tag"]
        except (ValueError, KeyError, AttributeError, TypeError):
            raise SettingError(
                f"{self.folder} holds something else. Choose a new or empty folder."
            ) from None
        ours = json.loads(json.dumps(record))
        if differing := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
            trouble = f"another export, of {tag}: it differs in {', '.join(differing)}"
        elif changed := [name for name in sizes if sizes[name] != _size(self.folder / name)]:
            trouble = f"this export, but its folder {changed[0]} has changed since"
        else:
            return True
        raise SettingError(f"{self.folder} holds {trouble}. Choose another folder.")

    def finish(self, record: Record, parts: Mapping[str, Path]) -> None:
        """`parts` maps places in the folder to files and folders of the work, in order."""
        sizes: dict[str, int] = {}
        for place, part in parts.items():
            top = place.partition("/")[0]
            sizes[top] = sizes.get(top, 0) + _size(part)
        write_text(self.work / RECORD, json.dumps(record | {"bytes": sizes}, indent=1))
        moves = {place: str(part.relative_to(self.work)) for place, part in parts.items()}
        write_text(self._moves, json.dumps(moves | {RECORD: RECORD}))
        self._move_into_place()

    def _move_into_place(self) -> None:
        moves = json.loads(self._moves.read_bytes()) if self._moves.exists() else {}
        for place, name in moves.items():
            part, target = self.work / name, self.folder / place
            if part.exists():
                if os.path.lexists(target):
                    raise SettingError(
                        f"{target} is in the way. Move it, and run the same command."
                    )
                target.parent.mkdir(parents=True, exist_ok=True)
                part.rename(target)
        if self._is_finished:
            shutil.rmtree(self.work, ignore_errors=True)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
