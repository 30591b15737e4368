"""Running a checkpoint on a robot's frames and joints."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from robomind_assets.contract.vectors import Array, finite_frames
from robomind_assets.errors import SettingError
from robomind_assets.lake.pixels import scale_like_stored
from robomind_assets.training.checkpoints import read_provenance
from robomind_assets.training.devices import choose_device
from robomind_assets.training.policy import cameras_of, observation_inputs, read_policy


class Policy:
    """Prepares what it is given as training did, and refuses what it would have to guess about."""

    def __init__(self, folder: Path, device: str) -> None:
        self.provenance, self.device = read_provenance(folder), device
        self._model, self.state_normalization, self.action_normalization = read_policy(
            folder, device
        )
        self.cameras, self.size = cameras_of(self._model)
        self.horizon: int = self._model.config.chunk_size

    def predict(self, frames: Mapping[str, ArrayLike], joints: ArrayLike) -> Array:
        """The next actions, as (horizon, joints) in source units.

        Args:
            frames: For each of `cameras`, (height, width, 3) uint8 of any size. Always true RGB,
                whatever colour order the run had. Other cameras are ignored.
            joints: The puppet's, in source units.
        """
        qpos = self.state_normalization.normalize(self._checked_joints(joints))
        pixels = np.stack([self._prepared(frames, camera) for camera in self.cameras])
        images = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        inputs = observation_inputs(
            qpos[None].to(self.device), images[None].to(self.device), self.cameras
        )
        actions = self._model.predict_action_chunk(inputs)[0]
        if not actions.isfinite().all():
            raise SettingError("The actions are not finite. Check the joints and the checkpoint.")
        return self.action_normalization.denormalize(actions.cpu()).numpy()

    def _checked_joints(self, joints: ArrayLike) -> torch.Tensor:
        values, count = np.asarray(joints, np.float64), len(self.state_normalization.mean)
        if values.shape != (count,):
            raise SettingError(f"`joints` has the shape {values.shape}. Give {count} numbers.")
        if not finite_frames({"joints": values[None]}).all():
            raise SettingError("A joint is not a finite number. Read the arms again.")
        return torch.from_numpy(values.astype(np.float32))

    def _prepared(self, frames: Mapping[str, ArrayLike], camera: str) -> Array:
        if not isinstance(frames, Mapping) or frames.get(camera) is None:
            raise SettingError(
                f"There is no frame from {camera}. Give a dict with {', '.join(self.cameras)}."
            )
        pixels = np.asarray(frames[camera])
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
            raise SettingError(
                f"The frame from {camera} is {pixels.dtype} of the shape {pixels.shape}. "
                "Give (height, width, 3) uint8, in RGB order."
            )
        scaled = scale_like_stored(pixels, *self.size)
        return scaled[..., ::-1] if self.provenance["color_order"] == "bgr" else scaled


def load_policy(checkpoint: str | os.PathLike[str], device: str | None = None) -> Policy:
    """What `robomind train` wrote to this folder. It runs on CUDA if there is any."""
    return Policy(Path(checkpoint).expanduser(), choose_device(device))
