"""With LeRobot: a checkpoint on a robot, and `robomind evaluate`."""

import json
import os
import re
import shutil

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from robomind_assets import training
from robomind_assets.errors import SettingError
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    PROJECT,
    V1,
    V2,
    episodes_by_key,
    frames_of,
    label,
    publish,
    robomind,
    stock_update,
)
from robomind_assets_tests.training.running import TASK, WITH_LEROBOT

pytestmark = WITH_LEROBOT


def observation(warehouse, key=None, frame=0):
    """As a robot has it: whole RGB frames of every camera, and joints in source units."""
    dataset = ActDataset(warehouse, episodes=key)
    sample = dataset[frame]
    row = frames_of(warehouse, sample["episode_id"])[frame]
    images = sample["images"].permute(0, 2, 3, 1).numpy()
    joints = row["state_joint_position_left"] + row["state_joint_position_right"]
    return dict(zip(dataset.cameras, images, strict=True)), joints


def evaluate(warehouse, checkpoint, *options, fails=False):
    places = ("--warehouse", warehouse, "--checkpoint", checkpoint)
    return robomind("evaluate", *places, *options, fails=fails)


@pytest.mark.parametrize("zoom", [1, 2])
def test_a_robot_gets_the_actions_of_training(unusual, data, zoom):
    from lerobot.policies.act.modeling_act import ACTPolicy

    from robomind_assets.training.policy import policy_inputs

    seen = {"cameras": ["wrist_left", "front"], "size": (32, 40), "tasks": [TASK]}

    def in_training(color_order):
        dataset = ActDataset(
            data / "warehouse", normalize="selection", color_order=color_order, **seen
        )
        inputs = policy_inputs(default_collate([dataset[0]]), dataset, "cpu")
        actions = ACTPolicy.from_pretrained(unusual).predict_action_chunk(inputs)[0]
        return dataset.action_normalization.denormalize(actions).numpy()

    frames, joints = observation(data / "warehouse")
    frames = {camera: frame.repeat(zoom, 0).repeat(zoom, 1) for camera, frame in frames.items()}

    actions = training.load_policy(unusual).predict(frames, joints)

    right, swapped = (abs(actions - in_training(order)).max() for order in ("bgr", "rgb"))
    assert right < 0.01
    assert right < swapped / 5


def test_what_would_give_a_wrong_action_is_refused(unusual, data):
    policy, (frames, joints) = training.load_policy(unusual), observation(data / "warehouse")
    front = frames["front"]
    for mistake, cause in (
        (({"front": front}, joints), "no frame from wrist_left"),
        (([front, front], joints), "Give a dict"),
        ((frames | {"front": front / 255}, joints), "front is float64"),
        ((frames | {"front": front.transpose(2, 0, 1)}, joints), r"shape \(3, 64, 80\)"),
        ((frames | {"front": front[..., 0]}, joints), r"shape \(64, 80\)"),
        ((frames, joints[:7]), "Give 14 numbers"),
        ((frames, joints[:1]), "Give 14 numbers"),
        ((frames, [np.nan, *joints[1:]]), "not a finite number"),
    ):
        with pytest.raises(SettingError, match=cause):
            policy.predict(*mistake)


@pytest.mark.parametrize("lost", ["robomind.json", "config.json", "model*", "*_normalizer*"])
def test_half_a_checkpoint_is_refused(unusual, tmp_path, lost):
    shutil.copytree(unusual, tmp_path / "run", ignore=shutil.ignore_patterns(lost, "*.pt"))
    with pytest.raises(SettingError, match=r"^.*`robomind train` wrote.*$"):
        training.load_policy(tmp_path / "run")


def test_weights_that_were_cut_off_are_refused(unusual, tmp_path):
    copy = shutil.copytree(unusual, tmp_path / "run", ignore=shutil.ignore_patterns("*.pt"))
    os.truncate(copy / "model.safetensors", 10**6)
    with pytest.raises(SettingError, match="LeRobot cannot load"):
        training.load_policy(copy)


def test_a_checkpoint_that_names_cuda_runs_on_a_cpu(unusual, data, tmp_path):
    """As 0.2.0 saved them."""
    old = shutil.copytree(unusual, tmp_path / "run", ignore=shutil.ignore_patterns("*.pt"))
    for file in (old / "config.json", old / "policy_preprocessor.json"):
        assert '"cpu"' in file.read_text()
        file.write_text(file.read_text().replace('"cpu"', '"cuda"'))
    seen = observation(data / "warehouse")
    np.testing.assert_array_equal(
        *(training.load_policy(folder, "cpu").predict(*seen) for folder in (old, unusual))
    )


