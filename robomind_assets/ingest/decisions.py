"""Deciding which inspected files become episodes, and giving them their indices."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from robomind_assets.contract.stamp import MISSING, Stamp
from robomind_assets.errors import RobomindError
from robomind_assets.ingest import tasks
from robomind_assets.ingest.episode_rows import episode_row
from robomind_assets.ingest.matching import digest_lookalikes
from robomind_assets.ingest.survey import copy_of, rejection
from robomind_assets.ingest.withdrawal import episode_row_ids
from robomind_assets.lake.write.adoption import majority_shapes
from robomind_assets.lake.write.ledger import Entry, EpisodeRecord, Refusal
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.discovery import SourceFile
from robomind_assets.source.instructions import Instructions
from robomind_assets.workers.pool import Workers


class Decisions:
    """Takes files in order, so that of two copies the first is the one ingested."""

    def __init__(
        self,
        writer: Writer,
        workers: Workers,
        inspections: dict[SourceFile, tasks.Inspection | RobomindError],
        forced: dict[SourceFile, EpisodeRecord | None],
    ) -> None:
        self._ledger = ledger = writer.ledger
        self._inspections = inspections
        self._forced = forced
        self._admitted: list[tuple[EpisodeRecord, SourceFile, tasks.Inspection]] = []
        self._updated: dict[int, EpisodeRecord] = {}

        arrays = {
            f: i.vectors_digest for f, i in inspections.items() if isinstance(i, tasks.Inspection)
        }
        named = {record.index for record in forced.values() if record}
        self._image_digests, held_digests = digest_lookalikes(writer, workers, arrays, named)
        # Replacing a deleted episode brings it back, even from the same content.
        deleted = named and named - episode_row_ids(writer.group.latest("episode")).keys()
        self._held_content = {
            index: (ledger.episodes[index].vectors_digest, digest)
            for index, digest in held_digests.items()
            if digest and index not in deleted
        }
        # An episode on its way out makes no other file a copy.
        leaving = {
            own.index
            for file, own in forced.items()
            if own and file in arrays
            if self._held_content.get(own.index) != (arrays[file], self._image_digests.get(file))
        }
        self._by_content = {
            content: ledger.episodes[index]
            for index, content in reversed(self._held_content.items())
            if index not in leaving
        }
        self._keys = {record.key for record in ledger.held()}
        records = ledger.episodes.values()
        self._next_index = max(ledger.episodes, default=-1) + 1
        self._next_frame = max((r.first_index + r.frame_count for r in records), default=0)

    def decide(self, file: SourceFile, own: EpisodeRecord | None, root: Path) -> Refusal | None:
        """None if the file is, or now becomes, an episode. `own` was taken from it before."""
        found, images = self._inspections[file], self._image_digests.get(file)
        if isinstance(found, RobomindError):
            return rejection(file, found)
        if isinstance(images, RobomindError):
            return rejection(file, images)
        content = found.vectors_digest, images or ""
        is_unchanged = own and self._held_content.get(own.index) == content
        twin = own if is_unchanged else self._by_content.get(content)
        if own and not is_unchanged and file not in self._forced:
            return rejection(
                file,
                f"it changed after it was ingested as episode {own.key}, which is kept; "
                "to take the new content, give its source_key to --replace",
            )
        if twin is None:
            record = self._allocate(file, found, file.labels(root).episode_id, own)
            if images:
                self._by_content[content] = record
            return None
        is_own = twin.path == file.path
        if is_own or (twin.index not in self._updated and Stamp.of(twin.path) == MISSING):
            # Touched or moved: a later change to this file is a change to that episode's source.
            found_here = replace(twin, path=file.path, stamp=file.stamp, images_digest=images)
            self._updated[twin.index] = found_here
        return None if is_own and twin.source_key == file.key else copy_of(twin, file)

    def _allocate(
        self, file: SourceFile, found: tasks.Inspection, key: str, replaced: EpisodeRecord | None
    ) -> EpisodeRecord:
        distinct = f"{key}~{found.vectors_digest[:8]}"
        choices = (key, distinct, f"{distinct}~{self._next_index}")
        record = EpisodeRecord(
            index=self._next_index,
            key=replaced.key if replaced else next(c for c in choices if c not in self._keys),
            first_index=self._next_frame,
            frame_count=found.frame_count,
            state="allocated",
            source_key=file.key,
            path=file.path,
            stamp=file.stamp,
            vectors_digest=found.vectors_digest,
            replaces=replaced.index if replaced else None,
        )
        self._keys.add(record.key)
        self._next_index += 1
        self._next_frame += record.frame_count
        self._admitted.append((record, file, found))
        return record

    def rows_and_entry(
        self, root: Path, instructions: Instructions | None
    ) -> tuple[list[dict[str, Any]], Entry]:
        first_seen = majority_shapes(self._ledger, (found.shapes for *_, found in self._admitted))
        usual = self._ledger.group_shapes | first_seen
        rows, records = [], list(self._updated.values())
        for record, file, found in self._admitted:
            labels = file.labels(root)
            rows.append(episode_row(record, found, labels, usual, instructions))
            odd = {name: shape for name, shape in found.shapes.items() if shape != usual.get(name)}
            records.append(replace(record, odd_shapes=odd))
        return rows, Entry(records, group_shapes=first_seen)
