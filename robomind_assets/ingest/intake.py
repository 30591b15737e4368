"""The `episode` stage: from a folder's files to new episode rows, and new facts about old ones."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from robomind_assets.contract.field_maps import built_in_names
from robomind_assets.errors import RobomindError, SettingError, SourceError, name_some
from robomind_assets.ingest import repair
from robomind_assets.ingest.admission import Batch, enter, inspections_among
from robomind_assets.ingest.mismatches import warn_of_unmapped_cameras
from robomind_assets.ingest.sorting import Sorter
from robomind_assets.ingest.status import FileStatus, survey
from robomind_assets.ingest.tasks import Inspection, inspect_file
from robomind_assets.ingest.unpacking import Unpacking
from robomind_assets.ingest.withdrawal import awaiting_frames, withdraw
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.keys import Keys
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.showing import show
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.files import SourceFile
from robomind_assets.source.instructions import Instructions
from robomind_assets.source.places import stamp_of
from robomind_assets.workers.pool import Workers


@dataclass(frozen=True)
class Delivery:
    """Files to consider, in sorted path order."""

    root: str
    files: Sequence[SourceFile]
    instructions: Instructions | None = None
    replace: Collection[str] = ()
    """Source keys, paths, or episode keys or their starts."""


def admit(writer: Writer, workers: Workers, sorter: Sorter, delivery: Delivery) -> Iterator[Change]:
    group, ledger = writer.group, writer.ledger
    if delivery.replace:
        yield from repair.repair_episode_table(writer)
    # A dead run's episode whose file has since changed or moved, or is packed, is taken up afresh.
    awaiting = awaiting_frames(group.latest("episode"), ledger)
    overtaken = [r for r in awaiting if not r.stamp.same_content(stamp_of(r.path))]
    yield from withdraw(writer, overtaken)

    statuses = survey(delivery.files, ledger, sorter.register)
    named_files, named = _named(statuses, delivery.replace, ledger, group)
    opened = [s for s in statuses if s.status == "new" or s.file in named_files]
    read = _inspect(writer, workers, sorter, opened)
    inspections = inspections_among(read)
    warn_of_unmapped_cameras(writer, inspections.values())
    if delivery.replace:
        arrays = {file: one.vectors_digest for file, one in inspections.items()}
        yield from repair.repair_frame_table(writer, workers, arrays)

    # Archives come first: their members cannot wait, and loose files can be compared with them.
    unpacking, position = Unpacking(writer, sorter, named, delivery.instructions), ledger.position
    yield from unpacking.changes(workers, statuses, named_files)
    if ledger.position != position:
        statuses = survey(delivery.files, ledger, sorter.register)
        # Such as the copies of an episode that a member has just replaced.
        unread = [s for s in statuses if s.status == "new" and s.file not in read]
        read |= _inspect(writer, workers, sorter, unread)
    # What is packed and still new has been tried, and the ledger says why it failed.
    statuses = [s for s in statuses if s.status != "new" or s.file.is_loose]
    batch = Batch(statuses, read, named)
    if absent := named - batch.concerned(writer) - unpacking.concerned:
        raise _cannot_replace([ledger.episodes[index].key for index in absent])
    yield from enter(writer, workers, batch, delivery.instructions)
    yield from show(writer)


def _inspect(
    writer: Writer, workers: Workers, sorter: Sorter, statuses: list[FileStatus]
) -> dict[SourceFile, Inspection | RobomindError]:
    """Leaves out other robots' files, unless they were an episode's here."""
    statuses = [status for status in statuses if status.file.is_loose]
    robot = writer.group.robot
    read = sorter.inspect(robot, workers, [status.file for status in statuses])
    strays = {s.file: s.own for s in statuses if s.own and s.file not in read}
    for file, own in strays.items():
        if (kind := sorter.kind_of(file)) != robot.name and kind in built_in_names():
            read[file] = SourceError(
                f"it is now a recording of {kind}; its episode {own.key} is kept until you drop it"
            )
    # Such as one that has left the only folder that told whose it is.
    unclear = [file for file in strays if file not in read]
    read |= zip(
        unclear, workers.map(partial(inspect_file, robot), unclear, "Checking"), strict=True
    )
    sorter.register.save()
    return read


def _named(
    statuses: list[FileStatus],
    names: Collection[str],
    ledger: Ledger,
    group: TableGroup,
) -> tuple[set[SourceFile], set[int]]:
    """The files to read again and the episodes to replace. An episode's file may have moved."""
    if not names:
        return set(), set()
    asked = set(names)
    files = [s for s in statuses if not asked.isdisjoint((s.file.source_key, s.file.path))]
    asked -= {name for s in files for name in (s.file.source_key, s.file.path)}
    # Departed ones too, whose key must not be taken for the start of another.
    keys = Keys((record.key, record.key) for record in ledger.episodes.values())
    asked = {keys.find(name) if keys.matching(name) else name for name in asked}
    by_key = [record for record in ledger.held() if record.key in asked]
    if unknown := asked - {record.key for record in by_key}:
        raise _cannot_replace(unknown)
    episodes = {record.index for record in (*by_key, *(s.own for s in files)) if record}
    live = episode_row_ids(group.latest("episode"))
    # A run that died may have got as far as replacing them.
    episodes -= {index for r in ledger.held() if r.index in live for index in r.replaces}
    episodes -= {
        index for index in episodes if index in live and ledger.episodes[index].state == "allocated"
    }
    files += [
        status
        for status in statuses
        if (status.own and status.own.index in episodes)
        or (status.set_aside and status.set_aside.copy_of in episodes)
    ]
    return {status.file for status in files}, episodes


def names_known_to(group: TableGroup, delivery: Delivery) -> set[str]:
    """Those of the names to replace that are of this group's files or episodes."""
    ledger = Ledger(group)
    files = [s.file for s in survey(delivery.files, ledger) if s.status != "other"]
    paths = {name for file in files for name in (file.source_key, file.path)}
    keys = Keys((record.key, record.key) for record in ledger.held())
    return {name for name in delivery.replace if name in paths or keys.matching(name)}


def _cannot_replace(names: Iterable[str]) -> SettingError:
    return SettingError(
        f"Cannot replace {name_some(sorted(names))}: the input has no such file. "
        "Give a source_key from the summary, or an episode's key."
    )
