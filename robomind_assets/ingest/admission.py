"""From files that have been read to episode rows and ledger entries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from robomind_assets.errors import RobomindError, SourceError
from robomind_assets.ingest import trust
from robomind_assets.ingest.blame import blame
from robomind_assets.ingest.booking import Booking
from robomind_assets.ingest.decisions import Content, Sighting, decide
from robomind_assets.ingest.matching import describe_held, digest_lookalikes
from robomind_assets.ingest.replacement import retire
from robomind_assets.ingest.status import FileStatus
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.files import SourceFile
from robomind_assets.source.instructions import Instructions
from robomind_assets.workers.pool import Workers


@dataclass(frozen=True)
class Batch:
    statuses: Sequence[FileStatus]
    """In path order. Some of their files have been read."""
    read: Mapping[SourceFile, Inspection | RobomindError]
    named: Collection[int] = ()
    """Episodes to replace."""
    images_digests: Mapping[SourceFile, str] = field(default_factory=dict)
    """Those that are known already."""
    others: int = 0
    """How many more files this run reads, which tells a file's fault from the machine's."""

    @cached_property
    def inspections(self) -> dict[SourceFile, Inspection]:
        return inspections_among(self.read)

    def concerned(self, writer: Writer) -> set[int]:
        """The episodes that a file which was read is, or was, the source of or may be a copy of."""
        alike = {inspection.vectors_digest for inspection in self.inspections.values()}
        owners = {s.own.index for s in self.statuses if s.own and s.file in self.read}
        return owners | {r.index for r in writer.ledger.held() if r.vectors_digest in alike}


def inspections_among(
    read: Mapping[SourceFile, Inspection | RobomindError],
) -> dict[SourceFile, Inspection]:
    return {file: one for file, one in read.items() if isinstance(one, Inspection)}


def enter(
    writer: Writer, workers: Workers, batch: Batch, instructions: Instructions | None
) -> Iterator[Change]:
    group, ledger, inspections = writer.group, writer.ledger, batch.inspections
    arrays = {file: inspection.vectors_digest for file, inspection in inspections.items()}
    wrong = trust.disproved(ledger)
    digests = digest_lookalikes(group, workers, arrays, ledger.held() + wrong, batch.images_digests)
    results = {file: digests.get(file, result) for file, result in batch.read.items()}
    errors = {file: one for file, one in results.items() if isinstance(one, RobomindError)}
    errors = blame(errors, len(results) + batch.others, ledger.set_aside)
    keys = {(record.vectors_digest, record.images_digest): record.key for record in wrong}
    for file in arrays.keys() - errors.keys():
        if key := keys.get((arrays[file], str(digests.get(file)))):
            errors[file] = SourceError(
                f"it is episode {key} as a damaged archive had it; remove it"
            )
    sightings = {
        s: Sighting(
            Content(arrays[s.file], str(digests[s.file]) if s.file in digests else None),
            s.file.facts,
            s.own.index if s.own else None,
        )
        for s in batch.statuses
        if s.file in arrays and s.file not in errors
    }
    concerned = [ledger.episodes[index] for index in sorted(batch.concerned(writer))]
    owners = [status.own for status in sightings if status.own]
    live = episode_row_ids(group.latest("episode")) if owners else {}
    yielding = (r.index for r in owners if r.index in live and trust.gives_way(ledger, r))
    held = describe_held(group, workers, concerned, {*batch.named, *yielding}, digests)
    decisions = decide([*sightings.values()], held)

    booking = Booking(ledger, batch.statuses, errors)
    booking.enter(sightings, decisions.outcomes, inspections)
    yield from booking.changes(group, instructions)
    yield from retire(writer, [ledger.episodes[index] for index in decisions.retired])
