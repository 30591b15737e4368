"""An episode as a video. The page is drawn once, and each frame changes only its own parts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image
from tqdm import tqdm

from robomind_assets.analysis.episode import Footage, LoadedEpisode
from robomind_assets.analysis.preview import captions
from robomind_assets.analysis.preview.excerpt import Excerpt
from robomind_assets.analysis.preview.layout import in_a_row, offsets, stacked
from robomind_assets.analysis.preview.lettering import line
from robomind_assets.analysis.preview.style import DELETED, GAP, MARGIN, PAPER
from robomind_assets.analysis.preview.tiles import THUMBNAIL, aspect, tile
from robomind_assets.analysis.preview.traces import draw_traces
from robomind_assets.contract.vectors import Array
from robomind_assets.files import drafting
from robomind_assets.video import Encoder

_WIDTH, _COUNTER, _PLOT_HEIGHT = 1280 - 2 * MARGIN, 230, 48
# Eighths of 480 and 720 rows where they fit, which libjpeg decodes to with no further scaling.
_CAMERA_HEIGHTS = (360, 300, 270, 240, 180, 120, 90, 60)
_X264 = {"preset": "superfast", "crf": "23", "threads": "4", "thread_type": "frame"}


def write_film(episode: LoadedEpisode, path: Path, frames: slice | None = None) -> None:
    """Deleted frames keep their time, so a player's clock tells the frame."""
    screen, fps = Screen(Excerpt(episode, frames)), episode.robot.fps
    options = {**_X264, "g": str(2 * fps)}  # Keyframes near enough for dragging the slider.
    # FFmpeg would take the start of a relative path with a colon for a protocol.
    with (
        drafting(path) as draft,
        av.open(str(draft.absolute()), "w", "mp4", {"movflags": "+faststart"}) as video,
    ):
        encoder = Encoder(video, "libx264", options, screen.size, fps, "AREA")
        count = len(screen.excerpt.frames)
        for pixels in tqdm(screen.play(), total=count, unit=" frames", leave=False, disable=None):
            encoder.add(pixels)
        encoder.finish()


class Screen:
    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self._cameras = excerpt, list(excerpt.episode.images.values())
        self._boxes = _camera_boxes(self._cameras)
        names = [
            line(captions.camera_name(footage.camera), width, 12)
            for footage, (width, _) in zip(self._cameras, self._boxes, strict=True)
        ]
        traces = draw_traces(excerpt, _WIDTH, _PLOT_HEIGHT)
        cameras, status = (Image.new("RGB", (_WIDTH, h), PAPER) for h in (self._boxes[0][1], 50))
        parts = [captions.heading(excerpt, _WIDTH), in_a_row(names), cameras, status, traces.image]
        _, _, self._cameras_top, self._status_top, self._traces_top, _ = offsets(
            [part.height for part in parts], GAP, MARGIN
        )
        page, self._columns = stacked(parts, GAP, MARGIN), traces.columns
        self.size = page.height // 2 * 2, page.width  # Colour is stored for pairs of rows.
        self._page = np.asarray(page)[: self.size[0]]

    def play(self) -> Iterator[Array]:
        """Each frame in the same buffer."""
        pixels, excerpt = self._page.copy(), self.excerpt
        words = _WIDTH - _COUNTER
        blank = line("", words, 16)
        labels = {label.start: label for label in excerpt.labels}
        starts = {max(s.start, excerpt.frames.start): (n, s) for n, s in excerpt.steps.items()}
        stops = {step.stop for step in excerpt.steps.values()}
        left, top = MARGIN + _COUNTER, self._status_top + 2
        for frame, at in zip(excerpt.frames, excerpt.position_of.tolist(), strict=True):
            self._show_cameras(pixels, None if at == DELETED else at)
            _put(pixels, line(f"frame {frame}", _COUNTER, 28, is_bold=True), MARGIN, top + 2)
            if frame in labels:
                _put(pixels, captions.label_line(labels[frame], words, 16), left, top)
            if frame in starts or frame in stops:
                step = captions.step_line(*starts[frame], words, 16) if frame in starts else blank
                _put(pixels, step, left, top + blank.height)
            cursors = self.cursors(frame)
            for cursor in cursors:
                pixels[cursor] = 0
            yield pixels
            for cursor in cursors:
                pixels[cursor] = self._page[cursor]

    def cursors(self, frame: int) -> list[tuple[slice, slice]]:
        """The rows and columns of pixels that mark this frame in each column of plots."""
        frames, top = self.excerpt.frames, self._traces_top
        share, found = (frame - frames.start + 0.5) / len(frames), []
        for column in self._columns:
            x = MARGIN + round(column.left + share * (column.right - column.left))
            found.append((slice(top + column.top, top + column.bottom), slice(x - 1, x + 1)))
        return found

    def _show_cameras(self, pixels: Array, at: int | None) -> None:
        left = MARGIN
        for footage, box in zip(self._cameras, self._boxes, strict=True):
            _put(pixels, tile(footage, at, box), left, self._cameras_top)
            left += box[0] + GAP


def _camera_boxes(cameras: Sequence[Footage]) -> list[tuple[int, int]]:
    """Side by side at one height, each as wide as its shape makes it."""
    shapes = [np.clip(aspect(one) or THUMBNAIL[0] / THUMBNAIL[1], 0.5, 2.5) for one in cameras]
    room = _WIDTH - GAP * len(cameras)
    height = next(height for height in _CAMERA_HEIGHTS if height * sum(shapes) <= room)
    return [(round(height * shape), height) for shape in shapes]


def _put(pixels: Array, image: Image.Image, left: int, top: int) -> None:
    pixels[top : top + image.height, left : left + image.width] = np.asarray(image)