def test_stock_lerobot_loads_a_cuda_run_on_a_cpu_and_scales_its_images(trained, data, tmp_path):
    from lerobot.policies.act.modeling_act import ACTPolicy
    from lerobot.policies.factory import make_pre_post_processors

    from robomind_assets.training.policy import save_policy

    policy = ACTPolicy.from_pretrained(trained)
    policy.config.device = "cuda"
    save_policy(policy, ActDataset(data / "warehouse", size=(60, 80)), tmp_path)

    assert not any("cuda" in file.read_text() for file in tmp_path.glob("*.json"))
    before, after = make_pre_post_processors(policy.config, pretrained_path=str(tmp_path))
    frames, joints = observation(data / "warehouse")
    inputs = {"observation.state": torch.tensor(joints)} | {
        f"observation.images.{camera}": torch.tensor(f.repeat(4, 0).repeat(4, 1)).permute(2, 0, 1)
        / 255
        for camera, f in frames.items()
    }
    ours = training.load_policy(trained).predict(frames, joints)[0]
    np.testing.assert_allclose(after(policy.select_action(before(inputs)))[0], ours, atol=0.02)


def test_evaluate_gives_the_errors_of_the_robots_path(trained, data, tmp_path):
    warehouse, plot = data / "warehouse", tmp_path / "plot.png"
    result = json.loads(evaluate(warehouse, trained, "--output", plot, "--json").stdout)

    (key,), policy = result["episodes"], training.load_policy(trained)
    recorded = np.array([row["action"] for row in frames_of(warehouse, key)])
    starts = np.arange(0, len(recorded), 20)
    predicted = np.vstack([policy.predict(*observation(warehouse, key, at)) for at in starts])
    held = recorded[(starts - 1).clip(0)].repeat(20, axis=0)
    for name, actions in (("error", predicted), ("holding_still", held)):
        expected = abs(actions[: len(recorded)] - recorded).mean(axis=0)
        found = [errors[name] for errors in result["joints"].values()]
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert result["mean"]["error"] < result["mean"]["holding_still"]
    assert (result["split"], result["frames"]) == ("eval", len(recorded))
    assert plot.stat().st_size


def test_evaluate_keeps_the_checkpoints_version_tasks_and_scale(unusual, data, tmp_path):
    warehouse = shutil.copytree(data / "warehouse", tmp_path / "w")
    keys = [e.source_episode_key for e in ActDataset(warehouse, tasks=[TASK]).episodes]
    stock_update(
        warehouse, "episode", episodes_by_key(warehouse)[keys[0]]["episode_index"], split="eval"
    )
    label(warehouse, keys[1], "--status", "invalid")
    publish(warehouse)

    own, later = (training.evaluate(warehouse, unusual, tag) for tag in (None, V2))

    assert (own["tag"], later["tag"]) == (V1, V2)
    assert own["joints"] == later["joints"]
    assert later["left_out_as_trained_on"] == keys[:1]
    assert list(training.evaluate(warehouse, unusual, split="train")["episodes"]) == keys
    table = evaluate(warehouse, unusual, "--episode", keys[0], "--every", 10).stdout
    assert re.search(r"right_gripper +\d\.\d{4} +\d\.\d{4}", table)
    assert str(unusual / "evaluation.png") in table


def test_evaluate_explains_mistakes(unusual, data, shared):
    for warehouse, options, cause in (
        (
            shared,
            (),
            f"or robot. Give that one, or a version of this one, such as --tag {V1}",
        ),
        (data, ("--split", "test"), "only in eval, train. Choose another --split"),
        (data, ("--every", 21), "Choose 1 to 20"),
        (data, ("--output", "plot"), "End its name with .png"),
    ):
        assert cause in evaluate(warehouse / "warehouse", unusual, *options, fails=True).stderr


def test_the_docs_examples_run(trained, data, monkeypatch):
    monkeypatch.chdir(data)
    page, names = (PROJECT / "docs/training.md").read_text(), {}
    for code in re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        exec(code, names)
    assert names["actions"].shape == (20, 14)
    assert names["action"].shape == (1, 14)
    assert names["errors"]["tag"] == V1
