"""Ingesting archives. A member comes by only once, so its frames are stored along with its row."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from robomind_assets.contract.paths import archive_of
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import DamagedArchiveError, MachineError, RobomindError, SettingError
from robomind_assets.ingest import trust
from robomind_assets.ingest.admission import Batch, enter
from robomind_assets.ingest.archive_tasks import Letter, Taken, check_archive, take_member
from robomind_assets.ingest.arrivals import Pass, arrivals
from robomind_assets.ingest.blame import blame
from robomind_assets.ingest.decisions import Content
from robomind_assets.ingest.mismatches import warn_of_unmapped_cameras
from robomind_assets.ingest.replacement import retire_replaced
from robomind_assets.ingest.sorting import Sorter
from robomind_assets.ingest.status import FileStatus, rejection, survey
from robomind_assets.ingest.transfer import store_copies
from robomind_assets.ingest.withdrawal import awaiting_frames
from robomind_assets.lake.storage.uploads import NewFile
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.chunks import in_chunks
from robomind_assets.lake.write.records import Entry
from robomind_assets.lake.write.showing import show
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.files import SourceFile
from robomind_assets.source.instructions import Instructions
from robomind_assets.workers.pool import Workers
from robomind_assets.workers.starting import choose_workers


class Unpacking:
    def __init__(
        self,
        writer: Writer,
        sorter: Sorter,
        named: Collection[int],
        instructions: Instructions | None,
    ) -> None:
        self._writer, self._ledger, self._sorter = writer, writer.ledger, sorter
        self._named, self._instructions = set(named), instructions
        self._failures: dict[SourceFile, RobomindError] = {}
        self._others = 0
        self.concerned: set[int] = set()
        """The episodes that any member had to do with."""

    def changes(
        self, workers: Workers, statuses: Sequence[FileStatus], reread: Collection[SourceFile]
    ) -> Iterator[Change]:
        """For the archives that are new, or that are or hold a file to `reread`."""
        asked = {file.archive or file.path for file in reread}
        chosen = [
            s.file
            for s in statuses
            if s.file.is_archive and (s.status == "new" or s.file.path in asked)
        ]
        if not chosen:
            return
        if self._named:
            _refuse_damaged(workers, [archive for archive in chosen if archive.path in asked])
        loose = sum(status.status == "new" and status.file.is_loose for status in statuses)
        self._others = loose + sum(status.file.archive is not None for status in statuses)
        known: dict[str | None, dict[str, Stamp]] = {archive.path: {} for archive in chosen}
        for status in statuses:
            member = status.file
            if member.archive in known and status.status != "new" and member not in reread:
                known[member.archive][member.path] = member.stamp
        held = {
            Content(record.vectors_digest, record.images_digest)
            for record in self._ledger.held()
            if record.index not in self._named
        }
        writer, robots = self._writer, self._sorter.robots
        take = partial(take_member, writer.group.robot, robots, writer.destination("frame"), held)
        workers.warm_up(take_member.__module__)
        orders = [(archive, known[archive.path]) for archive in chosen]
        arrived = arrivals(writer.group, workers, robots, take, orders)
        # The run's workers may all be in archives, and waiting for us.
        with choose_workers("local", has_bar=False) as own_workers:
            for chunk, _ in in_chunks(map(_weighed, arrived)):
                letters = [one for one in chunk if isinstance(one, Letter) and one.result]
                yield from self._store(own_workers, letters)
                yield from (self._ending(one) for one in chunk if isinstance(one, Pass))
                self._sorter.register.save()
                yield from show(writer)
        failures = blame(self._failures, len(chosen) + loose, self._ledger.set_aside).items()
        yield Entry(set_aside=[replace(rejection(*pair), is_final=False) for pair in failures])

    def _store(self, workers: Workers, letters: list[Letter]) -> Iterator[Change]:
        writer, robot = self._writer, self._writer.group.robot
        taken = {letter.member: letter.result for letter in letters if type(letter.result) is Taken}
        read = {}
        for member, result, _ in sorted(letters, key=lambda letter: letter.member.route.split("/")):
            found = self._sorter.settle(robot, member, result.sorted if member in taken else result)
            if robot.name in found.results:
                read[member] = found.results[robot.name]
        if not read:
            return
        statuses = survey(read, self._ledger, self._sorter.register)
        batch = Batch(
            statuses,
            read,
            self._named,
            {member: one.images_digest for member, one in taken.items() if one.images_digest},
            self._others,
        )
        self._others += len(taken)
        warn_of_unmapped_cameras(writer, batch.inspections.values())
        self.concerned |= batch.concerned(writer)
        yield from enter(writer, workers, batch, self._instructions)

        copies = {member.path: one.copied for member, one in taken.items() if one.copied}
        awaiting = awaiting_frames(writer.group.latest("episode"), self._ledger)
        records = [record for record in awaiting if archive_of(record.path)]
        overtaken = MachineError("the episode that it is a copy of has just gone; run again")
        yield from store_copies(writer, records, [copies.pop(r.path, overtaken) for r in records])
        for name in (blob.name for unused in copies.values() for blob in unused.blobs):
            writer.group.store.delete(f"{writer.destination('frame').folder}/{name}")
        yield from retire_replaced(writer)

    def _ending(self, ended: Pass) -> Entry:
        ledger, archive, problem = self._ledger, ended.archive, ended.problem
        if isinstance(problem, MachineError):
            self._failures[archive] = problem
            return Entry()
        self._sorter.settle_archive(self._writer.group.robot, archive)
        entry, members = Entry(), {member.path: member.stamp for member in ended.members}
        if problem is None:
            entry = trust.vouching(ledger, members)
        elif isinstance(problem, DamagedArchiveError):
            # What seemed to be wrong with a member is then the archive's fault.
            entry, members = trust.suspecting(ledger, archive.path), {}
        return replace(
            entry,
            set_aside=[rejection(archive, problem)] if problem else [],
            cleared_paths=[
                path
                for path in ledger.set_aside
                if archive.path in (path, archive_of(path)) and path not in members
            ],
            archives={archive.path: archive.stamp},
        )


def _refuse_damaged(workers: Workers, archives: Sequence[SourceFile]) -> None:
    """Beforehand, since a damaged member would have replaced a sound episode by its end."""
    sizes = [archive.stamp.size for archive in archives]
    for archive, problem in zip(
        archives, workers.map(check_archive, archives, "Testing", sizes), strict=True
    ):
        if isinstance(problem, DamagedArchiveError):
            raise SettingError(f"Cannot replace anything from {archive.source_key}: {problem}.")


def _weighed(arrival: Letter | Pass) -> tuple[Letter | Pass, int, Sequence[NewFile]]:
    if isinstance(arrival, Letter) and isinstance(taken := arrival.result, Taken) and taken.copied:
        return arrival, taken.copied.blobs[0].row_count, taken.copied.blobs
    return arrival, 0, ()
