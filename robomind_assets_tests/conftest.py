import os
import shutil

import pytest
from hypothesis import settings

from robomind_assets_tests import warm_workers
from robomind_assets_tests.support import ingest, small_tree

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

for name in list(os.environ):
    if name.startswith("ROBOMIND_") or name in ("RAY_ADDRESS", "DAGSTER_HOME"):
        del os.environ[name]
os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")


def pytest_addoption(parser):
    parser.addoption(
        "--life-stories",
        type=int,
        default=8,
        metavar="N",
        help="How many warehouses the state machine puts through their lives.",
    )
    parser.addoption(
        "--robomind-agilex-input",
        metavar="DIR",
        help="Compare with pypaimon's importer on this downloaded tree, not on a generated one.",
    )


def pytest_collection_modifyitems(items):
    """The longest first, or one of them would run on alone at the end."""
    longest = ("test_ui.py", "test_faults.py", "test_life.py", "test_docs.py", "test_writers.py")
    items.sort(key=lambda item: item.path.name not in longest)


def pytest_sessionfinish():
    warm_workers.dismiss()


@pytest.fixture(autouse=True)
def _warm_workers(request):
    """Not for the tests of how workers start and stop."""
    if request.path.parent.name == "workers":
        warm_workers.dismiss()
        yield
    else:
        with warm_workers.keeping():
            yield


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "input"


@pytest.fixture
def files(tree):
    """Five recordings in `tree`, in sorted order: three train, one val and one failed."""
    return small_tree(tree)


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A tree and its warehouse, for tests that only read."""
    folder = tmp_path_factory.mktemp("shared")
    small_tree(folder / "input")
    ingest(folder / "input", folder / "warehouse")
    return folder


@pytest.fixture
def published(shared, warehouse):
    """A copy of the shared warehouse, for tests that write."""
    return shutil.copytree(shared / "warehouse", warehouse)
