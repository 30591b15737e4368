"""LeRobot's own writer, fed from HDF5, and its reader. This runs in LeRobot's environment."""

import sys
import time
from pathlib import Path

import cv2
import h5py
import numpy as np
from lerobot.datasets import video_utils
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from robomind_assets.sample.tree import AGILEX

KEYS = {f"observation.images.{camera.name}": camera.dataset for camera in AGILEX.rgb_cameras}
ARMS = {"observation.state": "puppet", "action": "master"}


def write(mode: str, source: str, output: str) -> None:
    """`mode` is `streaming`, `png`, or `x264` for streaming with our codec settings."""
    options = {"streaming_encoding": mode != "png", "encoder_queue_maxsize": 10_000}
    if mode == "x264":
        from robomind_assets.export.settings import CODECS

        # It has no argument for these.
        video_utils._get_codec_options = lambda *_: dict(CODECS["h264"].options)
        options["vcodec"] = "h264"
    files = sorted(Path(source).rglob("*.hdf5"), key=str)
    with h5py.File(files[0]) as file:
        shapes = {key: _pixels(file[name][0]).shape for key, name in KEYS.items()}
    axes = ["height", "width", "channels"]
    features = {key: {"dtype": "video", "shape": shapes[key], "names": axes} for key in KEYS}
    features |= {key: {"dtype": "float32", "shape": (14,), "names": None} for key in ARMS}
    dataset = LeRobotDataset.create("local/peer", 30, features, output, **options)
    for path in files:
        with h5py.File(path) as file:
            joints = {
                key: np.hstack([file[f"{arm}/joint_position_{s}"] for s in ("left", "right")])
                for key, arm in ARMS.items()
            }
            for at in range(len(joints["action"])):
                frame = {key: _pixels(file[name][at]) for key, name in KEYS.items()}
                frame |= {key: values[at].astype(np.float32) for key, values in joints.items()}
                dataset.add_frame(frame | {"task": path.parts[-6]})
        dataset.save_episode()
    dataset.finalize()


def _pixels(jpeg: np.ndarray) -> np.ndarray:
    """True colour, since OpenCV swaps the channels back."""
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def read(*folders: str) -> None:
    """Prints the median milliseconds of a random sample from each. They take turns."""
    datasets = [LeRobotDataset("local/read", folder, video_backend="pyav") for folder in folders]
    times = [[] for _ in folders]
    for index in np.random.default_rng(0).integers(len(datasets[0]), size=200).tolist():
        for dataset, own in zip(datasets, times, strict=True):
            began = time.perf_counter()
            dataset[index]
            own.append(time.perf_counter() - began)
    print(*1000 * np.median(times, axis=1))


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](*sys.argv[2:])
