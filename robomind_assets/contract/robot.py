"""The field map: everything that is particular to one robot."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Camera:
    """One image column and the HDF5 dataset that fills it."""

    name: str
    column: str
    dataset: str
    is_depth: bool


@dataclass(frozen=True)
class Robot:
    group: str
    type: str
    title: str
    vectors: dict[str, str]
    """Frame column -> HDF5 dataset of shape (frames, vector_width)."""
    vector_width: int
    cameras: tuple[Camera, ...]
    state_columns: tuple[str, ...]
    """Concatenated, these are what a policy observes."""
    action_columns: tuple[str, ...]
    """Concatenated and cast to float32, these are the canonical `action`."""
    action_source: str
    joint_names: tuple[str, ...]
    grippers: tuple[int, ...]
    stored_color_order: str
    """What a standard decoder returns for this robot's encoded colour images."""
    default_tag_prefix: str

    @property
    def action_width(self) -> int:
        return self.vector_width * len(self.action_columns)

    @property
    def rgb_cameras(self) -> tuple[Camera, ...]:
        return tuple(camera for camera in self.cameras if not camera.is_depth)

    @property
    def depth_cameras(self) -> tuple[Camera, ...]:
        return tuple(camera for camera in self.cameras if camera.is_depth)


_SIDES = ("left", "right")
_VIEWS = {"front": "front", "wrist_left": "left_wrist", "wrist_right": "right_wrist"}

AGILEX = Robot(
    group="agilex",
    type="robomind_agilex",
    title="AgileX",
    vectors={
        f"{role}_{signal}_{side}": f"{arm}/{signal}_{side}"
        for role, arm in (("state", "puppet"), ("action", "master"))
        for signal in ("end_effector", "joint_effort", "joint_position", "joint_velocity")
        for side in _SIDES
    },
    vector_width=7,
    cameras=tuple(
        Camera(
            name=view,
            column=f"observation_images_{kind}_{view}",
            dataset=f"observations/{kind}_images/camera_{source_view}",
            is_depth=kind == "depth",
        )
        for kind in ("rgb", "depth")
        for view, source_view in _VIEWS.items()
    ),
    state_columns=tuple(f"state_joint_position_{side}" for side in _SIDES),
    action_columns=tuple(f"action_joint_position_{side}" for side in _SIDES),
    action_source="master joint position left then right",
    joint_names=tuple(f"{side}_{joint}" for side in _SIDES for joint in (*"123456", "gripper")),
    grippers=(6, 13),
    # OpenCV encoded these from RGB arrays while assuming BGR.
    stored_color_order="bgr",
    default_tag_prefix="robomind-agilex-joint-position@",
)

ROBOT = AGILEX
