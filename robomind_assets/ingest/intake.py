"""The `episode` stage: from a folder's files to one commit of new episode rows."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from robomind_assets.contract.stamp import Stamp
from robomind_assets.contract.tables import SCHEMAS
from robomind_assets.errors import SettingError, name_some
from robomind_assets.ingest import tasks
from robomind_assets.ingest.decisions import Decisions
from robomind_assets.ingest.survey import Standing, survey
from robomind_assets.ingest.withdrawal import awaiting_frames, withdraw
from robomind_assets.lake.write.changes import Append, Change
from robomind_assets.lake.write.ledger import EpisodeRecord
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.discovery import SourceFile
from robomind_assets.source.instructions import Instructions
from robomind_assets.workers.pool import Workers


@dataclass(frozen=True)
class Delivery:
    """Files to consider, in sorted path order."""

    root: Path
    files: Sequence[SourceFile]
    instructions: Instructions | None = None
    replace: Collection[str] = ()
    """Source keys, paths or episode keys."""


def admit(writer: Writer, workers: Workers, delivery: Delivery) -> Iterator[Change]:
    # A dead run's episode whose file has since changed or moved is simply taken up afresh.
    awaiting = awaiting_frames(writer.group.latest("episode"), writer.ledger)
    overtaken = [r for r in awaiting if not r.stamp.same_content(Stamp.of(r.path))]
    yield from withdraw(writer, overtaken)

    standings = survey(delivery.files, writer.ledger)
    forced = _named_for_replacement(standings, delivery.replace, awaiting)
    candidates = [s for s in standings if s.status == "new" or s.file in forced]
    files = [standing.file for standing in candidates]
    inspections = dict(zip(files, workers.map(tasks.inspect_file, files, "Checking"), strict=True))

    decisions = Decisions(writer, workers, inspections, forced)
    verdicts = {standing.file.path: standing.refusal for standing in standings}
    for standing in candidates:
        verdicts[standing.file.path] = decisions.decide(
            standing.file, standing.record, delivery.root
        )
    rows, entry = decisions.rows_and_entry(delivery.root, delivery.instructions)

    known = writer.ledger.refusals
    entry = replace(
        entry,
        refusals=[found for path, found in verdicts.items() if found and found != known.get(path)],
        cleared_paths=[
            path
            for path in known
            if (not verdicts[path] if path in verdicts else not os.path.lexists(path))
        ],
    )
    if rows:
        yield Append("episode", pa.Table.from_pylist(rows, SCHEMAS["episode"]), entry)
    else:
        yield entry


def _named_for_replacement(
    standings: list[Standing], names: Collection[str], awaiting: Collection[EpisodeRecord]
) -> dict[SourceFile, EpisodeRecord | None]:
    unmatched, named = set(names), {}
    for standing in standings if names else ():
        file, record = standing.file, standing.record
        if matched := {file.key, file.path, record and record.key} & set(names):
            unmatched -= matched
            # If its frames are still to come, the run that died had already replaced it.
            if record not in awaiting:
                named[file] = record
    if unmatched:
        raise SettingError(
            f"Cannot replace {name_some(sorted(unmatched))}: the input has no such file. "
            "Give a source_key from the summary, or an episode's key."
        )
    return named
