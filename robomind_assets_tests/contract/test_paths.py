from pathlib import PurePosixPath

import pytest

from robomind_assets.contract.paths import read_failure_reason, read_path


@pytest.mark.parametrize(
    ("folder", "task", "split", "success"),
    [
        ("/r/h5_agilex_3rgb/t/success_episodes/train", "t", "train", True),
        ("/t/t/success_episodes/val", "t", "eval", True),
        ("/t/Success_Episodes/Val", "t", "eval", True),
        ("/t/success_episodes", "t", "unassigned", True),
        ("/t/failed_episodes/train", "t", "train", False),
        ("/t/train/failed_episodes", "t", "train", False),
        ("/r/failure_data/t/dropped", "t", "unassigned", False),
        ("/r/failure_data/t", "t", "unassigned", False),
        ("/r/t/train", "t", "train", None),
        ("/r/t", "t", "unassigned", None),
        ("/mnt/train/r/t/success_episodes", "t", "unassigned", True),
        ("/mnt/test/r/t", "t", "unassigned", None),
        ("/", None, "unassigned", None),
    ],
)
def test_labels_are_read_upward_from_the_file(folder, task, split, success):
    path = PurePosixPath(folder, "id.00/data/trajectory.hdf5")
    assert read_path(path) == ("id.00", task, split, success)


def test_a_name_that_is_not_utf8_becomes_text():
    assert read_path(PurePosixPath("/t/caf\udce9/data/trajectory.hdf5")).episode_id == "caf\\xe9"


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        ("/r/failure_data/t/dropped", "dropped"),
        ("/r/Failure_Data/t/t/dropped/train", "dropped"),
        ("/r/failure_data/t/train", None),
        ("/r/t/failed_episodes/train", None),
        ("/failure_data/r/t/success_episodes", None),
    ],
)
def test_only_failure_data_has_reasons(folder, reason):
    assert read_failure_reason(PurePosixPath(folder, "id/data/trajectory.hdf5")) == reason
