"""Giving a new episode its key, its indices and its row."""

from collections.abc import Sequence
from typing import Any

from robomind_assets.ingest.tasks import Inspection
from robomind_assets.lake.edits import Values
from robomind_assets.lake.episodes import EMBEDDING, row_with
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import EpisodeRecord
from robomind_assets.source.files import SourceFile


class Allocator:
    def __init__(self, ledger: Ledger) -> None:
        records = ledger.episodes.values()
        self._next_index = max(ledger.episodes, default=-1) + 1
        self._next_frame = max((r.first_index + r.frame_count for r in records), default=0)
        self._keys = {record.key for record in ledger.held()}
        held = {record.lineage for record in ledger.held()}
        self._departed = {r.vectors_digest: r for r in records if r.lineage not in held}
        self._continued: set[int] = set()

    def allocate(
        self,
        file: SourceFile,
        inspection: Inspection,
        namesake: EpisodeRecord | None,
        replaces: Sequence[EpisodeRecord],
    ) -> EpisodeRecord:
        """It takes the key of its `namesake`, if it has one.

        It inherits the edits of one with the same arrays: one that it replaces, or one that
        was withdrawn or replaced before.
        """
        digest, index = inspection.vectors_digest, self._next_index
        if earlier := self._departed.pop(digest, None):
            replaces = [*replaces, earlier]
        alike = (r.lineage for r in replaces if r.vectors_digest == digest)
        lineage = next((one for one in alike if one not in self._continued), index)
        plain = file.facts.episode_id
        choices = (plain, f"{plain}~{digest[:8]}", f"{plain}~{digest[:8]}~{index}")
        record = EpisodeRecord(
            index=index,
            key=namesake.key if namesake else next(c for c in choices if c not in self._keys),
            first_index=self._next_frame,
            frame_count=inspection.frame_count,
            state="allocated",
            source_key=file.source_key,
            path=file.path,
            route=file.route,
            stamp=file.stamp,
            vectors_digest=digest,
            lineage=lineage,
            replaces=tuple(replaced.index for replaced in replaces),
        )
        self._keys.add(record.key)
        self._continued.add(lineage)
        self._next_index += 1
        self._next_frame += record.frame_count
        return record


def embedding_of(inspection: Inspection) -> Values:
    return {EMBEDDING: None if inspection.embedding is None else inspection.embedding.tolist()}


def episode_row(record: EpisodeRecord, values: Values) -> dict[str, Any]:
    identity = {
        "episode_index": record.index,
        "frame_count": record.frame_count,
        "dataset_from_index": record.first_index,
        "dataset_to_index": record.first_index + record.frame_count,
        "source_episode_key": record.key,
    }
    return row_with(identity, values)
