"""Pictures of an episode, and of a version."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.contract.tables import ROW_ID, Quality, quality_name
from robomind_assets.contract.vectors import Array, side_by_side
from robomind_assets.errors import ImageError, WarehouseError
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.frames import frames_by_episode
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.pixels import decode_depth_into, decode_rgb_into
from robomind_assets.lake.version import Version

_TILE = (160, 120)
_MOMENTS = 8
_GAP = 4
_MARGIN = 120
_TRACE_HEIGHT = 40
_INK, _PAPER, _RULE = (30, 34, 40), (255, 255, 255), (222, 225, 230)
_MASTER, _PUPPET = (31, 106, 196), (230, 126, 34)
_FLAGS = {Quality.REVIEW: (255, 224, 130), Quality.INVALID: (255, 170, 170)}
_NEAR, _MIDWAY, _FAR = (253, 231, 37), (33, 145, 140), (68, 1, 84)


def _tile(
    robot: Robot, store: ImageStore, episode: Episode, camera: Camera, row_id: int
) -> Image.Image:
    pixels, depth = np.empty((*_TILE[::-1], 3), np.uint8), np.empty(_TILE[::-1])
    try:
        data, shape = store.read(camera.column, row_id), episode.bare_shape(camera.column)
        if not camera.is_depth:
            decode_rgb_into(robot, pixels, data, shape)
            return Image.fromarray(pixels)
        decode_depth_into(depth, data, shape)
    except ImageError:
        broken = Image.new("RGB", _TILE, _FLAGS[Quality.INVALID])
        ImageDraw.Draw(broken).text((_TILE[0] / 2, _TILE[1] / 2), "broken", _INK, anchor="mm")
        return broken
    grey = np.interp(depth, (depth.min(), max(depth.max(), depth.min() + 1)), (0, 255))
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
    middles = [
        (by_index[index], rows[ROW_ID][len(rows) // 2].as_py())
        for index, rows in frames_by_episode(frames, counts, [ROW_ID])
    ]
    store = frames.images()
    tiles = [
        [_tile(robot, store, e, camera, row) for e, row in middles] for camera in robot.rgb_cameras
    ]
    return _grid(tiles, len(middles))


def preview_episode(version: Version, key: str) -> Image.Image:
    """The cameras over time, above each joint's master and puppet traces."""
    robot, episode, frames = version.robot, version.episode(key), version.tables["frame"]
    lines = -(-robot.action_width // 2)
    columns = [ROW_ID, "quality_status", *robot.action_columns, *robot.state_columns]
    found = dict(frames_by_episode(frames, {episode.episode_index: episode.frame_count}, columns))
    if not found:
        raise WarehouseError(
            f"Every frame of {key} is deleted in {version.tag}. Try an earlier --tag."
        )
    rows = found[episode.episode_index]
    numbers, quality = rows["frame_index"].to_numpy(), rows["quality_status"].to_numpy()

    store, moments = frames.images(), _spread(len(rows), _MOMENTS)
    row_ids = rows[ROW_ID].to_numpy()[moments].tolist()
    sheet = _grid(
        [[_tile(robot, store, episode, c, row) for row in row_ids] for c in robot.cameras], _MOMENTS
    )
    top, font = 72, ImageFont.load_default(13)
    traces_top = top + sheet.height + 44
    height = traces_top + lines * _TRACE_HEIGHT + 28
    picture = Image.new("RGB", (_MARGIN + sheet.width + 16, height), _PAPER)
    picture.paste(sheet, (_MARGIN, top))
    pen = ImageDraw.Draw(picture)
    pen.font = font

    outcome = {True: "success", False: "failure", None: "outcome unknown"}[episode.success]
    facts = [episode.task, episode.split, outcome, f"{episode.frame_count} frames"]
    facts += [quality_name(episode.quality_status), episode.metadata.get("quality_reason")]
    pen.text((_MARGIN, 8), " ".join(key.split()), _INK, ImageFont.load_default(18))
    pen.text((_MARGIN, 32), " ".join(", ".join(filter(None, [*facts, version.tag])).split()), _INK)
    for x, at in enumerate(moments):
        flag = f" ({quality_name(quality[at])})" if quality[at] else ""
        pen.text((_MARGIN + x * (_TILE[0] + _GAP), top - 17), f"frame {numbers[at]}{flag}", _INK)
    for y, camera in enumerate(robot.cameras):
        name = camera.name.replace("_", " ") + ("\ndepth" if camera.is_depth else "")
        pen.text((12, top + y * (_TILE[1] + _GAP) + 48), name, _INK)
    legend = {"master": _MASTER, "puppet": _PUPPET} | {q.name.lower(): c for q, c in _FLAGS.items()}
    for x, (name, colour) in enumerate(legend.items()):
        left, y = _MARGIN + 90 * x, traces_top - 26
        pen.rectangle((left, y + 3, left + 14, y + 13), colour)
        pen.text((left + 20, y), name, _INK)

    master, puppet = (side_by_side(rows, c) for c in (robot.action_columns, robot.state_columns))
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
