import os
import pickle
import shutil
import subprocess
import sys
from itertools import takewhile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pypaimon.benchmark.act import hdf5
from pypaimon.benchmark.act import robomind_agilex as reference
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, default_collate

from robomind_assets.errors import ImageError, SettingError
from robomind_assets.training import ActDataset
from robomind_assets.training.timeline import reach_of
from robomind_assets_tests.support import (
    SIZE,
    TRAIN,
    V1,
    flip_image_byte,
    images_of,
    ingest,
    publish,
    recording,
    stock_delete,
    stock_rows,
    stock_update,
)


def assert_equal(ours, theirs):
    for name in theirs.keys() - {"sample_id"}:
        if isinstance(theirs[name], torch.Tensor):
            torch.testing.assert_close(ours[name], theirs[name], rtol=0, atol=0, msg=name)
        else:
            assert ours[name] == theirs[name]


@pytest.mark.parametrize("publisher", ["ours", "reference"])
def test_samples_equal_the_references_hdf5_dataset(shared, tmp_path, publisher):
    warehouse = shared / "warehouse"
    if publisher == "reference":
        reference.run_local_pipeline(shared / "input", warehouse := tmp_path / "w")
    episodes = reference.discover_episodes(shared / "input")
    normalization, _ = hdf5.compute_normalization(episodes)
    for split in ("train", "eval"):
        chosen = [episode for episode in episodes if episode.split == split and episode.success]
        theirs = ConcatDataset(hdf5.Hdf5ACTWindowDataset(e, normalization, 5) for e in chosen)
        ours = ActDataset(
            warehouse, None, split, 5, pad=False, color_order="bgr", float_images=True
        )
        assert len(ours) == len(theirs) > 0
        for index in range(len(theirs)):
            assert_equal(ours[index], theirs[index])


def test_a_default_sample_and_a_red_apple(tree, warehouse):
    recording(tree / TRAIN / "a", frames=6, size=(240, 320))
    ingest(tree, warehouse)
    dataset = ActDataset(warehouse)
    sample = dataset[0]
    assert {k: (v.shape, v.dtype) for k, v in sample.items() if torch.is_tensor(v)} == {
        "qpos": ((14,), torch.float32),
        "action": ((100, 14), torch.float32),
        "is_pad": ((100,), torch.bool),
        "images": ((3, 3, 240, 320), torch.uint8),
    }
    assert (sample["episode_id"], sample["episode_index"], sample["frame_index"]) == ("a", 0, 0)
    assert stock_rows(warehouse, "info")[0]["metadata"]["stored_color_order"] == "bgr"
    # The apple is the one strongly coloured thing in the left half.
    red, green, blue = sample["images"][0, :, :, :145].int()
    assert ((red > 180) & (green < 70)).sum() > 300
    assert not ((blue > 180) & (green < 70)).any()

    actions = torch.tensor([row["action"] for row in stock_rows(warehouse, "frame")])
    restored = dataset.action_normalization.denormalize(sample["action"][~sample["is_pad"]])
    torch.testing.assert_close(restored, actions)
    for size in ((120, 160), (50, 77)):
        small = ActDataset(warehouse, size=size, cameras=["wrist_left", "front"], depth=True)[0]
        assert (small["images"].shape, small["depth"].shape) == ((2, 3, *size), (2, *size))
        means = (
            images.float().mean((1, 2)) for images in (small["images"][1], sample["images"][0])
        )
        torch.testing.assert_close(*means, rtol=0, atol=2)
        assert 500 < small["depth"].min() < small["depth"].max() < 1000


@given(st.lists(st.booleans(), max_size=40))
def test_reach_counts_usable_slots_ahead(flags):
    flags = [*flags, False]
    assert reach_of(np.array(flags)).tolist() == [
        flags[at:].index(False) for at in range(len(flags))
    ]


