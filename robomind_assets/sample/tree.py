"""A seeded tree of made-up recordings in the real layout."""

import os
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np

from robomind_assets.contract.field_maps import built_in
from robomind_assets.contract.robot import FILE_NAME
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import SettingError
from robomind_assets.sample.scene import Scene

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
_DEPTH_HOLD = 8  # PNG encoding is slow, so depth is drawn less often than colour.


def sample_paths(folder: str | os.PathLike[str], episodes: int, seed: int = 0) -> Iterator[Path]:
    for number in range(episodes):
        recorded = _FIRST_RECORDING + timedelta(days=seed, seconds=97 * number)
        episode_id = f"{recorded:%Y_%m_%d-%H_%M_%S}-17295263{seed:04d}{number:06d}.00"
        task, outcome = _TASKS[number % len(_TASKS)], _FOLDERS[number % len(_FOLDERS)]
        yield Path(folder).expanduser() / task / outcome / episode_id / "data" / FILE_NAME


def write_sample(
    folder: str | os.PathLike[str],
    *,
    episodes: int = 6,
    frames: int = 120,
    size: tuple[int, int] = (480, 640),
    seed: int = 0,
    hold: int = 1,
) -> list[Path]:
    """Write episodes of about `frames` frames of `size` (height, width), and return their paths.

    Each picture is repeated `hold` times, which makes large corpora quick to write.
    """
    paths = list(sample_paths(folder, episodes, seed))
    if taken := next((path for path in paths if path.exists()), None):
        raise SettingError(f"{taken} exists already. Choose another folder or another seed.")
    for number, path in enumerate(paths):
        rng = np.random.default_rng([seed, number])
        length = max(2, round(frames * rng.uniform(0.85, 1.15)))
        _write_episode(path, rng, length, size, hold)
    return paths


def _write_episode(
    path: Path, rng: np.random.Generator, frames: int, size: tuple[int, int], hold: int
) -> None:
    scene = Scene(rng, frames, size, success="success_episodes" in path.parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "x") as file:
        file.attrs.update(sim=False, compress=True)
        for side, joints in zip(("left", "right"), scene.joints, strict=True):
            # The puppet follows the master two frames late, and its gripper has another scale.
            followed = joints[np.maximum(np.arange(frames) - 2, 0)] * (1, 1, 1, 1, 1, 1, 0.9)
            for arm, positions in (("master", joints), ("puppet", followed)):
                for signal, values in _signals(rng, positions).items():
                    file[f"{arm}/{signal}_{side}"] = values
        for cameras, draw, every in (
            (AGILEX.rgb_cameras, scene.rgb, hold),
            (AGILEX.depth_cameras, scene.depth, hold * _DEPTH_HOLD),
        ):
            for view, camera in enumerate(cameras):
                drawn = [draw(f, view) for f in range(0, frames, every)]
                values = np.empty(frames, h5py.vlen_dtype(np.uint8))
                for frame in range(frames):
                    image = drawn[frame // every]
                    if frame % every and not camera.is_depth:
                        image = _numbered(image, frame)
                    values[frame] = np.frombuffer(image, np.uint8)
                file.create_dataset(camera.dataset, data=values)


def _numbered(jpeg: bytes, frame: int) -> bytes:
    """With a comment before its end, since equal bytes would be a frozen camera."""
    return jpeg[:-2] + b"\xff\xfe\x00\x08%06d" % frame + jpeg[-2:]


def _signals(rng: np.random.Generator, positions: Array) -> dict[str, Array]:
    measured = positions + rng.normal(0, 2e-4, positions.shape)
    velocity = np.gradient(measured, axis=0) * 30
    angles = np.cumsum(measured[:, :2], axis=1)
    hand = 0.36 * np.column_stack([np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)])
    return {
        "joint_position": measured,
        "joint_velocity": velocity,
        "joint_effort": 0.4 * np.gradient(velocity, axis=0) + np.cos(measured),
        "end_effector": np.column_stack([hand, measured[:, 2:]]),
    }
