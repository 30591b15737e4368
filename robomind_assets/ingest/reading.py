"""Running a task for each of some files, wherever they lie."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from robomind_assets.contract.stamp import MISSING
from robomind_assets.errors import RobomindError, SourceError
from robomind_assets.ingest.archive_tasks import read_members
from robomind_assets.source.files import SourceFile
from robomind_assets.workers.pool import Workers

Result = TypeVar("Result")


def read_files(
    workers: Workers,
    function: Callable[[SourceFile], Result],
    files: Sequence[SourceFile],
    title: str,
) -> list[Result | RobomindError]:
    """Each archive is inflated once, and only as far as is needed."""
    loose, by_archive = [file for file in files if not file.archive], defaultdict(set)
    for file in files:
        if file.archive:
            by_archive[SourceFile("", file.archive, MISSING, "", is_archive=True)].add(file.path)
    results = workers.map(function, loose, title)
    found = {file.path: result for file, result in zip(loose, results, strict=True)}
    for read in workers.map(partial(read_members, function), list(by_archive.items()), title):
        if not isinstance(read, RobomindError):
            found |= {member.path: result for member, result in read[0].items()}
    return [found.get(file.path, SourceError("its archive no longer has it")) for file in files]
