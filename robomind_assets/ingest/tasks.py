"""The work done for one file, in a worker. Nothing here imports Dagster, Ray or torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from robomind_assets.contract.images import ImageCheck, ImageDigest, Shape, digest_images
from robomind_assets.contract.robot import ROBOT, Camera
from robomind_assets.contract.vectors import (
    Array,
    Vectors,
    differing_rows,
    digest_vectors,
    finite_frames,
)
from robomind_assets.errors import SourceError
from robomind_assets.lake.images import EpisodeImages
from robomind_assets.lake.storage.blobs import StagedBlob, write_blob_file
from robomind_assets.lake.write.ledger import EpisodeRecord, Shapes
from robomind_assets.source.discovery import SourceFile
from robomind_assets.source.recording import Recording, open_recording

# The threshold of RoboMIND's own checker.
_STUCK_RANGE = 1e-3


@dataclass(frozen=True)
class Inspection:
    frame_count: int
    vectors_digest: str
    is_stuck: bool
    shapes: Shapes
    array_shapes: dict[str, Shape]
    instruction: str | None
    embedding: Array | None
    flags: dict[str, bool | None]
    extras: list[str]


def inspect_file(file: SourceFile) -> Inspection:
    """Validate a file and read all but its images."""
    with open_recording(file.path, file.stamp) as recording:
        vectors = recording.vectors()
        arrays = {camera.column: recording.array_shape(camera) for camera in ROBOT.cameras}
        return Inspection(
            frame_count=recording.frame_count,
            vectors_digest=digest_vectors(vectors),
            is_stuck=_is_stuck(vectors),
            shapes={camera.column: recording.image_shape(camera) for camera in ROBOT.cameras},
            array_shapes={column: shape for column, shape in arrays.items() if shape},
            instruction=recording.instruction(),
            embedding=recording.embedding(),
            flags=recording.flags(),
            extras=recording.extras(),
        )


def _is_stuck(vectors: Vectors) -> bool:
    for columns in (ROBOT.state_columns, ROBOT.action_columns):
        joints = np.hstack([vectors[column] for column in columns])
        joints = joints[finite_frames({"joints": joints})]
        if len(joints) and np.ptp(joints, axis=0).max() < _STUCK_RANGE:
            return True
    return False


def digest_file_images(file: SourceFile) -> str:
    with open_recording(file.path, file.stamp) as recording:
        return digest_images(chain.from_iterable(map(recording.images, ROBOT.cameras)))


@dataclass(frozen=True)
class CopyOrder:
    record: EpisodeRecord
    shapes: Shapes
    staging: str


@dataclass(frozen=True)
class Copied:
    vectors: Vectors
    is_sound: Array
    blobs: list[StagedBlob]
    images_digest: str


def copy_frames(order: CopyOrder) -> Copied:
    """Write an episode's blob files, checking each image on its way through."""
    record, digest = order.record, ImageDigest()
    with open_recording(record.path, record.stamp) as recording:
        vectors = recording.vectors()
        if digest_vectors(vectors) != record.vectors_digest:
            raise SourceError("it changed after discovery; run again")
        is_sound = finite_frames(vectors)
        blobs = []
        for camera in ROBOT.cameras:
            images = _checking(recording, camera, order.shapes.get(camera.column), is_sound)
            blobs.append(write_blob_file(order.staging, camera.column, digest.passing(images)))
    return Copied(vectors, is_sound, blobs, digest.hexdigest())


def _checking(
    recording: Recording, camera: Camera, shape: Shape | None, is_sound: Array
) -> Iterator[bytes]:
    is_whole = ImageCheck(camera.is_depth, shape)
    for frame, image in enumerate(recording.images(camera)):
        if not is_whole(image):
            is_sound[frame] = False
        yield image


def read_whole(file: SourceFile) -> tuple[Inspection, str]:
    return inspect_file(file), digest_file_images(file)


def first_difference(stored: tuple[SourceFile, Vectors, EpisodeImages]) -> str:
    """Where a file and the episode that should equal it first differ."""
    file, vectors, images = stored
    with open_recording(file.path, file.stamp) as recording:
        if recording.frame_count != len(images.row_ids):
            return f"it has {recording.frame_count} frames and the episode {len(images.row_ids)}"
        for column, values in recording.vectors().items():
            if (differs := differing_rows(values, vectors[column])).any():
                return f"frame {differs.argmax()}, {column}"
        originals = chain.from_iterable(map(recording.images, ROBOT.cameras))
        for (column, frame, image), original in zip(images.checked(), originals, strict=True):
            if image != original:
                return f"frame {frame}, {column}"
    return "in the bits of a NaN or a zero"
