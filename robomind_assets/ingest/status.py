"""Where each source file stands, told from the ledger without opening the file."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from robomind_assets.contract.paths import archive_of, member_name, read_path
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import MachineError
from robomind_assets.ingest.register import Register
from robomind_assets.ingest.trust import seeking_a_source
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import EpisodeRecord, SetAside
from robomind_assets.source.files import SourceFile
from robomind_assets.source.places import is_gone

Status = Literal["new", "allocated", "stored", "rejected", "duplicate", "other"]


@dataclass(frozen=True)
class FileStatus:
    file: SourceFile
    status: Status
    """`new` also covers a file that has changed, or that is to be tried again.

    `other` is another robot's.
    """
    own: EpisodeRecord | None = None
    """The episode that was taken from this file."""
    set_aside: SetAside | None = None


def survey(
    files: Iterable[SourceFile], ledger: Ledger, register: Register | None = None
) -> list[FileStatus]:
    """An archive is followed by those of its members that the ledger knows."""
    held, register = ledger.held(), register or Register(ledger.group)
    by_path = {record.path: record for record in held}
    by_source_key = {record.source_key: record for record in held}
    stamps = _member_stamps((*held, *ledger.set_aside.values()))

    def status_of(file: SourceFile) -> FileStatus:
        own = by_path.get(file.path) or _if_moved(by_source_key.get(file.source_key), file)
        return _status(file, own, ledger)

    statuses: list[FileStatus] = []
    for file in files:
        if file.is_archive:
            members = [status_of(file.member(*pair)) for pair in sorted(stamps[file.path].items())]
            statuses += _archive_status(file, members, ledger), *members
        else:
            statuses.append(status_of(file))

    def is_others(status: FileStatus) -> bool:
        is_ours = status.own or stamps.get(status.file.path) or status.status != "new"
        return not is_ours and register.rules_out(ledger.group.robot, status.file)

    statuses = [FileStatus(s.file, "other") if is_others(s) else s for s in statuses]
    return _with_second_downloads(statuses, ledger)


def _member_stamps(known: Iterable[EpisodeRecord | SetAside]) -> dict[str, dict[str, Stamp]]:
    """By archive, and then by name."""
    stamps: dict[str, dict[str, Stamp]] = defaultdict(dict)
    for one in known:
        if archive := archive_of(one.path):
            stamps[archive][member_name(one.path)] = one.stamp
    return stamps


def _with_second_downloads(statuses: list[FileStatus], ledger: Ledger) -> list[FileStatus]:
    """A new file is taken for the own one of a doubtful episode whose path says the same."""
    owned = {status.own for status in statuses if status.status == "new"}
    seeking = {source_of(r).facts: r for r in seeking_a_source(ledger) if r not in owned}
    return [
        replace(s, own=seeking.pop(s.file.facts, None))
        if seeking and s.status == "new" and not (s.own or s.file.is_archive)
        else s
        for s in statuses
    ]


def _archive_status(archive: SourceFile, members: list[FileStatus], ledger: Ledger) -> FileStatus:
    read = ledger.archives.get(archive.path)
    if not (read and read.same_content(archive.stamp)):
        return FileStatus(archive, "new")
    if any(member.status == "new" for member in members):
        return FileStatus(archive, "new")
    is_sound = archive.path not in ledger.set_aside
    return FileStatus(archive, "stored") if is_sound else _status(archive, None, ledger)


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
    origin = of.path if of.source_key == file.source_key else of.source_key
    reason = f"it is the same recording as episode {of.key}, ingested from {origin}"
    is_packed = bool(file.archive or archive_of(of.path))
    place = file.source_key, file.path, file.stamp
    is_expected = is_packed and file.facts == source_of(of).facts
    return SetAside("duplicate", *place, reason, of.index, file.route, is_expected=is_expected)


def rejection(file: SourceFile, cause: Exception) -> SetAside:
    is_final = not isinstance(cause, MachineError)
    place = file.source_key, file.path, file.stamp
    return SetAside("rejected", *place, str(cause), route=file.route, is_final=is_final)


def source_of(known: EpisodeRecord | SetAside) -> SourceFile:
    return SourceFile(known.source_key, known.path, known.stamp, known.route)
