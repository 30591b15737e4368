"""Checking that a version holds all that a source folder does."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from robomind_assets.contract.paths import as_text, member_name
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import to_vectors
from robomind_assets.errors import RobomindError, name_some
from robomind_assets.ingest.archive_tasks import read_members
from robomind_assets.ingest.decisions import Content
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.ingest.verify import tasks
from robomind_assets.lake.episodes import EMBEDDING, Episode
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.version import Version
from robomind_assets.lake.write.records import EpisodeRecord
from robomind_assets.source.discovery import discover, is_recording_path
from robomind_assets.source.files import SourceFile
from robomind_assets.source.kinds import kind_of
from robomind_assets.workers.pool import Workers

_ARCHIVE = "it is an archive that is not read; finish its download, or unpack and remove it"
_PENDING = "it is pending, or its episode was deleted or changed: this version does not have it"
_NEVER = "it is in a bin or not named like a recording, so it is never ingested"


def check_sources(
    version: Version,
    workers: Workers,
    root: str,
    by_content: Mapping[Content, Sequence[Episode]],
    dropped: Sequence[EpisodeRecord],
) -> tuple[int, list[dict[str, str]], list[dict[str, str]]]:
    """How many files may hold a recording, why each of those is not held, and which were dropped.

    They are matched by content alone, so the paths are not trusted.
    """
    dropped_keys = {Content(r.vectors_digest, r.images_digest): r.key for r in dropped}
    by_source_key = {episode.metadata.get("source_key"): episode for episode in version.episodes}
    embeddings, taken = _embeddings(version), {file.path for file in discover(root)}
    checked, reasons, unwanted = 0, {}, []
    for file, read in _read_everything(version.robot, workers, root):
        checked += 1
        is_taken = (file.archive or file.path) in taken and (
            not file.archive or is_recording_path(member_name(file.path))
        )
        if isinstance(read, str):
            reasons[file] = _ARCHIVE
        elif isinstance(read, RobomindError):
            reasons[file] = f"rejected: {read}" if is_taken else _NEVER
        elif episodes := by_content.get(Content(read[0].vectors_digest, read[1])):
            lacks = [(_lacking(read[0], e, embeddings), e.source_episode_key) for e in episodes]
            missing, key = min(lacks, key=lambda pair: len(pair[0]))
            if missing:
                reasons[file] = f"episode {key} does not hold {name_some(missing)}"
        elif gone := _dropped_as(dropped_keys, read[0].vectors_digest, read[1]):
            unwanted.append({"source_key": file.source_key, "episode_key": gone})
        elif namesake := by_source_key.get(as_text(file.source_key)):
            reasons[file] = _difference(version, workers, file, namesake)
        else:
            reasons[file] = _PENDING if is_taken else _NEVER
    in_order = sorted(reasons, key=lambda file: file.source_key.split("/"))
    return checked, [{"source_key": f.source_key, "reason": reasons[f]} for f in in_order], unwanted


def _read_everything(
    robot: Robot, workers: Workers, root: str
) -> Iterator[tuple[SourceFile, tuple[Inspection, str] | str | RobomindError]]:
    """Each file and member that may hold a recording, and each archive that is not sound."""
    read, everything = partial(tasks.read_whole, robot), discover(root, everything=True)
    files = [file for file in everything if not file.is_archive and kind_of(file)]
    results = workers.map(read, files, "Reading", [file.stamp.size for file in files])
    yield from ((file, one) for file, one in zip(files, results, strict=True) if one)

    orders = [(file, None) for file in everything if file.is_archive]
    sizes = [archive.stamp.size for archive, _ in orders]
    passes = workers.map(partial(read_members, read), orders, "Unpacking", sizes)
    for (archive, _), result in zip(orders, passes, strict=True):
        members, problem = ({}, result) if isinstance(result, RobomindError) else result
        yield from ((file, one) for file, one in (*members.items(), (archive, problem)) if one)


def _dropped_as(keys: Mapping[Content, str], vectors: str, images: str) -> str | None:
    """One that was dropped before its frames were stored has no digest of its images."""
    return keys.get(Content(vectors, images)) or keys.get(Content(vectors, None))


def _lacking(found: Inspection, episode: Episode, embeddings: Mapping[int, Any]) -> list[str]:
    missing = list(found.extras)
    if (found.instruction or "").strip() and found.instruction != episode.instruction:
        missing.append("its instruction")
    held = embeddings.get(episode.episode_index, ())
    if found.embedding is not None and not np.array_equal(found.embedding, held):
        missing.append("its instruction embedding")
    if found.flags != episode.metadata.get("hdf5"):
        missing.append("its sim and compress flags")
    return missing


def _embeddings(version: Version) -> dict[int, Any]:
    found = {}
    for rows in version.tables["episode"].scan(["episode_index", "metadata"]):
        for index, text in zip(rows[0].to_pylist(), rows[1], strict=True):
            if values := json.loads(text.as_py() or "{}").get(EMBEDDING):
                found[index] = np.array(values, np.float32)
    return found


def _difference(version: Version, workers: Workers, file: SourceFile, episode: Episode) -> str:
    if file.archive:  # Saying where would take another pass through it.
        return f"it differs from episode {episode.source_episode_key}"
    robot, frames = version.robot, version.tables["frame"]
    count = {episode.episode_index: episode.frame_count}
    difference: object = "every frame is deleted"
    for _, rows in frames_by_episode(frames, count, [*robot.vector_columns, ROW_ID]):
        images = EpisodeImages.of(robot, frames.images(), rows)
        stored = file, to_vectors(rows, robot.vector_columns), images
        (difference,) = workers.map(tasks.first_difference, [stored], "Comparing")
    return f"it differs from episode {episode.source_episode_key}: {difference}"
