"""Seeded inputs, written once and kept."""

import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import h5py
import numpy as np
from simplejpeg import encode_jpeg

from robomind_assets.sample.tree import AGILEX, write_sample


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


def filmed(work: Path, footage: Path) -> Path:
    """About 3,000 frames, whose three cameras show the MP4 files in `footage` back and forth."""

    def jpegs(clip: Path) -> list[np.ndarray]:
        with av.open(clip) as video:
            frames = (
                f.to_ndarray(width=640, height=480, format="rgb24") for f in video.decode(video=0)
            )
            # As OpenCV does by default, and with RoboMIND's swap.
            once = [np.frombuffer(encode_jpeg(f, 95, "bgr", "420"), np.uint8) for f in frames]
        return once + once[-2:0:-1]

    def make(folder: Path) -> None:
        clips = [cycle(jpegs(clip)) for clip in islice(cycle(sorted(footage.glob("*.mp4"))), 3)]
        for path in write_sample(folder, episodes=5, frames=600, size=(8, 8), hold=1000):
            with h5py.File(path, "r+") as file:
                for camera, clip in zip(AGILEX.rgb_cameras, clips, strict=True):
                    for frame in range(len(images := file[camera.dataset])):
                        images[frame] = next(clip)

    return kept(work / f"filmed-{footage.name}", make)
