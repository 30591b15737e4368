import numpy as np
import pytest
import torch

from robomind_assets.errors import SettingError
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import publish, stock_rows, stock_update
from robomind_assets_tests.training.running import TASK, TASK_WITHOUT_EVAL


def scales(dataset):
    both = (dataset.state_normalization, dataset.action_normalization)
    return torch.stack([moment for one in both for moment in (one.mean, one.std)]).numpy()


def stock_scales(warehouse, episode_indices):
    rows = [
        row
        for row in stock_rows(warehouse, "frame")
        if row["episode_index"] in episode_indices and not row["quality_status"]
    ]
    states = [row["state_joint_position_left"] + row["state_joint_position_right"] for row in rows]
    both = np.array(states), np.array([row["action"] for row in rows])
    return np.array([m for one in both for m in (one.mean(0), one.std(0).clip(0.01))])


def test_a_selection_is_scaled_by_its_successful_train_frames(published):
    stock_update(published, "frame", 3, quality_status=2)
    publish(published)
    keys = [row["source_episode_key"] for row in stock_rows(published, "episode")]
    # 0 and 1 are TASK's train episodes and 2 its eval one. 4 and the failed 3 are the other's.
    for options, counted in (
        ({}, [0, 1, 4]),
        ({"tasks": [TASK]}, [0, 1]),
        ({"tasks": [TASK], "split": "eval"}, [0, 1]),
        ({"tasks": [TASK_WITHOUT_EVAL], "include_failed": True}, [4]),
        ({"episodes": [keys[2], keys[0]]}, [0]),
        ({"episodes": keys[1:], "split": "eval"}, [1, 4]),
    ):
        dataset = ActDataset(published, normalize="selection", **options)
        np.testing.assert_allclose(scales(dataset), stock_scales(published, counted), atol=1e-6)
    for options in ({"episodes": keys[2]}, {"episodes": [keys[3]], "include_failed": True}):
        with pytest.raises(SettingError, match="no valid, successful train episode"):
            ActDataset(published, normalize="selection", **options)


def test_the_default_is_the_versions_and_a_dataset_lends_its_own(shared):
    warehouse = shared / "warehouse"
    lender = ActDataset(warehouse, tasks=[TASK_WITHOUT_EVAL], normalize="selection")
    usual, lent = (ActDataset(warehouse, tasks=[TASK], **o) for o in ({}, {"normalize": lender}))
    np.testing.assert_allclose(scales(usual), stock_scales(warehouse, [0, 1, 4]), atol=1e-6)
    np.testing.assert_array_equal(scales(lent), scales(lender))
    assert not torch.allclose(usual[0]["action"], lent[0]["action"])
    torch.testing.assert_close(
        *(one.action_normalization.denormalize(one[0]["action"]) for one in (usual, lent))
    )
