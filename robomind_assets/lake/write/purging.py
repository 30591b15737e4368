"""Taking the frames of dropped episodes out of the frame table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robomind_assets.contract.vectors import Array
from robomind_assets.lake.write.changes import Change, Delete
from robomind_assets.lake.write.hollowing import hollow_out
from robomind_assets.lake.write.records import Entry
from robomind_assets.lake.write.showing import notice
from robomind_assets.lake.write.tombstones import write_tombstones
from robomind_assets.lake.write.writer import Writer


def purge_dropped(writer: Writer) -> Iterator[Change]:
    """It can be repeated, so whoever next holds the lock finishes what was cut short."""
    if records := [r for r in writer.ledger.episodes.values() if r.drop == "begun"]:
        row_ids = np.concatenate([record.written_row_ids for record in records])
        write_tombstones(writer.group, records)
        yield from notice(writer)  # A swapped file no longer shows that another writer made it.
        yield from deleting_frames(writer, row_ids)
        yield from hollow_out(writer, row_ids, with_numbers=True)
        yield Entry([replace(record, drop="done") for record in records])


def deleting_frames(writer: Writer, row_ids: Array) -> Iterator[Change]:
    if left := row_ids[~writer.group.latest("frame").are_deleted(row_ids)].tolist():
        yield Delete("frame", left)
