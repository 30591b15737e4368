"""Turning what was decided about a delivery's files into ledger entries and episode rows."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from robomind_assets.contract.paths import archive_of
from robomind_assets.errors import RobomindError, SourceError
from robomind_assets.ingest import findings
from robomind_assets.ingest.allocation import Allocator, embedding_of, episode_row
from robomind_assets.ingest.decisions import (
    Admit,
    Changed,
    CopyOfHeld,
    CopyOfNew,
    Outcome,
    Sighting,
    Source,
)
from robomind_assets.ingest.status import FileStatus, duplicate, rejection, source_of
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.lake import edits
from robomind_assets.lake.edits import Found
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.changes import Append, Change
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord, SetAside
from robomind_assets.lake.write.showing import setting
from robomind_assets.source.files import SourceFile
from robomind_assets.source.instructions import Instructions
from robomind_assets.source.places import is_gone


class Booking:
    def __init__(
        self,
        ledger: Ledger,
        statuses: Sequence[FileStatus],
        errors: Mapping[SourceFile, RobomindError],
    ) -> None:
        self._ledger = ledger
        self._set_aside = {status.file.path: status.set_aside for status in statuses}
        self._set_aside |= {file.path: rejection(file, error) for file, error in errors.items()}
        self._records: dict[int, EpisodeRecord] = {}
        self._inspections: dict[int, Inspection] = {}
        for own, file in ((s.own, s.file) for s in statuses if s.status in ("allocated", "stored")):
            if own and (own.source_key, own.route) != (file.source_key, file.route):
                self._follow(own, file)

    def _record(self, index: int) -> EpisodeRecord:
        return self._records.get(index) or self._ledger.episodes[index]

    def _follow(self, record: EpisodeRecord, file: SourceFile) -> None:
        self._records[record.index] = replace(
            record, source_key=file.source_key, path=file.path, route=file.route, stamp=file.stamp
        )
        self._set_aside[file.path] = None

    def enter(
        self,
        sightings: Mapping[FileStatus, Sighting],
        outcomes: Sequence[Outcome],
        inspections: Mapping[SourceFile, Inspection],
    ) -> None:
        statuses, admitted = list(sightings), {}
        allocator, owned = Allocator(self._ledger), {status.own for status in statuses}
        for status, outcome in zip(statuses, outcomes, strict=True):
            file, inspection = status.file, inspections[status.file]
            match outcome:
                case Source(index):
                    images = sightings[status].content.images
                    self._follow(replace(self._record(index), images_digest=images), file)
                    self._inspections[index] = inspection
                case Admit(replaces):
                    replaced = [self._ledger.episodes[index] for index in replaces]
                    namesake = status.own or next((r for r in replaced if r not in owned), None)
                    record = allocator.allocate(file, inspection, namesake, replaced)
                    self._records[record.index] = admitted[status] = record
                    self._inspections[record.index] = inspection
                    # If the machine failed on it, that stands until it has been copied.
                    known = self._ledger.set_aside.get(file.path)
                    self._set_aside[file.path] = known if known and not known.is_final else None
        for status, outcome in zip(statuses, outcomes, strict=True):
            file = status.file
            match outcome:
                case CopyOfHeld(index):
                    self._set_aside[file.path] = duplicate(file, self._record(index))
                case CopyOfNew(at):
                    self._set_aside[file.path] = duplicate(file, admitted[statuses[at]])
                case Changed(index):
                    self._set_aside[file.path] = rejection(file, _changed(self._record(index)))
        # A copy takes over from a source that has gone.
        for index, copies in _copies(self._set_aside.values()).items():
            if is_gone(self._record(index).path):
                self._follow(self._record(index), min(copies, key=lambda copy: copy.facts.rank))

    def changes(self, group: TableGroup, instructions: Instructions | None) -> Iterator[Change]:
        ledger = self._ledger
        entry = self._entry(instructions)
        # First, since nothing would bring them back once the ledger has these files as read.
        embeddings = {
            i: embedding_of(x) for i, x in self._inspections.items() if i in ledger.episodes
        }
        yield setting(group.latest("episode"), embeddings, Entry())

        new = [record for record in entry.episodes if record.index not in ledger.episodes]
        if not new:
            yield entry
            return
        found = {**ledger.found, **entry.found}
        voters = [*episode_row_ids(group.latest("episode")), *(record.index for record in new)]
        usual = edits.commonest_shapes(
            (found[i] for i in voters if i in found), ledger.usual_shapes
        )
        shown = {
            r.index: edits.episode_values(group.robot, found[r.index], ledger.edits_of(r), usual)
            for r in new
        }
        rows = [
            episode_row(r, {**shown[r.index], **embedding_of(self._inspections[r.index])})
            for r in new
        ]
        table = pa.Table.from_pylist(rows, group.schemas["episode"])
        yield Append("episode", table, replace(entry, shown=shown, usual_shapes=usual))

    def _entry(self, instructions: Instructions | None) -> Entry:
        ledger, known = self._ledger, self._ledger.set_aside
        now = {path: file for path, file in known.items() if path not in self._set_aside}
        now = {path: file for path, file in now.items() if _stands(file)}
        now |= {path: file for path, file in self._set_aside.items() if file}
        found = self._found(now)
        if instructions:
            current = {r.index: ledger.found[r.index] for r in ledger.held()} | found
            found = {i: findings.with_sheet(one, instructions) for i, one in current.items()}
        return Entry(
            [r for index, r in sorted(self._records.items()) if r != ledger.episodes.get(index)],
            set_aside=[file for path, file in now.items() if file != known.get(path)],
            cleared_paths=[path for path in known if path not in now],
            unproven={
                index: True
                for index, record in self._records.items()
                if index not in ledger.episodes and archive_of(record.path)
            },
            found={index: one for index, one in found.items() if one != ledger.found.get(index)},
        )

    def _found(self, set_aside: Mapping[str, SetAside]) -> dict[int, Found]:
        """For each episode that was read, or one of whose files came or moved."""
        ledger, found = self._ledger, {}
        copies, copies_before = _copies(set_aside.values()), _copies(ledger.set_aside.values())
        for index in self._records.keys() | copies.keys():
            record, before = self._record(index), ledger.episodes.get(index)
            files = [source_of(record), *copies[index]]
            routes = {file.route for file in files}
            routes_before = (
                {f.route for f in (source_of(before), *copies_before[index])} if before else set()
            )
            if not record.is_held:
                continue
            one = ledger.found.get(index) or self._inherited(record)
            if routes - routes_before:  # Deleting a file unsays nothing.
                one = findings.with_paths(one, files)
            if index in self._inspections:
                one = findings.with_content(one, self._inspections[index])
                if index in ledger.found:  # Its stored values decide, which a user may correct.
                    one = replace(one, still_arms=ledger.found[index].still_arms)
            found[index] = one
        return found

    def _inherited(self, record: EpisodeRecord) -> Found:
        """A replacement keeps its task's instruction from a sheet, and a repair its steps too."""
        if not record.replaces:
            return findings.NOTHING_FOUND
        found, episodes = self._ledger.found, self._ledger.episodes
        alike = (found[i].steps for i in record.replaces if episodes[i].lineage == record.lineage)
        return replace(found[record.replaces[0]], uri="", steps=next(alike, None), is_suspect=False)


def _stands(file: SetAside) -> bool:
    """For one that this run did not come upon. A folder is listed only while it is out of reach."""
    is_open_folder = not source_of(file).obstacle() and os.path.isdir(file.path)  # noqa: PTH112
    return not (is_gone(file.path) or is_open_folder)


def _copies(set_aside: Iterable[SetAside | None]) -> dict[int, list[SourceFile]]:
    found = defaultdict(list)
    for file in set_aside:
        if file and file.copy_of is not None:
            found[file.copy_of].append(source_of(file))
    return found


def _changed(record: EpisodeRecord) -> SourceError:
    fate = "was dropped" if record.drop else "is kept"
    return SourceError(
        f"it changed after it was ingested as episode {record.key}, which {fate}; "
        "to take the new content, give its source_key to --replace"
    )
