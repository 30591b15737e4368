"""Telling Dagster what the warehouse holds, file by file. Nothing reads this back to decide work."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import dagster as dg

from robomind_assets.lake.changes import Change
from robomind_assets.lake.ledger import Entry, EpisodeRecord, Ledger, Refusal
from robomind_assets.lake.writer import Writer
from robomind_assets.pipeline.partitions import NAME, NEW, Selection, partition_key, unregistered

PARTITIONED_ASSETS = ("episode", "frame", "canonical_action")

Fate = EpisodeRecord | Refusal


def fates(ledger: Ledger) -> dict[str, Fate]:
    """Source key -> what became of that file."""
    held: list[Fate] = [*ledger.held(), *ledger.refusals.values()]
    return {fate.source_key: fate for fate in held}


def describe(fate: Fate) -> dict[str, str | int]:
    if isinstance(fate, Refusal):
        return {"status": fate.verdict, "reason": fate.reason}
    return {"status": "ingested", "episode_key": fate.key, "frame_count": fate.frame_count}


def materialization(asset: str, fate: Fate) -> dg.AssetMaterialization:
    key = partition_key(fate.source_key)
    return dg.AssetMaterialization(asset, partition=key, metadata=describe(fate))


class PartitionBar:
    """An event costs about as much as copying a small file, so a thread writes them meanwhile."""

    def __init__(self, instance: dg.DagsterInstance, thread: ThreadPoolExecutor) -> None:
        self._instance = instance
        self._thread = thread
        self.reports: list[Future[None]] = []

    def register(self, source_keys: Iterable[str]) -> None:
        if not self._instance.is_ephemeral and (keys := unregistered(self._instance, source_keys)):
            self._instance.add_dynamic_partitions(NAME, keys)

    def following(
        self,
        context: dg.AssetExecutionContext,
        writer: Writer,
        changes: Iterable[Change],
        episode_indices: Collection[int] = (),
    ) -> Iterator[Change]:
        """Pass `changes` on, marking the files of each once it is committed."""
        asset, picked = context.asset_key.path[-1], Selection(context).keys
        for change in changes:
            yield change
            entry = change if isinstance(change, Entry) else getattr(change, "entry", Entry())
            for refusal in entry.refusals:
                if refusal.verdict == "rejected":
                    context.log.warning(f"Rejected {refusal.source_key}: {refusal.reason}.")
            self._mark([asset], (record for record in entry.episodes if record.is_held), picked)
            self._mark(PARTITIONED_ASSETS, entry.refusals, picked)
        records = (writer.ledger.episodes.get(index) for index in sorted(episode_indices))
        self._mark([asset], filter(None, records), picked)

        # Dagster marks each picked partition whatever became of its file, so it has to say what.
        known = {partition_key(key): fate for key, fate in fates(writer.ledger).items()}
        for key in picked - {NEW}:
            about = describe(known[key]) if key in known else {"status": "not ingested"}
            context.add_asset_metadata(about, partition_key=key)

    def _mark(self, assets: Sequence[str], done: Iterable[Fate], picked: set[str]) -> None:
        if self._instance.is_ephemeral:
            return
        report = self._instance.report_runless_asset_event
        for fate in done:
            if partition_key(fate.source_key) not in picked:
                events = (materialization(asset, fate) for asset in assets)
                self.reports += [self._thread.submit(report, event) for event in events]


@dg.resource(description="Fills the partition bar for the files that a run of `new` ingests.")
@contextmanager
def partition_bar(context: dg.InitResourceContext) -> Iterator[PartitionBar]:
    assert context.instance
    thread = ThreadPoolExecutor(1)
    bar = PartitionBar(context.instance, thread)
    try:
        yield bar
        for report in bar.reports:
            report.result()
    finally:
        thread.shutdown(cancel_futures=True)
