"""What a bucket has answered while we were its only writer, since a request takes some 30 ms."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, TypeVar

Answer = TypeVar("Answer")

# Not the ledger, the markers or any listing of data files, which fencing and workers need afresh.
_CHANGED_BY_WRITERS = re.compile(r"/(schema|snapshot|tag|names)/[^/]*$|/robot\.json$")
_NEVER_CHANGED = re.compile(r"/(manifest|index)/[^/]+$|\.parquet$")
_MOST_BYTES = 64 * 2**20


class Memory:
    """A stock writer's commit is seen late, as though it came later: ours then tries again."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[Hashable, Any]] | None = None
        self._bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, ()

    @contextmanager
    def switched_on(self) -> Iterator[None]:
        self._folders = {}
        try:
            yield
        finally:
            self._folders = None

    def recall(self, path: str, question: Hashable, ask: Callable[[], Answer]) -> Answer:
        """A folder's `path` ends with a slash."""
        folders = self._folders
        if folders is None or not (_CHANGED_BY_WRITERS.search(path) or _NEVER_CHANGED.search(path)):
            return ask()
        if self._bytes > _MOST_BYTES:
            folders.clear()
            self._bytes = 0
        answers = folders.setdefault(path.rpartition("/")[0], {})
        if (path, question) not in answers:
            try:
                answer = answers[path, question] = ask()
                self._bytes += len(answer) if isinstance(answer, bytes) else 0
            except FileNotFoundError as missing:
                if _NEVER_CHANGED.search(path):  # But it may be yet to come.
                    raise
                answers[path, question] = missing
        if isinstance(known := answers[path, question], FileNotFoundError):
            raise copy(known)
        return known

    def forget(self, path: str) -> None:
        """For a file that we are about to write or delete."""
        if self._folders is not None:
            self._folders.pop(path.rpartition("/")[0], None)
