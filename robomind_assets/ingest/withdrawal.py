"""Episodes that wait for their frames, and taking episodes out again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robomind_assets.contract.tables import ROW_ID
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Change, Delete
from robomind_assets.lake.write.ledger import Entry, EpisodeRecord, Ledger, Refusal
from robomind_assets.lake.write.writer import Writer


def episode_row_ids(episodes: Table) -> dict[int, int]:
    """Episode index -> row id, for the episodes that no one has deleted."""
    rows = episodes.read(["episode_index", ROW_ID])
    return dict(zip(rows[0].to_numpy().tolist(), rows[1].to_numpy().tolist(), strict=True))


def awaiting_frames(episodes: Table, ledger: Ledger) -> list[EpisodeRecord]:
    allocated = [record for record in ledger.held() if record.state == "allocated"]
    live = episode_row_ids(episodes) if allocated else {}
    return [record for record in allocated if record.index in live]


def withdraw(
    writer: Writer, records: Sequence[EpisodeRecord], refusals: Sequence[Refusal] = ()
) -> Iterator[Change]:
    if records:
        yield remove_episodes(
            writer, Entry([replace(r, state="withdrawn") for r in records], refusals)
        )


def remove_episodes(writer: Writer, entry: Entry) -> Change:
    live = episode_row_ids(writer.group.latest("episode"))
    row_ids = [live[record.index] for record in entry.episodes if record.index in live]
    return Delete("episode", row_ids, entry) if row_ids else entry
