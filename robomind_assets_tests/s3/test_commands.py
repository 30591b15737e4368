"""Every command and reader, on a bucket."""

import json
import threading

import pytest
import torch
from torch.utils.data import DataLoader

from robomind_assets.analysis import load_episode, scan_episodes
from robomind_assets.lake.version import open_version
from robomind_assets.training import ActDataset
from robomind_assets.workers.cluster import fault_with
from robomind_assets_tests.s3 import server
from robomind_assets_tests.support import (
    V1,
    contents,
    ingest,
    label,
    publish,
    robomind,
    small_tree,
    verify,
)

pytestmark = pytest.mark.s3


def test_ray_ingests_into_a_bucket_that_stock_pypaimon_and_a_copy_can_read(shared, uri, tmp_path):
    ingest(shared / "input", uri, executor="ray")
    assert contents(uri, V1) == contents(shared / "warehouse")
    copy = server.download(uri, tmp_path / "copy")
    assert contents(copy, V1) == contents(shared / "warehouse")
    assert ingest(shared / "input", copy).episode_count == 5
    assert verify(copy, "--input", shared / "input")["ok"]
    assert not any(
        server.SECRET_KEY.encode() in f.read_bytes() for f in copy.rglob("*.*") if f.is_file()
    )


def test_every_command_works_on_a_copy_from_a_folder(shared, published_uri, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, *_, last = (e.source_episode_key for e in open_version(published_uri).episodes)

    def run(command, *options):
        return robomind(command, "--warehouse", published_uri, *options).stdout

    label(published_uri, first, "--status", "review")
    run("split", "--eval", "0.2")
    run("drop", last, "--yes")
    assert last in run("status", "--json")
    run("publish")
    assert json.loads(run("expire", "--keep", "1", "--yes", "--json"))["versions"] == [V1]
    assert len(json.loads(run("versions", "--json"))) == 1
    assert "4" in run("sql", "select count(*) from episode")
    assert verify(published_uri, "--decode")["ok"]
    run("preview", first, "--output", "out/sheet.png")
    robomind("diagnose", published_uri, "--report", "out/report.html")
    run("export", "--output", "out/small", "--format", "warehouse")
    assert verify("out/small")["ok"]
    run("export", "--output", "out/lerobot")
    assert len(scan_episodes(published_uri).episodes) == 4
    assert (
        load_episode(published_uri, first).instruction
        == load_episode("out/small", first).instruction
    )
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_node_says_whether_it_sees_the_bucket(published_uri, monkeypatch):
    assert fault_with(published_uri) is None
    assert fault_with(server.new_prefix()).startswith("does not see s3://")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "SignatureDoesNotMatch" in fault_with(published_uri)


def test_opening_a_version_takes_no_more_requests_as_a_warehouse_grows(tree, tmp_path, proxy):
    def requests(episodes, versions):
        small_tree(tree / str(episodes), episodes=episodes, frames=4)
        ingest(tree / str(episodes), folder := tmp_path / f"w{episodes}")
        for number in range(1, versions):
            publish(folder, statistics_version=f"v{number}")
        uri = server.upload(folder, server.new_prefix())
        proxy.requests.clear()
        version = open_version(uri)
        assert (len(version.episodes), bool(version.stats)) == (episodes, True)
        return len(proxy.requests)

    assert requests(episodes=20, versions=8) <= requests(episodes=2, versions=3) < 45


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_batchs_images_are_fetched_at_once(shared, published_uri, proxy, method):
    ours, local = (
        ActDataset(at, horizon=2, depth=True) for at in (published_uri, shared / "warehouse")
    )
    ours.__getitems__(
        range(len(ours))
    )  # So that this process has threads and connections to inherit.

    # No image is let through until all of the batch have been asked for.
    together = threading.Barrier(4 * 6, timeout=60)
    proxy.fault = lambda request: request.target.endswith(".blob") and together.wait() and None
    loader = DataLoader(
        ours, 4, sampler=range(8), num_workers=1, multiprocessing_context=method, timeout=90
    )
    for batch, expected in zip(loader, DataLoader(local, 4, sampler=range(8)), strict=True):
        for name in ("images", "depth", "action"):
            assert torch.equal(batch[name], expected[name])
