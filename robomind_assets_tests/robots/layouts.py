"""Each robot's files, built from the published descriptions.

Nothing here comes from the field maps or the sample, so a wrong map cannot agree with itself.
"""

import io
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

FRAMES = 5
SMALL, LARGE = (24, 32), (36, 64)
RED = (220, 30, 30)
SIDES = ("left", "right")
_seeds = count()


@dataclass
class Made:
    """A file, and what a warehouse should make of it."""

    path: Path
    key: str
    state: np.ndarray = None
    action: np.ndarray = None
    arrays: list = field(default_factory=list)
    """Pairs of how a column's name starts, and its values."""
    images: dict = field(default_factory=dict)
    """By the end of the column's name: each frame's bytes."""
    seconds: np.ndarray = None
    instruction: str = None


class Builder:
    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        is_named = path.name != "trajectory.hdf5"
        self.made = Made(path, f"{path.parent.name}.{path.stem}" if is_named else path.parts[-3])
        self.file, self.rng = h5py.File(path, "x"), np.random.default_rng(next(_seeds))

    def numbers(self, name, *width, role=None, dtype=np.float64):
        self.file[name] = values = self.rng.normal(size=(FRAMES, *width)).astype(dtype)
        if role:
            self.expect(role, values)
        return values

    def expect(self, role, values):
        self.made.arrays.append((role, values.reshape(FRAMES, -1).astype(float)))

    def pixels(self, size, order):
        """Something red, unlike in each frame."""
        rgb = (RED + self.rng.integers(-20, 20, (FRAMES, *size, 3))).astype(np.uint8)
        return rgb if order == "rgb" else rgb[..., ::-1]

    def jpegs(self, size, order):
        """`order` is what a standard decoder returns."""
        return [_encoded(frame, "JPEG") for frame in self.pixels(size, order)]

    def pngs(self, size):
        depths = self.rng.integers(700, 900, (FRAMES, *size), np.uint16)
        return [_encoded(frame, "PNG") for frame in depths]

    def images(self, name, column, frames):
        dataset = self.file.create_dataset(name, (FRAMES,), h5py.vlen_dtype(np.uint8))
        for at, image in enumerate(frames):
            dataset[at] = np.frombuffer(image, np.uint8)
        self.made.images[column] = frames

    def cameras(self, names, order, sizes=(SMALL,), depth=True):
        """As in RoboMIND 1.x. `names` are the file's, with ours for each."""
        self.file.attrs.update(sim=False, compress=True)
        self.file.create_group("observations/depth_images")
        for at, (theirs, ours) in enumerate(names.items()):
            size, place = sizes[at % len(sizes)], f"observations/%s_images/camera_{theirs}"
            self.images(place % "rgb", f"rgb_{ours}", self.jpegs(size, order))
            if depth:
                self.images(place % "depth", f"depth_{ours}", self.pngs(sizes[0]))

    def done(self, state, action):
        self.file.close()
        self.made.state, self.made.action = np.column_stack(state), np.column_stack(action)
        return self.made


def _encoded(pixels, kind):
    Image.fromarray(np.ascontiguousarray(pixels)).save(data := io.BytesIO(), kind)
    return data.getvalue()


def agilex(path):
    new, joints = Builder(path), {}
    for arm, role in (("master", "action"), ("puppet", "state")):
        for signal in ("end_effector", "joint_effort", "joint_velocity", "joint_position"):
            joints[arm] = [
                new.numbers(f"{arm}/{signal}_{side}", 7, role=f"{role}_{signal}_{side}")
                for side in SIDES
            ]
    wrists = {f"{side}_wrist": f"wrist_{side}" for side in SIDES}
    new.cameras({"front": "front", **wrists}, "bgr")
    return new.done(joints["puppet"], joints["master"])


# Joints, the puppet's pose, whose arrays are the action, cameras, and a standard decoder's order.
FIRST_RELEASE = {
    "franka_1rgb": (8, 6, "puppet", "top", "rgb"),
    "franka_3rgb": (8, 6, "puppet", "left right top", "rgb"),
    "franka_fr3_dual": (16, 12, "puppet", "front left right top", "rgb"),
    "ur_1rgb": (7, 6, "puppet", "top", "rgb"),
    "tienkung_gello_1rgb": (16, 0, "master", "top", "bgr"),
    "tienkung_prod1_gello_1rgb": (16, 0, "master", "top", "bgr"),
    "tienkung_xsens_1rgb": (14, 0, "puppet", "top", "bgr"),
}


