"""Only a file's content gets it rejected for good."""

import errno
import json
import os
import subprocess
import sys

import h5py
import pytest

from robomind_assets.errors import MachineError
from robomind_assets.ingest import sorting, transfer
from robomind_assets.sample.tree import AGILEX
from robomind_assets.source.discovery import discover
from robomind_assets.source.recording import open_recording
from robomind_assets_tests.ingest import failing
from robomind_assets_tests.support import (
    BIN,
    FRONT,
    TRAIN,
    copy_recording,
    ingest,
    put_dataset,
    read_dataset,
    recording,
)

stages = pytest.mark.parametrize("stage", ["episode", "frame"])


@pytest.fixture
def pair(tree, monkeypatch):
    monkeypatch.setattr(sorting, "sort_file", failing.sort_file)
    monkeypatch.setattr(transfer, "copy_frames", failing.copy_frames)
    return [recording(tree / TRAIN / name) for name in "ab"]


@stages
@pytest.mark.parametrize("fault", ["ESTALE", "EIO", "memory"])
def test_the_next_run_takes_a_file_that_the_machine_failed_on(tree, pair, warehouse, stage, fault):
    (marker := pair[0].with_name(stage)).write_text(fault)
    for _ in range(2):  # Alone, it does not stop a later run either.
        run = ingest(tree, warehouse)
        assert (run.episode_count, len(run.rejected)) == (1, 1)
        assert "download" not in run.rejected[0]["reason"]
    marker.unlink()
    run = ingest(tree, warehouse)
    assert (run.episode_count, run.rejected) == (2, [])


@stages
@pytest.mark.parametrize("fault", ["EIO", "crash"])
def test_a_fault_that_hits_every_file_fails_the_run(tree, pair, warehouse, stage, fault):
    for path in pair:
        path.with_name(stage).write_text(fault)
    with pytest.raises(MachineError, match="Each of the 2 files"):
        ingest(tree, warehouse)
    for path in pair:
        path.with_name(stage).unlink()
    run = ingest(tree, warehouse)
    assert (run.episode_count, run.rejected) == (2, [])


@stages
def test_a_crash_beside_files_that_pass_is_a_rejection(tree, pair, warehouse, stage):
    (marker := pair[0].with_name(stage)).write_text("crash")
    ingest(tree, warehouse)
    marker.unlink()
    (rejected,) = ingest(tree, warehouse).rejected
    assert "crashed 3 times" in rejected["reason"]
    assert ingest(tree, warehouse, replace=[rejected["source_key"]]).episode_count == 2


def test_an_error_that_hdf5_reports_as_text_is_the_machines(files, monkeypatch):
    def failing_read(*_):
        raise KeyError(f"Unable to open object (file read failed: errno = {errno.EIO}, ...)")

    monkeypatch.setattr(h5py.h5o, "open", failing_read)
    with pytest.raises(MachineError, match="Input/output error"):
        open_recording(AGILEX, discover(files[0].parent)[0]).__enter__()


def test_a_missing_filter_is_named(tree, files, warehouse):
    shape, filtered = read_dataset(files[0], FRONT.dataset).shape, {"compression": 32001}
    put_dataset(
        files[0],
        "master/joint_effort_left",
        shape=(*shape, 7),
        dtype="f8",
        allow_unknown_filter=True,
        **filtered,
    )
    (rejected,) = ingest(tree, warehouse).rejected
    assert "needs the HDF5 filter 32001" in rejected["reason"]


def as_a_user(*arguments):
    """Root may read and write anything, unless it is in a namespace that it does not own."""
    program = ["unshare", "--user"] if os.geteuid() == 0 else []
    command = [*program, BIN / "robomind", "ingest", "--executor", "local", *arguments]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.stderr.startswith("unshare:"):
        pytest.skip("root cannot give up its powers here")
    return run


def test_a_link_into_a_forbidden_folder_costs_only_itself(tree, files, warehouse, tmp_path):
    (tree / "link").symlink_to(recording(tmp_path / "private" / TRAIN / "a").parent.parent)
    (tmp_path / "private").chmod(0)
    for _ in range(2):
        run = as_a_user("--input", tree, "--warehouse", warehouse)
        (rejected,) = json.loads(run.stdout)["rejected"]
        assert (rejected["source_key"], "may not read" in rejected["reason"]) == ("link", True)
    (tmp_path / "private").chmod(0o700)
    run = ingest(tree, warehouse, strict=True)
    assert (run.episode_count, run.rejected) == (6, [])


def test_a_copy_that_is_out_of_reach_is_not_gone(tree, files, warehouse):
    copy_recording(files[0], tree / "other/failed_episodes/train/copy")
    ingest(tree, warehouse)
    (tree / "other").chmod(0)
    run = as_a_user("--input", tree, "--warehouse", warehouse)
    (tree / "other").chmod(0o700)
    assert not json.loads(run.stdout)["published"]
    run = ingest(tree, warehouse)
    assert (run.published, run.rejected, len(run.duplicates)) == (False, [], 1)


@pytest.mark.parametrize("place", ["_staging", "bucket-0"])
def test_a_folder_that_another_user_left_is_named(tree, published, place):
    recording(tree / TRAIN / "new")
    (left := published / "robomind.db/agilex__frame" / place).mkdir(exist_ok=True)
    (left / "theirs").touch()
    left.chmod(0o500)
    run = as_a_user("--input", tree, "--warehouse", published)
    left.chmod(0o700)
    assert f"Check {left} and its permissions" in run.stderr.splitlines()[-1]


def test_importing_the_definitions_leaves_the_collector_alone():
    code = """import atexit, gc; before = gc.get_threshold()
atexit.register(lambda: print(gc.get_threshold() == before, gc.get_freeze_count()))
import robomind_assets.definitions"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True 0\n"
