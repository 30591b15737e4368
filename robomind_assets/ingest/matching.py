"""Telling copies from new recordings. Images are read only where the arrays are equal."""

from collections import Counter
from collections.abc import Collection, Mapping

from robomind_assets.contract.tables import ROW_ID
from robomind_assets.errors import RobomindError
from robomind_assets.ingest import tasks
from robomind_assets.ingest.survey import source_of
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.write.ledger import EpisodeRecord
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.discovery import SourceFile
from robomind_assets.workers.pool import Workers


def digest_lookalikes(
    writer: Writer, workers: Workers, arrays: Mapping[SourceFile, str], distrusted: Collection[int]
) -> tuple[dict[SourceFile, str | RobomindError], dict[int, str | None]]:
    """Image digests of the files, and of the held episodes, that share their arrays with another.

    `arrays` has each file's array digest. The `distrusted` episodes are read from the warehouse
    even if the ledger has their digest, and have none if their stored images are damaged.
    """
    counts = Counter(arrays.values())
    lookalikes = [record for record in writer.ledger.held() if record.vectors_digest in counts]
    counts.update(record.vectors_digest for record in lookalikes)
    awaited = {source_of(r): r.index for r in lookalikes if r.state == "allocated"}

    files = [*(file for file, digest in arrays.items() if counts[digest] > 1), *awaited]
    sizes = [file.stamp.size for file in files]
    digests = workers.map(tasks.digest_file_images, files, "Comparing", sizes)
    of_files = dict(zip(files, digests, strict=True))

    unknown = [
        record
        for record in lookalikes
        if record.state == "stored" and (not record.images_digest or record.index in distrusted)
    ]
    of_episodes: dict[int, object] = {record.index: record.images_digest for record in lookalikes}
    of_episodes |= {index: of_files[file] for file, index in awaited.items()}
    of_episodes |= _digest_stored(writer, workers, unknown)
    return of_files, {
        i: found if isinstance(found, str) else None for i, found in of_episodes.items()
    }


def _digest_stored(
    writer: Writer, workers: Workers, records: list[EpisodeRecord]
) -> dict[int, object]:
    if not records:
        return {}
    frames = writer.group.latest("frame")
    store, counts = frames.images(), {record.index: record.frame_count for record in records}
    located = {
        index: EpisodeImages.of(store, rows)
        for index, rows in frames_by_episode(frames, counts, [ROW_ID], with_deleted=True)
    }
    digests = workers.map(EpisodeImages.digest, list(located.values()), "Comparing")
    return dict.fromkeys(counts) | dict(zip(located, digests, strict=True))
