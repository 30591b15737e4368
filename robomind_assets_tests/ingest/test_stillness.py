import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.stillness import STUCK, freeze_in, still_arms
from robomind_assets.sample.tree import AGILEX
from robomind_assets_tests.support import (
    DEPTH,
    TRAIN,
    episodes_by_key,
    frames_of,
    images_of,
    ingest,
    label,
    publish,
    put_value,
    recording,
    stock_update,
)

LEFT_PUPPET = "the left arm's puppet stands still while its master moves"
WRIST = AGILEX.rgb_cameras[1]


def motion(frames=300, lag=4):
    """Both arms wave, and each puppet follows late. Every reading has noise."""
    rng, vectors = np.random.default_rng(0), {}
    for column in (*AGILEX.state_columns, *AGILEX.action_columns):
        time = (np.arange(frames) - lag * column.startswith("state")).clip(0) / 40
        vectors[column] = np.sin(time)[:, None] + rng.normal(0, 2e-4, (frames, 7))
    return vectors


def hold(vectors, column, frames=slice(0, None)):
    vectors[column][frames, :6] = vectors[column][frames.start, :6]
    return vectors


def test_a_still_side_is_named_with_its_arm():
    assert still_arms(AGILEX, motion()) == ()
    assert still_arms(AGILEX, hold(motion(), "state_joint_position_left")) == (LEFT_PUPPET,)
    assert still_arms(AGILEX, hold(motion(), "action_joint_position_right")) == (
        "the right arm's master stands still while its puppet moves",
    )


def test_a_puppet_that_stops_for_most_of_the_episode_is_found_at_its_frames():
    vectors = hold(motion(), "state_joint_position_left", slice(100, 280))
    vectors["state_joint_position_left"][3] = np.nan
    assert still_arms(AGILEX, vectors) == (f"{LEFT_PUPPET}, in frames 100:280",)


def test_an_idle_arm_is_normal_unless_both_are():
    vectors = hold(hold(motion(), "state_joint_position_left"), "action_joint_position_left")
    vectors["action_joint_position_left"][:, 0] += np.linspace(0, 0.02, 300)  # It sags.
    vectors["action_joint_position_left"][77, 2] = 3
    assert still_arms(AGILEX, vectors) == ()
    assert still_arms(AGILEX, {name: 0 * values for name, values in vectors.items()}) == (STUCK,)


@given(st.integers(0, 12), st.integers(20, 290))
def test_a_long_wait_on_both_sides_is_normal_whatever_the_lag(lag, wait):
    vectors = motion()
    for column, values in vectors.items():
        late = lag * column.startswith("state")
        values[:] = 0.03 * (np.arange(300) - wait - late).clip(0)[:, None]
    if wait + lag < 297:
        assert still_arms(AGILEX, vectors) == ()


@given(st.lists(st.integers(1, 70), min_size=1, max_size=8))
def test_a_camera_is_frozen_if_long_repeats_fill_most_of_the_episode(lengths):
    images = [b"%d" % at for at, length in enumerate(lengths) for _ in range(length)]
    long = [n for n in lengths if n >= 8 and (n >= 30 or 2 * n > len(images))]
    reason = freeze_in(images, 30, "top")
    assert bool(reason) == (2 * sum(long) > len(images))
    if reason:
        start = sum(lengths[: lengths.index(max(lengths))])
        assert reason.endswith(f"frames {start}:{start + max(lengths)}")


@pytest.fixture
def faulty(tree):
    recording(tree / TRAIN / "clean", 20)
    put_value(recording(tree / TRAIN / "arm", 20), "puppet/joint_position_left", slice(None), 0)
    for name, camera in (("camera", WRIST), ("depth", DEPTH)):
        images = images_of(path := recording(tree / TRAIN / name, 20), camera)
        for frame in range(3, len(images)):
            put_value(path, camera.dataset, frame, images[2])
        if camera == WRIST:
            frozen = f"the wrist_left camera is frozen in frames 2:{len(images)}"
    return {"clean": None, "depth": None, "arm": LEFT_PUPPET, "camera": frozen}


def reasons(warehouse):
    rows = episodes_by_key(warehouse)
    found = {key: row["metadata"].get("quality_reason") for key, row in rows.items()}
    assert all(row["quality_status"] == bool(found[key]) for key, row in rows.items())
    return found


def test_the_ingest_marks_them_and_a_move_or_a_cleared_label_keeps_that(faulty, tree, warehouse):
    ingest(tree, warehouse)
    assert reasons(warehouse) == faulty
    label(warehouse, "camera", "--status", "valid")
    ingest(tree.rename(tree.with_name("moved")), warehouse)
    assert reasons(warehouse) == faulty | {"camera": None}
    label(warehouse, "camera", "--clear")
    assert reasons(warehouse) == faulty


def test_an_arm_that_is_corrected_is_judged_again(faulty, tree, warehouse):
    ingest(tree, warehouse)
    for row in frames_of(warehouse, "arm")[2:4]:
        stock_update(warehouse, "frame", row["index"], state_joint_position_left=[0.5] * 7)
    ingest(tree.rename(tree.with_name("moved")), warehouse)
    assert reasons(warehouse) == faulty | {"arm": None}


def test_stored_episodes_are_checked_once_from_their_tables(faulty, tree, warehouse, monkeypatch):
    from pypaimon.benchmark.act import robomind_agilex as reference

    reference.run_local_pipeline(str(tree), str(warehouse))
    assert "frozen" not in json.dumps(episodes_by_key(warehouse))
    tree.rename(tree.with_name("gone"))
    publish(warehouse)
    assert reasons(warehouse) == faulty
    monkeypatch.delattr(ImageStore, "sizes")
    assert not publish(warehouse).published
