"""Running `robomind train`, for the tests that have LeRobot."""

import json

import pytest

from robomind_assets_tests.support import robomind

# LeRobot's imports warn about its own dependencies.
WITH_LEROBOT = [pytest.mark.act, pytest.mark.filterwarnings("default")]
TASK, TASK_WITHOUT_EVAL = "1_appleblueplate", "2_appleblueplate_far"


def train(warehouse, output, *options, fails=False):
    places = ("--warehouse", warehouse, "--output", output, "--device", "cpu")
    return robomind("train", *places, *options, fails=fails)


def losses(output):
    return json.loads((output / "losses.json").read_text())
