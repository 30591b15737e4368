"""Getting the disk back, and what a warehouse's age and size cost its commands."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import robomind_assets
from benchmarks import corpora
from benchmarks.corpora import Corpus, kept, parts_of, tree_of
from benchmarks.measure import BIN, MAIN_JOB, Places, Target, job_settings, run, scratch, show
from robomind_assets.contract.tables import MEMBERS
from robomind_assets.curation.editing import editing
from robomind_assets.lake.publish.info import publish
from robomind_assets.lake.publish.statistics import refresh_statistics

_KEPT, _DROPPED = "1_appleblueplate", "2_appleblueplate_far"
_INGEST = BIN / "robomind", "ingest", "--executor", "local"


def _robomind(warehouse: Path, *arguments: str | Path) -> float:
    return run([BIN / "robomind", *arguments], {"ROBOMIND_WAREHOUSE": warehouse}).seconds


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def _dropping_half(places: Places, corpus: Corpus) -> dict[str, float]:
    source = tree_of(places.work, corpus)
    with scratch(places.work) as folder:
        halved, fresh = folder / "halved", folder / "fresh"
        for tree, warehouse in ((source, halved), (source / _KEPT, fresh)):
            run([*_INGEST, "--input", tree, "--warehouse", warehouse])
        figures = {"MB before": _megabytes(halved)}
        figures["drop, s"] = _robomind(halved, "drop", "--task", _DROPPED, "--yes")
        _robomind(halved, "publish")
        figures["expire, s"] = _robomind(halved, "expire", "--keep", "1", "--yes")
        return figures | {"MB after": _megabytes(halved), "MB, fresh": _megabytes(fresh)}


def _grown(work: Path, appends: int, is_at_once: bool = False) -> Path:
    """A folder with `input` and `warehouse`. Each append has five episodes, and makes a version."""

    def grow(folder: Path) -> None:
        (folder / "input").mkdir(parents=True)
        for part in (parts := parts_of(work, Corpus("short", (5,) * appends))):
            (folder / "input" / part.name).symlink_to(part)
            if not is_at_once or part == parts[-1]:
                robomind_assets.run_local_pipeline(
                    folder / "input", folder / "warehouse", concurrency=1
                )

    return kept(work / f"{appends}-appends{'-at-once' * is_at_once}", grow)


def _with_versions(work: Path, count: int) -> Path:
    """A fifth of them come from appends."""

    def add(warehouse: Path) -> None:
        shutil.copytree(_grown(work, count // 5) / "warehouse", warehouse)
        with editing(warehouse, "robomind", "benchmark") as writer:
            group = writer.group
            for tag in (f"again-{number}" for number in range(count - count // 5)):
                writer.apply(refresh_statistics(group, *map(group.latest, MEMBERS[:2]), tag))
                writer.apply(publish(*map(group.latest, MEMBERS), writer, tag))

    return kept(work / f"{count}-versions", add)


def _best(places: Places, **calls) -> dict[str, float]:
    """In turns, after a first round that fills the caches."""
    rounds = [{name: call() for name, call in calls.items()} for _ in range(places.repeats + 2)]
    return {name: min(seconds[name] for seconds in rounds[1:]) for name in calls}


def targets(places: Places) -> Iterator[Target]:
    halves = {"a third of large": corpora.LARGE_THIRD, "many": corpora.MANY}
    table = {name: _dropping_half(places, corpus) for name, corpus in halves.items()}
    show("Dropping half", table)
    for name, row in table.items():
        excess = 100 * (row["MB after"] / row["MB, fresh"] - 1)
        yield Target(f"Half of {name} dropped, above a fresh half", excess, 5, "%", True)

    work, pairs = places.work, {}
    listing = {n: partial(_robomind, _with_versions(work, n), "versions") for n in (1000, 10)}
    pairs["`versions` with 1,000 versions, against 10", 3] = listing.values()
    grown = _grown(work, 200), _grown(work, 200, is_at_once=True)
    pairs["Nothing new after 200 appends, against one: `robomind ingest`", 1.5] = [
        partial(_robomind, f / "warehouse", *_INGEST[1:], "--input", f / "input") for f in grown
    ]
    full = Corpus("short", (1000,) * 10 + (629,))
    ingest = partial(robomind_assets.run_local_pipeline, tree_of(work, full))
    large = kept(work / "10629-warehouse", ingest)
    pairs["`status` on 10,629 short, against a `sql` count", 1] = [
        partial(_robomind, large, "status"),
        partial(_robomind, large, "sql", "select count(*) from episode"),
    ]
    with scratch(work) as first, scratch(work) as second:
        settings = [
            job_settings(home, folder / "input", folder / "warehouse", "ray")
            for home, folder in zip((first, second), grown, strict=True)
        ]
        pairs["Nothing new after 200 appends, against one: the Dagster job", 1.5] = [
            lambda own=own: run(MAIN_JOB, own).seconds for own in settings
        ]
        times = {key: _best(places, seconds=a, against=b) for key, (a, b) in pairs.items()}
    show("Age and size", {name: row for (name, _), row in times.items()}, ".2f")
    for (name, bound), row in times.items():
        yield Target(name, row["seconds"] / row["against"], bound, is_ceiling=True)
