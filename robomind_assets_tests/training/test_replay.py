import numpy as np
import pytest
from PIL import Image

from robomind_assets.lake.pixels import scale_like_stored
from robomind_assets.training import ActDataset
from robomind_assets.training.plots import plot_replay
from robomind_assets.training.replay import Replay, replay
from robomind_assets_tests.support import TRAIN, frames_of, ingest, publish, recording, stock_update


def test_each_usable_frame_is_predicted_once_from_its_chunks_first(published):
    stock_update(published, "frame", 5, quality_status=2)
    publish(published)
    dataset = ActDataset(published, horizon=3)

    replays = replay(dataset, lambda frames, joints: joints + np.arange(9)[:, None])

    assert [one.key for one in replays] == [e.source_episode_key for e in dataset.episodes]
    assert sum(len(one.frames) for one in replays) == len(dataset)
    first, rows = replays[0], frames_of(published, replays[0].key)
    actions = np.array([row["action"] for row in rows])
    joints = np.array(
        [r["state_joint_position_left"] + r["state_joint_position_right"] for r in rows]
    )
    frames, asked_at = np.array([0, 1, 2, 3, 4, 6, 7, 8, 9]), np.array([0, 0, 0, 3, 3, 6, 6, 6, 9])
    assert first.frames[:9].tolist() == frames.tolist()
    for found, expected in (
        (first.recorded, actions[frames]),
        (first.predicted, joints[asked_at] + (frames - asked_at)[:, None]),
        (first.held, actions[[0, 0, 0, 2, 2, 6, 6, 6, 8]]),
    ):
        np.testing.assert_allclose(found[:9], expected, atol=1e-5)
    np.testing.assert_array_equal(replays[1].held[0], replays[1].recorded[0])


def test_names_are_drawn_as_text(tmp_path):
    values = np.arange(6.0).reshape(3, 2)
    episode = Replay("$\\nosuch$ 苹果 \udcff", np.array([0, 1, 5]), values, values + 1, values)
    plot_replay(episode, ["$\\nosuch$", "b"], path := tmp_path / "new/plot.png")
    with Image.open(path) as picture:
        assert np.asarray(picture).std() > 0


@pytest.mark.parametrize("size", [(30, 40), (60, 80), (50, 77), (90, 120), (230, 310), (300, 400)])
def test_live_frames_are_scaled_as_stored_ones_are(large, size):
    whole, expected = (
        ActDataset(large, size=one)[0]["images"][0].permute(1, 2, 0).numpy() for one in (None, size)
    )
    plain = np.asarray(Image.fromarray(whole).resize(size[::-1], Image.Resampling.BILINEAR))
    ours, plain = (
        abs(one.astype(int) - expected).mean() for one in (scale_like_stored(whole, *size), plain)
    )
    assert ours < 1.5  # Of 255.
    assert ours <= plain


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    recording(folder / "input" / TRAIN / "a", frames=6, size=(240, 320))
    ingest(folder / "input", folder / "warehouse")
    return folder / "warehouse"
