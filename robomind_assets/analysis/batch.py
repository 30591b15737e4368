"""Episodes as arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from robomind_assets.contract.vectors import Array
from robomind_assets.lake.edits import Span

USUAL_FPS = 30
_GRIPPER = re.compile("grip|finger|thumb|hand(?!_?(pos|rot))", re.IGNORECASE)


def grippers_among(names: Sequence[str]) -> tuple[int, ...]:
    return tuple(at for at, name in enumerate(names) if _GRIPPER.search(name))


@dataclass(frozen=True)
class EpisodeArrays:
    """One episode, with its frames in order and its values in source units."""

    episode_index: int
    key: str
    actions: Array
    """(frames, joints) float32."""
    observations: dict[str, Array]
    """Has `state` whenever the source does."""
    frame_indices: Array
    """With gaps where frames were deleted."""
    timestamps: Array | None
    """float64 seconds."""
    task: str | None
    success: bool | None
    quality_status: int = 0
    frame_quality: Array | None = None
    """Each frame's quality status. Only a warehouse has one."""
    split: str | None = None
    quality_reason: str | None = None
    frame_labels: Sequence[Span] = ()
    """Those that were given with a reason."""

    @property
    def state(self) -> Array:
        """With no components if the source has none."""
        return self.observations.get("state", self.actions[:, :0])


@dataclass(frozen=True)
class EpisodeBatch:
    episodes: list[EpisodeArrays]
    """In `episode_index` order."""
    source: str
    tag: str | None
    """None unless the source is a warehouse's version."""
    state_names: tuple[str, ...]
    grippers: tuple[int, ...]
    """Components of the action that open and close, and so say nothing about smoothness."""
    is_warehouse: bool = False
    action_names: tuple[str, ...] = ()
    fps: float = USUAL_FPS
    shortfalls: tuple[str, ...] = ()
    """What the source's metadata counts and its files lack, in words."""
