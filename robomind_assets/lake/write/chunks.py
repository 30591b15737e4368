"""How many episodes' frames go into one commit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from robomind_assets.lake.storage.uploads import NewFile

# A chunk is one Parquet file, so scans want it large. It is also what a crash makes us redo,
# and its numbers wait in the driver's memory.
CHUNK_FRAMES = 65_536
CHUNK_BYTES = 16 * 10**9
CHUNK_EPISODES = 1024

Item = TypeVar("Item")


def in_chunks(
    episodes: Iterable[tuple[Item, int, Sequence[NewFile]]],
) -> Iterator[tuple[list[Item], list[NewFile]]]:
    """Each episode comes with its count of frames and its blob files."""
    chunk: list[Item] = []
    blobs: list[NewFile] = []
    frames = size = 0
    for episode, frame_count, files in episodes:
        chunk.append(episode)
        blobs += files
        frames += frame_count
        size += sum(file.size for file in files)
        if frames >= CHUNK_FRAMES or size >= CHUNK_BYTES or len(chunk) >= CHUNK_EPISODES:
            yield chunk, blobs
            chunk, blobs, frames, size = [], [], 0, 0
    if chunk:
        yield chunk, blobs
