import json
import logging
import sys
from dataclasses import replace
from pathlib import Path

import av
import matplotlib
import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from robomind_assets.analysis import load_episode
from robomind_assets.analysis.preview import captions, film, fonts, sheet, style
from robomind_assets.analysis.preview.excerpt import Excerpt
from robomind_assets.analysis.preview.lettering import line
from robomind_assets.analysis.preview.picture import write_picture
from robomind_assets.analysis.preview.tiles import tile
from robomind_assets.analysis.preview.traces import draw_traces
from robomind_assets.errors import SettingError
from robomind_assets.lake.edits import Span
from robomind_assets.lake.episodes import Step
from robomind_assets.sample.tree import AGILEX
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    images_of,
    ingest,
    label,
    put_value,
    recording,
    robomind,
    stock_delete,
)

RED, YELLOW, GREY = (ImageColor.getrgb(style.shade(status)) for status in (2, 1, style.DELETED))
APPLE = (214, 32, 36)


def redness(frame):
    return 40 + 15 * frame


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """The front camera of `ramp` reddens with each frame. `blind` lacks it, and has a wide one."""
    tree, warehouse = (tmp_path_factory.mktemp(name) for name in ("input", "warehouse"))
    ramp, blind, _ = (recording(tree / TRAIN / key) for key in ("ramp", "blind", "gone"))
    for frame in range(len(images_of(ramp))):
        pixels = np.full((24, 32, 3), (redness(frame), 0, 0), np.uint8)
        put_value(ramp, FRONT.dataset, frame, simplejpeg.encode_jpeg(pixels, 95, "bgr"))
    put_value(ramp, FRONT.dataset, 1, b"no image")
    put_value(ramp, "puppet/joint_position_left", (8, 2), np.nan)
    wide = simplejpeg.encode_jpeg(np.full((18, 64, 3), (0, 200, 0), np.uint8), 95, "bgr")
    for frame in range(len(images_of(blind))):
        put_value(blind, FRONT.dataset, frame, b"")
        put_value(blind, AGILEX.rgb_cameras[1].dataset, frame, wide)
    ingest(tree, warehouse)
    label(warehouse, "ramp", "--status", "review", "--frames", "3:5", "--reason", "$x^$ 夹\x1b")
    stock_delete(warehouse, "frame", "episode_id = 'ramp' AND frame_index = 6")
    stock_delete(warehouse, "frame", "episode_id = 'gone'")
    return warehouse


@pytest.fixture(scope="module")
def ramp(odd):
    steps = [Step(0, 3, "re\nach"), Step(5, 99, r"$\oops$" * 400)]
    return replace(load_episode(odd, "ramp", unpublished=True), steps=steps)


def preview(warehouse, *arguments, fails=False):
    return robomind("preview", "--warehouse", warehouse, *arguments, fails=fails)


