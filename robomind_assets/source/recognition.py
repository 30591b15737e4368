"""Whose a file is: by its keys and widths, and by its folder only where those are equal."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from robomind_assets.contract.field_maps import built_in, built_in_names, unsupported
from robomind_assets.contract.robot import Robot
from robomind_assets.source.files import SourceFile
from robomind_assets.source.layout import Contents

UNKNOWN = ""
EITHER = " or "


class Recognition(NamedTuple):
    kind: str
    """A robot's name, several that it may be, what we have no map for, or UNKNOWN."""
    takers: tuple[str, ...] = ()
    """Those of the chosen robots that are to ingest it, or to say why they cannot."""


def recognize(contents: Contents, file: SourceFile, chosen: Sequence[Robot]) -> Recognition:
    built_ins = list(map(built_in, built_in_names()))
    fitting = [robot for robot in chosen if contents.fits(robot)]
    if likeliest := _likeliest(contents, file, filter(contents.fits, built_ins)):
        kind = EITHER.join(robot.name for robot in likeliest)
        # A map that varies one of ours takes no other's files, even if it fits them.
        takers = (r for r in chosen if r.name == kind or (r in fitting and kin_of(r) in (kind, "")))
        return Recognition(kind, tuple(robot.name for robot in takers))
    if fitting:
        return Recognition(fitting[0].name, tuple(robot.name for robot in fitting))

    marked = (name for name, one in unsupported().items() if contents.names & set(one.groups))
    nearest = max((*built_ins, *chosen), key=lambda robot: len(contents.used_by(robot)))
    is_near = any(contents.pieces(vector) for vector in nearest.vectors)
    kind = kind_by_folder(file) or next(marked, nearest.name if is_near else UNKNOWN)
    return by_kind(kind, chosen)


def by_kind(kind: str, chosen: Sequence[Robot]) -> Recognition:
    return Recognition(kind, tuple(r.name for r in chosen if kind and kind in (r.name, kin_of(r))))


def kind_by_folder(file: SourceFile) -> str:
    """For a file whose content does not say, and for an archive that has not been opened."""
    kinds = {built_in(name).folder: name for name in built_in_names()}
    kinds |= {folder: name for name, one in unsupported().items() for folder in one.folders}
    # Any folder far above may happen to be named like a robot, but hardly with this prefix.
    near = file.source_key.lower().split("/")
    named = (name for name in _folders(file) if name.startswith("h5_") or name in near)
    return next((kinds[name] for name in named if name in kinds), UNKNOWN)


def kin_of(robot: Robot) -> str:
    """The name of the built-in map that this is, or was made from."""
    if robot.name in built_in_names():
        return robot.name
    same = (name for name in built_in_names() if robot.folder == built_in(name).folder)
    return next(same, "") if robot.folder else ""


def is_named_for(robot: Robot, name: str) -> bool:
    return fnmatchcase(name.lower(), robot.files.lower())


def _likeliest(contents: Contents, file: SourceFile, robots: Iterable[Robot]) -> list[Robot]:
    """Those that use most of the file, and then miss least in it."""
    scores = {}
    for robot in robots:
        cameras = {camera.dataset for camera in robot.rgb_cameras}
        scores[robot] = len(contents.used_by(robot)), -len(cameras - contents.names)
    best = [robot for robot, score in scores.items() if score == max(scores.values())]
    by_folder = ([robot] for name in _folders(file) for robot in best if robot.folder == name)
    return next(by_folder, best)


def _folders(file: SourceFile) -> list[str]:
    """The nearest first."""
    paths = (file.route, file.path)
    return [name for path in paths for name in path.lower().split("/")[-2::-1] if name]
