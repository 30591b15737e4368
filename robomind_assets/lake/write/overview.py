"""The part of `status` that takes the ledger and every blob file's manifest entry to work out.

A writer has both at hand, so it leaves the answers in a file, each with the state that it is of.
A reader that finds another state works that answer out itself, so the file can be lost at no risk.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import xxhash

from robomind_assets.errors import RobomindError
from robomind_assets.lake.differences import changed_episodes
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.table import Table
from robomind_assets.lake.tally import Tally, tally_episodes
from robomind_assets.lake.version import list_versions
from robomind_assets.lake.write.ledger import Ledger

_FORMAT = 1


class Overview:
    def __init__(self, group: TableGroup, ledger: Callable[[], Ledger]) -> None:
        self._group, self._ledger = group, ledger
        self._path = f"{group.state_folder}/overview"
        self._answers: dict[str, Any] = {}
        self._has_news = False
        with suppress(OSError):
            data = group.store.get(self._path)
            if _sealed(body := data.partition(b"\n")[2]) == data:
                self._answers = json.loads(body)

    def tallies(self, frames: Table) -> dict[int, Tally]:
        def rows() -> list[tuple[int, ...]]:
            return [(index, *tally) for index, tally in tally_episodes(frames).items()]

        return {row[0]: Tally(*row[1:]) for row in self._answer("tallies", _state(frames), rows)}

    def with_changed_frames(self, now: Table, then: Table) -> set[int]:
        state = f"{_state(now)} {_state(then)}"
        return set(self._answer("changed", state, lambda: sorted(changed_episodes(now, then))))

    def set_aside(self) -> dict[str, Any]:
        """Each rejected file with its reason, and the count of duplicates."""

        def listed() -> dict[str, Any]:
            files = self._ledger().listed("rejected")
            return {
                "rejected": [{"source_key": f.source_key, "reason": f.reason} for f in files],
                "duplicates": len(self._ledger().listed("duplicate")),
            }

        # Its entries are numbered, and written once.
        folder = f"{self._group.state_folder}/ledger"
        newest = max(
            (name for name in self._group.store.list(folder) if name[0].isdigit()), default=""
        )
        state = f"{newest} {_state(self._group.latest('episode'))}"
        return self._answer("set_aside", state, listed)

    def _answer(self, name: str, state: str, work_out: Callable[[], Any]) -> Any:
        if self._answers.get(name, [None])[0] != state:
            self._answers[name], self._has_news = (state, work_out()), True
        return self._answers[name][1]

    def save(self) -> None:
        if self._has_news:
            body = json.dumps(self._answers, separators=(",", ":")).encode()
            self._group.store.put(self._path, _sealed(body))


def keep_overview(group: TableGroup, ledger: Ledger) -> None:
    """For a writer that is done. What goes wrong here is for the next reader to run into."""
    with suppress(OSError, RobomindError):
        overview, frames = Overview(group, lambda: ledger), group.latest("frame")
        overview.set_aside()
        overview.tallies(frames)
        if version := next(list_versions(group), None):
            overview.with_changed_frames(frames, version.tables["frame"])
        overview.save()


def _state(table: Table) -> str:
    return f"{table.snapshot_id}@{table.snapshot_id and table.committed_at.isoformat()}"


def _sealed(body: bytes) -> bytes:
    return b"%d %s\n%s" % (_FORMAT, xxhash.xxh3_64_hexdigest(body).encode(), body)
