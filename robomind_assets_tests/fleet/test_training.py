"""With LeRobot: `make test-act`."""

import json

import numpy as np

from robomind_assets_tests.fleet.recordings import FRAMES
from robomind_assets_tests.support import robomind
from robomind_assets_tests.training.running import WITH_LEROBOT, train

pytestmark = WITH_LEROBOT


def test_a_checkpoint_remembers_its_robot(fleet, tmp_path):
    from robomind_assets.training import load_policy

    warehouse, run = fleet / "warehouse", tmp_path / "run"
    train(warehouse, run, "--preset", "small", "--steps", 1, "--robot", "franka_3rgb")
    train(warehouse, run, "--resume", "--steps", 2)
    refused = train(warehouse, run, "--resume", "--robot", "aloha", fails=True)
    assert "has robot 'franka_3rgb', not 'aloha'" in refused.stderr

    options = "--warehouse", warehouse, "--checkpoint", run, "--split", "train", "--json"
    result = json.loads(robomind("evaluate", *options, "--device", "cpu").stdout)
    assert (result["frames"], len(result["joints"])) == (2 * (FRAMES - 1), 8)
    policy = load_policy(run, "cpu")
    frames = dict.fromkeys(("left", "right", "top"), np.zeros((48, 64, 3), np.uint8))
    assert policy.predict(frames, np.zeros(8)).shape == (20, 8)
