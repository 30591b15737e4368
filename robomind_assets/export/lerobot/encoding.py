"""Videos, made in workers. Short pieces are encoded, and then joined without encoding again.

Pieces keep every worker busy however few the videos are, and a kill loses little.
"""

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from robomind_assets.contract.images import ImageFormat
from robomind_assets.contract.robot import Camera
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError, SettingError
from robomind_assets.export.settings import Codec
from robomind_assets.files import drafting
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.pixels import decode_rgb_into
from robomind_assets.video import Encoder

os.environ.setdefault("SVT_LOG", "1")  # Or it prints twenty lines for each piece.


@dataclass(frozen=True)
class Encoding:
    camera: Camera
    size: tuple[int, int]
    fps: int
    codec: Codec


@dataclass(frozen=True)
class Piece:
    path: Path
    encoding: Encoding
    images: EpisodeImages
    stored: ImageFormat


@dataclass(frozen=True)
class Video:
    path: Path
    fps: int
    pieces: Sequence[Sequence[Path]]
    """For each clip."""

    @property
    def histograms(self) -> Path:
        """Each clip's count of the 256 levels of red, green and blue."""
        return self.path.with_suffix(".npy")


def encode_piece(piece: Piece) -> None:
    encoding, data = piece.encoding, io.BytesIO()
    histogram = np.zeros(3 * 256, np.int64)
    with av.open(data, "w", format="mp4") as video:
        # The JPEGs' colour has half their resolution already, so averaging it again gains nothing.
        encoder = Encoder(video, *encoding.codec, encoding.size, encoding.fps, "POINT")
        for pixels in _decoded(piece):
            histogram += Image.fromarray(pixels).histogram()
            encoder.add(pixels)
        encoder.finish()
    with drafting(piece.path) as draft, draft.open("wb") as file:
        np.savez(file, histogram=histogram, video=np.frombuffer(data.getbuffer(), np.uint8))


def _decoded(piece: Piece) -> Iterator[Array]:
    """Each image in the same buffer."""
    images, camera = piece.images, piece.encoding.camera
    pixels = np.empty((*piece.encoding.size, 3), np.uint8)
    for frame, data in zip(images.frame_indices, images.of_camera(camera), strict=True):
        try:
            decode_rgb_into(pixels, data, piece.stored)
        except ImageError as error:
            raise ImageError(f"frame {frame}, {camera.column}: {error}") from error
        yield pixels


def join_pieces(video: Video) -> None:
    """If some are damaged, it only deletes those."""
    paths = [path for pieces in video.pieces for path in pieces]
    damaged = [path for path in paths if not _is_whole(path)]
    if not damaged:
        _join(video)
    for path in damaged or paths:
        path.unlink(missing_ok=True)


def _is_whole(piece: Path) -> bool:
    try:
        with zipfile.ZipFile(piece) as parts:
            return parts.testzip() is None
    except (zipfile.BadZipFile, OSError, EOFError):
        return False


def _join(video: Video) -> None:
    histograms = np.zeros((len(video.pieces), 3 * 256), np.int64)
    with drafting(video.path) as draft:
        with av.open(str(draft), "w", format="mp4") as joined:
            frames = 0
            for clip, pieces in enumerate(video.pieces):
                for path in pieces:
                    with np.load(path) as piece:
                        histograms[clip] += piece["histogram"]
                        frames = _append(joined, piece["video"].tobytes(), frames, video.fps)
        with drafting(video.histograms) as counts, counts.open("wb") as file:
            np.save(file, histograms)


def _append(joined: av.container.OutputContainer, mp4: bytes, frames: int, fps: int) -> int:
    """Gives the new count of frames. No codec of ours reorders them."""
    with av.open(io.BytesIO(mp4), "r", options={"probesize": "32"}) as piece:
        source = piece.streams.video[0]
        if not joined.streams:
            joined.add_stream_from_template(source, opaque=True)
        stream = joined.streams.video[0]
        if stream.codec_context.extradata != source.codec_context.extradata:
            raise SettingError(
                "The workers' encoders differ. Install one release of PyAV on every node, "
                "delete the output folder, and run again."
            )
        for packet in piece.demux(source):
            if packet.size:
                packet.stream, packet.time_base = stream, Fraction(1, fps)
                packet.pts = packet.dts = frames
                packet.duration = 1
                joined.mux(packet)
                frames += 1
    return frames
