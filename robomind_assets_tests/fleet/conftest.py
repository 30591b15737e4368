import shutil

import pytest

from robomind_assets import label_episodes, split_episodes, warehouse_status
from robomind_assets_tests.fleet import recordings as by_hand
from robomind_assets_tests.fleet.recordings import FRANKA, SMALL, V2, WIDE
from robomind_assets_tests.support import TRAIN, ingest, publish, recording


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """`input`, and a `warehouse` with a version for each of its four robots."""
    folder = tmp_path_factory.mktemp("fleet")
    tree, warehouse = folder / "input", folder / "warehouse"
    sides = {"left": SMALL, "right": SMALL}
    recording(tree / "h5_agilex_3rgb" / TRAIN / "plain")
    by_hand.one_arm(tree / FRANKA / "plain", 1, sides | {"top": SMALL})
    by_hand.one_arm(tree / FRANKA / "wide", 2, sides | {"top": WIDE}, depth="metres", is_bare=True)
    by_hand.one_arm(tree / FRANKA / "blind", 3, sides, depth=None)
    by_hand.agilex_v2(tree / V2 / "swapped", 4, "rgb")
    by_hand.agilex_v2(tree / V2 / "unswapped", 5, "bgr")
    for number in (0, 1):
        by_hand.aloha(tree / f"real/episode_{number}.hdf5", 6 + number)
    by_hand.aloha(tree / "sim/episode_0.hdf5", 8, ["top"])
    ingest(tree, warehouse, robot="all")
    tasks = [row["task"] for row in warehouse_status(warehouse, robot="aloha")["tasks"]]
    label_episodes(warehouse, tasks=tasks, outcome="success", robot="aloha")
    split_episodes(warehouse, 0, robot="aloha")
    publish(warehouse, robot="aloha")
    return folder


@pytest.fixture
def fleet_copy(fleet, warehouse):
    return shutil.copytree(fleet / "warehouse", warehouse)
