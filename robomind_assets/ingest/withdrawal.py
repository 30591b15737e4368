"""Episodes that wait for their frames, and taking episodes out again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Change, Delete
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord, SetAside
from robomind_assets.lake.write.showing import notice
from robomind_assets.lake.write.writer import Writer


def awaiting_frames(episodes: Table, ledger: Ledger) -> list[EpisodeRecord]:
    allocated = [record for record in ledger.held() if record.state == "allocated"]
    live = episode_row_ids(episodes) if allocated else {}
    return [record for record in allocated if record.index in live]


def withdraw(
    writer: Writer, records: Sequence[EpisodeRecord], set_aside: Sequence[SetAside] = ()
) -> Iterator[Change]:
    if records:
        yield from notice(writer)
        withdrawn = [replace(record, state="withdrawn") for record in records]
        yield remove_episodes(writer, Entry(withdrawn, set_aside))


def remove_episodes(writer: Writer, entry: Entry) -> Change:
    live = episode_row_ids(writer.group.latest("episode"))
    row_ids = [live[record.index] for record in entry.episodes if record.index in live]
    return Delete("episode", row_ids, entry) if row_ids else entry
