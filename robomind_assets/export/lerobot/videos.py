"""Planning the videos, and having the workers make those that are not there yet.

A work file is named after all that decides its content. So whatever a killed export left is either
right for the next one or never looked at, also when the version or the options have changed.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from robomind_assets.errors import ImageError, MachineError, name_some
from robomind_assets.export.crashes import as_export_error
from robomind_assets.export.lerobot.clips import Clip
from robomind_assets.export.lerobot.encoding import (
    Encoding,
    Piece,
    Video,
    encode_piece,
    join_pieces,
)
from robomind_assets.files import name_after
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.workers.pool import Workers

_PIECE_FRAMES = 200


class Footage(NamedTuple):
    clip: Clip
    images: EpisodeImages


def make_videos(
    work: Path, workers: Workers, packs: Sequence[Sequence[Footage]], encodings: Sequence[Encoding]
) -> list[list[Video]]:
    """For each pack of clips, a video for each camera."""
    videos: list[list[Video]] = []
    owned: dict[Path, list[tuple[Clip, Piece]]] = {}
    for pack in packs:
        videos.append([])
        for encoding in encodings:
            pieces = [list(_pieces(work, footage, encoding)) for footage in pack]
            paths = [[piece.path for piece in own] for own in pieces]
            name = name_after([[path.name for path in own] for own in paths])
            videos[-1].append(video := Video(work / f"videos/{name}.mp4", encoding.fps, paths))
            pairs = zip(pack, pieces, strict=True)
            owned[video.path] = [(clip, piece) for (clip, _), own in pairs for piece in own]

    for _ in range(2):  # Joining deletes a piece that was damaged since an earlier run made it.
        left = [video for own in videos for video in own if not video.path.exists()]
        _encode(workers, [(c, p) for v in left for c, p in owned[v.path] if not p.path.exists()])
        for error in filter(None, list(workers.map(join_pieces, left, "Joining"))):
            raise as_export_error(error, "joining a video")
        if all(video.path.exists() for video in left):
            return videos
    raise MachineError(f"Files that were just written to {work} are damaged. Check the disk.")


def _pieces(work: Path, footage: Footage, encoding: Encoding) -> Iterator[Piece]:
    clip, images = footage
    column = encoding.camera.column
    files = [file for file in images.files if file.columns == (column,)]
    stored = clip.episode.image_format(images.robot, encoding.camera)
    facts = (files, encoding, stored, av.__version__)
    count = -(-len(clip.frames) // _PIECE_FRAMES)
    for row_ids, frames in zip(
        np.array_split(images.row_ids, count),
        np.array_split(images.frame_indices, count),
        strict=True,
    ):
        own = replace(images, files=files, row_ids=row_ids, frame_indices=frames)
        name = name_after((facts, row_ids.tolist()))
        yield Piece(work / f"pieces/{name}.npz", encoding, own, stored)


def _encode(workers: Workers, wanted: Sequence[tuple[Clip, Piece]]) -> None:
    """A bad image does not stop the other pieces, so that one run finds the bad episodes."""
    pieces = [piece for _, piece in wanted]
    unreadable: dict[str, str] = {}
    sizes = [len(piece.images.row_ids) for piece in pieces]
    # Closed before an error is shown, or that would stand on the progress bar's line.
    with closing(workers.map(encode_piece, pieces, "Encoding", sizes, " images")) as results:
        for (clip, piece), error in zip(wanted, results, strict=True):
            key, camera = clip.episode.source_episode_key, piece.encoding.camera.name
            if isinstance(error, ImageError):
                unreadable.setdefault(key, f"episode {key}, {error}")
            elif error:
                work = f"the camera {camera} of episode {key}"
                raise as_export_error(error, work, "Choose another codec or size.")
    if unreadable:
        raise ImageError(
            f"The export is not finished: {name_some(list(unreadable.values()), 3)}. Run "
            "`robomind verify --decode`, which says what to do, and then the same command."
        )
