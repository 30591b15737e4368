import shutil

import pytest

from robomind_assets_tests.export.datasets import numbered_recording
from robomind_assets_tests.support import TRAIN, ingest, label, publish, stock_delete, stock_update


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """The episodes e0 to e3. e0 is flagged at its start and in its middle, and e1 lost a frame."""
    folder = tmp_path_factory.mktemp("numbered")
    places = [TRAIN, TRAIN, "task/success_episodes/val", "zebra/success_episodes/train"]
    for number, (place, frames) in enumerate(zip(places, (40, 250, 20, 30), strict=True)):
        numbered_recording(folder / "input" / place / f"e{number}", number, frames)
    warehouse = folder / "warehouse"
    ingest(folder / "input", warehouse)
    label(warehouse, "e0", "--status", "invalid", "--frames", "0:3", "--reason", "idle")
    label(warehouse, "e0", "--status", "review", "--frames", "20:21")
    stock_delete(warehouse, "frame", "episode_id = 'e1' AND frame_index = 1")
    stock_update(warehouse, "episode", 0, instruction='Put the "apple" — 苹果 — down')
    publish(warehouse)
    return warehouse


@pytest.fixture
def editable(numbered, warehouse):
    return shutil.copytree(numbered, warehouse)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "export"
