"""Batches skip torch's copies and its shared memory, and must behave as if they did not."""

import copy
import multiprocessing
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Subset, default_collate

from robomind_assets.training import ActDataset

# The test process has threads of pyarrow's, as a user's would.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")


@pytest.fixture
def dataset(shared):
    """Its images are too large to be sent as bytes."""
    return ActDataset(shared / "warehouse", horizon=2, depth=True, size=(96, 128))


def mappings(process="self"):
    """Addresses, inode and name of each file that a process has mapped."""
    rows = (line.split() for line in Path(f"/proc/{process}/maps").read_text().splitlines())
    return [(range(*(int(n, 16) for n in r[0].split("-"))), r[4], r[5]) for r in rows if r[5:]]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_batch_is_not_overwritten_while_a_view_of_it_is_kept(dataset, workers):
    expected = [sample["images"] for sample in dataset]
    order = list(range(len(dataset))) * 3
    held = {}
    for at, batch in enumerate(DataLoader(dataset, 1, sampler=order, num_workers=workers)):
        assert torch.equal(batch["images"][0], expected[order[at]])
        if at % 7 == 0:
            held[at] = batch["images"][0, 1].numpy()
    assert all(np.array_equal(view, expected[order[at]][1]) for at, view in held.items())


def test_nor_while_the_worker_keeps_it(dataset):
    kept = []

    def with_the_first(samples):
        batch = default_collate(samples)
        kept[:] = kept or [batch["images"][0, 0]]
        batch["first"] = kept[0].clone()
        return batch

    for batch in DataLoader(dataset, num_workers=1, collate_fn=with_the_first):
        assert torch.equal(batch["first"], dataset[0]["images"][0])


def test_nor_while_a_forked_child_has_it(dataset):
    context, expected = multiprocessing.get_context("fork"), dataset[0]["images"].numpy()
    batches, parent_is_done = iter(DataLoader(dataset, num_workers=1)), context.Event()
    held = [next(batches)["images"][0].numpy()]

    def compare_later():
        assert parent_is_done.wait(60)
        assert np.array_equal(held[0], expected)

    (child := context.Process(target=compare_later)).start()
    held.clear()
    assert sum(1 for _ in batches) > 10
    parent_is_done.set()
    child.join()
    assert child.exitcode == 0


def test_a_worker_uses_its_buffers_again(dataset):
    inodes = [
        next(inode for span, inode, _ in mappings() if batch["images"].data_ptr() in span)
        for batch in DataLoader(dataset, num_workers=1)
    ]
    assert len(set(inodes)) <= 5 < len(inodes) / 4


@pytest.mark.parametrize(("start", "has_memfd"), [("fork", True), ("fork", False), ("spawn", True)])
def test_workers_share_the_dataset_outside_dev_shm(dataset, monkeypatch, start, has_memfd):
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    dataset = pickle.loads(pickle.dumps(dataset))
    before, others = mappings(), multiprocessing.active_children()
    batches = iter(DataLoader(dataset, 2, num_workers=1, multiprocessing_context=start))
    batch = next(batches)
    (worker,) = set(multiprocessing.active_children()) - set(others)
    ours, theirs = mappings(), mappings(worker.pid)

    def is_mapped_by_the_worker(address):
        ((inode, name),) = ((inode, name) for span, inode, name in ours if address in span)
        return not name.startswith("/dev/shm") and inode in (inode for _, inode, _ in theirs)

    offsets = np.asarray(dataset._colour.store.offset_table)
    assert offsets.any(), "what the worker read reaches us"
    assert is_mapped_by_the_worker(offsets.ctypes.data)
    assert is_mapped_by_the_worker(batch["images"].data_ptr())
    assert start == "fork" or is_mapped_by_the_worker(dataset._timeline.action.array.ctypes.data)
    in_dev_shm = {inode for _, inode, name in theirs if name.startswith("/dev/shm/torch")}
    # torch puts the two means and two deviations there when it spawns.
    assert len(in_dev_shm - {inode for _, inode, _ in before}) <= (4 if start == "spawn" else 0)


def test_collates_and_their_samples_share_no_memory(dataset):
    expected = default_collate([dataset[0], dataset[1]])
    samples = dataset.__getitems__([0, 1])
    for _ in range(3):
        batch = default_collate(samples)
        for name in ("images", "depth", "qpos", "action", "frame_index"):
            assert torch.equal(batch[name], expected[name])
            batch[name].zero_()
        batch["episode_id"].clear()
    assert torch.equal(samples[1]["images"], expected["images"][1])
    default_collate(samples)["images"].zero_()
    assert torch.equal(samples[1]["images"], expected["images"][1])


def test_collating_respects_what_a_user_changed(dataset):
    def samples():
        return dataset.__getitems__([0, 1, 2])

    assert default_collate(samples()[::-1])["frame_index"].tolist() == [2, 1, 0]
    assert default_collate(samples()[:2])["frame_index"].tolist() == [0, 1]
    assert default_collate([samples()[2], dataset[5]])["frame_index"].tolist() == [2, 5]
    assert default_collate([s | {"n": 7} for s in samples()])["n"].tolist() == [7, 7, 7]
    changed = samples()
    changed[0]["images"].zero_()
    changed[1]["images"] = torch.zeros_like(changed[2]["images"])
    copy.copy(changed[2]).clear()
    assert [image.any() for image in default_collate(changed)["images"]] == [False, False, True]


def test_a_worker_can_send_samples_uncollated(dataset):
    batches = list(DataLoader(Subset(dataset, range(12)), 2, num_workers=1, collate_fn=list))
    for at, sample in enumerate(sample for batch in batches for sample in batch):
        assert type(sample) is dict
        assert torch.equal(sample["images"], dataset[at]["images"])


def test_a_subclass_and_kept_samples_behave_as_in_any_dataset(dataset, shared):
    class Augmented(ActDataset):
        def __getitem__(self, index):
            return super().__getitem__(index) | {"qpos": torch.zeros(14)}

    assert not next(iter(DataLoader(Augmented(shared / "warehouse"), 2)))["qpos"].any()
    assert type(next(iter(DataLoader(dataset, 2)))) is type(dataset[0]) is dict
    kept = [dataset[0]]
    next(iter(DataLoader(kept)))["images"].zero_()
    assert kept[0]["images"].any()
