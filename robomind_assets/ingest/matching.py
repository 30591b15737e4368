"""Finding out what files and episodes hold. Images are read only where the arrays are equal."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial

from robomind_assets.contract.tables import ROW_ID
from robomind_assets.errors import MachineError, RobomindError
from robomind_assets.ingest import tasks
from robomind_assets.ingest.decisions import Content, Held
from robomind_assets.ingest.status import source_of
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.images import EpisodeImages, ImageStore
from robomind_assets.lake.write.records import EpisodeRecord
from robomind_assets.source.files import SourceFile
from robomind_assets.source.places import is_gone
from robomind_assets.workers.pool import Workers


def digest_lookalikes(
    group: TableGroup,
    workers: Workers,
    arrays: Mapping[SourceFile, str],
    held: Collection[EpisodeRecord],
    known: Mapping[SourceFile, str],
) -> dict[SourceFile, str | RobomindError]:
    """Image digests of the files whose `arrays` digest is also another file's or an episode's."""
    counts = Counter(arrays.values())
    lookalikes = [record for record in held if record.vectors_digest in counts]
    counts.update(record.vectors_digest for record in lookalikes)
    awaited = [source_of(record) for record in lookalikes if record.state == "allocated"]
    files = [*(file for file, digest in arrays.items() if counts[digest] > 1), *awaited]
    digest = partial(tasks.digest_file_images, group.robot)
    unknown = [file for file in files if file not in known]
    digests = workers.map(digest, unknown, "Comparing", [file.stamp.size for file in unknown])
    found = {**known, **dict(zip(unknown, digests, strict=True))}
    # Its images were never stored and its file has gone, so its arrays have to decide.
    for record in (r for r in lookalikes if r.drop and r.state == "allocated"):
        if isinstance(found[source := source_of(record)], RobomindError):
            found[source] = next(found[f] for f in files if arrays.get(f) == record.vectors_digest)
    return found


def describe_held(
    group: TableGroup,
    workers: Workers,
    records: Collection[EpisodeRecord],
    named: Collection[int],
    file_digests: Mapping[SourceFile, str | RobomindError],
) -> dict[int, Held]:
    """Stored images are read where the ledger has no digest, and to see if `named` need repair."""
    unknown = [
        r for r in records if r.state == "stored" and (r.index in named or not r.images_digest)
    ]
    stored = digest_stored(group, workers, unknown)
    live = episode_row_ids(group.latest("episode")) if named else {}
    described = {}
    for record in records:
        read = stored.get(record.index) or file_digests.get(source_of(record))
        if isinstance(read, MachineError):  # Going on would take its copy for a new recording.
            raise MachineError(f"Cannot compare files with episode {record.key}: {read}.")
        is_read = isinstance(read, str)
        described[record.index] = Held(
            Content(
                record.vectors_digest, record.images_digest or (str(read) if is_read else None)
            ),
            is_source_gone=is_gone(record.path),
            is_named=record.index in named,
            is_lacking=record.index not in live or not isinstance(stored.get(record.index), str),
        )
    return described


def digest_stored(
    group: TableGroup, workers: Workers, records: list[EpisodeRecord]
) -> dict[int, str | RobomindError]:
    if not records:
        return {}
    frames = group.latest("frame")
    # As they came from the file, before any user's update.
    appended = (f for f in frames.blob_files() if f.is_compacted or not frames.is_update(f))
    images, counts = (
        ImageStore(frames.store, appended),
        {record.index: record.frame_count for record in records},
    )
    located = {
        index: EpisodeImages.of(group.robot, images, rows)
        for index, rows in frames_by_episode(frames, counts, [ROW_ID], with_deleted=True)
    }
    digests = workers.map(EpisodeImages.digest, list(located.values()), "Comparing")
    return dict(zip(located, digests, strict=True))
