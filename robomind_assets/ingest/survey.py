"""Where each source file stands, told from the ledger without opening the file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from robomind_assets.contract.paths import read_labels
from robomind_assets.contract.stamp import MISSING, Stamp
from robomind_assets.lake.write.ledger import EpisodeRecord, Ledger, Refusal
from robomind_assets.source.discovery import SourceFile

Status = Literal["new", "allocated", "stored", "rejected", "duplicate"]


@dataclass(frozen=True)
class Standing:
    file: SourceFile
    status: Status
    """`new` also covers a file that has changed since it was last looked at."""
    record: EpisodeRecord | None = None
    """The episode that was taken from this path."""
    refusal: Refusal | None = None


def survey(files: Iterable[SourceFile], ledger: Ledger) -> list[Standing]:
    held = ledger.held()
    by_path = {record.path: record for record in held}
    by_key = {record.source_key: record for record in held}
    return [
        _standing(file, by_path.get(file.path) or _if_moved(by_key.get(file.key), file), ledger)
        for file in files
    ]


def _if_moved(record: EpisodeRecord | None, file: SourceFile) -> EpisodeRecord | None:
    """A file that stands where an episode's own would, had their tree been moved, is its own."""
    if record is None or Stamp.of(record.path) != MISSING:
        return None
    # The key alone is not enough: it may start below the task, and ids repeat across tasks.
    return record if read_labels(Path(record.path)) == read_labels(Path(file.path)) else None


def _standing(file: SourceFile, record: EpisodeRecord | None, ledger: Ledger) -> Standing:
    if record and record.path == file.path and record.stamp.same_content(file.stamp):
        if record.source_key != file.key:
            return Standing(file, "duplicate", record, copy_of(record, file))
        return Standing(file, "stored" if record.state == "stored" else "allocated", record)
    refusal = ledger.refusals.get(file.path)
    if refusal is None:
        return Standing(file, "new", record)
    if refusal.copy_of is None:
        # ctime counts here, since a repair may be just a `chmod`.
        still_holds = refusal.stamp == file.stamp
    else:
        is_held = ledger.episodes[refusal.copy_of].is_held
        still_holds = is_held and refusal.stamp.same_content(file.stamp)
    if not still_holds:
        return Standing(file, "new", record)
    return Standing(file, refusal.verdict, record, replace(refusal, source_key=file.key))


def copy_of(record: EpisodeRecord, file: SourceFile) -> Refusal:
    reason = f"it is the same recording as episode {record.key}, ingested from {record.source_key}"
    return Refusal("duplicate", file.key, file.path, file.stamp, reason, record.index)


def rejection(file: SourceFile, reason: object) -> Refusal:
    return Refusal("rejected", file.key, file.path, file.stamp, str(reason))


def source_of(record: EpisodeRecord) -> SourceFile:
    return SourceFile(record.source_key, record.path, record.stamp)
