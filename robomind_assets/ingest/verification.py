"""Whether a version is sound, and whether it holds everything in a source folder."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import MEMBERS, ROW_ID
from robomind_assets.contract.vectors import digest_vectors, to_vectors
from robomind_assets.errors import RobomindError, name_some
from robomind_assets.ingest import tasks
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.publish.invariants import Invariants, statistics_are_current
from robomind_assets.lake.publish.statistics import compute_statistics
from robomind_assets.lake.version import Episode, Version
from robomind_assets.source.discovery import SourceFile, discover, is_recording
from robomind_assets.workers.pool import Workers

_TOLERANCE = 1e-10


@dataclass
class Verdict:
    tag: str
    ok: bool = False
    episodes_checked: int = 0
    files_checked: int = 0
    problems: list[str] = field(default_factory=list)
    not_held: list[dict[str, str]] = field(default_factory=list)
    """Source files that it would lose something to delete."""


def verify(version: Version, workers: Workers, root: Path | None) -> Verdict:
    verdict = Verdict(version.tag, problems=list(_table_problems(version)))
    frames = version.tables["frame"]
    store, episodes = frames.images(), {e.episode_index: e for e in version.episodes}
    counts = {index: episode.frame_count for index, episode in episodes.items()}
    arrays, located = {}, {}
    for index, rows in frames_by_episode(frames, counts, [*ROBOT.vectors, ROW_ID]):
        arrays[index] = digest_vectors(to_vectors(rows, ROBOT.vectors))
        located[index] = EpisodeImages.of(store, rows)

    by_content: dict[tuple[str, str], Episode] = {}
    digests = workers.map(EpisodeImages.digest, list(located.values()), "Checking images")
    for index, digest in zip(located, digests, strict=True):
        if isinstance(digest, RobomindError):
            verdict.problems.append(f"episode {episodes[index].source_episode_key}, {digest}")
        else:
            by_content[arrays[index], digest] = episodes[index]
    verdict.episodes_checked = len(located)

    if root:
        files = discover(root, lambda name: name.lower().endswith((".hdf5", ".h5")))
        verdict.files_checked = len(files)
        if not files:
            verdict.problems.append(f"there is no HDF5 file below {root} to compare with")
        verdict.not_held = [
            {"source_key": file.key, "reason": reason}
            for file, reason in _not_held(version, workers, files, by_content)
        ]
    verdict.ok = not (verdict.problems or verdict.not_held)
    return verdict


def _table_problems(version: Version) -> Iterator[str]:
    episodes, frames, stat = (version.tables[role] for role in MEMBERS)
    for claim, offenders in Invariants(episodes, frames).broken().items():
        yield f"{claim} does not hold for {name_some(offenders, 20)}"
    for mismatch in statistics_are_current(episodes, frames, stat, version.tag, is_published=True):
        yield f"the statistics are not this version's: {mismatch}"
    totals = len(version.episodes), sum(episode.frame_count for episode in version.episodes)
    if totals != (version.info["total_episodes"], version.info["total_frames"]):
        yield "the totals in info are not the episode table's"
    try:
        for name in _differing(version.stats, compute_statistics(episodes, frames), "stats"):
            yield f"{name} is not what the frames give"
    except RobomindError as error:
        yield str(error)


def _differing(recorded: Any, computed: Any, name: str) -> Iterator[str]:
    if isinstance(recorded, dict):
        for key in recorded.keys() & computed.keys():
            yield from _differing(recorded[key], computed[key], f"{name}.{key}")
    elif isinstance(recorded, list):
        if not np.allclose(recorded, computed, rtol=_TOLERANCE, atol=_TOLERANCE):
            yield name
    elif recorded != computed:
        yield name


def _not_held(
    version: Version,
    workers: Workers,
    files: list[SourceFile],
    by_content: dict[tuple[str, str], Episode],
) -> Iterator[tuple[SourceFile, str]]:
    """Files are matched by content alone, so the ledger and the paths are not trusted."""
    yield from (
        (file, "it is not named like a recording, so it is never ingested")
        for file in files
        if not is_recording(Path(file.key).name)
    )
    files = [file for file in files if is_recording(Path(file.key).name)]
    by_key = {episode.metadata.get("source_key"): episode for episode in version.episodes}
    embeddings = _embeddings(version)
    sizes = [file.stamp.size for file in files]
    for file, read in zip(
        files, workers.map(tasks.read_whole, files, "Reading", sizes), strict=True
    ):
        if isinstance(read, RobomindError):
            yield file, f"rejected: {read}"
            continue
        found, images_digest = read
        episode = by_content.get((found.vectors_digest, images_digest))
        if episode is None:
            namesake = by_key.get(file.key)
            yield file, _difference(version, workers, file, namesake) if namesake else _PENDING
            continue
        missing = list(found.extras)
        if (
            found.instruction
            and found.instruction.strip()
            and found.instruction != episode.instruction
        ):
            missing.append("its instruction")
        held = embeddings.get(episode.episode_index)
        if found.embedding is not None and not np.array_equal(found.embedding, held):  # type: ignore[arg-type]
            missing.append("its instruction embedding")
        if found.flags != episode.metadata.get("hdf5"):
            missing.append("its sim and compress flags")
        if missing:
            yield file, f"episode {episode.source_episode_key} does not hold {name_some(missing)}"


_PENDING = "it is pending, or its episode was deleted or changed: this version does not have it"


def _embeddings(version: Version) -> dict[int, Any]:
    found = {}
    for rows in version.tables["episode"].scan(["episode_index", "metadata"]):
        for index, text in zip(rows[0].to_pylist(), rows[1], strict=True):
            if values := json.loads(text.as_py() or "{}").get("instruction_embedding"):
                found[index] = np.array(values, np.float32)
    return found


def _difference(version: Version, workers: Workers, file: SourceFile, episode: Episode) -> str:
    frames, count = version.tables["frame"], {episode.episode_index: episode.frame_count}
    difference: object = "every frame is deleted"
    for _, rows in frames_by_episode(frames, count, [*ROBOT.vectors, ROW_ID]):
        stored = file, to_vectors(rows, ROBOT.vectors), EpisodeImages.of(frames.images(), rows)
        (difference,) = workers.map(tasks.first_difference, [stored], "Comparing")
    return f"it differs from episode {episode.source_episode_key}: {difference}"
