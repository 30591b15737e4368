"""Whether one robot's version holds a file."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robomind_assets.contract.paths import as_text
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import to_vectors
from robomind_assets.ingest.decisions import Content
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.ingest.verify import tasks
from robomind_assets.lake.episodes import EMBEDDING, Episode
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.version import Version
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.source.files import SourceFile
from robomind_assets.workers.pool import Workers


class Holding:
    """Files are matched by content alone, so their paths are not trusted."""

    def __init__(
        self,
        version: Version,
        by_content: Mapping[Content, Sequence[Episode]],
        ledger: Ledger,
    ) -> None:
        self._version, self._by_content, self._found = version, by_content, ledger.found
        dropped = (record for record in ledger.held() if record.drop)
        self._dropped = {Content(r.vectors_digest, r.images_digest): r.key for r in dropped}
        self._by_source_key = {e.metadata.get("source_key"): e for e in version.episodes}
        self._embeddings = _embeddings(version)

    def matches(self, found: Inspection, images: str) -> list[tuple[str, list[str]]]:
        """The key of each episode with these arrays and images, and what else it lacks."""
        episodes = self._by_content.get(Content(found.vectors_digest, images), ())
        return [(e.source_episode_key, self._lacking(found, e)) for e in episodes]

    def dropped_as(self, found: Inspection, images: str) -> str | None:
        """One that was dropped before its frames were stored has no digest of its images."""
        keys, vectors = self._dropped, found.vectors_digest
        return keys.get(Content(vectors, images)) or keys.get(Content(vectors, None))

    def difference(self, workers: Workers, file: SourceFile) -> str | None:
        """From the episode that was ingested from its place, if there is one."""
        namesake = self._by_source_key.get(as_text(file.source_key))
        return _difference(self._version, workers, file, namesake) if namesake else None

    def _lacking(self, found: Inspection, episode: Episode) -> list[str]:
        missing = list(found.extras)
        # Under a label, the ledger keeps the file's own for `--clear` to bring back.
        kept = self._found.get(episode.episode_index)
        instructions = episode.instruction, kept and kept.own_instruction
        if (found.instruction or "").strip() and found.instruction not in instructions:
            missing.append("its instruction")
        held = self._embeddings.get(episode.episode_index, ())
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