def test_windows_stop_at_ends_flags_and_deletes_and_the_version_is_pinned(published):
    pinned = ActDataset(published, horizon=4)
    before = pinned[2]
    stock_update(published, "frame", 3, quality_status=2)
    stock_delete(published, "frame", "index = 7")
    stock_delete(published, "episode", "episode_index = 1")
    publish(published)
    frames = {
        row["index"]: row for row in stock_rows(published, "frame") if not row["quality_status"]
    }
    starts = {e["episode_index"]: e["dataset_from_index"] for e in stock_rows(published, "episode")}

    dataset = ActDataset(published, horizon=4)

    anchors = [starts[s["episode_index"]] + s["frame_index"] for s in dataset]
    kept = {episode.episode_index for episode in dataset.episodes}
    assert anchors == [index for index, row in frames.items() if row["episode_index"] in kept]
    whole = 0
    for anchor, sample in zip(anchors, dataset, strict=True):
        ahead = (frames.get(anchor + step, {}) for step in range(4))
        window = list(
            takewhile(lambda row, s=sample: row.get("episode_id") == s["episode_id"], ahead)
        )
        assert sample["is_pad"].tolist() == [step >= len(window) for step in range(4)]
        expected = torch.tensor([row["action"] for row in (window + window[-1:] * 3)[:4]])
        torch.testing.assert_close(
            dataset.action_normalization.denormalize(sample["action"]), expected
        )
        whole += len(window) == 4
    assert len(ActDataset(published, horizon=4, pad=False)) == whole
    assert_equal(pinned[2], before)
    assert_equal(ActDataset(published, V1, horizon=4)[2], before)


def test_an_instruction_falls_back_on_the_task(published):
    stock_update(published, "episode", 0, instruction="Put it down")
    publish(published)
    dataset = ActDataset(published)
    (batch,) = DataLoader(dataset, 2, sampler=[0, len(dataset) - 1])
    assert batch["task"] == ["1_appleblueplate", "2_appleblueplate_far"]
    assert batch["instruction"] == ["Put it down", "2_appleblueplate_far"]


def test_choosing_episodes(shared):
    def indices(**options):
        return [e.episode_index for e in ActDataset(shared / "warehouse", **options).episodes]

    assert (indices(), indices(split="eval")) == ([0, 1, 4], [2])
    assert indices(include_failed=True, tasks=["2_appleblueplate_far"]) == [3, 4]
    keys = [row["source_episode_key"] for row in stock_rows(shared / "warehouse", "episode")]
    assert indices(episodes=[keys[2], keys[0]]) == [0, 2]
    assert indices(episodes=keys[:3], split="train") == [0, 1]
    for mistake, cause in (
        ({"episodes": keys}, "Include failed episodes"),
        ({"history": 0}, "positive integers"),
        ({"normalize": "task"}, "Give 'version', 'selection' or another"),
        ({"split": "dev"}, "only in eval, train"),
        ({"tasks": ["x"]}, "no task x"),
        ({"cameras": ["top"]}, "no camera 'top'"),
        ({"size": 24}, "Give .height, width."),
        ({"horizon": 4.0}, "positive integers"),
        ({"pad": False}, "100 valid frames in a row"),
    ):
        with pytest.raises(SettingError, match=cause):
            indices(**mistake)


# The test process has threads of pyarrow's, as a user's would.
@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", [None, "fork", "spawn"])
def test_under_a_data_loader(shared, start):
    dataset = pickle.loads(pickle.dumps(ActDataset(shared / "warehouse", horizon=3)))
    first = dataset[0]
    sampler = DistributedSampler(dataset, num_replicas=2, rank=1)
    workers = {"num_workers": 1, "multiprocessing_context": start} if start else {}
    batches = list(DataLoader(dataset, 8, sampler=sampler, **workers))
    order = list(sampler)
    for at, batch in enumerate(batches):
        assert_equal(batch, default_collate([dict(dataset[i]) for i in order[8 * at : 8 * at + 8]]))
    assert batches[0]["images"].shape == (8, 3, 3, *SIZE)
    assert_equal(dataset[0], first)


def test_reading_keeps_no_file_open(shared):
    dataset = ActDataset(shared / "warehouse", depth=True)
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    assert len(list(dataset)) == len(dataset)
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208


def test_a_corrupt_image_names_its_episode_and_frame(published, shared):
    source = sorted((shared / "input").rglob("*.hdf5"))[0]
    flip_image_byte(published, images_of(source)[4])
    with pytest.raises(ImageError, match=f"Episode {source.parent.parent.name}, frame 4"):
        ActDataset(published)[4]


def test_it_needs_no_source_no_dagster_and_no_ray(tree, files, warehouse, tmp_path):
    ingest(tree, warehouse)
    shutil.rmtree(tree)
    code = """import sys; from robomind_assets.training import ActDataset
ActDataset(sys.argv[1])[0]; assert not {"dagster", "ray", "h5py"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code, warehouse.rename(tmp_path / "moved")], check=True)
