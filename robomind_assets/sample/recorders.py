"""What each robot's recorder puts in a file."""

from datetime import timezone

import numpy as np

from robomind_assets.contract.vectors import Array
from robomind_assets.sample.take import Take

_SIDES = ("left", "right")
_INSTRUCTION = "put the apple on the blue plate"
_VIEWS = {"front": 0, "left": 1, "right": 2, "top": 3, "left_wrist": 1, "right_wrist": 2}
_ALOHA_CAMERAS = ("cam_high", "cam_left_wrist", "cam_right_wrist")


def agilex(take: Take) -> None:
    take.file.attrs.update(sim=False, compress=True)
    for side, joints in zip(_SIDES, take.scene.joints, strict=True):
        for arm, (positions,) in take.readings([joints]).items():
            for signal, values in _signals(positions, 30).items():
                take.file[f"{arm}/{signal}_{side}"] = values
    _write_cameras(take, "front left_wrist right_wrist", "bgr")


def with_grippers(take: Take, joints: int, cameras: str, order: str, has_pose: bool) -> None:
    """Most robots of RoboMIND 1.x: each arm's joints and then its gripper, side by side."""
    readings = take.readings([_with_joints(arm, joints) for arm in take.scene.joints])
    for arm, positions in readings.items():
        take.file[f"{arm}/joint_position"] = np.hstack(positions)
    if has_pose:
        take.file["puppet/end_effector"] = np.hstack([_pose(a)[:, :6] for a in readings["puppet"]])
    _finish_first_release(take, cameras, order)


def with_fingers(take: Take) -> None:
    for arm, positions in take.readings([_with_joints(a, 7) for a in take.scene.joints]).items():
        take.file[f"{arm}/joint_position"] = np.hstack([one[:, :-1] for one in positions])
        fingers = [np.outer(one[:, -1], np.linspace(0.15, 0.25, 6)) for one in positions]
        take.file[f"{arm}/end_effector"] = np.hstack(fingers)
    _finish_first_release(take, "top", "bgr")


def agilex_v2(take: Take) -> None:
    file, began = take.file, int(take.recorded.replace(tzinfo=timezone.utc).timestamp())

    def stamp(group: str) -> None:
        file[f"{group}/timestamp"] = began + np.arange(take.frames) // 101
        file[f"{group}/is_intervene"] = np.zeros(take.frames, bool)

    for arm, both in take.readings(take.scene.joints).items():
        for side, positions in zip(_SIDES, both, strict=True):
            for name, values in {
                f"arm_{side}_position": positions[:, :6].astype(np.float32),
                f"end_effector_{side}_position": positions[:, 6].astype(np.float32),
                f"end_effector_{side}_pose": _pose(positions),
            }.items():
                file[f"{arm}/{name}_align/data"] = values
                stamp(f"{arm}/{name}_align")
    stamp("camera_observations")
    for name in ("front", *_SIDES):
        view, camera = _VIEWS[name], f"camera_{name}"
        take.write_images(f"camera_observations/color_images/{camera}", take.jpegs(view, "bgr"))
        take.write_images(f"camera_observations/depth_images/{camera}", take.depths(view))
        file[f"camera_color_channel/{camera}"] = "rgb"  # As OpenCV decodes it.
    file.create_group("metadata").attrs["language_instruction"] = _INSTRUCTION


def aloha(take: Take, is_compressed: bool) -> None:
    file, readings = take.file, take.readings(take.scene.joints)
    file.attrs.update(sim=False, compress=is_compressed)
    file["action"] = np.hstack(readings["master"])
    signals = _signals(np.hstack(readings["puppet"]), 50)
    for name, signal in {"qpos": "position", "qvel": "velocity", "effort": "effort"}.items():
        file[f"observations/{name}"] = signals[f"joint_{signal}"]
    names = [f"observations/images/{camera}" for camera in _ALOHA_CAMERAS]
    if not is_compressed:
        for view, name in enumerate(names):
            take.write_pixels(name, view)
        return
    jpegs = [take.jpegs(view, "bgr") for view in range(len(names))]
    file["compress_len"] = lengths = np.array([[*map(len, images)] for images in jpegs])
    for name, images in zip(names, jpegs, strict=True):
        file[name] = np.array(images, f"S{lengths.max()}")[:, None].view(np.uint8)


def _finish_first_release(take: Take, cameras: str, order: str) -> None:
    take.file.attrs.update(sim=False, compress=True)
    take.file["language_raw"] = [_INSTRUCTION.encode()]
    _write_cameras(take, cameras, order)


def _write_cameras(take: Take, cameras: str, order: str) -> None:
    views = {f"camera_{name}": _VIEWS[name] for name in cameras.split()}
    for camera, view in views.items():
        take.write_images(f"observations/rgb_images/{camera}", take.jpegs(view, order))
    for camera, view in views.items():
        take.write_images(f"observations/depth_images/{camera}", take.depths(view))


def _with_joints(arm: Array, count: int) -> Array:
    """The scene's arms have six. A seventh rolls as the elbow bends."""
    return arm if count == 6 else np.insert(arm, 6, 0.2 * arm[:, 1], axis=1)


def _pose(positions: Array) -> Array:
    angles = np.cumsum(positions[:, :2], axis=1)
    hand = 0.36 * np.column_stack([np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)])
    return np.column_stack([hand, positions[:, 2:]])


def _signals(positions: Array, fps: int) -> dict[str, Array]:
    velocity = np.gradient(positions, axis=0) * fps
    return {
        "joint_position": positions,
        "joint_velocity": velocity,
        "joint_effort": 0.4 * np.gradient(velocity, axis=0) + np.cos(positions),
        "end_effector": _pose(positions),
    }
