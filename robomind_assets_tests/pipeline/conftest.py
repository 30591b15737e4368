import dagster as dg
import pytest


@pytest.fixture
def instance(tmp_path, tree, warehouse, monkeypatch):
    """A real one, with the variables that `make ui` would set."""
    settings = {"INPUT": tree, "WAREHOUSE": warehouse, "EXECUTOR": "local", "SETTLE_SECONDS": 0}
    for name, value in settings.items():
        monkeypatch.setenv(f"ROBOMIND_{name}", str(value))
    (home := tmp_path / "home").mkdir()
    with dg.instance_for_test(temp_dir=str(home)) as opened:
        yield opened
