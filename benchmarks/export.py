"""`robomind export`, beside LeRobot's own writer."""

import shutil
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import av
import h5py
import numpy as np
from simplejpeg import decode_jpeg

from benchmarks import corpora
from benchmarks.measure import BIN, PROJECT, Places, Target, run, scratch, show, warm
from robomind_assets.sample.tree import AGILEX

PEER = (PROJECT / ".venv-act/bin/python", "-m", "benchmarks.lerobot_peer")
OFFLINE = {"HF_HUB_OFFLINE": "1"}
_EVERY = 7  # Odd, so that keyframes and others take turns.


def psnr(source: Path, dataset: Path) -> float:
    """Of the videos against the JPEGs. Every frame is counted, since the peer can drop some."""
    errors = []
    for camera in AGILEX.rgb_cameras:
        jpegs = []
        for path in sorted(source.rglob("*.hdf5"), key=str):
            with h5py.File(path) as file:
                jpegs += list(file[camera.dataset])
        videos = sorted(dataset.glob(f"videos/*.{camera.name}/*/*.mp4"))
        frames = chain.from_iterable(av.open(video).decode(video=0) for video in videos)
        for jpeg, frame in islice(zip(jpegs, frames, strict=True), None, None, _EVERY):
            shown = frame.to_ndarray(format="rgb24").astype(np.float32)
            errors.append(np.square(shown - decode_jpeg(jpeg, "bgr")).mean())
    return 10 * np.log10(255**2 / np.mean(errors))


def targets(places: Places) -> Iterator[Target]:
    if places.footage:
        source = corpora.filmed(places.work, places.footage)
    else:
        source = places.input or corpora.tree_of(places.work, corpora.LARGE_THIRD)
    with scratch(places.work) as folder:
        ingest = BIN / "robomind", "ingest", "--executor", "local", "--input", source
        ours = BIN / "robomind", "export", "--split", "all", "--include-failed"
        warehouse = {"ROBOMIND_WAREHOUSE": folder / "warehouse"}
        ingest_seconds = run(ingest, warehouse).seconds
        commands = {
            "ours": (*ours, "--output"),
            "ours on Ray": (*ours, "--executor", "ray", "--output"),
            "ours, AV1": (*ours, "--codec", "av1", "--output"),
            **{f"peer, {m}": (*PEER, "write", m, source) for m in ("streaming", "png", "x264")},
        }
        seconds = {name: [] for name in commands}
        for _ in range(places.repeats):
            for name, command in commands.items():
                shutil.rmtree(folder / name, ignore_errors=True)
                warm(source, folder / "warehouse")
                seconds[name].append(run((*command, folder / name), warehouse | OFFLINE).seconds)
        reads = run((*PEER, "read", *(folder / name for name in commands)), OFFLINE).output.split()
        table = {
            name: {
                "seconds": min(seconds[name]),
                "MB": sum(f.stat().st_size for f in (folder / name).rglob("*.*")) / 1e6,
                "PSNR": psnr(source, folder / name),
                "ms to read a sample": float(read),
            }
            for name, read in zip(commands, reads, strict=True)
        }
    show(f"Export of {source.name}, whose ingest took {ingest_seconds:.1f} s", table)

    def ratio(figure: str, peer: str = "streaming") -> float:
        return table[f"peer, {peer}"][figure] / table["ours"][figure]

    yield Target("Export, against LeRobot's streaming writer", ratio("seconds"), 6)
    lost = table["peer, streaming"]["PSNR"] - table["ours"]["PSNR"]
    yield Target("Its PSNR, below that writer's", lost, 0.5, " dB", True)
    yield Target("Its size, against that writer's", 1 / ratio("MB"), 1.5, is_ceiling=True)
    yield Target("LeRobot reading ours, against its own", ratio("ms to read a sample"), 1)
    yield Target("Export, against the writer without streaming", ratio("seconds", "png"), 12)
    yield Target("Export, against streaming with our codec settings", ratio("seconds", "x264"), 2)
