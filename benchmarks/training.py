"""Random batches of 8 through a DataLoader, beside pypaimon's datasets and bare decoding."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pypaimon.multimodal
import simplejpeg
import torch
from pypaimon.benchmark.act import hdf5, paimon, robomind_agilex
from torch.utils.data import ConcatDataset, DataLoader, Dataset, RandomSampler

import robomind_assets
from benchmarks.corpora import LARGE, MANY, kept, tree_of
from benchmarks.measure import Places, Target, scratch, show, warm
from robomind_assets.sample.tree import AGILEX
from robomind_assets.training import ActDataset

BATCH, HORIZON = 8, 100


class _OnlyDecoding(Dataset):
    """The floor: three JPEGs from memory into one reused buffer, which is handed to no one."""

    def __init__(self, paths: list[Path]) -> None:
        self._frames = []
        for path in paths[:8]:
            with h5py.File(path) as file:
                columns = [file[camera.dataset][::8] for camera in AGILEX.rgb_cameras]
            self._frames += zip(*columns, strict=True)
        self._buffer = np.empty_like(simplejpeg.decode_jpeg(self._frames[0][0]))

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> int:
        for image in self._frames[index]:
            simplejpeg.decode_jpeg(image, "bgr", buffer=self._buffer)
        return index


def samples_a_second(dataset: Dataset, workers: int = 0, seconds: float = 3, **options) -> float:
    """Without workers it runs on one core. The first batches are not timed."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[: max(1, workers)])
    torch.set_num_threads(1)
    try:
        sampler = RandomSampler(dataset, replacement=True, num_samples=10**9)
        batches = iter(DataLoader(dataset, BATCH, sampler=sampler, num_workers=workers, **options))
        for _ in range(2 + 2 * workers):
            next(batches)
        began, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            next(batches)
            count += BATCH
        return count / elapsed
    finally:
        os.sched_setaffinity(0, cores)


def _trainable(episodes: list) -> list:
    return [e for e in episodes if e.split == "train" and e.success and e.frame_count >= HORIZON]


def window_dataset(source: Path, options: dict[str, str]) -> Dataset:
    """pypaimon's own, on the warehouse that these catalog options name."""
    episodes = robomind_agilex.discover_episodes(source)
    normalization, _ = hdf5.compute_normalization(_trainable(episodes))
    connection = pypaimon.multimodal.connect(database="robomind", options=options)
    return (
        connection.get_table("agilex__frame")
        .scan()
        .to_contiguous_window_dataset(
            frame_offsets={"action": range(HORIZON)},
            columns=paimon.QPOS_COLUMNS + paimon.ACTION_COLUMNS + paimon.IMAGE_COLUMNS,
            group_key="episode_index",
            order_key="frame_index",
            boundary="drop",
            adapter=paimon.PaimonACTAdapter(normalization, [e.episode_id for e in episodes]),
        )
    )


def _contenders(source: Path, ours: Path, theirs: Path) -> dict[str, Dataset]:
    train = _trainable(robomind_agilex.discover_episodes(source))
    normalization, _ = hdf5.compute_normalization(train)
    return {
        "ContiguousWindowDataset": window_dataset(source, {"warehouse": str(theirs)}),
        "reference HDF5": ConcatDataset(
            hdf5.Hdf5ACTWindowDataset(e, normalization, HORIZON) for e in train
        ),
        "only decoding": _OnlyDecoding([episode.path for episode in train]),
        "ActDataset": ActDataset(ours),
        "ActDataset, float": ActDataset(ours, pad=False, color_order="bgr", float_images=True),
    }


def targets(places: Places) -> Iterator[Target]:
    corpora = {"large": LARGE, "many": MANY}
    sources = (
        {"input": places.input}
        if places.input
        else {n: tree_of(places.work, c) for n, c in corpora.items()}
    )
    table = {}
    for name, source in sources.items():
        with scratch(places.work) as folder:
            robomind_assets.run_local_pipeline(source, folder / "ours")
            home = folder if places.input else places.work
            theirs = kept(
                home / f"{name}-reference", partial(robomind_agilex.run_local_pipeline, source)
            )
            contenders = _contenders(source, folder / "ours", theirs)
            for workers, mode in ((0, "one core"), (2, "two workers")):
                rounds = []
                for _ in range(places.repeats + 1):
                    warm(source, folder / "ours", theirs)
                    rounds.append([samples_a_second(d, workers) for d in contenders.values()])
                rates = dict(zip(contenders, np.max(rounds, axis=0).tolist(), strict=True))
                table[f"{name}, {mode}"] = rates
                yield from _compared(f"Reading {name}, {mode}", rates, name == "many")
    show("Training reads, samples a second", table, ".0f")


def _compared(title: str, rates: dict[str, float], is_tiny: bool) -> Iterator[Target]:
    window, ours = rates["ContiguousWindowDataset"], rates["ActDataset"]
    yield Target(f"{title}, against ContiguousWindowDataset", ours / window, 30 if is_tiny else 7)
    if not is_tiny:
        yield Target(f"{title}, of only decoding", 100 * ours / rates["only decoding"], 85, "%")
        peer = max(window, rates["reference HDF5"])
        yield Target(
            f"{title}, float, against the faster peer", rates["ActDataset, float"] / peer, 3
        )
