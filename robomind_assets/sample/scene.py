"""A drawn tabletop where an arm moves a red apple onto a blue plate, for sample recordings."""

import io
import math
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image, ImageDraw

from robomind_assets.contract.vectors import Array

_LINK = 0.43
_SHOULDERS = ((0.12, 1.0), (0.88, 1.0))
# Name -> (colour, distance from the camera in millimetres).
_PAINTS = {
    "table": ((196, 170, 132), 900),
    "cloth": ((84, 140, 96), 895),
    "plate": ((48, 92, 200), 880),
    "apple": ((214, 32, 36), 820),
    "arm": ((52, 54, 60), 600),
    "joint": ((226, 228, 232), 580),
}


class Scene:
    """One episode's motion, and pictures of it. Positions are in image widths and heights."""

    def __init__(
        self,
        rng: np.random.Generator,
        frames: int,
        size: tuple[int, int],
        success: bool,
        arms: int = 2,
    ) -> None:
        self._height, self._width = self.size = size
        self._rng = rng
        self._plate = rng.uniform((0.56, 0.42), (0.66, 0.52))
        apple = rng.uniform((0.28, 0.42), (0.40, 0.56))
        drop = self._plate + (0 if success else np.array((-0.1, 0.2)))
        rest, other_rest = np.array((0.2, 0.72)), np.array((0.8, 0.72))
        time = np.linspace(0, 1, frames)
        beats = (0, 0.3, 0.4, 0.7, 0.8, 1)
        rim = self._plate + np.array((0.13, 0.08))
        self._hands = [
            _ease(time, beats, [rest, apple, apple, drop, drop, rest]),
            _ease(time, (0, 0.45, 0.8, 1), [other_rest, rim, rim, other_rest]),
        ]
        self._apple = _ease(time, beats, [apple, apple, apple, drop, drop, drop])
        grips = [_ease(time, beats, [[1], [1], [0.2], [0.2], [1], [1]]), np.ones((frames, 1))]
        self.joints = [self._arm_joints(side, time, grips[side]) for side in range(arms)]
        # Sensor noise is what gives the encoded images their real sizes.
        self._grain = rng.normal(0, 1, (2 * self._height, self._width, 1)).astype(np.float32)

    def _arm_joints(self, side: int, time: Array, grip: Array) -> Array:
        reach = self._hands[side] - _SHOULDERS[side]
        bend = np.arccos(np.clip(np.hypot(*reach.T) / (2 * _LINK), 0, 1)) * (1 if side else -1)
        shoulder = np.arctan2(reach[:, 1], reach[:, 0]) + bend
        phases = np.arange(4) + side + self._rng.normal(0, 0.15, 4)
        wrist = 0.3 * np.sin(np.outer(time, (2, 3, 4, 5)) + phases)
        return np.column_stack([shoulder, -2 * bend, wrist, 4 * grip])

    def pixels(self, frame: int, view: int) -> Array:
        pixels = self._draw(frame, view, "RGB") + 6.5 * self._noise(frame)
        return np.clip(pixels, 0, 255).astype(np.uint8)

    def jpeg(self, frame: int, view: int, order: str) -> bytes:
        """With `bgr`, a standard decoder shows red as blue."""
        return simplejpeg.encode_jpeg(self.pixels(frame, view), 88, order, "420")

    def depth(self, frame: int, view: int) -> bytes:
        """A 16-bit PNG in millimetres."""
        slope = np.linspace(60, 0, self._height)[:, None]
        millimetres = self._draw(frame, view, "I") + slope + 0.58 * self._noise(frame)[..., 0]
        encoded = io.BytesIO()
        Image.fromarray(millimetres.astype(np.uint16)).save(encoded, "PNG", compress_level=1)
        return encoded.getvalue()

    def _noise(self, frame: int) -> Array:
        top = frame * 37 % self._height
        return self._grain[top : top + self._height]

    def _draw(self, frame: int, view: int, mode: str) -> Array:
        """Views 1 and 2 follow the left and the right hand. 0 and 3 see the table, 3 closer."""
        left, right, middle = *(hand[frame] for hand in self._hands), np.array((0.5, 0.5))
        centre, zoom = ((middle, 1), (left, 2.5), (right, 2.5), (middle, 1.2))[view]
        paint = {name: both[mode == "I"] for name, both in _PAINTS.items()}
        image = Image.new(mode, (self._width, self._height), paint["table"])
        pen = ImageDraw.Draw(image)

        def pixel(point: Array | tuple[float, float]) -> tuple[float, float]:
            x, y = (np.asarray(point) - centre) * zoom + 0.5
            return x * self._width, y * self._height

        def disc(point: Array, radius: float, name: str) -> None:
            pen.circle(pixel(point), radius * zoom * self._width, paint[name])

        pen.rectangle([pixel((0.18, 0.2)), pixel((0.82, 0.78))], paint["cloth"])
        disc(self._plate, 0.1, "plate")
        disc(self._apple[frame], 0.045, "apple")
        thickness = math.ceil(0.012 * zoom * self._width)
        for shoulder, joints in zip(_SHOULDERS, self.joints, strict=False):
            angle, bend, *_, grip = joints[frame]
            elbow = shoulder + _LINK * _heading(angle)
            wrist = elbow + (_LINK - 0.09) * _heading(angle + bend)
            pen.line([pixel(shoulder), pixel(elbow), pixel(wrist)], paint["arm"], 3 * thickness)
            for spread in (-1, 1):
                finger = wrist + 0.11 * _heading(angle + bend + spread * (0.35 + 0.1 * grip))
                pen.line([pixel(wrist), pixel(finger)], paint["arm"], thickness)
            disc(elbow, 0.026, "joint")
            disc(wrist, 0.02, "joint")
        return np.asarray(image)


def _heading(angle: float) -> Array:
    return np.array((math.cos(angle), math.sin(angle)))


def _ease(time: Array, beats: tuple[float, ...], poses: list[Any]) -> Array:
    """Minimum-jerk moves from each pose to the next."""
    progress = np.interp(time, beats, np.arange(len(beats)))
    leg = np.minimum(progress.astype(int), len(beats) - 2)
    t = (progress - leg)[:, None]
    points = np.asarray(poses, float)
    return points[leg] + (points[leg + 1] - points[leg]) * t**3 * (10 - 15 * t + 6 * t**2)
