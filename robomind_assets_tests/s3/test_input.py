"""Recordings and archives in a bucket."""

import io
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets import warehouse_status
from robomind_assets.errors import BucketError, SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.store import open_store
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.s3.bucket import Bucket
from robomind_assets.source import objects
from robomind_assets_tests.ingest.test_archives import tables
from robomind_assets_tests.packing import packed, write_parts
from robomind_assets_tests.s3 import server
from robomind_assets_tests.support import (
    BIN,
    TRAIN,
    episodes_by_key,
    ingest,
    key_of,
    recording,
    verify,
)
from robomind_assets_tests.workers.cluster import LOOPBACK, running_cluster

pytestmark = pytest.mark.s3


def put(uri, data):
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    Bucket(bucket).put(key, data)


@pytest.fixture
def download(shared, tmp_path, uri):
    """The shared tree, with one task loose and the other as a split archive."""
    tree, folder = shared / "input", tmp_path / "download"
    packed_task, loose_task = sorted(tree.iterdir())
    write_parts(packed(sorted(packed_task.rglob("*.hdf5")), tree), folder / "a.tar.gz")
    server.upload(loose_task, f"{uri}/{loose_task.name}")
    return server.upload(folder, uri)


def test_a_two_node_cluster_ingests_from_a_bucket_to_a_bucket(shared, download, warehouse):
    target = server.new_prefix()
    with running_cluster() as cluster:
        run = subprocess.run(
            [BIN / "robomind", "ingest", "--input", download, "--warehouse", target],
            env=os.environ | LOOPBACK | {"RAY_ADDRESS": cluster.address},
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
    assert run.returncode == 0, run.stderr
    assert tables(server.download(target, warehouse)) == tables(shared / "warehouse")
    assert verify(target, "--input", download)["files_checked"] == 5


def test_objects_are_read_only_when_they_are_new(download, tree, warehouse, proxy):
    ingest(download, warehouse)
    uris = [row["metadata"]["source"]["uri"] for row in episodes_by_key(warehouse).values()]
    assert all(uri.startswith(f"{download}/") for uri in uris)
    proxy.requests.clear()
    assert not ingest(f"{download}/", warehouse).published
    assert len(proxy.requests) == 1

    path = recording(tree / TRAIN / "late")
    put(late := f"{download}/{path.relative_to(tree)}", path.read_bytes()[:5000])
    put(f"{download}/.Trash/{path.relative_to(tree)}", path.read_bytes())
    assert "not a whole HDF5 file" in ingest(download, warehouse).rejected[0]["reason"]
    put(late, path.read_bytes())
    assert len(warehouse_status(warehouse, download)["pending"]["new_files"]) == 1
    run = ingest(download, warehouse)
    assert (run.episode_count, run.rejected) == (6, [])


def test_a_tree_that_moves_into_a_bucket_is_the_same_episodes(tree, files, warehouse, uri):
    ingest(tree, warehouse)
    server.upload(tree, uri)
    tree.rename(tree.with_name("gone"))
    run = ingest(uri, warehouse, replace=[key_of(files[0])])
    assert (run.published, run.duplicates, run.episode_count) == (False, [], 5)


@pytest.mark.parametrize("failing", ["hdf5", "part-ab"])
def test_a_bucket_that_keeps_failing_fails_the_run_and_no_file(
    download, warehouse, proxy, monkeypatch, failing
):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    proxy.fault = lambda r: r.method == "GET" and r.target.endswith(failing) and "throttle"
    with pytest.raises(BucketError, match="SlowDown"):
        ingest(download, warehouse)
    assert not Ledger(TableGroup(warehouse)).set_aside
    proxy.fault = lambda _: None
    run = ingest(download, warehouse)
    assert (run.episode_count, run.rejected) == (5, [])


def test_an_empty_prefix_is_named(uri, warehouse):
    with pytest.raises(SettingError, match=f"below {uri}"):
        ingest(uri, warehouse)


def test_a_mistyped_prefix_is_not_an_emptied_one(download, warehouse):
    ingest(download, warehouse)
    with pytest.raises(SettingError, match="Check the path"):
        ingest(download[:-1], warehouse)
    open_store(download).delete_files(server.objects(download))
    assert ingest(download, warehouse).episode_count == 5


def test_a_local_run_does_not_wait_for_a_bucket_that_it_once_read(
    tree, files, warehouse, uri, proxy, monkeypatch
):
    monkeypatch.setattr(objects, "_left_until", {})
    ingest(server.upload(tree, uri), warehouse)
    proxy.requests.clear()
    proxy.fault = lambda _: "reset"
    run = ingest(tree, warehouse)
    assert (run.episode_count, len(run.duplicates), len(proxy.requests)) == (5, 5, 3)


def test_any_range_of_an_object_is_read_as_from_a_file(uri, monkeypatch):
    monkeypatch.setattr(objects, "_BLOCK_BYTES", 64)
    put(path := f"{uri}/bytes", data := bytes(range(250)))
    remote, local = objects.ObjectFile(path, len(data)), io.BytesIO(data)

    @given(st.integers(0, 300), st.integers(0, 300))
    def check(start, size):
        assert (remote.seek(start), remote.read(size)) == (local.seek(start), local.read(size))

    check()
