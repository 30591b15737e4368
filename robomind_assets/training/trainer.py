"""Training ACT on a published version."""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import NoSamplesError, SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.version import full_tag
from robomind_assets.training import checkpoints
from robomind_assets.training.dataset import ActDataset
from robomind_assets.training.devices import choose_device
from robomind_assets.training.policy import new_policy, policy_inputs, save_policy
from robomind_assets.training.settings import DEFAULT_STEPS, PRESETS, TrainingSettings

_GRADIENT_CLIP = 10.0
_EVAL_SAMPLES = 256
_MAX_WORKERS = 8
_NO_EVAL = (
    "There are no eval episodes, so nothing will show whether the policy overfits. "
    "To have some, ingest episodes of these tasks from a success_episodes/val folder."
)


def train(
    warehouse: str | os.PathLike[str],
    output: str | os.PathLike[str],
    tag: str | None = None,
    *,
    preset: str | None = None,
    steps: int | None = None,
    resume: bool = False,
    device: str | None = None,
    workers: int | None = None,
    save_every: int | None = None,
    database: str = DATABASE,
    robot: Choice | None = None,
    **overrides: Any,
) -> dict[str, Any]:
    """Train until `steps` in all, and return a summary. `overrides` are TrainingSettings' fields.

    A resumed run keeps its robot, version and settings, and takes an unbroken one's steps.
    """
    folder = Path(output).expanduser()
    saved = checkpoints.load_state(folder, resume)
    if saved:
        robot = robot or checkpoints.robot_of(saved["provenance"])
        group = TableGroup(warehouse, database, robot)
        asked = {"robot": group.robot.name, "tag": tag and full_tag(group, tag), "preset": preset}
        tag, settings = _resumed(saved["provenance"], asked | overrides)
        preset, steps = saved["provenance"]["preset"], steps or saved["planned_steps"]
    else:
        preset = preset or "act"
        if overrides.get("tasks"):
            overrides.setdefault("normalize", "selection")
        settings, steps = replace(PRESETS[preset], **overrides), steps or DEFAULT_STEPS[preset]
    assert steps
    run = _Run(
        warehouse, tag, database, robot, settings, choose_device(device), workers, bool(saved)
    )
    provenance = {"group_id": run.data.group_id, "tag": run.data.tag, "preset": preset}
    provenance |= {"color_order": settings.color_order, "settings": asdict(settings)}
    provenance["robot"] = run.data.robot.name
    provenance["episodes"] = [episode.source_episode_key for episode in run.data.episodes]
    if saved:
        if saved["provenance"]["group_id"] != run.data.group_id:
            raise SettingError(f"{folder} was trained on another warehouse. Give that one.")
        run.restore(saved)
    if not run.eval_episodes:
        print(_NO_EVAL, file=sys.stderr)

    for step in run.steps_until(steps):
        if step % (save_every or min(2000, -(-steps // 10))) == 0 or step == steps:
            run.evaluate()
            state = run.state() | {
                "provenance": provenance | {"step": step},
                "planned_steps": steps,
            }
            checkpoints.save_checkpoint(
                folder, state, lambda to: save_policy(run.policy, run.data, to)
            )
    last = {name: points[-1][1] if points else None for name, points in run.losses.items()}
    return {
        "output": str(folder),
        "tag": run.data.tag,
        "steps": run.step,
        "device": run.device,
        "eval_episodes": run.eval_episodes,
        **last,
    }


def _resumed(provenance: dict[str, Any], asked: dict[str, Any]) -> tuple[str, TrainingSettings]:
    settings = TrainingSettings(**provenance["settings"])
    recorded = provenance | asdict(settings) | {"robot": checkpoints.robot_of(provenance)}
    for name, value in asked.items():
        if value is not None and value != recorded[name]:
            raise SettingError(
                f"The run has {name} {recorded[name]!r}, not {value!r}. "
                "Resume without that option, or start a new run."
            )
    return provenance["tag"], settings


def shuffled_batches(samples: int, batch_size: int, seed: int, start: int) -> Iterator[list[int]]:
    """Endless shuffled epochs from step `start` on, whatever came before."""
    epoch, offset = divmod(start * batch_size, samples)
    epochs = (np.random.default_rng([seed, e]).permutation(samples) for e in count(epoch))
    indices = islice((int(index) for order in epochs for index in order), offset, None)
    while True:
        yield list(islice(indices, batch_size))


def step_seed(seed: int, step: int) -> int:
    """Both mixed into 32 bits, since torch's CPU generator drops the rest."""
    return int(np.random.SeedSequence(seed, spawn_key=(step,)).generate_state(1)[0])


class _Run:
    def __init__(
        self,
        warehouse: str | os.PathLike[str],
        tag: str | None,
        database: str,
        robot: Choice | None,
        settings: TrainingSettings,
        device: str,
        workers: int | None,
        is_resumed: bool,
    ) -> None:
        self._settings, self.device, self.step = settings, device, 0
        # On a CPU the model needs every core, and decoding is a small part of a step.
        usual = 0 if device == "cpu" else min(_MAX_WORKERS, os.cpu_count() or 1)
        self._workers = usual if workers is None else workers
        names = ("horizon", "size", "tasks", "cameras", "normalize", "color_order")
        options: dict[str, Any] = {name: getattr(settings, name) for name in names}
        options |= {"database": database, "robot": robot}
        self.data = ActDataset(warehouse, tag, "train", **options)
        options |= {"normalize": self.data, "cameras": self.data.cameras, "size": self.data.size}
        try:
            self._eval: ActDataset | None = ActDataset(warehouse, self.data.tag, "eval", **options)
        except NoSamplesError:
            self._eval = None
        self.eval_episodes = len(self._eval.episodes) if self._eval else 0

        torch.manual_seed(settings.seed)
        model = settings.model | dict.fromkeys(
            ("optimizer_lr", "optimizer_lr_backbone"), settings.learning_rate
        )
        if is_resumed or not settings.pretrained:
            model["pretrained_backbone_weights"] = None
        self.policy = new_policy(self.data, device, **model)
        preset = self.policy.config.get_optimizer_preset()
        self._optimizer = preset.build(self.policy.get_optim_params())
        self.losses: dict[str, list[tuple[int, float]]] = {
            "train": [],
            "train_l1": [],
            "eval_l1": [],
        }

    def state(self) -> dict[str, Any]:
        return {
            "policy": self.policy.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "losses": self.losses,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.policy.load_state_dict(state["policy"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.losses, self.step = state["losses"], state["provenance"]["step"]

    def _loader(self, data: ActDataset, batches: Any) -> "DataLoader[Any]":
        pinned = self.device.startswith("cuda")
        return DataLoader(data, batch_sampler=batches, num_workers=self._workers, pin_memory=pinned)

    def steps_until(self, last: int) -> Iterator[int]:
        size, seed, first = self._settings.batch_size, self._settings.seed, self.step
        order = islice(shuffled_batches(len(self.data), size, seed, first), max(0, last - first))
        began = asked = time.monotonic()
        waited = 0.0
        with tqdm(desc="Training", total=last, initial=first, unit=" steps") as bar:
            for batch in self._loader(self.data, order):
                waited += time.monotonic() - asked
                loss = self._take_step(batch)
                elapsed = time.monotonic() - began
                rate = (self.step - first) * size / elapsed
                facts = f"loss {loss:.3f}, {rate:.0f} samples/s"
                facts += f", {waited / elapsed:.0%} waiting for data"
                if evaluations := self.losses["eval_l1"]:
                    facts += f", eval L1 {evaluations[-1][1]:.3f}"
                bar.set_postfix_str(facts, refresh=False)
                bar.update()
                yield self.step
                asked = time.monotonic()

    def _take_step(self, batch: dict[str, Any]) -> float:
        self.step += 1
        # Seeded by step, so that dropout and the latent do not depend on where a run was resumed.
        torch.manual_seed(step_seed(self._settings.seed, self.step))
        self.policy.train()
        loss, parts = self.policy(policy_inputs(batch, self.data, self.device))
        if not np.isfinite(value := loss.item()):
            raise SettingError(f"The loss is {value} at step {self.step}. Lower --learning-rate.")
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), _GRADIENT_CLIP)
        self._optimizer.step()
        self.losses["train"].append((self.step, value))
        self.losses["train_l1"].append((self.step, parts["l1_loss"]))
        return value

    def evaluate(self) -> None:
        """L1 of the policy as it would be deployed, on evenly spread eval samples."""
        if self._eval is None:
            return
        spread = np.linspace(0, len(self._eval) - 1, min(len(self._eval), _EVAL_SAMPLES)).astype(
            int
        )
        batches = np.array_split(spread, -(-len(spread) // self._settings.batch_size))
        errors = []
        for batch in self._loader(self._eval, batches):
            inputs = policy_inputs(batch, self._eval, self.device)
            error = (self.policy.predict_action_chunk(inputs) - inputs["action"]).abs()
            errors.append(error[~inputs["action_is_pad"]].mean(dim=1))
        self.losses["eval_l1"].append((self.step, torch.cat(errors).mean().item()))
