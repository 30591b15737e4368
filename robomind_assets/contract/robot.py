"""A field map: everything that is particular to one robot, as a value."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

FILE_NAME = "trajectory.hdf5"
INSTRUCTION = "language_raw"


class Piece(NamedTuple):
    """Some components of a dataset."""

    dataset: str
    start: int
    stop: int


@dataclass(frozen=True)
class Vector:
    """One VECTOR column and the HDF5 dataset, of shape (frames, width), that fills it."""

    column: str
    dataset: str
    width: int
    pieces: tuple[Piece, ...] = ()
    """What fills it, side by side, in a file without that dataset."""
    is_optional: bool = False
    """NaN where the file has neither. So NaN in it breaks no frame."""
    is_flat: bool = False
    """A file in which it is (frames, 1), and not (frames,), is another robot's."""


@dataclass(frozen=True)
class Camera:
    """One image column and the HDF5 dataset that fills it."""

    name: str
    column: str
    dataset: str
    is_depth: bool
    order_dataset: str = ""
    """Where a file says which colour order OpenCV decodes this camera to."""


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
    """As documented."""
    arms: tuple[Arm, ...] = ()
    bare_color_order: str = "rgb"
    """Of images that are stored as pixels."""
    uniform_cameras: bool = True
    """Whether a missing camera is a fault, and an unusual image size a doubt."""
    depth_in_metres_up_to: float = 0
    """A depth frame with no larger value is in metres, and any other in millimetres."""
    clock: str = ""
    """The column that has each frame's time in seconds."""
    instruction: str = INSTRUCTION
    """A dataset, or GROUP@ATTRIBUTE."""
    files: str = FILE_NAME
    folder: str = ""
    unless: tuple[str, ...] = ()
    """A file is not this robot's if it has a name like these that the map does not use."""
    redundant: tuple[str, ...] = ()
    """Datasets that say nothing beyond what is stored."""

    @property
    def action_delay(self) -> int:
        """An action that is the state itself is the next frame's, or a policy would only copy."""
        return int(set(self.action_columns) <= set(self.state_columns))

    @property
    def essential_columns(self) -> tuple[str, ...]:
        return tuple(vector.column for vector in self.vectors if not vector.is_optional)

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
        typed["vectors"] = tuple(
            Vector(**vector | {"pieces": tuple(Piece(*p) for p in vector.get("pieces", ()))})
            for vector in fields["vectors"]
        )
        typed["cameras"] = tuple(Camera(**camera) for camera in fields["cameras"])
        typed["arms"] = tuple(
            Arm(**arm | {"joints": tuple(arm["joints"])}) for arm in fields.get("arms", ())
        )
        return cls(**typed)
