"""Opening a warehouse for writing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.adoption import adopt_episodes
from robomind_assets.lake.write.labels import finish_labelling
from robomind_assets.lake.write.writer import Writer


@contextmanager
def open_writer(group: TableGroup, owner: str, on_wait: Callable[[str], None]) -> Iterator[Writer]:
    """A writer whose ledger knows every episode, with no labelling left half done."""
    with Writer.locked(group, owner, on_wait) as writer:
        writer.apply([adopt_episodes(writer.group, writer.ledger)])
        finish_labelling(writer)
        yield writer
