"""Every operation at the real dataset's size, with tiny images so that it fits a disk."""

import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import robomind_assets
from benchmarks.corpora import Corpus, parts_of
from benchmarks.measure import (
    BIN,
    MAIN_JOB,
    Cost,
    Places,
    Target,
    job_settings,
    run,
    scratch,
    show,
    warm,
)
from robomind_assets.sample.tree import write_sample
from robomind_assets_tests.pipeline.dev_server import browser_page, dev_server

_SHORT, _FULL = "1,000 short", "10,629 short"
_LONG, _LONG_X10 = "1,000 long", "10,000 long"
_FEW_APPENDS, _APPENDS = "20 appends", "200 appends"
_SIZES = {
    _SHORT: Corpus("short", (1000,)),
    _FULL: Corpus("short", (1000,) * 10 + (629,)),
    _LONG: Corpus("long", (1000,)),
    _LONG_X10: Corpus("long", (1000,) * 10),
    _FEW_APPENDS: Corpus("short", (5,) * 20),
    _APPENDS: Corpus("short", (5,) * 200),
}
_QUERY = "select episode_index, avg(action[1]) from frame where quality_status = 0 group by 1"


def _asset_page_seconds(home: Path) -> float:
    with dev_server(home) as (address, _), browser_page() as page:
        page.goto(f"{address}/overview")  # So that the UI's own scripts are already loaded.
        page.wait_for_timeout(3000)
        began = time.perf_counter()
        page.goto(f"{address}/assets/frame?view=partitions")
        page.get_by_text(re.compile(r"\.00$")).first.wait_for()
        return time.perf_counter() - began


def _measure(size: str, places: Places) -> tuple[dict[str, Cost], list[float]]:
    parts = parts_of(places.work, _SIZES[size])
    with scratch(places.work) as folder:
        source, warehouse, home = (folder / name for name in ("input", "warehouse", "home"))
        source.mkdir()
        home.mkdir()
        settings = job_settings(home, source, warehouse, "ray")
        costs = {}
        for part in parts:
            (source / part.name).symlink_to(part)
            if "appends" in size:
                robomind_assets.run_local_pipeline(source, warehouse, concurrency=1)
        if "appends" not in size:
            warm(*parts)
            costs["first ingest"] = run(MAIN_JOB, settings)
        warm(warehouse)
        costs["nothing new"] = run(MAIN_JOB, settings)
        (added,) = write_sample(source / "added", episodes=1, frames=16, size=(8, 8), seed=9999)
        costs["one more file"] = run(MAIN_JOB, settings)
        commands = {
            "label": (added.parent.parent.name, "--status", "review", "--frames", "2:5"),
            "publish": (),
            "verify": (),
            "versions": (),
            "sql": (_QUERY, "--csv"),
            "diagnose": (warehouse, "--report", folder / "report.html"),
        }
        for name, arguments in commands.items():
            costs[name] = run([BIN / "robomind", name, *arguments], settings)
        for name, probe in (("sensor ticks", "sensor"), ("open ActDataset", "dataset")):
            warm(warehouse)
            cost = run([sys.executable, "-m", "benchmarks.probes", probe], settings)
            seconds, *rates = map(float, cost.output.split())
            costs[name] = cost._replace(seconds=seconds)
        costs["asset page"] = Cost(_asset_page_seconds(home), float("nan"), "")
        return costs, rates


def targets(places: Places) -> Iterator[Target]:
    sizes = [size for size in _SIZES if places.is_full or size != _LONG_X10]
    costs, rates = {}, {}
    for size in sizes:
        costs[size], rates[size] = _measure(size, places)
        cells = {
            name: f"{cost.seconds:.1f} s, {cost.peak_mb:.0f} MB"
            for name, cost in costs[size].items()
        }
        print(size, cells, rates[size], file=sys.stderr, flush=True)
    for title, field, number in (("seconds", "seconds", ".1f"), ("peak MB", "peak_mb", ".0f")):
        rows = {
            op: {s: getattr(costs[s][op], field) for s in sizes if op in costs[s]}
            for op in costs[_SHORT]
        }
        show(f"Scale, {title}", rows, number)
    first_and_best = {
        "first 3 s": {s: rates[s][0] for s in sizes},
        "best 3 s": {s: max(rates[s]) for s in sizes},
    }
    show("Scale, ActDataset samples a second", first_and_best, ".0f")

    for small, large in ((_SHORT, _FULL), (_LONG, _LONG_X10), (_FEW_APPENDS, _APPENDS)):
        if large in costs:
            growth = {
                op: costs[large][op].seconds / cost.seconds for op, cost in costs[small].items()
            }
            worst = max(growth, key=growth.__getitem__)
            yield Target(
                f"{large} against {small}, at worst ({worst})", growth[worst], 12, "x", True
            )
            yield Target(
                f"ActDataset on {large}, of {_SHORT}",
                100 * max(rates[large]) / max(rates[_SHORT]),
                70,
                "%",
            )
    for size in (size for size in (_FULL, _LONG_X10) if size in costs):
        share = costs[size]["one more file"].seconds / costs[size]["first ingest"].seconds
        yield Target(f"Adding one file to {size}, of the first ingest", 100 * share, 5, "%", True)
        yield Target(
            f"Driver memory, {size}", costs[size]["first ingest"].peak_mb, 1500, " MB", True
        )
