"""What became of each source file, and where each episode's values come from.

The ledger is a folder of numbered JSON files beside the episode table, each written once. An entry
that goes with a commit counts only if that commit happened, which the next file says. Until there
is one, the table's snapshots do. Every commit and Tag has one, if only for `fencing`.

Now and then a checkpoint says all that the files up to it do. Without one, they are read again.
"""

import json
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from typing import Any, NamedTuple

import xxhash

from robomind_assets.contract.images import Shape, Shapes
from robomind_assets.contract.stamp import Stamp
from robomind_assets.contract.tables import Role
from robomind_assets.errors import DamageError, LostLockError, WarehouseError
from robomind_assets.lake.edits import Edits, Found, Span, Values
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.stillness import STUCK
from robomind_assets.lake.storage.damage import decoding
from robomind_assets.lake.write import format_1
from robomind_assets.lake.write.records import Entry, EpisodeRecord, RowRun, SetAside

FORMAT = 3
ENTRY_PROPERTY = "robomind.ledger"
"""On each of our snapshots: the name of the newest ledger file that it depends on."""
WRITER_PROPERTY = "robomind.writer"

_NO_EDITS = Edits()
# Formats 1 and 2 rejected other robots' files with these words. They get another look.
_ONE_ROBOT_ONLY = "recordings can be ingested"
_CHECKPOINT = re.compile(r"checkpoint-\d{8}\.json")
_CHECKPOINT_FILES = 64
_FRAME = b'{"format": %d, "xxh3": "%s", "body": %s}'


class Intent(NamedTuple):
    """A commit or a Tag that is about to be tried."""

    role: Role
    base: int
    """The table's snapshot until then, or the one that gets the Tag."""
    witness: str = ""
    """A file that the commit adds."""
    tag: str = ""


