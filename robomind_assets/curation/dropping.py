"""Dropping episodes for good."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.tables import Quality
from robomind_assets.curation.editing import Folder, editing, group_to_edit, warn
from robomind_assets.errors import SettingError, name_some
from robomind_assets.ingest.matching import digest_stored
from robomind_assets.ingest.withdrawal import remove_episodes
from robomind_assets.lake.episodes import Episode, read_episodes
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.keys import Keys, listed
from robomind_assets.lake.tally import Tally, tally_episodes
from robomind_assets.lake.write.adoption import read_ledger
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.purging import purge_dropped
from robomind_assets.lake.write.records import Entry, EpisodeRecord
from robomind_assets.lake.write.writer import Writer
from robomind_assets.workers.starting import choose_workers


@dataclass(frozen=True)
class Dropped:
    episodes: list[str]
    frames: int
    bytes: int
    """What `expire` can free once no version has them."""
    is_done: bool


def drop_episodes(
    warehouse: Folder,
    keys: Collection[str] = (),
    *,
    tasks: Collection[str] = (),
    yes: bool = False,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> Dropped:
    """Remove these episodes and those of these tasks. Without `yes`, only say what would go."""
    keys, tasks = listed(keys), listed(tasks)
    if not (keys or tasks):
        raise SettingError("Nothing is chosen to be dropped. Give episode keys or a task.")
    if not yes:
        group = group_to_edit(warehouse, database, robot)
        records = _chosen(group, read_ledger(group), keys, tasks, partial(warn, robot=robot))
        return _summary(group, records, is_done=False)
    with editing(warehouse, database, robot, "drop") as writer:
        records = _chosen(writer.group, writer.ledger, keys, tasks, writer.warn)
        dropped = _summary(writer.group, records, is_done=True)
        writer.apply(_dropping(writer, records))
        return dropped


def _chosen(
    group: TableGroup,
    ledger: Ledger,
    keys: Collection[str],
    tasks: Collection[str],
    warn: Callable[[str], None],
) -> list[EpisodeRecord]:
    """Also episodes whose rows a user has deleted, since their frames still take room."""
    held = ledger.held()
    index = Keys((record.key, record.key) for record in held)
    named = {index.find(key) for key in keys}
    table = group.latest("episode")
    task_of = {e.episode_index: e.task for e in read_episodes(table, with_deleted=True)}
    if unknown := sorted(set(tasks) - {task_of[record.index] for record in held}):
        raise SettingError(
            f"Nothing was dropped: the warehouse has no task {name_some(unknown)}. "
            "`robomind status` lists them."
        )
    chosen = [r for r in held if not r.drop and (r.key in named or task_of[r.index] in tasks)]
    for line in _emptied_splits(read_episodes(table), {record.index for record in chosen}):
        warn(line)
    return chosen


def _emptied_splits(episodes: Sequence[Episode], going: Collection[int]) -> Iterator[str]:
    usable = [e for e in episodes if e.success and e.quality_status == Quality.VALID]
    emptied = {e.split for e in usable} - {e.split for e in usable if e.episode_index not in going}
    if "train" in emptied:
        yield "This leaves nothing to train on, so no version can follow and no space be freed."
    if "eval" in emptied:
        yield "This leaves no valid, successful eval episode. Use `robomind label --split eval`."


def _summary(group: TableGroup, records: Sequence[EpisodeRecord], is_done: bool) -> Dropped:
    tallies = tally_episodes(group.latest("frame"))
    total = Tally(*map(sum, zip(*(tallies.get(r.index, Tally()) for r in records), strict=True)))
    return Dropped([record.key for record in records], total.frames, total.bytes, is_done)


def _dropping(writer: Writer, records: Sequence[EpisodeRecord]) -> Iterator[Change]:
    # After this, a digest is all that tells a file of theirs from a new recording.
    undigested = [r for r in records if r.state == "stored" and not r.images_digest]
    with choose_workers("local", has_bar=False) as workers:
        read = digest_stored(writer.group, workers, undigested)
    digests = {index: digest for index, digest in read.items() if isinstance(digest, str)}
    begun = [
        replace(r, drop="begun", images_digest=digests.get(r.index, r.images_digest))
        for r in records
    ]
    yield remove_episodes(writer, Entry(begun))
    yield from purge_dropped(writer)
