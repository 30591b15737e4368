"""Finding the files below a folder."""

import errno
import os
import re
import stat
from collections import deque
from dataclasses import dataclass
from pathlib import Path, PurePath

from robomind_assets.contract.paths import PathFacts, read_path
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import SettingError

FILE_NAME = "trajectory.hdf5"
# Where desktops, NAS boxes and file systems keep what was deleted.
_DISCARDED = re.compile(r"\.trash(es|-\d+)?|[$#@]recycle(\.bin)?|[.#]snapshots?|\.zfs", re.I)


@dataclass(frozen=True)
class SourceFile:
    source_key: str
    """The path below the input folder."""
    path: str
    """The absolute path with every link resolved, which is the file's identity."""
    stamp: Stamp
    route: str
    """The absolute path by which it was found."""

    @property
    def facts(self) -> PathFacts:
        """From its route or, where that is a link and says less, its target."""
        paths = dict.fromkeys(filter(None, (self.route, self.path)))
        return min((read_path(PurePath(path)) for path in paths), key=lambda got: got.silences)

    def obstacle(self) -> str | None:
        """Why it cannot be opened, if that is plain without trying."""
        try:
            mode = os.stat(self.path).st_mode  # noqa: PTH116
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return "it is gone, or is a broken link; restore or remove it"
            if error.errno != errno.EACCES:
                return None
        else:
            if os.access(self.path, os.R_OK | (os.X_OK if stat.S_ISDIR(mode) else 0)):
                return None
        return "this user may not read it; check its permissions, and those of its folders"


def input_root(folder: str | os.PathLike[str]) -> Path:
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise SettingError(
            f"The input {folder} is not a folder on this machine. "
            "Give the folder that holds the unpacked RoboMIND tasks."
        )
    # The name that the user typed is kept, since a link's own name may be a label.
    return root.resolve() if ".." in root.parts else root


def is_recording(name: str) -> bool:
    return name.lower() == FILE_NAME


def discover(root: Path, everything: bool = False) -> list[SourceFile]:
    """Each recording once, in sorted path order. `everything` is every file, in the bin too.

    Links are followed last, so a file is known by its direct path if it has one.
    What cannot be looked into is returned as a file, which gets it rejected and reported.
    """
    found: list[SourceFile] = []
    seen: set[str] = set()
    queue = deque([("", os.path.realpath(root), True)])
    while queue:
        key, path, is_folder = queue.popleft()
        if path in seen:
            continue
        seen.add(path)
        entries = _list(path) if is_folder else None
        if entries is None:
            found.append(SourceFile(key, path, Stamp.of(path), f"{root}/{key}"))
            continue
        for entry in entries:
            is_folder = _may_be_folder(entry)
            is_wanted = (
                not _DISCARDED.fullmatch(entry.name) if is_folder else is_recording(entry.name)
            )
            if not (is_wanted or everything):
                continue
            child = f"{key}/{entry.name}" if key else entry.name
            if entry.is_symlink():
                queue.append((child, os.path.realpath(entry.path), is_folder))
            else:
                queue.appendleft((child, entry.path, is_folder))
    return sorted(found, key=lambda file: file.source_key.split("/"))


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError as error:
        return error.errno not in (errno.ELOOP, errno.ENOTDIR)


def _list(folder: str) -> list[os.DirEntry[str]] | None:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except FileNotFoundError:
        return []
    except OSError:
        # Every ext4 mount has this folder, and only root may list it.
        return [] if folder.endswith("/lost+found") else None
