"""Showing a policy recorded episodes, as often as a robot would ask it."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from robomind_assets.contract.vectors import Array
from robomind_assets.training.dataset import ActDataset

Predict = Callable[[dict[str, Array], Array], Array]


class Replay(NamedTuple):
    """The frames of an episode's actions. The last three are (frames, joints), in source units."""

    key: str
    frames: Array
    recorded: Array
    predicted: Array
    held: Array
    """The last recorded action before each prediction, kept up in its place."""

    def errors(self) -> Array:
        """(2, joints): the mean absolute error of the policy, and that of holding still."""
        return np.abs(np.stack([self.predicted, self.held]) - self.recorded).mean(1, np.float64)


def replay(dataset: ActDataset, predict: Predict) -> list[Replay]:
    """One prediction for each `dataset.horizon` frames, and a fresh one after a flagged frame."""
    replays = []
    for key, chunks in groupby(_chunks(dataset, predict), lambda chunk: chunk.key):
        _, *arrays = zip(*chunks, strict=True)
        replays.append(Replay(key, *map(np.concatenate, arrays)))
    return replays


def _chunks(dataset: ActDataset, predict: Predict) -> Iterator[Replay]:
    index, previous = 0, None
    with tqdm(desc="Evaluating", total=len(dataset), unit=" frames") as bar:
        while index < len(dataset):
            sample = dataset[index]
            key, actions = sample["episode_id"], sample["action"][~sample["is_pad"]]
            recorded = dataset.action_normalization.denormalize(actions).numpy()
            frames = sample["frame_index"] + dataset.robot.action_delay + np.arange(len(recorded))
            images = sample["images"].permute(0, 2, 3, 1).numpy()
            joints = dataset.state_normalization.denormalize(sample["qpos"]).numpy()
            predicted = predict(dict(zip(dataset.cameras, images, strict=True)), joints)
            # Not the joints: the puppet's gripper has another scale than the master's.
            held = recorded[0]
            if previous and (previous.key, previous.frames[-1] + 1) == (key, frames[0]):
                held = previous.recorded[-1]
            previous = Replay(
                key, frames, recorded, predicted[: len(frames)], np.tile(held, (len(frames), 1))
            )
            yield previous
            index += len(frames)  # There is a sample for every action, in order.
            bar.update(len(frames))
