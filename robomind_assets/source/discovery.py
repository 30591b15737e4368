"""Finding the files below a folder, or a prefix in a bucket."""

import errno
import fnmatch
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from robomind_assets.contract.field_maps import built_in, built_in_names
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import SettingError
from robomind_assets.s3.address import is_uri, parse_uri
from robomind_assets.source import objects
from robomind_assets.source.files import SourceFile
from robomind_assets.source.parts import Archive, group_parts, is_part

# Where desktops, NAS boxes and file systems keep what was deleted.
_DISCARDED = re.compile(r"\.trash(es|-\d+)?|[$#@]recycle(\.bin)?|[.#]snapshots?|\.zfs", re.I)


def input_root(folder: str | os.PathLike[str]) -> str:
    if is_uri(folder):
        return "s3://{}/{}".format(*parse_uri(folder)).rstrip("/")
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise SettingError(
            f"The input {folder} is not a folder on this machine. "
            "Give the folder that holds the RoboMIND download."
        )
    # The name that the user typed is kept, since a link's own name may be a label.
    return str(root.resolve() if ".." in root.parts else root)


def is_recording_path(path: str, robots: tuple[Robot, ...] = ()) -> bool:
    *folders, name = path.split("/")
    return bool(_recording_names(robots).match(name)) and not any(
        map(_DISCARDED.fullmatch, folders)
    )


@cache
def _recording_names(robots: tuple[Robot, ...]) -> re.Pattern[str]:
    """Other robots' too, so that they can be counted."""
    patterns = {robot.files for robot in (*map(built_in, built_in_names()), *robots)}
    # macOS keeps a file's attributes under its name and `._`.
    return re.compile(rf"(?!\._)(?:{'|'.join(map(fnmatch.translate, patterns))})", re.I)


def discover(
    root: str | Path, robots: Iterable[Robot] = (), everything: bool = False
) -> list[SourceFile]:
    """Each recording and archive once, in path order. `everything` is every file, bins too."""
    find = _in_bucket if objects.is_object(str(root)) else _in_folder
    found = find(str(root), tuple(robots), everything)
    return sorted(found, key=lambda file: file.source_key.split("/"))


def _in_bucket(root: str, robots: tuple[Robot, ...], everything: bool) -> Iterator[SourceFile]:
    parts = {}
    for path, stamp in objects.listing(root):
        *folders, name = (key := path[len(root) + 1 :]).split("/")
        if everything or not any(map(_DISCARDED.fullmatch, folders)):
            if is_part(name):
                parts[path] = stamp
            elif everything or is_recording_path(key, robots):
                yield SourceFile(key, path, stamp, path)
    for archive in group_parts(parts):
        yield _archive_file(archive, root, archive.path[len(root) + 1 :].rpartition("/")[0])


def _archive_file(archive: Archive, root: str, folder_key: str) -> SourceFile:
    key = f"{folder_key}/{archive.name}" if folder_key else archive.name
    place = key, archive.path, archive.stamp, f"{root}/{key}"
    return SourceFile(*place, is_archive=True, awaits_parts=archive.awaits_parts)


def _in_folder(root: str, robots: tuple[Robot, ...], everything: bool) -> list[SourceFile]:
    """Links are followed last, so a file is known by its direct path if it has one.

    What cannot be looked into is returned as a file, which gets it rejected and reported.
    """
    is_recording = _recording_names(robots).match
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
        parts = {
            e.path: Stamp.of(e.path) for e in entries if is_part(e.name) and not _may_be_folder(e)
        }
        found += (_archive_file(archive, root, key) for archive in group_parts(parts))
        for entry in entries:
            is_folder = _may_be_folder(entry)
            is_wanted = (
                not _DISCARDED.fullmatch(entry.name) if is_folder else is_recording(entry.name)
            )
            if entry.path in parts or not (is_wanted or everything):
                continue
            child = f"{key}/{entry.name}" if key else entry.name
            if entry.is_symlink():
                queue.append((child, os.path.realpath(entry.path), is_folder))
            else:
                queue.appendleft((child, entry.path, is_folder))
    return found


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
