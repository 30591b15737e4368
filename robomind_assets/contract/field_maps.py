"""The robots that we know."""

from robomind_assets.contract.robot import Arm, Camera, Robot, Vector

_SIDES = ("left", "right")
_VIEWS = {"front": "front", "wrist_left": "left_wrist", "wrist_right": "right_wrist"}
_JOINTS = tuple(f"{side}_{joint}" for side in _SIDES for joint in (*"123456", "gripper"))

AGILEX = Robot(
    name="agilex",
    type="robomind_agilex",
    title="AgileX",
    vectors=tuple(
        Vector(f"{role}_{signal}_{side}", f"{arm}/{signal}_{side}", width=7)
        for role, arm in (("state", "puppet"), ("action", "master"))
        for signal in ("end_effector", "joint_effort", "joint_position", "joint_velocity")
        for side in _SIDES
    ),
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
    state_names=_JOINTS,
    action_columns=tuple(f"action_joint_position_{side}" for side in _SIDES),
    action_names=_JOINTS,
    action_source="master joint position left then right",
    grippers=(6, 13),
    # OpenCV encoded these from RGB arrays while assuming BGR.
    stored_color_order="bgr",
    default_tag_prefix="robomind-agilex-joint-position@",
    arms=tuple(
        Arm(
            f"{side} arm",
            f"action_joint_position_{side}",
            f"state_joint_position_{side}",
            tuple(range(6)),
        )
        for side in _SIDES
    ),
)