def pixels_of(path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"), int)


def frames_of(path):
    with av.open(path) as video:
        decoded = video.decode(video=0)
        return [frame.to_ndarray(format="rgb24", threads=1).astype(int) for frame in decoded]


def near(pixels, colour, within=12):
    return np.abs(np.asarray(pixels, int) - colour).max(axis=-1) <= within


def likeness(pixels, text):
    """Up to 1, for the place that looks most like this line of text."""
    ink, wanted = pixels.mean(axis=2) < 128, np.asarray(text).mean(axis=2) < 128
    rows, columns = np.nonzero(wanted)
    wanted = wanted[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    spectrum = np.fft.rfft2(ink) * np.fft.rfft2(2.0 * wanted - 1, ink.shape).conj()
    return np.fft.irfft2(spectrum, ink.shape).max() / wanted.sum()


def shows(pixels, text):
    return likeness(pixels, text) > 0.8


def test_a_video_shows_each_frame_at_its_time(ramp, tmp_path):
    film.write_film(ramp, path := tmp_path / "ramp.mp4")
    with av.open(path) as video:
        (stream,) = video.streams
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 30)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")

    frames = frames_of(path)
    assert len(frames) == ramp.frame_count
    for number, pixels in enumerate(frames):
        assert near(pixels[200, 100], {1: RED, 6: GREY}.get(number, (redness(number), 0, 0)), 6)

    status = [pixels[420:500] for pixels in frames]
    for number in (0, 6, 7):
        counter = line(f"frame {number}", 300, 28, is_bold=True)
        assert np.argmax([likeness(pixels, counter) for pixels in status]) == number
    reason = captions.label_line(Span(3, 5, 1, "$x^$ 夹\x1b"), 600, 16)
    assert [number for number, pixels in enumerate(status) if shows(pixels, reason)] == [3, 4]
    step = captions.step_line(1, ramp.steps[0], 600, 16)
    assert [number for number, pixels in enumerate(status) if shows(pixels, step)] == [0, 1, 2]


def test_the_cursor_crosses_the_zoomed_plots(odd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    preview(odd, "ramp", "--unpublished", "--frames", "2:6", "--output", "a:b/zoom.MP4")
    frames = frames_of(tmp_path / "a:b/zoom.MP4")
    assert near(
        [pixels[200, 100] for pixels in frames], [(redness(n), 0, 0) for n in range(2, 6)]
    ).all()
    plots = [pixels[-350:-100, :640] for pixels in frames]
    cursors = [np.flatnonzero(plot.mean(axis=(0, 2)) < 60) for plot in plots]
    assert [len(cursor) for cursor in cursors] == [2] * 4
    assert np.ptp(moves := np.diff([cursor[0] for cursor in cursors])) <= 2 < moves.min()
    is_on_yellow = [
        near(p[:, c[0] + 8], YELLOW).mean() > 0.5 for p, c in zip(plots, cursors, strict=True)
    ]
    assert is_on_yellow == [False, True, True, False]


def test_a_failed_video_leaves_the_old_file_alone(ramp, tmp_path, monkeypatch):
    def interrupted(footage, at, box):
        assert path.read_text() == "old"
        if at == 5:
            raise KeyboardInterrupt
        return tile(footage, at, box)

    (path := tmp_path / "ramp.mp4").write_text("old")
    monkeypatch.setattr(film, "tile", interrupted)
    with pytest.raises(KeyboardInterrupt):
        film.write_film(ramp, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_labels_cover_every_frame(ramp):
    assert Excerpt(ramp, slice(1, 9)).labels == [
        (1, 2, 2, None),
        (2, 3, 0, None),
        (3, 5, 1, "$x^$ 夹\x1b"),
        (5, 6, 0, None),
        (6, 7, style.DELETED, None),
        (7, 8, 0, None),
        (8, 9, 2, "NaN or Inf"),
    ]


@given(start=st.none() | st.integers(0, 16), stop=st.none() | st.integers(0, 16))
def test_an_excerpt_has_the_frames_of_its_range(ramp, start, stop):
    if not (wanted := list(range(ramp.frame_count))[start:stop]):
        with pytest.raises(SettingError, match=f"has the frames 0:{ramp.frame_count}"):
            Excerpt(ramp, slice(start, stop))
        return
    excerpt = Excerpt(ramp, slice(start, stop))
    assert [frame for span in excerpt.labels for frame in range(*span[:2])] == wanted
    assert excerpt.per_frame(ramp.frame_indices, 6).tolist() == wanted
    assert ramp.frame_indices[excerpt.positions].tolist() == [n for n in wanted if n != 6]


def test_plots_shade_the_flagged_frames_whatever_the_users_style(ramp):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        image, columns = draw_traces(Excerpt(ramp, slice(1, 9)), 1200, 60)
    white = (255, 255, 255)
    for left, top, right, bottom in columns:
        places = np.linspace(left, right, 8, endpoint=False).astype(int) + 10
        shades = np.median(np.asarray(image)[top:bottom, places], axis=0)
        assert near(shades, [RED, white, YELLOW, YELLOW, white, GREY, white, RED]).all()


def test_one_flagged_frame_among_50_000_is_seen(ramp):
    count, quality = 50_000, np.zeros(50_000, np.int32)
    values, quality[12_345] = np.sin(np.arange(count) / 999)[:, None] * np.ones(14), 2
    values[7], values[9] = np.inf, 3e38
    vectors = dict.fromkeys(ramp.vectors, values)
    arrays = {"actions": values, "observations": {"state": values}, "vectors": vectors}
    long = replace(ramp, frame_indices=np.arange(count), frame_quality=quality, **arrays)
    image, ((left, top, right, bottom), _) = draw_traces(Excerpt(long), 1200, 60)
    shaded = np.flatnonzero(near(image, RED, 30)[top:bottom, left:right].mean(axis=0) > 0.5)
    np.testing.assert_allclose(shaded.mean(), (right - left) * 12_345 / count, atol=1.5)


@pytest.mark.parametrize(("actions", "states", "cameras"), [(7, 8, 1), (26, 14, 4)])
def test_another_robot(odd, tmp_path, actions, states, cameras):
    blind = load_episode(odd, "blind")
    names = tuple(f"a_long_name_of_joint_{number}" for number in range(26))
    views = [blind.images[name] for name in ("wrist_left", "front", "wrist_right", "wrist_right")]
    other = replace(
        blind,
        robot=replace(AGILEX, action_names=names[:actions], state_names=names[:states], fps=10),
        actions=np.ones((blind.frame_count, actions)),
        observations={"state": np.zeros((blind.frame_count, states))},
        images=dict(enumerate(views[:cameras])),
        depths={},
    )
    film.write_film(other, tmp_path / "other.mp4", slice(0, 1))
    write_picture(other, tmp_path / "other.png", slice(0, 1))
    with av.open(tmp_path / "other.mp4") as video:
        assert video.duration == av.time_base / 10
    picture = pixels_of(tmp_path / "other.png")
    for pixels in (*frames_of(tmp_path / "other.mp4"), picture):
        rows, columns = np.nonzero(near(pixels, (0, 200, 0)))
        assert np.ptp(columns) / np.ptp(rows) == pytest.approx(64 / 18, rel=0.05)
        assert (near(pixels, GREY, 3).sum() > 10_000) == (cameras > 1)
    # A line through one frame would be nothing.
    assert near(picture, ImageColor.getrgb(style.ACTION)).sum() > 8 * actions + 60


def test_a_sheet_has_a_row_for_each_episode(odd, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "ROWS_A_PAGE", 2)
    options = "--task", "task", "--output", tmp_path / "t.png", "--json"
    result = json.loads(preview(odd, *options, "--unpublished", "--frames", "2:4").stdout)
    assert result == {"pages": [str(tmp_path / f"t-{n}.png") for n in (1, 2)], "tag": None}
    first, second = map(pixels_of, result["pages"])
    keys = [line(key, 100, 13, is_bold=True) for key in ("blind", "ramp", "gone")]
    assert [shows(first[:, :200], key) for key in keys] == [True, True, False]
    assert shows(second, keys[2])
    assert [n for n in range(9) if near(first, (redness(n), 0, 0), 5).sum() > 9000] == [2, 3]
    assert near(first, (0, 200, 0)).sum() > 9000  # `blind` falls back on its next camera.


def test_a_sheet_of_a_version_is_in_true_colour(odd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = preview(odd, "--task", "task", "--tag", V1, "--camera", "wrist_left")
    assert result.stdout == "task.jpg\n"
    pixels = pixels_of("task.jpg")
    assert near(pixels, APPLE, 40).sum() > 500 > 10 * near(pixels, APPLE[::-1], 30).sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either an episode's key or --task"),
        (("ramp", "--task", "task"), "either an episode's key or --task"),
        (("ramp", "--camera", "front"), "--camera goes with --task"),
        (("ramp", "--output", "x.gif"), "with .png, .jpg or .mp4"),
        (("ramp", "--frames", "soon"), "Write it as A:B"),
        (("ramp", "--frames", "99:"), "chooses no frame of ramp"),
        (("ramp", "--output", "x.mp4"), "pip install '.[video]'"),
        (("--task", "task", "--output", "x.mp4"), "with .png or .jpg"),
        (("--task", "task", "--frames", "5:5"), "chooses no frame of task"),
        (("--task", "task", "--camera", "top"), "Choose from front, "),
        (("--task", "tusk"), "has no task 'tusk'. It has task."),
    ],
)
def test_mistakes(odd, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "av", None)
    assert message in preview(odd, *arguments, fails=True).stderr
    assert not list(tmp_path.iterdir())


@given(st.text(st.characters(), max_size=40), st.sampled_from([1, 100_000]))
def test_any_text_fits_its_line(text, times):
    assert line(text * times, 200).size == (200, 21)


def test_long_text_ends_in_an_ellipsis():
    assert line("W" * 999, 100) == line("WWWWW…", 100) != line("WWWWW", 100)


def test_a_character_comes_from_any_font_that_has_it(monkeypatch, caplog):
    stix = str(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf"))
    monkeypatch.setattr(fonts, "_installed", lambda: [__file__, stix])
    for cached in (fonts._file_with, fonts._warn_once):
        cached.cache_clear()
    with caplog.at_level(logging.WARNING):
        assert fonts.font_for("\N{HIRAGANA LETTER NO}", 14, False).path == stix
        assert not caplog.records
        line("夹取失败", 200)
    assert len(caplog.records) == 1


def test_a_lerobot_folder_is_no_warehouse(tmp_path):
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/info.json").write_text("{}")
    said = robomind("preview", "--warehouse", tmp_path, "0", fails=True).stderr
    assert "only a warehouse can be previewed" in said
