"""An export's second time: after a kill, an edit or a fault, and on other workers."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from robomind_assets.definitions import defs
from robomind_assets.export.lerobot import videos
from robomind_assets.workers.pool import Workers
from robomind_assets_tests.export.datasets import KEYS, export, images_in, mark_in, origins
from robomind_assets_tests.support import (
    BIN,
    TRAIN,
    V3,
    flip_bit,
    flip_image_byte,
    folder_state,
    images_of,
    label,
    publish,
    stock_update,
)


def files_in(folder):
    return {path.relative_to(folder): data for path, data in folder_state(folder).items()}


@pytest.fixture(scope="module")
def whole(numbered, tmp_path_factory):
    export(numbered, folder := tmp_path_factory.mktemp("whole"))
    return files_in(folder)


@pytest.fixture
def encoded(monkeypatch):
    """Counts the images that workers are asked to encode."""
    counts, run = [], Workers.map

    def counting(workers, function, items, *arguments):
        if function is videos.encode_piece:
            counts.append(sum(len(piece.images.row_ids) for piece in items))
        return run(workers, function, items, *arguments)

    monkeypatch.setattr(Workers, "map", counting)
    return counts


def test_a_killed_export_is_no_dataset_and_carries_on(numbered, output, whole, encoded):
    command = [BIN / "robomind", "export", "--warehouse", numbered, "--output", output]
    with subprocess.Popen([*command, "--concurrency", "1"], start_new_session=True) as run:
        while not list(output.glob(".*/pieces/*.npz")):
            assert run.poll() is None
        os.killpg(run.pid, signal.SIGKILL)
    assert [path.name for path in output.iterdir()] == [".unfinished-export"]

    frames = export(numbered, output)["frames"]
    assert files_in(output) == whole
    assert 0 < encoded[0] < 3 * frames


@pytest.mark.parametrize("moves", [0, 2, 4, 5])
def test_a_kill_among_the_last_moves_loses_nothing(numbered, output, whole, encoded, moves):
    rename, done = Path.rename, []

    def dying(path, target):
        if len(done) == moves:
            raise KeyboardInterrupt
        done.append(rename(path, target))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "rename", dying)
        export(numbered, output, fails=True)
    assert (output / "meta").exists() == (moves == 5)
    export(numbered, output)
    assert files_in(output) == whole
    assert len(encoded) == 1


def test_after_a_bad_image_the_same_command_takes_the_corrected_version(
    numbered, editable, output, encoded
):
    flip_image_byte(
        editable, images_of(numbered.parent / f"input/{TRAIN}/e0/data/trajectory.hdf5")[9]
    )
    message = export(editable, output, fails=True)
    assert "episode e0, frame 9, observation_images_rgb_front: its checksum is wrong" in message
    label(editable, "e0", "--status", "invalid", "--frames", "9:10")
    publish(editable)

    assert export(editable, output)["tag"] == V3
    assert encoded[1] == 3 * len([*range(3, 9), *range(10, 20)])
    frames = [mark_in(image) % 256 for image in images_in(output, KEYS[0])]
    assert frames == [frame % 256 for _, frame in origins(output)]


def test_a_finished_export_is_never_written_over(editable, output):
    options = "--task", "zebra"
    assert export(editable, output, *options)["is_new"]
    before = folder_state(output)
    assert not export(editable, output, *options)["is_new"]
    assert "differs in fps" in export(editable, output, *options, "--fps", 15, fails=True)
    assert folder_state(output) == before
    next(output.rglob("*.mp4")).unlink()
    assert "its folder videos has changed" in export(editable, output, *options, fails=True)


def test_copies_that_gave_one_tag_to_different_content_are_told_apart(editable, output, tmp_path):
    for warehouse in (editable, copy := shutil.copytree(editable, tmp_path / "copy")):
        stock_update(warehouse, "episode", 3, instruction=warehouse.name)
        publish(warehouse)
    export(editable, output, "--task", "zebra")
    assert "differs in published_at" in export(copy, output, "--task", "zebra", fails=True)


def test_a_piece_that_was_damaged_meanwhile_is_made_again(numbered, output, whole):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(videos, "join_pieces", sys.exit)
        assert "joining a video" in export(numbered, output, fails=True)
    first, second, *_ = output.glob(".*/pieces/*.npz")
    flip_bit(first, 7000)
    second.write_bytes(second.read_bytes()[:100])
    export(numbered, output)
    assert files_in(output) == whole


def test_other_folders_are_left_alone(editable, output):
    (output / "meta").mkdir(parents=True)
    (output / "meta/info.json").write_text("theirs")
    before = folder_state(output.parent)
    assert "already holds meta" in export(editable, output, fails=True)
    assert "already holds robomind.db" in export(editable, editable, fails=True)
    assert "inside the tables" in export(editable, editable / "robomind.db/x", fails=True)
    assert folder_state(output.parent) == before

    (output / ".unfinished-export").mkdir()
    assert "meta is in the way" in export(editable, output, "--task", "zebra", fails=True)
    assert (output / "meta/info.json").read_text() == "theirs"


def test_the_job_on_ray_writes_the_same(numbered, output, whole):
    config = {
        "ops": {"write_export": {"config": {"output": str(output)}}},
        "resources": {
            "warehouse": {"config": {"path": str(numbered)}},
            "executor": {"config": {"kind": "ray", "concurrency": 1}},
        },
    }
    with dg.DagsterInstance.ephemeral() as instance:
        assert defs.resolve_job_def("export_version").execute_in_process(config, instance).success
    assert files_in(output) == whole
