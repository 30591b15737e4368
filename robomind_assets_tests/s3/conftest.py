import pytest

from robomind_assets_tests.s3 import server
from robomind_assets_tests.s3.proxy import proxying


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    with server.seaweed(tmp_path_factory.mktemp("seaweed")) as address:
        yield address


@pytest.fixture
def uri(endpoint):
    """An empty prefix in the test server's bucket."""
    return server.new_prefix()


@pytest.fixture
def published_uri(shared, uri):
    """A copy of the shared warehouse."""
    return server.upload(shared / "warehouse", uri)


@pytest.fixture
def proxy(endpoint, monkeypatch):
    """Every client that is made from now on, in any process, goes through it."""
    with proxying(endpoint) as started:
        monkeypatch.setenv("AWS_ENDPOINT_URL", started.endpoint)
        yield started