class Ledger:
    def __init__(self, group: TableGroup) -> None:
        self.group = group
        self.folder = f"{group.state_folder}/ledger"
        self.episodes: dict[int, EpisodeRecord] = {}
        self.set_aside: dict[str, SetAside] = {}
        self.archives: dict[str, Stamp] = {}
        self.unproven: dict[int, bool] = {}
        self.found: dict[int, Found] = {}
        self.broken: dict[int, list[Span]] = {}
        self.edits: dict[int, Edits] = {}
        self.shown: dict[int, Values] = {}
        self.shown_flags: dict[int, list[Span]] = {}
        self.usual_shapes: dict[str, Shape | None] = {}
        self.examined: dict[str, int] = {}
        self.group_id = ""
        self.format_1_shapes: dict[int, Shapes] = {}
        self.length = 0
        self._origin = ""
        self._undecided: dict[str, Any] | None = None

        names = group.store.list(self.folder)
        numbers = [int(name[:8]) for name in names if re.fullmatch(r"\d{8}\.json", name)]
        self._checkpoints = sorted(name for name in names if _CHECKPOINT.fullmatch(name))
        self._checkpoint_at = self._load_checkpoint()
        paths = map(self._path, range(self.length + 1, max(numbers, default=0) + 1))
        for body in group.store.each(self._read, paths):
            self._fold(body)
        if self._undecided and self._has_happened(self._undecided):
            self._apply(self._undecided)

    def held(self) -> list[EpisodeRecord]:
        """In index order."""
        return [record for _, record in sorted(self.episodes.items()) if record.is_held]

    def edits_of(self, record: EpisodeRecord) -> Edits:
        return self.edits.get(record.lineage, _NO_EDITS)

    def listed(self, status: str) -> list[SetAside]:
        """A copy of an episode that has since been taken out is pending, not a duplicate."""
        found = (
            file
            for file in self.set_aside.values()
            if file.status == status
            and not file.is_expected
            and (file.copy_of is None or self.episodes[file.copy_of].is_held)
        )
        return sorted(found, key=lambda file: file.source_key)

    @property
    def position(self) -> str:
        """Names the newest file, and differs in a ledger that was built anew."""
        return f"{self._origin}:{self.length}"

    @property
    def undecided(self) -> Intent | None:
        return Intent(*self._undecided["intent"]) if self._undecided else None

    def append(self, entry: Entry, intent: Intent | None = None) -> None:
        """Only a writer may. With an intent, `settle` follows the commit."""
        self.settle()
        self._write(_news(entry) | ({"intent": intent} if intent else {}))

    def suppose(self, entry: Entry) -> None:
        """Take it in without writing it, as only a reader may."""
        self._apply(json.loads(_encoded(_news(entry))))

    def settle(self) -> None:
        """Record whether the last commit that was tried has happened."""
        if self._undecided:
            self.take_number()

    def take_number(self) -> None:
        """Write the next file, so that no one who has read only this far can write another."""
        self._write({"happened": self._has_happened(self._undecided)} if self._undecided else {})

    def keep_checkpoint(self) -> None:
        """Only a writer may, and only once it has adopted what earlier formats left."""
        is_due = self.length >= self._checkpoint_at + _CHECKPOINT_FILES
        if is_due and self.episodes.keys() <= self.found.keys() and not self._undecided:
            state = {field.name: vars(self).get(field.name, {}) for field in fields(Entry)}
            state |= {name: list(state[name].values()) for name in ("episodes", "set_aside")}
            body = _encoded(state | {"origin": self._origin, "length": self.length})
            name = f"checkpoint-{self.length:08d}.json"
            self.group.store.put(f"{self.folder}/{name}", _framed(body))
            older = set(self._checkpoints) - {name}
            self.group.store.delete_files(f"{self.folder}/{one}" for one in older)
            self._checkpoints, self._checkpoint_at = [name], self.length

    def _load_checkpoint(self) -> int:
        for name in self._checkpoints[-1:]:
            with suppress(DamageError):
                body = self._read(f"{self.folder}/{name}")
                self._apply(body)
                self._origin, self.length = body["origin"], body["length"]
        return self.length

    def check_complete(self) -> None:
        """Its last files could be lost without leaving a gap, but the tables know of them."""
        for raw in (self.group.raw["episode"], self.group.raw["frame"]):
            for snapshot in map(raw.snapshot, range(raw.snapshot_id(), 0, -1)):
                properties = (snapshot and snapshot.properties) or {}
                origin, _, number = properties.get(ENTRY_PROPERTY, ":0").partition(":")
                if origin == self._origin and int(number) > self.length:
                    self._read(self._path(self.length + 1))
                if snapshot is None or WRITER_PROPERTY in properties:
                    break

    def _has_happened(self, body: dict[str, Any]) -> bool:
        role, base, witness, tag = Intent(*body["intent"])
        if tag:
            return tag in self.group.raw[role].tags(tag)
        snapshots = self.group.raw[role].snapshots_after(base)
        if any(s and (s.properties or {}).get(ENTRY_PROPERTY) == self.position for s in snapshots):
            return True
        # A snapshot that has expired may have been ours.
        return None in snapshots and self.group.latest(role).has_file(witness)

    def _path(self, number: int) -> str:
        return f"{self.folder}/{number:08d}.json"

    def _write(self, body: dict[str, Any]) -> None:
        if not self._origin:
            body["origin"] = uuid.uuid4().hex[:16]
        text = _encoded(body)
        if not self.group.store.put_new(self._path(self.length + 1), _framed(text)):
            raise LostLockError(
                f"Another writer has taken over {self.group.warehouse}: this one was paused for "
                "longer than its lease, or the file system ignores `flock`. Run again."
            )
        self._fold(json.loads(text))

    def _read(self, path: str) -> dict[str, Any]:
        store = self.group.store
        remedy = "Restore it from a copy, or delete its folder to have that rebuilt from the tables"
        with decoding(store, path, remedy):
            data = store.get(path)
            parsed = json.loads(data)
            if parsed["format"] > FORMAT:
                raise WarehouseError(
                    f"{store.location}/{path} was written by a later robomind_assets. "
                    "Upgrade this one."
                )
            if parsed["format"] == 1:
                return format_1.translated(parsed)
            if _framed(data.partition(b'"body": ')[2][:-1], parsed["format"]) != data:
                raise ValueError("its checksum is wrong")
            return parsed["body"]

    def _fold(self, body: dict[str, Any]) -> None:
        self.length += 1
        self._origin = self._origin or body.get("origin", "")
        if self._undecided and body.get("happened"):
            self._apply(self._undecided)
        self._undecided = body if "intent" in body else None
        if not self._undecided:
            self._apply(body)

    def _apply(self, body: dict[str, Any]) -> None:
        def by_index(name: str) -> Iterable[tuple[int, Any]]:
            return ((int(index), value) for index, value in body.get(name, {}).items())

        for path in body.get("cleared_paths", ()):
            self.set_aside.pop(path, None)
        for item in body.get("set_aside", ()):
            typed: dict[str, Any] = {"stamp": Stamp(*item["stamp"])}
            if item["reason"].endswith(_ONE_ROBOT_ONLY):
                typed["is_final"] = False
            self.set_aside[item["path"]] = SetAside(**item | typed)
        self.archives |= {path: Stamp(*stamp) for path, stamp in body.get("archives", {}).items()}
        self.unproven |= by_index("unproven")
        self.episodes |= {item["index"]: _record(item) for item in body.get("episodes", ())}
        self.found |= {index: _found(item) for index, item in by_index("found")}
        self.broken |= {index: _spans(items) for index, items in by_index("broken")}
        for lineage, item in by_index("edits"):
            self.edits[lineage] = Edits(**item | {"frames": _spans(item["frames"])})
        self.shown |= by_index("shown")
        self.shown_flags |= {index: _spans(items) for index, items in by_index("shown_flags")}
        self.usual_shapes |= _shapes(body.get("usual_shapes", {}))
        for index, odd in by_index("odd_shapes"):
            self.format_1_shapes[index] = self.usual_shapes | _shapes(odd)
        self.examined |= body.get("examined", {})
        self.group_id = body.get("group_id", self.group_id)


def _news(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in vars(entry).items() if value}


def _encoded(body: object) -> bytes:
    return json.dumps(body, default=vars, separators=(",", ":")).encode()


def _framed(body: bytes, version: int = FORMAT) -> bytes:
    return _FRAME % (version, xxhash.xxh3_64_hexdigest(body).encode(), body)


def _record(item: dict[str, Any]) -> EpisodeRecord:
    rows = tuple(RowRun(*run) for run in item["rows"])
    typed: dict[str, Any] = {
        "stamp": Stamp(*item["stamp"]),
        "replaces": tuple(item["replaces"]),
        "rows": rows,
    }
    return EpisodeRecord(**item | typed)


def _found(item: dict[str, Any]) -> Found:
    typed: dict[str, Any] = {name: _shapes(item[name]) for name in ("shapes", "array_shapes")}
    if "is_stuck" in item:  # Format 2.
        item["still_arms"] = [STUCK] if item.pop("is_stuck") else []
    for name in ("still_arms", "frozen_cameras"):
        typed[name] = tuple(item[name]) if item.get(name) is not None else None
    typed["lacks"] = tuple(item.get("lacks", ()))
    return Found(**item | typed)


def _spans(items: list[Any]) -> list[Span]:
    return [Span(*item) for item in items]


def _shapes(parsed: dict[str, Any]) -> dict[str, Shape | None]:
    return {column: shape and tuple(shape) for column, shape in parsed.items()}
