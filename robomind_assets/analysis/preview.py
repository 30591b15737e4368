"""Pictures of an episode, and of a version."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from robomind_assets.analysis.episode import Footage, LoadedEpisode
from robomind_assets.contract.paths import OUTCOME_NAMES
from robomind_assets.contract.tables import ROW_ID, Quality, quality_name
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import ImageError
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.version import Version

_TILE = (160, 120)
_MOMENTS = 8
_GAP = 4
_MARGIN = 120
_TRACE_HEIGHT = 40
_STEP_HEIGHT = 18
_INK, _PAPER, _RULE = (30, 34, 40), (255, 255, 255), (222, 225, 230)
_MASTER, _PUPPET = (31, 106, 196), (230, 126, 34)
_FLAGS = {Quality.REVIEW: (255, 224, 130), Quality.INVALID: (255, 170, 170)}
_NEAR, _MIDWAY, _FAR = (253, 231, 37), (33, 145, 140), (68, 1, 84)


def _tile(footage: Footage, at: int) -> Image.Image:
    try:
        pixels = footage.read(at, (_TILE[1], _TILE[0]))
    except ImageError:
        broken = Image.new("RGB", _TILE, _FLAGS[Quality.INVALID])
        ImageDraw.Draw(broken).text((_TILE[0] / 2, _TILE[1] / 2), "broken", _INK, anchor="mm")
        return broken
    if not footage.camera.is_depth:
        return Image.fromarray(pixels)
    grey = np.interp(pixels, (pixels.min(), max(pixels.max(), pixels.min() + 1)), (0, 255))
    return ImageOps.colorize(Image.fromarray(grey.astype(np.uint8)), _NEAR, _FAR, _MIDWAY)


def _grid(rows: Sequence[Iterable[Image.Image]], width: int) -> Image.Image:
    step_x, step_y = (side + _GAP for side in _TILE)
    sheet = Image.new("RGB", (max(1, width * step_x - _GAP), len(rows) * step_y - _GAP), _PAPER)
    for y, tiles in enumerate(rows):
        for x, tile in enumerate(tiles):
            sheet.paste(tile, (x * step_x, y * step_y))
    return sheet


def _spread(count: int, wanted: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, min(count, wanted)).round().astype(int)).tolist()


def contact_sheet(version: Version, episodes: int = 5) -> Image.Image:
    """The colour cameras, halfway through a few episodes."""
    chosen = [version.episodes[at] for at in _spread(len(version.episodes), episodes)]
    by_index = {episode.episode_index: episode for episode in chosen}
    robot, frames = version.robot, version.tables["frame"]
    counts = {index: episode.frame_count for index, episode in by_index.items()}
    found, store = list(frames_by_episode(frames, counts, [ROW_ID])), frames.images()
    tiles = [
        [_tile(Footage(c, robot, store, by_index[i], rows), len(rows) // 2) for i, rows in found]
        for c in robot.rgb_cameras
    ]
    return _grid(tiles, len(found))


def preview_episode(episode: LoadedEpisode) -> Image.Image:
    """The cameras over time, above the steps and each joint's master and puppet traces."""
    robot, numbers, quality = episode.robot, episode.frame_indices, episode.frame_quality
    assert quality is not None
    lines, moments = -(-robot.action_width // 2), _spread(len(numbers), _MOMENTS)
    cameras = [*episode.images.values(), *episode.depths.values()]
    sheet = _grid([[_tile(footage, at) for at in moments] for footage in cameras], _MOMENTS)
    top, font = 72, ImageFont.load_default(13)
    traces_top = top + sheet.height + 44 + len(episode.steps) * _STEP_HEIGHT
    height = traces_top + lines * _TRACE_HEIGHT + 28
    picture = Image.new("RGB", (_MARGIN + sheet.width + 16, height), _PAPER)
    picture.paste(sheet, (_MARGIN, top))
    pen = ImageDraw.Draw(picture)
    pen.font = font

    outcome = f"{'outcome ' * (episode.success is None)}{OUTCOME_NAMES[episode.success]}"
    facts = [episode.task, episode.split, outcome, episode.failure_reason]
    facts += [f"{episode.frame_count} frames", quality_name(episode.quality_status)]
    facts += [episode.quality_reason, episode.tag or "unpublished"]
    pen.text((_MARGIN, 8), _one_line(episode.key), _INK, ImageFont.load_default(18))
    pen.text((_MARGIN, 32), ", ".join(map(_one_line, filter(None, facts))), _INK)
    _draw_steps(pen, episode, top + sheet.height + 2 * _GAP, sheet.width)
    for x, at in enumerate(moments):
        flag = f" ({quality_name(quality[at])})" if quality[at] else ""
        pen.text((_MARGIN + x * (_TILE[0] + _GAP), top - 17), f"frame {numbers[at]}{flag}", _INK)
    for y, camera in enumerate(footage.camera for footage in cameras):
        name = camera.name.replace("_", " ") + ("\ndepth" if camera.is_depth else "")
        pen.text((12, top + y * (_TILE[1] + _GAP) + 48), name, _INK)
    legend = {"master": _MASTER, "puppet": _PUPPET} | {q.name.lower(): c for q, c in _FLAGS.items()}
    for x, (name, colour) in enumerate(legend.items()):
        left, y = _MARGIN + 90 * x, traces_top - 26
        pen.rectangle((left, y + 3, left + 14, y + 13), colour)
        pen.text((left + 20, y), name, _INK)

    master, puppet = episode.actions, episode.observations["state"]
    panel_width = (sheet.width - _MARGIN) // 2
    for joint, name in enumerate(robot.action_names):
        side, line = divmod(joint, lines)
        left, y = _MARGIN + side * (panel_width + _MARGIN), traces_top + line * _TRACE_HEIGHT
        per_frame = panel_width / episode.frame_count
        xs = left + numbers * per_frame
        pen.text((left - 8, y + _TRACE_HEIGHT / 2), name.replace("_", " "), _INK, anchor="rm")
        for x, code in zip(xs[quality != 0], quality[quality != 0], strict=True):
            colour = _FLAGS.get(code, _FLAGS[Quality.INVALID])
            pen.rectangle((x, y, x + max(1, per_frame), y + _TRACE_HEIGHT), colour)
        pen.rectangle((left, y, left + panel_width, y + _TRACE_HEIGHT), outline=_RULE)
        _draw_traces(pen, xs, y, np.stack([master[:, joint], puppet[:, joint]]))
        if line == lines - 1:
            pen.text((left, y + _TRACE_HEIGHT + 4), "frame 0", _INK)
            end = (left + panel_width, y + _TRACE_HEIGHT + 4)
            pen.text(end, str(episode.frame_count - 1), _INK, anchor="ra")
    return picture


def _one_line(text: object) -> str:
    return " ".join(str(text).split())


def _draw_steps(pen: ImageDraw.ImageDraw, episode: LoadedEpisode, top: int, width: int) -> None:
    """A line for each: its frames, and its text over a bar that runs beneath those pictures."""
    for line, (start, stop, text) in enumerate(episode.steps):
        y, text = top + line * _STEP_HEIGHT, _one_line(text)
        left, right = sorted(
            _MARGIN + width * min(1, at / episode.frame_count) for at in (start, stop)
        )
        pen.rectangle((left, y, right, y + _STEP_HEIGHT - 2), _RULE)
        pen.text((12, y), f"{start} to {stop - 1}", _INK)
        fitting = max(_MARGIN, _MARGIN + width - pen.textlength(text))
        pen.text((min(left + _GAP, fitting), y), text, _INK)


def _draw_traces(pen: ImageDraw.ImageDraw, xs: Array, top: int, traces: Array) -> None:
    finite = np.isfinite(traces)
    if not finite.any():
        return
    low, high = traces[finite].min(), traces[finite].max()
    # With a floor on the scale, the noise of an idle joint is drawn flat.
    scale = (_TRACE_HEIGHT - 8) / max(high - low, 0.05)
    for values, shown, colour in zip(traces, finite, (_MASTER, _PUPPET), strict=True):
        ys = top + _TRACE_HEIGHT / 2 - (values[shown] - (low + high) / 2) * scale
        pen.line(np.column_stack([xs[shown], ys]).ravel().tolist(), colour, 2)
