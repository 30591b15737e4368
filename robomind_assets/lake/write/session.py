"""Opening a warehouse for writing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from robomind_assets.contract.tables import Quality
from robomind_assets.errors import DamageError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.lake.write import format_1
from robomind_assets.lake.write.adoption import adopt_episodes, beyond_repair
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.labels import Label, labelling
from robomind_assets.lake.write.overview import keep_overview
from robomind_assets.lake.write.purging import purge_dropped
from robomind_assets.lake.write.rechecking import recheck
from robomind_assets.lake.write.showing import notice, show
from robomind_assets.lake.write.vector_files import retire_vector_files
from robomind_assets.lake.write.writer import Writer


@contextmanager
def open_writer(
    group: TableGroup, owner: str, warn: Callable[[str], None], hold: Hold | None = None
) -> Iterator[Writer]:
    """A writer whose ledger knows every episode and edit, with nothing left half done.

    A caller that writes to several groups holds their `writer_lock` itself.
    """
    with Writer.locked(group, owner, warn, hold) as writer:
        try:
            writer.apply(catch_up(writer))
        except DamageError as error:
            # It has to open if it is to be repaired. Whoever needs those values is refused then.
            if not writer.ledger.group_id:
                raise beyond_repair(error) from error
        yield writer
        keep_overview(group, writer.ledger)


def catch_up(writer: Writer) -> Iterator[Change]:
    yield adopt_episodes(writer.group, writer.ledger)
    yield recheck(writer.group, writer.ledger)
    yield from _finish_format_1_labels(writer)
    yield from show(writer)
    yield from retire_vector_files(writer.group)
    yield from purge_dropped(writer)


def _finish_format_1_labels(writer: Writer) -> Iterator[Change]:
    labels = [
        (
            writer.ledger.episodes[index],
            Label(Quality(status), None, None, span and slice(*span), why),
        )
        for index, status, span, why in format_1.unfinished_labels(writer.group)
    ]
    if labels:
        yield from notice(writer)
        yield labelling(writer.ledger, labels)[0]
        writer.group.store.delete(format_1.labels_path(writer.group))
