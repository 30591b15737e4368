"""What can be asked of an export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

FORMATS = ("lerobot-v3", "lerobot-v2.1", "warehouse")


class Codec(NamedTuple):
    encoder: str
    options: Mapping[str, str]


# A keyframe every two frames, as in LeRobot's own videos, since training reads frames at random.
# One thread each, since every core has a worker.
CODECS = {
    "h264": Codec(
        "libx264",
        {"g": "2", "qp": "25", "preset": "ultrafast", "x264-params": "stitchable=1"},
    ),
    "hevc": Codec(
        "libx265",
        {
            "g": "2",
            "crf": "21",
            "preset": "ultrafast",
            "x265-params": "bframes=0:open-gop=0:pools=none:frame-threads=1:info=0:log-level=none",
        },
    ),
    "av1": Codec("libsvtav1", {"g": "2", "crf": "30", "preset": "12", "svtav1-params": "lp=1"}),
}


@dataclass(frozen=True)
class ExportSettings:
    """None stands for the default, which the format may decide."""

    format: str = FORMATS[0]
    split: str | None = None
    tasks: Sequence[str] | None = None
    episodes: Sequence[str] | None = None
    include_failed: bool = False
    cameras: Sequence[str] | None = None
    size: tuple[int, int] | None = None
    fps: int | None = None
    codec: str | None = None
    steps: bool = False
