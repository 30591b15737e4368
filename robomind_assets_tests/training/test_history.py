from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from robomind_assets.training import ActDataset
from robomind_assets.training.timeline import history_of, reach_of
from robomind_assets_tests.support import SIZE, publish, stock_update

OBSERVED = ("qpos", "images", "depth")


@given(st.lists(st.booleans(), max_size=30), st.integers(1, 35))
def test_history_reaches_back_to_the_last_break(flags, length):
    usable = np.array([*flags, False])
    slots = np.flatnonzero(usable)
    found = history_of(reach_of(usable), slots, length)
    for slot, past, is_pad in zip(slots, *found, strict=True):
        real = [slot]
        while len(real) < length and real[0] > 0 and usable[real[0] - 1]:
            real.insert(0, real[0] - 1)
        padding = length - len(real)
        assert past.tolist() == real[:1] * padding + real
        assert is_pad.tolist() == [True] * padding + [False] * len(real)


@pytest.mark.parametrize("float_images", [False, True])
def test_a_history_is_the_samples_before_it(published, float_images):
    stock_update(published, "frame", 4, quality_status=2)
    publish(published)
    options = {"horizon": 2, "depth": True, "float_images": float_images}
    single = {(s["episode_id"], s["frame_index"]): s for s in ActDataset(published, **options)}
    dataset = ActDataset(published, history=3, **options)

    for ((key, frame), now), sample in zip(single.items(), dataset, strict=True):
        before = frame - ((key, frame - 1) in single)
        frames = [before - ((key, before - 1) in single), before, frame]
        assert sample["history_is_pad"].tolist() == [*(frames != frame - np.arange(3)[::-1])]
        for name in OBSERVED:
            assert torch.equal(sample[name], torch.stack([single[key, f][name] for f in frames]))
        assert torch.equal(sample["action"], now["action"])
    assert dataset[5]["frame_index"] == 6
    assert dataset[5]["history_is_pad"].tolist() == [True, False, False]


# The test process has threads of pyarrow's, as a user's would.
@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
def test_a_worker_batches_histories(shared):
    dataset = ActDataset(shared / "warehouse", history=4, depth=True)
    order = [13, 0, 1, 13, 7, 2, 20, 3]
    (batch,) = DataLoader(dataset, 8, sampler=order, num_workers=1)
    assert batch["images"].shape == (8, 4, 3, 3, *SIZE)
    for name in (*OBSERVED, "history_is_pad"):
        assert torch.equal(batch[name], torch.stack([dataset[index][name] for index in order]))


def test_padding_is_read_once(shared):
    def reads_for_the_first_sample(history):
        dataset = ActDataset(shared / "warehouse", history=history, depth=True)
        dataset[0]
        before = read_calls()
        dataset[0]
        return read_calls() - before

    assert 6 <= reads_for_the_first_sample(50) < reads_for_the_first_sample(1) + 49


def read_calls():
    counts = Path("/proc/thread-self/io").read_text()
    return int(counts.partition("syscr:")[2].split()[0])
