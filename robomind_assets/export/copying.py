"""Copying one episode's blobs into another warehouse, in a worker."""

from collections.abc import Iterator, Sequence

from robomind_assets.errors import ImageError
from robomind_assets.lake.images import EpisodeImages, ImageStore
from robomind_assets.lake.storage import blobs
from robomind_assets.lake.storage.uploads import Destination, NewFile


def copy_blobs(
    destination: Destination, columns: Sequence[str], order: tuple[int, EpisodeImages]
) -> list[NewFile]:
    """`order` has the count of rows. One that the images lack was deleted, and stays out."""
    count, images = order
    store = ImageStore(images.store, images.files)
    row_ids = dict(zip(images.frame_indices.tolist(), images.row_ids.tolist(), strict=True))

    def values(column: str) -> Iterator[bytes | int]:
        for frame in range(count):
            try:
                value = store.read_given(column, row_ids[frame]) if frame in row_ids else blobs.NULL
            except ImageError as error:
                raise ImageError(f"frame {frame}, {column}: {error}") from error
            yield value if isinstance(value, bytes) else blobs.NULL

    with destination.store.uploading() as upload:
        return [blobs.write_blob_file(upload, destination, name, values(name)) for name in columns]
