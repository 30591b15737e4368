"""Where each source file stands, told from the ledger without opening the file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Literal

from robomind_assets.contract.paths import read_path
from robomind_assets.errors import MachineError
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import EpisodeRecord, SetAside
from robomind_assets.source.discovery import SourceFile

Status = Literal["new", "allocated", "stored", "rejected", "duplicate"]


@dataclass(frozen=True)
class FileStatus:
    file: SourceFile
    status: Status
    """`new` also covers a file that has changed, or that is to be tried again."""
    own: EpisodeRecord | None = None
    """The episode that was taken from this file."""
    set_aside: SetAside | None = None


def survey(files: Iterable[SourceFile], ledger: Ledger) -> list[FileStatus]:
    held = ledger.held()
    by_path = {record.path: record for record in held}
    by_source_key = {record.source_key: record for record in held}
    return [
        _status(f, by_path.get(f.path) or _if_moved(by_source_key.get(f.source_key), f), ledger)
        for f in files
    ]


def is_gone(path: str) -> bool:
    """What is merely out of reach is not."""
    try:
        Path(path).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _if_moved(record: EpisodeRecord | None, file: SourceFile) -> EpisodeRecord | None:
    """A file that stands where an episode's own would, had their tree been moved, is its own."""
    if record is None or not is_gone(record.path):
        return None
    # The source key alone is not enough: it may start below the task, and ids repeat across tasks.
    return record if read_path(PurePath(record.path)) == read_path(PurePath(file.path)) else None


def _status(file: SourceFile, own: EpisodeRecord | None, ledger: Ledger) -> FileStatus:
    if own and own.path == file.path and own.stamp.same_content(file.stamp):
        return FileStatus(file, "stored" if own.state == "stored" else "allocated", own)
    known = ledger.set_aside.get(file.path)
    if known and _still_holds(known, file, ledger):
        here = replace(known, source_key=file.source_key, route=file.route)
        return FileStatus(file, known.status, own, here)
    if obstacle := file.obstacle():
        return FileStatus(file, "rejected", own, rejection(file, MachineError(obstacle)))
    return FileStatus(file, "new", own)


def _still_holds(known: SetAside, file: SourceFile, ledger: Ledger) -> bool:
    if known.copy_of is None:
        # ctime counts here, since a tool that repairs a file may put its mtime back.
        return known.is_final and known.stamp == file.stamp
    return ledger.episodes[known.copy_of].is_held and known.stamp.same_content(file.stamp)


def duplicate(file: SourceFile, of: EpisodeRecord) -> SetAside:
    reason = f"it is the same recording as episode {of.key}, ingested from {of.source_key}"
    return SetAside(
        "duplicate", file.source_key, file.path, file.stamp, reason, of.index, file.route
    )


def rejection(file: SourceFile, cause: Exception) -> SetAside:
    is_final = not isinstance(cause, MachineError)
    place = file.source_key, file.path, file.stamp
    return SetAside("rejected", *place, str(cause), route=file.route, is_final=is_final)


def source_of(known: EpisodeRecord | SetAside) -> SourceFile:
    return SourceFile(known.source_key, known.path, known.stamp, known.route)
