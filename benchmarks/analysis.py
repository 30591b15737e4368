"""Scans and diagnostics of LeRobot datasets, beside Calibra."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from calibra.analyzers.coverage import CoverageEntropyAnalyzer
from calibra.analyzers.smoothness import ControlSmoothnessAnalyzer
from calibra.analyzers.temporal import TemporalAnalyzer
from calibra.ingestion.adapters.lerobot import LeRobotReader

from benchmarks import preview
from benchmarks.corpora import kept
from benchmarks.measure import Places, Target, best_times, run, show
from robomind_assets.analysis import diagnose, scan_episodes
from robomind_assets.contract.vectors import from_matrix


def _write_lerobot(folder: Path, episodes: int, image_bytes: int = 0, frames: int = 640) -> None:
    rng, steps = np.random.default_rng(0), np.arange(frames)
    (folder / "data/chunk-000").mkdir(parents=True)
    for episode in range(episodes):
        action = rng.normal(0, 0.01, (frames, 14)).cumsum(axis=0).astype(np.float32)
        columns = {
            "observation.state": from_matrix(np.roll(action, 2, axis=0)),
            "action": from_matrix(action),
            "timestamp": (steps / 30).astype(np.float32),
            "frame_index": steps,
            "episode_index": np.full(frames, episode),
            "index": episode * frames + steps,
            "task_index": np.zeros(frames, np.int64),
        }
        if image_bytes:
            columns["observation.top"] = [
                {"bytes": rng.bytes(image_bytes), "path": ""} for _ in steps
            ]
        pq.write_table(pa.table(columns), folder / f"data/chunk-000/episode_{episode:06d}.parquet")
    features = {
        name: {"dtype": "image" if name == "observation.top" else "float32"} for name in columns
    }
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text(
        json.dumps({"codebase_version": "v2.1", "features": features})
    )
    (folder / "meta/tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": "wander"}))


def _calibra_diagnostics(path: str) -> None:
    batch = LeRobotReader().read(path)
    for analyzer in (TemporalAnalyzer, ControlSmoothnessAnalyzer, CoverageEntropyAnalyzer):
        analyzer().analyze(batch)


def _race(path: str) -> dict[str, float]:
    ours, theirs = scan_episodes(path).episodes, LeRobotReader().read(path).episodes
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(a.actions, b.actions, strict=True)
        np.testing.assert_array_equal(a.timestamps, b.timestamps, strict=True)
        assert any(np.array_equal(a.observations["state"], o) for o in b.observations.values())
    # Neither side draws a report. The summary is in, since frames are located only for that.
    return best_times(
        5,
        scan=lambda: scan_episodes(path),
        calibra_scan=lambda: LeRobotReader().read(path),
        diagnose=lambda: diagnose(scan_episodes(path)).summary(),
        calibra_diagnose=lambda: _calibra_diagnostics(path),
    )


def targets(places: Places) -> Iterator[Target]:
    made = kept(places.work / "lerobot-1000", partial(_write_lerobot, episodes=1000))
    sources = {"1,000 episodes": (made, 3)}
    if places.lerobot:
        sources[places.lerobot.name] = (places.lerobot, 2)
    table = {name: _race(str(path)) for name, (path, _) in sources.items()}
    show("Analysis, seconds in process", table, ".3f")
    for name, times in table.items():
        yield Target(
            f"Scan of {name}, against Calibra",
            times["calibra_scan"] / times["scan"],
            sources[name][1],
        )
        yield Target(
            f"Scan and diagnostics of {name}", times["calibra_diagnose"] / times["diagnose"], 3
        )

    scan = (
        "import sys; from robomind_assets.analysis import scan_episodes; scan_episodes(sys.argv[1])"
    )
    peaks = []
    for name, size in (("lerobot-plain", 0), ("lerobot-images", 32_000)):
        folder = kept(places.work / name, partial(_write_lerobot, episodes=100, image_bytes=size))
        peaks.append(run([sys.executable, "-c", scan, folder]).peak_mb)
    yield Target(
        "Peak memory with 2 GB of images, against none", 100 * peaks[1] / peaks[0], 110, "%", True
    )
    yield from preview.targets(places)
