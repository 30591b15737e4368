import pytest

from robomind_assets.sample.tree import write_sample
from robomind_assets_tests.support import ingest
from robomind_assets_tests.training.running import TASK, train


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("act")
    write_sample(folder / "input", frames=60, size=(64, 80))
    ingest(folder / "input", folder / "warehouse")
    return folder


@pytest.fixture(scope="session")
def trained(data):
    result = train(
        data / "warehouse", data / "run", "--preset", "small", "--steps", 120, "--save-every", 30
    )
    assert "samples/s" in result.stderr
    assert "waiting for data" in result.stderr
    assert "no eval episodes" not in result.stderr
    return data / "run"


@pytest.fixture(scope="session")
def unusual(data):
    """A short run that differs from the defaults in all that a robot has to match."""
    seen = ("--cameras", "wrist_left,front", "--size", 32, 40, "--color-order", "bgr")
    train(
        data / "warehouse", data / "odd", "--preset", "small", "--steps", 1, "--task", TASK, *seen
    )
    return data / "odd"
