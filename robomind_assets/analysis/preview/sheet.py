"""A task as a contact sheet: a row for each episode, on as many pages as that takes."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import pyarrow as pa
from PIL import Image

from robomind_assets.analysis.episode import Footage
from robomind_assets.analysis.preview import captions, style
from robomind_assets.analysis.preview.excerpt import positions_within
from robomind_assets.analysis.preview.layout import in_a_row, save, stacked
from robomind_assets.analysis.preview.lettering import line
from robomind_assets.analysis.preview.tiles import MOMENTS, THUMBNAIL, aspect, spread, thumbnails
from robomind_assets.analysis.views import failure_reason
from robomind_assets.contract.robot import Camera
from robomind_assets.contract.tables import ROW_ID
from robomind_assets.errors import SettingError, counted, name_some
from robomind_assets.lake.cameras import choose_cameras
from robomind_assets.lake.episodes import Episode, read_episodes
from robomind_assets.lake.view import View

ROWS_A_PAGE = 25
_FACTS = 390
_WIDTH = _FACTS + MOMENTS * (THUMBNAIL[0] + style.GAP)


def write_sheet(
    view: View, task: str, path: Path, frames: slice | None = None, camera: str | None = None
) -> Iterator[Path]:
    """Gives each page as it is written: `path`, or for several its name with their numbers."""
    episodes = _episodes_of(view, task)
    longest = max(episode.frame_count for episode in episodes)
    if frames and not range(longest)[frames]:
        raise SettingError(
            f"--frames chooses no frame of {task}, whose longest episode has the frames "
            f"0:{longest}. Give A:B with A among them and B above A."
        )
    cameras = choose_cameras(view.robot.rgb_cameras, None if camera is None else [camera])
    rows, count = _rows(view, episodes, cameras, frames), -(-len(episodes) // ROWS_A_PAGE)
    facts = counted(len(episodes), "episode"), view.tag or "unpublished"
    for number in range(1, count + 1):
        title = line(task, _WIDTH, 18, is_bold=True)
        where = line(style.listing(*facts, f"page {number} of {count}"), _WIDTH, colour=style.FAINT)
        parts = [stacked([title, where]), *islice(rows, ROWS_A_PAGE)]
        stem, _, ending = path.name.rpartition(".")
        name = f"{stem}-{number:0{len(str(count))}}.{ending}" if count > 1 else path.name
        save(stacked(parts, 2 * style.GAP, style.MARGIN), path.with_name(name))
        yield path.with_name(name)


def _episodes_of(view: View, task: str) -> list[Episode]:
    episodes = read_episodes(view.tables["episode"])
    if chosen := [episode for episode in episodes if (episode.task or "") == task]:
        return chosen
    known = sorted({episode.task for episode in episodes if episode.task})
    raise SettingError(
        f"{view.tag or 'The warehouse'} has no task {task!r}. It has {name_some(known) or 'none'}."
    )


def _rows(
    view: View, episodes: Sequence[Episode], cameras: Sequence[Camera], frames: slice | None
) -> Iterator[Image.Image]:
    """In the order of storage, so that the frame table is read once. Those with none come last."""
    waiting = {episode.episode_index: episode for episode in episodes}
    store = view.tables["frame"].images()
    for index, rows in view.frames_of(episodes, [ROW_ID, "frame_index", "quality_status"]):
        if episode := waiting.pop(index, None):
            footage = [Footage(camera, view.robot, store, episode, rows) for camera in cameras]
            yield _row(episode, rows, next(filter(aspect, footage), footage[0]), frames)
    for episode in waiting.values():
        yield in_a_row([_facts(episode), _instead("Its frames are deleted, or yet to come.")])


def _row(episode: Episode, rows: pa.Table, footage: Footage, frames: slice | None) -> Image.Image:
    numbers, statuses = rows["frame_index"].to_numpy(), rows["quality_status"].to_numpy()
    counts = {"flagged": int((statuses != 0).sum()), "deleted": episode.frame_count - len(rows)}
    notes = [f"{count:,} {word}" for word, count in counts.items() if count > 0]
    facts = _facts(episode, *notes, f"{captions.camera_name(footage.camera)} camera")
    positions = positions_within(numbers, frames)
    if not (moments := [positions[at] for at in spread(len(positions))]):
        return in_a_row([facts, _instead("It has none of these frames.")])
    above = captions.frame_numbers(numbers, statuses, moments)
    return in_a_row([facts, stacked([above, in_a_row(thumbnails(footage, moments))])])


def _facts(episode: Episode, *notes: str) -> Image.Image:
    outcome = style.outcome_text(episode.success, failure_reason(episode))
    quality = style.status_text(episode.quality_status, episode.value("quality_reason"))
    wrapped = textwrap.wrap(quality, 50, max_lines=4, placeholder="…")
    shade = style.shade(episode.quality_status)
    size = style.listing(counted(episode.frame_count, "frame"), *notes)
    return stacked(
        [
            line(episode.source_episode_key, _FACTS, 13, is_bold=True),
            line(style.listing(episode.split, outcome), _FACTS, 13),
            *(line(part, _FACTS, 13, shade=shade) for part in wrapped),
            line(size, _FACTS, 13, style.FAINT),
        ]
    )


def _instead(text: str) -> Image.Image:
    return line(text, _WIDTH - _FACTS - style.GAP, 13, style.FAINT)
