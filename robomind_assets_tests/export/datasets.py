"""Recordings whose images say which frame they are, and reading an export without LeRobot."""

import json

import av
import numpy as np
import pyarrow.parquet as pq
import simplejpeg

from robomind_assets.sample.tree import AGILEX
from robomind_assets_tests.support import put_value, read_dataset, recording, robomind

SIZE = (64, 96)
KEYS = [f"observation.images.{camera.name}" for camera in AGILEX.rgb_cameras]
_BITS = 12


def numbered_recording(folder, number, frames):
    """The top of each image is red, and the bottom has `mark`'s bits as black and white bars."""
    path = recording(folder, frames, SIZE)
    for view, camera in enumerate(AGILEX.rgb_cameras):
        for frame in range(len(read_dataset(path, camera.dataset))):
            bits = mark(number, view, frame) >> np.arange(_BITS) & 1
            pixels = np.full((*SIZE, 3), (220, 20, 20), np.uint8)
            pixels[SIZE[0] // 2 :] = 255 * bits.repeat(SIZE[1] // _BITS)[:, None]
            put_value(path, camera.dataset, frame, simplejpeg.encode_jpeg(pixels, 95, "bgr"))
    return path


def mark(number, view, frame):
    return number << 10 | view << 8 | frame % 256


def mark_in(pixels):
    bars = pixels[-SIZE[0] // 4 :].reshape(-1, _BITS, SIZE[1] // _BITS * 3).mean(axis=(0, 2))
    return int((bars > 128) @ (1 << np.arange(_BITS)))


def export(warehouse, output, *options, fails=False):
    arguments = "--warehouse", warehouse, "--output", output, "--concurrency", 1, "--json"
    result = robomind("export", *arguments, *options, fails=fails)
    return result.stderr if fails else json.loads(result.stdout)


def read_json(folder, name):
    return json.loads((folder / name).read_text())


def rows_of(folder):
    return pq.read_table(sorted(folder.glob("data/*/*.parquet")), partitioning=None)


def pixels_of(frame):
    # PyAV keeps its converter. One with threads deadlocks a later fork, such as Ray's start.
    return frame.to_ndarray(format="rgb24", threads=1)


def images_in(folder, key):
    videos = sorted(path for path in folder.glob("videos/**/*.mp4") if key in path.parts)
    images = []
    for path in videos:
        with av.open(path) as video:
            images += map(pixels_of, video.decode(video=0))
    return images


def origins(folder):
    """Each exported frame's episode key and frame number, by our record."""
    listed = read_json(folder, "robomind.json")["episodes"]
    return [(episode["key"], frame) for episode in listed for frame in range(*episode["frames"])]
