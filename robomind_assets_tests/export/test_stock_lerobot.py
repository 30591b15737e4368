"""LeRobot itself reads an export, and trains on it."""

import subprocess

import numpy as np
import pytest

from robomind_assets.analysis import scan_episodes
from robomind_assets_tests.export.datasets import KEYS, export, mark, mark_in, origins
from robomind_assets_tests.support import BIN

pytestmark = pytest.mark.act

TINY = {
    "act": "dim_model=32 dim_feedforward=64 n_heads=2 n_encoder_layers=1 n_vae_encoder_layers=1 "
    "chunk_size=10 n_action_steps=10 pretrained_backbone_weights=null",
    "diffusion": "down_dims=[32,64] pretrained_backbone_weights=null",
}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def exported(numbered, tmp_path_factory):
    export(numbered, folder := tmp_path_factory.mktemp("exported"))
    return folder


# torchvision's video reader, which LeRobot uses.
@pytest.mark.filterwarnings("ignore:The video decoding and encoding capabilities")
def test_every_frame_is_the_right_one_and_red_is_red(numbered, exported):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    dataset = LeRobotDataset("local/export", exported, video_backend="pyav")
    stored = {episode.key: episode for episode in scan_episodes(numbered).episodes}
    assert (len(dataset), dataset.num_episodes, dataset.fps) == (len(origins(exported)), 5, 30)
    for index, (key, frame) in enumerate(origins(exported)):
        sample, episode = dataset[index], stored[key]
        (at,) = np.flatnonzero(episode.frame_indices == frame)
        np.testing.assert_array_equal(sample["action"], episode.actions[at])
        np.testing.assert_array_equal(
            sample["observation.state"], episode.observations["state"][at]
        )
        assert sample["task"] == ('Put the "apple" — 苹果 — down' if key == "e0" else episode.task)
        for view, camera in enumerate(KEYS):
            pixels = 255 * sample[camera].permute(1, 2, 0).numpy()
            assert mark_in(pixels) == mark(int(key[1]), view, frame)
            np.testing.assert_allclose(pixels[8].mean(axis=0), (220, 20, 20), atol=6)


@pytest.mark.parametrize("policy", TINY)
def test_lerobot_train_takes_steps(exported, tmp_path, policy):
    options = [
        *("--dataset.repo_id=local/export", f"--dataset.root={exported}"),
        *("--dataset.video_backend=pyav", f"--output_dir={tmp_path / 'run'}"),
        *("--steps=3", "--batch_size=2", "--num_workers=0", f"--policy.type={policy}"),
        *(f"--policy.{one}" for one in f"{TINY[policy]} push_to_hub=false device=cpu".split()),
    ]
    subprocess.run([BIN / "lerobot-train", *options], check=True)
    assert (tmp_path / "run/checkpoints/000003/pretrained_model/model.safetensors").exists()
