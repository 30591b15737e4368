"""The work done for one file, in a worker. Nothing here imports Dagster, Ray or torch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robomind_assets.contract.images import ImageCheck, ImageDigest, Shape, Shapes, digest_images
from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.vectors import Array, Vectors, digest_vectors, finite_frames
from robomind_assets.errors import SourceError
from robomind_assets.lake.edits import Span
from robomind_assets.lake.soundness import broken_frames
from robomind_assets.lake.stillness import Freezes, still_arms
from robomind_assets.lake.storage.blobs import write_blob_file
from robomind_assets.lake.storage.uploads import Destination, NewFile
from robomind_assets.source.files import SourceFile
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


def inspect_file(robot: Robot, file: SourceFile) -> Inspection:
    """Validate a file and read all but its images."""
    with open_recording(robot, file) as recording:
        vectors = recording.vectors()
        arrays = {camera.column: recording.array_shape(camera) for camera in robot.cameras}
        return Inspection(
            frame_count=recording.frame_count,
            vectors_digest=digest_vectors(robot, vectors),
            still_arms=still_arms(robot, vectors),
            shapes={camera.column: recording.image_shape(camera) for camera in robot.cameras},
            array_shapes={column: shape for column, shape in arrays.items() if shape},
            instruction=recording.instruction(),
            embedding=recording.embedding(),
            flags=recording.flags(),
            extras=recording.extras(),
        )


def read_vectors(robot: Robot, file: SourceFile) -> Vectors:
    with open_recording(robot, file) as recording:
        return recording.vectors()


def digest_file_images(robot: Robot, file: SourceFile) -> str:
    with open_recording(robot, file) as recording:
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
    with destination.store.uploading() as upload, open_recording(robot, order.file) as recording:
        vectors = recording.vectors()
        if digest_vectors(robot, vectors) != order.vectors_digest:
            raise SourceError("it changed after discovery; run again")
        is_whole = np.ones(recording.frame_count, bool)
        for camera in robot.cameras:
            images = _checking(recording, camera, order.shapes.get(camera.column), is_whole)
            if camera in freezes:
                images = freezes[camera].passing(images)
            blobs.append(
                write_blob_file(upload, destination, camera.column, digest.passing(images))
            )
    broken = broken_frames(finite_frames(vectors), is_whole)
    frozen = tuple(filter(None, (seen.reason(camera.name) for camera, seen in freezes.items())))
    return Copied(vectors, broken, blobs, digest.hexdigest(), frozen)


def _checking(
    recording: Recording, camera: Camera, shape: Shape | None, is_whole: Array
) -> Iterator[bytes]:
    check = ImageCheck(camera.is_depth, shape)
    for frame, image in enumerate(recording.images(camera)):
        if not check(image):
            is_whole[frame] = False
        yield image
