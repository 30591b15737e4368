"""A field map: everything that is particular to one robot, as a value."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Vector:
    """One VECTOR column and the HDF5 dataset, of shape (frames, width), that fills it."""

    column: str
    dataset: str
    width: int


@dataclass(frozen=True)
class Camera:
    """One image column and the HDF5 dataset that fills it."""

    name: str
    column: str
    dataset: str
    is_depth: bool


@dataclass(frozen=True)
class Arm:
    """The two columns that should move together, and the arm's components in both."""

    name: str
    master: str
    puppet: str
    joints: tuple[int, ...]
    """Without its gripper."""


@dataclass(frozen=True)
class Robot:
    name: str
    """Also its table group's."""
    type: str
    title: str
    vectors: tuple[Vector, ...]
    cameras: tuple[Camera, ...]
    state_columns: tuple[str, ...]
    """Concatenated, these are what a policy observes."""
    state_names: tuple[str, ...]
    action_columns: tuple[str, ...]
    """Concatenated and cast to float32, these are the canonical `action`."""
    action_names: tuple[str, ...]
    action_source: str
    grippers: tuple[int, ...]
    """Components of the action."""
    stored_color_order: str
    """What a standard decoder returns for this robot's encoded colour images."""
    default_tag_prefix: str
    fps: int = 30
    """As documented. The files have no clock."""
    arms: tuple[Arm, ...] = ()

    @property
    def vector_columns(self) -> tuple[str, ...]:
        return tuple(vector.column for vector in self.vectors)

    @property
    def datasets(self) -> dict[str, str]:
        """Frame column -> the HDF5 dataset that fills it."""
        vectors = {vector.column: vector.dataset for vector in self.vectors}
        return vectors | {camera.column: camera.dataset for camera in self.cameras}

    @property
    def state_width(self) -> int:
        return self._width(self.state_columns)

    @property
    def action_width(self) -> int:
        return self._width(self.action_columns)

    @property
    def rgb_cameras(self) -> tuple[Camera, ...]:
        return tuple(camera for camera in self.cameras if not camera.is_depth)

    @property
    def depth_cameras(self) -> tuple[Camera, ...]:
        return tuple(camera for camera in self.cameras if camera.is_depth)

    def _width(self, columns: Iterable[str]) -> int:
        widths = {vector.column: vector.width for vector in self.vectors}
        return sum(widths[column] for column in columns)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Robot":
        typed: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in fields.items()
        }
        typed["vectors"] = tuple(Vector(**vector) for vector in fields["vectors"])
        typed["cameras"] = tuple(Camera(**camera) for camera in fields["cameras"])
        typed["arms"] = tuple(
            Arm(**arm | {"joints": tuple(arm["joints"])}) for arm in fields.get("arms", ())
        )
        return cls(**typed)
