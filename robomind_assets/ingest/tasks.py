"""The work done for one file, in a worker. Nothing here imports Dagster, Ray or torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robomind_assets.contract.images import ImageCheck, ImageDigest, Shape, Shapes, digest_images
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.vectors import Array, Vectors, digest_vectors, sound_frames
from robomind_assets.errors import RobomindError, SourceError
from robomind_assets.lake.edits import Span
from robomind_assets.lake.soundness import broken_frames
from robomind_assets.lake.stillness import Freezes, still_arms
from robomind_assets.lake.storage.blobs import write_blob_file
from robomind_assets.lake.storage.uploads import Destination, NewFile
from robomind_assets.source.files import SourceFile
from robomind_assets.source.layout import Contents
from robomind_assets.source.opening import open_file, reading
from robomind_assets.source.recognition import recognize
from robomind_assets.source.recording import Recording, open_recording


@dataclass(frozen=True)
class Inspection:
    frame_count: int
    vectors_digest: str
    still_arms: tuple[str, ...]
    shapes: Shapes
    array_shapes: dict[str, Shape]
    instruction: str | None
    embedding: Array | None
    flags: dict[str, bool | None]
    extras: list[str]
    lacks: tuple[str, ...]
    color_orders: dict[str, str]


class Sorted(NamedTuple):
    kind: str
    results: dict[str, Inspection | RobomindError]
    """By name, for each robot whose file it is."""
    objections: dict[str, RobomindError]
    """Why it is not the others'."""


def sort_file(robots: Sequence[Robot], file: SourceFile) -> Sorted:
    """Tell whose a file is, and inspect it for them."""
    with open_file(file) as (contents, descriptor):
        with reading():
            kind, takers = recognize(contents, file, robots)
            others = (robot for robot in robots if robot.name not in takers)
            found = Sorted(kind, {}, {r.name: _objection(contents, r, kind) for r in others})
        for robot in (robot for robot in robots if robot.name in takers):
            try:
                found.results[robot.name] = _inspect(Recording(robot, contents, descriptor))
            except SourceError as error:
                found.results[robot.name] = error
    return found


def _objection(contents: Contents, robot: Robot, kind: str) -> SourceError:
    return contents.objection(robot, False) or SourceError(f"it is a recording of {kind}")


def inspect_file(robot: Robot, file: SourceFile) -> Inspection:
    with open_recording(robot, file) as recording:
        return _inspect(recording)


def _inspect(recording: Recording) -> Inspection:
    """Read all but the images."""
    robot, cameras, vectors = recording.robot, recording.cameras, recording.vectors()
    arrays = {camera.column: recording.array_shape(camera) for camera in cameras}
    return Inspection(
        frame_count=recording.frame_count,
        vectors_digest=digest_vectors(robot, vectors),
        still_arms=still_arms(robot, vectors),
        shapes={camera.column: recording.image_shape(camera) for camera in cameras},
        array_shapes={column: shape for column, shape in arrays.items() if shape},
        instruction=recording.instruction(),
        embedding=recording.embedding(),
        flags=recording.flags(),
        extras=recording.extras(),
        lacks=tuple(camera.column for camera in robot.cameras if camera not in cameras),
        color_orders=recording.color_orders(),
    )


def read_vectors(robot: Robot, file: SourceFile) -> Vectors:
    with open_recording(robot, file) as recording:
        return recording.vectors()


def digest_file_images(robot: Robot, file: SourceFile) -> str:
    with open_recording(robot, file, reads_all=True) as recording:
        return digest_images(recording.every_image())


@dataclass(frozen=True)
class CopyOrder:
    file: SourceFile
    vectors_digest: str
    shapes: Shapes


@dataclass(frozen=True)
class Copied:
    vectors: Vectors
    broken: list[Span]
    blobs: list[NewFile]
    images_digest: str
    frozen_cameras: tuple[str, ...]


def copy_frames(robot: Robot, destination: Destination, order: CopyOrder) -> Copied:
    """Write an episode's blob files, checking each image on its way through."""
    digest, blobs = ImageDigest(), []
    freezes = {camera: Freezes(robot.fps) for camera in robot.rgb_cameras}
    with (
        destination.store.uploading() as upload,
        open_recording(robot, order.file, reads_all=True) as recording,
    ):
        vectors = recording.vectors()
        if digest_vectors(robot, vectors) != order.vectors_digest:
            raise SourceError("it changed after discovery; run again")
        is_whole = np.ones(recording.frame_count, bool)
        for camera in robot.cameras:
            check = ImageCheck(camera.is_depth, order.shapes.get(camera.column))
            images = recording.images(camera)
            if camera in recording.cameras:
                images = check.passing(images)
            if camera in freezes:
                images = freezes[camera].passing(images)
            blobs.append(
                write_blob_file(upload, destination, camera.column, digest.passing(images))
            )
            is_whole[check.broken] = False
    broken = broken_frames(sound_frames(robot, vectors), is_whole)
    frozen = tuple(filter(None, (seen.reason(camera.name) for camera, seen in freezes.items())))
    return Copied(vectors, broken, blobs, digest.hexdigest(), frozen)
