"""Keeps a Paimon commit, its ledger entry and its files together across a crash.

The entry is written first, with a token that the commit's snapshot will carry, and each file is
listed before it is created. Settling then keeps the entry if some snapshot has the token, and
deletes the listed files if none has. It needs no disk space, and can be repeated.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robomind_assets.contract.tables import Role
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import disk
from robomind_assets.lake.write.ledger import Entry, Ledger, read_entry

_TOKEN_PROPERTY = "robomind.commit"


class Journal:
    def __init__(self, group: TableGroup, ledger: Ledger) -> None:
        self._group = group
        self._ledger = ledger
        self._pending = group.state_folder / "pending.json"
        self._scratch = group.state_folder / "scratch"
        self._token = ""

    def note(self, entry: Entry) -> None:
        """Record an entry that goes with no commit."""
        if entry:
            disk.write_whole(self._ledger.next_path, entry.to_json(), self._scratch)
            self._ledger.catch_up()

    @contextmanager
    def committing(self, role: Role, entry: Entry) -> Iterator[dict[str, str]]:
        """Yields the properties that the commit must put on its snapshot."""
        self._token = uuid.uuid4().hex
        base = self._group.latest(role).snapshot_id or 0
        commit = {"role": role, "base": base, "token": self._token, "has_entry": bool(entry)}
        disk.write_whole(self._pending, entry.to_json(commit=commit), self._scratch)
        try:
            yield {_TOKEN_PROPERTY: self._token}
        finally:
            self.settle()

    def will_create(self, *paths: Path) -> None:
        with self._file_list(self._token).open("a") as listing:
            listing.writelines(f"{path.relative_to(self._group.folder)}\n" for path in paths)

    def settle(self) -> None:
        if not self._pending.exists():
            return
        commit = read_entry(self._pending)["commit"]
        listing = self._file_list(commit["token"])
        snapshots = self._group.snapshot_properties(commit["role"], after=commit["base"])
        happened = any(
            found and found.get(_TOKEN_PROPERTY) == commit["token"] for found in snapshots
        )
        # An expired snapshot may have been ours, and then its files must stay.
        if not happened and None not in snapshots and listing.exists():
            *whole_lines, _ = listing.read_text().split("\n")
            for name in whole_lines:
                (self._group.folder / name).unlink(missing_ok=True)
        listing.unlink(missing_ok=True)
        if happened and commit["has_entry"]:
            self._pending.rename(self._ledger.next_path)
            disk.sync_folder(self._ledger.folder)
            self._ledger.catch_up()
        else:
            self._pending.unlink()

    def _file_list(self, token: str) -> Path:
        return self._group.state_folder / f"files-{token}.txt"
