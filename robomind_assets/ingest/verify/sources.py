"""Checking that some versions together hold all that a source folder does."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from robomind_assets.contract.field_maps import unsupported
from robomind_assets.contract.paths import member_name
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import RobomindError, name_some
from robomind_assets.ingest.archive_tasks import read_members
from robomind_assets.ingest.verify import tasks
from robomind_assets.ingest.verify.holding import Holding
from robomind_assets.source.discovery import discover, is_recording_path
from robomind_assets.source.files import SourceFile
from robomind_assets.source.kinds import kind_of
from robomind_assets.source.recognition import EITHER, by_kind, is_named_for, kind_by_folder
from robomind_assets.workers.pool import Workers

_ARCHIVE = "it is an archive that is not read; finish its download, or unpack and remove it"
_PENDING = "this version does not have it: it is pending or unpublished, or was deleted or changed"
_NEVER = "it is in a bin or not named like a recording, so it is never ingested"


def check_sources(
    root: str,
    workers: Workers,
    robots: tuple[Robot, ...],
    holdings: Mapping[str, Holding],
    ingested: Collection[str],
) -> tuple[int, list[dict[str, str]], list[dict[str, str]]]:
    """How many files may hold a recording, why each of those is not held, and which were dropped.

    `holdings` has those of `robots` that have a version, and `ingested` all of the warehouse's.
    """
    taken = {file.path for file in discover(root, robots)}
    checked, reasons, unwanted = 0, {}, []
    for file, read in _read_everything(robots, workers, root):
        checked += 1
        is_taken = (file.archive or file.path) in taken and (
            not file.archive or is_recording_path(member_name(file.path), robots)
        )
        contents = read.contents if isinstance(read, tasks.Whole) else {}
        asked = [(holdings[name], *one) for name, one in contents.items() if name in holdings]
        if isinstance(read, str):
            reasons[file] = _ARCHIVE
        elif matches := [
            match for held, found, images in asked for match in held.matches(found, images)
        ]:
            key, missing = min(matches, key=lambda match: len(match[1]))
            if missing:
                reasons[file] = f"episode {key} does not hold {name_some(missing)}"
        elif gone := _first(held.dropped_as(found, images) for held, found, images in asked):
            unwanted.append({"source_key": file.source_key, "episode_key": gone})
        else:
            reasons[file] = _first(held.difference(workers, file) for held, _, _ in asked) or (
                _why_not_ingested(file, read, robots, ingested) if is_taken else _NEVER
            )
    in_order = sorted(reasons, key=lambda file: file.source_key.split("/"))
    return checked, [{"source_key": f.source_key, "reason": reasons[f]} for f in in_order], unwanted


def _first(texts: Iterator[str | None]) -> str | None:
    return next(filter(None, texts), None)


def _why_not_ingested(
    file: SourceFile,
    read: tasks.Whole | RobomindError,
    robots: Sequence[Robot],
    ingested: Collection[str],
) -> str:
    if isinstance(read, RobomindError):
        kind, takers = by_kind(kind_by_folder(file), robots)
        return _of_another(kind, ingested) if kind and not takers else f"rejected: {read}"
    kind, results, objections = read.sorted
    if results:
        is_sound = results.keys() & read.contents.keys()
        return _PENDING if is_sound else f"rejected: {next(iter(results.values()))}"
    if kind:
        return _of_another(kind, ingested)
    nearest = next((robot for robot in robots if is_named_for(robot, file.name)), robots[0])
    return f"rejected: {objections[nearest.name]}"


def _of_another(kind: str, ingested: Collection[str]) -> str:
    if kind in unsupported():
        why = f"{unsupported()[kind].reason}, so it is not ingested"
    elif EITHER in kind:
        why = "which only a folder such as h5_NAME tells apart, so it was not ingested"
    elif kind in ingested:
        why = "whose tables were not checked; leave out --robot and --tag to check all"
    else:
        why = f"which was not ingested; `robomind ingest --robot {kind}` takes it"
    return f"it is a recording of {kind}, {why}"


def _read_everything(
    robots: Sequence[Robot], workers: Workers, root: str
) -> Iterator[tuple[SourceFile, tasks.Whole | str | RobomindError]]:
    """Each file and member that may hold a recording, and each archive that is not sound."""
    read, everything = partial(tasks.read_whole, robots), discover(root, everything=True)
    files = [file for file in everything if not file.is_archive and kind_of(file)]
    results = workers.map(read, files, "Reading", [file.stamp.size for file in files])
    yield from ((file, one) for file, one in zip(files, results, strict=True) if one)

    orders = [(file, None) for file in everything if file.is_archive]
    sizes = [archive.stamp.size for archive, _ in orders]
    passes = workers.map(partial(read_members, read), orders, "Unpacking", sizes)
    for (archive, _), result in zip(orders, passes, strict=True):
        members, problem = ({}, result) if isinstance(result, RobomindError) else result
        yield from ((file, one) for file, one in (*members.items(), (archive, problem)) if one)
