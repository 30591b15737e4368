from types import SimpleNamespace

import pytest

from robomind_assets_tests.robots.download import write_download


@pytest.fixture(scope="session")
def download(tmp_path_factory):
    root = tmp_path_factory.mktemp("download")
    return SimpleNamespace(root=root, made=write_download(root))
