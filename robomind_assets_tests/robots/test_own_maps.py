"""Field maps that a user writes."""

import shutil

import numpy as np
import pytest

from robomind_assets.contract.field_maps import FOLDER, built_in, built_in_names, read_map
from robomind_assets.errors import SettingError
from robomind_assets_tests.robots.download import at, counting_opens
from robomind_assets_tests.robots.layouts import SMALL, Builder, first_release, second_release
from robomind_assets_tests.support import folder_state, ingest, robomind, stock_rows

MY_ARM = """name = "my_arm"
files = "demo_*.h5"
state = ["state_joints"]
action = ["action_joints"]
clock = "time"
color_order = "rgb"

[cameras]
front = "images/front"

[arrays.state_joints]
dataset = "follower/qpos"
names = ["shoulder", "elbow", "gripper"]

[arrays.action_joints]
dataset = "leader/qpos"
width = 3

[arrays.time]
dataset = "time"
width = 1

[arms.arm]
master = "action_joints"
puppet = "state_joints"
joints = [0, 1]
"""


@pytest.fixture
def toml(tmp_path):
    def write(text):
        (path := tmp_path / "my robot.toml").write_text(text, encoding="utf-8")
        return path

    return write


def demonstration(tree, times=(0, 0.25, 0.5, 0.75, 1)):
    new = Builder(tree / "stack/success_episodes/train/demo_1.h5")
    new.images("images/front", "rgb_front", new.jpegs(SMALL, "rgb"))
    new.file["time"] = times
    return new.done([new.numbers("follower/qpos", 3)], [new.numbers("leader/qpos", 3)])


def column(warehouse, robot, name):
    return [row[name] for row in stock_rows(warehouse, "frame", robot=robot)]


def test_a_map_can_be_corrected_until_it_has_given_an_episode(tree, warehouse, toml):
    made = demonstration(tree)
    places = "--input", tree, "--warehouse", warehouse, "--executor", "local"
    for right, wrong, named in (
        ("leader/qpos", "leader/pos", "it lacks leader/pos for my_arm"),
        ("width = 3", "width = 4", "leader/qpos is (5, 3) float64; it must be (frames, 4)"),
        ("[cameras]", '[cameras]\nwrist = "images/wrst"', "No file has images/wrst"),
        ("demo_*.h5", "demo_*.hdf5", "There is no demo_*.hdf5"),
        ("[cameras]", '[depth_cameras]\nfront = "time"\n[cameras]', "time is (5,) float64"),
    ):
        mistaken = toml(MY_ARM.replace(right, wrong))
        assert named in robomind("ingest", *places, "--robot", mistaken, fails=True).stderr

    summary = ingest(tree, warehouse, robot=toml(MY_ARM))
    assert (summary.tag, summary.rejected) == ("robomind-my-arm-joint-position@1", [])
    frames = stock_rows(warehouse, "frame", robot="my_arm")
    assert "observation_images_depth_front" not in frames[0]
    assert [row["observation_images_rgb_front"] for row in frames] == made.images["rgb_front"]
    assert [row["state_joints"] for row in frames] == made.state.tolist()
    assert [row["action"] for row in frames] == made.action.astype(np.float32).tolist()
    assert [row["timestamp_ns"] for row in frames] == [n * 250_000_000 for n in range(5)]

    before = folder_state(warehouse)
    with pytest.raises(SettingError, match="differs from this in color_order"):
        ingest(tree, warehouse, robot=toml(MY_ARM.replace('"rgb"', '"bgr"')))
    assert folder_state(warehouse) == before
    assert ingest(tree, warehouse, robot="my_arm").tag == summary.tag, "its map is stored"
    assert list(ingest(tree, warehouse, robot="all").robots) == ["my_arm"]


@pytest.mark.parametrize("start", [0, 1_750_000_000_000])
def test_a_clock_in_milliseconds_is_refused(tree, warehouse, toml, start):
    demonstration(tree, start + 33 * np.arange(5))
    places = "--input", tree, "--warehouse", warehouse, "--executor", "local"
    said = robomind("ingest", *places, "--robot", toml(MY_ARM), fails=True).stderr
    assert "its time is not in seconds" in said


def test_a_file_that_becomes_another_robots_is_not_replaced_here(tree, warehouse):
    first_release(path := at(tree, "one"), "franka_1rgb")
    ingest(tree, warehouse, robot="franka_1rgb")
    path.unlink()
    first_release(path, "franka_3rgb")
    (rejected,) = ingest(tree, warehouse, replace=["one"]).rejected
    assert "now a recording of franka_3rgb" in rejected["reason"]


def test_a_camera_that_the_map_leaves_out_is_named(tree, warehouse, toml, capsys):
    first_release(at(tree, "one"), "franka_3rgb")
    ingest(tree, warehouse, robot=toml('extends = "franka_3rgb"\ncameras = {left = false}'))
    assert "no camera for observations/rgb_images/camera_left (1 file)" in capsys.readouterr().err


