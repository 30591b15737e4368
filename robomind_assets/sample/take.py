"""One scene being recorded: the pieces that every layout's file is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import h5py
import numpy as np

from robomind_assets.contract.vectors import Array
from robomind_assets.sample.scene import Scene

_DEPTH_HOLD = 8  # PNG encoding is slow, so depth is drawn less often than colour.


@dataclass(frozen=True)
class Take:
    file: h5py.File
    scene: Scene
    rng: np.random.Generator
    frames: int
    hold: int
    """How often each picture is repeated."""
    recorded: datetime

    def followed(self, master: Array) -> Array:
        """The puppet is two frames late, and its gripper, which comes last, has another scale."""
        puppet = master[np.maximum(np.arange(self.frames) - 2, 0)]
        puppet[:, -1] *= 0.9
        return puppet

    def measured(self, positions: Array) -> Array:
        return positions + self.rng.normal(0, 2e-4, positions.shape)

    def readings(self, arms: Sequence[Array]) -> dict[str, list[Array]]:
        """Each arm, as the master and the puppet report it."""
        puppets = map(self.followed, arms)
        return {"master": [*map(self.measured, arms)], "puppet": [*map(self.measured, puppets)]}

    def jpegs(self, view: int, order: str) -> list[bytes]:
        """`order` is what a standard decoder returns."""
        held = self._held(lambda frame: self.scene.jpeg(frame, view, order), self.hold)
        return [_numbered(one, at) if at % self.hold else one for at, one in enumerate(held)]

    def depths(self, view: int) -> list[bytes]:
        return self._held(lambda frame: self.scene.depth(frame, view), self.hold * _DEPTH_HOLD)

    def write_images(self, name: str, images: Sequence[bytes]) -> None:
        values = np.empty(self.frames, h5py.vlen_dtype(np.uint8))
        for frame, image in enumerate(images):
            values[frame] = np.frombuffer(image, np.uint8)
        self.file.create_dataset(name, data=values)

    def write_pixels(self, name: str, view: int) -> None:
        shape = (*self.scene.size, 3)
        dataset = self.file.create_dataset(name, (self.frames, *shape), "u1", chunks=(1, *shape))
        for frame in range(self.frames):
            if frame % self.hold == 0:
                pixels = self.scene.pixels(frame, view)
            pixels[0, 0] = frame % 256  # Equal bytes would be a frozen camera.
            dataset[frame] = pixels

    def _held(self, draw: Callable[[int], bytes], every: int) -> list[bytes]:
        drawn = [draw(frame) for frame in range(0, self.frames, every)]
        return [drawn[frame // every] for frame in range(self.frames)]


def _numbered(jpeg: bytes, frame: int) -> bytes:
    """With a comment before its end, since equal bytes would be a frozen camera."""
    return jpeg[:-2] + b"\xff\xfe\x00\x08%06d" % frame + jpeg[-2:]
