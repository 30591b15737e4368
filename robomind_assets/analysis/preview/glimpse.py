"""A few frames of a version, for its card. Every run makes one, so it imports no matplotlib."""

from PIL import Image

from robomind_assets.analysis.episode import Footage
from robomind_assets.analysis.preview.layout import in_a_row, stacked
from robomind_assets.analysis.preview.style import GAP, PAPER
from robomind_assets.analysis.preview.tiles import THUMBNAIL, spread, tile
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.version import Version


def glimpse(version: Version, episodes: int = 5) -> Image.Image:
    """The colour cameras, halfway through a few episodes."""
    chosen = [version.episodes[at] for at in spread(len(version.episodes), episodes)]
    by_index = {episode.episode_index: episode for episode in chosen}
    robot, frames = version.robot, version.tables["frame"]
    counts = {index: episode.frame_count for index, episode in by_index.items()}
    found, store = list(frames_by_episode(frames, counts, [ROW_ID])), frames.images()
    if not found:
        return Image.new("RGB", (1, 1), PAPER)
    footage = [
        [Footage(camera, robot, store, by_index[index], rows) for index, rows in found]
        for camera in robot.rgb_cameras
        if any(episode.has(camera) for episode in chosen)
    ]
    return stacked(
        [in_a_row([tile(f, len(f) // 2, THUMBNAIL) for f in row]) for row in footage], GAP
    )
