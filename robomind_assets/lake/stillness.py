"""Arms that stand still when they should not, and cameras that repeat one image."""

from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import TypeVar

import numpy as np

from robomind_assets.contract.robot import Arm, Robot
from robomind_assets.contract.vectors import Array, Vectors, finite_frames

STUCK = "both arms are stuck for the whole episode"
_ONE_STUCK = "the arm is stuck for the whole episode"
# The threshold of RoboMIND's own checker.
_STUCK_RANGE = 1e-3
# In radians. An arm that no one holds drifts by less.
_MOVE = 0.05
_STILL_SHARE = _STUCK_RANGE / _MOVE
# A camera that is slower than the joints repeats each image a few times.
_SHORTEST_FREEZE = 8

Value = TypeVar("Value")


def still_arms(robot: Robot, vectors: Vectors) -> tuple[str, ...]:
    """A reason for each. An arm that is idle on both sides is normal, unless all are."""
    if reasons := tuple(why for arm in robot.arms for why in _one_sided(arm, vectors, robot.fps)):
        return reasons
    for columns in (robot.state_columns, robot.action_columns):
        joints = _finite(np.hstack([vectors[column] for column in columns]))
        if len(joints) and _range(joints) < _STUCK_RANGE:
            return (_ONE_STUCK if len(robot.arms) == 1 else STUCK,)
    return ()


def _one_sided(arm: Arm, vectors: Vectors, fps: int) -> Iterator[str]:
    sides = {"master": vectors[arm.master], "puppet": vectors[arm.puppet]}
    numbers = np.flatnonzero(finite_frames(sides))
    joints = {side: values[numbers][:, arm.joints] for side, values in sides.items()}
    for still, moving in permutations(sides) if len(numbers) else ():
        reason = f"the {arm.name}'s {still} stands still while its {moving} moves"
        if _outmoves(joints[moving], joints[still]):
            yield reason
            continue
        start, stop = _pause_over_the_middle(joints[still])
        lag = fps // 2  # Either side may start or stop a little before the other.
        inside = slice(start + lag, max(0, stop - lag))
        is_most = stop - start > max(len(numbers) / 2, 2 * lag)
        if is_most and _outmoves(joints[moving][inside], joints[still][inside]):
            yield f"{reason}, in frames {numbers[start]}:{numbers[stop - 1] + 1}"


def _outmoves(moving: Array, still: Array) -> bool:
    least = max(_MOVE, _range(still) / _STILL_SHARE)
    # One wild reading is no movement. The plain range comes first, as it is quicker.
    return _range(moving) > least and _range(np.percentile(moving, (2, 98), axis=0)) > least


def _pause_over_the_middle(joints: Array) -> tuple[int, int]:
    """Any pause that lasts most of the episode has its middle frame."""
    middle = len(joints) // 2
    away = np.flatnonzero((np.abs(joints - joints[middle]) > 2 * _STUCK_RANGE).any(axis=1))
    return away[away < middle].max(initial=-1) + 1, away[away > middle].min(initial=len(joints))


def _finite(joints: Array) -> Array:
    return joints[finite_frames({"joints": joints})]


def _range(joints: Array) -> float:
    return float(np.ptp(joints, axis=0).max())


class Freezes:
    """Watches one camera's frames go by, and compares each with the one before."""

    def __init__(self, fps: int) -> None:
        self._fps = fps
        self._changes: list[int] = []
        self._count = 0

    def passing(self, images: Iterable[Value]) -> Iterator[Value]:
        previous, frame = None, -1
        for frame, image in enumerate(images):
            if image != previous or not image:  # No image at all is another fault.
                self._changes.append(frame)
            yield (previous := image)
        self._count = frame + 1

    def reason(self, camera: str) -> str | None:
        """If it is frozen for most of the episode, in stretches of a second or more."""
        starts, half = np.array(self._changes, int), self._count // 2
        lengths = np.diff(starts, append=self._count)
        frozen = lengths[lengths >= max(_SHORTEST_FREEZE, min(self._fps, half + 1))].sum()
        if frozen <= half:
            return None
        start = starts[longest := lengths.argmax()]
        longest_frames = f"frames {start}:{start + lengths[longest]}"
        if frozen == lengths[longest]:
            return f"the {camera} camera is frozen in {longest_frames}"
        return f"the {camera} camera is frozen for {frozen} frames, longest in {longest_frames}"


def freeze_in(images: Iterable[object], fps: int, camera: str) -> str | None:
    freezes = Freezes(fps)
    for _ in freezes.passing(images):
        pass
    return freezes.reason(camera)
