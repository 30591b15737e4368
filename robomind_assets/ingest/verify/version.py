"""Checking a version's tables and images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomind_assets.contract.tables import MEMBERS, ROW_ID, Quality
from robomind_assets.contract.vectors import digest_vectors, to_vectors
from robomind_assets.errors import DamageError, PublicationError, RobomindError, name_some
from robomind_assets.ingest.damage import find_damage, find_frame_damage, partly_in
from robomind_assets.ingest.decisions import Content
from robomind_assets.ingest.verify.holding import Holding
from robomind_assets.ingest.verify.tasks import ImageOrder, check_images
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.publish.invariants import Invariants, statistics_are_current
from robomind_assets.lake.publish.statistics import compute_statistics
from robomind_assets.lake.version import Version
from robomind_assets.lake.write.adoption import adopt_episodes, beyond_repair, read_ledger
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import EpisodeRecord
from robomind_assets.workers.pool import Workers

_TOLERANCE = 1e-10


@dataclass
class Checked:
    problems: list[str]
    episodes: int = 0
    holding: Holding | None = None
    """None if it was not asked for, or damage cut the check short."""


def check_version(
    group: TableGroup, version: Version, workers: Workers, decode: bool, with_holding: bool
) -> Checked:
    result = Checked(list(_damage(group, version)))
    try:
        result.problems += _table_problems(version)
        by_content = _check_episodes(version, workers, decode, result)
        if with_holding:
            result.holding = Holding(version, by_content, read_ledger(group))
    except DamageError as error:
        # The rest cannot be checked before this is repaired.
        result.problems = result.problems or [str(error)]
    return result


def _damage(group: TableGroup, version: Version) -> Iterator[str]:
    try:
        ledger = Ledger(group)
        ledger.check_complete()
        try:
            ledger.suppose(adopt_episodes(group, ledger))
        except DamageError as error:
            if not ledger.group_id:
                raise beyond_repair(error) from error
    except DamageError as error:
        yield str(error)
        return
    records = list(ledger.episodes.values())
    for role, table in version.tables.items():
        is_frame = role == "frame"
        found = find_frame_damage(version.robot, table, records) if is_frame else find_damage(table)
        for block, _, cause in found:
            owners = partly_in(block, records) if is_frame else []
            keys = _keys_to_name(owners) or _keys_to_name(records)
            if role in ("stat", "info"):
                yield f"{cause}; `robomind publish` makes a new version"
            else:
                yield f"{cause}; repair it with `ingest --replace` and any of {name_some(keys)}"


def _keys_to_name(records: Sequence[EpisodeRecord]) -> list[str]:
    """To name a dropped episode would bring it back."""
    return [record.key for record in records if record.is_held and not record.drop]


def _table_problems(version: Version) -> Iterator[str]:
    episodes, frames, stat = (version.tables[role] for role in MEMBERS)
    for name, offenders in Invariants(version.robot, episodes, frames).broken().items():
        yield f"{name} does not hold for {name_some(offenders, 20)}"
    for mismatch in statistics_are_current(episodes, frames, stat, version.tag, is_published=True):
        yield f"the statistics are not this version's: {mismatch}"
    totals = len(version.episodes), sum(episode.frame_count for episode in version.episodes)
    if totals != (version.info["total_episodes"], version.info["total_frames"]):
        yield "the totals in info are not the episode table's"
    try:
        computed = compute_statistics(version.robot, episodes, frames)
    except PublicationError as error:
        yield str(error)
        return
    for name in _differing(version.stats, computed, "stats"):
        yield f"{name} is not what the frames give"


def _differing(recorded: Any, computed: Any, name: str) -> Iterator[str]:
    if isinstance(recorded, dict):
        for key in recorded.keys() & computed.keys():
            yield from _differing(recorded[key], computed[key], f"{name}.{key}")
    elif isinstance(recorded, list):
        if not np.allclose(recorded, computed, rtol=_TOLERANCE, atol=_TOLERANCE):
            yield name
    elif recorded != computed:
        yield name


def _check_episodes(
    version: Version, workers: Workers, decode: bool, result: Checked
) -> dict[Content, list[Episode]]:
    robot, frames = version.robot, version.tables["frame"]
    images, episodes = frames.images(), {e.episode_index: e for e in version.episodes}
    counts = {index: episode.frame_count for index, episode in episodes.items()}
    arrays, orders = {}, []
    columns = [*robot.vector_columns, "quality_status", ROW_ID]
    for index, rows in frames_by_episode(frames, counts, columns):
        arrays[index] = digest_vectors(robot, to_vectors(rows, robot.vector_columns))
        quality = np.maximum(rows["quality_status"].to_numpy(), episodes[index].quality_status)
        is_decoded = (quality != Quality.INVALID) & decode
        cameras = filter(episodes[index].has, robot.cameras)
        formats = {camera: episodes[index].image_format(robot, camera) for camera in cameras}
        orders.append(ImageOrder(EpisodeImages.of(robot, images, rows), is_decoded, formats))

    by_content = defaultdict(list)
    for index, found in zip(
        arrays, workers.map(check_images, orders, "Checking images"), strict=True
    ):
        episode = episodes[index]
        digest, problems = (None, [str(found)]) if isinstance(found, RobomindError) else found
        result.problems += [f"episode {episode.source_episode_key}, {one}" for one in problems]
        if digest:
            by_content[Content(arrays[index], digest)].append(episode)
    for twins in by_content.values():
        if (
            len(keys := [e.source_episode_key for e in twins if e.quality_status == Quality.VALID])
            > 1
        ):
            result.problems.append(
                f"episodes {name_some(keys)} are one recording; label all but one invalid"
            )
    result.episodes = len(orders)
    return by_content