def first_release(path, robot, *, failed=False, cameras=None, bare=None, **looks):
    """`failed` is with the keys of `failure_data`. `bare` is the order of a pixel buffer."""
    width, pose, acting, usual, order = FIRST_RELEASE[robot]
    new, parts = Builder(path), {}
    for arm, role in (("master", "action"), ("puppet", "state")):
        if failed:
            joints = _arm_and_hand(new, arm, width)
        else:
            joints = new.numbers(f"{arm}/joint_position", width)
        new.expect(f"{role}_joint_position", joints)
        parts[arm] = [joints]
        if width == 14:
            parts[arm].insert(0, new.numbers(f"{arm}/end_effector", 12, role=role))
    if pose and not failed:
        new.numbers("puppet/end_effector", pose, role="state_end_effector")
    new.cameras({name: name for name in (cameras or usual).split()}, order, **looks)
    if bare:
        del new.file[top := "observations/rgb_images/camera_top"]
        new.images(top, "rgb_top", [frame.tobytes() for frame in new.pixels((480, 640), bare)])
    new.made.instruction = "pick up the red thing"
    new.file["language_raw"] = [new.made.instruction.encode()]
    new.file["language_distilbert"] = np.ones((1, 1, 768), np.float16)
    return new.done(parts["puppet"], parts[acting])


def _arm_and_hand(new, side, width):
    hands = 2 if width == 16 else 1
    arm = new.numbers(f"{side}/arm_joint_position", width - hands)
    hand = new.numbers(f"{side}/hand_joint_position", hands)
    both = (arm[:, :7], hand[:, :1], arm[:, 7:], hand[:, 1:])
    return np.hstack(both if hands == 2 else (arm, hand))


def second_release(path, channels=("rgb",) * 3, joints=6, gripper=()):
    """`channels` are what the file says of its cameras: the order after `cv2.imdecode`."""
    new, parts = Builder(path), {"master": [], "puppet": []}
    new.made.seconds = seconds = 1_750_000_000 + np.arange(FRAMES) // 2

    def stamp(group):
        new.file[f"{group}/timestamp"] = seconds
        new.file[f"{group}/is_intervene"] = np.zeros(FRAMES, bool)

    for arm, role in (("master", "action"), ("puppet", "state")):
        for side in SIDES:
            for part, width in (("arm", (joints,)), ("end_effector", gripper)):
                stamp(group := f"{arm}/{part}_{side}_position_align")
                parts[arm].append(new.numbers(f"{group}/data", *width, role=role, dtype="f4"))
            stamp(group := f"{arm}/end_effector_{side}_pose_align")
            new.numbers(f"{group}/data", 7)
    stamp("camera_observations")
    ours = {"front": "front", "left": "wrist_left", "right": "wrist_right"}
    for (theirs, name), channel in zip(ours.items(), channels, strict=True):
        place = f"camera_observations/%s_images/camera_{theirs}"
        new.images(place % "color", f"rgb_{name}", new.jpegs(SMALL, channel[::-1]))
        new.images(place % "depth", f"depth_{name}", new.pngs((20, 32)))
        new.file[f"camera_color_channel/camera_{theirs}"] = channel
        new.file[f"camera_model/camera_{theirs}"] = "a camera"
        new.file[f"camera_color_resolution/camera_{theirs}"] = SMALL[::-1]
        new.file[f"camera_depth_resolution/camera_{theirs}"] = (32, 20)
    new.made.instruction = "fold the red towel"
    new.file.create_group("metadata").attrs["language_instruction"] = new.made.instruction
    return new.done(parts["puppet"], parts["master"])


def aloha(path, *, compressed, extras=True, **storage):
    new = Builder(path)
    new.file.attrs.update(sim=False, **({"compress": True} if compressed else {}))
    state = new.numbers("observations/qpos", 14, role="state")
    action = new.numbers("action", 14, role="action")
    for name in ("qvel", "effort") if extras else ():
        new.numbers(f"observations/{name}", 14, role="state")
    names = {"high": "front", "left_wrist": "wrist_left", "right_wrist": "wrist_right"}
    if compressed:  # The recorder gives RGB arrays to OpenCV, which takes them for BGR.
        jpegs = {name: new.jpegs(SMALL, "bgr") for name in names}
        new.file["compress_len"] = lengths = [list(map(len, one)) for one in jpegs.values()]
    for theirs, ours in names.items():
        if compressed:
            padded = [jpeg.ljust(np.max(lengths), b"\0") for jpeg in jpegs[theirs]]
            rows = np.array([np.frombuffer(jpeg, np.uint8) for jpeg in padded])
        else:
            rows = new.pixels(SMALL, "rgb")
        new.file.create_dataset(f"observations/images/cam_{theirs}", data=rows, **storage)
        new.made.images[f"rgb_{ours}"] = [row.tobytes() for row in rows]
    return new.done([state], [action])


def simulation(path, group):
    new = Builder(path)
    new.file[f"{group}/joint_position"] = new.rng.normal(size=(3 * FRAMES, 8))
    new.cameras({"front_external": "", "handeye": ""}, "rgb")
    new.file.attrs["sim"] = True
    new.file.close()
