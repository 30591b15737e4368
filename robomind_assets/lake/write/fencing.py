"""Making sure that a writer who has lost the lock can commit nothing, wherever it was paused.

Every commit and Tag is announced in the ledger, and is then one conditional put. So the old writer
can have only two puts left in it: the one that it has announced, and the next ledger file. The new
holder makes both first.
"""

from contextlib import suppress

from robomind_assets.errors import DamageError, LostLockError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.lake.write.ledger import Intent, Ledger


def fence_database(group: TableGroup, hold: Hold) -> None:
    """The old writer may have been at any robot's tables."""
    for name in group.robots.begun():
        with suppress(DamageError):  # No one gets to write to those.
            _fence(TableGroup(group.warehouse, group.database, name), hold)
    hold.needs_fence = False


def _fence(group: TableGroup, hold: Hold) -> None:
    while True:
        ledger = Ledger(group)
        ledger.check_complete()
        hold.check()  # Or it would be a later holder that we fenced off.
        if ledger.undecided:
            take_slot(group, ledger.undecided)
        with suppress(LostLockError):  # The old writer is awake, and has got one more in.
            return ledger.take_number()


def take_slot(group: TableGroup, intent: Intent) -> None:
    """Unless it has happened: a Tag is made, and a commit's place gets an empty snapshot."""
    from robomind_assets.lake.storage.commits import Commit

    raw = group.raw[intent.role]
    if intent.tag:
        group.tag_names.give(intent.tag)
        with suppress(FileNotFoundError):
            raw.create_tag(intent.tag, intent.base)
    elif raw.snapshot_id() == intent.base and Commit(raw).make_empty(intent.base):
        raw.hint_at(intent.base + 1)


def take_back(group: TableGroup, intent: Intent) -> None:
    """For the old writer. Its put got through if `expire` has freed the slot again."""
    raw = group.raw[intent.role]
    if not intent.tag:
        raw.forget_if_expired(intent.base + 1)
    elif group.tag_names.expired_on(intent.tag):
        group.store.delete_files([raw.tag_path(intent.tag)])
