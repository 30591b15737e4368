"""Kills, full disks and second writers."""

import errno
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from robomind_assets.errors import WarehouseError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.folder import FolderStore
from robomind_assets.lake.version import open_version
from robomind_assets.lake.write.session import open_writer
from robomind_assets_tests.ingest import crashing
from robomind_assets_tests.support import (
    BIN,
    TRAIN,
    V1,
    contents,
    ingest,
    interrupting,
    key_of,
    recording,
    small_tree,
    stock_rows,
    stock_update,
    uploads,
    wait_for,
)


def data_files(warehouse):
    return sorted(path.suffix for path in warehouse.glob("*/agilex__[ef]*/bucket-0/data-*"))


def command(tree, warehouse, *options):
    return [BIN / "robomind", "ingest", "--input", tree, "--warehouse", warehouse, *options]


def test_a_kill_before_or_after_any_commit_or_tag_is_made_good(tree, tmp_path):
    """The run appends in two chunks and replaces an episode."""
    first, _ = small_tree(tree, episodes=2)
    ingest(tree, tmp_path / "start")
    old = contents(tmp_path / "start", V1)
    for name in "ab":
        recording(tree / TRAIN / name)
    recording(first.parent.parent)

    arguments = [sys.executable, crashing.__file__, tree, tmp_path, key_of(first)]
    steps = int(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)

    # Episodes, two chunks, three to retire, action, stat and info; then four Tags.
    assert steps == 2 * (9 + 4)
    undisturbed = contents(tmp_path / str(steps))
    for step in range(steps):
        warehouse = tmp_path / str(step)
        assert (open_version(warehouse).tag == V1) == (step < steps - 1)
        run = ingest(tree, warehouse, replace=[key_of(first)])
        assert contents(warehouse, run.tag) == undisturbed, step
        assert contents(warehouse, V1) == old
        assert data_files(warehouse).count(".blob") == 6 * (5 + 1)


def test_only_a_dead_runs_own_files_are_reclaimed(tree, published):
    recording(tree / TRAIN / "new")
    bucket = next(published.glob("*/agilex__frame/bucket-0"))
    (bucket / "data-someone-elses-0.blob").write_bytes(b"a stock writer has yet to commit this")
    before = set(bucket.iterdir())
    with interrupting("frame"), pytest.raises(KeyboardInterrupt):
        ingest(tree, published)
    assert set(bucket.iterdir()) == before

    (marker,) = published.glob("*/*/_robomind/runs/*")
    (bucket / f"data-{marker.name}-late.blob").write_bytes(b"from a worker that outlived its run")
    with open_writer(TableGroup(published), "the next", print):
        assert set(bucket.iterdir()) == before
    assert not marker.exists()


def test_a_commit_whose_snapshot_has_expired_is_not_made_twice(tree, published):
    recording(tree / TRAIN / "new")
    with interrupting("frame", is_made=True), pytest.raises(KeyboardInterrupt):
        ingest(tree, published)
    ours = max(published.glob("*/agilex__frame/snapshot/snapshot-*"))
    stock_update(published, "frame", 0, timestamp_ns=1)
    ours.unlink()
    run = ingest(tree, published)
    assert len(stock_rows(published, "frame", run.tag, ["index"])) == run.frame_count


def test_files_are_synced_before_the_snapshot_that_names_them(tree, files, warehouse, monkeypatch):
    synced, fsync, put_new, checked = set(), os.fsync, FolderStore.put_new, []

    def noting(descriptor):
        synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def checking(store, path, data):
        for folder in ((warehouse / path).parent.parent / n for n in ("bucket-0", "manifest")):
            named = [f for f in folder.glob("*") if f.suffix != ".blob"]  # Workers sync those.
            checked.extend(item.stat().st_ino in synced for item in named + [folder] * bool(named))
        return put_new(store, path, data)

    monkeypatch.setattr(os, "fsync", noting)
    monkeypatch.setattr(FolderStore, "put_new", checking)
    ingest(tree, warehouse)
    assert len(checked) > 20
    assert all(checked)


@pytest.mark.parametrize("executor", ["local", "ray"])
def test_a_full_disk_is_the_runs_failure(tree, files, tmp_path, executor):
    recording(tree / TRAIN / "big", frames=4, size=(480, 640))
    (small := tmp_path / "disk").mkdir()
    script = """mount -t tmpfs -o size=1m tmpfs "$0" || exit 77
        "$@" && exit 3
        mount -o remount,size=64m "$0" && "$@" """
    private = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, small]
    run = subprocess.run(
        private + command(tree, small / "w", "--executor", executor), capture_output=True, text=True
    )
    if run.returncode == 77 or run.stderr.startswith("unshare:"):
        pytest.skip("this user cannot mount a small file system")
    assert re.search("Error: Cannot write .* No space left on device. Free some space", run.stderr)
    assert "Traceback" not in run.stderr
    summary = json.loads(run.stdout)
    assert (summary["tag"], summary["episode_count"], summary["rejected"]) == (V1, 6, [])


@pytest.mark.parametrize("name", ["snapshot-2", f"tag-{V1}"])
def test_a_disk_that_fills_at_a_commit_or_a_tag(shared, warehouse, monkeypatch, name):
    put_new = FolderStore.put_new

    def full(store, path, data):
        if path.endswith(name) and "__frame/" in path:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return put_new(store, path, data)

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "put_new", full)
        with pytest.raises(WarehouseError, match="No space left"):
            ingest(shared / "input", warehouse)
    run = ingest(shared / "input", warehouse)
    assert contents(warehouse, run.tag) == contents(shared / "warehouse")
    assert data_files(warehouse) == data_files(shared / "warehouse")


@pytest.mark.parametrize(
    ("executor", "sent"),
    [("local", signal.SIGINT), ("ray", signal.SIGINT), ("ray", signal.SIGKILL)],
)
def test_an_interrupted_run_leaves_no_process_and_is_finished(tree, warehouse, executor, sent):
    small_tree(tree, episodes=40, frames=4)
    arguments = command(tree, warehouse, "--executor", executor, "--concurrency", "1")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, start_new_session=True) as run:
        wait_for(lambda: uploads(warehouse))
        family = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if sent == signal.SIGINT else os.kill)(run.pid, sent)
        assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode != 0
    wait_for(lambda: not any(map(is_alive, family)), 60)
    finished = ingest(tree, warehouse)
    assert (finished.episode_count, finished.rejected) == (40, [])


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_second_writer_waits_and_says_for_whom(tree, files, warehouse, tmp_path):
    log = Path(tmp_path / "log")
    with log.open("w") as stderr, open_writer(TableGroup(warehouse), "a colleague", print):
        arguments = command(tree, warehouse, "--executor", "local")
        second = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=stderr)
        wait_for(lambda: f"Waiting for a colleague (process {os.getpid()}" in log.read_text())
        assert not TableGroup(warehouse).has_episodes()
    assert json.loads(second.communicate(timeout=120)[0])["tag"] == V1