def test_an_extended_map_takes_the_same_files_with_another_action(tree, warehouse, toml):
    made = first_release(at(tree, "one"), "franka_1rgb")
    first_release(at(tree, "two"), "franka_3rgb")
    mine = toml('extends = "franka_1rgb"\nname = "led"\naction = ["action_joint_position"]')
    summary = ingest(tree, warehouse, robot=[mine, "franka_1rgb"])
    assert summary.other_robots == {"franka_3rgb": 1}
    master = dict(made.arrays)["action_joint_position"]
    for robot, action in (("led", master), ("franka_1rgb", made.state)):
        assert column(warehouse, robot, "action") == action.astype(np.float32).tolist()


def test_an_extended_map_for_another_robot_takes_what_an_earlier_run_left(tree, warehouse, toml):
    second_release(at(tree, "theirs"))
    made = second_release(at(tree, "mine"), joints=7)
    assert ingest(tree, warehouse, robot="agilex_v2").episode_count == 1
    wider = "".join(
        f"[arrays.{role}_joint_position_{side}]\nwidth = 7\n"
        f'dataset = "{arm}/arm_{side}_position_align/data"\n'
        for role, arm in (("state", "puppet"), ("action", "master"))
        for side in ("left", "right")
    )
    summary = ingest(tree, warehouse, robot=toml(f'extends = "agilex_v2"\nname = "wide"\n{wider}'))
    assert (summary.rejected, summary.other_robots) == ([], {})
    assert column(warehouse, "wide", "action") == made.action.tolist()
    with counting_opens() as opens:
        ingest(tree, warehouse, robot="wide")
    assert not opens


@pytest.mark.parametrize("name", built_in_names())
def test_a_copy_of_a_built_in_file_is_the_built_in_map(tmp_path, name):
    assert read_map(shutil.copy(FOLDER / f"{name}.toml", tmp_path / "mine.toml")) == built_in(name)


def test_a_copy_opens_the_built_in_group_and_a_changed_one_is_refused(shared, published, toml):
    text = (FOLDER / "agilex.toml").read_text(encoding="utf-8")
    summary = ingest(shared / "input", published, robot=toml(text))
    assert (summary.published, summary.episode_count) == (False, 5)
    with pytest.raises(SettingError, match=r"differs from this in action\b.*another `name`"):
        ingest(
            shared / "input",
            published,
            robot=toml('extends = "agilex"\naction = ["state_joint_position_left"]'),
        )


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ('"my_arm"', "my_arm", "not TOML.*line 1"),
        ('name = "my_arm"', "", "lacks `name`"),
        ('"my_arm"', '"My Arm"', "'My Arm' for name"),
        ('"my_arm"', '"all"', "'all' for name, which is taken"),
        ("color_order", "colour_order", "`colour_order`. Did you mean `color_order`"),
        ('"rgb"', '"yuv"', "'yuv' in `color_order`. Choose from rgb, bgr"),
        ("clock =", 'extends = "ur"\nclock =', "extends 'ur'. Choose from"),
        ("clock =", "fps = 0\nclock =", "`fps` below 1"),
        ("clock =", 'fps = "30"\nclock =', "`fps` to be a whole number"),
        ('clock = "time"', 'clock = "state_joints"', "`clock` of width 1"),
        ('["state_joints"]', '"state_joints"', "`state` to be a list"),
        ('["action_joints"]', "[]", "lacks `action`"),
        ('["action_joints"]', '["action_joint"]', "Did you mean `action_joints`"),
        ('front = "images/front"', "", "no camera"),
        ('"images/front"', "3", "`cameras.front` to be text"),
        ("[cameras]", '[opencv_color_orders]\nback = "x"\n[cameras]', "opencv_color_orders.back"),
        ("[arrays.time]", "[arrays.index]", "'index' for an array, which is taken"),
        ('dataset = "leader/qpos"', "", "lacks `arrays.action_joints.dataset`"),
        ("width = 3", "", "no one width for `arrays.action_joints`"),
        ("width = 3", 'width = 3\nnames = ["a"]', "no one width for `arrays.action_joints`"),
        ("width = 3", 'width = 3\npieces = ["a[0:2]"]', "pieces.* add up to its width, 3"),
        ("width = 3", "width = 3\noptional = true", "`action`.*optional"),
        ("width = 3", "width = 3\nflat = true", "`arrays.action_joints.flat`.*width of 1"),
        ('"elbow"', '"shoulder"', "'shoulder' twice"),
        ('master = "action_joints"', 'master = "leader"', "'leader' in `arms.arm.master`"),
        ("[0, 1]", "[0, 3]", "`arms.arm.joints` from 0 to 2"),
    ],
)
def test_a_mistake_is_named(toml, right, wrong, named):
    path = toml(MY_ARM.replace(right, wrong))
    with pytest.raises(SettingError, match=named) as raised:
        read_map(path)
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("choice", "named"), [("absent.toml", "absent.toml cannot be read"), ("ur", "one of.*ur_1rgb")]
)
def test_a_robot_that_is_not_there_is_named(shared, warehouse, choice, named):
    with pytest.raises(SettingError, match=named):
        ingest(shared / "input", warehouse, robot=choice)
    assert not warehouse.exists()
