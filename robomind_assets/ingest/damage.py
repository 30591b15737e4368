"""Finding the Parquet files that no longer hold what was written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.vectors import Vectors, digest_vectors, to_vectors
from robomind_assets.errors import DamageError
from robomind_assets.lake.storage import parquet
from robomind_assets.lake.table import Block, Table
from robomind_assets.lake.write.records import EpisodeRecord


class Damage(NamedTuple):
    block: Block
    columns: list[str]
    """Those that are read from the damaged file."""
    cause: str


def find_damage(table: Table) -> Iterator[Damage]:
    """A file that later ones have replaced in every column is no one's concern."""
    for block in table.blocks:
        for _, supplied in table.suppliers(block, table.row_schema.names):
            for file, columns in supplied.items():
                try:
                    parquet.check_bytes(table.store, file.path)
                    if not parquet.is_sealed(file.path):
                        table.read_block(block, columns, with_deleted=True)
                except DamageError as error:
                    yield Damage(block, columns, error.damage)


def find_frame_damage(
    robot: Robot, frames: Table, records: Sequence[EpisodeRecord]
) -> list[Damage]:
    """Also in files without checksums, where no one has updated the arrays: by their digests."""
    damage = list(find_damage(frames))
    columns, damaged = list(robot.vector_columns), {found.block for found in damage}
    for block in frames.blocks:
        files = [file for _, supplied in frames.suppliers(block, columns) for file in supplied]
        if block in damaged or any(parquet.is_sealed(f.path) or frames.is_update(f) for f in files):
            continue
        vectors = to_vectors(frames.read_block(block, columns, with_deleted=True), columns)
        # Those of a dropped episode are zeros.
        kept = (r for r in wholly_in(block, records) if not frames.are_deleted(r.row_ids).all())
        if not all(is_intact(robot, vectors, block, record) for record in kept):
            cause = (
                f"{frames.store.location}/{files[0].path} is damaged (its arrays' digest is wrong)"
            )
            damage.append(Damage(block, columns, cause))
    return damage


def partly_in(block: Block, records: Sequence[EpisodeRecord]) -> list[EpisodeRecord]:
    return [r for r in records if any(block.holds(run.first_row_id) for run in r.rows)]


def wholly_in(block: Block, records: Sequence[EpisodeRecord]) -> list[EpisodeRecord]:
    return [record for record in partly_in(block, records) if block.holds(record.row_ids).all()]


def is_intact(robot: Robot, vectors: Vectors, block: Block, record: EpisodeRecord) -> bool:
    """Whether a block's `vectors` have all of this episode's as they were ingested."""
    if not block.holds(row_ids := record.row_ids).all():
        return False
    own = {name: values[row_ids - block.first_row_id] for name, values in vectors.items()}
    return digest_vectors(robot, own) == record.vectors_digest
