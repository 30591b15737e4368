"""A warehouse in SeaweedFS on loopback, which shares the machine's cores."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import robomind_assets
from benchmarks.corpora import LARGE, LARGE_THIRD, MANY, TINY, gigabytes, tree_of
from benchmarks.measure import BIN, Places, Target, run, scratch, show, touch_memory, warm
from robomind_assets.lake.storage.store import open_store
from robomind_assets.lake.version import open_version
from robomind_assets.workers.environment import usable_cores
from robomind_assets_tests.s3 import server
from robomind_assets_tests.s3.proxy import proxying

_LATENCY = 0.03
_VOLUME_MEGABYTES = 4096


def _upload(path: Path) -> None:
    with path.open("rb", buffering=0) as file, open_store(server.new_prefix()).uploading() as put:
        put(path.name, ([block] for block in iter(partial(file.read, 2**19), b"")))


def _only_uploading(source: Path) -> None:
    with ProcessPoolExecutor(usable_cores(), get_context("fork")) as pool:
        list(pool.map(_upload, source.rglob("*.hdf5")))


def _ingesting(source: Path, warehouse: str = "") -> None:
    places = ("--input", source, "--warehouse", warehouse or server.new_prefix())
    run((BIN / "robomind", "ingest", *places, "--executor", "local"))


def _seconds(contender, source: Path, places: Places) -> float:
    warm(source)
    touch_memory(places.memory, gigabytes(source))
    began = time.perf_counter()
    contender(source)
    seconds = time.perf_counter() - began
    server.empty_the_bucket()
    return seconds


def _ingest_targets(places: Places) -> Iterator[Target]:
    less, more = tree_of(places.work, LARGE_THIRD), tree_of(places.work, LARGE)
    contenders = {"only uploading": _only_uploading, "robomind ingest": _ingesting}
    table = {}
    for source in (less, more):
        rounds = [
            [_seconds(one, source, places) for one in contenders.values()]
            for _ in range(places.repeats)
        ]
        best = map(min, zip(*rounds, strict=True))
        table[f"{gigabytes(source):.1f} GB"] = dict(zip(contenders, best, strict=True))
    (short, long), added = table.values(), gigabytes(more) - gigabytes(less)
    per_gb = table["each further GB"] = {c: (long[c] - short[c]) / added for c in contenders}
    show("Into a bucket, seconds", table, ".2f")
    ratio = per_gb["robomind ingest"] / per_gb["only uploading"]
    yield Target("Each further GB into a bucket, of only uploading", ratio, 1.3, is_ceiling=True)


def _reading_targets(places: Places, proxy) -> Iterator[Target]:
    from benchmarks.training import samples_a_second, window_dataset
    from robomind_assets.training import ActDataset

    source, uri = places.input or tree_of(places.work, LARGE_THIRD), server.new_prefix()
    _ingesting(source, uri)
    # The peer's S3 client does not survive a fork.
    datasets = {
        "ActDataset": (ActDataset(uri), "fork"),
        "ContiguousWindowDataset": (window_dataset(source, server.stock_options(uri)), "spawn"),
    }
    table = {}
    for proxy.latency in (0, _LATENCY):
        table[f"{1000 * proxy.latency:.0f} ms added"] = {
            name: max(
                samples_a_second(dataset, 2, 5, multiprocessing_context=method)
                for _ in range(places.repeats)
            )
            for name, (dataset, method) in datasets.items()
        }
    proxy.latency = 0
    show("Two workers reading a bucket, samples a second", table)
    near, far = table.values()
    title, ours = "Reading a bucket with 30 ms added,", far["ActDataset"]
    yield Target(f"{title} of its rate with none", 100 * ours / near["ActDataset"], 80, "%")
    yield Target(
        f"{title} against ContiguousWindowDataset", ours / far["ContiguousWindowDataset"], 5
    )


def _opening_targets(places: Places, proxy) -> Iterator[Target]:
    table = {}
    for corpus, versions in ((TINY, 3), (MANY, 3), (TINY, 30)):
        with scratch(places.memory) as folder:
            _ingesting(tree_of(places.work, corpus), str(folder))
            for number in range(1, versions):
                robomind_assets.backfill_canonical_action(folder, statistics_version=f"v{number}")
            uri = server.upload(folder, server.new_prefix())
        proxy.requests.clear()
        episodes = len(open_version(uri).episodes)
        table[f"{episodes} episodes, {versions} versions"] = {"requests": len(proxy.requests)}
    show("Opening the newest version and listing its episodes", table)
    few, *grown = (row["requests"] for row in table.values())
    for name, requests in zip(("episodes", "versions"), grown, strict=True):
        yield Target(f"Requests to open a version, with more {name}", requests / few, 1, "x", True)


def targets(places: Places) -> Iterator[Target]:
    with scratch(places.memory) as folder, server.seaweed(folder, _VOLUME_MEGABYTES) as endpoint:
        if not places.input:
            yield from _ingest_targets(places)
        with proxying(endpoint) as proxy:
            os.environ["AWS_ENDPOINT_URL"] = proxy.endpoint  # Until the server stops.
            yield from _reading_targets(places, proxy)
            if not places.input:
                yield from _opening_targets(places, proxy)
