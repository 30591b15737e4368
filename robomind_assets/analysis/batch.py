"""Episodes as arrays."""

from dataclasses import dataclass

from robomind_assets.contract.vectors import Array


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
