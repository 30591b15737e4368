"""What a LeRobot export will hold, and writing it."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from robomind_assets.contract.robot import Camera
from robomind_assets.errors import NoSamplesError, SettingError
from robomind_assets.export.lerobot.clips import read_clips
from robomind_assets.export.lerobot.encoding import Encoding, Video
from robomind_assets.export.lerobot.layouts import CHUNK_FILES, LAYOUTS, Written
from robomind_assets.export.lerobot.tables import FrameTables, row_features
from robomind_assets.export.lerobot.videos import Footage, make_videos
from robomind_assets.export.output import Output
from robomind_assets.export.settings import CODECS, ExportSettings
from robomind_assets.files import write_text
from robomind_assets.lake import selection
from robomind_assets.lake.cameras import cameras_to_read, common_size, with_cameras
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.version import Version
from robomind_assets.video import PIXEL_FORMAT
from robomind_assets.workers.pool import Workers

MAX_FPS = 1000
MAX_SIDE = 8192


class LeRobotPlan:
    def __init__(
        self, version: Version, settings: ExportSettings, warn: Callable[[str], None]
    ) -> None:
        self._version, self._layout = version, LAYOUTS[settings.format]
        fps = version.robot.fps if settings.fps is None else settings.fps
        self._codec = (settings.codec or "h264").lower()
        if fps not in range(1, MAX_FPS + 1):
            raise SettingError(f"`fps` is {fps!r}. Give a whole number from 1 to {MAX_FPS}.")
        self._fps = int(fps)
        if self._codec not in CODECS:
            raise SettingError(f"There is no codec {self._codec!r}. Choose {', '.join(CODECS)}.")
        chosen = selection.trainable_episodes(
            version, settings.split, settings.tasks, settings.episodes, settings.include_failed
        )
        cameras, _ = cameras_to_read(version.robot, chosen, settings.cameras)
        self._episodes = with_cameras(chosen, cameras, settings.episodes is not None, warn)
        self._encodings = {
            f"observation.images.{camera.name}": Encoding(
                camera, self._size(camera, settings.size), self._fps, CODECS[self._codec]
            )
            for camera in cameras
        }
        self._by_step = bool(settings.steps)
        if self._by_step and not any(episode.steps for episode in self._episodes):
            raise SettingError(
                f"No chosen episode of {version.tag} has steps. "
                "Add them with `robomind ingest --annotations`, or leave out `steps`."
            )
        images = version.tables["frame"].images()
        self._footage = [
            Footage(clip, EpisodeImages.of(version.robot, images, rows))
            for clip, rows in read_clips(version, self._episodes)
        ]
        if not self._footage:
            raise NoSamplesError("Every frame of the chosen episodes is flagged. Choose others.")
        self._clips = [footage.clip for footage in self._footage]
        self._tasks = list(dict.fromkeys(t for c in self._clips for t in c.tasks(self._by_step)))

    def _size(self, camera: Camera, asked: tuple[int, int] | None) -> tuple[int, int]:
        selection.check_size(asked)
        height, width = map(int, asked or common_size(self._version, self._episodes, [camera]))
        if any(side % 2 or not 0 < side <= MAX_SIDE for side in (height, width)):
            raise SettingError(
                f"The camera {camera.name} would be {width}x{height}, and a video's sides are even "
                f"and at most {MAX_SIDE}. Give such a size."
            )
        return height, width

    def record(self) -> dict[str, Any]:
        return {
            "fps": self._fps,
            "codec": self._codec,
            **({"steps": True} if self._by_step else {}),  # Older records have no such key.
            "cameras": [{"name": e.camera.name, "size": e.size} for e in self._encodings.values()],
            "episodes": [
                {
                    "episode_index": index,
                    "key": episode.source_episode_key,
                    "split": episode.split,
                    "frames": (frames.start, frames.stop),
                }
                for index, (episode, frames) in enumerate(self._clips)
            ],
        }

    def write(self, output: Output, workers: Workers) -> dict[str, Path]:
        lengths = [len(clip.frames) for clip in self._clips]
        packs = [self._footage[own] for own in packed(lengths, self._layout.pack_frames(self._fps))]
        videos = make_videos(output.work, workers, packs, list(self._encodings.values()))
        by_key = [dict(zip(self._encodings, own, strict=True)) for own in videos]

        staged, info = output.work / "dataset", self._info(len(packs), sum(lengths))
        shutil.rmtree(staged, ignore_errors=True)
        robot, meta = self._version.robot, staged / "meta"
        with FrameTables(output.work, robot, self._fps, self._tasks, sum(lengths)) as tables:
            written = self._write_frames(staged, tables, packs, by_key)
            self._layout.write_meta(meta, info, self._tasks, written)
            write_text(meta / "stats.json", json.dumps(tables.statistics(), indent=1))
        write_text(meta / "info.json", json.dumps(info, indent=2))
        # Without `meta`, no tool takes the folder for a dataset, so that goes last.
        return {
            self._layout.video_path(pack, key): video.path
            for pack, own in enumerate(by_key)
            for key, video in own.items()
        } | {"data": staged / "data", "meta": meta}

    def _write_frames(
        self,
        staged: Path,
        tables: FrameTables,
        packs: Sequence[Sequence[Footage]],
        videos: Sequence[dict[str, Video]],
    ) -> Iterator[Written]:
        clips = read_clips(self._version, self._episodes)
        for number, (pack, own) in enumerate(zip(packs, videos, strict=True)):
            histograms = {key: np.load(video.histograms) for key, video in own.items()}
            path = staged / self._layout.data_path(number)
            yield from tables.write_pack(path, islice(clips, len(pack)), histograms, self._by_step)

    def _info(self, packs: int, frames: int) -> dict[str, Any]:
        cameras = {key: self._camera_feature(*one.size) for key, one in self._encodings.items()}
        return self._layout.info(packs, len(cameras)) | {
            "robot_type": self._version.robot.type,
            "total_episodes": len(self._clips),
            "total_frames": frames,
            "total_tasks": len(self._tasks),
            "chunks_size": CHUNK_FILES,
            "fps": self._fps,
            # LeRobot trains on all that is there. Each episode's own split is in our record.
            "splits": {"train": f"0:{len(self._clips)}"},
            "features": cameras | row_features(self._version.robot),
        }

    def _camera_feature(self, height: int, width: int) -> dict[str, Any]:
        facts = {"height": height, "width": width, "codec": self._codec, "pix_fmt": PIXEL_FORMAT}
        facts |= {"is_depth_map": False, "fps": self._fps, "channels": 3}
        return {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in facts.items()}
            | {"has_audio": False},
        }


def packed(lengths: Sequence[int], limit: int) -> Iterator[slice]:
    """Neighbours go together up to `limit` frames. A longer one stands alone."""
    start = frames = 0
    for at, length in enumerate(lengths):
        if frames and frames + length > limit:
            yield slice(start, at)
            start, frames = at, 0
        frames += length
    yield slice(start, len(lengths))
