"""A seeded tree of made-up recordings in a robot's real layout."""

import os
from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np

from robomind_assets.contract.field_maps import DEFAULT, built_in
from robomind_assets.errors import SettingError
from robomind_assets.sample.layouts import LAYOUTS, Layout
from robomind_assets.sample.scene import Scene
from robomind_assets.sample.take import Take

AGILEX = built_in("agilex")
_TASKS = ("1_appleblueplate", "2_appleblueplate_far")
_FOLDERS = (
    "success_episodes/train",
    "success_episodes/train",
    "success_episodes/val",
    "failed_episodes/train",
    "success_episodes/train",
)
_FIRST_RECORDING = datetime(2024, 9, 18, 10, 0, 0)


def write_sample(
    folder: str | os.PathLike[str],
    *,
    episodes: int = 6,
    frames: int = 120,
    size: tuple[int, int] = (480, 640),
    seed: int = 0,
    hold: int = 1,
    layout: Layout = LAYOUTS[DEFAULT],
) -> list[Path]:
    """Write episodes of about `frames` frames of `size` (height, width), and return their paths.

    Each picture is repeated `hold` times, which makes large corpora quick to write.
    """
    names = [_name(layout, seed, number) for number in range(episodes)]
    paths = [Path(folder).expanduser() / name for name in names]
    if taken := next((path for path in paths if path.exists()), None):
        raise SettingError(f"{taken} exists already. Choose another folder or another seed.")
    for number, (name, path) in enumerate(zip(names, paths, strict=True)):
        rng = np.random.default_rng([seed, number])
        length = max(2, round(frames * rng.uniform(0.85, 1.15)))
        scene = Scene(rng, length, size, "failed_episodes" not in name, layout.arms)
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "x") as file:
            layout.record(Take(file, scene, rng, length, hold, _recorded(seed, number)))
    return paths


def _recorded(seed: int, number: int) -> datetime:
    return _FIRST_RECORDING + timedelta(days=seed, seconds=97 * number)


def _name(layout: Layout, seed: int, number: int) -> str:
    return layout.path.format(
        task=_TASKS[number % len(_TASKS)],
        outcome=_FOLDERS[number % len(_FOLDERS)],
        id=f"{_recorded(seed, number):%Y_%m_%d-%H_%M_%S}-17295263{seed:04d}{number:06d}.00",
        seed=seed,
        number=number,
    )
