"""Whose each source file is, so that no robot's ingest opens another's files again.

It is one file beside the table groups, and only saves work: it can be deleted.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import xxhash

from robomind_assets.contract.field_maps import is_built_in
from robomind_assets.contract.paths import archive_of
from robomind_assets.contract.robot import Robot
from robomind_assets.lake.group import TableGroup
from robomind_assets.source.files import SourceFile
from robomind_assets.source.recognition import UNKNOWN, kin_of, kind_by_folder


class _Line(NamedTuple):
    size: int
    modified_ns: int
    kind: str
    declined: list[str]
    """Digests of the maps that were tried on it in vain, where its kind does not rule them out."""
    is_taken: bool


class Register:
    def __init__(self, group: TableGroup) -> None:
        self._store, self._path = group.store, group.register_file
        self._has_news = False

    @cached_property
    def _lines(self) -> dict[str, _Line]:
        with suppress(FileNotFoundError, NotADirectoryError):
            data = self._store.get(self._path)
            with suppress(ValueError, TypeError, AttributeError):
                return {path: _Line(*line) for path, line in json.loads(data).items()}
        return {}

    @cached_property
    def _members(self) -> dict[str | None, list[_Line]]:
        found = defaultdict(list)
        for path, line in self._lines.items():
            found[archive_of(path)].append(line)
        return found

    def note(
        self, file: SourceFile, kind: str, declined: Iterable[Robot] = (), is_taken: bool = False
    ) -> None:
        """An archive is noted once all the members that can be read have been."""
        before = self._current(file)
        digests = {_digest(robot) for robot in declined if _may_be(robot, kind)}
        digests.update(before.declined if before else ())
        is_taken = is_taken or bool(before and before.is_taken)
        line = _Line(file.stamp.size, file.stamp.modified_ns, kind, sorted(digests), is_taken)
        if line != before:
            self._lines[file.path], self._has_news = line, True
            vars(self).pop("_members", None)

    def save(self) -> None:
        """Only under the writer lock."""
        if self._has_news:
            self._store.put(self._path, json.dumps(self._lines, separators=(",", ":")).encode())
            self._has_news = False

    def rules_out(self, robot: Robot, file: SourceFile) -> bool:
        if lines := self._lines_of(file):
            return all(_rules_out(robot, line) for line in lines)
        return file.is_archive and kind_by_folder(file) not in (UNKNOWN, kin_of(robot))

    def count_others(
        self, files: Iterable[SourceFile], chosen: Collection[Robot]
    ) -> dict[str, int]:
        """By kind, the files that none has taken, nor one of these will. An archive may be one."""
        kinds: Counter[str] = Counter()
        for file in files:
            lines = self._lines_of(file)
            if not lines and all(self.rules_out(robot, file) for robot in chosen):
                kinds[kind_by_folder(file)] += 1
            for line in lines:
                if line.kind and not line.is_taken and all(_rules_out(r, line) for r in chosen):
                    kinds[line.kind] += 1
        return dict(kinds.most_common())

    def _lines_of(self, file: SourceFile) -> list[_Line]:
        """Its own or, for an archive that has any, its members'. None if it has changed."""
        if not (line := self._current(file)):
            return []
        return (file.is_archive and self._members[file.path]) or [line]

    def _current(self, file: SourceFile) -> _Line | None:
        line = self._lines.get(file.path)
        return line if line and line[:2] == file.stamp[:2] else None


def _rules_out(robot: Robot, line: _Line) -> bool:
    return not _may_be(robot, line.kind) or _digest(robot) in line.declined


def _may_be(robot: Robot, kind: str) -> bool:
    """A kind says which of our maps fits. Whether a user's does, only trying it tells."""
    return kind in (UNKNOWN, robot.name) or not is_built_in(robot)


@cache
def _digest(robot: Robot) -> str:
    return xxhash.xxh32_hexdigest(repr(robot).encode())
