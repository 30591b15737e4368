"""Small recordings of several robots, written by hand. Every colour image is truly red."""

import io

import h5py
import numpy as np
from PIL import Image

FRAMES, SMALL, WIDE = 8, (16, 24), (16, 32)
RED = (220, 20, 20)
FRANKA = "h5_franka_3rgb/pour/success_episodes/train"
V2 = "agilex/fold/success_episodes/train"


def joints(seed, width):
    return np.random.default_rng(seed).normal(size=(FRAMES, width))


def _encoded(pixels, kind):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=95)
    return np.frombuffer(file.getvalue(), np.uint8)


def _put_each(file, name, images):
    dataset = file.create_dataset(name, (FRAMES,), h5py.vlen_dtype(np.uint8))
    for frame, image in enumerate(images):
        dataset[frame] = image


def _put_colour(file, name, size, order, is_bare=False):
    """`order` is that of the stored channels."""
    pixels = np.full((FRAMES, *size, 3), RED if order == "rgb" else RED[::-1], np.uint8)
    pixels[..., 1] += np.arange(FRAMES, dtype=np.uint8)[:, None, None] % 2 * 4  # Or it is frozen.
    if is_bare:
        file[name] = pixels
    else:
        _put_each(file, name, (_encoded(one, "JPEG") for one in pixels))


def _create(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return h5py.File(path, "w")


def one_arm(folder, seed, sizes, width=8, depth="png", is_bare=False):
    """A Franka, or at width 7 a UR. Everything is 1.5 m away."""
    with _create(path := folder / "data/trajectory.hdf5") as file:
        file["puppet/joint_position"] = joints(seed, width)
        file["master/joint_position"] = joints(seed, width) + 0.1
        for camera, size in sizes.items():
            colour, distance = (
                f"observations/{k}_images/camera_{camera}" for k in ("rgb", "depth")
            )
            _put_colour(file, colour, size, "bgr" if is_bare else "rgb", is_bare)
            if depth == "png":
                _put_each(
                    file, distance, [_encoded(np.full(size, 1500, np.uint16), "PNG")] * FRAMES
                )
            elif depth == "metres":
                metres = np.full((FRAMES, *size), 1.5, np.float32)
                metres[:, 0, 0] = np.nan
                file[distance] = metres
    return path


def agilex_v2(folder, seed, opencv_order):
    with _create(path := folder / "data/trajectory.hdf5") as file:
        for arms in ("master", "puppet"):
            for side in ("left", "right"):
                file[f"{arms}/arm_{side}_position_align/data"] = joints(seed, 6)
                file[f"{arms}/end_effector_{side}_position_align/data"] = joints(seed, 1)[:, 0]
        file["camera_observations/timestamp"] = 1_700_000_000 + np.arange(FRAMES) // 5
        for camera in ("camera_front", "camera_left", "camera_right"):
            name = f"camera_observations/color_images/{camera}"
            _put_colour(file, name, SMALL, opencv_order[::-1])
            file[f"camera_color_channel/{camera}"] = opencv_order
    return path


def aloha(path, seed, cameras=("cam_high", "cam_left_wrist", "cam_right_wrist")):
    with _create(path) as file:
        file["observations/qpos"], file["action"] = joints(seed, 14), joints(seed, 14) + 0.1
        for camera in cameras:
            _put_colour(file, f"observations/images/{camera}", SMALL, "rgb", is_bare=True)
    return path


def is_red(pixels):
    """With the channels last."""
    return np.abs(np.asarray(pixels, float) - RED).max() < 12
