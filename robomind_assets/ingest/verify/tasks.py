"""The checks of one episode or file, in a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robomind_assets.contract.images import ImageDigest, ImageFormat
from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import Array, Vectors, differing_rows
from robomind_assets.errors import ImageError, name_some
from robomind_assets.ingest.tasks import (
    Inspection,
    Sorted,
    digest_file_images,
    inspect_file,
    sort_file,
)
from robomind_assets.lake import pixels
from robomind_assets.lake.edits import spans_where
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.source.files import SourceFile
from robomind_assets.source.kinds import kind_of
from robomind_assets.source.recognition import EITHER, kin_of
from robomind_assets.source.recording import open_recording


@dataclass(frozen=True)
class ImageOrder:
    images: EpisodeImages
    is_decoded: Array
    """For each frame."""
    formats: Mapping[Camera, ImageFormat]
    """Of the cameras that the episode has."""


def check_images(order: ImageOrder) -> tuple[str | None, list[str]]:
    """The images' digest if all can be read, and what is wrong with each camera."""
    digest, damage, problems = ImageDigest(), [], []
    numbers = order.images.frame_indices
    for camera in order.images.robot.cameras:
        is_bad = np.zeros(numbers.max() + 1, bool)
        try:
            for at, image in enumerate(digest.passing(order.images.of_camera(camera))):
                if order.is_decoded[at] and camera in order.formats:
                    is_bad[numbers[at]] = not _decodes(image, camera, order.formats[camera])
        except ImageError as error:
            damage.append(f"{error}; repair it with `ingest --replace`")
        if spans := [f"{span.start}:{span.stop}" for span in spans_where(is_bad, Quality.INVALID)]:
            problems.append(
                f"frames {name_some(spans, 20)}, {camera.column}: they cannot be decoded, though "
                "they are as they were written; label them invalid, or download the file again"
            )
    return None if damage else digest.hexdigest(), damage + problems


def _decodes(image: bytes, camera: Camera, stored: ImageFormat) -> bool:
    try:
        # Every byte is decoded whatever the size, and libjpeg is quickest at its smallest.
        if camera.is_depth:
            pixels.decode_depth_into(np.empty((1, 1)), image, stored)
        else:
            pixels.decode_rgb_into(np.empty((1, 1, 3), np.uint8), image, stored)
    except ImageError:
        return False
    return True


class Whole(NamedTuple):
    sorted: Sorted
    contents: dict[str, tuple[Inspection, str]]
    """For each robot that could hold it, with the digest of its images."""


def read_whole(robots: Sequence[Robot], file: SourceFile) -> Whole | str | None:
    """All that it holds, if it is HDF5. Otherwise its kind."""
    if (kind := kind_of(file)) != "hdf5":
        return kind
    found, contents = sort_file(robots, file), {}
    digests: dict[tuple[str, ...], str] = {}
    for robot in robots:
        inspection = found.results.get(robot.name)
        # A file that was moved out of the folder that told its robot is held all the same.
        if not inspection and EITHER in found.kind and kin_of(robot) in found.kind.split(EITHER):
            inspection = inspect_file(robot, file)
        if isinstance(inspection, Inspection):
            if (datasets := tuple(camera.dataset for camera in robot.cameras)) not in digests:
                digests[datasets] = digest_file_images(robot, file)
            contents[robot.name] = inspection, digests[datasets]
    return Whole(found, contents)


def first_difference(stored: tuple[SourceFile, Vectors, EpisodeImages]) -> str:
    """Where a file and the episode that should equal it first differ."""
    file, vectors, images = stored
    with open_recording(images.robot, file) as recording:
        if recording.frame_count != len(images.row_ids):
            return f"it has {recording.frame_count} frames and the episode {len(images.row_ids)}"
        for column, values in recording.vectors().items():
            if (differs := differing_rows(values, vectors[column])).any():
                return f"frame {differs.argmax()}, {column}"
        for camera in images.robot.cameras:
            pairs = zip(images.of_camera(camera), recording.images(camera), strict=True)
            for frame, (image, original) in enumerate(pairs):
                if image != original:
                    return f"frame {frame}, {camera.column}"
    return "in the bits of a NaN or a zero"
