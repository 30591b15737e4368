"""What can be asked of the writer. Each change is one commit, or one Tag."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from robomind_assets.contract.tables import Role
from robomind_assets.lake.storage.blobs import StagedBlob
from robomind_assets.lake.table import FileGroup
from robomind_assets.lake.write.ledger import Entry


@dataclass(frozen=True)
class Append:
    role: Role
    rows: pa.Table
    entry: Entry = field(default_factory=Entry)
    blobs: Sequence[StagedBlob] = ()
    """For each image column, files that cover `rows` in order."""


@dataclass(frozen=True)
class Delete:
    role: Role
    row_ids: Sequence[int]
    entry: Entry = field(default_factory=Entry)


@dataclass(frozen=True)
class Rewrite:
    """New values for some columns of whole file groups, deleted rows included."""

    role: Role
    read_at: int | None
    """The snapshot that the values were derived from."""
    groups: Iterable[tuple[FileGroup, pa.Table]]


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


Change = Append | Delete | Rewrite | Overwrite | Tag | Entry
