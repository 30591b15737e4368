"""How a change to a source file is noticed without opening it."""

import os
from typing import NamedTuple


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    """For an object, or a member of an archive, a digest of its bytes."""
    changed_ns: int

    @classmethod
    def of(cls, path: str) -> "Stamp":
        """A file that cannot be reached has the MISSING stamp."""
        try:
            return cls.from_status(os.stat(path))  # noqa: PTH116
        except OSError:
            return MISSING

    @classmethod
    def from_status(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def same_content(self, other: "Stamp") -> bool:
        """Ignores ctime, or a `chown -R` would have terabytes read again."""
        return self[:2] == other[:2] and self != MISSING

    def age(self, now: float) -> float:
        """Seconds since it last changed here. Its mtime is whatever `tar` or `rsync` set."""
        return now - self.changed_ns / 1e9


MISSING = Stamp(0, 0, 0)
