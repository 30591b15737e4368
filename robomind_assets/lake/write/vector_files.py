"""Making a frame table that keeps its vectors in files of their own safe to update.

With `vector.file.format`, pypaimon can read a block only while all of its vector files that share a
column have the same columns. Without the option, updates go to ordinary files, which it prefers.
"""

from collections.abc import Iterator
from itertools import combinations

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.table import Block, Table
from robomind_assets.lake.write.changes import Rewrite

_OPTION = "vector.file.format"


def retire_vector_files(group: TableGroup) -> Iterator[Rewrite]:
    """Drop the option, and merge the vector files of each block that an update has broken."""
    schema = group.raw["frame"].schema()
    if schema and _OPTION in schema.options:
        group.raw["frame"].remove_option(_OPTION)
    frames = group.latest("frame")
    if broken := [block for block in frames.blocks if _is_misread(frames, block)]:
        files = {block: [file for file in block.files if file.is_vector_file] for block in broken}
        columns = {
            block: sorted({name for file in own for name in frames.columns_of(file)})
            for block, own in files.items()
        }
        merged = ((b, frames.read_block(b, columns[b], with_deleted=True)) for b in broken)
        names = {file.name for own in files.values() for file in own}
        yield Rewrite("frame", frames.snapshot_id, merged, removing=names)


def _is_misread(frames: Table, block: Block) -> bool:
    return any(
        newer.is_vector_file
        and (newer.columns != older.columns or not older.is_vector_file)
        and frames.columns_of(newer).keys() & frames.columns_of(older).keys()
        for newer, older in combinations(block.files, 2)
    )
