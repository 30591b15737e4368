"""A file of the input: a recording, an archive, or a recording in an archive."""

import errno
import os
import stat
from dataclasses import dataclass, field
from pathlib import PurePath

from robomind_assets.contract.paths import MEMBER_MARK, PathFacts, archive_of, read_path
from robomind_assets.contract.stamp import Stamp
from robomind_assets.source.objects import is_object

# A download that lacks a part is taken as it is once it has rested this long.
_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class SourceFile:
    source_key: str
    """The path below the input folder."""
    path: str
    """The absolute path with every link resolved, which is the file's identity."""
    stamp: Stamp
    route: str
    """The absolute path by which it was found. A member's is where `tar` would put it."""
    is_archive: bool = False
    awaits_parts: bool = False
    scratch: str = field(default="", compare=False)
    """Where a member's bytes are, while a worker has them."""
    refusal: str = field(default="", compare=False)
    """Why a member's bytes were not taken out."""

    @property
    def archive(self) -> str | None:
        """The path of the one that it is in."""
        return archive_of(self.path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_loose(self) -> bool:
        return not (self.is_archive or self.archive)

    @property
    def facts(self) -> PathFacts:
        """From its route or, where that is a link and says less, its target."""
        paths = dict.fromkeys(filter(None, (self.route, None if self.archive else self.path)))
        return min((read_path(PurePath(path)) for path in paths), key=lambda got: got.silences)

    def member(self, name: str, stamp: Stamp) -> "SourceFile":
        route = f"{self.route.rpartition('/')[0]}/{name}"
        return SourceFile(f"{self.source_key}/{name}", self.path + MEMBER_MARK + name, stamp, route)

    def is_settled(self, seconds: float, now: float) -> bool:
        return self.stamp.age(now) >= max(seconds, _ABANDONED_SECONDS * self.awaits_parts)

    def obstacle(self) -> str | None:
        """Why it cannot be opened, if that is plain without trying."""
        if not self.is_loose or is_object(self.path):
            return None
        try:
            mode = os.stat(self.path).st_mode  # noqa: PTH116
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return "it is gone, or is a broken link; restore or remove it"
            if error.errno != errno.EACCES:
                return None
        else:
            if os.access(self.path, os.R_OK | (os.X_OK if stat.S_ISDIR(mode) else 0)):
                return None
        return "this user may not read it; check its permissions, and those of its folders"
