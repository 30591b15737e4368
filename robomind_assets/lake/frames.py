"""The frame table, an episode at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from robomind_assets.lake.table import Table


def frames_by_episode(
    frames: Table,
    frame_counts: Mapping[int, int],
    columns: Sequence[str],
    with_deleted: bool = False,
) -> Iterator[tuple[int, pa.Table]]:
    """Each asked episode that has frames, with them in order, as soon as all have been seen.

    Other writers split an episode over blocks, and not always in order.
    """
    asked = list(dict.fromkeys([*columns, "frame_index"]))
    waiting: dict[int, list[pa.Table]] = defaultdict(list)
    wanted = np.fromiter(frame_counts, np.int64)
    deleted: Counter[int] = Counter()
    for block in frames.blocks if frame_counts else ():
        owners = frames.read_block(block, ["episode_index"], with_deleted=True)[0].to_numpy()
        if not with_deleted and block.deletions:
            deleted.update(owners[positions := frames.deleted_in(block)].tolist())
            owners = np.delete(owners, positions)
        if not np.isin(owners, wanted).any():
            continue
        rows = frames.read_block(block, asked, with_deleted)
        starts = np.flatnonzero(np.diff(owners, prepend=owners[0] - 1))
        for start, stop in zip(starts, [*starts[1:], len(owners)], strict=True):
            index = int(owners[start])
            if index not in frame_counts:
                continue
            # A copy, since a slice would keep the whole block in memory while it waits.
            waiting[index].append(rows.take(np.arange(start, stop)))
            if sum(map(len, waiting[index])) + deleted[index] >= frame_counts[index]:
                yield index, _in_order(waiting.pop(index))
    for index, parts in waiting.items():
        yield index, _in_order(parts)


def _in_order(parts: list[pa.Table]) -> pa.Table:
    rows = pa.concat_tables(parts)
    return rows if (np.diff(rows["frame_index"]) > 0).all() else rows.sort_by("frame_index")


def scan_frames(
    frames: Table, episode_indices: Sequence[int], columns: Sequence[str]
) -> Iterator[pa.Table]:
    """The frames of these episodes, a block at a time."""
    for rows in frames.scan(list(dict.fromkeys([*columns, "episode_index"]))):
        is_wanted = np.isin(rows["episode_index"].to_numpy(), episode_indices)
        yield (rows if is_wanted.all() else rows.filter(is_wanted)).select(columns)
