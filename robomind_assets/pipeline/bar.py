"""What a robot's partition bar should show."""

from collections.abc import Sequence
from typing import NamedTuple

from robomind_assets.ingest.register import Register
from robomind_assets.ingest.status import survey
from robomind_assets.lake.episodes import episode_row_ids
from robomind_assets.lake.publish.actions import episodes_with_stale_action
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import EpisodeRecord
from robomind_assets.pipeline.mistakes import in_ui_terms
from robomind_assets.pipeline.partitions import NEW, partition_key
from robomind_assets.source.files import SourceFile

PER_FILE = ("episode", "frame", "canonical_action")


class Bar(NamedTuple):
    keys: list[str]
    done: dict[str, dict[str, EpisodeRecord]]
    """Asset -> the partitions whose work is in its table."""
    reasons: dict[str, str]
    """Why each of the partitions that never will be done is not."""
    is_complete: dict[str, bool]
    """Asset -> whether it has nothing left to do for `new`."""


def bar_of(ledger: Ledger, files: Sequence[SourceFile], register: Register) -> Bar:
    """A partition for each file that may be the robot's, and each episode whose file has gone."""
    group = ledger.group
    has_tables = group.has_episodes()
    live = episode_row_ids(group.latest("episode")) if has_tables else {}
    stale = episodes_with_stale_action(group.robot, group.latest("frame")) if has_tables else set()
    keys, reasons, names, is_pending = [NEW], {}, {}, False
    for status in survey(files, ledger, register):
        if status.status == "other":
            continue
        source_key, own = status.file.source_key, status.own
        if own:
            names[own.index] = partition_key(source_key)
        aside = status.set_aside
        if (aside and aside.is_expected) or (status.file.is_archive and status.status == "stored"):
            continue  # Its episodes have partitions of their own.
        if aside:
            keys.append(partition_key(source_key, aside.status))
            reasons[keys[-1]] = in_ui_terms(aside.reason)
        elif own and own.index not in live:
            keys.append(partition_key(source_key, "deleted"))
            reasons[keys[-1]] = (
                f"its episode {own.key} was {'dropped' if own.drop else 'deleted'} from the table"
            )
        else:
            keys.append(partition_key(source_key))
            is_pending |= status.status == "new"

    # An episode whose file has moved or gone keeps its name, unless another file has that now.
    held, taken = [record for record in ledger.held() if record.index in live], set(keys)
    for record in held:
        if record.index not in names and (key := partition_key(record.source_key)) not in taken:
            names[record.index] = key
    stored = [record for record in held if record.state == "stored"]
    stages = (held, stored, [record for record in stored if record.index not in stale])
    done = {
        asset: {names[record.index]: record for record in records if record.index in names}
        for asset, records in zip(PER_FILE, stages, strict=True)
    }
    is_complete = {
        asset: bool(held) and not is_pending and len(records) == len(held)
        for asset, records in zip(PER_FILE, stages, strict=True)
    }
    return Bar(list(dict.fromkeys([*keys, *done["episode"]])), done, reasons, is_complete)
