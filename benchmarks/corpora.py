"""Seeded inputs, written once and kept."""

import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from robomind_assets.sample.tree import write_sample


class Corpus(NamedTuple):
    """Parts are folders of their own, so that a larger corpus can contain a smaller one."""

    family: str
    parts: tuple[int, ...]
    """Episodes in each."""


_FAMILIES = {
    "large": {"frames": 635, "size": (480, 640), "hold": 8},
    "many": {"frames": 600, "size": (24, 32), "hold": 16},
    "short": {"frames": 16, "size": (8, 8), "hold": 1000},
    "long": {"frames": 640, "size": (8, 8), "hold": 1000},
}
LARGE = Corpus("large", (12,))
LARGE_THIRD = Corpus("large", (4,))
TINY = Corpus("short", (6,))
MANY = Corpus("many", (300,))


def kept(folder: Path, make: Callable[[Path], object]) -> Path:
    if not folder.exists():
        print(f"Making {folder.name} ...", file=sys.stderr, flush=True)
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def _part(work: Path, family: str, seed: int, episodes: int) -> Path:
    options = {"episodes": episodes, "seed": seed, **_FAMILIES[family]}
    return kept(work / f"{family}-{seed}-{episodes}", lambda to: write_sample(to, **options))


def parts_of(work: Path, corpus: Corpus) -> list[Path]:
    with ProcessPoolExecutor() as pool:
        made = [pool.submit(_part, work, corpus.family, *part) for part in enumerate(corpus.parts)]
        return [future.result() for future in made]


def tree_of(work: Path, corpus: Corpus) -> Path:
    """One folder, of hard links, because the reference follows no symbolic ones."""
    first, *_ = parts = parts_of(work, corpus)

    def link(folder: Path) -> None:
        for part in parts:
            shutil.copytree(part, folder / part.name, copy_function=os.link)

    return first if len(parts) == 1 else kept(work / f"{corpus.family}-x{sum(corpus.parts)}", link)


def gigabytes(tree: Path) -> float:
    return sum(path.stat().st_size for path in tree.rglob("*.hdf5")) / 1e9
