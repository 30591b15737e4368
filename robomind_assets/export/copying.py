"""Copying one episode's blobs into another warehouse, in a worker."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake.images import EpisodeImages, ImageStore
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.uploads import Destination, NewFile


class CopyOrder(NamedTuple):
    images: EpisodeImages
    """Without the deleted frames, whose images stay behind."""
    is_invalid: Array
    """For every frame. An invalid one's image may be damaged, and then arrives empty."""


def copy_blobs(destination: Destination, columns: Sequence[str], order: CopyOrder) -> list[NewFile]:
    images = order.images
    store = ImageStore(images.store, images.files)
    row_ids = dict(zip(images.frame_indices.tolist(), images.row_ids.tolist(), strict=True))

    def values(column: str) -> Iterator[bytes | int]:
        for frame, is_invalid in enumerate(order.is_invalid):
            try:
                value = store.read_given(column, row_ids[frame]) if frame in row_ids else blobs.NULL
            except ImageError as error:
                if not is_invalid:
                    raise ImageError(f"frame {frame}, {column}: {error}") from error
                value = b""
            yield value if isinstance(value, bytes) else blobs.NULL

    with destination.store.uploading() as upload:
        return [blobs.write_blob_file(upload, destination, name, values(name)) for name in columns]
