"""What became of each source file, kept beside the episode table.

The ledger is a folder of numbered JSON entries. An entry that goes with a commit is put there
if and only if the commit happened: see `journal`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from robomind_assets.contract.images import Shape
from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import WarehouseError

FORMAT = 1

Shapes = Mapping[str, Shape | None]
"""Image column -> shape."""


@dataclass(frozen=True)
class EpisodeRecord:
    """Indices that were given to a recording. They are never given again."""

    index: int
    key: str
    first_index: int
    frame_count: int
    state: Literal["allocated", "stored", "withdrawn", "replaced"]
    source_key: str
    path: str
    stamp: Stamp
    vectors_digest: str
    images_digest: str | None = None
    replaces: int | None = None
    odd_shapes: Shapes = field(default_factory=dict)
    """Only the cameras whose shape is not the group's."""

    @property
    def input_root(self) -> Path:
        """The input folder that it came from, or an ancestor of the file if links hide that."""
        parents = Path(self.path).parents
        return parents[min(self.source_key.count("/"), len(parents) - 1)]

    @property
    def is_held(self) -> bool:
        """Stays true when a user deletes the episode, so that it is not ingested again."""
        return self.state in ("allocated", "stored")


@dataclass(frozen=True)
class Refusal:
    """Why a file, as it was at `stamp`, was not ingested."""

    verdict: Literal["rejected", "duplicate"]
    source_key: str
    path: str
    stamp: Stamp
    reason: str
    copy_of: int | None = None


@dataclass(frozen=True)
class Entry:
    """New states, which replace earlier ones for the same episode index or path."""

    episodes: Sequence[EpisodeRecord] = ()
    refusals: Sequence[Refusal] = ()
    cleared_paths: Sequence[str] = ()
    group_shapes: Shapes = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def to_json(self, **extra: object) -> str:
        return json.dumps({"format": FORMAT, **extra, **vars(self)}, default=vars)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.episodes: dict[int, EpisodeRecord] = {}
        self.refusals: dict[str, Refusal] = {}
        self.group_shapes: dict[str, Shape | None] = {}
        self._entry_count = 0
        self.catch_up()

    @property
    def next_path(self) -> Path:
        return self.folder / f"{self._entry_count + 1:08d}.json"

    def catch_up(self) -> None:
        while self.next_path.exists():
            self._apply(read_entry(self.next_path))
            self._entry_count += 1

    def held(self) -> list[EpisodeRecord]:
        """In index order."""
        return [record for _, record in sorted(self.episodes.items()) if record.is_held]

    def shapes_of(self, record: EpisodeRecord) -> Shapes:
        return {**self.group_shapes, **record.odd_shapes}

    def refused(self, verdict: str) -> list[Refusal]:
        """A copy of an episode that has since been taken out is pending, not a duplicate."""
        found = (
            refusal
            for refusal in self.refusals.values()
            if refusal.verdict == verdict
            and (refusal.copy_of is None or self.episodes[refusal.copy_of].is_held)
        )
        return sorted(found, key=lambda refusal: refusal.source_key)

    def _apply(self, entry: dict[str, Any]) -> None:
        for path in entry["cleared_paths"]:
            self.refusals.pop(path, None)
        for item in entry["refusals"]:
            self.refusals[item["path"]] = Refusal(**item | {"stamp": Stamp(*item["stamp"])})
        for item in entry["episodes"]:
            typed = {"stamp": Stamp(*item["stamp"]), "odd_shapes": _shapes(item["odd_shapes"])}
            self.episodes[item["index"]] = EpisodeRecord(**item | typed)
        self.group_shapes |= _shapes(entry["group_shapes"])


def read_entry(path: Path) -> dict[str, Any]:
    try:
        entry = json.loads(path.read_bytes())
    except ValueError as error:
        raise WarehouseError(f"{path} is damaged ({error}). Restore it from a copy.") from error
    if entry["format"] > FORMAT:
        raise WarehouseError(f"{path} was written by a later robomind_assets. Upgrade this one.")
    return entry


def _shapes(parsed: dict[str, Any]) -> dict[str, Shape | None]:
    return {column: shape and tuple(shape) for column, shape in parsed.items()}
