"""What the ledger holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from robomind_assets.contract.images import Shapes
from robomind_assets.contract.stamp import Stamp
from robomind_assets.contract.vectors import Array
from robomind_assets.lake.edits import Edits, Found, Span, Values


class RowRun(NamedTuple):
    """Frames of one episode that follow each other in the frame table."""

    first_row_id: int
    first_frame: int
    length: int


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
    lineage: int
    """The index that these arrays were first given. Edits go by it, and so outlive a repair."""
    route: str = ""
    """The path by which its file was last found, which may pass through links."""
    images_digest: str | None = None
    replaces: tuple[int, ...] = ()
    rows: tuple[RowRun, ...] = ()
    drop: Literal["", "begun", "done"] = ""

    @property
    def input_root(self) -> str:
        """The input folder that it came from, or an ancestor of the file if links hide that."""
        return self.path.rsplit("/", self.source_key.count("/") + 1)[0] or "/"

    @property
    def is_held(self) -> bool:
        """Stays true when a user deletes the episode, so that it is not ingested again."""
        return self.state in ("allocated", "stored")

    @property
    def row_ids(self) -> Array:
        """Each frame's, or -1 for a frame that was never written."""
        found = np.full(self.frame_count, -1)
        for row_id, frame, length in self.rows:
            found[frame : frame + length] = np.arange(row_id, row_id + length)
        return found

    @property
    def written_row_ids(self) -> Array:
        row_ids = self.row_ids
        return row_ids[row_ids >= 0]


@dataclass(frozen=True)
class SetAside:
    """Why a file, as it was at `stamp`, was not ingested."""

    status: Literal["rejected", "duplicate"]
    source_key: str
    path: str
    stamp: Stamp
    reason: str
    copy_of: int | None = None
    route: str = ""
    is_final: bool = True
    """False unless its content is to blame: the next run then tries it again."""
    is_expected: bool = False
    """A copy that packing or unpacking made, which is not worth a word."""


@dataclass(frozen=True)
class Entry:
    """News, which replaces what the ledger had for the same episode index, lineage or path."""

    episodes: Sequence[EpisodeRecord] = ()
    set_aside: Sequence[SetAside] = ()
    cleared_paths: Sequence[str] = ()
    archives: Mapping[str, Stamp] = field(default_factory=dict)
    """By path, those that have been read as far as they went."""
    unproven: Mapping[int, bool] = field(default_factory=dict)
    """Whether an episode's bytes came out of an archive, and no checksum has vouched for them."""
    found: Mapping[int, Found] = field(default_factory=dict)
    broken: Mapping[int, Sequence[Span]] = field(default_factory=dict)
    """Frames with NaN, Inf or a broken image."""
    edits: Mapping[int, Edits] = field(default_factory=dict)
    """By lineage."""
    shown: Mapping[int, Values] = field(default_factory=dict)
    shown_flags: Mapping[int, Sequence[Span]] = field(default_factory=dict)
    """These two are what the rows last held to our knowledge. A value that differs is an edit."""
    usual_shapes: Shapes = field(default_factory=dict)
    examined: Mapping[str, int] = field(default_factory=dict)
    """Role -> the snapshot up to which other writers' updates have been noticed."""
    group_id: str = ""

    def __bool__(self) -> bool:
        return any(vars(self).values())
