"""One download with every robot, in the variety that real ones have."""

import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from robomind_assets_tests.packing import packed, write_parts
from robomind_assets_tests.robots import layouts
from robomind_assets_tests.robots.layouts import LARGE, SMALL, first_release

GELLO, PROD = "tienkung_gello_1rgb", "tienkung_prod1_gello_1rgb"
ROBOTS = ("agilex", *layouts.FIRST_RELEASE, "agilex_v2", "aloha")
UNLABELLED = ("agilex_v2", "aloha")
"""Their paths have no split."""


def at(folder, key, below="pick/success_episodes/train"):
    return folder / below / key / "data/trajectory.hdf5"


def write_download(root):
    """Returns what each robot should have. Tasks and ids repeat across robots, as real ones do."""
    release = root / "benchmark1_1_release"
    made = {"agilex": [layouts.agilex(at(release / "h5_agilex_3rgb", "usual"))]}

    def add(robot, path, **options):
        path = at(release / f"h5_{robot}", path) if isinstance(path, str) else path
        made.setdefault(robot, []).append(first_release(path, robot, **options))

    for robot in layouts.FIRST_RELEASE:
        add(robot, "usual")
        add(robot, "larger", sizes=(LARGE, SMALL))
    add("franka_3rgb", "two_cameras", cameras="left right", depth=False)
    add("franka_1rgb", "bare", bare="bgr")
    add("ur_1rgb", "bare", bare="bgr")
    add(GELLO, "bare", bare="rgb")
    add("ur_1rgb", at(release / "h5_ur_1rgb", "held_out", "pick/success_episodes/val"))
    add("ur_1rgb", at(release / "h5_franka_1rgb", "misfiled"))
    add("tienkung_xsens_1rgb", at(root / "elsewhere", "moved"))
    failures = "failure_data/pick/抓取失败"
    for robot in ("ur_1rgb", "franka_1rgb", "franka_3rgb", "franka_fr3_dual"):
        add(robot, at(root, f"failed_{robot}", failures), failed=True)
    add(GELLO, at(release / f"h5_{GELLO}", "failed", failures), failed=True)

    with tempfile.TemporaryDirectory() as scratch:
        add(PROD, member := at(Path(scratch), "packed"))
        archive = root / f"benchmark1_2_compressed/h5_{PROD}/pick.tar.gz"
        write_parts(packed([member], scratch), archive)

    def second(robot, key):
        return at(root / "data" / robot, key, "fold/success_episodes")

    made["agilex_v2"] = [
        layouts.second_release(second("agilex", "_".join(channels)), channels)
        for channels in (["rgb"] * 3, ["bgr"] * 3, ["bgr", "rgb", "bgr"])
    ]
    made["aloha"] = [
        layouts.aloha(root / "lab/wipe/episode_0.hdf5", compressed=False, chunks=(1, *SMALL, 3)),
        layouts.aloha(root / "lab/wipe/episode_1.hdf5", compressed=True),
        layouts.aloha(root / "lab/pour/episode_0.hdf5", compressed=False, extras=False),
        layouts.aloha(root / "lab/pour/episode_1.hdf5", compressed=False, compression="gzip"),
    ]

    # No map takes these.
    first_release(at(root / "elsewhere", "either"), GELLO)
    first_release(at(root, "failed_either", failures), GELLO, failed=True)
    layouts.simulation(at(release / "h5_sim_franka_3rgb", "simulated"), "franka")
    layouts.simulation(at(root / "elsewhere", "simulated"), "tiangong")
    layouts.second_release(second("franka", "wider"), joints=7, gripper=(1,))
    layouts.second_release(second("other", "alike_but_for_its_grippers"), gripper=(1,))
    return made


_WATCHER = """import sys

def note(event, arguments):
    if event == "open" and str(arguments[0]).endswith((".hdf5", ".part-aa")):
        with open({log!r}, "a", encoding="utf-8") as log:
            print(arguments[0], file=log)

sys.addaudithook(note)
"""


@contextmanager
def counting_opens():
    """How often workers open each file. It is filled in when the block ends."""
    opens = Counter()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        (log := Path(folder, "log")).touch()
        Path(folder, "sitecustomize.py").write_text(_WATCHER.format(log=str(log)))
        patch.setattr(sys, "path", [folder, *sys.path])  # Workers import from where we do.
        yield opens
        opens.update(map(Path, log.read_text(encoding="utf-8").splitlines()))
