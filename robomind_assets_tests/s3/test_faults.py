"""Whole runs that are killed, or whose requests fail."""

import os
import subprocess
import sys

import pytest

from robomind_assets.errors import BucketError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import lease
from robomind_assets.lake.version import open_version
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.writer import Writer
from robomind_assets.s3 import multipart
from robomind_assets_tests.ingest import crashing
from robomind_assets_tests.s3 import server
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    contents,
    ingest,
    key_of,
    recording,
    robomind,
    small_tree,
    verify,
)

pytestmark = pytest.mark.s3


def blobs(uri):
    return [path for path in server.objects(uri) if path.endswith(".blob")]


def test_a_kill_before_or_after_any_commit_or_tag_is_made_good(tree, tmp_path, uri, monkeypatch):
    monkeypatch.setenv(lease.TERM_VARIABLE, "0.5")
    first, _ = small_tree(tree, episodes=2)
    ingest(tree, tmp_path / "start")
    old, steps = contents(tmp_path / "start", V1), 2 * (9 + 4)
    for name in "ab":
        recording(tree / TRAIN / name)
    recording(first.parent.parent)
    for step in range(steps + 1):
        server.upload(tmp_path / "start", f"{uri}/{step}")

    arguments = [sys.executable, crashing.__file__, tree, tmp_path, key_of(first)]
    assert int(subprocess.check_output(arguments, env=os.environ | {"CRASHING_URI": uri})) == steps

    undisturbed = contents(f"{uri}/{steps}")
    for step in range(steps):
        warehouse = f"{uri}/{step}"
        assert (open_version(warehouse).tag == V1) == (step < steps - 1)
        run = ingest(tree, warehouse, replace=[key_of(first)])
        assert contents(warehouse, run.tag) == undisturbed, step
        assert contents(warehouse, V1) == old
        assert len(blobs(warehouse)) == 6 * (5 + 1)


def test_no_commit_is_made_twice_when_each_first_reply_is_lost(shared, uri, proxy):
    seen = set()

    def lose_the_first(request):
        if request.is_conditional and request not in seen:
            return seen.add(request) or "lose"
        return None

    proxy.fault = lose_the_first
    assert ingest(shared / "input", uri).tag == V1
    proxy.fault = lambda _: None
    assert contents(uri) == contents(shared / "warehouse")
    ours, usual = (TableGroup(at).raw.values() for at in (uri, shared / "warehouse"))
    assert [raw.snapshot_ids() for raw in ours] == [raw.snapshot_ids() for raw in usual]


@pytest.mark.parametrize(
    ("method", "part", "fault"),
    [
        ("PUT", ".blob", "throttle"),
        ("PUT", "frame/snapshot/snapshot-1", "lose"),
        ("PUT", "stat/snapshot/snapshot-1", "reset"),
    ],
)
def test_lasting_faults_fail_the_run_and_no_file(
    shared, uri, proxy, monkeypatch, method, part, fault
):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    proxy.fault = lambda r: r.method == method and r.target.endswith(part) and fault
    with pytest.raises(BucketError, match="Cannot reach s3://"):
        ingest(shared / "input", uri)
    proxy.fault = lambda _: None
    assert Ledger(TableGroup(uri)).set_aside == {}
    assert contents(uri, ingest(shared / "input", uri).tag) == contents(shared / "warehouse")
    assert len(blobs(uri)) == 6 * 5


def test_an_archive_is_not_blamed_for_the_bucket(tmp_path, uri, proxy, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    small_tree(tmp_path / "loose", episodes=3)
    (packed := tmp_path / "packed").mkdir()
    subprocess.run(["tar", "czf", packed / "all.tar.gz", "-C", tmp_path / "loose", "."], check=True)
    proxy.fault = lambda request: request.target.endswith(".blob") and "throttle"
    with pytest.raises(BucketError, match="SlowDown"):
        ingest(packed, uri)
    proxy.fault = lambda _: None
    assert Ledger(TableGroup(uri)).set_aside == {}
    run = ingest(packed, uri)
    assert (run.episode_count, run.rejected, len(blobs(uri))) == (3, [], 6 * 3)
    assert not [path for path in server.objects(uri) if "/mail/" in path]
    assert verify(uri)["ok"]


@pytest.mark.parametrize("part", [".blob", ".parquet", "/manifest-", "/tag-"])
def test_a_failed_read_is_not_damage(published_uri, proxy, monkeypatch, part):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    proxy.fault = lambda request: part in request.target and "cut"
    failed = robomind("verify", "--warehouse", published_uri, fails=True)
    assert "Error: Cannot reach s3://" in failed.stderr
    assert failed.stdout == ""


def test_a_dead_runs_objects_and_uploads_are_reclaimed(published_uri, monkeypatch):
    monkeypatch.setattr(multipart, "PART_BYTES", 1024)
    store, before = (group := TableGroup(published_uri)).store, blobs(published_uri)

    def begin(path):
        def batches():
            yield [bytes(2048)]
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt), store.uploading() as upload:
            upload(path, batches())

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "_close", lambda _: None)
        with Writer.locked(group, "the dead", print) as writer:
            place = writer.destination("frame")
    store.put(f"{place.folder}/{place.new_name('.blob')}", b"whole")
    begin(f"{place.folder}/{place.new_name('.blob')}")
    begin(others := f"{place.folder}/data-someone-elses.blob")
    assert len([*multipart.unfinished_uploads(store.bucket, store.prefix)]) == 2

    with Writer.locked(group, "the next", print):
        assert blobs(published_uri) == before
        left = [key for key, _ in multipart.unfinished_uploads(store.bucket, store.prefix)]
        assert left == [store.prefix + others]
