"""With LeRobot: `make test-act`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import torch
from pypaimon.benchmark.act import hdf5
from pypaimon.benchmark.act import robomind_agilex as reference
from torch.utils.data import ConcatDataset, default_collate

from robomind_assets.training import ActDataset
from robomind_assets_tests.support import V1, publish, stock_rows
from robomind_assets_tests.training.running import TASK_WITHOUT_EVAL, WITH_LEROBOT, losses, train

pytestmark = WITH_LEROBOT


def test_the_loss_falls(trained):
    found = {name: np.array(points)[:, 1] for name, points in losses(trained).items()}
    assert found["train"][-10:].mean() < found["train"][:10].mean() / 4
    assert found["eval_l1"][-1] < found["eval_l1"][0]
    assert (trained / "loss.png").stat().st_size


def test_stock_lerobot_predicts_in_source_units(trained, data):
    from lerobot.policies.act.modeling_act import ACTPolicy
    from lerobot.policies.factory import make_pre_post_processors

    from robomind_assets.training.policy import policy_inputs

    policy = ACTPolicy.from_pretrained(trained)
    before, after = make_pre_post_processors(policy.config, pretrained_path=str(trained))
    dataset = ActDataset(data / "warehouse", horizon=20, size=(60, 80))
    sample, row = dataset[10], stock_rows(data / "warehouse", "frame")[10]
    state = torch.tensor(row["state_joint_position_left"] + row["state_joint_position_right"])
    images = zip(dataset.cameras, sample["images"] / 255, strict=True)
    observation = {"observation.state": state} | {f"observation.images.{c}": i for c, i in images}

    action = after(policy.select_action(before(observation)))[0]

    ours = policy.predict_action_chunk(policy_inputs(default_collate([sample]), dataset, "cpu"))
    torch.testing.assert_close(
        action, dataset.action_normalization.denormalize(ours[0, 0]), atol=1e-4, rtol=0
    )
    assert (action - torch.tensor(row["action"])).abs().mean() < 0.3
    recorded = json.loads((trained / "robomind.json").read_text())
    assert [recorded[k] for k in ("group_id", "tag", "color_order")] == [
        dataset.group_id,
        V1,
        "rgb",
    ]


def test_a_resumed_run_takes_the_steps_of_an_unbroken_one(trained, data, tmp_path):
    warehouse, output = shutil.copytree(data / "warehouse", tmp_path / "w"), tmp_path / "run"
    train(warehouse, output, "--preset", "small", "--steps", 3)
    publish(warehouse, statistics_version="later")
    assert "--resume" in train(warehouse, output, fails=True).stderr
    assert (
        "batch_size 8" in train(warehouse, output, "--resume", "--batch-size", 2, fails=True).stderr
    )
    result = train(
        warehouse, output, "--resume", "--tag", 1, "--steps", 6, "--workers", 1, "--json"
    )
    assert json.loads(result.stdout)["tag"] == V1
    assert losses(output)["train"] == losses(trained)["train"][:6]


def test_a_task_has_its_own_scale_unless_its_run_began_without(data, tmp_path):
    from robomind_assets.training import load_policy, trainer

    warehouse, new, old = data / "warehouse", tmp_path / "new", tmp_path / "old"
    result = train(warehouse, new, "--preset", "small", "--steps", 1, "--task", TASK_WITHOUT_EVAL)
    assert "no eval episodes" in result.stderr
    chosen = {"tasks": (TASK_WITHOUT_EVAL,)}
    trainer.train(warehouse, old, preset="small", steps=1, normalize="version", **chosen)
    state = torch.load(old / "training_state.pt")
    for unknown_to_0_2_0 in ("normalize", "cameras"):
        del state["provenance"]["settings"][unknown_to_0_2_0]
    torch.save(state, old / "training_state.pt")

    refused = train(warehouse, old, "--resume", "--cameras", "front", fails=True)
    assert "The run has cameras" in refused.stderr
    for output, normalize in ((new, "selection"), (old, "version")):
        train(warehouse, output, "--resume", "--steps", 2, "--task", TASK_WITHOUT_EVAL)
        expected = ActDataset(warehouse, normalize=normalize, **chosen).action_normalization
        assert torch.equal(load_policy(output).action_normalization.std, expected.std)


def test_each_seed_and_step_has_its_own_dropout():
    from robomind_assets.training.trainer import step_seed

    seeds = [step_seed(seed, step) for seed in (0, 1, 2**31 - 1) for step in (1, 2, 3)]
    draws = {torch.rand(1, generator=torch.Generator().manual_seed(s)).item() for s in seeds}
    assert len(draws) == len(seeds)


def test_the_usual_settings_are_acts(data, tmp_path):
    train(data / "warehouse", tmp_path / "run", "--steps", 1, "--no-pretrained")
    config = json.loads((tmp_path / "run/config.json").read_text())
    names = ("chunk_size", "kl_weight", "optimizer_lr", "vision_backbone", "dim_model")
    assert [config[name] for name in names] == [100, 10, 1e-5, "resnet18", 512]


def test_seeded_steps_give_the_same_losses_from_hdf5(data):
    from robomind_assets.training.policy import new_policy, policy_inputs
    from robomind_assets.training.settings import PRESETS

    episodes = reference.discover_episodes(data / "input")
    normalization, _ = hdf5.compute_normalization(episodes)
    chosen = (e for e in episodes if e.split == "train" and e.success)
    theirs = ConcatDataset(hdf5.Hdf5ACTWindowDataset(e, normalization, 20) for e in chosen)
    ours = ActDataset(
        data / "warehouse", horizon=20, pad=False, color_order="bgr", float_images=True
    )

    def steps(dataset):
        torch.manual_seed(1)
        policy = new_policy(ours, "cpu", pretrained_backbone_weights=None, **PRESETS["small"].model)
        optimizer = torch.optim.AdamW(policy.parameters(), 1e-4)
        for indices in np.random.default_rng(1).integers(len(dataset), size=(4, 4)).tolist():
            batch = default_collate([dataset[index] for index in indices])
            # The layout in memory chooses the convolution's kernel, and with it the last digit.
            batch["images"] = batch["images"].contiguous()
            loss, _ = policy(policy_inputs(batch | {"images": batch["images"] * 255}, ours, "cpu"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    assert list(steps(ours)) == list(steps(theirs))


def test_the_contracts_own_benchmark_runs_on_our_warehouse(data, tmp_path):
    def benchmark(*arguments):
        command = [sys.executable, "-m", "pypaimon.benchmark.act", *arguments]
        return subprocess.run(command, check=True, cwd=tmp_path, stdout=subprocess.PIPE).stdout

    source, lake = ("--input", data / "input"), ("--warehouse", data / "warehouse")
    benchmark("prepare", *source, *lake, "--output", "experiment.json", "--timed-batches", "2")
    for backend, place in (("hdf5", source), ("paimon", lake)):
        benchmark(
            "run",
            "--backend",
            backend,
            *place,
            "--experiment",
            "experiment.json",
            "--output",
            f"{backend}.json",
        )
    assert json.loads(benchmark("compare", "hdf5.json", "paimon.json"))["status"] == "SUCCEEDED"
