"""Which files make up an archive, told from their names and sizes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_lowercase
from typing import NamedTuple

from robomind_assets.contract.stamp import Stamp
from robomind_assets.source.places import beside

# The name of the whole, then what `split` or 7-Zip add. One digit is wget's second download.
_NAME = re.compile(
    r"(?!\._)(.+\.(?:tar\.gz|tgz|tar))(?:(\.part[-_.])([a-z]{2,3})|(\.part[-_.]?|\.(?=\d\d))(\d+))?",
    re.I | re.S,
)


class Part(NamedTuple):
    path: str
    stamp: Stamp

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Archive:
    name: str
    """Of the whole, without a part's ending."""
    path: str
    """Of its first part, whether or not that is there."""
    parts: list[Part]
    """All that are there, in order."""
    missing: list[str]
    """The names of those that a later part shows to be missing."""

    @classmethod
    def at(cls, path: str) -> "Archive | None":
        return next((one for one in group_parts(beside(path)) if one.path == path), None)

    @property
    def stamp(self) -> Stamp:
        sizes, modified, changed = zip(*(part.stamp for part in self.parts), strict=True)
        return Stamp(sum(sizes), sum(modified), max(changed))

    @property
    def readable(self) -> list[Part]:
        """Up to the first gap."""
        return [part for part in self.parts if not self.missing or part.name < self.missing[0]]

    def is_short(self, part: Part) -> bool:
        """Parts are of one size, but for the last. `split -n` adds a few bytes to some."""
        longest = max(one.stamp.size for one in self.parts)
        return part.stamp.size < longest - len(self.parts)

    @property
    def awaits_parts(self) -> bool:
        """A last part that is as long as a part can be is hardly ever the last."""
        *earlier, last = self.parts
        is_full = not self.is_short(last) if earlier else last.stamp.size % 2**20 == 0
        is_split = last.name != self.name
        return bool(self.missing) or any(map(self.is_short, earlier)) or (is_split and is_full)


def is_part(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def group_parts(stamps: Mapping[str, Stamp]) -> list[Archive]:
    series: dict[tuple[str, str, str, str], dict[int, str]] = defaultdict(dict)
    for path in stamps:
        folder, _, name = path.rpartition("/")
        if found := _NAME.fullmatch(name):
            joint, ending = found[2] or found[4] or "", found[3] or found[5] or ""
            series[folder, found[1], joint, _ending(0, ending)][_number(ending)] = path

    archives = []
    for (folder, name, joint, like), by_number in series.items():
        # Numbers start at 0 for `split` and at 1 for others.
        first = int(like.isdecimal() and 0 not in by_number)
        expected = range(first, min(max(by_number), first + 2 * len(by_number) + 100))
        missing = [name + joint + _ending(n, like) for n in expected if n not in by_number]
        parts = [Part(path, stamps[path]) for _, path in sorted(by_number.items())]
        archives.append(
            Archive(name, f"{folder}/{name}{joint}{_ending(first, like)}", parts, missing)
        )
    return archives


def _number(ending: str) -> int:
    if ending.isdecimal():
        return int(ending)
    letters = reversed(ending.lower())
    return sum((ord(letter) - ord("a")) * 26**place for place, letter in enumerate(letters))


def _ending(number: int, like: str) -> str:
    if like.isdecimal():
        return f"{number:0{len(like)}d}"
    places = reversed(range(len(like)))
    letters = "".join(ascii_lowercase[number // 26**place % 26] for place in places)
    return letters.upper() if like.isupper() else letters
