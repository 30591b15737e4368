"""Looking for still arms and frozen cameras in what is stored."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import to_vectors
from robomind_assets.errors import DamageError, ImageError
from robomind_assets.lake.edits import Found
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.stillness import freeze_in, still_arms
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord


def recheck(group: TableGroup, ledger: Ledger) -> Entry:
    """For episodes that were stored without a look. What damage hides waits for its repair."""
    unchecked = [
        record
        for record in ledger.held()
        if record.state == "stored" and ledger.found[record.index].frozen_cameras is None
    ]
    return Entry(found=judge_stillness(group, ledger, unchecked))


def judge_stillness(
    group: TableGroup, ledger: Ledger, records: Sequence[EpisodeRecord]
) -> dict[int, Found]:
    """By the values that are stored now, for the episodes where that is news."""
    if not records:
        return {}
    robot, frames, found = group.robot, group.latest("frame"), {}
    with suppress(DamageError):
        live, images = episode_row_ids(group.latest("episode")), cache(frames.images)
        counts = {record.index: record.frame_count for record in records if record.index in live}
        columns = [*robot.vector_columns, ROW_ID]
        for index, rows in frames_by_episode(frames, counts, columns, with_deleted=True):
            found[index] = replace(
                ledger.found[index],
                still_arms=still_arms(robot, to_vectors(rows, robot.vector_columns)),
                frozen_cameras=tuple(_frozen_cameras(robot, images(), rows[ROW_ID].to_pylist())),
            )
    return {index: one for index, one in found.items() if one != ledger.found[index]}


def _frozen_cameras(robot: Robot, images: ImageStore, row_ids: list[int]) -> Iterator[str]:
    for camera in robot.rgb_cameras:
        read = partial(images.read, camera.column)
        with suppress(ImageError):
            # Equal images are of equal size, so few cameras have to be read.
            if freeze_in(images.sizes(camera.column, row_ids), robot.fps, camera.name) and (
                reason := freeze_in(map(read, row_ids), robot.fps, camera.name)
            ):
                yield reason
