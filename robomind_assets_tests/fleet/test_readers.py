import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader

from robomind_assets import export_version, label_episodes
from robomind_assets.analysis import connect, load_episode, scan_episodes
from robomind_assets.analysis.preview.glimpse import glimpse
from robomind_assets.analysis.preview.tiles import THUMBNAIL
from robomind_assets.contract.field_maps import built_in
from robomind_assets.errors import NoSamplesError, SettingError
from robomind_assets.export.lerobot.modality import parts_of
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.version import open_version
from robomind_assets.training import ActDataset
from robomind_assets.training.replay import replay
from robomind_assets_tests.export.datasets import export, images_in, origins, read_json, rows_of
from robomind_assets_tests.fleet.recordings import FRAMES, SMALL, WIDE, is_red, joints
from robomind_assets_tests.support import publish, robomind, verify

pytestmark = pytest.mark.xdist_group("fleet")
FRANKA = "franka_3rgb"


@pytest.mark.parametrize("robot", [FRANKA, "agilex_v2", "aloha"])
def test_red_is_red_in_every_reader(fleet, tmp_path, robot):
    warehouse = fleet / "warehouse"
    dataset = ActDataset(warehouse, size=SMALL, robot=robot)
    assert all(is_red(sample["images"].movedim(1, -1)) for sample in dataset)
    for episode in scan_episodes(warehouse, robot=robot).episodes:
        images = load_episode(warehouse, episode.key, robot=robot).images
        assert images
        assert all(is_red(footage[:]) for footage in images.values())
    export(warehouse, tmp_path, "--robot", robot, "--size", *SMALL)
    images = images_in(tmp_path, f"observation.images.{dataset.cameras[-1]}")
    assert len(images) == len(dataset)
    assert is_red(images)


def test_pictures_show_the_cameras_that_there_are(fleet, tmp_path):
    warehouse = fleet / "warehouse"
    card = glimpse(open_version(warehouse, robot="aloha"))
    assert card.height // THUMBNAIL[1] == 4  # No episode has `low`.
    assert is_red(card.getpixel((80, 60)))
    assert list(load_episode(warehouse, "sim.", robot="aloha").images) == ["top"]
    for robot, *chosen in (("aloha", "sim."), (FRANKA, "--task", "pour")):
        places = "--warehouse", warehouse, "--output", tmp_path / "a.png"
        robomind("preview", *places, "--robot", robot, *chosen)
        with Image.open(tmp_path / "a.png") as picture:
            assert (np.abs(np.asarray(picture) - np.array([220, 20, 20])).max(2) < 12).mean() > 0.05


def test_depth_is_in_millimetres(fleet):
    warehouse = fleet / "warehouse"
    dataset = ActDataset(warehouse, cameras=["left"], depth=True, robot=FRANKA)
    assert ([e.source_episode_key for e in dataset.episodes], dataset.left_out) == (
        ["plain", "wide"],
        1,
    )
    assert all((sample["depth"][0, 1:] == 1500).all() for sample in dataset)
    depth = load_episode(warehouse, "wide", robot=FRANKA).depths["top"][0]
    assert (depth.shape, depth[0, 0], depth[0, 1]) == (WIDE, 0, 1500)
    assert not load_episode(warehouse, "blind", robot=FRANKA).depths


def test_unlike_sizes_are_refused_at_once(fleet, tmp_path):
    warehouse = fleet / "warehouse"
    for choice in ({"cameras": ["top"]}, {"episodes": ["wide"]}):
        with pytest.raises(SettingError, match=r"\(16, 32\) from the top camera of wide.*`size`"):
            ActDataset(warehouse, robot=FRANKA, **choice)
    assert ActDataset(warehouse, episodes=["wide"], cameras=["top"], robot=FRANKA).size == WIDE
    assert "--size" in export(warehouse, tmp_path, "--robot", FRANKA, fails=True)
    export(warehouse, tmp_path, "--robot", FRANKA, "--episode", "wide")
    for camera, size in (("left", SMALL), ("top", WIDE)):
        assert images_in(tmp_path, f"observation.images.{camera}")[0].shape[:2] == size


def test_episodes_without_a_chosen_camera_are_left_out_and_counted(fleet, caplog):
    def dataset(**options):
        return ActDataset(fleet / "warehouse", robot="aloha", **options)

    usual = dataset()
    assert (usual.cameras, usual.left_out) == (("front", "wrist_left", "wrist_right"), 1)
    assert "Left out 1 of 3 episodes" in caplog.text
    assert dataset(tasks=["sim"]).cameras == ("top",)
    with pytest.raises(SettingError, match=r"no front camera in sim\.episode_0"):
        dataset(episodes=["real.episode_0", "sim."], cameras=["front"])
    with pytest.raises(NoSamplesError, match="Every chosen episode lacks the low camera"):
        dataset(cameras=["low"])
    with pytest.raises(SettingError, match="aloha has no depth camera"):
        dataset(depth=True)


