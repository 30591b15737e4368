"""Ledger records for episodes that another writer, such as pypaimon's importer, added."""

from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from robomind_assets.contract.images import Shape, probe
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.stamp import MISSING
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.contract.vectors import digest_vectors, to_vectors
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.version import read_episodes
from robomind_assets.lake.write.ledger import Entry, EpisodeRecord, Ledger, Shapes


def majority_shapes(ledger: Ledger, episodes: Iterable[Shapes]) -> dict[str, Shape]:
    """The commonest shape of each camera for which the group has none yet."""
    votes: dict[str, Counter[Shape]] = {}
    for shapes in episodes:
        for column, shape in shapes.items():
            if shape and column not in ledger.group_shapes:
                votes.setdefault(column, Counter())[shape] += 1
    return {column: counts.most_common(1)[0][0] for column, counts in votes.items()}


def adopt_episodes(group: TableGroup, ledger: Ledger) -> Entry:
    """Deleted episodes are adopted too, so that they are not ingested again."""
    table = group.latest("episode")
    indices = table.read(["episode_index"], with_deleted=True)[0].to_numpy()
    if ledger.episodes.keys() >= set(indices.tolist()):
        return Entry()
    episodes = read_episodes(table, with_deleted=True)
    strangers = [e for e in episodes if e.episode_index not in ledger.episodes]

    frames = group.latest("frame")
    store, digests, shapes = frames.images(), {}, []
    counts = {episode.episode_index: episode.frame_count for episode in strangers}
    columns = [*ROBOT.vectors, ROW_ID]
    for index, rows in frames_by_episode(frames, counts, columns, with_deleted=True):
        digests[index] = digest_vectors(to_vectors(rows, ROBOT.vectors))
        first = rows[ROW_ID][0].as_py()
        layouts = {c.column: probe(store.read(c.column, first), c.is_depth) for c in ROBOT.cameras}
        shapes.append({column: found.shape for column, found in layouts.items() if found})

    live = set(table.read(["episode_index"])[0].to_pylist())
    records = [
        EpisodeRecord(
            index=(index := episode.episode_index),
            key=episode.source_episode_key,
            first_index=episode.dataset_from_index,
            frame_count=episode.frame_count,
            state="stored" if index in digests else "allocated" if index in live else "withdrawn",
            source_key=episode.metadata.get("source_key", ""),
            path=unquote(urlsplit(episode.metadata.get("source", {}).get("uri", "")).path),
            # Unknown, so the next ingest compares the file with what is stored.
            stamp=MISSING,
            vectors_digest=digests.get(index, ""),
        )
        for episode in strangers
    ]
    return Entry(records, group_shapes=majority_shapes(ledger, shapes))
