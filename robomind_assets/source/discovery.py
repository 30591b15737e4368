"""Finding the recordings below a folder."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robomind_assets.contract.paths import UNASSIGNED, PathLabels, read_labels
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import SettingError

FILE_NAME = "trajectory.hdf5"


@dataclass(frozen=True)
class SourceFile:
    key: str
    """The path below the input folder."""
    path: str
    """The absolute path with every link resolved, which is the file's identity."""
    stamp: Stamp

    def labels(self, root: Path) -> PathLabels:
        """From the path as it was found or, where that is a link and says less, its target."""
        routes = (read_labels(root / self.key), read_labels(Path(self.path)))
        return max(routes, key=lambda got: (got.success is not None) + (got.split != UNASSIGNED))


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


def discover(root: Path, wanted: Callable[[str], bool] = is_recording) -> list[SourceFile]:
    """Each wanted file once, in sorted path order.

    Links are followed last, so a file is known by its direct path if it has one.
    A folder that cannot be listed is returned as a file, which gets it rejected and reported.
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
            found.append(SourceFile(key, path, Stamp.of(path)))
            continue
        for entry in entries:
            is_link = entry.is_symlink()
            # DirEntry.is_dir raises on a link that points at itself.
            is_folder = Path(entry.path).is_dir() if is_link else entry.is_dir()
            if not is_folder and not wanted(entry.name):
                continue
            child = f"{key}/{entry.name}" if key else entry.name
            if is_link:
                queue.append((child, os.path.realpath(entry.path), is_folder))
            else:
                queue.appendleft((child, entry.path, is_folder))
    return sorted(found, key=lambda file: file.key.split("/"))


def _list(folder: str) -> list[os.DirEntry[str]] | None:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except FileNotFoundError:
        return []
    except OSError:
        # Every ext4 mount has this folder, and only root may list it.
        return [] if folder.endswith("/lost+found") else None