def test_an_action_that_is_the_state_is_the_next_frames(fleet_copy, tmp_path):
    for frames in ("3:4", "5:6"):  # Frame 4 is left with no next one.
        label_episodes(fleet_copy, "plain", status="invalid", frames=frames, robot=FRANKA)
    publish(fleet_copy, robot=FRANKA)
    recorded, kept = joints(1, 8), np.array([0, 1, 6])
    choice = {"episodes": ["plain"], "robot": FRANKA}

    dataset = ActDataset(fleet_copy, horizon=2, **choice)
    assert [sample["frame_index"] for sample in dataset] == kept.tolist()
    assert [s["is_pad"].tolist() for s in dataset] == [[False, False], [False, True], [False, True]]
    actions = dataset.action_normalization.denormalize(torch.stack([s["action"] for s in dataset]))
    np.testing.assert_allclose(actions, recorded[[[1, 2], [2, 2], [7, 7]]], atol=1e-5)
    assert len(ActDataset(fleet_copy, horizon=2, pad=False, **choice)) == 1

    (played,) = replay(dataset, lambda frames, state: np.tile(state, (2, 1)))
    assert played.frames.tolist() == (kept + 1).tolist()
    np.testing.assert_allclose(played.recorded, recorded[kept + 1], atol=1e-5)
    np.testing.assert_allclose(played.predicted, recorded[[0, 0, 6]], atol=1e-5)

    export_version(fleet_copy, output := tmp_path / "out", format="lerobot-v2.1", **choice)
    assert origins(output) == [("plain", frame) for frame in kept]
    assert len(images_in(output, "observation.images.top")) == len(kept)
    rows, stats = rows_of(output), read_json(output, "meta/stats.json")
    for name, expected in (("observation.state", recorded[kept]), ("action", recorded[kept + 1])):
        np.testing.assert_array_equal(rows[name].to_pylist(), expected.astype(np.float32))
        np.testing.assert_allclose(stats[name]["mean"], expected.mean(axis=0), atol=1e-6)
    assert list(read_json(output, "meta/modality.json")["action"]) == ["single_arm", "gripper"]


@pytest.mark.parametrize(
    ("names", "ends"),
    [
        (
            built_in("tienkung_gello_1rgb").action_names,
            {"left_arm": 7, "left_hand": 8, "right_arm": 15, "right_hand": 16},
        ),
        (
            built_in("tienkung_xsens_1rgb").action_names,
            {"left_hand": 6, "right_hand": 12, "left_arm": 19, "right_arm": 26},
        ),
        (["Cleft", "elbow", "Gripper", "lift"], {"single_arm": 2, "gripper": 3, "single_arm_2": 4}),
    ],
)
def test_groots_parts_cover_every_component_once(names, ends):
    starts = [0, *ends.values()]
    assert parts_of(names) == {
        part: {"start": start, "end": ends[part]} for part, start in zip(ends, starts, strict=False)
    }


def test_aloha_and_agilex_batch_together(fleet):
    warehouse = fleet / "warehouse"
    ours = ActDataset(warehouse, horizon=4, size=SMALL, robot="aloha")
    theirs = ActDataset(warehouse, horizon=4, size=SMALL, normalize=ours)
    both = ConcatDataset([ours, theirs])
    (batch,) = DataLoader(both, batch_size=len(both))
    assert batch["images"].shape == (2 * FRAMES + 12, 3, 3, *SMALL)
    assert set(batch["task"]) == {"real", "task"}
    actions = ours.action_normalization.denormalize(batch["action"][:, 0]).numpy()
    np.testing.assert_allclose(actions[:FRAMES], joints(6, 14) + 0.1, atol=1e-5)
    np.testing.assert_allclose(actions[-12:], load_episode(warehouse, "plain").actions, atol=1e-5)
    with pytest.raises(SettingError, match="widths"):
        ActDataset(warehouse, size=SMALL, normalize=ours, robot=FRANKA)


def test_an_exported_warehouse_keeps_the_map_the_clock_and_the_cameras(fleet, tmp_path):
    export_version(fleet / "warehouse", tmp_path, format="warehouse", robot="agilex_v2")
    assert TableGroup(tmp_path).robots.stored("agilex_v2") == built_in("agilex_v2")
    for key in ("swapped", "unswapped"):
        episode = load_episode(tmp_path, key)
        assert episode.timestamps.tolist() == [1.7e9] * 5 + [1.7e9 + 1] * 3
        assert is_red(episode.images["front"][:])
        assert not episode.depths
    assert connect(tmp_path).sql("select max(quality_status) from frame").fetchall() == [(0,)]
    assert verify(tmp_path, "--decode", "--input", fleet / "input/agilex")["files_checked"] == 2
