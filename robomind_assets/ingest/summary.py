"""What the tables hold now, told from the ledger."""

from collections import Counter
from typing import NamedTuple

from robomind_assets.contract.tables import quality_name
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.ledger import Ledger


class Holdings(NamedTuple):
    episode_count: int
    frame_count: int
    """As `info` counts them: the sum of the episodes' `frame_count`."""
    flagged: dict[str, dict[str, int]]
    """Episodes and frames that are not valid, by reason."""


def holdings(group: TableGroup, ledger: Ledger) -> Holdings:
    live = episode_row_ids(group.latest("episode"))
    records = [ledger.episodes[index] for index in live if index in ledger.shown]
    episodes: Counter[str] = Counter()
    frames: Counter[str] = Counter()
    for record in records:
        row = ledger.shown[record.index]
        if row["quality_status"]:
            episodes[_reason(row["quality_status"], row["quality_reason"])] += 1
        for span in ledger.shown_flags.get(record.index, ()):
            frames[_reason(span.status, span.reason)] += span.stop - span.start
    flagged = {"episodes": dict(episodes.most_common()), "frames": dict(frames.most_common())}
    return Holdings(len(live), sum(record.frame_count for record in records), flagged)


def _reason(status: int, reason: object) -> str:
    return f"{quality_name(status)}: {reason or 'no reason given'}"
