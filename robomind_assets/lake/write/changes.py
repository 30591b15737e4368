"""What can be asked of the writer. Each change is one commit, one Tag or one ledger entry."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from robomind_assets.contract.tables import Role
from robomind_assets.lake.storage.uploads import NewFile
from robomind_assets.lake.table import Block
from robomind_assets.lake.write.records import Entry


@dataclass(frozen=True)
class Append:
    role: Role
    rows: pa.Table
    entry: Entry = field(default_factory=Entry)
    blobs: Sequence[NewFile] = ()
    """For each image column, files that cover `rows` in order."""


@dataclass(frozen=True)
class Delete:
    role: Role
    row_ids: Sequence[int]
    entry: Entry = field(default_factory=Entry)


@dataclass(frozen=True)
class Rewrite:
    """New values for some columns of whole blocks, deleted rows included."""

    role: Role
    read_at: int | None
    """The snapshot that the values were derived from."""
    blocks: Iterable[tuple[Block, pa.Table]]
    entry: Entry = field(default_factory=Entry)
    blobs: Sequence[NewFile] = ()
    """Each with its first row id."""
    removing: Collection[str] = ()
    """Names of files that the table can then do without."""


@dataclass(frozen=True)
class Swap:
    """Files for others in which only deleted rows differ."""

    role: Role
    read_at: int | None
    files: Mapping[str, NewFile]
    """By the name of the one that goes."""


@dataclass(frozen=True)
class Overwrite:
    role: Role
    rows: pa.Table


@dataclass(frozen=True)
class Tag:
    role: Role
    name: str
    snapshot_id: int | None = None
    """The latest if None."""


Change = Append | Delete | Rewrite | Swap | Overwrite | Tag | Entry


def entry_of(change: Change) -> Entry:
    if isinstance(change, Swap | Overwrite | Tag):
        return Entry()
    return change if isinstance(change, Entry) else change.entry
