"""What a further GB of each robot's files costs to ingest, beside AgileX's."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.corpora import gigabytes, kept
from benchmarks.measure import Places, Target, scratch, show, touch_memory, warm
from robomind_assets import ingest_local
from robomind_assets.contract.field_maps import DEFAULT
from robomind_assets.sample.layouts import LAYOUTS, RAW_ALOHA
from robomind_assets.sample.tree import write_sample

ROWS = {name: (name, layout) for name, layout in LAYOUTS.items()}
ROWS["aloha, raw arrays"] = ("aloha", RAW_ALOHA)
_EPISODES = 4
_ROUNDS_A_REPEAT = 3


def _corpora(work: Path, row: str) -> tuple[Path, Path]:
    """As many files of next to nothing, whose time is the start-up's, and about 1 GB."""
    name, options = row.replace(", ", "-").replace(" ", "-"), {"layout": ROWS[row][1], "hold": 1000}

    def make(size: str, frames: int) -> Path:
        return kept(
            work / f"robot-{name}-{size}",
            lambda folder: write_sample(folder, episodes=_EPISODES, frames=frames, **options),
        )

    little = make("little", frames := 4)
    return little, make("much", round(frames / gigabytes(little)))


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _cost(robot: str, source: Path, places: Places) -> tuple[float, float]:
    """Seconds on the clock, and on processors."""
    warm(source)
    with scratch(places.memory) as warehouse:
        began, used = time.perf_counter(), _cpu_seconds()
        result = ingest_local(source, warehouse, robot=robot)
        cost = time.perf_counter() - began, _cpu_seconds() - used
    assert result.episode_count == _EPISODES
    return cost


def targets(places: Places) -> Iterator[Target]:
    with ProcessPoolExecutor() as pool:
        corpora = dict(zip(ROWS, pool.map(_corpora, [places.work] * len(ROWS), ROWS), strict=True))
    os.sync()
    touch_memory(places.memory, 2)
    costs = {source: [] for pair in corpora.values() for source in pair}
    # In one process and in turns, since starting Python, or a slow spell, costs more than a GB.
    for _ in range(_ROUNDS_A_REPEAT * places.repeats):
        for row, pair in corpora.items():
            for source in pair:
                costs[source].append(_cost(ROWS[row][0], source, places))

    table = {}
    for row, (little, much) in corpora.items():
        added = gigabytes(much) - gigabytes(little)
        table[row] = {"GB": added} | {
            title: (min(c[at] for c in costs[much]) - min(c[at] for c in costs[little])) / added
            for at, title in enumerate(("Seconds a GB", "CPU seconds a GB"))
        }
    show("Each further GB, by robot", table, ".2f")
    # A GB takes under half a second, which any other program can double on the clock.
    usual = table.pop(DEFAULT)["CPU seconds a GB"]
    for row, cells in table.items():
        title = f"CPU time for a further GB of {row}, against AgileX's"
        yield Target(title, cells["CPU seconds a GB"] / usual, 1.2, is_ceiling=True)
