"""The mixed download, ingested once with every robot."""

from types import SimpleNamespace

import numpy as np
import pytest

from robomind_assets.analysis import load_episode
from robomind_assets_tests.robots.download import GELLO, PROD, ROBOTS, UNLABELLED, counting_opens
from robomind_assets_tests.robots.layouts import FRAMES, RED
from robomind_assets_tests.support import ingest, publish, stock_rows, stock_table

pytestmark = pytest.mark.xdist_group("robots")
each_robot = pytest.mark.parametrize("robot", ROBOTS)


@pytest.fixture(scope="module")
def mixed(download, tmp_path_factory):
    warehouse = tmp_path_factory.mktemp("mixed")
    with counting_opens() as opens:
        summary = ingest(download.root, warehouse, robot="all")
    for robot in UNLABELLED:
        episodes = stock_table(warehouse, "episode", robot)
        episodes.update("episode_index >= 0", {"split": "train", "success": True})
    publish(warehouse, robot=UNLABELLED)
    return SimpleNamespace(warehouse=warehouse, summary=summary, opens=opens, **vars(download))


def test_every_robot_gets_a_group_and_nothing_is_rejected_or_flagged(mixed):
    summary = mixed.summary
    assert summary.rejected == summary.duplicates == []
    assert summary.flagged == {"episodes": {}, "frames": {}}
    counts = {robot: one.episode_count for robot, one in summary.robots.items()}
    assert counts == {robot: len(mixed.made[robot]) for robot in ROBOTS}
    assert {robot for robot, one in summary.robots.items() if not one.tag} == set(UNLABELLED)


def test_what_no_map_settles_is_counted_and_not_guessed(mixed):
    others = dict(mixed.summary.other_robots)
    assert others.pop(f"{GELLO} or {PROD}") == others.pop("simulation") == 2
    assert list(others.values()) == [2], "the other 2.0 robots"


def test_a_file_is_opened_once_to_inspect_it_and_once_to_copy_it(mixed):
    taken = {one.path for made in mixed.made.values() for one in made}
    files = [*mixed.root.rglob("*.hdf5"), *mixed.root.rglob("*.part-aa")]
    assert mixed.opens == {path: 1 + (path in taken) for path in files}


@each_robot
def test_every_value_is_stored(mixed, robot):
    frames = stock_rows(mixed.warehouse, "frame", robot=robot)
    for made in mixed.made[robot]:
        rows = [row for row in frames if row["episode_id"] == made.key]
        stored = {name: [row[name] for row in rows] for name in frames[0]}
        assert stored["frame_index"] == list(range(FRAMES))
        np.testing.assert_array_equal(stored["action"], made.action.astype(np.float32))
        clock = [None] * FRAMES if made.seconds is None else list(made.seconds * 10**9)
        assert stored["timestamp_ns"] == clock
        for start, values in made.arrays:
            columns = (stored[name] for name in stored if name.startswith(start))
            assert values.tolist() in columns, f"{made.key} has lost a {start} array"
        prefix = "observation_images_"
        images = {name.removeprefix(prefix): stored[name] for name in stored if prefix in name}
        assert {name: one for name, one in images.items() if any(one)} == made.images


@each_robot
def test_episodes_and_statistics_are_right(mixed, robot):
    rows = stock_rows(mixed.warehouse, "episode", robot=robot)
    found = {r["source_episode_key"]: (r["split"], r["success"], r["instruction"]) for r in rows}
    expected = {
        made.key: ("unassigned", False, made.instruction)
        if "failure_data" in made.path.parts
        else ("eval" if "val" in made.path.parts else "train", True, made.instruction)
        for made in mixed.made[robot]
    }
    assert found == expected

    train = [made for made in mixed.made[robot] if expected[made.key][0] == "train"]
    actions = np.vstack([made.action for made in train]).astype(np.float32).astype(float)
    states = np.vstack([made.state for made in train]).astype(float)
    stats = stock_rows(mixed.warehouse, "stat", robot=robot)[0]["stats"]
    act = stats["act"]
    for moments, values in ((stats, actions), (act, actions), (act["state"], states)):
        assert moments["count"] == len(values)
        np.testing.assert_allclose(moments["mean"], values.mean(axis=0), atol=1e-12)
        np.testing.assert_allclose(moments["std"], values.std(axis=0))
    for name, level in {"min": 0, "q01": 0.01, "q99": 0.99, "max": 1}.items():
        np.testing.assert_allclose(stats[name], np.quantile(actions, level, axis=0))


@each_robot
def test_a_red_object_is_red(mixed, robot):
    for made in mixed.made[robot]:
        episode = load_episode(mixed.warehouse, made.key, robot=robot)
        for camera in (name[4:] for name in made.images if name.startswith("rgb_")):
            colour = episode.images[camera][0].mean(axis=(0, 1))
            np.testing.assert_allclose(colour, RED, atol=6, err_msg=f"{made.key}, {camera}")
