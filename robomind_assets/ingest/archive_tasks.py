"""The work done for one archive, in a worker. It inflates, and a process of its own reads.

So a member that crashes or hangs HDF5 does not cost the way back to it, and the two can overlap.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from robomind_assets.contract.paths import member_name
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import ArchiveError, BucketError, RobomindError
from robomind_assets.ingest.decisions import Content
from robomind_assets.ingest.mailbox import Mailbox
from robomind_assets.ingest.tasks import (
    Copied,
    CopyOrder,
    Inspection,
    Sorted,
    copy_frames,
    digest_file_images,
    sort_file,
)
from robomind_assets.lake.storage.uploads import Destination
from robomind_assets.source.discovery import is_recording_path
from robomind_assets.source.files import SourceFile
from robomind_assets.source.members import Members
from robomind_assets.source.parts import is_part
from robomind_assets.workers import process
from robomind_assets.workers.starting import choose_workers

Result = TypeVar("Result")


class Letter(NamedTuple):
    member: SourceFile
    result: Any
    """The function's result or error. None if the member was passed over."""
    packed_bytes: int


class Ending(NamedTuple):
    letters: int
    problem: RobomindError | None


class Taken(NamedTuple):
    sorted: Sorted
    images_digest: str | None = None
    copied: Copied | None = None
    """None if the warehouse has this recording."""


@dataclass(frozen=True)
class UnpackOrder:
    archive: SourceFile
    mailbox: Mailbox
    robots: tuple[Robot, ...]
    known: Mapping[str, Stamp]
    """The members that need no second look if they have these stamps."""
    overlaps: bool
    """Inflate the next member while one is read, for a second core and a second scratch file."""


def unpack_archive(take: Callable[[SourceFile], Any], order: UnpackOrder) -> Ending:
    sent, already = 0, order.mailbox.wanted()

    def is_wanted(name: str) -> bool:
        return is_recording_path(name, order.robots) or is_part(name.rpartition("/")[2])

    def is_news(number: int, member: SourceFile) -> bool:
        return number >= already and order.known.get(member.path) != member.stamp

    try:
        for letter in _each_member(take, order.archive, is_wanted, is_news, order.overlaps):
            order.mailbox.send(sent, letter)
            sent += 1
    except BucketError:  # The run's failure, and not this archive's.
        raise
    except RobomindError as error:
        return Ending(sent, error)
    return Ending(sent, None)


def take_member(
    robot: Robot,
    robots: Sequence[Robot],
    destination: Destination,
    held: Collection[Content],
    member: SourceFile,
) -> Taken:
    """If it is this robot's, copy its frames now, since its bytes will not come by again."""
    found = sort_file(robots, member)
    if not isinstance(inspection := found.results.get(robot.name), Inspection):
        return Taken(found)
    vectors = inspection.vectors_digest
    if any(content.vectors == vectors for content in held):
        images = digest_file_images(robot, member)
        if Content(vectors, images) in held:
            return Taken(found, images)
    copied = copy_frames(robot, destination, CopyOrder(member, vectors, inspection.shapes))
    return Taken(found, copied.images_digest, copied)


def check_archive(archive: SourceFile) -> None:
    with Members(archive, lambda _: False, process.renew_time_limit) as members:
        deque(members, maxlen=0)


def read_members(
    function: Callable[[SourceFile], Result], order: tuple[SourceFile, Collection[str] | None]
) -> tuple[dict[SourceFile, Result | RobomindError], ArchiveError | None]:
    """For the members with these paths, or else all, and with what is wrong with the archive."""
    archive, paths = order
    names = None if paths is None else set(map(member_name, paths))
    found = {}
    try:
        for member, result, _ in _each_member(function, archive, lambda n: not names or n in names):
            found[member] = result
            if names and len(found) == len(names):
                break
    except ArchiveError as error:
        return found, error
    return found, None


def _each_member(
    function: Callable[[SourceFile], Any],
    archive: SourceFile,
    is_wanted: Callable[[str], bool],
    is_news: Callable[[int, SourceFile], bool] = lambda *_: True,
    overlaps: bool = True,
) -> Iterator[Letter]:
    kept = 2 if overlaps else 1
    reading: deque[tuple[SourceFile, Future[Any] | None]] = deque()

    def finished(leave: int) -> Iterator[Letter]:
        while len(reading) > leave:
            member, future = reading.popleft()
            with process.without_time_limit():  # The reader has its own.
                result = future and future.result()
            yield Letter(member, result, members.packed_bytes)

    with (
        Members(archive, is_wanted, process.renew_time_limit, kept) as members,
        choose_workers("local", concurrency=1, timeout=process.time_limit()) as reader,
    ):
        reader.warm_up(__name__)
        try:
            for number, member in enumerate(members):
                future = reader.submit(function, member) if is_news(number, member) else None
                reading.append((member, future))
                yield from finished(leave=kept - 1)
        except ArchiveError:
            yield from finished(leave=0)
            raise
        yield from finished(leave=0)
