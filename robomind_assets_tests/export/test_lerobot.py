"""What a LeRobot export holds. `test_stock_lerobot.py` has LeRobot's own verdict."""

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets import export_version
from robomind_assets.analysis import scan_episodes
from robomind_assets.export.lerobot import statistics
from robomind_assets.export.lerobot.clips import unbroken_stretches
from robomind_assets.export.lerobot.plan import packed
from robomind_assets.training import ActDataset
from robomind_assets_tests.export.datasets import (
    KEYS,
    export,
    images_in,
    mark,
    mark_in,
    origins,
    pixels_of,
    read_json,
    rows_of,
)
from robomind_assets_tests.support import V1, V2, label, publish

LEVELS = {"min": 0, "q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99, "max": 1}


def assert_exact(found, values):
    expected = {name: np.quantile(values, level, axis=0) for name, level in LEVELS.items()}
    for name, value in (expected | {"mean": values.mean(0), "std": values.std(0)}).items():
        np.testing.assert_allclose(np.ravel(found[name]), value, 1e-9, 1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("format", "codec"),
    [
        ("lerobot-v3", "h264"),
        ("lerobot-v3", "av1"),
        ("lerobot-v3", "hevc"),
        ("lerobot-v2.1", "h264"),
    ],
)
def test_it_holds_what_act_trains_on(numbered, output, format, codec):
    summary = export(numbered, output, "--format", format, "--codec", codec)
    dataset = ActDataset(numbered, horizon=1)
    samples = list(map(dataset.__getitem__, range(len(dataset))))
    assert origins(output) == [(sample["episode_id"], sample["frame_index"]) for sample in samples]
    assert (summary["episodes"], summary["frames"], summary["tag"]) == (5, len(dataset), V2)

    for view, key in enumerate(KEYS):
        images = images_in(output, key)
        expected = [mark(int(name[1]), view, frame) for name, frame in origins(output)]
        assert list(map(mark_in, images)) == expected
        np.testing.assert_allclose(np.mean(images, axis=(0, 2))[8], (220, 20, 20), atol=5)

    stored = {episode.key: episode for episode in scan_episodes(numbered).episodes}
    listed = read_json(output, "robomind.json")["episodes"]
    for ours, entry in zip(scan_episodes(output).episodes, listed, strict=True):
        theirs = stored[entry["key"]]
        kept = np.isin(theirs.frame_indices, range(*entry["frames"]))
        np.testing.assert_array_equal(ours.actions, theirs.actions[kept], strict=True)
        np.testing.assert_array_equal(
            ours.observations["state"], theirs.observations["state"][kept]
        )
        assert ours.task == (
            'Put the "apple" — 苹果 — down' if entry["key"] == "e0" else theirs.task
        )
    assert rows_of(output)["index"].to_pylist() == list(range(len(dataset)))


def test_statistics_are_exact(numbered, output):
    export(numbered, output, "--size", 32, 48, "--cameras", "wrist_left")
    stats, rows = read_json(output, "meta/stats.json"), rows_of(output)
    for name in rows.column_names:
        assert_exact(stats[name], np.array(rows[name].to_pylist()).reshape(len(rows), -1))
        assert stats[name]["count"] == [len(rows)]
    dataset = ActDataset(numbered, horizon=1, size=(32, 48), cameras=["wrist_left"])
    images = np.stack([dataset[at]["images"][0] for at in range(len(dataset))])
    assert_exact(stats[KEYS[1]], np.moveaxis(images, 1, -1).reshape(-1, 3) / 255)
    assert np.shape(stats[KEYS[1]]["mean"]) == (3, 1, 1)
    assert set(stats) == set(read_json(output, "meta/info.json")["features"])

    last = pq.read_table(output / "meta/episodes/chunk-000/file-000.parquet").to_pylist()[-1]
    own = {name.rpartition("/")[2]: v for name, v in last.items() if "stats/action/" in name}
    assert_exact(own, np.array(rows["action"].to_pylist()[last["dataset_from_index"] :]))


def test_episodes_share_short_videos_and_start_at_keyframes(numbered, output, monkeypatch):
    monkeypatch.setattr("robomind_assets.export.lerobot.layouts._VIDEO_SECONDS", 6)
    export_version(numbered, output, fps=7, cameras=["front"], concurrency=1)
    episodes = pq.read_table(output / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    files = [episode[f"videos/{KEYS[0]}/file_index"] for episode in episodes]
    assert files == [episode["data/file_index"] for episode in episodes] == [0, 0, 0, 1, 2]
    for episode, file in zip(episodes, files, strict=True):
        with av.open(output / f"videos/{KEYS[0]}/chunk-000/file-{file:03d}.mp4") as video:
            frames = list(video.decode(video=0))
        np.testing.assert_allclose([f.time for f in frames], np.arange(len(frames)) / 7)
        first = frames[round(7 * episode[f"videos/{KEYS[0]}/from_timestamp"])]
        key, frame = origins(output)[episode["dataset_from_index"]]
        assert first.key_frame
        assert mark_in(pixels_of(first)) == mark(int(key[1]), 0, frame)


def test_groot_gets_its_names(numbered, output):
    export(numbered, output, "--format", "lerobot-v2.1", "--task", "zebra", "--cameras", "front")
    parts = {"left_arm": 0, "left_gripper": 6, "right_arm": 7, "right_gripper": 13}
    spans = {
        name: {"start": at, "end": at + (6 if "arm" in name else 1)} for name, at in parts.items()
    }
    assert read_json(output, "meta/modality.json") == {
        "state": spans,
        "action": spans,
        "video": {"front": {"original_key": KEYS[0]}},
        "annotation": {"human.task_description": {"original_key": "task_index"}},
    }
    assert b"huggingface" not in rows_of(output).schema.serialize().to_pybytes()


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        (("--split", "eval"), ["e2"]),
        (("--task", "zebra"), ["e3"]),
        (("--episode", "e3", "--episode", "e2"), ["e2", "e3"]),
        (("--tag", V1, "--split", "all"), ["e0", "e1", "e2", "e3"]),
    ],
)
def test_choosing(numbered, output, options, keys):
    export(numbered, output, "--cameras", "front", *options)
    assert [episode["key"] for episode in read_json(output, "robomind.json")["episodes"]] == keys


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--size", 31, 48), "a video's sides are even"),
        (("--fps", 0), "from 1 to 1000"),
        (("--cameras", "top"), "no camera 'top'"),
        (("--split", "test"), "only in eval, train"),
        (("--task", "zebra", "--episode", "e1"), "e1 is not of the chosen tasks"),
        (("--episode", "e9"), "no episode 'e9'"),
        (("--format", "warehouse", "--fps", 10), "Leave out `fps`"),
        (("--format", "warehouse", "--split", "eval"), "train episode for its statistics"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(numbered, output, options, message):
    assert message in export(numbered, output, *options, fails=True)
    assert not output.exists()


def test_nothing_but_flagged_frames_is_refused(editable, output):
    label(editable, "e3", "--status", "invalid", "--frames", ":")
    publish(editable)
    assert "Every frame" in export(editable, output, "--task", "zebra", fails=True)


@given(st.lists(st.sampled_from(["usable", "flagged", "deleted"]), max_size=30))
def test_stretches_hold_every_usable_frame_and_span_no_gap(states):
    numbers = np.array([at for at, state in enumerate(states) if state != "deleted"], int)
    stretches = unbroken_stretches(numbers, np.array([states[at] == "usable" for at in numbers]))
    drawn = "".join("x" if state == "usable" else " " for state in states)
    assert [stop - start for start, stop in stretches] == list(map(len, drawn.split()))
    kept = [frame for start, stop in stretches for frame in numbers[start:stop]]
    assert kept == [at for at, state in enumerate(states) if state == "usable"]


@given(st.lists(st.integers(1, 20), min_size=1, max_size=20), st.integers(0, 40))
def test_packs_keep_the_order_and_the_limit(lengths, limit):
    packs = [lengths[own] for own in packed(lengths, limit)]
    assert [length for pack in packs for length in pack] == lengths
    assert all(len(pack) == 1 or 0 < sum(pack) <= limit for pack in packs)


@given(st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=1, max_size=40))
def test_a_histogram_gives_the_statistics_of_its_pixels(pixels):
    histogram = np.concatenate([np.bincount(c, minlength=256) for c in np.transpose(pixels)])
    assert_exact(statistics.of_pixels(histogram, 1), np.array(pixels) / 255)
