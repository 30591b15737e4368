import io
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from robomind_assets.contract.field_maps import built_in, built_in_names
from robomind_assets.sample.layouts import LAYOUTS, RAW_ALOHA
from robomind_assets.sample.tree import write_sample
from robomind_assets_tests.support import INGEST, SIZE, images_of, ingest, robomind

SMALL = "--height", SIZE[0], "--width", SIZE[1]


def test_every_robot_shares_a_folder_and_ingests_cleanly(tree, warehouse):
    robomind("sample", tree, "--robot", "all", "--episodes", 1, "--frames", 40, *SMALL)
    write_sample(tree, layout=RAW_ALOHA, episodes=1, frames=120, size=SIZE, seed=1, hold=1000)
    summary = ingest(tree, warehouse, INGEST, robot="all")
    counts = {robot: one.episode_count for robot, one in summary.robots.items()}
    assert counts == dict.fromkeys(built_in_names(), 1) | {"aloha": 2}
    assert (summary.rejected, summary.other_robots) == ([], {})
    assert summary.flagged == {"episodes": {}, "frames": {}}


def test_only_what_really_comes_in_archives_is_packed(tree, warehouse):
    robots = ("tienkung_prod1_gello_1rgb", "agilex_v2", "aloha")
    options = [word for robot in robots for word in ("--robot", robot)]
    options += ["--archives", "--json", "--episodes", 1, "--frames", 8, *SMALL]
    first, *_, second, lab = (
        str(Path(path).relative_to(tree))
        for path in json.loads(robomind("sample", tree, *options).stdout)["files"]
    )
    assert first == f"h5_{robots[0]}/1_appleblueplate.tar.gz.part-aa"
    assert Path(second).match("data/agilex/*/success_episodes/*/data/trajectory.hdf5")
    assert lab == "apple_plate_0/episode_0.hdf5"
    summary = ingest(tree, warehouse, robot=robots[0])
    assert (summary.episode_count, summary.published) == (1, True)


@pytest.mark.parametrize("name", built_in_names())
def test_a_sample_has_its_maps_datasets_and_colour_order(tmp_path, name):
    (path,) = write_sample(tmp_path, layout=LAYOUTS[name], episodes=1, frames=2, size=SIZE)
    robot = built_in(name)
    with h5py.File(path) as file:
        absent = [column for column, dataset in robot.datasets.items() if dataset not in file]
    assert name == "aloha" or not absent, "only ALOHA's rigs differ"
    for camera in (camera for camera in robot.rgb_cameras if camera.column not in absent):
        pixels = np.asarray(Image.open(io.BytesIO(images_of(path, camera)[0])), float)
        red, blue = (pixels[..., robot.stored_color_order.index(c)].mean() for c in "rb")
        assert red > blue, "the wooden table"
