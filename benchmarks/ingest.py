"""Whole ingest commands, beside pypaimon's importer and `cp`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import psutil
from pypaimon.benchmark.act import robomind_agilex

import robomind_assets
from benchmarks.corpora import LARGE, LARGE_THIRD, MANY, TINY, gigabytes, tree_of
from benchmarks.measure import (
    BIN,
    DEFINITIONS,
    MAIN_JOB,
    Places,
    Target,
    best_times,
    chill,
    job_settings,
    run,
    scratch,
    show,
    touch_memory,
    warm,
)

EXECUTORS = ("local", "ray")
OURS = tuple(f"dagster {executor}" for executor in EXECUTORS)
EMPTY_ASSETS = "benchmarks.empty_assets"
EVERYONE = ("cp", "reference local", "reference ray", *OURS, "robomind local", "robomind ray")


def _seconds(
    contender: str, source: Path, into: Path, places: Places, is_cold: bool = False
) -> float:
    program, _, mode = contender.partition(" ")
    with scratch(places.work) as home, scratch(into) as folder:
        warehouse = folder / "warehouse"
        command = {
            "cp": ("sh", "-c", 'cp -r "$0" "$1" && sync -f "$1"', source, warehouse),
            "reference": (sys.executable, "-m", "benchmarks.reference", mode, source, warehouse),
            "dagster": MAIN_JOB,
            "empty": [EMPTY_ASSETS if part == DEFINITIONS else part for part in MAIN_JOB],
            "robomind": (BIN / "robomind", "ingest"),
        }[program]
        os.sync()  # Or the disk would still be discarding what the last contender wrote.
        (chill if is_cold else warm)(source)
        touch_memory(places.memory, gigabytes(source) * (2 if is_cold else 1))
        return run(command, job_settings(home, source, warehouse, mode) | {"HOME": home}).seconds


def _race(
    contenders: tuple[str, ...], source: Path, places: Places, is_cold: bool = False
) -> dict[str, float]:
    into = places.work if is_cold else places.memory
    rounds = [
        [_seconds(contender, source, into, places, is_cold) for contender in contenders]
        for _ in range(places.repeats)
    ]
    return dict(zip(contenders, map(min, zip(*rounds, strict=True)), strict=True))


def _worker_mb(executor: str, source: Path, places: Places) -> float:
    """The most memory that any one worker had to itself, sampled in a run that is not timed."""
    peak = 0
    with scratch(places.memory) as folder:
        command = [BIN / "robomind", "ingest", "--input", source, "--warehouse", folder]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        driver = psutil.Popen([*command, "--executor", executor], **quiet)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for child in driver.children(recursive=True):
                    if "run_task" in child.name() or "workers/process.py" in " ".join(
                        child.cmdline()
                    ):
                        peak = max(peak, child.memory_full_info().uss)
    assert driver.returncode == 0
    assert peak
    return peak / 1e6


def _statistics_times(source: Path, places: Places) -> dict[str, float]:
    tags = (f"v{number}" for number in count())
    with scratch(places.memory) as warehouse:
        robomind_assets.run_local_pipeline(source, warehouse)

        def timed(function):
            return lambda: function(warehouse, statistics_version=next(tags))

        return best_times(
            5,
            reference=timed(robomind_agilex.refresh_action_statistics),
            stat=timed(robomind_assets.refresh_action_statistics),
            publish=timed(robomind_assets.backfill_canonical_action),
        )


def targets(places: Places) -> Iterator[Target]:
    large = places.input or tree_of(places.work, LARGE)
    name = "input" if places.input else "large"
    times = {name: _race(EVERYONE, large, places)}
    for executor in EXECUTORS:
        speedup = times[name][f"reference {executor}"] / times[name][f"dagster {executor}"]
        yield Target(f"Ingest {name}, {executor}, against the reference's same mode", speedup, 2.5)
        yield Target(
            f"Private memory of a {executor} worker",
            _worker_mb(executor, large, places),
            300,
            " MB",
            True,
        )
    times[f"{name}, cold"] = _race(("cp", *OURS), large, places, is_cold=True)

    if not places.input:
        third, many = tree_of(places.work, LARGE_THIRD), tree_of(places.work, MANY)
        added = gigabytes(large) - gigabytes(third)
        for cold, peers in (("", ("cp", "reference local")), (", cold", ("cp",))):
            less = times[f"a third of large{cold}"] = _race(
                (*peers, *OURS), third, places, bool(cold)
            )
            per_gb = {c: (times[f"large{cold}"][c] - t) / added for c, t in less.items()}
            times[f"each further GB{cold}"] = per_gb
            for executor, ours in zip(EXECUTORS, OURS, strict=True):
                title = f"Each further GB{cold}, {executor}, against"
                yield Target(f"{title} cp", per_gb["cp"] / per_gb[ours], 1 if cold else 1.3)
                if not cold:
                    yield Target(
                        f"{title} the reference", per_gb["reference local"] / per_gb[ours], 6
                    )

        patient = replace(places, repeats=3 * places.repeats)
        tiny = times["tiny"] = _race(("empty assets", *OURS), tree_of(places.work, TINY), patient)
        added = tiny["dagster local"] - tiny["empty assets"]
        yield Target("Ingest tiny, beyond five empty assets", added, 0.43, " s", True)
        times["many"] = _race(tuple(c for c in EVERYONE if c != "reference ray"), many, places)
        for executor, bound in zip(EXECUTORS, (4, 3), strict=True):
            ours = f"dagster {executor}"
            yield Target(
                f"Ingest many, {executor}",
                times["many"]["reference local"] / times["many"][ours],
                bound,
            )
        statistics = _statistics_times(many, places)
        show("Statistics of many, seconds in process", {"many": statistics}, ".2f")
        yield Target(
            "Recomputing the statistics of many", statistics["reference"] / statistics["stat"], 5
        )
    show(f"Ingest, seconds ({name} is {gigabytes(large):.1f} GB)", times, ".2f")
