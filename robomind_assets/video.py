"""RGB pictures as a video stream that any player takes. It needs the `video` extra."""

from collections.abc import Mapping
from typing import Any

import av
from av.video.reformatter import VideoReformatter

from robomind_assets.contract.vectors import Array
from robomind_assets.errors import SettingError

PIXEL_FORMAT = "yuv420p"
_BT_601, _LIMITED_RANGE = 6, 1
_CONVERSION: dict[str, Any] = {"format": PIXEL_FORMAT}
if int(av.__version__.partition(".")[0]) >= 17:  # LeRobot holds it at 15, which uses one anyway.
    _CONVERSION["threads"] = 1


class Encoder:
    """The one stream of `video`. `interpolation` is how colour gets to half the resolution."""

    def __init__(
        self,
        video: av.container.OutputContainer,
        codec: str,
        options: Mapping[str, str],
        size: tuple[int, int],
        fps: int,
        interpolation: str,
    ) -> None:
        height, width = size
        try:
            stream = video.add_stream(codec, fps, dict(options))
            assert isinstance(stream, av.VideoStream)
            context = stream.codec_context
            context.height, context.width, context.pix_fmt = height, width, PIXEL_FORMAT
            context.colorspace, context.color_range = _BT_601, _LIMITED_RANGE
            context.thread_count = 1  # Unless the options say otherwise.
            video.start_encoding()
        except OSError:  # The file's fault, not the codec's.
            raise
        except (av.FFmpegError, ValueError) as error:
            raise SettingError(
                f"{codec} cannot encode {width}x{height} images at {fps} fps "
                f"({error}). Choose another codec or size."
            ) from error
        self._video, self._stream, self._count = video, stream, 0
        self._converter, self._interpolation = VideoReformatter(), interpolation

    def add(self, pixels: Array) -> None:
        frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
        frame = self._converter.reformat(frame, interpolation=self._interpolation, **_CONVERSION)
        frame.pts = self._count
        self._count += 1
        self._video.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._video.mux(self._stream.encode())
