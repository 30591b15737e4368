"""Having workers go through archives, and getting each member as soon as it has been read."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import RobomindError
from robomind_assets.ingest.archive_tasks import Ending, Letter, UnpackOrder, unpack_archive
from robomind_assets.ingest.mailbox import Mailbox
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.reclaiming import mail_folder
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.files import SourceFile
from robomind_assets.workers.pool import Workers

_POLL_SECONDS = 0.05


@dataclass
class Pass:
    """One worker's way through one archive."""

    archive: SourceFile
    mailbox: Mailbox
    task: Future[Ending | RobomindError]
    members: list[SourceFile] = field(default_factory=list)
    packed_bytes: int = 0
    problem: RobomindError | None = None


def arrivals(
    group: TableGroup,
    workers: Workers,
    robots: tuple[Robot, ...],
    take: Callable[[SourceFile], Any],
    archives: Sequence[tuple[SourceFile, Mapping[str, Stamp]]],
) -> Iterator[Letter | Pass]:
    """Each archive comes with the members that are known. A pass comes after its last letter."""
    waiting, passes = deque(archives), list[Pass]()
    total = sum(archive.stamp.size for archive, _ in archives)
    capacity = workers.capacity(unpack_archive.__module__)
    has_spare_cores = len(archives) <= max(1, capacity // 2)
    with workers.progress(desc="Unpacking", total=total, unit="B", unit_scale=True) as bar:
        while waiting or passes:
            while waiting and len(passes) < capacity:
                archive, known = waiting.popleft()
                mailbox = Mailbox(group.store, f"{mail_folder(group)}/{uuid.uuid4().hex}")
                mailbox.open()
                order = UnpackOrder(archive, mailbox, robots, known, overlaps=has_spare_cores)
                task = workers.submit(partial(unpack_archive, take), order)
                passes.append(Pass(archive, mailbox, task))
            Writer.warm_up()  # Only now, as the workers would have waited for it.
            time.sleep(_POLL_SECONDS)
            for one in list(passes):
                ending = one.task.result() if one.task.done() else None
                for letter in one.mailbox.collect(len(one.members)):
                    one.members.append(letter.member)
                    bar.update(letter.packed_bytes - one.packed_bytes)
                    one.packed_bytes = letter.packed_bytes
                    yield letter
                if isinstance(ending, RobomindError):
                    ending = Ending(len(one.members), ending)
                if ending and ending.letters <= len(one.members):
                    one.problem = ending.problem
                    one.mailbox.close()
                    passes.remove(one)
                    bar.update(max(0, one.archive.stamp.size - one.packed_bytes))
                    yield one
